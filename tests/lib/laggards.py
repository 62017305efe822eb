"""Clients that take a connection and then do too little with it. None of them ever closes it."""

import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable

from .waiting import PATIENCE


@dataclass
class Listener:
    port: int
    secure: Callable[[], socket.socket]
    large: bytes   # the head of a request whose answer is long, without its blank line
    upload: bytes  # the same for one that takes a body

    def plain(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)


def sent(connection: socket.socket, data: bytes) -> socket.socket:
    connection.sendall(data)
    return connection


def half_closed(connection: socket.socket) -> socket.socket:
    socket.socket.shutdown(connection, socket.SHUT_WR)
    return connection


def reset(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Laggards:
    """They stay until dismissed, so only the Host can have freed what they held."""

    def __init__(self) -> None:
        self.silent: list[socket.socket] = []
        self.trickling: list[socket.socket] = []
        self.count = 0

    def visit(self, at: Listener) -> None:
        sized = at.upload + b"Content-Length: 100000\r\n\r\n{"
        chunked = at.upload + b"Transfer-Encoding: chunked\r\n\r\n"
        silent = [
            at.plain(),
            sent(at.plain(), b"\x16\x03\x01\x02\x00\x01"),  # the start of a ClientHello
            half_closed(at.plain()),
            at.secure(),
            sent(at.secure(), at.large),
            sent(at.secure(), sized),
            sent(at.secure(), chunked + b"5\r\nab"),
            half_closed(sent(at.secure(), sized)),
            sent(at.secure(), (at.large + b"\r\n") * 20),  # and reads none of the answers
        ]
        trickling = [sent(at.plain(), b"\x16\x03\x01\x3f\x00"), sent(at.secure(), at.large + b"X:"),
                     sent(at.secure(), chunked + b"1;")]
        reset(sent(at.secure(), sized))
        reset(sent(at.secure(), at.large + b"\r\n"))
        self.silent += silent
        self.trickling += trickling
        self.count += len(silent) + len(trickling) + 2

    def trickle(self) -> None:
        for connection in self.trickling:
            with suppress(OSError):
                connection.send(b"a")

    def dismiss(self, but: int = 0) -> None:
        """Closes all but the latest of each sort."""
        for connections in self.silent, self.trickling:
            while len(connections) > but:
                connections.pop(0).close()
