"""The test's side of clocks.c, so that a limit of minutes is tried without waiting for it."""

import time
from contextlib import contextmanager
from typing import Iterator

from .disk import LIBRARY, Disk
from .host import Host
from .sweep import countdown


class Clocks:
    def __init__(self, host: Host):
        """From the Host's next start. It sees a change when something next wakes it."""
        control = Disk(host).control
        self.stand, self.ahead, self.spent = (
            countdown(control / name) for name in ("held", "ahead", "spent"))
        host.env["LD_PRELOAD"] += f":{LIBRARY.with_name('libclocks.so')}"

    @contextmanager
    def held(self) -> Iterator[None]:
        """In the block, the steady clock moves only with `ahead`."""
        self.stand.value = int(time.monotonic() * 1000)
        try:
            yield
        finally:
            self.stand.value = 0
