"""takod check names each kind of damage, and finds none in what a Host does by itself."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from lib.api import ref
from lib.backup import check, refusal, sql
from lib.changes import Change, occupy, one_slot, stall
from lib.host import Host
from lib.target import VAULT, WIDGET, Target

pytestmark = pytest.mark.sqlite


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A stopped Host's folder with Operations of most statuses, and the ids of its records."""
    target = Target(tmp_path_factory.mktemp("target"))
    host = Host(tmp_path_factory.mktemp("host"), one_slot(target, drainSeconds=0)).start()
    try:
        api = host.api
        api.user("read")
        parent = api.make(WIDGET, {}, name="parent")
        child = api.make(WIDGET, {"parent": ref(parent)}, name="child")
        api.entry(name="entry")
        api.wait(api.delete(api.entry()["uid"], 1))
        failing = target.script("failing", apply=["fail-partial"])
        api.wait(api.create(WIDGET, {"parts": [ref(parent)]}, name=failing), "failed")
        stall(api, target, Change.create(api, WIDGET, {}))
        occupy(api, target)
        queued = api.create(VAULT, {}, name="queued", privateInputs={"password": "p"}).ok()
        assert check(host.data) == []
    finally:
        host.close()
    return host.data, {"parent": parent["uid"], "child": child["uid"], "op": queued["id"],
                       "queued": queued["resourceUid"]}


@pytest.fixture
def data(sound, tmp_path):
    return shutil.copytree(sound[0], tmp_path / "data")


@pytest.mark.parametrize("damage, fault", [
    ("UPDATE spaces SET unfinished = 0", "Space default: its count of unfinished"),
    ("DELETE FROM resources WHERE name = 'queued'", "Operation {op}: its Resource is missing"),
    ("UPDATE resources SET last_operation = ''", "Operation {op}: it is unfinished, but"),
    ("UPDATE operations SET effect = 3", "Operation {op}: its status and its effect"),
    ("UPDATE operations SET due = 0", "Operation {op}: its place in the executor's queue"),
    ("UPDATE operations SET status = 5", "Operation {op}: it has ended, but still holds"),
    ("DELETE FROM operations", "Resource {queued}: its unfinished Operation is missing"),
    ("UPDATE operations SET generation = 7", "Resource {child}: it disagrees with its last"),
    ("UPDATE operations SET status = 5", "Resource {child}: it disagrees with its last"),
    ("UPDATE operations SET action = 2", "Resource {queued}: it disagrees with its last"),
    ("UPDATE operations SET resource_uid = 'r'", "Resource {child}: it disagrees with its last"),
    ("DELETE FROM spaces", "Resource {child}: its Space is missing"),
    ("DELETE FROM forms", "Resource {child}: its Form is missing"),
    ("UPDATE forms SET contract = '[]'", WIDGET + ": its recorded contract is damaged"),
    ("DELETE FROM links", "Resource {child}: a reference in its spec has no link"),
    ("DELETE FROM resources WHERE name = 'parent'", "Resource {child}: it has a link to"),
    ("DELETE FROM resources WHERE name = 'child'", "Resource {parent}: it has a link from"),
    ("UPDATE resources SET document = document || 'x'", "Resource {child}: its document is"),
    ("UPDATE resources SET generation = 2", "Resource {child}: its document is damaged"),
    ("UPDATE resources SET phase = -1", "Resource {child}: its document is damaged"),
    ("UPDATE resources SET spec_len = spec_len - 1", "Resource {child}: its document is damaged"),
    ("UPDATE resources SET observed_at = 7", "Resource {child}: its document is damaged"),
    ("UPDATE resources SET document = replace(document, '\"parent\":', '\"parent\";')",
     "Resource {child}: its document is damaged"),
    ("UPDATE resources SET seq = 7 WHERE name = 'queued'", "Resource {queued}: it cannot be found"),
    ("UPDATE resources SET spec_len = 9223372036854775807", "Resource {child}: it cannot be read"),
    ("UPDATE resources SET spec_len = -1", "Resource {child}: it cannot be read"),
    ("UPDATE resources SET document = '' WHERE name = 'child'", "Resource {child}: it cannot be"),
    ("DELETE FROM resources WHERE name = 'entry'", "Space default: it has an entry whose"),
    ("DELETE FROM spaces", "Space default: it is missing, but has grants"),
    ("DELETE FROM principals", "principal admin: it is missing, but has tokens"),
    ("ALTER TABLE entries DROP COLUMN owner", "tako.db: no such column: owner"),
])
def test_a_broken_rule_is_named(sound, data, damage, fault):
    sql(data / "tako.db", damage)
    faults = check(data)
    assert any(line.startswith(fault.format(**sound[1])) for line in faults), faults


def test_damaged_storage_is_named_and_left_as_it_is(data):
    store = data / "tako.db"
    with closing(sqlite3.connect(store)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'links_by_target'")
    with open(store, "r+b") as file:
        os.pwrite(file.fileno(), b"\xff" * 2048, (page - 1) * 2048)
    content = store.read_bytes()
    faults = check(data)
    assert faults and all(fault.startswith("tako.db: ") for fault in faults)
    assert store.read_bytes() == content

    os.truncate(store, len(content) // 2)
    assert "tako.db: database disk image is malformed" in refusal("check", data)


@pytest.mark.parametrize("name", ["seal", "compare"])
def test_a_wrong_or_missing_key_is_named(data, name):
    assert check(data) == []
    key = data / f"keys/{name}.key"
    key.write_bytes(bytes(32))
    assert [fault.split(". ")[0] for fault in check(data)] == [
        f"keys: {key} is not this store's key"]
    key.unlink()
    assert [fault.split(". ")[0] for fault in check(data)] == [f"keys: {key} is missing"]
    assert not key.exists()


def test_a_folder_without_a_store_is_not_given_one(tmp_path):
    assert f"{tmp_path}/tako.db" in refusal("check", tmp_path)
    assert os.listdir(tmp_path) == []
