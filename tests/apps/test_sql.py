"""SQLiteDatabase: the Form, and its binding as a Worker sees it."""

import base64
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.apps import DATABASE, App, bind
from lib.data import call
from lib.disk import Disk
from lib.sql import (FOREVER, Caller, connect, counting, file_of, make_database, select,
                     start_migration, values)
from lib.waiting import eventually, together

SCHEMA = """
CREATE TABLE t (id INTEGER PRIMARY KEY, v);
CREATE TABLE child (t REFERENCES t ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "drop" ("pragma");
CREATE TRIGGER echo AFTER INSERT ON "drop" BEGIN INSERT INTO t (v) VALUES ('COMMIT; DROP'); END;
CREATE TABLE bait (x);
CREATE TRIGGER snare AFTER INSERT ON bait BEGIN DELETE FROM _tako_migrations; END;
CREATE VIEW spy AS SELECT * FROM sqlite_schema;
CREATE VIRTUAL TABLE words USING fts5(body);
"""
SAFE = 2**53 - 1

CASES = {
    "db.query()": "TypeError",
    "db.query(1)": "TypeError",
    "db.query('SELECT 1', [], {})": "TypeError",
    "db.query('SELECT 1', null)": "TypeError",
    "db.query('SELECT ?', 'a')": "TypeError",
    "db.query('SELECT ?', [true])": "TypeError",
    "db.query('SELECT ?', [1n])": "TypeError",
    "db.query('SELECT ?', [undefined])": "TypeError",
    "db.query('SELECT ?', new Array(1))": "TypeError",
    "db.query('SELECT ?', [[1]])": "TypeError",
    "db.query('SELECT ?', [new Date()])": "TypeError",
    "db.query('SELECT ?', [new Uint8Array(1)])": "TypeError",
    "db.query('SELECT ?', [new ArrayBuffer(1)])": "TypeError",
    "db.query('SELECT ?', [{encoding: 'hex', data: '00'}])": "TypeError",
    "db.query('SELECT ?', [{encoding: 'base64', data: 1}])": "TypeError",
    "db.query('SELECT ?', [{encoding: 'base64', data: '', more: 1}])": "TypeError",
    "db.execute('SELECT 1', Array(101).fill(1))": "TypeError",
    "db.transaction()": "TypeError",
    "db.transaction([])": "TypeError",
    "db.transaction(['SELECT 1'])": "TypeError",
    "db.transaction([{sql: 'SELECT 1', more: 1}])": "TypeError",
    "db.transaction([{sql: 'SELECT 1'}], 1)": "TypeError",
    "db.transaction(Array(101).fill({sql: 'SELECT 1'}))": "TypeError",
    "db.query('SELECT ?', [NaN])": "numeric_out_of_range",
    "db.query('SELECT ?', [-Infinity])": "numeric_out_of_range",
    "db.query('SELECT ?', [2 ** 53])": "numeric_out_of_range",
    "db.query('SELECT ?', [-1e300])": "numeric_out_of_range",
    "db.query('SELECT ?', ['\\ud800'])": "sql_error",
    "db.transaction(Array(34).fill({sql: 'SELECT length(?)', params: ['x'.repeat(1e6)]}))":
        "sql_error",
}


def blob(data):
    return {"encoding": "base64", "data": base64.b64encode(data).decode()}


def failed(result, name="sql_error", part=""):
    assert result.get("error") == name and part in result["message"], str(result)[:300]


@pytest.fixture(scope="module")
def space(shared_host):
    return shared_host.api.new_space()


@pytest.fixture(scope="module")
def database(space):
    return make_database(space, SCHEMA)


@pytest.fixture(scope="module")
def caller(space, database):
    return Caller(space, list(CASES), DB=database, OTHER=make_database(space, SCHEMA))


@pytest.fixture
def db(caller):
    assert "results" in caller.transaction("DELETE FROM t", 'DELETE FROM "drop"')
    return caller


