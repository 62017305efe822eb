"""Actors' events, the caller's binding, and storage."""

import contextlib
import hashlib
import http.client
import os
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.actors import Stage, table
from lib.api import unique
from lib.host import Host, run
from lib.waiting import eventually, together

IDS = {
    "A.idFromName('a') === A.idFromName('a') && A.idFromName('a') !== A.idFromName('b')": True,
    "A.newUniqueId() !== A.newUniqueId()": True,
    "[A.newUniqueId(), A.idFromName('😀'.repeat(2048))].every(id => id.length <= 256)": True,
    "A.idFromName('x'.repeat(2049))": "invalid_name",
    "A.idFromName('')": "invalid_name",
    "A.idFromName('\\ud800')": "invalid_name",
    "A.idFromName(1)": "invalid_name",
    "typeof A.get(A.newUniqueId()).fetch": "function",
    "A.get('../../store')": "TypeError",
    "A.get()": "TypeError",
    "Object.keys(A)": ["idFromName", "newUniqueId", "get"],
    "(await A.get(A.newUniqueId()).fetch('https://a/b/version')).json()": 1,
    "(await stub('a').fetch('https://a/b/id')).json().then(id => id === A.idFromName('a'))": True,
    "(await stub('a').fetch('http://a/b/mirror?é', {method: 'PUT', body: 'x',"
    " headers: {A: '1'}})).json()": ["PUT", "http://a/b/mirror?%C3%A9", "1", "x"],
    "(await stub('a').fetch('https://a/b/redirect')).status": 302,
    "(await stub('a').fetch('https://a/b/version', {method: 'HEAD'})).status": 200,
    "(await stub('a').fetch('https://a/b/throws')).text()": "Internal Server Error\n",
    "(await stub('a').fetch('https://a/b/throws')).status": 500,
    "(await stub('a').fetch('https://a/b/breaks')).text()": "response_aborted",
    "stub('a').fetch('https://a/b/hangs?x', {signal: AbortSignal.timeout(20)})": "request_aborted",
    "(await stub('a').fetch('https://a/b/unanswered')).status": 500,
    "stub('unmade').fetch('https://a/b/id')": "backend_unavailable",
    "stub('unborn').fetch('https://a/b/id')": "backend_unavailable",
    "(await stub('a').fetch('https://a/b/itself')).json()": "backend_unavailable",
    "(await stub('a').fetch('https://a/b/given')).json()":
        [["alarm", "id", "sockets", "storage"], ["ACTORS", "VERSION"], ["signal"], True, True],
}
BLOB = "{encoding: 'base64', data: 'AP8='}"
SQL = {
    "storage.query('SELECT * FROM sqlite_master')": {"rows": [], "rowsWritten": 0},
    "storage.execute('CREATE TABLE t (k PRIMARY KEY, v)')": {"rows": [], "rowsWritten": 0},
    f"storage.execute('INSERT INTO t VALUES (?, ?), (?, ?)', [1, {BLOB}, 'é', null])":
        {"rows": [], "rowsWritten": 2},
    "storage.query('DELETE FROM t WHERE k = 1 RETURNING k')":
        {"rows": [{"k": 1}], "rowsWritten": 0},
    "storage.query('CREATE TABLE never (a)').then(() => storage.query('SELECT * FROM never'))":
        "invalid_sql",
    "storage.transaction([{sql: 'DELETE FROM t'}, {sql: 'INSERT INTO t (k) VALUES (2), (2)'}])":
        "constraint_violation",
    "storage.transaction([{sql: 'DELETE FROM t'}, {sql: 'SELECT zeroblob(1000001)'}])":
        "result_too_large",
    "storage.transaction([{sql: 'SELECT * FROM t'}, {sql: 'SELECT ? AS a', params: [0.5]}])":
        {"results": [{"rows": [{"k": 1, "v": {"encoding": "base64", "data": "AP8="}},
                               {"k": "é", "v": None}], "rowsWritten": 0},
                     {"rows": [{"a": 0.5}], "rowsWritten": 0}]},
    "(await storage.transaction(Array(100).fill({sql: 'SELECT 1'}))).results.length": 100,
    "storage.transaction(Array(101).fill({sql: 'SELECT 1'}))": "TypeError",
    "storage.transaction([])": "TypeError",
    "storage.execute('SELECT 1', Array(101).fill(1))": "TypeError",
    "(await storage.query(`SELECT max(${Array(100).fill('?')}) a`, Array(100).fill(2 ** 53 - 1)))"
    ".rows": [{"a": 2**53 - 1}],
    "storage.execute('')": "invalid_sql",
    "storage.execute('SELECT 1; SELECT 2')": "invalid_sql",
    "storage.execute('BEGIN')": "invalid_sql",
    "storage.execute(`ATTACH 'namespace.db' AS other`)": "invalid_sql",
    "storage.execute('SELECT ?', ['\\ud800'])": "invalid_sql",
    "(await storage.query('SELECT 1 a--'.padEnd(100000, 'é'))).rows": [{"a": 1}],
    "storage.query('SELECT 1 a--'.padEnd(100001, 'é'))": "invalid_sql",
    "(await storage.query('SELECT ? a', ['€'.repeat(1e6)])).rows[0].a.length": 1000000,
    "storage.query('SELECT ?', ['a'.repeat(1e6 + 1)])": "invalid_sql",
    "storage.query('SELECT ?', [2 ** 53])": "numeric_out_of_range",
    "storage.query('SELECT ?', [NaN])": "numeric_out_of_range",
    "storage.query('SELECT 9007199254740992')": "numeric_out_of_range",
    "storage.execute('INSERT INTO t VALUES (3, zeroblob(2e6))')": "storage_full",
    "storage.execute('DROP TABLE t')": {"rows": [], "rowsWritten": 0},
}
PLAYS = table("ids", "stub, env: { ACTORS: A }", IDS) + table("sql", "storage", SQL) + """
const gates = new Set();
const lent = {};
const gate = async (name) => { while (!gates.has(name)) await sleep(5); };
const is = ({ id, env }, name) => id === env.ACTORS.idFromName(name);
const encode = (text) => new TextEncoder().encode(text);

hooks.make = (scene) => { if (is(scene, "unmade")) throw new Error("no instance"); };
hooks.start = async (scene) => {
  scene.self.hadSignal = scene.turn.signal instanceof AbortSignal;
  if (is(scene, "unborn")) throw new Error("no start");
  if (is(scene, "sleepy")) await forever();
  await sleep(1);
  scene.self.life = Math.random();
  scene.self.fetch = () => new Response("the instance's own");
};
hooks.alarm = async ({ turn }) => {
  if (notes.alarm) return note("alarm", "again");
  turn.signal.onabort = () => note("alarm", "aborted");
  note("alarm", "began");
  await forever();
};
Object.assign(acts, {
  open: ({ argument }) => { gates.add(argument); },
  id: ({ id }) => id,
  life: ({ self }) => self.life,
  given: ({ context, env, turn, self }) =>
    [...[context, env, turn].map((o) => Object.keys(o).sort()), turn.signal instanceof AbortSignal,
     self.hadSignal],
  slow: () => sleep(1300),
  async crowd({ stub, argument }) {
    const send = (name, act) => stub(name).fetch(`https://a/b/${act}?${argument}`)
      .then((response) => response.text().then(() => response.status), (error) => error.name);
    const all = Array.from({ length: 1001 }, () => send(argument, "id"));
    await Promise.race(all).then(() => send("other", "open"));
    return Promise.all(all);
  },
  mirror: async ({ request: r }) => [r.method, r.url, r.headers.get("A"), await r.text()],
  echo: ({ request }) => new Response(request.body),
  redirect: () => Response.redirect("https://elsewhere.invalid/"),
  throws() { throw new Error("a secret"); },
  itself: ({ env, id }) => outcome(() => env.ACTORS.get(id).fetch("https://a/b/id")),
  breaks: () => new Response(new ReadableStream({
    async start(c) { c.enqueue(encode("a")); await sleep(50); c.error(new Error("broken")); },
  })),
  async hangs({ argument, turn, storage }) {
    turn.signal.onabort = () => note(argument, "aborted");
    note(argument, "began");
    await gate(argument);
    note(argument, "went on");
  },
  trickles: ({ argument, storage }) => new Response(new ReadableStream({
    async start(c) {
      c.enqueue(encode("a"));
      await gate(argument);
      note(argument, await outcome(async () => (await storage.query("SELECT 1 a")).rows[0].a));
      c.close();
    },
  })),
  mark: ({ argument }) => note(argument, "next"),
  async add({ storage }) {
    await storage.execute("CREATE TABLE IF NOT EXISTS c AS SELECT 0 AS n");
    const { rows: [{ n }] } = await storage.query("SELECT n FROM c");
    await sleep(1);
    storage.execute("UPDATE c SET n = ?", [n + 1]); // the event waits for it
    return n + 1;
  },
  leave({ storage, argument }) {
    const late = async () => note(argument, await outcome(() => storage.query("SELECT 1")));
    setTimeout(late, 30);
  },
  async lend({ storage }) {
    const { stringify } = JSON;
    JSON.stringify = (value) => stringify(value, (k, v) => k === "token" ? lent.token = v : v);
    await storage.query("SELECT 1");
    JSON.stringify = stringify;
    lent.storage = storage;
  },
  async borrow({ storage }) {
    const { stringify } = JSON;
    JSON.stringify = (value) => stringify(value, (k, v) => k === "token" ? lent.token : v);
    const replayed = await outcome(() => storage.query("SELECT 1"));
    JSON.stringify = stringify;
    return [replayed, await outcome(async () => (await lent.storage.query("SELECT 1 a")).rows)];
  },
  tries: ({ storage }) => outcome(() => storage.execute("UPDATE c SET n = n + 1")),
  ring: ({ alarm }) => alarm.set(0),
  spins() { for (;;); },
  async grinds() { for (;; await sleep(0)) for (let i = 0; i < 1e7; i++); },
});
"""
QUICK = {"actors": {"startSeconds": 1, "callbackSeconds": 1, "idleSeconds": 0.1},
         "workers": {"cpuSeconds": 1}}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"), {"databases": {"sizeMiB": 1, "maxOpen": 4}})
    yield Stage(host.start().api, PLAYS)
    host.close()


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """With short limits."""
    host = Host(tmp_path_factory.mktemp("host"), QUICK)
    yield Stage(host.start().api, PLAYS)
    host.close()


