"""Applications' data in `takod backup`, `restore` and `check`."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

from lib.actors import Stage
from lib.api import ref
from lib.apps import (ASSETS, BUCKET, DATABASE, KV, MIGRATION_SETS, App, Site, artifact, bind, edge,
                      upload)
from lib.artifacts import blob, digest, fresh, missing, remove
from lib.backup import backup, check, migrate, restored, slow_backup
from lib.data import QUICK_SWEEP, call
from lib.host import run
from lib.origin import Origin
from lib.sql import make_database, select
from lib.waiting import PATIENCE, eventually

NOTES = """
export default {
  async fetch(request, env) {
    const key = new URL(request.url).pathname.slice(1);
    if (request.method === "PUT") {
      const bytes = await request.arrayBuffer();
      await env.KV.put(key, bytes);
      await env.FILES.put(key, bytes);
      await env.DB.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [key, bytes.byteLength]);
      return new Response();
    }
    const hash = async (bytes) => [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))]
      .map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const object = await new Response((await env.FILES.get(key)).body).arrayBuffer();
    const { rows } = await env.DB.query("SELECT size FROM notes WHERE key = ?", [key]);
    return Response.json([await hash(await env.KV.get(key)), await hash(object), rows[0].size,
      env.SECRET]);
  },
};
"""


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_a_restored_host_serves_the_same_app_and_data(new_host):
    host = new_host()
    api = host.api
    database = api.make(DATABASE, {})
    schema = api.make(MIGRATION_SETS[2], artifact(
        api, {"1.sql": "CREATE TABLE notes (key TEXT PRIMARY KEY, size INTEGER)"}))
    api.make(edge("SQLiteMigrationApplication", "0.4.0"),
             {"database": ref(database), "migrationSet": ref(schema)})
    app = App(api).deploy(NOTES, files={"a.html": "page", "empty": ""}, secrets={"SECRET": "hush"},
                          kvBindings=bind(KV=api.make(KV, {})), sqliteBindings=bind(DB=database),
                          bucketBindings=bind(FILES=api.make(BUCKET, {})))
    notes = {f"/{size}": random.Random(size).randbytes(size)
             for size in (0, 100, 1 << 20, (2 << 20) + 1)}
    for path, content in notes.items():
        assert app.fetch(path, "PUT", content).status == 200

    copy = restored(new_host, backup(host, host.folder / "backup"))
    assert check(copy.data) == []
    assert not [path for path in copy.data.rglob("*.db") if path.stat().st_mode & 0o077]
    copy = migrate(copy, copy.database) if copy.database else copy.start()
    site = Site(copy.api, app.site.hostname)
    assert (site.fetch("/a.html").text, site.fetch("/empty").status) == ("page", 200)
    for path, content in notes.items():
        assert site.fetch(path).json() == [digest(content), digest(content), len(content), "hush"]
    assert site.fetch("/new", "PUT", b"more").status == 200


def test_blobs_are_those_of_the_moment_that_the_store_was_copied(new_host, tmp_path):
    with Origin(tmp_path / "ca.pem") as origin:
        host = new_host({"artifacts": {"origins": [origin.url], "caFile": str(origin.ca)},
                         **QUICK_SWEEP})
        api, deleted, uploaded, late = host.api, fresh(), fresh(), fresh()
        bundle = api.make(ASSETS, origin.assets(origin.serve(deleted)))
    app = App(api).deploy("""export default { async fetch(request, env) {
        if (request.method === "PUT") await env.FILES.put("a", await request.arrayBuffer());
        return new Response((await env.FILES.get("a")).body);
    } }""", bucketBindings=bind(FILES=api.make(BUCKET, {})))
    old, new = os.urandom(100000), os.urandom(100000)
    assert app.fetch("/", "PUT", old).body == old
    (part,) = (host.data / "blobs/parts").iterdir()
    upload(api, uploaded)

    file, disk, start = slow_backup(host, new_host)
    with disk.being("slow"):
        process = start(file)
        eventually(disk.held, "the copy of the store")
        assert app.fetch("/", "PUT", new).body == new
        remove(api, bundle)
        upload(api, late)
        api.make(DATABASE, {})
        if not host.store:  # on PostgreSQL, removals wait for the backup
            eventually(lambda: not blob(host, deleted).exists() and not part.exists())
    assert process.wait(PATIENCE) == 0
    assert files(host.data / "blobs/.removed") == set()
    assert os.listdir(file.parent) == [file.name]

    copy = restored(new_host, file)
    assert not blob(copy, late).exists() and not files(copy.data / "databases")
    assert blob(copy, deleted).read_bytes() == deleted
    assert missing(copy.start().api, deleted, uploaded, late) == [late]
    assert Site(copy.api, app.site.hostname).fetch().body == old


def test_a_backup_syncs_no_more_often_for_having_more_databases(new_host):
    host = new_host()
    file, disk, start = slow_backup(host, new_host)

    def syncs():
        with disk.being("slow"):
            process = start(file)
            count = sum(1 for _ in disk.syncs(lambda: process.poll() is not None))
        assert process.returncode == 0
        return count

    alone = syncs()
    for _ in range(3):
        host.api.make(DATABASE, {})
    assert syncs() == alone > 0


def test_damage_is_named_and_costs_a_backup_nothing_else(new_host):
    host = new_host()
    api, lost, cut, changed, sound = host.api, fresh(), fresh(), fresh(), fresh()
    api.make(ASSETS, artifact(api, {"a": lost, "b": cut, "c": changed, "d": sound}))
    broken, whole = (f"databases/{api.make(DATABASE, {})['uid']}.db" for _ in range(2))
    call(api, api.make(BUCKET, {}), "put", bytes(100000), key="a").ok()
    (part,) = files(host.data / "blobs/parts")
    upload(api, b"unused")
    host.stop()
    blob(host, b"unused").unlink()
    assert check(host.data, *host.place[2:]) == []
    file = backup(host, host.folder / "backup")
    complete = file.read_bytes()

    blob(host, lost).unlink()
    (host.data / "blobs/parts" / part).unlink()
    blob(host, cut).write_bytes(cut[1:])
    blob(host, changed).write_bytes(changed[::-1])
    (host.data / broken).write_bytes(b"not a database" * 1000)
    faults = dict(line.split(": ", 1) for line in check(host.data, *host.place[2:]))
    assert "not a database" in faults.pop(broken)
    assert "no longer has that digest" in faults.pop(f"blobs/artifacts/{digest(changed)}")
    assert faults == {f"blobs/artifacts/{digest(lost)}": "it is missing",
                      f"blobs/parts/{part}": "it is missing",
                      f"blobs/artifacts/{digest(cut)}": "it has 31 bytes, and should have 32"}

    result = run("takod", "backup", *host.place, file)
    [rest] = host.folder.glob("backup.incomplete-*")
    assert result.returncode == 1
    assert f"wrote {rest} instead of {file}, since it lacks the 5 items above" in result.stderr
    assert file.read_bytes() == complete and rest.stat().st_mode & 0o777 == 0o600
    copy = restored(new_host, rest)
    assert blob(copy, sound).read_bytes() == sound
    with closing(sqlite3.connect(copy.data / whole)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_lost_or_damaged_database_never_replaces_its_last_backup(new_host):
    host = new_host()
    lost, emptied, torn = (f"databases/{host.api.make(DATABASE, {})['uid']}.db" for _ in range(3))
    actors = f"actors/{Stage(host.api, '').namespace['uid']}"
    host.stop()
    file = backup(host, host.folder / "backup")
    complete = file.read_bytes()

    (host.data / lost).unlink()
    (host.data / emptied).write_bytes(b"")
    with open(host.data / torn, "r+b") as damaged:
        damaged.seek(-4096, os.SEEK_END)
        damaged.write(b"\xff" * 4096)
    shutil.rmtree(host.data / actors)
    faults = dict(line.split(": ", 1) for line in check(host.data, *host.place[2:]))
    assert faults.keys() == {lost, emptied, torn, f"{actors}/namespace.db"}
    assert faults[lost] == "it is missing"
    assert "put back the whole folder" in faults[f"{actors}/namespace.db"]

    result = run("takod", "backup", *host.place, file)
    assert {line.split(": ")[0] for line in result.stdout.splitlines()} == faults.keys()
    assert result.returncode == 1 and file.read_bytes() == complete


def test_a_database_that_is_put_back_takes_no_log_of_the_lost_one(new_host):
    host = new_host()
    database = make_database(host.api, "CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    name = f"databases/{database['uid']}.db"
    copy = restored(new_host, backup(host, host.folder / "backup"))
    call(host.api, database, "execute", sql="UPDATE t SET a = 2").ok()
    host.kill()

    shutil.copy(copy.data / name, host.data / name)
    [fault] = check(host.data, *host.place[2:])
    assert f"{name}-wal is left from the file that this one replaced" in fault
    assert call(host.start().api, database, "query", sql="SELECT a FROM t").status == 503
    for ending in "-wal", "-shm":
        (host.data / (name + ending)).unlink()
    assert select(host.api, database, "SELECT a FROM t") == [1]
    call(host.api, database, "execute", sql="UPDATE t SET a = 3").ok()
    assert check(host.data, *host.place[2:]) == []
    assert select(host.restart(kill=True).api, database, "SELECT a FROM t") == [3]


def test_no_schema_spoils_a_check_or_a_backup(new_host):
    host = new_host()
    database = make_database(host.api, """
        CREATE TABLE pages (a CHECK (random() % 2 = 0)); CREATE VIEW dbstat AS SELECT 1;
        WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 200)
          INSERT OR IGNORE INTO pages SELECT 'no JSON' FROM n""")
    one_row = "CREATE TABLE t (c0); INSERT INTO t VALUES ('no JSON');"
    schemas = [
        one_row + "ALTER TABLE t ADD COLUMN b INT AS (json_extract(c0, '$.b'));"
                  "CREATE TABLE pragma_table_xinfo (hidden)",
        one_row + "".join(f"ALTER TABLE t ADD COLUMN c{n + 1} INT AS (c{n} + c{n});"
                          for n in range(60)),
        "CREATE TABLE t (a INT) STRICT; INSERT INTO t VALUES (1);"
        "ALTER TABLE t ADD COLUMN b TEXT DEFAULT x'00'",
        """CREATE TABLE t (a); CREATE VIRTUAL TABLE f USING fts5(a, content=t);
           WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
             INSERT INTO t SELECT 0 FROM n;"""
        + "".join(f"ALTER TABLE t ADD COLUMN c{n} INT DEFAULT 1;" for n in range(50)),
    ]
    for schema in schemas:
        make_database(host.api, schema)
    assert check(host.data, *host.place[2:]) == []
    copy = restored(new_host, backup(host, host.folder / "backup"))
    assert len(files(copy.data / "databases")) == 1 + len(schemas)
    assert select(copy.start().api, database, "SELECT count(*) > 0 FROM pages") == [1]


def test_check_finds_damage_that_only_the_whole_file_shows(new_host):
    def make(columns, damage):
        database = make_database(host.api, f"""
            CREATE TABLE a ({columns}); CREATE TABLE b (x); CREATE TABLE gone (x); DROP TABLE gone;
            INSERT INTO a (x) VALUES ('first row'), ('other row')""")
        return f"databases/{database['uid']}.db", damage

    def in_catalog(change):
        def damage(path):
            with closing(sqlite3.connect(path)) as database:
                database.executescript(f"PRAGMA writable_schema = ON; {change} WHERE name = 'b'")
        return damage

    def in_free_list(path):
        path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)

    def in_order(path):
        path.write_bytes(path.read_bytes().replace(b"\x01\x02\x1ffirst", b"\x09\x02\x1ffirst"))

    host = new_host()
    kinds = [in_catalog("DELETE FROM sqlite_master"), in_free_list,
             in_catalog("UPDATE sqlite_master SET rootpage = rootpage - 1")]
    cases = dict([make("x", in_order),
                  *(make(columns, it) for columns in ("x", "x, y AS (x)") for it in kinds)])
    assert check(host.data, *host.place[2:]) == []
    host.stop()
    for name, damage in cases.items():
        damage(host.data / name)
    assert {line.split(": ")[0] for line in check(host.data, *host.place[2:])} == cases.keys()


def test_a_database_that_is_deleted_during_a_backup_is_not_lost(new_host):
    host = new_host()
    database = host.api.make(DATABASE, {})
    file, disk, start = slow_backup(host, new_host)
    with disk.being("slow"):
        process = start(file)
        eventually(disk.held, "the copy of the store")
        remove(host.api, database)
    assert process.wait(PATIENCE) == 0


def test_a_database_is_copied_between_two_of_its_transactions(new_host):
    """The file is laid out as an Actor's, and this test is its writer."""
    host = new_host()
    owner = host.api.make(DATABASE, {})["uid"]
    name = f"actors/{owner}/one.db"
    (host.data / name).parent.mkdir(parents=True)
    shutil.copy(host.data / f"databases/{owner}.db", host.data / name)
    with closing(sqlite3.connect(host.data / name, isolation_level=None)) as database:
        database.executescript("""PRAGMA journal_mode = WAL; CREATE TABLE t (a);
            INSERT INTO t VALUES ('committed'); PRAGMA cache_size = 1;
            BEGIN; INSERT INTO t VALUES (zeroblob(1000000));""")
        copy = restored(new_host, backup(host, host.folder / "backup"))
    assert files(copy.data / "actors") == {f"{owner}/one.db", f"{owner}/made-one"}
    with closing(sqlite3.connect(copy.data / name)) as database:
        assert database.execute("SELECT a FROM t").fetchall() == [("committed",)]