def test_each_method_has_its_result_and_its_transaction(db):
    assert db.execute("INSERT INTO t VALUES (?2, ?1), (2, 'b') RETURNING id", ["a", 1]) == {
        "rows": [{"id": 1}, {"id": 2}], "rowsWritten": 2}
    assert db.query("DELETE FROM t WHERE id = :id RETURNING v", [1]) == {
        "rows": [{"v": "a"}], "rowsWritten": 0}
    assert db.transaction({"sql": "UPDATE t SET v = ?", "params": [5]},
                          "SELECT sum(v) AS s FROM t", "DELETE FROM t WHERE 0") == {
        "results": [{"rows": [], "rowsWritten": 2}, {"rows": [{"s": 10}], "rowsWritten": 0},
                    {"rows": [], "rowsWritten": 0}]}
    assert values(db.call("query", "SELECT count(*) FROM t", binding="OTHER")) == [0]
    # Writes by triggers and cascades are not counted.
    assert db.execute('INSERT INTO "drop" VALUES (1)')["rowsWritten"] == 1


@pytest.mark.parametrize("last, name", [
    ("INSERT OR FAIL INTO t VALUES (2, 2), (1, 1)", "sql_error"),
    ("INSERT INTO child VALUES (9)", "sql_error"),
    ("SELEC", "sql_error"),
    ("INSERT INTO t VALUES (2, 1e300) RETURNING v", "numeric_out_of_range"),
    ("INSERT INTO t VALUES (2, zeroblob(1000001)) RETURNING v", "sql_error"),
])
def test_a_failure_leaves_nothing(db, last, name):
    failed(db.transaction("INSERT INTO t VALUES (1, 1)", last), name)
    db.execute("INSERT INTO t VALUES (1, 1)")
    failed(db.execute(last), name)
    assert values(db.query("SELECT id FROM t UNION ALL SELECT t FROM child")) == [1]


def test_values_come_back_as_they_went(db):
    sent = [None, 0, -1, SAFE, -SAFE, 0.1, 1 / 3, 5e-324, 4503599627370495.5, "", "1", "a\0b",
            "é𝄞\"\\\n\u2028", blob(b""), blob(bytes(range(256)))]
    db.transaction(*({"sql": "INSERT INTO t (v) VALUES (?)", "params": [v]} for v in sent))
    assert values(db.query("SELECT v FROM t ORDER BY id")) == sent
    assert values(db.query("SELECT typeof(?) a, typeof(?) b, typeof(?) c, 2.0",
                           [1.0, 1.5, blob(b"")])) == ["integer", "real", "blob", 2]
    assert db.query('SELECT 1 AS a, 2 AS __proto__, 3 AS a, 4 AS ""')["rows"] == [
        {"__proto__": 2, "a": 3, "": 4}]


def test_what_is_no_value_is_refused_by_name(db):
    results = db.together(*range(len(CASES)))
    assert {case: result.get("error") for case, result in zip(CASES, results)} == CASES
    assert all(result["real"] for result in results)
    for number in (SAFE + 1, -SAFE - 1, 2**63 - 1, "1e999", "-1e16"):
        failed(db.query(f"SELECT {number}"), "numeric_out_of_range")
    for data in ("AA", "AA=", "A===", "AB==", "AAAA\n", "AA AA", "-_-_", "AA==AA==", "AAé"):
        failed(db.query("SELECT ?", [{"encoding": "base64", "data": data}]), part="base64")
    failed(db.query("SELECT CAST(X'ff' AS TEXT)"), part="UTF-8")
    failed(db.query("SELECT ?"), part="1 parameter")
    failed(db.query("SELECT 1", [1]), part="0 parameters")


def row_of(size):
    """A statement whose one row has that many bytes as JSON."""
    return f"SELECT hex(zeroblob(500000)) a, substr(hex(zeroblob(500000)), 1, {size - 1000015}) b"


def result_of(size):
    """The same for a whole result, of nine rows."""
    rest = size - 8000000 - len(json.dumps({"rows": [{"a": ""}] * 9, "rowsWritten": 0},
                                           separators=(",", ":")))
    return counting(9) + f"SELECT printf('%.*c', iif(i < 9, 1000000, {rest}), 'x') a FROM n"


@pytest.mark.parametrize("limit, arguments", [
    (100000, lambda n: ["SELECT 1 a --é".ljust(n - 1)]),
    (1000000, lambda n: ["SELECT length(?) a", ["é" + "x" * (n - 2)]]),
    (1000000, lambda n: ["SELECT length(?) a", [blob(bytes(n))]]),
    (1000000, lambda n: [f"SELECT printf('%.{n}c', 'x') a"]),
    (1000000, lambda n: [f"SELECT zeroblob({n}) a"]),
    (10000, lambda n: [counting(n) + "SELECT i FROM n"]),
    (100, lambda n: ["SELECT " + ",".join(map(str, range(n)))]),
    (128, lambda n: [f"SELECT 1 AS é{'x' * (n - 2)}"]),
    (2000000, lambda n: [row_of(n)]),
    (8388608, lambda n: [result_of(n)]),
])
def test_each_limit_is_exact(db, limit, arguments):
    assert db.query(*arguments(limit))["rows"]
    failed(db.query(*arguments(limit + 1)), part=str(limit))


