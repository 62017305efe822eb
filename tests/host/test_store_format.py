"""A store that this takod cannot use is refused by name, and left as it was."""

import os
import sqlite3
from contextlib import closing

import pytest

from lib.backup import refusal

pytestmark = pytest.mark.sqlite


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(statement).fetchall()


def check_refused(host, *hints):
    store = host.data / "tako.db"
    content = store.read_bytes()
    message = host.refusal()
    assert all(hint in message for hint in ("tako.db", *hints)), message
    assert store.read_bytes() == content


def test_a_newer_format_is_refused(new_host):
    host = new_host()
    entry = host.api.entry()
    host.stop()
    store = host.data / "tako.db"
    [(version,)] = execute(store, "PRAGMA user_version")
    assert version >= 1
    assert execute(store, "PRAGMA journal_mode") == [("wal",)]

    execute(store, f"PRAGMA user_version = {version + 1}")
    check_refused(host, "newer")
    execute(store, f"PRAGMA user_version = {version}")
    assert host.start().api.get(entry["uid"]) == entry


@pytest.mark.parametrize("kind, name", [
    ("table", "meta"), ("table", "timers"), ("index", "items_by_key"), ("index", "timers_taken")])
def test_a_store_that_lacks_a_part_of_its_format_is_refused(new_host, tmp_path, kind, name):
    host = new_host()
    host.stop()
    execute(host.data / "tako.db", f"DROP {kind} {name}")
    check_refused(host, f"lacks the {kind} {name} of store format 1", "tako export")
    assert f"lacks the {kind} {name}" in refusal("backup", host.data, tmp_path / "backup")


def test_an_operators_own_table_and_index_do_no_harm(new_host):
    host = new_host()
    entry = host.api.entry()
    host.stop()
    execute(host.data / "tako.db", "CREATE TABLE notes (text)")
    execute(host.data / "tako.db", "CREATE INDEX mine ON resources (fence)")
    assert host.start().api.get(entry["uid"]) == entry


def test_a_file_that_is_no_database_is_refused(new_host):
    host = new_host(start=False)
    host.data.mkdir(0o700)
    (host.data / "tako.db").write_text("Notes that someone saved under the wrong name.\n" * 200)
    check_refused(host, "not a database")


@pytest.mark.parametrize("version", [0, 1])
def test_another_programs_database_is_refused(new_host, version):
    host = new_host(start=False)
    host.data.mkdir(0o700)
    execute(host.data / "tako.db", "CREATE TABLE recipes (name)")
    execute(host.data / "tako.db", f"PRAGMA user_version = {version}")
    check_refused(host)


def test_a_store_that_was_cut_short_is_refused(new_host):
    host = new_host()
    host.api.entry()
    host.stop()
    store = host.data / "tako.db"
    os.truncate(store, store.stat().st_size // 2)
    check_refused(host)


def test_a_damaged_resource_is_an_internal_error_and_spoils_no_other(new_host):
    host = new_host()
    damaged, sound = host.api.entry(), host.api.entry()
    host.stop()
    with closing(sqlite3.connect(host.data / "tako.db")) as db, db:
        db.execute("UPDATE resources SET document = x'7b' WHERE uid = ?", [damaged["uid"]])

    api = host.start().api
    api.update(damaged["uid"], 1, damaged["spec"]).refused("internal_error")
    assert "a stored Resource is cut short" in host.log
    assert api.update(sound["uid"], 1, sound["spec"]).ok()["status"] == "succeeded"
    assert api.request("GET", "/readyz").status == 200
