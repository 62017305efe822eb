"""SeaweedFS as S3 on loopback, and a Host's way to it, which counts bytes and can be cut."""

import atexit
import json
import os
import secrets
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from .api import unique
from .host import ROOT
from .postgres import STARTER
from .waiting import PATIENCE, eventually

PROGRAM = Path(os.environ.get("TAKO_WEED") or ROOT / "build/seaweedfs/bin/weed")
ACCESS_KEY = "tako"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3")
         for kind in ("", ".grpc")]


class Seaweed:
    """It has one bucket, and only takes signed requests."""

    def __init__(self) -> None:
        assert PROGRAM.exists(), "SeaweedFS is not installed: run scripts/install-seaweedfs"
        self.folder = Path(tempfile.mkdtemp(prefix="tako-s3-"))
        self.secret = secrets.token_urlsafe(30)
        self.secret_file = self.folder / "secret"
        self.secret_file.write_text(self.secret + "\n")
        (self.folder / "s3.json").write_text(json.dumps({"identities": [{
            "name": "tako", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": self.secret}]}]}))
        # Bound but not listening, they keep the ports from others until the server has them.
        self.reservations = ExitStack()
        ports = {name: self.reserve() for name in PORTS}
        self.port = ports["s3.port"]
        command = ["setpriv", "--pdeathsig=KILL", str(PROGRAM), "server", "-dir=.", "-s3",
                   "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
                   "-master.peers=none", "-master.volumeSizeLimitMB=1000", "-volume.max=16",
                   "-volume.minFreeSpace=0", "-s3.config=s3.json", "-s3.port.iceberg=0",
                   "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
                   *(f"-{name}={port}" for name, port in ports.items())]
        with open(self.folder / "log", "wb") as log:
            self.process = STARTER.submit(lambda: subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder)})).result()

    def reserve(self) -> int:
        reservation = self.reservations.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return int(reservation.getsockname()[1])

    def request(self, method: str, path: str) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(
            ["curl", "-sf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method,
             "-u", f"{ACCESS_KEY}:{self.secret}", f"http://127.0.0.1:{self.port}/bucket{path}"],
            capture_output=True, timeout=PATIENCE)

    def wait_ready(self) -> "Seaweed":
        def succeeds(path: str) -> bool:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return self.request("PUT", path).returncode == 0

        eventually(lambda: succeeds("") or succeeds("/ready"), "SeaweedFS to make a bucket")
        return self

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.reservations.close()
        shutil.rmtree(self.folder)


@cache
def shared_seaweed() -> Seaweed:
    """One for each pytest process, started when first needed."""
    server = Seaweed()
    atexit.register(server.close)
    return server.wait_ready()


class Bucket:
    """A prefix of its own, behind a port of its own. `settings` is a Host's `s3`."""

    def __init__(self) -> None:
        self.server = shared_seaweed()
        self.prefix = unique()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.is_up = True
        self.downloaded = 0
        self.settings: dict[str, Any] = {
            "url": f"http://127.0.0.1:{self.listener.getsockname()[1]}/bucket/{self.prefix}",
            "accessKeyId": ACCESS_KEY, "secretKeyFile": str(self.server.secret_file)}
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]],
                                 daemon=True).start()

    def serve(self, node: socket.socket) -> None:
        with node, suppress(OSError), socket.create_connection(
                ("127.0.0.1", self.server.port)) as server:
            for end in node, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([node, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)) or not self.is_up:
                    return
                self.downloaded += len(data) if source is server else 0
                (server if source is node else node).sendall(data)

    def keys(self, kind: str = "") -> set[str]:
        """Of its objects, or of those of one kind of blob."""
        listing = self.server.request("GET", f"?prefix={self.prefix}").stdout
        found = {key.text or "" for key in ElementTree.fromstring(listing).iterfind(".//{*}Key")}
        return {key for key in found if f"/{kind}" in key}

    def remove(self, key: str) -> None:
        self.server.request("DELETE", f"/{key}").check_returncode()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
