"""Inputs that nothing was tuned to. Most rows run one script at the usual size and ten times it."""

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Barrier

import cluster
import console
import load
import peers
import takod
import wide_commands
import wide_routes
import wide_trust
import wide_v1
import wide_workers
from host import SMALL, store
from server import WORK, Client, Void, copy, empty
from table import Figure, Measure, Row
from takod import ENTRY, EXTENSIONS, RESOURCES
from wide_store import copier, folder_of
from wide_world import ALL, World, serve

SCALES = 1, 10
MOST_GROWTH = 3
LEAST_MS = 1  # what is quicker counts as this, since its ratio would be noise
VALUE_MIB, ARTIFACT_MIB = 25, 16  # the largest of each
SPENT_OPERATIONS = 100_000
KV = "https://edge.forms.takoform.com/forms/EdgeKVNamespace/0.2.0/"

Script = Callable[[World], None]
BINDINGS = wide_routes.keys, wide_routes.messages, wide_routes.methods
REQUESTS = (wide_routes.routes, wide_v1.v1, wide_routes.loner, wide_routes.spaces,
            wide_routes.referrers, wide_routes.backlog, wide_routes.large_specs, *BINDINGS,
            wide_workers.bindings, wide_workers.actors)


@dataclass(frozen=True)
class Worst(Figure):
    label: str = ""
    ms: float = 0

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.label} to {self.ms:,.1f} ms"


@contextlib.contextmanager
def _worlds() -> Iterator[list[World]]:
    folders = [folder_of(scale) for scale in SCALES]
    with contextlib.ExitStack() as running:
        worlds = [running.enter_context(serve(*each)) for each in zip(folders, SCALES)]
        for world in worlds:
            world.host.warm()
        yield worlds


def _worst(worlds: Sequence[World]) -> Figure:
    """The step whose best time grew most. Every step's times go to stderr."""
    usual, large = worlds
    steps = []
    for label in usual.seconds:
        first, second = (min(world.seconds[label]) * 1000 for world in worlds)
        expected = first * (large.scale if label.endswith(ALL) else 1)
        growth = max(second, LEAST_MS) / max(expected, LEAST_MS)
        steps.append(Worst(growth, "×", label=f"{label}, {first:,.1f}", ms=second))
        print(f"{first:9.2f} ms{second:9.2f} ms{second / first:6.1f}×  {label}", file=sys.stderr)
    return max(steps, key=lambda step: (step.value, step.ms))


def _play(worlds: list[World], scripts: Sequence[Script], rounds: int) -> None:
    for world in worlds * rounds:
        for script in scripts:
            world.topic = f"{script.__name__}: " if len(scripts) > 1 else ""
            script(world)
            world.close()
        world.topic = ""


def _sweep(scripts: Sequence[Script], rounds: int) -> Iterator[Figure]:
    with _worlds() as worlds:
        _play(worlds, scripts, rounds)
        yield _worst(worlds)


def _on_postgres(runs: int) -> Iterator[Figure]:
    """One size at a time, each on a new server, so that neither takes from the other's cache."""
    worlds = []
    for scale in SCALES:
        folder = copy(folder_of(scale))
        with copier(folder / "data") as copied:  # a known copy would reconcile its backlog
            copied.store.execute("DELETE FROM meta WHERE name = 'identity'")
        with cluster.postgres() as server:
            url, seconds = cluster.migrate(folder / "data", server)
            with serve(folder, scale, "--store", url) as world:
                world.note("migrate" + ALL, seconds)
                _play([world], REQUESTS, 3 * runs)
                _play([world], [wide_trust.commands], runs)
            wide_commands.cluster_maintenance(world, url)
        worlds.append(world)
    yield _worst(worlds)


def _pages(rounds: int) -> Iterator[Figure]:
    with _worlds() as worlds:
        for world in worlds:
            with console.browser(world.host) as browser:
                for _ in range(rounds):
                    wide_commands.pages(browser, world)
        yield _worst(worlds)


def _restarts(scale: int, runs: int) -> Iterator[Figure]:
    folder = folder_of(scale)
    for _ in range(runs):
        began = time.monotonic()
        with serve(folder) as world:
            world.get(RESOURCES)
            yield Figure((time.monotonic() - began) * 1000, " ms")


def _handshakes(server: Callable[[], contextlib.AbstractContextManager[Client]], path: str,
                runs: int) -> Iterator[Figure]:
    """One after another, and none resumed."""
    with server() as client:
        for _ in range(runs):
            began = time.monotonic()
            for _ in range(300):
                client.text("GET", path)
                client.close()
            yield Figure(300 / (time.monotonic() - began), "/s")


def _reads(beside_writes: bool, runs: int, seconds: int) -> Iterator[Figure]:
    for _ in range(runs):
        with takod.host(copy(store(SMALL).data)) as host, ThreadPoolExecutor() as pool:
            reads = [host.request("GET", f"{RESOURCES}/{uid}") for uid in store(SMALL).entries]
            if beside_writes:
                start = Barrier(2, timeout=60)
                writes = pool.submit(load.send, host, host.entries(30_000 * (seconds + 1)),
                                     seconds + 1, takod.SUCCEEDED, start=start)
                start.wait()
                time.sleep(0.2)
            run = load.send(host, reads, seconds)
            if beside_writes and writes.result().seconds < seconds:
                raise Void("the creates ended before the reads")
            yield Figure(run.rate, "/s", run.p99_ms)


