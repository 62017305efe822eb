"""Waiting for a condition or for other threads, never for a fixed time."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Generous, because a loaded machine under a sanitizer is slow and only a failure waits this long.
PATIENCE = 60.0


def eventually(probe: Callable[[], Optional[T]], what: object = "the condition",
               seconds: float = PATIENCE) -> T:
    """Returns the probe's first true value. `what` is printed only on failure."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def together(*calls: Callable[[], T]) -> list[T]:
    """Starts the calls at one moment, each on a thread of its own, and returns their results."""
    barrier = threading.Barrier(len(calls))

    def run(call: Callable[[], T]) -> T:
        barrier.wait(PATIENCE)
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
