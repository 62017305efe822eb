"""Actors, beside Miniflare's SQLite-backed Durable Objects."""

import contextlib
import resource
import socket
from collections.abc import Iterator

import apps
import load
import takod
from server import ROOT, WORK, Client, Void, empty, output, wait_until
from table import Figure, Measure, Row

IDS = 100
SOCKETS = 10_000  # and one Actor may have no more
HANDSHAKE = ("GET /actor/room HTTP/1.1\r\nHost: {}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
             "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
MESSAGE, ECHO = b"\x81\x82\0\0\0\0hi", b"\x81\x02hi"


@contextlib.contextmanager
def _host() -> Iterator[tuple[takod.Host, Client]]:
    with takod.host(empty(WORK / "scratch") / "data") as host:
        yield host, apps.deploy(host, ROOT / "bench/actor")


@contextlib.contextmanager
def _tako() -> Iterator[Client]:
    with _host() as (_, client):
        yield client


def _rates(server: apps.Server, runs: int, seconds: int) -> Iterator[Figure]:
    with server() as client:
        requests = [client.request("GET", f"/actor/{name}") for name in range(IDS)]
        load.send(client, requests, 2, connections=apps.CONNECTIONS)
        for _ in range(runs):
            run = load.send(client, requests, seconds, connections=apps.CONNECTIONS)
            yield Figure(run.rate, "/s", run.p99_ms)


def join(client: Client) -> tuple[socket.socket, bool]:
    connection = client.connect()
    connection.sendall(HANDSHAKE.format(client.name).encode())
    return connection, connection.recv(4096).startswith(b"HTTP/1.1 101")


def echoes(connection: socket.socket) -> bool:
    connection.sendall(MESSAGE)
    return connection.recv(4096) == ECHO


def _idle_memory() -> Iterator[Figure]:
    """Each has had a message, and the app's processes have since stopped for idleness."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with _host() as (host, client), contextlib.ExitStack() as stack:
        connections = []
        for count in range(SOCKETS + 1):
            connection, joined = join(client)
            connections.append(stack.enter_context(connection))
            if joined != (count < SOCKETS) or joined and not echoes(connection):
                raise Void(f"socket {count + 1} was {'' if joined else 'not '}accepted")
        wait_until(lambda: not output("pgrep", "-P", str(host.pid)), "Workers to stop", 600)
        resident = host.resident_mib("VmRSS")
        if not all(map(echoes, connections[:SOCKETS])):
            raise Void("a socket did not outlive its Actor's process")
        yield Figure(resident, " MiB")


def rows(runs: int, seconds: int) -> list[Row]:
    return [
        Row(f"Actor request with one durable write, {IDS} IDs",
            Measure("app-actor", lambda: _rates(_tako, runs, seconds)), 2,
            Measure("miniflare", lambda: _rates(apps.miniflare, runs, seconds), "miniflare")),
        Row(f"{SOCKETS:,} idle WebSockets, resident", Measure("app-sockets", _idle_memory), 400),
    ]