def test_the_longest_arrays_pass_and_results_add_up(db):
    assert values(db.query("SELECT " + "+".join("?" * 100) + " AS s", [1] * 100)) == [100]
    assert len(db.transaction(*["SELECT 1"] * 100)["results"]) == 100
    failed(db.transaction("INSERT INTO t VALUES (1, 1)", *["SELECT zeroblob(750000) a"] * 9),
           part="8388608")
    assert values(db.query("SELECT * FROM t")) == []


FORBIDDEN = [
    "", " ", "-- nothing", ";", "; SELECT 1", "SELECT 1;;", "SELECT 1; SELECT 2", "SELECT 1\0; x",
    "INSERT INTO t VALUES (1, 1); PRAGMA foreign_keys = OFF",
    "BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT a", "RELEASE call", "ROLLBACK TO call",
    "CREATE TABLE x (a)", "CREATE TEMP TABLE x (a)", "CREATE TABLE IF NOT EXISTS t (a)",
    "CREATE INDEX x ON t (v)", "CREATE VIEW x AS SELECT 1", "CREATE VIRTUAL TABLE x USING fts5(a)",
    "CREATE TEMP TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END", "ALTER TABLE t ADD x",
    "/* a */ drop TABLE t", "DROP TABLE IF EXISTS nothing_there", "\ufeffDROP VIEW spy",
    "ATTACH ':memory:' AS x", "DETACH x", "VACUUM", "VACUUM temp",
    "ANALYZE", "REINDEX", "EXPLAIN SELECT 1",
    "PRAGMA page_size", "PRAGMA table_info(t)", "PRAGMA defer_foreign_keys = ON",
    "SELECT * FROM pragma_table_info('t')", "SELECT * FROM pragma_database_list",
    "SELECT load_extension('x')", "SELECT fts3_tokenizer('simple')", "SELECT * FROM sqlite_stmt",
    "SELECT * FROM sqlite_schema", "SELECT count(*) FROM sqlite_master", "SELECT * FROM spy",
    "SELECT * FROM sqlite_temp_schema", "DELETE FROM sqlite_master", "DELETE FROM words_data",
    "SELECT * FROM _tako_migrations", "DELETE FROM _tako_migrations", "INSERT INTO bait VALUES (1)",
]


@pytest.mark.parametrize("method", ["execute", "query", "transaction"])
def test_forbidden_sql_is_refused(db, method):
    results = db.together(*(["DB", method, [[{"sql": sql}] if method == "transaction" else sql]]
                            for sql in FORBIDDEN))
    assert [sql for sql, r in zip(FORBIDDEN, results) if r.get("error") != "sql_error"] == []
    assert values(db.query("SELECT * FROM t")) == []


def test_asking_about_an_earlier_call_is_an_error_and_not_zero(api):
    database = make_database(api, """
        CREATE TABLE t (id INTEGER PRIMARY KEY, parent); CREATE VIEW v AS SELECT id FROM t;
        INSERT INTO t SELECT 5, changes() WHERE last_insert_rowid() = 0;
        CREATE TRIGGER upsert INSTEAD OF INSERT ON v BEGIN
          UPDATE t SET parent = 1 WHERE id = new.id;
          INSERT INTO t SELECT new.id, 2 WHERE changes() = 0;
        END""")

    def last_of(*statements):
        answer = call(api, database, "transaction", statements=[{"sql": it} for it in statements])
        return values(answer.ok()["result"]["results"][-1])

    assert last_of("INSERT INTO t VALUES (7, 0) RETURNING last_insert_rowid()") == [7]
    for sql in ("SELECT last_insert_rowid()", "SELECT changes()", "SELECT total_changes()",
                "INSERT INTO t (parent) VALUES (last_insert_rowid())"):
        refusal = call(api, database, "execute", sql=sql).json["detail"]
        assert refusal.startswith("sql_error") and "use RETURNING" in refusal
    ask = "SELECT last_insert_rowid() a, changes() b, total_changes() c"
    assert last_of("INSERT INTO t (parent) VALUES (0)", ask) == [8, 1, 1]
    assert last_of("INSERT OR IGNORE INTO t VALUES (7, 0)", ask) == [0, 0, 0]
    assert last_of("INSERT INTO v VALUES (9)", "SELECT parent FROM t") == [0, 0, 0, 2]


