"""SQLiteMigrationApplication, in its three versions."""

import hashlib
import os
from itertools import count

import pytest

from lib.actors import Stage
from lib.api import ref
from lib.apps import DATABASE, artifact, edge
from lib.data import call
from lib.disk import Disk
from lib.sql import (FOREVER, application_form, connect, file_of, make_set, migrate, select,
                     start_migration)
from lib.waiting import eventually

FIRST = {"b.sql": "CREATE TABLE runs (file); INSERT INTO runs VALUES ('b');"}
SECOND = {**FIRST, "a.sql": "INSERT INTO runs VALUES ('a')"}
FAMILY = """
CREATE TABLE parent (id INTEGER PRIMARY KEY);
CREATE TABLE child (p REFERENCES parent);
CREATE INDEX by_parent ON child (p);
"""
CHILD_FIRST = "INSERT INTO child VALUES (1); INSERT INTO parent VALUES (1);"


def entries(files):
    return [{"path": path, "sha256": hashlib.sha256(text.encode()).hexdigest()}
            for path, text in files.items()]


def outcome(op):
    return op.get("error", {}).get("code"), op["effect"]


def runs(api, database):
    return "".join(select(api, database, "SELECT file FROM runs ORDER BY rowid"))


@pytest.fixture
def database(api):
    return api.make(DATABASE, {})


def test_files_run_once_and_in_the_sets_order(api, database):
    older = api.get(migrate(api, database, FIRST)["resourceUid"])
    newer = api.get(migrate(api, database, SECOND)["resourceUid"])
    assert newer["output"] == {}
    assert newer["observed"] == {
        "databaseUid": database["uid"],
        "migrationSetUid": newer["spec"]["migrationSet"]["resourceUid"],
        "appliedEntries": entries(SECOND), "targetEntries": entries(SECOND), "ready": True}
    assert api.wait(api.update(newer["uid"], 1, newer["spec"]))["generation"] == 2

    op = api.wait(api.update(older["uid"], 1, older["spec"]), "failed")
    assert outcome(op) == ("migration_history_conflict", "none")
    assert api.get(older["uid"])["observed"] == {
        **older["observed"], "appliedEntries": entries(SECOND), "ready": False}

    for target in ("database", "migrationSet"):
        assert api.delete(newer["spec"][target]["resourceUid"], 1).json["code"] == \
            "dependency_conflict"
    for application in (older, newer):
        api.wait(api.delete(application["uid"], 2))
    assert runs(api, database) == "ba"
    assert len(call(api, database, "ledger").ok()["result"]["entries"]) == 2


def test_references_are_checked_before_acceptance(api, database):
    spec = {"database": ref(database), "migrationSet": ref(make_set(api, FIRST))}
    form = application_form()
    for change in [{"database": spec["migrationSet"]}, {"database": {"resourceUid": ""}},
                   {"database": ref(api.new_space().make(DATABASE, {}))}, {"more": 1},
                   {"database": {**ref(database), "name": "a"}},
                   {"migrationSet": ref(make_set(api, FIRST, "0.3.0"))}]:
        assert api.create(form, {**spec, **change}).json["code"] == "invalid_spec", change
    assert api.create(form, {"database": ref(database)}).status == 422
    assert api.create(form, spec, privateInputs={"a": "b"}).status == 422
    assert api.user("read", "write").create(form, spec).status == 403

    unverified = api.wait(api.create(edge("SQLiteMigrationSet", "0.2.0"),
                                     artifact(api, {"1.sql": b"\xff"})), "failed")
    assert api.create(form, {**spec, "migrationSet": {"resourceUid": unverified["resourceUid"]}}
                      ).json["code"] == "dependency_conflict"
    uid = api.make(form, spec)["uid"]
    assert api.update(uid, 1, {**spec, "migrationSet": ref(make_set(api, SECOND))}).status == 422