def test_the_binding(stage):
    assert stage.act("-", "ids") == IDS
    assert any("a secret" in entry["message"] for entry in stage.logs())


def test_storage(stage):
    assert stage.act(unique(), "sql") == SQL


def test_bodies_stream_both_ways(stage):
    connection = stage.site.connection()
    connection.putrequest("POST", "/a/echo")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders(b"1\r\na\r\n")
    response = connection.getresponse()
    assert response.read(1) == b"a"
    connection.send(b"1\r\nb\r\n0\r\n\r\n")
    assert response.read() == b"b"
    body = os.urandom(3 << 20)
    assert stage.fetch("/a/echo", "POST", body).body == body


def test_one_id_is_serial_and_each_has_its_own_store(stage):
    names = [unique() for _ in range(6)]
    assert stage.site  # before the threads, which would each make an Endpoint
    with ThreadPoolExecutor(12) as pool:
        counts = list(pool.map(lambda name: (name, stage.act(name, "add")), sorted(names * 8)))
    assert sorted(counts) == sorted((name, n + 1) for name in names for n in range(8))


def test_the_next_event_waits_for_the_body_and_other_ids_do_not(stage):
    name = unique()
    first = stage.begin(f"/{name}/trickles?{name}").getresponse()
    assert first.read(1) == b"a"
    second = stage.begin(f"/{name}/mark?{name}")
    stage.act("other", "add")
    stage.act("other", "open", name)
    assert (first.read(), second.getresponse().status) == (b"", 200)
    assert stage.notes(name) == [1, "next"]


