"""A Host with much of everything, at the usual size or ten times it. Most rows are copies."""

import contextlib
import hashlib
import http.client
import json
import os
import secrets
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import load
import takod
from server import Void, empty, loaded, wait_until
from takod import ENTRY, EXTENSIONS, RESOURCES

NODE, SLOW = (f"https://forms.bench.example/{kind}/1.0.0" for kind in ("node", "slow"))
# What the usual size has.
ENTRIES, QUEUED, REFERRERS, SPACES, PRINCIPALS, ITEMS, UPLOADS = \
    100_000, 10_000, 1000, 100, 1000, 10_000, 1500

# Takes a Form's URL, the seconds of an apply, and the verb.
DRIVER = """
if [ "$3" = describe ]; then
  echo '{"forms":[{"url":"'$1'","kind":"Node","schema":{"type":"object"},
    "references":[{"path":"/parent","form":"'$1'"}]}]}'
else
  cat >/dev/null; sleep $2; echo '{"outcome":"succeeded"}'
fi
"""
CONFIG = {
    "limits": {"maxUnfinishedOperations": 1_000_000},
    "observation": {"intervalSeconds": 3600},
    "offerings": [{"id": "slow", "form": SLOW, "label": "Slow", "description": "Takes a while"}],
    "drivers": [{"command": ["/bin/sh", "-c", DRIVER, "driver", form, seconds], "concurrency": 1}
                for form, seconds in ((NODE, "0"), (SLOW, "0.5"))],
}
APP = {
    "tako.yaml": "name: shop\nmain: index.js\nkv: [KV]\nbuckets: [FILES]\nqueues: {JOBS: {}}\n"
                 "sqlite: {DB: {migrations: .}}\nworkflows: {FLOW: Nap}\n",
    "0001_notes.sql": "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT);",
    "index.js": """
export class Nap {
  async run(event, step) {
    await step.do("before", () => ({}));
    await step.sleep("nap", 86400);
  }
}
export default { fetch: () => new Response("hello") };
""",
}
V1_FORM = {
    "apiVersion": "stores.example", "kind": "Store", "definitionVersion": "0.1.0", "title": "Store",
    "role": "identity", "requiresHostApi": "forms.takoform.com/v1",
    "lifecycleCapabilities": ["create", "read", "delete", "observe"],
    "desiredSchema": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
                      "additionalProperties": False},
}
DIGITS = " || ".join(f"substr('0123456789abcdefghjkmnpqrstvwxyz', (at >> {bit} & 31) + 1, 1)"
                     for bit in range(60, -1, -5))