def test_a_rewritten_history_is_refused_before_any_sql(api, database, shared_host):
    migrate(api, database, SECOND)
    more = {"z.sql": "INSERT INTO runs VALUES ('z')"}
    for files, named in [({**SECOND, "a.sql": "-- other", **more}, "a.sql has changed"),
                         ({"a.sql": SECOND["a.sql"], **FIRST, **more}, "b.sql was applied"),
                         ({**FIRST, **more}, "a.sql was applied"), (FIRST, "ends before")]:
        op = migrate(api, database, files)
        assert outcome(op) == ("migration_history_conflict", "none")
        assert named in op["error"]["message"]
    for damage in ("DELETE FROM _tako_migrations WHERE position = 1",
                   "DROP TABLE _tako_migrations"):
        with connect(file_of(shared_host, database)) as outsider:
            outsider.execute(damage)
        op = migrate(api, database, {**SECOND, **more})
        assert outcome(op) == ("migration_history_conflict", "none")
        assert api.get(op["resourceUid"])["observed"] == {}
    assert runs(api, database) == "ba"


def test_a_failed_file_is_undone_and_tried_again(api, database):
    files = {**FIRST, "c.sql": "INSERT INTO runs VALUES ('c');\r\n\r\n-- a note\r\n"
                               "CREATE UNIQUE INDEX once ON runs (file = 'never');\r\n",
             "empty.sql": "", "notes.sql": "-- nothing; /* at all"}
    op = migrate(api, database, files)
    assert outcome(op) == ("migration_sql_error", "partial")
    assert op["error"]["message"].startswith("c.sql:4: UNIQUE")
    application = api.get(op["resourceUid"])
    assert application["observed"]["appliedEntries"] == entries(FIRST)
    assert not application["observed"]["ready"] and runs(api, database) == "b"

    op = api.wait(api.update(application["uid"], 1, application["spec"]), "failed")
    assert outcome(op) == ("migration_sql_error", "none")
    call(api, database, "execute", sql="DELETE FROM runs").ok()
    api.wait(api.update(application["uid"], 2, application["spec"]))
    assert api.get(application["uid"])["observed"]["appliedEntries"] == entries(files)
    assert runs(api, database) == "c"