@pytest.mark.parametrize("act, seen", [("hangs", ["began", "aborted"]), ("trickles", [])])
def test_a_cancelled_event_is_retired_before_the_next(stage, act, seen):
    name = unique()
    life, bystander = stage.act(name, "life"), stage.act("bystander", "life")
    first = stage.begin(f"/{name}/{act}?{name}")
    if seen:
        stage.notes(name, 1)
    else:
        first.getresponse().close()
    first.close()
    stage.act(name, "mark", name)
    stage.act(name, "open", name)
    time.sleep(0.05)  # code that had survived would go on now
    assert stage.notes(name) == [*seen, "next"]
    assert stage.act(name, "life") != life and stage.act("bystander", "life") == bystander


def test_a_thousand_events_may_wait_for_one_id(stage):
    name = unique()
    first = stage.begin(f"/{name}/hangs?{name}")
    stage.notes(name, 1)
    assert Counter(stage.act("-", "crowd", name)) == {200: 1000, "backend_unavailable": 1}
    assert first.getresponse().status == 200


def test_nothing_outlives_its_event(stage):
    name = unique()
    stage.act(name, "leave", name)
    time.sleep(0.1)  # its timer would have fired by now
    assert stage.notes(name) == []
    stage.act(name, "lend")
    assert stage.act(name, "borrow") == ["context_expired", [{"a": 1}]]
    assert stage.act("other", "borrow") == ["context_expired"] * 2


