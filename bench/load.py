"""Load from one wrk thread."""

import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

from server import ROOT, WORK, Client, Void

CONNECTIONS = 64
UNLIMITED_SECONDS = 600


@dataclass(frozen=True)
class Run:
    answers: int
    began: float  # time.monotonic()
    seconds: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.answers / self.seconds


def send(client: Client, requests: Sequence[str], seconds: int, proof: str | None = None,
         connections: int = CONNECTIONS, start: Barrier | None = None) -> Run:
    """
    Without `proof`, goes round the requests for that long. With it, sends each at most once, stops
    early if they run out, and requires that text in every answer. `start` is for sends that
    must begin together.
    """
    client.close()
    file = WORK / f"requests-{client.port}"
    file.write_text("\0".join(requests) + "\0")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=10",
               f"--script={ROOT}/bench/load.lua", f"{client.scheme}://127.0.0.1:{client.port}",
               "--", str(file), *([proof] if proof else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as wrk:
        assert wrk.stdin and wrk.stdout
        report = wrk.stdout.readline()
        if start:
            start.wait()
        wrk.stdin.close()
        began = time.monotonic()
        file.unlink()  # before the kernel writes it to the disk that the server syncs
        report += wrk.stdout.read()

    result = re.search(r"^result ([1-9]\d*) (\d+) (\d+)$", report, re.MULTILINE)
    if not result:
        raise Void(report.split("\nvoid ")[-1].strip())
    answers, microseconds, p99 = map(int, result.groups())
    return Run(answers, began, microseconds / 1e6, p99 / 1e3)


def send_spread(work: Sequence[tuple[Client, Sequence[str]]], seconds: int, proof: str) -> Run:
    """One wrk for each server, with a share of the connections. p99 is the worst server's."""
    start = Barrier(len(work), timeout=60)
    with ThreadPoolExecutor(len(work)) as pool:
        sends = [pool.submit(send, client, requests, seconds, proof,
                             (CONNECTIONS + index) // len(work), start)
                 for index, (client, requests) in enumerate(work)]
    runs = [each.result() for each in sends]
    began = min(run.began for run in runs)
    return Run(sum(run.answers for run in runs), began,
               max(run.began + run.seconds for run in runs) - began,
               max(run.p99_ms for run in runs))


def send_all(client: Client, requests: Sequence[str], proof: str) -> Run:
    run = send(client, requests, UNLIMITED_SECONDS, proof)
    if run.answers != len(requests):
        raise Void(f"{run.answers} of {len(requests)} requests were answered")
    return run