NEVER = [
    "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT a", "ATTACH ':memory:' AS a", "DETACH a", "VACUUM",
    "PRAGMA foreign_keys = OFF", "PRAGMA writable_schema = ON", "SELECT load_extension('a')",
    "SELECT * FROM _tako_migrations", "ALTER TABLE _tako_migrations RENAME TO a", "SELECT ?",
    "CREATE TRIGGER g AFTER INSERT ON parent BEGIN DELETE FROM _tako_migrations; END;"
    "INSERT INTO parent VALUES (5)", "CREATE TEMP TABLE a (b)", "SELECT 1;\0", CHILD_FIRST,
]
DEFERRALS = [
    f"PRAGMA defer_foreign_keys = ON; {CHILD_FIRST}",
    f"-- why\n\vpragma\tDEFER_foreign_keys=true\v\f\r\n;{CHILD_FIRST}",
    f"PRAGMA defer_foreign_keys = 1; {CHILD_FIRST} PRAGMA defer_foreign_keys = FALSE",
    "PRAGMA defer_foreign_keys = ON; INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);"
    "CREATE TABLE new (id INTEGER PRIMARY KEY); INSERT INTO new SELECT * FROM parent;"
    "DROP TABLE parent; ALTER TABLE new RENAME TO parent; PRAGMA defer_foreign_keys = off;",
]
BAD_DEFERRALS = [
    "PRAGMA defer_foreign_keys", "PRAGMA defer_foreign_keys(ON)",
    "PRAGMA defer_foreign_keys = 'ON'",
    'PRAGMA "defer_foreign_keys" = ON', "PRAGMA main.defer_foreign_keys = ON",
    "PRAGMA defer_foreign_keys = YES", "PRAGMA defer_foreign_keys = 01",
    "PRAGMA defer_foreign_keys = 1.0", "PRAGMA/**/defer_foreign_keys = ON",
    "PRAGMA defer_foreign_keys = ON -- why\n;", "PRAGMA defer_foreign_keys =\u00a0ON",
    "PRAGMA defer_foreign_keys = ON; PRAGMA foreign_keys = OFF",
    "PRAGMA defer_foreign_keys = ON; INSERT INTO child VALUES (1)",
    "PRAGMA defer_foreign_keys = ON; INSERT INTO child VALUES (1); PRAGMA defer_foreign_keys = 0",
    f"PRAGMA defer_foreign_keys = ON; PRAGMA defer_foreign_keys = OFF; {CHILD_FIRST}",
]
DESCRIPTIONS = [
    "PRAGMA table_info('child')", "PRAGMA MAIN.foreign_key_list(child)",
    "pragma /* a */ \"index_list\" = [child];", "PRAGMA main.index_info('by_parent')",
    "PRAGMA table_info", "PRAGMA table_info(nothing_there)", "SELECT * FROM pragma_table_info",
    "SELECT * FROM pragma_index_info('by_parent', 'Main')", "SELECT * FROM sqlite_schema",
    "SELECT * FROM temp.pragma_table_info('child')",
    "SELECT * FROM pragma_index_list WHERE arg = 'child' AND schema = 'main'",
    "CREATE TABLE seen AS SELECT s.name, k.\"table\" AS t FROM main.sqlite_master s"
    " JOIN pragma_foreign_key_list(s.name, 'main') k WHERE s.name = 'child';"
    "CREATE TABLE proof (n CHECK (n = 1)); INSERT INTO proof SELECT count(*) FROM seen",
]
BAD_DESCRIPTIONS = [
    "PRAGMA temp.table_info(child)", "PRAGMA table_xinfo(child)", "PRAGMA table_list",
    "PRAGMA foreign_keys", "PRAGMA table_info(_tako_migrations)", "PRAGMA table_info(1, 2)",
    "SELECT * FROM pragma_table_xinfo('child')", "SELECT * FROM pragma_defer_foreign_keys",
    "SELECT * FROM pragma_table_info('child', 'te' || 'mp')",
    "SELECT * FROM pragma_table_info WHERE arg = 'child' AND schema = 'temp'",
    "SELECT * FROM pragma_table_info('sqlite_temp_master')",
    "SELECT * FROM sqlite_master s, pragma_table_info(s.name)",
    "CREATE VIEW v AS SELECT * FROM pragma_table_info('_tako_migrations'); SELECT * FROM v",
    "SELECT * FROM sqlite_temp_schema", "UPDATE sqlite_master SET sql = ''",
]


@pytest.mark.parametrize("version, refused", [
    ("0.2.0", NEVER + DEFERRALS[:1] + DESCRIPTIONS[:1] + ["SELECT * FROM sqlite_schema"]),
    ("0.3.0", BAD_DEFERRALS + DESCRIPTIONS[:1] + ["SELECT * FROM pragma_table_info('child')"]),
    ("0.4.0", NEVER[::2] + BAD_DEFERRALS[:1] + BAD_DESCRIPTIONS),
])
def test_what_each_version_refuses(api, database, version, refused):
    migrate(api, database, {"0.sql": FAMILY}, version)
    for sql in refused:
        op = migrate(api, database, {"0.sql": FAMILY, "1.sql": f"CREATE TABLE x (a); {sql}"},
                     version)
        assert outcome(op) == ("migration_sql_error", "none"), sql
        assert "already exists" not in op["error"]["message"]


@pytest.mark.parametrize("version, allowed", [("0.3.0", DEFERRALS),
                                              ("0.4.0", DEFERRALS + DESCRIPTIONS)])
def test_what_each_version_allows(api, database, version, allowed):
    files = {f"{i}.sql": f"DELETE FROM child; DELETE FROM parent; {sql}"
             for i, sql in enumerate(allowed)}
    # The deferral of one file is over by the next.
    op = migrate(api, database, {"family.sql": FAMILY, **files,
                                 "on.sql": "PRAGMA defer_foreign_keys = ON",
                                 "last.sql": CHILD_FIRST.replace("1", "2")}, version)
    assert op["error"]["message"].startswith("last.sql:1: FOREIGN KEY"), op


