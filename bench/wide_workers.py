"""Scripts of calls from inside a Worker and an Actor, for wide.py to time at both sizes."""

import itertools
import re
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import load
from actors import echoes, join
from server import Void, wait_until
from wide_routes import READ, WRITE
from wide_store import NAMED_ACTORS
from wide_world import ALL, World, expect

VALUE = "v" * 100
RINGING = 100  # alarms that are due at once, at the usual size
_turns = itertools.count()  # so that each round wakes another Actor


def _ask(world: World, path: str, label: str, *steps: object) -> Any:
    """wide_app/index.js says what steps are."""
    with world.timed(label):
        return world.site.json("POST", path, steps)["result"]


def _call(world: World, binding: str, method: str, *arguments: object, detail: str = "") -> Any:
    return _ask(world, "/", f"{binding}.{method}{detail}", binding, method, arguments)


def _notes(call: Callable[[str, object], Any]) -> None:
    """Of a database, or of an Actor's own."""
    expect([row["id"] for row in call("query", READ)["rows"]], [7])
    expect(call("execute", WRITE)["rowsWritten"], 1)
    expect(call("transaction", [{"sql": WRITE}])["results"][0]["rowsWritten"], 1)


def _connect(world: World) -> None:
    """So that no step pays for a handshake, or finds that the Host has closed an idle socket."""
    world.site.close()
    world.site.text("GET", "/")


def _keys(world: World) -> None:
    for binding, more, items in ("KV", "getWithMetadata", "keys"), ("FILES", "head", "objects"):
        call = partial(_call, world, binding)
        call("put", "passing", VALUE)
        expect(call("get", "passing"), VALUE)
        expect(bool(call(more, "passing")), True)
        call("delete", "passing")
        expect(call("get", "passing", detail=" of nothing"), None)
        for prefix, count in ("", 100), ("57/", 100), ("none", 0):
            page = call("list", {"prefix": prefix, "limit": 100}, detail=f" {prefix}")
            expect(len(page[items]), count)
    files = partial(_call, world, "FILES")
    expect(len(files("list", {"delimiter": "/", "limit": 100}, detail=" by folder")["prefixes"]),
           100)
    files("abortMultipartUpload", "parts", files("createMultipartUpload", "parts")["uploadId"])
    upload = files("createMultipartUpload", "parts")["uploadId"]
    part = files("uploadPart", "parts", upload, 1, VALUE)
    expect(files("completeMultipartUpload", "parts", upload, [part])["size"], len(VALUE))


def _instance(world: World) -> None:
    name = secrets.token_hex(8)
    instance = "FLOW", "get", [name]
    _call(world, "FLOW", "create", {"id": name})
    _call(world, "FLOW", "get", name)
    _ask(world, "/", "sendEvent", *instance, "sendEvent", [{"type": "nudge"}])
    wait_until(lambda: _ask(world, "/", "status", *instance, "status", [])["status"] == "sleeping",
               "sleep")
    _ask(world, "/", "terminate", *instance, "terminate", [])
    expect(_ask(world, "/", "", *instance, "status", [])["status"], "terminated")


def bindings(world: World) -> None:
    _connect(world)
    _keys(world)
    _call(world, "JOBS", "send", VALUE)
    expect(len(_call(world, "JOBS", "sendBatch", [{"body": VALUE}] * 10)), 10)
    _notes(partial(_call, world, "DB"))
    expect(_call(world, "SELF", "fetch", "https://shop.example.test/"), "hello")
    _call(world, "ACTORS", "newUniqueId")
    _instance(world)


def _events(world: World) -> int:
    found = re.search(rb"^tako_actor_events_total (\d+)$", world.get("/metrics"), re.MULTILINE)
    if not found:
        raise Void("the metrics count no events of Actors")
    return int(found[1])


def _ring(world: World) -> None:
    """Each Actor has two events: the request that sets its alarm, and the alarm."""
    requests = [world.site.request("POST", f"/actor/ringer-{name}", ["alarm", "set", [0]])
                for name in range(RINGING * world.scale)]
    wanted = _events(world) + 2 * len(requests)
    began = load.send_all(world.site, requests, "result").began
    wait_until(lambda: _events(world) >= wanted, "the alarms")
    world.note("set and ring many alarms" + ALL, time.monotonic() - began)


def _socket(world: World) -> None:
    with world.timed("accept a socket"):
        connection, joined = join(world.site)
    with connection:
        with world.timed("a socket's message"):
            if not (joined and echoes(connection)):
                raise Void("the Actor's socket does not answer")
        _ask(world, "/actor/room", "sockets.list", "sockets", "list", [], "length")
        _ask(world, "/actor/room", "socket.close", "sockets", "list", [], "0", "close", [])


def actors(world: World) -> None:
    _connect(world)
    large = partial(_ask, world, "/actor/large")
    _notes(lambda method, argument: large(f"storage.{method}", "storage", method, [argument]))
    alarm = large("alarm.get", "alarm", "get", [])
    large("alarm.clear", "alarm", "clear", [])
    expect(large("", "alarm", "get", []), None)
    large("alarm.set", "alarm", "set", [alarm])
    expect(large("", "alarm", "get", []), alarm)
    stored = f"/actor/{next(_turns) % NAMED_ACTORS}"
    expect(_ask(world, stored, "wake a stored Actor", "storage", "query", [READ])["rows"], [])
    _ask(world, f"/actor/{secrets.token_hex(8)}", "a new Actor's first write", "storage", "execute",
         ["CREATE TABLE notes (body TEXT)"])
    _socket(world)
    _ring(world)
