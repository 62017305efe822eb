"""An HTTPS origin on loopback, for a Host to fetch artifacts from."""

import hashlib
import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from .api import unique
from .proxy import self_signed


def response(body: bytes, *headers: str, status: int = 200) -> bytes:
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Origin"

    def do_GET(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        answer = self.server.answers.get(self.path, response(b"", status=404))
        if callable(answer):
            self.close_connection = True
            answer(self.wfile)
        else:
            self.wfile.write(answer)


class Origin(socketserver.ThreadingTCPServer):
    """An answer is raw HTTP, or a function that writes it to a file, which is then closed."""

    daemon_threads = True

    def __init__(self, ca: Path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.ca = ca
        self.tls = self_signed(ca)
        self.url = f"https://localhost:{self.server_address[1]}"
        self.answers: dict[str, Any] = {}
        self.requests: list[tuple[str, dict[str, str]]] = []
        self.connections = 0

    def __enter__(self) -> "Origin":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def serve(self, content: bytes, answer: Any = None) -> dict[str, str]:
        """The {url, sha256} of the content, at a new path that gives it or else `answer`."""
        path = f"/{unique()}"
        self.answers[path] = answer or response(content, "Content-Type: image/png")
        return {"url": self.url + path, "sha256": hashlib.sha256(content).hexdigest()}

    def assets(self, *sources: dict[str, str]) -> dict[str, Any]:
        """The spec of a StaticAssetBundle whose files are named 0, 1 and so on."""
        files = [{"path": str(i), "mediaType": "text/plain", **source}
                 for i, source in enumerate(sources)]
        return {"artifact": self.serve(json.dumps({"files": files}).encode())}