class World:
    """A caller of such a Host that times whatever it is given a label for."""

    def __init__(self, host: takod.Host, scale: int = 1) -> None:
        self.host, self.scale, self.folder = host, scale, host.data.parent
        self.seconds: dict[str, list[float]] = {}
        self._connection = http.client.HTTPConnection("localhost", host.port)

    @contextlib.contextmanager
    def timed(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.note(label, time.perf_counter() - began)

    def note(self, label: str, seconds: float) -> None:
        if label:
            self.seconds.setdefault(label, []).append(seconds)

    def close(self) -> None:
        self._connection.close()

    def send(self, label: str, method: str, path: str, body: object = None, status: int = 0,
             headers: Mapping[str, str] | None = None) -> Any:
        """The answer, parsed if it is JSON. It must have that status, or else a 2xx."""
        raw = isinstance(body, bytes)
        content = body if isinstance(body, bytes) or body is None else json.dumps(body).encode()
        fields = {"Authorization": f"Bearer {self.host.token}",
                  "Idempotency-Key": secrets.token_hex(16),
                  "Content-Type": "application/octet-stream" if raw else "application/json"}
        self._connection.sock = self._connection.sock or self.host.connect()
        with self.timed(label):
            self._connection.request(method, path, content, fields | dict(headers or {}))
            response = self._connection.getresponse()
            answer = response.read()
        if response.status != status if status else response.status >= 300:
            raise Void(f"{method} {path}: HTTP {response.status} {answer[:300]!r}")
        is_json = answer and "json" in response.headers.get("Content-Type", "")
        return json.loads(answer) if is_json else answer

    def get(self, path: str, label: str = "", token: str = "") -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else None
        return self.send(label, "GET", path, headers=headers)

    def token_of(self, principal: str) -> str:
        issued = self.send("", "POST", f"{EXTENSIONS}/principals/{principal}/tokens", {})
        return str(issued["token"])

    def uid(self, space: str, name: str = "", kind: str = "") -> str:
        found = self.get(f"{RESOURCES}?space={space}" + (name and f"&name={name}"))["items"]
        return str(next(each["uid"] for each in found if kind in each["form"]))

    def settle(self, operation: Any) -> str:
        path = f"{EXTENSIONS}/operations/{operation['id']}"
        wait_until(lambda: self.get(path)["status"] == "succeeded", path)
        return str(operation["resourceUid"])

    def creation(self, form: str, space: str, name: str, spec: object) -> dict[str, Any]:
        offered = self.get(f"/apis/forms.takoform.com/v2/offerings?form={form}&space={space}")
        offering = {key: offered["items"][0][key] for key in ("id", "revision")}
        return {"form": form, "space": space, "name": name, "spec": spec, "offering": offering}

    def create(self, form: str, space: str, name: str, spec: object, label: str = "") -> str:
        return self.settle(self.send(label, "POST", RESOURCES,
                                     self.creation(form, space, name, spec)))

    def change(self, method: str, uid: str, body: object = None, label: str = "") -> None:
        path = f"{RESOURCES}/{uid}"
        expected = {"Takoform-Expected-Generation": str(self.get(path)["generation"])}
        self.settle(self.send(label, method, path, body, headers=expected))

    def call(self, label: str, uid: str, method: str, payload: bytes = b"", **given: object) -> Any:
        """A method's result, or its bytes."""
        line = json.dumps({"arguments": given}).encode() + b"\n"
        answer = self.send(label, "POST", f"{EXTENSIONS}/resources/{uid}/calls/{method}",
                           line + payload)
        return answer.partition(b"\n")[2] if isinstance(answer, bytes) else answer.get("result")

    def run(self, label: str, *command: str | Path) -> str:
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "TAKO_HOST": self.host.origin,
                       "TAKO_CA": str(self.host.ca), "TAKO_TOKEN": self.host.token,
                       "TAKO_SPACE": "small"}
        with self.timed(label):
            done = subprocess.run([takod.BIN / command[0], *command[1:]], env=environment,
                                  cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise Void(f"{command} exited with {done.returncode}: {done.stdout} {done.stderr}")
        return done.stdout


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

    def resources(self, uid: str, space: str = "space") -> None:
        """Each with its Operation, and its entry or its link. Their names are in no order."""
        name = "printf('%08x', at / 10000000 % 1000000007 * 2654435761 % 4294967291)"
        new_uid, operation = _id("r", "uid"), _id("o", "last_operation")
        document = "document"
        for old, new in (("uid", new_uid), ("last_operation", operation), ("name", name),
                         ("space", space)):
            document = f"""replace({document}, '"' || {old} || '"', '"' || {new} || '"')"""
        [seq] = self.store.execute(f"SELECT seq FROM resources WHERE uid = '{uid}'").fetchone()
        self.rows("resources", f"seq = {seq}", seq="at", uid=new_uid, name=name, space=space,
                  last_operation=operation, document=f"CAST({document} AS BLOB)")
        self.operations(uid, resource_uid=_id("r", "resource_uid"), space=space)
        self.rows("entries", f"owner = {seq}", owner="at", space=space, key="CAST(at AS BLOB)")
        self.rows("links", f"source = {seq}", source="at")


def _id(kind: str, original: str) -> str:
    return f"'{kind}-' || digits || substr({original}, 16)"


@contextlib.contextmanager
def copier(data: Path) -> Iterator[Copier]:
    with contextlib.closing(sqlite3.connect(data / "tako.db")) as store, store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                            "PRAGMA cache_size = -500000")
        yield Copier(store)


