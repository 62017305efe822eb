"""A DNS server on loopback."""

import socket
import socketserver
import struct
import threading
from typing import Any, Callable, Self

A, CNAME, TXT = 1, 5, 16
SERVFAIL, NXDOMAIN = 2, 3


def counted(*parts: bytes) -> bytes:
    return b"".join(bytes([len(part)]) + part for part in parts)


def wire_name(name: str) -> bytes:
    return counted(*name.encode().split(b"."), b"")


def record(name: str, kind: int, data: bytes) -> bytes:
    return wire_name(name) + struct.pack("!HHIH", kind, 1, 0, len(data)) + data


class Query(socketserver.BaseRequestHandler):
    server: "NameServer"

    def handle(self) -> None:
        query, sock = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode().lower())
            at += 1 + query[at]
        code, answers = self.server.answer(".".join(labels), query[at + 1] << 8 | query[at + 2])
        head = struct.pack("!HHHHH", 0x8580 | code, 1, len(answers), 0, 0)
        sock.sendto(query[:2] + head + query[12:at + 5] + b"".join(answers), self.client_address)


class NameServer(socketserver.ThreadingUDPServer):
    """Every name is 127.0.0.1, but for those that are `broken`. A tuple is one TXT in parts."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Query)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.texts: dict[str, list[Any]] = {}
        self.aliases: dict[str, str] = {}
        self.broken: set[str] = set()
        self.asked: list[str] = []
        self.before: dict[str, Callable[[], object]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, name: str, kind: int) -> tuple[int, list[bytes]]:
        self.asked.append(name)
        self.before.get(name, tuple)()
        if name in self.broken:
            return SERVFAIL, []
        if kind != TXT:
            return 0, [record(name, A, socket.inet_aton("127.0.0.1"))] * (kind == A)
        target = self.aliases.get(name, name)
        if target not in self.texts:
            return NXDOMAIN, []
        parts = [text if isinstance(text, tuple) else (text,) for text in self.texts[target]]
        return 0, ([record(name, CNAME, wire_name(target))] * (target != name)
                   + [record(target, TXT, counted(*map(str.encode, each))) for each in parts])
