"""Finished Operations go after the replay window, and no promise is broken on the way."""

import sqlite3
import time
from contextlib import closing

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import Change, occupy, one_slot, resolve, stall, widget_change
from lib.contract import seconds
from lib.target import VAULT
from lib.waiting import eventually, together

WINDOW = 1


@pytest.fixture
def host(new_host, target):
    return new_host(one_slot(target, replayWindowSeconds=WINDOW))


def entry_create(api):
    return Change.create(api, ENTRY, {"key": unique(), "value": "v"})


def wait_expired(api, op):
    eventually(lambda: api.v2("GET", f"/operations/{op['id']}").code == "not_found", op)
    assert time.time() >= seconds(op["retainUntil"])


def outlast_window(api):
    """Returns once the Host has removed an Operation that is younger than all before."""
    wait_expired(api, entry_create(api).send(api).ok())


def test_a_finished_operation_and_its_key_go_but_its_resource_stays(host):
    api = host.api
    change = entry_create(api)
    op = change.send(api).ok()
    assert seconds(op["retainUntil"]) >= seconds(op["updatedAt"]) + WINDOW

    wait_expired(api, op)
    assert api.get(op["resourceUid"])["lastOperation"] == op["id"]
    change.send(api).refused("name_conflict")
    assert api.update(op["resourceUid"], 1, change.body["spec"], key=change.key).status == 200


def test_a_deleted_resource_is_gone_and_then_unknown(host):
    api = host.api
    uid = entry_create(api).send(api).ok()["resourceUid"]
    op = api.delete(uid, 1).ok()

    def forgotten():
        code = api.v2("GET", f"/resources/{uid}").code
        assert code in ("gone", "not_found")
        return code == "not_found"

    eventually(forgotten)
    assert time.time() >= seconds(op["retainUntil"])
    api.delete(uid, 2).refused("not_found")


def test_unfinished_operations_stay_and_get_a_whole_window_when_they_end(host, target):
    api = host.api
    doubtful, queued = widget_change(api, "create"), widget_change(api, "create")
    ops = [stall(api, target, doubtful)]
    occupy(api, target)
    ops.append(queued.send(api).ok())

    outlast_window(api)
    assert [change.send(api).ok()["id"] for change in (doubtful, queued)] == [o["id"] for o in ops]
    now = time.time()
    ended = resolve(api, ops[0], "succeeded").ok()
    assert seconds(ended["retainUntil"]) >= now + WINDOW - 0.001
    wait_expired(api, ended)


def test_a_lower_window_keeps_earlier_promises(new_host, target):
    host = new_host(one_slot(target, replayWindowSeconds=3600))
    api = host.api
    finished, deleted = entry_create(api), Change.delete(api.entry())
    doubtful = widget_change(api, "create")
    ops = [finished.send(api).ok(), deleted.send(api).ok(), stall(api, target, doubtful)]

    host.config["limits"]["replayWindowSeconds"] = WINDOW
    host.restart()
    resolve(api, ops[2], "succeeded").ok()
    outlast_window(api)
    for change, op in zip([finished, deleted, doubtful], ops):
        again = change.send(api).ok()
        assert again["id"] == op["id"]
        assert seconds(again["retainUntil"]) >= seconds(op["createdAt"]) + 3600
    api.v2("GET", f"/resources/{deleted.uid}").refused("gone")


def test_what_fell_due_while_the_host_was_down_goes_after_its_start(host):
    op = entry_create(host.api).send(host.api).ok()
    host.kill()
    time.sleep(WINDOW)
    wait_expired(host.start().api, op)


def usage(host):
    """The store's rows and SQLite's pages for them, and the files in the data folder."""
    files = sum(path.is_file() for path in host.data.rglob("*"))
    if host.database:
        return host.database.rows(), 0, files
    with closing(sqlite3.connect(f"{(host.data / 'tako.db').as_uri()}?mode=ro", uri=True)) as db:
        def number(query):
            return db.execute(query).fetchone()[0]

        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        rows = {table: number(f'SELECT count(*) FROM "{table}"') for table, in tables}
        pages = number("PRAGMA page_count") - number("PRAGMA freelist_count")
    return rows, pages, files


def test_churn_leaves_nothing_behind(host):
    api = host.api

    def make(form, spec, **fields):
        uid = api.create(form, spec, **fields).ok()["resourceUid"]
        return api.until(uid, lambda resource: resource["phase"] == "idle")

    def remove(resource):
        api.delete(resource["uid"], 1).ok()
        eventually(lambda: api.v2("GET", f"/resources/{resource['uid']}").code)

    def churn(times):
        remove(make(VAULT, {}, privateInputs={"password": "a secret", "key": "a kept one"}))
        for _ in range(times):
            entry = make(ENTRY, {"key": unique(), "value": "v" * 4096})
            remove(make(GREETING, {"source": ref(entry), "signed": True},
                        privateInputs={"signingKey": "sesame"}))
            remove(entry)

    def settled_usage():
        last = api.delete(make(ENTRY, {"key": "last", "value": ""})["uid"], 1).ok()
        wait_expired(api, last)
        return usage(host)

    churn(1)
    rows, pages, files = settled_usage()
    together(*[lambda: churn(15)] * 4)
    rows_after, pages_after, files_after = settled_usage()
    assert (rows_after, files_after) == (rows, files)
    assert pages_after <= pages + 2