REFERRERS = """
CREATE TABLE p (id INTEGER PRIMARY KEY, up REFERENCES p ON DELETE CASCADE);
CREATE TABLE ch (a REFERENCES P ON DELETE CASCADE, b REFERENCES p ON DELETE SET NULL);
CREATE TABLE firm (a REFERENCES p, b REFERENCES p ON DELETE RESTRICT);
INSERT INTO p VALUES (1, NULL), (2, 1), (3, NULL);
INSERT INTO ch VALUES (2, 2), (3, 2); INSERT INTO firm VALUES (1, 1);
"""
NEW_P = "CREATE TABLE %s (id INTEGER PRIMARY KEY, up REFERENCES p ON DELETE CASCADE);"
REBUILD = NEW_P % "n" + 'INSERT INTO n SELECT * FROM p; DROP TABLE "P"; ALTER TABLE n RENAME TO p;'


def family(api, database):
    return select(api, database, "SELECT id FROM p UNION ALL SELECT a || '>' || b FROM ch")


def test_a_rebuild_keeps_the_rows_that_refer_to_the_table(api, database):
    files = {"0.sql": REFERRERS}
    for sql in (REBUILD, f"PRAGMA defer_foreign_keys=ON; {REBUILD} PRAGMA defer_foreign_keys=OFF",
                "CREATE TABLE copy AS SELECT * FROM p; DROP TABLE IF EXISTS main.p;" + NEW_P % "p"
                + "INSERT INTO p SELECT * FROM copy; DROP TABLE copy"):
        files[f"{len(files)}.sql"] = sql
        assert outcome(migrate(api, database, files, "0.4.0")) == (None, "complete")
        assert family(api, database) == [1, 2, 3, "2>2", "3>2"]
    files["delete.sql"] = REBUILD + "DELETE FROM p WHERE id = 3"
    assert outcome(migrate(api, database, files)) == (None, "complete")
    assert family(api, database) == [1, 2, "2>2"]
    files["drop.sql"] = ("PRAGMA defer_foreign_keys = ON; INSERT INTO p VALUES (8, 9);"
                         "DROP TABLE p; DROP TABLE ch; DROP TABLE firm")
    assert outcome(migrate(api, database, files, "0.4.0")) == (None, "complete")


def test_a_drop_that_would_strand_rows_is_refused_with_a_way_out(api, database):
    migrate(api, database, {"0.sql": REFERRERS})
    for sql, cause in [
        ("DROP TABLE p", "first DELETE its rows"),
        (REBUILD.replace("FROM p", "FROM p WHERE id < 3"), "a row of ch refers to none of P"),
        ("ALTER TABLE p RENAME TO old;" + NEW_P % "p"
         + "INSERT INTO p SELECT * FROM old; DROP TABLE old", "none of old. DROP TABLE"),
        (f"PRAGMA foreign_keys=OFF; {REBUILD}", "take it out"),
        (f"{REBUILD} PRAGMA foreign_key_check", "take it out"),
        (f"{REBUILD}\nINSERT INTO ch VALUES (9, 9)", "1.sql:2: FOREIGN KEY"),
    ]:
        op = migrate(api, database, {"0.sql": REFERRERS, "1.sql": sql}, "0.4.0")
        assert outcome(op) == ("migration_sql_error", "none") and cause in op["error"]["message"]
        assert family(api, database) == [1, 2, 3, "2>2", "3>2"]


def test_an_actor_rebuilds_a_table_in_one_transaction(api):
    stage = Stage(api, """acts.sql = ({ storage, argument }) => storage
        .transaction(argument.split(";").filter((sql) => sql.trim()).map((sql) => ({ sql })))
        .then(({ results }) => results.at(-1).rows, (error) => `${error.name} ${error.message}`);
        """)
    stage.act("a", "sql", REFERRERS)
    refusal = stage.act("a", "sql", "DROP TABLE p")
    assert refusal.startswith("constraint_violation") and "same file or transaction" in refusal
    assert stage.act("a", "sql", REBUILD + "SELECT a FROM ch") == [{"a": 2}, {"a": 3}]
    assert stage.act("a", "sql", "DELETE FROM p WHERE id = 3; SELECT a FROM ch") == [{"a": 2}]


