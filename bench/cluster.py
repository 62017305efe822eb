"""Nodes on a PostgreSQL of their own, with the settings that it is installed with."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import takod
from server import WORK, Void, copy, output

from lib.postgres import Postgres, program

# PostgreSQL's user may be unable to enter the checkout, and /tmp is often in memory.
tempfile.tempdir = os.environ.get("TMPDIR", "/var/tmp")


def version() -> str:
    return "PostgreSQL " + output(program("postgres"), "--version").split()[2]


@contextlib.contextmanager
def postgres() -> Iterator[Postgres]:
    if Path(tempfile.gettempdir()).stat().st_dev != WORK.stat().st_dev:
        raise Void(f"set TMPDIR to a folder on the disk of {WORK}, where the peers sync")
    with Postgres(fsync="on", max_connections=100, dynamic_shared_memory_type="posix") as server:
        yield server


def migrate(data: Path, server: Postgres) -> tuple[str, float]:
    """Into a new database. Returns its URL, and the seconds that `takod migrate` took."""
    url, began = server.new_database(), time.perf_counter()
    if subprocess.call([takod.BIN / "takod", "migrate", "--data", data, "--store", url],
                       stdout=subprocess.DEVNULL):
        raise Void("takod migrate failed")
    seconds = time.perf_counter() - began
    server.query("CHECKPOINT")  # or a run would pay for the migration's writes
    os.sync()
    return url, seconds


@contextlib.contextmanager
def nodes(loaded: Path, count: int) -> Iterator[list[takod.Host]]:
    """Their store is a migrated copy of that data folder's."""
    with postgres() as server, contextlib.ExitStack() as running:
        first = copy(loaded)
        url, _ = migrate(first, server)
        folders = [first] + [first / f"node-{number}" for number in range(1, count)]
        for folder in folders[1:]:
            shutil.copytree(first / "keys", folder / "keys")
            shutil.copy(first / "admin.token", folder)
        yield [running.enter_context(takod.host(folder, "--store", url)) for folder in folders]
