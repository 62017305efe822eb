"""takod migrate: a Host moves from SQLite to PostgreSQL, and no client can tell."""

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.backup import migrate, refusal, sql
from lib.changes import (Change, calls_of, check_widget_done, one_slot, read_snapshot, signature,
                         snapshots, stall, widget_change)
from lib.contract import EXTENSION, V2
from lib.target import VAULT, WIDGET
from lib.waiting import together

INPUTS = {"password": "a secret", "key": "a kept one"}


@pytest.fixture
def cluster(new_cluster, target):
    return new_cluster(one_slot(target))


@pytest.fixture
def host(cluster):
    """The cluster's first node, still on SQLite."""
    host = cluster.add()
    host.store = host.database = None
    return host.start()


def refused(host, url):
    message = refusal("migrate", host.data, "--store", url)
    assert (host.data / "tako.db").exists() and not (host.data / "tako.db.migrated").exists()
    return message


def everything(host):
    paths = [V2 + "/resources", *(EXTENSION + path for path in (
        "/operations", "/spaces", "/principals", "/principals/admin/tokens"))]
    return (host.api.ext("GET", "/whoami").ok(), [host.api.items(path) for path in paths],
            {name: read_snapshot(host, name) for name in snapshots(host)})


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_everything_is_kept(cluster, host, database, target, ending):
    api = host.api.new_space()
    user = api.user("read")
    revoked = api.new_token(user.principal)
    api.ext("DELETE", f"/principals/{user.principal}/tokens/{revoked['id']}").ok()
    source = api.make(ENTRY, {"key": "\\x00\t'é", "value": "welcome"})
    spec = {"source": ref(source), "signed": True}
    greeting = api.make(GREETING, spec, privateInputs={"signingKey": "sesame"})
    changes = [Change.create(api, VAULT, {"value": "\0\\N\n😀" * 9999}, privateInputs=INPUTS),
               Change.create(api, WIDGET, {}, name=target.script(unique(), apply=["fail-partial"])),
               Change.update(greeting, {**spec, "prefix": "Hi "}), Change.delete(api.entry())]
    ops = [api.wait(change.send(api), "succeeded", "failed") for change in changes]
    cursor = api.v2("GET", "/resources", query={"space": api.space, "limit": 1}).ok()["nextCursor"]
    before = everything(host)

    getattr(host, ending)()
    assert everything(migrate(host, database)) == before
    cluster.add().start()
    api, user = cluster.spread(api)[1], cluster.spread(user)[1]
    assert [change.send(api).ok() for change in changes] == ops
    assert api.resources(cursor=cursor) == user.resources()[1:]
    user.but(token=revoked["token"]).v2("GET", "/resources").refused("unauthenticated")
    api.v2("GET", f"/resources/{changes[-1].uid}").refused("gone")
    api.delete(source["uid"], 1).refused("dependency_conflict")
    api.create(WIDGET, {}, name=source["name"]).refused("name_conflict")
    assert api.create(ENTRY, source["spec"]).ok()["error"]["code"] == "key_conflict"

    api.wait(api.update(greeting["uid"], 2, {**spec, "prefix": "Oh "}))
    assert api.get(greeting["uid"])["output"]["signature"] == signature("sesame", "Oh welcome")
    api.wait(api.update(ops[0]["resourceUid"], 1, {}))
    call = target.calls(changes[0].name, "apply")[-1]
    assert (call["privateInputs"], call["state"]) == ({"key": INPUTS["key"]}, {"generation": 1})


def test_unfinished_operations_finish_once(host, database, target):
    api = host.api
    doubtful, running, queued = changes = [widget_change(api, "update") for _ in range(3)]
    secret = Change.create(api, VAULT, {}, privateInputs=INPUTS)
    ops = [stall(api, target, doubtful)]
    target.script(running.name, apply=["pause-after"])
    ops.append(running.send(api).ok())
    target.wait_paused(running.name)
    ops += [change.send(api).ok() for change in (queued, secret)]

    host.kill()
    target.release_all()
    migrate(host, database)
    for change, op in zip(changes, ops):
        check_widget_done(api, target, change, op)
        assert len(calls_of(target, change.name, op, "apply")) == 1
    api.wait(ops[3])
    assert [call["privateInputs"] for call in target.calls(secret.name, "apply")] == [INPUTS]


def test_a_store_of_many_rows_is_copied_whole(host, database):
    together(*[lambda: [host.api.create(ENTRY, {"key": unique(), "value": "v" * 2000}).ok()
                        for _ in range(150)]] * 8)
    before = everything(host)
    host.stop()
    assert everything(migrate(host, database)) == before


def test_the_old_store_is_set_aside_and_never_served_again(host, database):
    host.stop()
    migrate(host, database).stop()
    host.store = None
    assert (host.data / "tako.db.migrated").exists()
    assert "--store" in host.refusal()
    assert refusal("migrate", host.data, "--store", database.url)
    assert not (host.data / "tako.db").exists()


def test_a_folder_with_a_store_does_not_start_on_another(host, database):
    entry = host.api.entry()
    host.stop()
    host.store = database.url
    assert "migrate" in host.refusal()
    assert migrate(host, database).api.get(entry["uid"]) == entry


def test_a_running_host_is_not_migrated(host, database):
    assert "another takod" in refused(host, database.url)
    assert database.rows() == {}
    host.api.entry()


def test_a_used_database_is_refused_and_both_stores_stay(host, new_cluster, database):
    [owner] = new_cluster().start(1).nodes
    entry = host.api.entry()
    host.stop()
    owner.stop()
    before = database.dump()
    assert refused(host, database.url)
    assert database.dump() == before
    assert host.start().api.resources() == [entry]


def test_the_copy_needs_no_vacuum_before_its_indexes_serve_alone(host, database):
    host.api.entry()
    host.stop()
    migrate(host, database)
    assert database.query("SELECT relpages, relallvisible FROM pg_class"
                          " WHERE relname = 'entries'") == [["1", "1"]]


def test_rows_without_a_host_are_not_overwritten_either(host, new_cluster, database):
    [owner] = new_cluster().start(1).nodes
    host.stop()
    owner.stop()
    database.query("DELETE FROM tako.meta")
    before = database.dump()
    assert "already holds a store" in refused(host, database.url)
    assert database.dump() == before


def test_a_row_that_the_server_refuses_leaves_the_database_empty(host, database):
    entry = host.api.entry()
    host.stop()
    sql(host.data / "tako.db", "UPDATE operations SET message = CAST(x'ff' AS TEXT)")
    assert "invalid byte sequence" in refused(host, database.url)
    sql(host.data / "tako.db", "UPDATE operations SET message = NULL")
    assert migrate(host, database).api.resources() == [entry]


@pytest.mark.parametrize("commits", [0, 1], ids=["before the commit", "after it"])
def test_a_migration_whose_connection_breaks_loses_nothing(host, database, new_link, commits):
    entry = host.api.entry()
    host.stop()
    new_link(host).cut(at=entry["name"], commits=commits)
    assert refused(host, host.store)
    if commits:
        database.query("DROP SCHEMA tako CASCADE")
    assert migrate(host, database).api.resources() == [entry]


def test_a_mistyped_folder_is_refused(database, tmp_path):
    assert "typo" in refusal("migrate", tmp_path / "typo", "--store", database.url)
    assert database.rows() == {}
