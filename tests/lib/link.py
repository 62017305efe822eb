"""A node's network path to PostgreSQL, which breaks at a chosen point of a transaction.

A fault waits for the node to send some text, and then strikes that connection, once.
"""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from typing import Iterator, Optional

COMMITTED = b"C\0\0\0\x0bCOMMIT\0"  # the server's CommandComplete message


class Link:
    def __init__(self, server_port: int):
        self.server_port = server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.text: Optional[bytes] = None
        self.fired = False
        self.commits = 0
        self.moving = threading.Event()
        self.moving.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def cut(self, at: str, commits: int) -> None:
        """Hangs up once the server has made that many commits since the text, and withholds its
        answer to the last. With none, the text itself is lost."""
        self.commits, self.fired, self.text = commits, False, at.encode()

    @contextmanager
    def stalled(self, at: str) -> Iterator[None]:
        """The server gets the text and then silence, until the block's end cuts the connection."""
        self.moving.clear()
        self.cut(at, commits=0)
        try:
            yield
        finally:
            self.moving.set()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]],
                                 daemon=True).start()

    def serve(self, node: socket.socket) -> None:
        with node, suppress(OSError), socket.create_connection(
                ("127.0.0.1", self.server_port)) as server:
            for end in node, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.carry(node, server):
                self.fired = True
                self.moving.wait()

    def carry(self, node: socket.socket, server: socket.socket) -> bool:
        """Until an end hangs up, or with True, until the fault strikes."""
        left = float("inf")
        while True:
            source = select.select([node, server], [], [])[0][0]
            if not (data := source.recv(1 << 20)):
                return False
            if source is server:
                left -= data.count(COMMITTED)
            elif (text := self.text) and text in data:
                self.text, left = None, self.commits
                if not self.moving.is_set():
                    server.sendall(data)
            if left <= 0:
                return True
            (server if source is node else node).sendall(data)

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
