"""The test's side of faults.c: a disk under a Host that fills up, breaks or hesitates."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from .host import BIN, Host
from .waiting import eventually

LIBRARY = BIN.parent / "tests/libfaults.so"


class Disk:
    def __init__(self, host: Host, folder: str = ""):
        """From the Host's next start, this is the disk under that part of its data folder."""
        assert LIBRARY.exists(), f"build the target unit_tests, which makes {LIBRARY}"
        self.control = host.folder / "faults"
        self.control.mkdir()
        host.env.update(
            LD_PRELOAD=str(LIBRARY), FAULTS_CONTROL=str(self.control),
            FAULTS_DISK=str(host.data.resolve() / folder),
            ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")

    @contextmanager
    def being(self, fault: str) -> Iterator[None]:
        (self.control / fault).touch()
        try:
            yield
        finally:
            (self.control / fault).unlink()
            for sync in self.held():
                sync.unlink(missing_ok=True)

    def held(self) -> list[Path]:
        return list(self.control.glob("held-*"))

    def syncs(self, until: Callable[[], object]) -> Iterator[Path]:
        """While the disk is slow: yields as each sync is held, then lets it go on."""
        while True:
            eventually(lambda: self.held() or until(), "a sync")
            if not (held := self.held()):
                return
            yield held[0]
            held[0].unlink(missing_ok=True)
