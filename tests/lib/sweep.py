"""A Host that meets one fault at the Nth event, and a client that carries on as a real one would.

The faults are `allocation` (scarcity.c), and `error` and `power` (faults.c and power.c).
"""

import ctypes
import http.client
import mmap
import os
import random
import shutil
import signal
import ssl
from pathlib import Path
from typing import Any, Callable, Iterator

from .api import Api
from .contract import Response
from .disk import LIBRARY, Disk
from .host import Host, StartFailed
from .waiting import eventually

FAULTS = ("allocation", "error", "power")
BLOCK_BYTES = 4096


class Unavailable(Exception):
    pass


class Client(Api):
    """A Host in trouble may say so, but may give no other wrong answer."""

    def request(self, *args: Any, **options: Any) -> Response:
        response = super().request(*args, **options)
        if response.status >= 500:
            raise Unavailable(response)
        return response


def countdown(path: Path) -> ctypes.c_int64:
    path.write_bytes(bytes(8))
    with open(path, "r+b") as file:
        return ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 0))


class Wreck:
    """What a power cut leaves: all that was synced, and by chance some of the rest."""

    def __init__(self, disk: Path, image: Path, chance: random.Random, is_total: bool):
        self.image, self.chance = image, chance
        self.keeps_names = not is_total and chance.random() < 0.3
        self.keeps_blocks = not is_total and chance.random() < 0.5
        self.latest = {path.stat().st_ino: path for path in [disk, *disk.rglob("*")]}

    def synced(self, inode: int) -> bytes:
        path = self.image / str(inode)
        return path.read_bytes() if path.exists() else b""

    def entries(self, inode: int) -> Iterator[tuple[int, bool, str]]:
        if self.keeps_names:
            for entry in os.scandir(self.latest[inode]):
                if entry.is_dir() or entry.is_file():
                    yield entry.stat().st_ino, entry.is_dir(), entry.name
            return
        for line in self.synced(inode).decode().splitlines():
            number, kind, name = line.split(" ", 2)
            yield int(number), kind == "d", name

    def content(self, inode: int) -> bytes:
        content = bytearray(self.synced(inode))
        latest = self.latest[inode].read_bytes() if inode in self.latest else b""
        for at in range(0, len(latest) if self.keeps_blocks else 0, BLOCK_BYTES):
            if self.chance.random() < 0.5:
                block = latest[at:at + BLOCK_BYTES]
                content.extend(bytes(max(at - len(content), 0)))
                content[at:at + len(block)] = block
        return bytes(content)

    def rebuild(self, inode: int, folder: Path) -> None:
        folder.mkdir(0o700)
        for child, is_folder, name in self.entries(inode):
            if is_folder:
                self.rebuild(child, folder / name)
            else:
                (folder / name).touch(0o600)
                (folder / name).write_bytes(self.content(child))


class Sweep:
    def __init__(self, host: Host, fault: str):
        self.host, self.fault = host, fault
        control = Disk(host).control
        self.left = {name: countdown(control / name) for name in FAULTS}[fault]
        self.image = control / "image"
        self.chance = random.Random(0)
        self.promises: dict[str, Callable[[], object]] = {}  # each must hold after any restart
        self.restarts = 0
        self.has_lived = False
        host.data.mkdir(0o700)
        if fault == "allocation":
            host.env["LD_PRELOAD"] += f":{LIBRARY.with_name('libscarcity.so')}"
        else:
            self.image.mkdir()

    def lose_unsynced(self) -> None:
        data, rebuilt = self.host.data, self.host.folder / "rebuilt"
        Wreck(data, self.image, self.chance, self.has_lived).rebuild(data.stat().st_ino, rebuilt)
        shutil.rmtree(data)
        rebuilt.rename(data)

    def note_death(self, status: int) -> None:
        if self.fault == "allocation":
            assert status == -signal.SIGABRT, f"takod died with {status}:\n{self.host.log[-3000:]}"
            assert "Assertion" not in self.host.log, self.host.log[-3000:]
        else:
            assert status == -signal.SIGKILL, f"takod died with {status}:\n{self.host.log[-3000:]}"
            self.lose_unsynced()
        (self.host.folder / "stderr").unlink()

    def start_once(self) -> None:
        for inode in self.image.glob("*"):
            inode.unlink()
        self.host.start()

    def start(self) -> None:
        """Only a start that meets the fault may fail."""
        was_armed = self.left.value > 0
        try:
            self.start_once()
        except StartFailed as failure:
            assert was_armed and self.left.value <= 0, failure
            if self.fault != "error" or failure.status != 1:
                self.note_death(failure.status)
            self.start_once()

    def connect(self) -> None:
        host = self.host
        self.api = Client(host.origin, ssl.create_default_context(cafile=host.ca), host.token)

    def start_anew(self) -> None:
        self.host.kill()
        shutil.rmtree(self.host.data)
        self.host.data.mkdir(0o700)
        self.start()
        self.connect()

    def revive(self) -> None:
        self.note_death(self.host.wait())
        self.start()
        self.restarts += 1
        self.check_promises()

    def check_promises(self) -> None:
        for promise in self.promises.values():
            self.persist(promise)

    def persist(self, step: Callable[[], Any]) -> Any:
        """Repeats a step until the Host has served it, restarting the Host if it has died."""
        def attempt() -> Any:
            assert self.host.process
            if self.host.process.poll() is not None:
                self.revive()
            try:
                return [step()]
            except (Unavailable, OSError, http.client.HTTPException):
                return None

        return eventually(attempt, "the Host to serve again")[0]

    def run(self, n: int, life: Callable[["Sweep"], None]) -> bool:
        """Returns whether the life had an Nth event. Unless memory is swept, a power cut follows
        that spares nothing unsynced, since a sync that failed may have been taken for done."""
        self.chance.seed(n)
        self.left.value, self.has_lived = n, False
        try:
            life(self)
        finally:
            struck, self.left.value, self.has_lived = self.left.value <= 0, 0, True
        if self.fault == "allocation":
            self.check_promises()
        else:
            assert self.host.process
            self.host.process.kill()
            self.revive()
        self.promises.clear()
        return struck
