"""A WebSocket client that can also send what no real one would."""

import base64
import hashlib
import http.client
import json
import os
import struct
from typing import Any, Optional, Union

from .apps import Site

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
KEY_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def frame(opcode: int, payload: bytes = b"", final: bool = True, masked: bool = True) -> bytes:
    size = len(payload)
    length = struct.pack("!B", size) if size < 126 else struct.pack("!BH", 126, size) \
        if size < 65536 else struct.pack("!BQ", 127, size)
    head = bytes([final << 7 | opcode, masked << 7 | length[0]]) + length[1:]
    if not masked:
        return head + payload
    mask = os.urandom(4) if size < 65536 else bytes(4)
    return head + mask + (bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload))
                          if any(mask) else payload)


def close_frame(code: int, reason: str = "") -> bytes:
    return frame(CLOSE, struct.pack("!H", code) + reason.encode())


class WebSocket:
    """Shakes hands. Unless `status` is 101, `body` is the response's."""

    def __init__(self, site: Site, target: str, headers: Any = None, wait: bool = True):
        self.key = base64.b64encode(os.urandom(16)).decode()
        self.socket = site.socket()
        self.input = self.socket.makefile("rb")
        fields = {"Host": site.hostname, "Connection": "Upgrade", "Upgrade": "websocket",
                  "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": self.key, **(headers or {})}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.socket.sendall(f"GET {target} HTTP/1.1\r\n{lines}\r\n".encode())
        if wait:
            self.read_answer()

    def read_answer(self) -> None:
        self.status = int(self.input.readline().split()[1])
        self.headers = http.client.parse_headers(self.input)
        self.body = self.input.read(int(self.headers.get("Content-Length", 0)))
        if self.status == 101:
            digest = hashlib.sha1((self.key + KEY_SUFFIX).encode()).digest()
            assert self.headers["Sec-WebSocket-Accept"] == base64.b64encode(digest).decode()

    def send(self, message: Union[str, bytes]) -> None:
        self.socket.sendall(frame(TEXT, message.encode()) if isinstance(message, str)
                            else frame(BINARY, message))

    def next_frame(self) -> Optional[tuple[int, bytes]]:
        """None at the connection's end."""
        head = self.input.read(2)
        if not head:
            return None
        assert head[0] & 0xf0 == 0x80 and head[1] < 0x80, head
        size = head[1] if head[1] < 126 else \
            int.from_bytes(self.input.read(2 if head[1] == 126 else 8), "big")
        return head[0] & 0xf, self.input.read(size)

    def receive(self) -> Union[str, bytes]:
        found = self.next_frame()
        assert found and found[0] in (TEXT, BINARY), found
        return found[1].decode() if found[0] == TEXT else found[1]

    def ask(self, message: str) -> Any:
        """The answer, which is JSON."""
        self.send(message)
        return json.loads(self.receive())

    def closing(self) -> tuple[int, str]:
        """The Close frame that comes next."""
        found = self.next_frame()
        assert found and found[0] == CLOSE, found
        return int.from_bytes(found[1][:2], "big"), found[1][2:].decode()

    def drop(self) -> None:
        self.input.close()
        self.socket.close()
