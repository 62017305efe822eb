"""The distribution's PostgreSQL on a free loopback port, in a temporary folder.

    with Postgres() as server:
        url = server.new_database()
        assert server.query("SELECT 1, 'a'", url) == [["1", "a"]]
"""

import csv
import io
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Optional
from urllib.parse import quote

from .waiting import PATIENCE, eventually

# A parent-death signal comes when the starting thread ends, so servers start on one that stays.
STARTER = ThreadPoolExecutor(1)


class QueryFailed(Exception):
    """Holds what psql printed."""


def program(name: str) -> Path:
    """From the folder in TAKO_POSTGRES_BIN, or else of the newest version that is installed."""
    if folder := os.environ.get("TAKO_POSTGRES_BIN"):
        return Path(folder, name).resolve()
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    assert servers, "PostgreSQL is not installed: run scripts/install-packages test"
    return max(servers, key=lambda path: float(path.parts[-3])).with_name(name)


def environment() -> dict[str, str]:
    """Without the PG* variables, which could point at a server that is not ours."""
    return {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}


def living_processes() -> dict[int, int]:
    """Each one's parent."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = path.read_text(errors="replace").rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(path.parent.name)] = int(parent)
    return parents


def self_signed(path: Path, name: str) -> Path:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-days", "1",
                    "-keyout", path.with_suffix(".key"), "-out", path],
                   check=True, capture_output=True)
    return path


class Postgres:
    """`settings` are the server's own, and may be changed between starts. The port stays.

    Logins need a SCRAM password, and text sorts as in English, not as bytes. fsync is off, which
    only the machine's own crash could show: anything that measures must pass fsync="on".
    """

    def __init__(self, **settings: object):
        # Not under pytest's folder, which an unprivileged user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="tako-postgres-"))
        self.password = secrets.token_hex(16)
        self.process: Optional[subprocess.Popen[bytes]] = None
        # Bound but not listening, it keeps the port from others while the server is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port: int = self.reservation.getsockname()[1]
        self.settings = {"listen_addresses": "127.0.0.1", "port": self.port, "fsync": "off",
                         "unix_socket_directories": "", "dynamic_shared_memory_type": "mmap",
                         "max_connections": 300, **settings}
        self.launcher = ["setpriv", "--pdeathsig=QUIT"]
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self.launcher += [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]

    def __enter__(self) -> "Postgres":
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def use_tls(self, name: str) -> Path:
        """From the next start. Returns its certificate, which is its own CA."""
        certificate = self_signed(self.folder / "server.pem", name)
        shutil.chown(certificate.with_suffix(".key"), self.folder.stat().st_uid)
        self.settings.update(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.key")
        return certificate

    def launch(self, name: str, *args: str) -> "subprocess.Popen[bytes]":
        command = [*self.launcher, str(program(name)), "-D", "data", *args]
        with open(self.folder / "log", "ab") as log:
            return STARTER.submit(lambda: subprocess.Popen(
                command, cwd=self.folder, env=environment(), stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True)).result()

    def initialize(self) -> None:
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        initdb = self.launch("initdb", "--username=postgres", "--pwfile=password", "--no-sync",
                             "--auth=scram-sha-256", "--encoding=UTF8", "--locale-provider=icu",
                             "--icu-locale=en-US")
        assert initdb.wait(PATIENCE) == 0, self.log

    def start(self) -> "Postgres":
        assert self.process is None, "PostgreSQL is already running"
        if not (self.folder / "data").exists():
            self.initialize()
        earlier = len(self.log)
        process = self.launch("postgres", *(f"--{n}={v}" for n, v in self.settings.items()))
        self.process = process

        def ready() -> bool:
            assert process.poll() is None, self.log
            return "ready to accept" in self.log[earlier:]

        eventually(ready, "PostgreSQL to be ready")
        return self

    def stop(self, how: int = signal.SIGINT) -> None:
        """By default a fast shutdown, which ends the sessions and writes a checkpoint."""
        process, self.process = self.process, None
        assert process, "PostgreSQL is not running"
        process.send_signal(how)
        process.wait(PATIENCE)

    def _halt(self) -> set[int]:
        """Stops the server from making children, and returns them. They share no process group."""
        assert self.process, "PostgreSQL is not running"
        server = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(server, os.WUNTRACED)
        return {pid for pid, parent in living_processes().items() if parent == server}

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The kernel still accepts connections and data, but nothing answers."""
        assert self.process, "PostgreSQL is not running"
        everyone = [*self._halt(), self.process.pid]
        try:
            for pid in everyone:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in everyone:
                os.kill(pid, signal.SIGCONT)

    def crash(self) -> None:
        """SIGKILL for the server and for each of its children."""
        children = self._halt()
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        self.stop(signal.SIGKILL)
        eventually(lambda: children.isdisjoint(living_processes()), "the sessions to die")

    def restart(self, crash: bool = False) -> "Postgres":
        if crash:
            self.crash()
        else:
            self.stop()
        return self.start()

    def close(self) -> None:
        if self.process:
            self.stop(signal.SIGQUIT)
        self.reservation.close()
        shutil.rmtree(self.folder)

    @property
    def log(self) -> str:
        """Of all starts."""
        return (self.folder / "log").read_text(errors="replace")

    def url(self, database: str = "postgres", user: str = "postgres",
            password: Optional[str] = None, port: Optional[int] = None) -> str:
        """By default the superuser's. `port` is that of a proxy."""
        parts = [quote(part, safe="") for part in (user, password or self.password, database)]
        return "postgres://{}:{}@127.0.0.1:{port}/{}".format(*parts, port=port or self.port)

    def psql(self, url: Optional[str] = None, **variables: object) -> "subprocess.Popen[str]":
        """A session that runs what is written to it, prints CSV, and ends at the first error."""
        return subprocess.Popen(
            [str(program("psql")), "--no-psqlrc", "--no-password", "--quiet", "--csv",
             "--tuples-only", "--set=ON_ERROR_STOP=1",
             *(f"--set={name}={value}" for name, value in variables.items()), url or self.url()],
            env=environment(), encoding="utf-8", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE)

    def query(self, sql: str, url: Optional[str] = None, **variables: object) -> list[list[str]]:
        """The rows of all statements. In `sql`, :'x' is the variable x as text, :"x" as a name."""
        with self.psql(url, **variables) as session:
            try:
                rows, errors = session.communicate(sql, PATIENCE)
            finally:
                session.kill()
        if session.returncode:
            raise QueryFailed(errors)
        return list(csv.reader(io.StringIO(rows)))

    def new_database(self) -> str:
        """Makes an empty database, and returns the superuser's URL for it."""
        name = f"test_{secrets.token_hex(8)}"
        self.query(f"CREATE DATABASE {name}")
        return self.url(name)
