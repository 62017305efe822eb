"""takod restore: the old Host may have gone on working, and the file or the disk may be bad."""

import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lib.api import unique
from lib.backup import backup, check, refusal, restored, sql
from lib.changes import (ACTIONS, Change, calls_of, check_widget_done, effects_of, occupy,
                         one_slot, resolve, stall, widget_change)
from lib.disk import Disk
from lib.host import BIN, Host, StartFailed, run
from lib.target import VAULT, WIDGET
from lib.waiting import PATIENCE

pytestmark = pytest.mark.sqlite


def verbs(target, change, op):
    return [call["verb"] for call in calls_of(target, change.name, op)]


@pytest.mark.parametrize("old_host", ["went on", "died"])
def test_unfinished_operations_are_reconciled_first(new_host, target, tmp_path, old_host):
    host = new_host(one_slot(target))
    api, secret = host.api, unique()
    widgets = [widget_change(api, action) for action in ACTIONS]
    vault = Change.create(api, VAULT, {}, privateInputs={"password": "p", "key": secret})
    allowed = widget_change(api, "create")
    ops = {allowed: stall(api, target, allowed, "unknown-before")}
    running = occupy(api, target)
    resolve(api, ops[allowed], "retry").ok()
    target.script(allowed.name, reconcile=[])
    ops |= {change: api.wait(change.send(api), "queued") for change in [*widgets, vault]}

    file = backup(host, tmp_path / "backup")
    if old_host == "went on":
        target.release(running)
        for op in ops.values():
            api.wait(op)
    host.kill()
    seen = {change: len(verbs(target, change, op)) for change, op in ops.items()}

    api = restored(new_host, file, host.config).start().api
    for change, op in ops.items():
        api.wait(op)
        assert verbs(target, change, op)[seen[change]:] == {
            "went on": ["reconcile"], "died": ["reconcile", "apply"]}[old_host]
        assert effects_of(target, change.name, op) == 1
    for change in widgets:
        check_widget_done(api, target, change, ops[change])
    api.until(api.resources(name=running)[0]["uid"], lambda found: found["phase"] == "idle")
    assert len(target.effects(running)) == 1
    api.wait(api.update(ops[vault]["resourceUid"], 1, {}))
    assert target.calls(vault.name)[-1]["privateInputs"] == {"key": secret}


def test_an_operation_that_waited_for_input_may_have_got_it(new_host, target, tmp_path):
    host = new_host(one_slot(target, privateInputSeconds=1))
    api, inputs = host.api, {"password": unique()}
    running = occupy(api, target)
    sent, unsent = changes = [Change.create(api, VAULT, {}, privateInputs=inputs) for _ in "ab"]
    ops = {change: change.send(api).ok() for change in changes}
    for op in ops.values():
        api.wait(op, "waiting_input")
    file = backup(host, tmp_path / "backup")
    target.release(running)
    host.config = one_slot(target)
    host.restart()
    api.wait(api.replenish(ops[sent]["id"], inputs))
    host.stop()

    api = restored(new_host, file, host.config).start().api
    api.wait(ops[sent])
    api.wait(ops[unsent], "waiting_input")
    api.wait(api.replenish(ops[unsent]["id"], inputs))
    assert verbs(target, sent, ops[sent]) == ["apply", "reconcile"]
    assert verbs(target, unsent, ops[unsent]) == ["reconcile", "apply"]


def test_fences_rise_across_any_restores(host, new_host, target, tmp_path):
    widget = host.api.make(WIDGET, {})

    def go_on(host):
        for _ in range(2):
            host.api.wait(host.api.update(widget["uid"], host.api.get(widget["uid"])["generation"],
                                          {}))
        host.stop()
        return host

    def restore(file):
        return go_on(restored(new_host, file, host.config).start())

    first = backup(host, tmp_path / "first")
    go_on(host)
    second = backup(restore(first), tmp_path / "second")
    restore(second)
    last = restore(first)
    # As if the clock had been set back by years since that restore.
    sql(last.data / "tako.db", f"UPDATE meta SET value = {2 ** 52} WHERE name = 'least fence'")
    restore(backup(go_on(last.start()), tmp_path / "third"))

    fences = [call["operation"]["fence"] for call in target.calls(widget["name"], "apply")]
    assert len(fences) == 13 and fences == sorted(set(fences))
    assert 2 ** 52 + 2 ** 32 <= fences[-2] < 2 ** 52 + 2 ** 33


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host")).start()
    try:
        host.api.entry("to be damaged")
        return backup(host, host.folder / "backup")
    finally:
        host.close()