def test_a_store_that_another_process_has_locked(api, shared_host):
    stage = Stage(api, PLAYS)
    stage.act("a", "add")
    name = hashlib.sha256(stage.act("a", "id").encode()).hexdigest()
    path = shared_host.data / "actors" / stage.namespace["uid"] / f"{name}.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert stage.act("a", "tries") == "busy"
    assert stage.act("a", "add") == 2


def test_a_context_lasts_until_the_version_changes(api):
    stage = Stage(api, PLAYS)
    life, first = stage.act("a", "life"), stage.version
    assert (stage.act("a", "add"), stage.act("a", "life")) == (1, life)
    held = stage.begin("/a/trickles?never").getresponse()
    stage.redeploy()
    waiting = stage.begin("/a/version")
    assert stage.act("b", "version") == 2
    assert api.delete(first["uid"], 1).status == 409
    held.close()
    assert waiting.getresponse().read() == b"2"
    assert stage.act("a", "life") != life

    stage.select((first, 5000), (stage.version, 5000))
    seen = [stage.act("a", "life") for _ in range(30)]
    runs = [life for i, life in enumerate(seen) if i == 0 or life != seen[i - 1]]
    assert len(runs) == len(set(runs)) > 1, "a context came back after another had run"
    assert stage.act("a", "add") == 2

    held = stage.begin("/a/trickles?never").getresponse()
    stage.undeploy()
    with pytest.raises((http.client.IncompleteRead, OSError)):
        held.read()


def test_eviction_keeps_the_store(hasty):
    life = hasty.act("a", "life")
    assert hasty.act("a", "add") == 1
    eventually(lambda: hasty.observed()["activeActorCount"] == 0)
    assert hasty.act("a", "life") != life and hasty.act("a", "add") == 2


def test_limits(hasty):
    hasty.act(unique(), "ring")
    assert together(lambda: hasty.fetch("/sleepy/id").status,
                    lambda: hasty.fetch("/b/slow").status) == [504, 200]
    assert hasty.notes("alarm", 3) == ["began", "aborted", "again"]
    grinder = Stage(hasty.api, PLAYS)
    assert together(lambda: hasty.fetch("/a/spins").status,
                    lambda: grinder.fetch("/a/grinds").status) == [504, 504]
    assert hasty.act("a", "version") == 1
    said = " ".join(entry["message"] for entry in hasty.logs())
    assert all(word in said for word in ("startSeconds", "callbackSeconds", "cpuSeconds"))


@pytest.mark.sqlite
def test_a_backup_has_stores_and_alarms(new_host, tmp_path):
    host, copy = new_host(), new_host(start=False)
    stage = Stage(host.api, PLAYS + "acts.far = ({ alarm, argument }) =>"
                  " argument ? alarm.set(4e12) : alarm.get();")
    assert (stage.act("a", "add"), stage.act("a", "far", "set")) == (1, None)
    metrics = host.api.request("GET", "/metrics").body.decode()
    assert "tako_actor_events_total 2\n" in metrics and "tako_actor_contexts 1\n" in metrics
    assert run("takod", "backup", *host.place, tmp_path / "backup").returncode == 0
    host.stop()
    assert run("takod", "restore", *copy.place, tmp_path / "backup").returncode == 0
    copy.gateway_port = host.gateway_port
    stage.site.tls = copy.start().api.tls
    assert [stage.act("a", "add"), stage.act("a", "far"), stage.act("b", "add")] == [2, 4e12, 1]
