"""For custom domains: a DNS server, certificates, and pebble as the CA. All are on loopback."""

import hashlib
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from .api import Api
from .apps import Site
from .dns import NameServer
from .host import Host
from .proxy import self_signed
from .waiting import PATIENCE, eventually

TRUSTED = "trusted-"


def token(key: bytes, principal: str, hostname: str) -> str:
    subject = f"domain\0{principal} {hostname}".encode()
    return "tako-proof=" + hashlib.blake2b(subject, key=key, digest_size=16).hexdigest()


class Zone(NameServer):
    def __init__(self) -> None:
        super().__init__()
        self.trusted: list[tuple[bytes, str]] = []

    def answer(self, name: str, kind: int) -> tuple[int, list[bytes]]:
        if name.startswith(f"_tako.{TRUSTED}"):
            self.texts[name] = [token(*each, name.partition(".")[2]) for each in self.trusted]
        return super().answer(name, kind)

    def trust(self, host: Host, api: Api) -> None:
        """Has the record of api's principal for every name that starts with TRUSTED."""
        self.trusted.append(((host.data / "keys/compare.key").read_bytes(), api.principal))

    def prove(self, api: Api, hostname: str) -> str:
        """Adds the record of api's principal."""
        wanted = proof(api, hostname).ok()["record"]
        self.texts.setdefault(wanted["name"], []).append(wanted["value"])
        return hostname


def proof(api: Api, hostname: str) -> Any:
    return api.ext("GET", f"/spaces/{api.space}/domain-proof", query={"hostname": hostname})


def certify(chain: Path, key: Path, *names: str) -> str:
    """Writes a self-signed certificate, and returns it."""
    chain.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/O={os.urandom(8).hex()}",
                    "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names),
                    "-keyout", key, "-out", chain], check=True, capture_output=True)
    return chain.read_text()


def covering(folder: Path, zone: Zone) -> dict[str, Any]:
    """The `gateway` of a Host that has a certificate, FOLDER/all.crt, for *.example.test."""
    certify(folder / "all.crt", folder / "all.key", "*.example.test")
    return {"resolver": zone.address, "certificates": str(folder)}


def site_of(api: Api, hostname: str, authority: str) -> Site:
    """For a client that trusts only that certificate."""
    site = Site(api, hostname)
    site.tls = ssl.create_default_context(cadata=authority)
    return site


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Relay(socketserver.ThreadingTCPServer):
    """Passes each connection on to the port in `to`, after a pause, and once it is `open`."""

    daemon_threads = True

    def __init__(self, to: int = 0, pause: float = 0):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port, self.to, self.pause = self.server_address[1], to, pause
        self.connections, self.open = 0, threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        self.open.wait(PATIENCE)
        time.sleep(self.pause)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.to)) as far:
            for each in (request, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([request, far], [], [])[0][0]).recv(65536):
                (far if source is request else request).sendall(data)


class Pebble:
    """uacme reaches it through `front`, and it tests names through `door`."""

    def __init__(self, folder: Path, zone: Zone):
        self.folder, self.zone = folder, zone
        # uacme sleeps for 5 s if the CA is not done when it first asks, which the pause makes rare.
        self.front, self.door = Relay(free_port(), 0.04), Relay()
        self.management = free_port()
        self.ca = folder / "pebble.pem"
        self_signed(self.ca)
        # uacme has no option for a CA, so it gets a view of its own of the system's list.
        self.acme = {
            "directory": f"https://localhost:{self.front.port}/dir", "acceptTerms": True,
            "email": "operator@example.test",
            "command": ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc/ssl/certs", "--ro-bind",
                        str(self.ca), "/etc/ssl/certs/ca-certificates.crt", "--die-with-parent",
                        "--setenv", "no_proxy", "*", "uacme"]}

    def __enter__(self) -> "Pebble":
        config = self.folder / "pebble.json"
        config.write_text(json.dumps({"pebble": {
            "listenAddress": f"127.0.0.1:{self.front.to}",
            "managementListenAddress": f"127.0.0.1:{self.management}",
            "certificate": str(self.ca), "privateKey": str(self.ca.with_suffix(".key")),
            "tlsPort": self.door.port, "httpPort": self.door.port}}))
        with open(self.folder / "pebble.log", "wb") as log:
            self.process = subprocess.Popen(
                ["pebble", "-config", config, "-dnsserver", self.zone.address], stdout=log,
                stderr=log, env={**os.environ, "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_AUTHZREUSE": "0",
                                 "PEBBLE_WFE_NONCEREJECT": "0"})
        self.root = eventually(self.read_root, "pebble to start")
        return self

    def __exit__(self, *_: Any) -> None:
        self.process.kill()
        self.process.wait()
        for relay in (self.front, self.door):
            relay.shutdown()
            relay.server_close()

    def read_root(self) -> str:
        assert self.process.poll() is None, (self.folder / "pebble.log").read_text()
        with suppress(ConnectionError):
            client = HTTPSConnection("localhost", self.management, timeout=PATIENCE,
                                     context=ssl.create_default_context(cafile=self.ca))
            with closing(client):
                client.request("GET", "/roots/0")
                return client.getresponse().read().decode()
        return ""
