"""Several takod processes on one PostgreSQL database."""

import shutil
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator

from .api import Api
from .database import Database
from .host import Host
from .s3 import Bucket
from .waiting import eventually, together

LEASE = 2  # seconds, the least that takod takes


class Cluster:
    """The nodes have one configuration, and are checked when the `with` ends."""

    def __init__(self, folder: Path, database: Database, config: Any = None, lease: int = LEASE,
                 s3: bool = False):
        self.folder, self.database = folder, database
        self.config = {"cluster": {"leaseSeconds": lease}, **(config or {})}
        self.nodes: list[Host] = []
        self.bucket = Bucket() if s3 else None
        if self.bucket:
            self.config["s3"] = self.bucket.settings

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:
            if self.bucket:
                stack.callback(self.bucket.close)
            for node in self.nodes:
                stack.callback(node.close)

    def add(self) -> Host:
        """A node that has not started. Any but the first gets a copy of the first's keys."""
        node = Host(self.folder / f"node-{len(self.nodes)}", dict(self.config),
                    database=self.database)
        node.folder.mkdir()
        if self.nodes:
            node.data.mkdir(0o700)
            shutil.copytree(self.nodes[0].data / "keys", node.data / "keys")
            node.token_file = self.nodes[0].token_file
        self.nodes.append(node)
        return node

    def start(self, size: int = 3) -> "Cluster":
        self.add().start()
        if others := [self.add().start for _ in range(size - 1)]:
            together(*others)
        return self

    def spread(self, api: Api) -> list[Api]:
        """The same caller in the same Space, at each node."""
        return [api.but(origin=node.origin, tls=node.api.tls) for node in self.nodes]

    def wait_ready(self) -> None:
        for node in self.nodes:
            node.wait_ready()


@contextmanager
def stopped(node: Host) -> Iterator[None]:
    """Freezes a node for the length of the block. Its drivers run on."""
    assert node.process
    threads = Path(f"/proc/{node.process.pid}/task")
    node.signal(signal.SIGSTOP)
    try:
        eventually(lambda: all(") T " in path.read_text() for path in threads.glob("*/stat")))
        yield
    finally:
        node.signal(signal.SIGCONT)
