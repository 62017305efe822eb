"""A real takod process on a free loopback port, in a folder of its own."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any, Optional, Sequence
from urllib.parse import urlsplit

from .api import Api
from .database import Database
from .waiting import PATIENCE, eventually

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TAKO_BIN", ROOT / "build/release/bin")).resolve()
STORE = os.environ.get("TAKO_STORE", "sqlite")
assert STORE in ("sqlite", "postgres"), f"TAKO_STORE is sqlite or postgres, not {STORE}"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


class StartFailed(Exception):
    def __init__(self, status: int, log: str):
        super().__init__(f"takod exited with {status}:\n{log}")
        self.status = status
        self.log = log


def run(program: str, *args: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a built program to its end. `options` are those of subprocess.run."""
    result = subprocess.run([BIN / program, *map(str, args)], capture_output=True, text=True,
                            timeout=PATIENCE, **options)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Host:
    """`config`, `args`, `env`, `launcher` and `store` may change between starts. The ports stay.

    Without a `database`, it has a store of its own, of the kind that TAKO_STORE names.
    """

    def __init__(self, folder: Path, config: Any = None, args: Sequence[str] = ("--example-forms",),
                 env: Optional[dict[str, str]] = None, database: Optional[Database] = None):
        self.folder = folder
        self.data = folder / "data"
        self.ca = self.data / "ca.pem"
        self.token_file = self.data / "admin.token"
        self.own_database = Database() if STORE == "postgres" and not database else None
        self.database = database or self.own_database
        self.store = self.database.url if self.database else None
        self.config = config or {}
        self.args = list(args)
        self.env = env or {}
        self.launcher: list[str] = []
        self.origin = ""
        self.port = 0
        self.gateway_port = 0
        self.holders: list[socket.socket] = []
        self.process: Optional[subprocess.Popen[bytes]] = None

    @property
    def place(self) -> list[str]:
        """The options that tell any takod command where this Host keeps its state."""
        return ["--data", str(self.data), *(["--store", self.store] if self.store else [])]

    def reserve_port(self) -> int:
        """One that takod can bind, and that the kernel gives to nobody while takod is down."""
        holder = socket.socket()
        self.holders.append(holder)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def start(self) -> "Host":
        assert self.process is None, "takod is already running"
        self.port = self.port or self.reserve_port()
        self.gateway_port = self.gateway_port or self.reserve_port()
        config = self.folder / "config.json"
        config.write_text(json.dumps(self.config, indent=1))
        command = [*self.launcher, str(BIN / "takod"), *self.place, "--config", str(config),
                   "--listen", f"127.0.0.1:{self.port}",
                   "--gateway", f"127.0.0.1:{self.gateway_port}", *self.args]
        with open(self.folder / "stdout", "wb") as out, open(self.folder / "stderr", "ab") as err:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                       env={**os.environ, **self.env})
        self.process = process

        def ready() -> Optional["re.Match[str]"]:
            if process.poll() is not None:
                raise StartFailed(self.wait(), self.log)
            return re.search(r"^Tako is ready at (\S+)\n.*:(\d+)\n", self.stdout, re.MULTILINE)

        banner = eventually(ready, "takod to be ready")
        self.origin, self.gateway_port = banner[1], int(banner[2])
        self.port = urlsplit(self.origin).port or self.port
        return self

    def refusal(self) -> str:
        """What it says to a start that must fail."""
        earlier = self.log
        try:
            self.start()
        except StartFailed as failure:
            assert failure.status == 1, failure
            return failure.log.removeprefix(earlier)
        raise AssertionError("takod started")

    def wait_ready(self, status: int = 200) -> None:
        eventually(lambda: self.api.request("GET", "/readyz").status == status,
                   f"/readyz to say {status}")

    def signal(self, number: int) -> None:
        assert self.process, "takod is not running"
        assert self.process.poll() is None, f"takod died with {self.wait()}:\n{self.log}"
        self.process.send_signal(number)

    def wait(self) -> int:
        """Waits for an exit that the test expects, and returns its status."""
        process, self.process = self.process, None
        assert process, "takod is not running"
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()

    def stop(self) -> None:
        self.signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0, f"takod exited with {status} on SIGTERM:\n{self.log}"

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()

    def restart(self, kill: bool = False) -> "Host":
        if kill:
            self.kill()
        else:
            self.stop()
        return self.start()

    def close(self) -> None:
        """Fails if takod died by itself, does not stop cleanly, or upset a sanitizer."""
        if self.process:
            self.stop()
        for holder in self.holders:
            holder.close()
        if self.own_database:
            self.own_database.drop()
        assert not SANITIZER_REPORT.search(self.log), self.log

    @property
    def stdout(self) -> str:
        """Of the latest start."""
        return (self.folder / "stdout").read_text()

    @property
    def log(self) -> str:
        """The stderr of all starts."""
        path = self.folder / "stderr"
        return path.read_text(errors="replace") if path.exists() else ""

    def log_lines(self) -> list[Any]:
        """Each finished line of the log, parsed. Fails on one that is not JSON."""
        return [json.loads(line) for line in self.log.split("\n")[:-1]]

    @property
    def token(self) -> str:
        return self.token_file.read_text().strip()

    @cached_property
    def api(self) -> Api:
        """The admin's client in the Space `default`. It outlives restarts."""
        return Api(self.origin, ssl.create_default_context(cafile=self.ca), self.token)
