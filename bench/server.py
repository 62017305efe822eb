"""What the servers under test have in common: processes, stores and a client."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/bench"
STORES = WORK / "stores"
sys.path.append(str(ROOT / "tests"))  # for the PostgreSQL and the DNS server in lib/


class Void(Exception):
    """Something went wrong, so the measurement does not count."""


def output(*command: str | Path) -> str:
    """What a command prints on either stream."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.stdout.strip()


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Void(f"gave up waiting for {what}")
        time.sleep(0.02)


@contextlib.contextmanager
def process(command: Sequence[str | Path], cwd: Path | None = None,
            stdout: int | None = None) -> Iterator[subprocess.Popen[str]]:
    """Runs a server for the length of the block. Its stderr goes to build/bench/NAME.log."""
    with (WORK / f"{Path(command[0]).name}.log").open("a") as log:
        log.truncate(0)  # and appending, since a cluster's nodes share it
        # A bare environment leaves every server on its defaults, and off any proxy.
        child = subprocess.Popen(command, cwd=cwd, env={"PATH": os.defpath}, text=True,
                                 stdin=subprocess.DEVNULL, stdout=stdout or log, stderr=log)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(30)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def empty(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    return folder


def loaded(name: str, load: Callable[[Path], None]) -> Path:
    """The store of that name, which `load` fills the first time."""
    store = STORES / name
    if not store.exists():
        partial = empty(store.with_suffix(".partial"))
        load(partial)
        partial.rename(store)
    return store


def copy(store: Path) -> Path:
    """A scratch copy, so that every run starts from the same size."""
    scratch = empty(WORK / "scratch")
    shutil.copytree(store, scratch, dirs_exist_ok=True)
    os.sync()  # or the server's first sync would pay for the copy
    return scratch


class Client:
    """One caller of a server on loopback, whatever its name. Without a `ca`, it has no TLS."""

    def __init__(self, port: int, ca: Path | None, token: str, name: str = "localhost") -> None:
        self.port, self.ca, self.token, self.name = port, ca, token, name
        self.scheme = "https" if ca else "http"
        self.origin = f"{self.scheme}://{name}:{port}"
        self._tls = ssl.create_default_context(cafile=ca) if ca else None
        self._connection = http.client.HTTPConnection(name, port)

    def connect(self) -> socket.socket:
        plain = socket.create_connection(("127.0.0.1", self.port), 60)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self._tls:
            return plain
        return self._tls.wrap_socket(plain, server_hostname=self.name)

    def _headers(self, body: str) -> dict[str, str]:
        headers = {"Host": f"{self.name}:{self.port}"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if body:
            headers |= {"Content-Type": "application/json", "Content-Length": str(len(body))}
        return headers

    def request(self, method: str, path: str, document: object = None,
                headers: Mapping[str, str] | None = None) -> str:
        """A request's text, for load.py to send."""
        body = "" if document is None else json.dumps(document, separators=(",", ":"))
        fields = self._headers(body) | dict(headers or {})
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"{method} {path} HTTP/1.1\r\n{lines}\r\n{body}"

    def text(self, method: str, path: str, document: object = None) -> str:
        """Sends a request now, and returns the body of its 2xx answer."""
        body = "" if document is None else json.dumps(document)
        try:
            self._connection.sock = self._connection.sock or self.connect()
            self._connection.request(method, path, body or None, self._headers(body))
            response = self._connection.getresponse()
            answer = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise Void(f"{method} {path}: {error!r}") from error
        if response.status >= 300:
            raise Void(f"{method} {path}: HTTP {response.status} {answer}")
        return answer

    def json(self, method: str, path: str, document: object = None) -> Any:
        return json.loads(self.text(method, path, document))

    def answers(self, path: str) -> bool:
        try:
            self.text("GET", path)
        except Void:
            return False
        return True

    def close(self) -> None:
        """Drops the connection, before the server finds it idle. The next call opens another."""
        self._connection.close()