@contextlib.contextmanager
def serve(folder: Path, scale: int = 1) -> Iterator[World]:
    (folder / "takod.yaml").write_text(json.dumps(CONFIG))
    with takod.host(folder / "data", "--config", str(folder / "takod.yaml")) as host:
        yield World(host, scale)


def _add_app(world: World) -> None:
    for name, text in APP.items():
        (world.folder / "app" / name).write_text(text)
    world.run("", "tako", "deploy", "app")
    for kind in "EdgeKVNamespace", "ObjectBucket":
        world.call("", world.uid("small", kind=kind), "put", b"v" * 100, key="folder/key")
    world.call("", world.uid("small", kind="AtLeastOnceQueue"), "send", b"v" * 100)
    flow = world.uid("small", kind="DurableWorkflow")
    world.call("", flow, "create", id="first")
    wait_until(lambda: world.call("", flow, "status", id="first")["status"] == "sleeping", "sleep")
    (world.folder / "fill.sql").write_text(
        "WITH n (i) AS (SELECT 1 UNION ALL"
        f" SELECT i + 1 FROM n LIMIT {ITEMS * world.scale}) INSERT INTO notes SELECT i, i FROM n;")
    world.run("", "tako", "sql", "run", "--uid", world.uid("small", kind="SQLiteDatabase"),
              "fill.sql")


def _add_originals(world: World) -> dict[str, str]:
    for space in "small", "lonely", "hub", "backlog", "uploads":
        world.send("", "PUT", f"{EXTENSIONS}/spaces/{space}", {})
    for principal in "loner", "member":
        world.send("", "PUT", f"{EXTENSIONS}/principals/{principal}",
                   {"grants": {"lonely": ["read"]}})
        world.token_of(principal)
    empty(world.folder / "app")
    _add_app(world)
    (empty(world.folder / "package") / "definition.json").write_text(json.dumps(V1_FORM))
    world.run("", "tako", "package", "build", "package")
    world.run("", "tako", "package", "install", "package", "--unsigned", "--target",
              "SQLiteDatabase")
    load.send_all(world.host, [
        world.host.request("PUT", f"{EXTENSIONS}/spaces/uploads/artifacts/"
                           + hashlib.sha256(b"%d" % number).hexdigest(), number)
        for number in range(UPLOADS * world.scale)], "byteSize")
    world.close()
    hub = world.create(NODE, "hub", "hub", {})
    world.create(ENTRY, "lonely", "only", {"key": "k", "value": "v"})
    return {"entry": world.create(ENTRY, "default", "first", {"key": "k", "value": "v" * 100}),
            "spoke": world.create(NODE, "hub", "spoke", {"parent": {"resourceUid": hub}}),
            "slow": world.create(SLOW, "backlog", "first", {})}


def _multiply_resources(copy: Copier, originals: Mapping[str, str], scale: int) -> None:
    copy.number(ENTRIES * scale)
    copy.resources(originals["entry"])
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
    copy.rows("timers", "kind = 'workflow'", name="CAST(name || n AS BLOB)")
    copy.store.execute(f"UPDATE workflow_counts SET instances = instances * {ITEMS * scale + 1}")


def folder_of(scale: int) -> Path:
    def fill(folder: Path) -> None:
        with serve(folder, scale) as world:
            originals = _add_originals(world)
        with copier(folder / "data") as copy:
            _multiply_resources(copy, originals, scale)
            _multiply_data(copy, scale)
        os.sync()

    return loaded(f"wide-{scale}", fill)