def _values(as_artifacts: bool, runs: int) -> Iterator[Figure]:
    with serve(empty(WORK / "scratch")) as world:
        uid = world.create(KV, "default", "values", {})
        for _ in range(runs):
            value = os.urandom((ARTIFACT_MIB if as_artifacts else VALUE_MIB) << 20)
            if as_artifacts:
                world.send("put", "PUT", f"{EXTENSIONS}/spaces/default/artifacts/"
                           + hashlib.sha256(value).hexdigest(), value)
            else:
                world.call("put", uid, "put", value, key="k")
                if world.call("", uid, "get", key="k") != value:
                    raise Void("the value came back changed")
            yield Figure(len(value) / 2**20 / world.seconds["put"][-1], " MiB/s")


def _space_deletion() -> Iterator[Figure]:
    folder, path = empty(WORK / "scratch"), f"{EXTENSIONS}/spaces/spent"
    with serve(folder) as world:
        world.send("", "PUT", path, {})
        uid = world.create(ENTRY, "spent", "entry", {"key": "k", "value": "v"})
        world.change("DELETE", uid)
    with copier(folder / "data") as copies:
        copies.number(SPENT_OPERATIONS)
        copies.operations(uid)
    os.sync()
    with serve(folder) as world, ThreadPoolExecutor() as pool:
        deletion = pool.submit(world.host.text, "DELETE", path)
        while not world.seconds or not deletion.done():
            world.send("write", "POST", f"{EXTENSIONS}/principals/admin/tokens", {})
        deletion.result()
        yield Figure(max(world.seconds["write"]) * 1000, " ms")


def rows(runs: int, seconds: int) -> list[Row]:
    def sweep(name: str, work: str, *scripts: Script, rounds: int = 3 * runs) -> Row:
        return Row(f"{work}: worst growth",
                   Measure(f"wide-{name}", partial(_sweep, scripts, rounds)), MOST_GROWTH)

    def empty_host() -> contextlib.AbstractContextManager[Client]:
        return takod.host(empty(WORK / "scratch"))

    return [
        sweep("routes", "every route, with 1,000,000 Resources and 10,000 principals",
              wide_routes.routes),
        sweep("v1", "Host API v1, with 900 packages and 10,000 Resources", wide_v1.v1),
        sweep("loner", "a principal who may see one of them", wide_routes.loner),
        sweep("spaces", "1,000 Spaces", wide_routes.spaces),
        sweep("referrers", "10,000 referrers", wide_routes.referrers),
        sweep("backlog", "100,000 queued Operations", wide_routes.backlog),
        sweep("specs", "specs of 100 KiB", wide_routes.large_specs),
        sweep("bindings", "bindings, with 100,000 keys, messages, rows or instances", *BINDINGS),
        sweep("workers", "the same, from inside a Worker", wide_workers.bindings),
        sweep("actors", "10,000 Actors, 100,000 alarms, and 100,000 rows in one Actor",
              wide_workers.actors),
        sweep("commands", "tako's commands", wide_commands.commands, wide_commands.conform,
              rounds=runs),
        sweep("offline", "those that call no Host, with 1,000 fields or files",
              wide_commands.offline, rounds=2 * runs),
        sweep("trust", "signed packages, with a checkpoint of 10,000 entries",
              wide_trust.commands, rounds=runs),
        sweep("takod", "takod's commands", wide_commands.maintenance, rounds=1),
        Row("routes, bindings, Actors and takod's commands, on PostgreSQL: worst growth",
            Measure("wide-postgres", partial(_on_postgres, runs)), MOST_GROWTH),
        Row("the console's pages: worst growth", Measure("wide-console", partial(_pages, runs)),
            MOST_GROWTH),
        Row("restart with 100,000 queued Operations",
            Measure("wide-restart", partial(_restarts, 10, runs)), 0.5,
            Measure("with 10,000", partial(_restarts, 1, runs))),
        Row("a new TLS connection for each request",
            Measure("wide-tls", partial(_handshakes, empty_host, RESOURCES, runs)), 0.7,
            Measure("nginx", partial(_handshakes, peers.nginx, RESOURCES, runs), "nginx")),
        Row("reads, while 64 more connections create",
            Measure("wide-busy-reads", partial(_reads, True, runs, seconds)), 0.25,
            Measure("alone", partial(_reads, False, runs, seconds))),
        Row(f"put a value of {VALUE_MIB} MiB through the API",
            Measure("wide-value", partial(_values, False, runs)), 0.7,
            Measure("as an artifact", partial(_values, True, runs))),
        Row(f"slowest write, while a Space with {SPENT_OPERATIONS:,} Operations is deleted",
            Measure("wide-space-deletion", _space_deletion), 100),
    ]
