"""A scriptable HTTPS proxy on loopback, which clients take for the Host behind it.

A rule is a function `rule(request, forward)` that returns the Answer for the client, or None to
close the connection without one. `forward(request)` runs the later rules and then asks the Host.
Rules see the Host's own paths, and run on many threads at once.

    with Proxy(host, tmp_path, base_path="/other", extensions=False) as proxy:
        proxy.use(drop_answer, when=is_change, times=2)
"""

import http.client
import json
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Callable, Optional
from urllib.parse import parse_qsl, urlsplit

from .contract import EXTENSION, V2
from .host import Host

DISCOVERY = "/.well-known/takoform/v2"
HOP_BY_HOP = ("connection", "content-length", "transfer-encoding", "host", "expect", "keep-alive")


class Message:
    """Header names are in lower case. `json` reads the body, and may be assigned to."""

    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @json.setter
    def json(self, value: Any) -> None:
        self.body = json.dumps(value).encode()


@dataclass
class Request(Message):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes = b""

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def key(self) -> Optional[str]:
        return self.headers.get("idempotency-key")


@dataclass
class Answer(Message):
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


Forward = Callable[[Request], Optional[Answer]]
Rule = Callable[[Request, Forward], Optional[Answer]]


def problem(status: int, code: str, headers: Any = None, **fields: Any) -> Answer:
    answer = Answer(status, {"content-type": "application/problem+json",
                             "cache-control": "no-store", **(headers or {})})
    answer.json = {"type": "about:blank", "title": code, "status": status, "code": code, **fields}
    return answer


def page(status: int) -> Answer:
    return Answer(status, {"content-type": "text/html"}, b"<html><h1>%d</h1></html>" % status)


def is_change(request: Request) -> bool:
    return request.key is not None


def drop_request(request: Request, forward: Forward) -> None:
    """The Host never sees it."""


def drop_answer(request: Request, forward: Forward) -> None:
    forward(request)


def bad_gateway(request: Request, forward: Forward) -> Answer:
    """The Host acts, and the client gets a 502 in HTML."""
    forward(request)
    return page(502)


def answer_with(answer: Answer) -> Rule:
    """The Host never sees it."""
    return lambda request, forward: answer


def rewrite(edit: Callable[[Any], object]) -> Rule:
    """Lets `edit` change, in place, the JSON of each successful answer."""
    def rule(request: Request, forward: Forward) -> Optional[Answer]:
        answer = forward(request)
        if answer and answer.status < 300:
            document = answer.json
            edit(document)
            answer.json = document
        return answer
    return rule


def end_to_end(headers: Any) -> dict[str, str]:
    return {n.lower(): v for n, v in headers.items() if n.lower() not in HOP_BY_HOP}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve(self) -> None:
        answer = self.server.handle(
            Request(self.command, self.path, end_to_end(self.headers), self.read_body()))
        if answer is None:
            self.close_connection = True
            return
        lines = [f"HTTP/1.1 {answer.status} Proxied", f"content-length: {len(answer.body)}",
                 *(f"{name}: {value}" for name, value in answer.headers.items()), "", ""]
        self.wfile.write("\r\n".join(lines).encode("latin-1")
                         + (b"" if self.command == "HEAD" else answer.body))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def log_message(self, *_: Any) -> None:
        pass


def self_signed(ca: Path) -> ssl.SSLContext:
    """For a server named localhost, whose new certificate is written to `ca`."""
    key = ca.with_suffix(".key")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost", "-addext",
                    "subjectAltName=DNS:localhost", "-keyout", key, "-out", ca],
                   check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ca, key)
    return tls


class Proxy(socketserver.ThreadingTCPServer):
    """`origin` and `ca` are for clients. `requests` has all that came, as it came."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, host: Host, folder: Path, base_path: str = V2, extensions: bool = True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = host
        self.base_path = base_path
        self.extensions = extensions
        self.origin = f"https://localhost:{self.server_address[1]}"
        self.rules: list[Rule] = []
        self.requests: list[Request] = []
        self.failures: list[Exception] = []
        self.ca = folder / f"proxy-{self.server_address[1]}.pem"
        self.tls = self_signed(self.ca)
        self.upstream = host.api

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()
        assert not self.failures, f"a rule raised: {self.failures!r}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def use(self, rule: Rule, when: Callable[[Request], object] = lambda request: True,
            times: Optional[int] = None) -> None:
        """Adds a rule for the requests that `when` is true of, or for the first `times` of them."""
        left = threading.Semaphore(times or 0)

        def guarded(request: Request, forward: Forward) -> Optional[Answer]:
            if when(request) and (times is None or left.acquire(blocking=False)):
                return rule(request, forward)
            return forward(request)

        self.rules.append(guarded)

    @property
    def changes(self) -> list[Request]:
        return list(filter(is_change, self.requests))

    def handle(self, arrived: Request) -> Optional[Answer]:
        self.requests.append(arrived)
        target = arrived.target
        if target.startswith(EXTENSION):
            if not self.extensions:
                return page(404)
        elif target.startswith(self.base_path + "/") and arrived.path != DISCOVERY:
            target = V2 + target[len(self.base_path):]
        elif target.startswith(V2):
            return page(404)
        try:
            return self.run(list(self.rules),
                            Request(arrived.method, target, dict(arrived.headers), arrived.body))
        except Exception as failure:
            self.failures.append(failure)
            return None

    def run(self, rules: list[Rule], request: Request) -> Optional[Answer]:
        if not rules:
            return self.ask_host(request)
        return rules[0](request, lambda passed: self.run(rules[1:], passed))

    def ask_host(self, request: Request) -> Answer:
        connection = self.upstream.connection()
        try:
            connection.request(request.method, request.target, request.body or None,
                               request.headers)
            got = connection.getresponse()
            answer = Answer(got.status, end_to_end(got.headers), got.read())
        except (OSError, http.client.HTTPException):
            connection.close()
            return page(502)
        if "location" in answer.headers:
            answer.headers["location"] = self.as_ours(answer.headers["location"])
        if request.path == DISCOVERY:
            answer.body = self.as_ours(answer.body.decode()).encode()
        return answer

    def as_ours(self, text: str) -> str:
        return (text.replace(self.host.origin + V2, self.origin + self.base_path)
                .replace(self.host.origin + "/", self.origin + "/"))
