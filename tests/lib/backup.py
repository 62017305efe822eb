"""takod's backup, restore, migrate and check."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any, Callable

from .database import Database
from .disk import Disk
from .host import BIN, Host, run


def backup(host: Host, file: Path) -> Path:
    result = run("takod", "backup", *host.place, file)
    assert result.returncode == 0 and "private" in result.stdout, result.stderr
    return file


def slow_backup(host: Host, new_host: Callable[..., Host],
                *options: str) -> tuple[Path, Disk, Any]:
    """A backup that is held at its first sync, by which time it has copied the store."""
    place = new_host(start=False)
    place.data.mkdir()
    disk = Disk(place)
    return place.data / "backup", disk, lambda file: subprocess.Popen(
        [BIN / "takod", "backup", *host.place, *options, file], env=place.env)


def restored(new_host: Callable[..., Host], file: Path, config: Any = None) -> Host:
    """A Host that has not started yet."""
    host = new_host(config, start=False)
    host.store = None
    result = run("takod", "restore", "--data", host.data, file)
    assert (result.returncode, result.stderr) == (0, "")
    return host


def migrate(host: Host, database: Database) -> Host:
    """Moves a stopped Host, and starts it."""
    result = run("takod", "migrate", "--data", host.data, "--store", database.url)
    assert result.returncode == 0, result.stderr
    assert database.server.password not in result.stdout + result.stderr
    host.database, host.store = database, database.url
    return host.start()


def check(data: Path, *options: str) -> list[str]:
    """The faults that it names."""
    result = run("takod", "check", "--data", data, *options)
    if result.returncode == 0:
        assert result.stdout == f"Found no fault in {data}\n"
        return []
    faults = result.stdout.splitlines()
    assert result.returncode == 1 and f"found {len(faults)} fault" in result.stderr, result
    return faults


def refusal(command: str, data: Path, *arguments: object, status: int = 1, **options: Any) -> str:
    result = run("takod", command, "--data", data, *arguments, **options)
    assert (result.returncode, result.stdout) == (status, ""), result
    return result.stderr


def sql(database: Path, script: str) -> None:
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)
