"""Nodes on a PostgreSQL of their own, with the settings that it is installed with."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import takod
from server import ROOT, WORK, Void, copy, output

sys.path.append(str(ROOT / "tests"))
from lib.postgres import Postgres, program  # noqa: E402

# PostgreSQL's user may be unable to enter the checkout, and /tmp is often in memory.
tempfile.tempdir = os.environ.get("TMPDIR", "/var/tmp")


def version() -> str:
    return "PostgreSQL " + output(program("postgres"), "--version").split()[2]


@contextlib.contextmanager
def nodes(loaded: Path, count: int) -> Iterator[list[takod.Host]]:
    """Their store is a migrated copy of that data folder's."""
    if Path(tempfile.gettempdir()).stat().st_dev != WORK.stat().st_dev:
        raise Void(f"set TMPDIR to a folder on the disk of {WORK}, where the peers sync")
    server = Postgres(fsync="on", max_connections=100, dynamic_shared_memory_type="posix")
    with server, contextlib.ExitStack() as running:
        url, first = server.new_database(), copy(loaded)
        subprocess.run([takod.BIN / "takod", "migrate", "--data", first, "--store", url],
                       check=True, stdout=subprocess.DEVNULL)
        folders = [first] + [first / f"node-{number}" for number in range(1, count)]
        for folder in folders[1:]:
            shutil.copytree(first / "keys", folder / "keys")
            shutil.copy(first / "admin.token", folder)
        server.query("CHECKPOINT")  # or a run would pay for the migration's writes
        os.sync()
        yield [running.enter_context(takod.host(folder, "--store", url)) for folder in folders]