def test_many_files_and_a_long_one(api, database):
    number, size = (512, 16 << 20) if os.environ.get("TAKO_FULL_SIZE") else (70, 1 << 20)
    files = {**FIRST, **{f"{'x' * 1000}/{i}.sql": "" for i in range(number - 2)}}
    files["last.sql"] = "INSERT INTO runs VALUES ('z');".rjust(size)
    application = api.get(migrate(api, database, files)["resourceUid"])
    assert application["observed"]["appliedEntries"] == entries(files)
    assert runs(api, database) == "bz"


def test_applications_of_one_database_take_turns(api, database):
    spec = {"database": ref(database), "migrationSet": ref(make_set(api, SECOND))}
    for accepted in [api.create(application_form(), spec) for _ in range(6)]:
        api.wait(accepted)
    assert runs(api, database) == "ba"


def test_what_keeps_a_migration_from_running_is_named(api, database, shared_host):
    files = {**FIRST, "own.sql": f"-- {database['uid']}"}
    spec = {"database": ref(database), "migrationSet": ref(make_set(api, files))}

    def attempt():
        return outcome(api.wait(api.create(application_form(), spec), "failed"))

    select(api, database, "SELECT 1")
    with connect(file_of(shared_host, database)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        assert attempt() == ("database_busy", "none")
    stored = next(shared_host.data.rglob(f"*{entries(files)[1]['sha256'][-60:]}"))
    content = stored.read_bytes()
    stored.write_bytes(content + b" ")
    assert attempt() == ("artifact_invalid", "none")
    stored.unlink()
    assert attempt() == ("artifact_invalid", "none")
    stored.write_bytes(content)
    file_of(shared_host, database).unlink()
    assert attempt() == ("backend_unavailable", "none")


def test_observation_follows_the_ledger_and_keeps_what_it_cannot_check(new_host):
    host = new_host({"observation": {"intervalSeconds": 1, "perSecond": 1000},
                     "databases": {"scriptSeconds": 1}})
    api = host.api
    database = api.make(DATABASE, {})
    uid = migrate(api, database, FIRST)["resourceUid"]
    op = migrate(api, database, {**SECOND, "endless.sql": FOREVER})
    assert outcome(op) == ("migration_sql_error", "partial")
    assert "time limit" in op["error"]["message"]
    seen = api.until(uid, lambda r: not r["observed"]["ready"])["observed"]
    file_of(host, database).unlink()
    api.until(database["uid"], lambda r: r["observed"] == {"databaseExists": False})
    assert api.get(uid)["observed"] == seen


def test_stopping_interrupts_a_migration(new_host):
    host = new_host({"limits": {"drainSeconds": 0}})
    database = host.api.make(DATABASE, {})
    op = start_migration(host.api, database, {**FIRST, "endless.sql": FOREVER})
    with connect(file_of(host, database)) as outsider:
        eventually(lambda: outsider.execute("SELECT * FROM _tako_migrations").fetchall())
    host.config["databases"] = {"scriptSeconds": 0.5}
    host.restart()
    # The file that committed before the restart is this Operation's effect too.
    assert outcome(host.api.wait(op, "failed")) == ("migration_sql_error", "partial")


def test_a_kill_at_any_sync_applies_each_file_once(new_host):
    host = new_host(start=False)
    disk = Disk(host, "databases")
    api = host.start().api
    files = {**SECOND, "c.sql": "INSERT INTO runs VALUES ('c')"}
    migration_set = ref(make_set(api, files))

    def survives(accept, syncs):
        """The Resource, and whether its Operation had that many syncs, to be killed at."""
        with disk.being("slow"):
            op = accept().ok()
            held = disk.syncs(lambda: api.operation(op["id"])["status"] == "succeeded")
            killed = any(number == syncs for number, _ in enumerate(held))
            if killed:
                host.kill()
        if killed:
            host.start()
        return api.get(api.wait(op)["resourceUid"]), killed

    for syncs in count():
        database, _ = survives(lambda: api.create(DATABASE, {}), syncs)
        spec = {"database": ref(database), "migrationSet": migration_set}
        application, killed = survives(lambda: api.create(application_form(), spec), syncs)
        assert application["observed"]["appliedEntries"] == entries(files)
        assert runs(api, database) == "bac"
        if not killed:
            break
    assert syncs > len(files)
