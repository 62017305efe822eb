"""The Host's benchmarks: what each row sends, and its target."""

import contextlib
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import urlencode

import cluster
import load
import peers
import takod
from server import STORES, WORK, Client, Void, copy, empty
from table import Figure, Measure, Row
from takod import COMMON_NAME, ENTRY, GREETING, RESOURCES, SPACES, Host

SMALL, LARGE = 20_000, 1_000_000
WARM_UP_CHANGES = 1000

# Requests built for each second of a run. A server that outpaces them ends its run early.
CHANGES_A_SECOND = 40_000
READS_A_SECOND = 100_000
# Every accepted greeting is waited for, so this also bounds their backlog.
GREETINGS_A_SECOND = 2500

PAGE_FILTERS: dict[str, dict[str, str]] = {
    "all": {},
    "space": {"space": ""},
    "form": {"form": ENTRY},
    "space-form": {"space": "", "form": ENTRY},
    "name": {"name": COMMON_NAME},
    "name-form": {"name": COMMON_NAME, "form": ENTRY},
}

store = cache(takod.Store)


def _rate(run: load.Run) -> Figure:
    return Figure(run.rate, "/s", run.p99_ms)


@dataclass
class Benchmarks:
    seconds: int
    runs: int
    perf: str | None  # options for `perf record`
    _running: Host | None = None

    @contextlib.contextmanager
    def _measured(self, name: str) -> Iterator[None]:
        if self._running:
            self._running.warm()
        if self.perf is None or not self._running:
            yield
            return
        with subprocess.Popen(["perf", "record", "--quiet", f"--pid={self._running.pid}",
                               f"--output={WORK}/{name}.perf", *self.perf.split()]) as perf:
            try:
                yield
            finally:
                perf.send_signal(signal.SIGINT)

    @contextlib.contextmanager
    def _host(self, size: int = SMALL) -> Iterator[Host]:
        """The large store is used in place: it is slow to copy, and a run adds little to it."""
        loaded = store(size)
        with takod.host(loaded.data if size == LARGE else copy(loaded.data)) as host:
            self._running = host
            try:
                yield host
            finally:
                self._running = None
            loaded.peak_mib = max(loaded.peak_mib, host.resident_mib("VmHWM"))

    @contextlib.contextmanager
    def _nodes(self, count: int) -> Iterator[list[Host]]:
        with cluster.nodes(store(SMALL).data, count) as nodes:
            self._running = nodes[0]
            try:
                yield nodes
            finally:
                self._running = None

    def _change(self, name: str, client: Client, requests: Sequence[str], proof: str,
                connections: int = load.CONNECTIONS) -> Figure:
        load.send_all(client, requests[:WARM_UP_CHANGES], proof)
        with self._measured(name):
            return _rate(load.send(client, requests[WARM_UP_CHANGES:], self.seconds, proof,
                                   connections))

    def _read(self, name: str, client: Client,
              paths: Callable[[], Sequence[str]]) -> Iterator[Figure]:
        for _ in range(self.runs):
            requests = [client.request("GET", path) for path in paths()]
            with self._measured(name):
                run = load.send(client, requests, self.seconds)
            yield _rate(run)

    def _read_pages(self, name: str, client: Client, paths: Sequence[str]) -> Iterator[Figure]:
        for path in paths:
            if (count := len(client.json("GET", path)["items"])) != 100:
                raise Void(f"{path} has {count} items, not 100")
        return self._read(name, client, lambda: paths)

    def _random_reads(self, size: int) -> list[str]:
        uids = store(size).entries
        return [f"{RESOURCES}/{uid}"
                for uid in random.sample(uids, min(len(uids), READS_A_SECOND * self.seconds))]

    def _entries(self, host: Host) -> list[str]:
        return host.entries(CHANGES_A_SECOND * self.seconds)

    def _updates(self, host: Host) -> list[str]:
        # Every round has the same order, so two updates of one Resource are 19,800 requests apart.
        entries = list(host.resources(form=ENTRY))
        random.shuffle(entries)
        requests = []
        for index in range(CHANGES_A_SECOND * self.seconds):
            rounds, entry = index // len(entries), entries[index % len(entries)]
            spec = peers.entry_spec() | {"key": entry["spec"]["key"]}
            requests.append(
                host.change("PUT", entry["uid"], entry["generation"] + rounds, {"spec": spec}))
        return requests

    def _deletes(self, host: Host) -> list[str]:
        """A run of creates, undone in random order."""
        load.send(host, self._entries(host), self.seconds, takod.SUCCEEDED)
        pool = {entry["uid"] for entry in host.resources(form=ENTRY)} - set(store(SMALL).entries)
        return [host.change("DELETE", uid, 1) for uid in random.sample(list(pool), len(pool))]

    def changes(self, name: str, requests: Callable[[Host], list[str]], size: int = SMALL,
                connections: int = load.CONNECTIONS) -> Measure:
        def runs() -> Iterator[Figure]:
            for _ in range(self.runs):
                with self._host(size) as host:
                    yield self._change(name, host, requests(host), takod.SUCCEEDED, connections)
        return Measure(name, runs)

    def greetings(self, name: str) -> Measure:
        def runs() -> Iterator[Figure]:
            for _ in range(self.runs):
                with self._host() as host:
                    requests = host.greetings(min(GREETINGS_A_SECOND * self.seconds, SMALL))
                    with self._measured(name):
                        run = load.send_all(host, requests, takod.ACCEPTED)
                        host.drain()
                        seconds = time.monotonic() - run.began
                    # Not deleted yet: ext4 is slow to create files just after removing many.
                    (WORK / "scratch/greetings").rename(STORES / f"greetings-{host.pid}")
                    yield Figure(run.answers / seconds, "/s", run.p99_ms)
        return Measure(name, runs)

    def reads(self, name: str, size: int) -> Measure:
        def runs() -> Iterator[Figure]:
            with self._host(size) as host:
                yield from self._read(name, host, partial(self._random_reads, size))
        return Measure(name, runs)

    def pages(self, name: str, filters: dict[str, str], grants: Sequence[str] = ()) -> Measure:
        """As the admin, or as a reader with `grants`. A `space` filter takes each in turn."""
        queries = [filters]
        if "space" in filters:
            queries = [filters | {"space": space} for space in grants or SPACES]

        def runs() -> Iterator[Figure]:
            with self._host() as host:
                client = host.reader(grants) if grants else host
                yield from self._read_pages(
                    name, client, [f"{RESOURCES}?limit=100&{urlencode(q)}" for q in queries])
        return Measure(name, runs)

    def postgres_creates(self, name: str, count: int) -> Measure:
        def runs() -> Iterator[Figure]:
            for _ in range(self.runs):
                with self._nodes(count) as nodes:
                    work = [(node, node.entries(CHANGES_A_SECOND * self.seconds // count))
                            for node in nodes]
                    for node in nodes:
                        load.send_all(node, node.entries(WARM_UP_CHANGES // count), takod.SUCCEEDED)
                    with self._measured(name):
                        run = load.send_spread(work, self.seconds, takod.SUCCEEDED)
                    yield _rate(run)
        return Measure(name, runs)

    def postgres_reads(self, name: str) -> Measure:
        def runs() -> Iterator[Figure]:
            with self._nodes(1) as [node]:
                yield from self._read(name, node, partial(self._random_reads, SMALL))
        return Measure(name, runs)

    def kubernetes_creates(self, name: str, connections: int) -> Measure:
        def runs() -> Iterator[Figure]:
            for _ in range(self.runs):
                with peers.kubernetes(copy(peers.kubernetes_store(SMALL))) as client:
                    requests = peers.kubernetes_creates(client, CHANGES_A_SECOND * self.seconds)
                    yield self._change(name, client, requests, peers.CREATED, connections)
        return Measure(name, runs, peer="kubernetes")

    def kubernetes_reads(self, name: str) -> Measure:
        def runs() -> Iterator[Figure]:
            with peers.kubernetes(copy(peers.kubernetes_store(SMALL))) as client:
                paths = peers.cached_reads(client)
                yield from self._read(name, client, lambda: random.sample(paths, len(paths)))
        return Measure(name, runs, peer="kubernetes")

    def kubernetes_pages(self, name: str) -> Measure:
        def runs() -> Iterator[Figure]:
            with peers.kubernetes(copy(peers.kubernetes_store(SMALL))) as client:
                yield from self._read_pages(name, client, [peers.cached_page(client)])
        return Measure(name, runs, peer="kubernetes")

    def nginx_reads(self, name: str) -> Measure:
        def runs() -> Iterator[Figure]:
            with peers.nginx() as client:
                yield from self._read(name, client, partial(self._random_reads, SMALL))
        return Measure(name, runs, peer="nginx")

    def restarts(self, name: str, figure: Callable[[Host, float], Figure]) -> Measure:
        """`figure` is given an empty Host, and the seconds from its launch to its first answer."""
        def runs() -> Iterator[Figure]:
            data = empty(WORK / "scratch")
            with takod.host(data):
                pass
            for _ in range(self.runs):
                began = time.monotonic()
                with takod.host(data) as host:
                    host.json("GET", RESOURCES)
                    yield figure(host, time.monotonic() - began)
        return Measure(name, runs)

    def _page_rows(self) -> Iterator[Row]:
        cached = self.kubernetes_pages("kube-list")
        for label, filters in PAGE_FILTERS.items():
            work = f"page of 100, filter: {', '.join(filters) or 'none'}"
            yield Row(work, self.pages(f"page-{label}", filters), 20, cached)
            # A name is unique in its Space, so a full page of one needs 100 grants.
            grants = SPACES if "name" in filters else SPACES[::10]
            yield Row(f"the same, granted {len(grants)} Spaces",
                      self.pages(f"page-{label}-granted", filters, grants), 20, cached)
        yield Row("page of 100, filter: a form that 1% have",
                  self.pages("page-rare-form", {"form": GREETING}), 20, cached)

    def _large_rows(self, create: Measure, read: Measure) -> Iterator[Row]:
        large_read = self.reads("million-read", LARGE)
        large_create = self.changes("million-create", self._entries, LARGE)

        def peak() -> Iterator[Figure]:
            if not (large_read.figure() and large_create.figure()):
                raise Void("so is the work that it covers")
            yield Figure(store(LARGE).peak_mib, " MiB")

        yield Row("reads, with 1,000,000 Resources", large_read, 0.7, read)
        yield Row("creates, with 1,000,000 Resources", large_create, 0.5, create)
        yield Row("peak resident, over the load and both", Measure("million-memory", peak), 128)

    def _postgres_rows(self, kubernetes_create: Measure) -> Iterator[Row]:
        create = self.postgres_creates("pg-create", 1)
        yield Row("creates to succeeded, on PostgreSQL", create, 3, kubernetes_create)
        yield Row("the same, over three nodes", self.postgres_creates("pg-three-nodes", 3),
                  0.7, create)
        yield Row("read one Resource, on PostgreSQL", self.postgres_reads("pg-read"),
                  1.5, self.kubernetes_reads("kube-read"))

    def rows(self) -> list[Row]:
        kubernetes_create = self.kubernetes_creates("kube-create", load.CONNECTIONS)
        create = self.changes("create", self._entries)
        read = self.reads("read", SMALL)
        return [
            Row("KeyValueEntry creates to succeeded", create, 10, kubernetes_create),
            Row("their p99", create.p99(), 5, kubernetes_create.p99()),
            Row("creates, 1 connection", self.changes("create-1", self._entries, connections=1),
                3, self.kubernetes_creates("kube-create-1", 1)),
            Row("updates", self.changes("update", self._updates), 0.8, create),
            Row("deletes", self.changes("delete", self._deletes), 0.8, create),
            Row("RenderedGreeting creates to succeeded", self.greetings("greeting"),
                2, kubernetes_create),
            Row("read one Resource", read, 0.85, self.nginx_reads("nginx")),
            *self._page_rows(),
            *self._large_rows(create, read),
            *self._postgres_rows(kubernetes_create),
            Row("empty Host, resident", self.restarts(
                "empty-memory", lambda host, _: Figure(host.resident_mib("VmRSS"), " MiB")), 20),
            Row("empty Host, restart to first answer", self.restarts(
                "empty-restart", lambda _, seconds: Figure(seconds * 1000, " ms")), 100),
        ]