def test_an_actor_whose_store_is_lost_is_named_and_does_not_start_empty(new_host):
    host = new_host()
    stage = Stage(host.api, """acts.count = ({ storage }) => outcome(async () => {
      await storage.execute("CREATE TABLE IF NOT EXISTS t (a)");
      return (await storage.execute("INSERT INTO t VALUES (1) RETURNING rowid AS n")).rows[0].n;
    });""")
    assert stage.act("lost", "count") == 1
    [store] = host.data.glob("actors/*/" + "?" * 64 + ".db")
    name = str(store.relative_to(host.data))
    assert stage.act("sound", "count") == 1
    host.stop()
    copy = restored(new_host, backup(host, host.folder / "backup"))
    for data, options in [(host.data, host.place[2:]), (copy.data, [])]:
        (data / name).unlink()
        assert check(data, *options) == [f"{name}: it is missing"]
    result = run("takod", "backup", *host.place, host.folder / "backup")
    assert (result.returncode, result.stdout) == (1, f"{name}: it is missing\n")
    [partial] = host.folder.glob("backup.incomplete-*")
    result = run("takod", "restore", "--data", host.folder / "again", partial)
    assert result.returncode == 0 and f"incomplete. It lacks:\n  {name}\n" in result.stdout
    assert check(host.folder / "again") == [f"{name}: it is missing"]

    host.start()
    assert [stage.act(actor, "count") for actor in ("lost", "sound")] == ["backend_unavailable", 2]
    assert f"{name} is lost" in host.log
    store.with_name(f"made-{store.stem}").unlink()
    assert stage.act("lost", "count") == 1
