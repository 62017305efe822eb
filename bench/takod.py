"""The Host under test, its requests and its loaded stores."""

import contextlib
import json
import os
import random
import re
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import load
from peers import entry_spec
from server import ROOT, WORK, Client, Void, loaded, process, wait_until

BIN = Path(os.environ.get("TAKO_BIN", ROOT / "build/release/bin")).resolve()
RESOURCES = "/apis/forms.takoform.com/v2/resources"
EXTENSIONS = "/apis/tako/v1"
ENTRY = "https://forms.publisher.example/key-value-entry/1.0.0"
GREETING = "https://forms.publisher.example/rendered-greeting/1.0.0"
SUCCEEDED = '"status":"succeeded"'
ACCEPTED = '"resourceUid"'

SPACES = ["default"] + [f"space-{number}" for number in range(1, 100)]
COMMON_NAME = "in-every-space"


class Host(Client):
    """A running takod, called as its admin."""

    def __init__(self, port: int, data: Path, pid: int) -> None:
        super().__init__(port, data / "ca.pem", (data / "admin.token").read_text().strip())
        self.pid, self.data = pid, data

    def warm(self) -> None:
        """Has the kernel cache the whole store. Some virtual machines soon drop an idle file."""
        for path in self.data.glob("tako.db"):
            subprocess.run(["cat", path], check=True, stdout=subprocess.DEVNULL)

    def resident_mib(self, field: str) -> float:
        """VmRSS for now, VmHWM for the peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def reader(self, spaces: Sequence[str]) -> Client:
        """A principal that may read those Spaces."""
        path = f"{EXTENSIONS}/principals/reader"
        self.json("PUT", path, {"grants": {space: ["read"] for space in spaces}})
        return Client(self.port, self.ca, self.json("POST", f"{path}/tokens", {})["token"])

    def resources(self, **filters: str) -> Iterator[Any]:
        while True:
            page = self.json("GET", f"{RESOURCES}?{urlencode(filters)}")
            yield from page["items"]
            if not page["nextCursor"]:
                return
            filters["cursor"] = page["nextCursor"]

    def change(self, method: str, uid: str, generation: int, document: object = None) -> str:
        headers = _key() | {"Takoform-Expected-Generation": str(generation)}
        return self.request(method, f"{RESOURCES}/{uid}", document, headers)

    def create(self, form: str, spec: object, space: str = "default", name: str = "") -> str:
        document = {"form": form, "space": space, "name": name or secrets.token_hex(8),
                    "spec": spec}
        return self.request("POST", RESOURCES, document, _key())

    def entries(self, count: int) -> list[str]:
        return [self.create(ENTRY, entry_spec()) for _ in range(count)]

    def greetings(self, count: int) -> list[str]:
        sources = [entry["uid"] for entry in self.resources(space="default", form=ENTRY)]
        return [self.create(GREETING, {"source": {"resourceUid": uid}, "prefix": "Hello "})
                for uid in random.choices(sources, k=count)]

    def _operations(self, status: str) -> Any:
        return self.json("GET", f"{EXTENSIONS}/operations?status={status}&limit=1")["items"]

    def drain(self) -> None:
        """Returns once every Operation has succeeded."""
        # In the order that an Operation moves, so that none slips between two looks.
        unfinished = ("waiting_input", "queued", "running", "reconciling", "running")
        wait_until(lambda: not any(map(self._operations, unfinished)), "Operations to finish")
        if failed := self._operations("failed"):
            raise Void(f"an Operation failed: {json.dumps(failed[0])}")


def _key() -> dict[str, str]:
    return {"Idempotency-Key": secrets.token_hex(16)}


@contextlib.contextmanager
def host(data: Path, *options: str) -> Iterator[Host]:
    command: list[str | Path] = [
        BIN / "takod", "--data", data, "--listen", "127.0.0.1:0", "--example-forms", *options]
    with process(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        for line in child.stdout:
            if ready := re.match(r"Tako is ready at https://localhost:(\d+)", line):
                with contextlib.closing(Host(int(ready[1]), data, child.pid)) as running:
                    yield running
                return
        raise Void(f"takod did not start; see {WORK}/takod.log")


def _fill(running: Host, count: int) -> None:
    """20,000 Resources over 100 Spaces, 1% of them greetings; any more go in `default`."""
    for space in SPACES[1:]:
        running.json("PUT", f"{EXTENSIONS}/spaces/{space}", {})
    spread = [running.create(ENTRY, entry_spec(), space, name)
              for space in SPACES for name in [COMMON_NAME] + [""] * 197]
    random.shuffle(spread)
    # Greetings come in between entries, so that a filter finds none of its pages in one piece.
    half = len(spread) // 2
    for part in (spread[:half], spread[half:]):
        load.send_all(running, part, SUCCEEDED)
        load.send_all(running, running.greetings(100), ACCEPTED)
    running.drain()
    for done in range(20_000, count, 100_000):
        load.send_all(running, running.entries(min(100_000, count - done)), SUCCEEDED)


class Store:
    """A data folder with that many Resources."""

    def __init__(self, count: int) -> None:
        def fill(folder: Path) -> None:
            with host(folder / "data") as running:
                _fill(running, count)
                forms = {item["uid"]: item["form"] for item in running.resources()}
                if len(forms) != count:
                    raise Void(f"{len(forms)} Resources are listed, not {count}")
                entries = [uid for uid, form in forms.items() if form == ENTRY]
                (folder / "facts.json").write_text(
                    json.dumps({"entries": entries, "peak": running.resident_mib("VmHWM")}))

        folder = loaded(f"takod-{count}", fill)
        facts = json.loads((folder / "facts.json").read_text())
        self.data = folder / "data"
        self.entries: list[str] = facts["entries"]
        self.peak_mib: float = facts["peak"]
