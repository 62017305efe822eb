"""A store with much of everything, at the usual size or ten times it. Most rows are copies."""

import contextlib
import hashlib
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import load
import wide_trust
import wide_v1
from form_package import Package
from server import loaded, wait_until
from takod import ENTRY, EXTENSIONS
from wide_world import APP, NODE, SLOW, World, serve

# What the usual size has.
ENTRIES, QUEUED, REFERRERS, SPACES, PRINCIPALS, ITEMS, UPLOADS, ACTORS = \
    100_000, 10_000, 1000, 100, 1000, 10_000, 1500, 1000
V1_RESOURCES = 1000
NAMED_ACTORS = 100  # /actor/0 and on; the rest are copies
DIGITS = " || ".join(f"substr('0123456789abcdefghjkmnpqrstvwxyz', (at >> {bit} & 31) + 1, 1)"
                     for bit in range(60, -1, -5))


class Copier:
    """Multiplies the rows of a store that no Host has open."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self.store = store
        self.clock = time.time_ns() - 6 * 3600 * 10**9  # the copies are older than the originals

    def number(self, count: int) -> None:
        """The next copies are that many. Each has `n`, a time `at`, and its `digits` in an id."""
        self.store.executescript(f"""
            DROP TABLE IF EXISTS temp.copies;
            CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (n, at) AS (SELECT 1, {self.clock}
                UNION ALL SELECT n + 1, at + 10000000 FROM numbers LIMIT {count})
            SELECT n, at, {DIGITS} AS digits FROM numbers""")
        self.clock += count * 10_000_000

    def rows(self, table: str, where: str, **changes: str) -> None:
        columns = [changes.get(row[1], row[1])
                   for row in self.store.execute(f"PRAGMA table_info({table})")]
        self.store.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM"
                           f" (SELECT * FROM {table} WHERE {where} LIMIT 1), copies")

    def operations(self, uid: str, **changes: str) -> None:
        self.rows("operations", f"resource_uid = '{uid}'", seq="at", id=_id("o", "id"),
                  replay_key="randomblob(16)", **changes)

    def resources(self, uid: str, space: str = "space", suffix: str = "") -> None:
        """Each with its Operation, and its entry, link or v1 record. Names are in no order."""
        stem = "printf('%08x', at / 10000000 % 1000000007 * 2654435761 % 4294967291)"
        name, new_uid = f"({stem} || '{suffix}')", _id("r", "uid")
        operation = _id("o", "last_operation")
        [seq] = self.store.execute(f"SELECT seq FROM resources WHERE uid = '{uid}'").fetchone()
        self.rows("resources", f"seq = {seq}", seq="at", uid=new_uid, name=name, space=space,
                  last_operation=operation,
                  document=_document({"uid": new_uid, "last_operation": operation, "name": name,
                                      "space": space}))
        self.operations(uid, resource_uid=_id("r", "resource_uid"), space=space)
        self.rows("entries", f"owner = {seq}", owner="at", space=space, key="CAST(at AS BLOB)")
        self.rows("links", f"source = {seq}", source="at")
        self.rows("v1_resources", f"seq = {seq}", seq="at", uid=new_uid, address=name,
                  document=_document({"uid": new_uid, f"replace(address, '{suffix}', '')": stem}))


def _document(changes: Mapping[str, str]) -> str:
    """A row's document, with those of its strings replaced."""
    document = "document"
    for old, new in changes.items():
        document = f"""replace({document}, '"' || {old} || '"', '"' || {new} || '"')"""
    return f"CAST({document} AS BLOB)"


def _id(kind: str, original: str) -> str:
    return f"'{kind}-' || digits || substr({original}, 16)"


@contextlib.contextmanager
def copier(data: Path) -> Iterator[Copier]:
    with contextlib.closing(sqlite3.connect(data / "tako.db")) as store, store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                            "PRAGMA cache_size = -500000")
        yield Copier(store)


def _add_actors(world: World, notes: str) -> None:
    """Each has a file. One has many notes in it, and an alarm in a year."""
    table = ["storage", "execute", [(APP / "migrations/0001_notes.sql").read_text()]]
    load.send_all(world.site, [world.site.request("POST", f"/actor/{name}", table)
                               for name in range(NAMED_ACTORS)], "rowsWritten")
    alarm = ["alarm", "set", [int(time.time() + 365 * 86400) * 1000]]
    for steps in table, ["storage", "execute", [notes]], alarm:
        world.site.json("POST", "/actor/large", steps)


def _add_app(world: World) -> None:
    world.run("", "tako", "deploy", APP)
    for kind in "EdgeKVNamespace", "ObjectBucket":
        world.call("", world.uid("small", kind=kind), "put", b"v" * 100, key="folder/key")
    world.call("", world.uid("small", kind="AtLeastOnceQueue"), "send", b"v" * 100)
    flow = world.uid("small", kind="DurableWorkflow")
    world.call("", flow, "create", id="first")
    wait_until(lambda: world.call("", flow, "status", id="first")["status"] == "sleeping", "sleep")
    notes = ("INSERT INTO notes WITH n (i) AS (SELECT 1 UNION ALL"
             f" SELECT i + 1 FROM n LIMIT {ITEMS * world.scale}) SELECT i, i FROM n")
    world.call("", world.uid("small", kind="SQLiteDatabase"), "execute", sql=notes)
    _add_actors(world, notes)