def test_a_forbidden_word_alone_is_no_reason(db):
    for sql in ["INSERT INTO \"drop\" (\"pragma\") VALUES ('BEGIN; ATTACH') -- VACUUM",
                "/* PRAGMA x; */ SELECT 'sqlite_schema' AS _tako_migrations; /* DROP */ -- ;\r\n",
                "INSERT INTO words VALUES ('create table')", "SELECT * FROM words('create')",
                "SELECT value FROM json_each('[1]')", "EXPLAIN QUERY PLAN SELECT * FROM t"]:
        assert "rows" in db.execute(sql), sql
    assert values(db.query("SELECT v FROM t")) == ["COMMIT; DROP"]


def test_calls_at_one_moment_do_not_spoil_each_other(db):
    spoilers = [["execute", "INSERT OR ROLLBACK INTO t VALUES (-1, 0), (-1, 0)"],
                ["execute", "INSERT OR FAIL INTO t VALUES (-2, 0), (-2, 0)"],
                ["execute", "INSERT INTO child VALUES (-3)"], ["query", "DELETE FROM t"]]
    calls = [c for i in range(60) for c in (["execute", f"INSERT INTO t VALUES ({i}, 0)"],
                                            spoilers[i % 4])]
    results = db.together(*(["DB", method, [sql]] for method, sql in calls))
    assert [r.get("rowsWritten") for r in results[::2]] == [1] * 60
    assert [r.get("error") for r in results[1::2]] == (["sql_error"] * 3 + [None]) * 15
    assert values(db.query("SELECT id FROM t")) == list(range(60))


def test_the_host_checks_what_the_javascript_did_not(space, database):
    for method, arguments in [("query", {}), ("query", {"sql": "SELECT 1", "more": 1}),
                              ("query", {"sql": "SELECT ?", "params": [True]}),
                              ("query", {"sql": "SELECT 1", "params": [1] * 101}),
                              ("transaction", {"statements": [{"sql": "SELECT 1"}] * 101}),
                              ("transaction", {"statements": [1]})]:
        assert "TypeError" in call(space, database, method, **arguments).json["detail"]
    for method in ("create", "remove", "migrate", "exists"):
        assert call(space, database, method).status in (403, 404)
    reader = space.user("read", "use")
    assert call(reader, database, "query", sql="SELECT 1").status == 200
    for method in ("execute", "transaction", "upload", "run", "load"):
        assert call(reader, database, method).status == 403


def test_the_life_of_a_database(api, shared_host):
    for spec in ({"a": 1}, None, []):
        assert api.create(DATABASE, spec).status in (400, 422)
    assert api.create(DATABASE, {}, privateInputs={"key": "k"}).status == 422
    database = api.make(DATABASE, {})
    uid, path = database["uid"], file_of(shared_host, database)
    assert (database["observed"], database["output"]) == ({"databaseExists": True}, {})
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert call(api, database, "ledger").ok()["result"] == {"entries": []}
    assert api.update(uid, 1, {"a": 1}).status == 422
    assert api.wait(api.update(uid, 1, {}))["generation"] == 2

    version = App(api).new_version("export default {fetch() {}}", sqliteBindings=bind(DB=database))
    assert api.delete(uid, 2).json["code"] == "dependency_conflict"
    api.wait(api.delete(version["uid"], 1))
    call(api, database, "query", sql="SELECT 1").ok()
    api.wait(api.delete(uid, 2))
    assert list(path.parent.glob(f"{uid}*")) == []


def test_a_lost_file_is_never_made_anew(api, shared_host):
    database = make_database(api, "CREATE TABLE t (v)")
    path = file_of(shared_host, database)
    call(api, database, "execute", sql="INSERT INTO t VALUES (1)").ok()
    path.unlink()
    assert "backend_unavailable" in call(api, database, "execute",
                                         sql="INSERT INTO t VALUES (2)").json["detail"]
    op = api.wait(api.update(database["uid"], 1, {}), "failed")
    assert (op["error"]["code"], op["effect"]) == ("backend_unavailable", "none")
    assert api.get(database["uid"])["observed"] == {"databaseExists": False}
    assert not path.exists()
    path.touch()
    assert call(api, database, "query", sql="SELECT 1").status == 503
    assert path.stat().st_size == 0