def test_each_restore_is_another_store_to_a_journal(new_host, file):
    with closing(sqlite3.connect(file)) as db:
        [(old,)] = db.execute("SELECT value FROM meta WHERE name = 'host'")
    hosts = [restored(new_host, file).start() for _ in range(2)]
    ids = [host.api.ext("GET", "/whoami").ok()["host"] for host in hosts]
    assert len({old, *ids}) == 3
    assert hosts[0].restart().api.ext("GET", "/whoami").ok()["host"] == ids[0]


def test_a_used_folder_is_left_alone(shared_host, file, tmp_path):
    assert "is not empty" in refusal("restore", shared_host.data, file)
    (tmp_path / ".notes").write_text("mine")
    assert ".notes" in refusal("restore", tmp_path, file)
    assert "Not a directory" in refusal("restore", tmp_path / ".notes", file)
    assert os.listdir(tmp_path) == [".notes"]

    (tmp_path / ".notes").unlink()
    (tmp_path / "lost+found").mkdir()
    assert run("takod", "restore", "--data", tmp_path, file).returncode == 0
    assert check(tmp_path) == []


def test_a_bad_file_is_refused_by_name(shared_host, file, tmp_path):
    whole, bad, data = file.read_bytes(), tmp_path / "bad", tmp_path / "data"

    def refused(cause):
        message = refusal("restore", data, bad)
        assert str(bad) in message and cause in message
        assert not data.exists()

    refused("No such file")
    for content, cause in [
        (b"", "not a backup"), (b"notes\n" * 100, "not a backup"), (whole[:100], "cut short"),
        (whole[:len(whole) // 2], "cut short"), (whole[:-1], "cut short"),
        (whole.replace(b"to be damaged", b"to be dameged"), "checksum"),
        (whole.replace(b"PRIVATE KEY", b"PRIVATE KEX"), "checksum"),
        (whole[:-4096] + bytes(4096), "damaged"),
    ]:
        bad.write_bytes(content)
        refused(cause)
    for script, cause in [("UPDATE backup SET version = 2", "newer"),
                          ("DELETE FROM sqlar WHERE name = 'admin.token'", "checksum"),
                          ("DROP INDEX links_by_target", "checksum"),
                          ("PRAGMA user_version = 0", "checksum"),
                          ("DROP TABLE checksum", "damaged")]:
        bad.write_bytes(whole)
        sql(bad, script)
        refused(cause)
    assert "not a backup" in refusal("restore", data, shared_host.data / "tako.db")


def test_a_flipped_bit_is_refused_or_changes_nothing(file, tmp_path):
    def dump(path):
        with closing(sqlite3.connect(path)) as db:
            return list(db.iterdump())

    whole, chance, refusals = file.read_bytes(), random.Random(1), 0
    for at in chance.sample([at for at, byte in enumerate(whole) if byte], 25):
        bad, data = tmp_path / f"{at}.bad", tmp_path / str(at)
        bad.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1:])
        result = run("takod", "restore", "--data", data, bad, errors="replace")
        if result.returncode == 0:
            assert dump(bad) == dump(file) and check(data) == []
        else:
            assert result.returncode == 1 and str(bad) in result.stderr and not data.exists()
            refusals += 1
    assert refusals > 12


def test_a_backup_that_was_merely_copied_does_not_start(new_host, file):
    host = restored(new_host, file)
    shutil.copy(file, host.data / "tako.db")
    with pytest.raises(StartFailed, match="tako.db"):
        host.start()


def test_no_moment_of_a_restore_leaves_half_a_host(new_host, file, tmp_path):
    place = new_host(start=False)
    disk, states = Disk(place), {}
    with disk.being("slow"):
        process = subprocess.Popen([BIN / "takod", "restore", "--data", place.data, file],
                                   env=place.env)
        for _ in disk.syncs(until=lambda: process.poll() is not None):
            names = tuple(sorted(place.data.rglob("*")))
            if names not in states:
                states[names] = shutil.copytree(place.data, tmp_path / str(len(states)))
    assert process.wait(PATIENCE) == 0

    *partial, whole = states.values()
    assert len(partial) > 8 and check(whole) == []
    for data in partial:
        assert "did not finish" in refusal("--listen=127.0.0.1:0", data)
    assert "did not finish" in refusal("check", partial[-1])
    assert "did not finish" in refusal("backup", partial[-1], tmp_path / "backup")
    assert run("takod", "restore", "--data", partial[-2], file).returncode == 0
    assert check(partial[-2]) == []


@pytest.mark.parametrize("fault", ["full", "broken"])
def test_a_restore_can_be_repeated_once_the_disk_works(new_host, file, fault):
    host = new_host(start=False)
    with Disk(host).being(fault):
        assert str(host.data) in refusal("restore", host.data, file, env=host.env)
    with pytest.raises(StartFailed, match="did not finish"):
        host.start()
    assert run("takod", "restore", "--data", host.data, file).returncode == 0
    assert len(host.start().api.resources()) == 1
