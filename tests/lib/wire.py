"""HTTP written by hand, for what a well-behaved client library would not send."""

import http.client
import json
import socket
import ssl
from typing import Any
from urllib.parse import urlsplit

from .api import ENTRY, Api, unique
from .contract import V2, Response
from .waiting import PATIENCE


def entry_body(api: Api, size: int = 0) -> bytes:
    """A valid Create, padded with spaces to `size`."""
    return json.dumps(api.envelope(ENTRY, {"key": unique(), "value": ""})).encode().ljust(size)


def head(api: Api, method: str, target: str, *lines: str) -> bytes:
    every = [f"{method} {target} HTTP/1.1", f"Host: {urlsplit(api.origin).netloc}",
             f"Authorization: Bearer {api.token}", *lines, "", ""]
    return "\r\n".join(every).encode("latin-1")


def create_head(api: Api, *lines: str, path: str = "/resources") -> bytes:
    """All that a create needs but its length."""
    return head(api, "POST", V2 + path, "Content-Type: application/json",
                f"Idempotency-Key: {unique()}", *lines)


def chunked(body: bytes, size: int) -> bytes:
    parts = [body[at:at + size] for at in range(0, len(body), size)] + [b""]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)


class Wire:
    """One verified TLS connection."""

    def __init__(self, api: Api, timeout: float = PATIENCE):
        url = urlsplit(api.origin)
        plain = socket.create_connection(("127.0.0.1", url.port or 443), timeout)
        self.socket = api.tls.wrap_socket(plain, server_hostname=url.hostname)
        self.file = self.socket.makefile("rb")

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()
        self.socket.close()

    def send(self, data: bytes) -> "Wire":
        self.socket.sendall(data)
        return self

    def response(self) -> Response:
        """The next one, which may be 100 Continue."""
        line = self.file.readline()
        if not line:
            raise ConnectionError("the Host closed the connection without an answer")
        headers = http.client.parse_headers(self.file)
        body = self.file.read(int(headers.get("Content-Length", 0)))
        return Response(int(line.split()[1]), headers, body)

    def rest(self) -> bytes:
        """Waits for the Host to close the connection, and returns what it sent until then."""
        try:
            return self.file.read()
        except (ConnectionError, ssl.SSLError):
            return b""


def exchange(api: Api, request: bytes) -> Response:
    with Wire(api) as wire:
        return wire.send(request).response()