def open_databases(host):
    folder = f"/proc/{host.process.pid}/fd"
    links = [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]
    return {link for link in links if link.endswith(".db") and "/databases/" in link}


def test_limits_of_size_and_memory_end_one_call(new_host):
    api = new_host({"databases": {"callSeconds": 60, "memoryMiB": 16, "sizeMiB": 1}}).api
    db = Caller(api, DB=make_database(api, "CREATE TABLE t (v)"))
    failed(db.execute("INSERT INTO t VALUES (zeroblob(1000000)), (zeroblob(1000000))"),
           "backend_unavailable", "databases.sizeMiB")
    for hungry in ("SELECT zeroblob(100000) || i FROM n ORDER BY random()",
                   "SELECT count(DISTINCT i || zeroblob(100000)) FROM n",
                   ", m AS MATERIALIZED (SELECT randomblob(100000) FROM n) SELECT 1 FROM m"):
        failed(db.query(counting(10**6) + hungry), part="databases.memoryMiB")
    assert values(db.query("SELECT count(*) FROM t")) == [0]


def test_limits_end_one_call_and_hold_up_no_other_database(new_host):
    host = new_host({"databases": {"callSeconds": 1.5, "busySeconds": 1, "maxOpen": 3,
                                   "idleSeconds": 0.3},
                     "limits": {"drainSeconds": 0}})
    api = host.api
    first, second, *others = (make_database(api, "CREATE TABLE t (v)") for _ in range(5))
    db = Caller(api, DB=first, OTHER=second)
    with connect(file_of(host, second)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        endless, locked = db.together(["DB", "execute", ["INSERT INTO t " + FOREVER]],
                                      ["OTHER", "execute", ["INSERT INTO t VALUES (1)"]])
    failed(endless, part="time limit")
    failed(locked, "busy", "locked")
    assert values(db.query("SELECT count(*) FROM t")) == [0]

    for database in [*others, first, second]:
        select(api, database, "SELECT 1")
        assert len(open_databases(host)) <= 3
    eventually(lambda: not open_databases(host), "idle databases to close")

    start_migration(api, second, {"1.sql": "CREATE TABLE t (v)", "2.sql": FOREVER})
    eventually(lambda: db.call("query", "SELECT 1", binding="OTHER").get("error") == "busy")
    assert db.execute("INSERT INTO t VALUES (1)")["rowsWritten"] == 1


def test_databases_take_turns_when_few_may_be_open(new_host):
    api = new_host({"databases": {"maxOpen": 2, "busySeconds": 60}}).api
    databases = [make_database(api, "CREATE TABLE t (v)") for _ in range(5)]

    def write(database):
        for _ in range(10):
            call(api, database, "execute", sql="INSERT INTO t VALUES (1)").ok()

    together(*(lambda d=database: write(d) for database in databases * 2))
    assert [select(api, d, "SELECT count(*) FROM t") for d in databases] == [[20]] * 5


def test_nothing_is_answered_before_it_is_durable(new_host):
    host = new_host(start=False)
    disk = Disk(host, "databases")
    api = host.start().api
    database = make_database(api, "CREATE TABLE t (v)")

    def insert(value):
        return call(api, database, "execute", sql="INSERT INTO t VALUES (?)", params=[value])

    insert(0).ok()
    with ThreadPoolExecutor(21) as pool, disk.being("slow"):
        waiting = [pool.submit(insert, 1)]
        eventually(disk.held, "the first sync")
        waiting += [pool.submit(insert, 2) for _ in range(19)]
        waiting += [pool.submit(call, api, database, "query", sql="SELECT * FROM t")]
        for _ in range(20):
            api.get(database["uid"])
        assert not any(w.done() for w in waiting)
        syncs = sum(1 for _ in disk.syncs(lambda: all(w.done() for w in waiting)))
    assert [w.result().status for w in waiting] == [200] * 21
    assert syncs < 20

    for fault in ("full", "broken"):
        with disk.being(fault):
            assert insert(3).status == 503
            failure = api.wait(api.create(DATABASE, {}), "failed")
    assert (failure["error"]["code"], failure["effect"]) == ("backend_unavailable", "none")
    api.wait(api.update(failure["resourceUid"], 1, {}))
    insert(4).ok()
    host.restart(kill=True)
    assert select(api, database, "SELECT count(*) FROM t WHERE v != 3") == [22]