def _add_packages(world: World) -> None:
    """A Store is a database, and a Note has a driver. The other kinds only fill the catalog."""
    def install(kind: str, **target: str) -> None:
        world.send("", "POST", f"{wide_v1.LANE}/packages",
                   {"files": Package(kind).files, "unsigned": True, **target})

    Package("Store").save(world.folder / "package")
    install("Note")
    for suffix in "", *range(wide_v1.PACKAGES * world.scale - 2):
        install(f"Store{suffix}", target="SQLiteDatabase")


def _add_originals(world: World) -> dict[str, str]:
    for space in "small", "lonely", "hub", "backlog", "uploads":
        world.send("", "PUT", f"{EXTENSIONS}/spaces/{space}", {})
    for principal in "loner", "member":
        world.send("", "PUT", f"{EXTENSIONS}/principals/{principal}",
                   {"grants": {"lonely": ["read"]}})
        world.token_of(principal)
    _add_app(world)
    _add_packages(world)
    load.send_all(world.host, [
        world.host.request("PUT", f"{EXTENSIONS}/spaces/uploads/artifacts/"
                           + hashlib.sha256(b"%d" % number).hexdigest(), number)
        for number in range(UPLOADS * world.scale)], "byteSize")
    world.close()
    hub = world.create(NODE, "hub", "hub", {})
    world.create(ENTRY, "lonely", "only", {"key": "k", "value": "v"})
    return {"entry": world.create(ENTRY, "default", "first", {"key": "k", "value": "v" * 100}),
            "spoke": world.create(NODE, "hub", "spoke", {"parent": {"resourceUid": hub}}),
            "note": wide_v1.create(world, "Note", "first"),
            "slow": world.create(SLOW, "backlog", "first", {})}


def _multiply_resources(copy: Copier, originals: Mapping[str, str], scale: int) -> None:
    copy.number(ENTRIES * scale)
    copy.resources(originals["entry"])
    copy.number(V1_RESOURCES * scale)
    copy.resources(originals["note"], suffix=".Note.stores.example")
    copy.number(REFERRERS * scale)
    copy.resources(originals["spoke"])
    copy.number(QUEUED * scale)
    copy.resources(originals["slow"])
    copy.store.executescript(f"""
        UPDATE operations SET status = 0, effect = 0, due = created_at
            WHERE space = 'backlog' AND resource_uid <> '{originals["slow"]}';
        UPDATE resources SET phase = 0, document = CAST(replace(document, '"idle"', '"pending"')
            AS BLOB) WHERE space = 'backlog' AND name IS NOT NULL AND name <> 'first';
        UPDATE spaces SET unfinished = {QUEUED * scale} WHERE name = 'backlog'""")
    copy.number(SPACES * scale)
    copy.rows("spaces", "name = 'lonely'", name="'space-' || n")
    copy.rows("grants", "principal = 'member'", space="'space-' || n")
    copy.number(SPACES * scale * 10)
    copy.resources(originals["entry"], f"('space-' || (n % {SPACES * scale} + 1))")


def _multiply_data(copy: Copier, scale: int) -> None:
    copy.number(PRINCIPALS * scale)
    copy.rows("principals", "name = 'loner'", name="'a-' || n")
    copy.rows("grants", "principal = 'loner'", principal="'a-' || n")
    copy.rows("tokens", "principal = 'loner'", principal="'a-' || n", hash="randomblob(32)")
    copy.rows("tokens", "principal = 'member'", id=_id("t", "id"), hash="randomblob(32)")
    copy.number(ITEMS * scale)
    for kind in "etag IS NULL", "etag IS NOT NULL":
        copy.rows("items", kind, key="CAST(printf('%02d/%d', n % 100, n) AS BLOB)")
    copy.rows("messages", "true", id="id || n")
    copy.rows("workflow_instances", "true", seq="seq + n", id="CAST(id || n AS BLOB)")
    for kind in "workflow", "alarm":
        copy.rows("timers", f"kind = '{kind}'", name="CAST(name || n AS BLOB)")
    copy.store.execute(f"UPDATE workflow_counts SET instances = instances * {ITEMS * scale + 1}")


def _multiply_actors(data: Path, scale: int) -> None:
    original = min(data.glob("actors/*/*.db"), key=lambda path: path.stat().st_size)
    for _ in range(ACTORS * scale - NAMED_ACTORS):
        shutil.copy(original, original.with_stem(secrets.token_hex(32)))


def folder_of(scale: int) -> Path:
    def fill(folder: Path) -> None:
        with serve(folder, scale) as world:
            originals = _add_originals(world)
        with copier(folder / "data") as copy:
            _multiply_resources(copy, originals, scale)
            _multiply_data(copy, scale)
            policy, pin = wide_trust.publish(folder, scale)
            copy.store.execute("INSERT INTO v1_pins VALUES (?, ?)", (policy, pin.encode()))
        _multiply_actors(folder / "data", scale)
        os.sync()

    return loaded(f"wide-{scale}", fill)
