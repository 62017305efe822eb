"""takod backup: what it holds, and what it does to the place it writes to."""

import os
import resource
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.backup import backup, check, refusal, restored, slow_backup, sql
from lib.changes import Change, signature, snapshots
from lib.host import BIN, run
from lib.target import VAULT, WIDGET
from lib.waiting import PATIENCE, eventually

pytestmark = pytest.mark.sqlite


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def greet(api, entry, **fields):
    return api.make(GREETING, {"source": ref(entry), "signed": bool(fields)}, **fields)


def test_a_backup_under_load_holds_every_change_acknowledged_before_it(host, new_host, tmp_path):
    api, done, acknowledged = host.api, threading.Event(), []
    source = api.entry()

    def load(form):
        while not done.is_set():
            spec = {ENTRY: {"key": unique(), "value": "v"}, WIDGET: {"value": unique()},
                    GREETING: {"source": ref(source), "signed": False}}[form]
            change = Change.create(api, form, spec)
            acknowledged.append((change, api.wait(change.send(api))))

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, form) for form in (ENTRY, ENTRY, WIDGET, GREETING)]
        try:
            eventually(lambda: len({change.body["form"] for change, _ in acknowledged}) == 3)
            before = list(acknowledged)
            file = backup(host, tmp_path / "backup")
            assert check(host.data) == []
            eventually(lambda: len(acknowledged) > len(before), "the load to go on")
        finally:
            done.set()
    for each in loads:
        each.result()

    copy = restored(new_host, file, host.config).start()
    for change, op in before:
        assert change.send(copy.api).ok() == op
        assert copy.api.get(op["resourceUid"]) == api.get(op["resourceUid"])
        if change.body["form"] == GREETING:
            assert snapshots(copy, op["resourceUid"])
    assert check(copy.data) == []


def test_a_backup_is_enough_for_a_new_machine(host, new_host, target, tmp_path):
    api, secret = host.api.new_space(), unique()
    user = api.user("read")
    entry = api.entry("hello")
    greeting = greet(api, entry, privateInputs={"signingKey": secret})
    change = Change.create(api, VAULT, {}, privateInputs={"password": secret, "key": secret})
    op = api.wait(change.send(api))
    host.kill()

    file = backup(host, tmp_path / "backup")
    assert list(tmp_path.iterdir()) == [file]
    assert file.stat().st_mode & 0o777 == 0o600
    assert secret.encode() not in file.read_bytes()
    copy = restored(new_host, file, host.config)

    files = contents(copy.data)
    store = files.pop("tako.db")
    assert files == {name: content for name, content in contents(host.data).items()
                     if not name.startswith("tako.db")}
    assert not any(content in store for content in files.values() if content)
    assert not any(path.stat().st_mode & 0o077 for path in [copy.data, *copy.data.rglob("*")])

    api = api.but(origin=copy.start().origin)
    assert user.but(origin=copy.origin).get(greeting["uid"]) == greeting
    assert change.send(api).ok() == op
    api.delete(entry["uid"], 1).refused("dependency_conflict")
    api.wait(api.update(greeting["uid"], 1, {**greeting["spec"], "prefix": "oh "}))
    assert api.get(greeting["uid"])["output"]["signature"] == signature(secret, "oh hello")
    api.wait(api.update(op["resourceUid"], 1, {"value": 2}))
    call = target.calls(change.name, "apply")[-1]
    assert (call["privateInputs"], call["state"]) == ({"key": secret}, {"generation": 1})


def test_snapshots_are_those_of_the_moment_that_the_store_was_copied(host, new_host):
    api, entry = host.api, host.api.entry()
    deleted, updated = greet(api, entry), greet(api, entry)
    (host.data / "greetings" / f"{updated['uid']}.1.tmp").write_text("a draft")
    file, disk, start = slow_backup(host, new_host)

    with disk.being("slow"):
        process = start(file)
        eventually(disk.held, "the copy of the store")
        api.wait(api.delete(deleted["uid"], 1))
        api.wait(api.update(updated["uid"], 1, updated["spec"]))
        greet(api, entry)
    assert process.wait(PATIENCE) == 0

    copy = restored(new_host, file).start()
    assert copy.api.resources(form=GREETING) == [deleted, updated]
    assert snapshots(copy) == {f"{deleted['uid']}.1", f"{updated['uid']}.1"}


def test_a_backup_that_fails_leaves_the_last_one_and_nothing_else(host, new_host):
    file, disk, start = slow_backup(host, new_host)
    file.touch(0o644)
    first = backup(host, file).read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600

    for fault in "full", "broken":
        with disk.being(fault):
            assert start(file).wait(PATIENCE) == 1
    with disk.being("slow"):
        process = start(file)
        eventually(disk.held, "a sync")
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
    assert "cannot copy the store" in refusal(
        "backup", host.data, file,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
    assert contents(file.parent) == {file.name: first}
    assert backup(host, file).read_bytes() != first


def test_a_backup_replaces_no_other_file(host, tmp_path):
    data = host.data
    (tmp_path / "notes").write_text("mine")
    for file, cause in [(tmp_path / "notes", "is not a backup"), (tmp_path, "is not a backup"),
                        (data / "keys/seal.key", "is not a backup"),
                        (data / "tako.db", "in the data folder"),
                        (data / "lock", "in the data folder"),
                        (tmp_path / "typo/backup", "No such file")]:
        message = refusal("backup", data, file)
        assert str(file) in message and cause in message
    assert "no Host in" in refusal("backup", tmp_path / "typo", tmp_path / "backup")
    assert contents(tmp_path) == {"notes": b"mine"}
    assert check(data) == []


def test_any_name_will_do(host, new_host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "file:it's 100% \"é\"?mode=memory"
    restored(new_host, backup(host, name))
    assert list(contents(tmp_path)) == [name]


def test_what_could_not_be_restored_is_not_backed_up(new_host, tmp_path):
    host = new_host()
    host.api.entry()
    host.stop()
    key = host.data / "keys/compare.key"
    key.rename(key.with_suffix(".away"))
    assert f"{key} is missing" in refusal("backup", host.data, tmp_path / "backup")

    key.with_suffix(".away").rename(key)
    sql(host.data / "tako.db", "PRAGMA writable_schema = ON; UPDATE sqlite_master"
        " SET sql = replace(sql, '(space, status,', '(space, effect,')")
    assert "operations_by_status" in refusal("backup", host.data, tmp_path / "backup")
    assert not contents(tmp_path)


@pytest.mark.parametrize("arguments, cause", [
    (["backup"], "backup needs the backup's FILE"),
    (["restore"], "restore needs the backup's FILE"),
    (["backup", "-"], "unexpected argument '-'"),
    (["backup", "a", "b"], "unexpected argument 'b'"),
    (["check", "a"], "unexpected argument 'a'"),
])
def test_a_wrong_command_line_is_named(tmp_path, arguments, cause):
    assert cause in refusal(arguments[0], tmp_path, *arguments[1:], status=2)


@pytest.mark.skipif(os.geteuid() != 0, reason="is about root")
def test_root_leaves_nothing_in_the_folder_of_another_user(new_host, tmp_path):
    host, empty = new_host(), tmp_path / "empty"
    file = backup(host, tmp_path / "backup")
    host.stop()
    empty.mkdir()
    for folder in host.data / "keys", empty:
        shutil.chown(folder, "nobody")
    before = contents(host.data)
    for folder, *command in [(host.data, "backup", file), (host.data, "check"),
                             (host.data, "admin-token"), (empty, "restore", file)]:
        result = run("takod", *command, "--data", folder)
        assert result.returncode == 1 and "sudo -u nobody" in result.stderr
    assert "sudo -u nobody" in host.refusal()
    assert contents(host.data) == before and not list(empty.iterdir())

    # A volume that another user made is no reason to refuse root's own Host.
    shutil.chown(host.data / "keys", "root")
    shutil.chown(host.data, "nobody")
    assert host.start().api.resources() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a folder of another user")
def test_a_closed_folder_names_the_user_to_run_as(tmp_path):
    (tmp_path / "data").mkdir(0o700)
    shutil.chown(tmp_path / "data", "nobody")
    result = subprocess.run(["setpriv", "--bounding-set=-all", "--inh-caps=-all", BIN / "takod",
                             "check"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (
        1, "takod: ./data belongs to another user; run this with sudo -u nobody\n")


@pytest.mark.parametrize("command", ["backup file", "check", "admin-token", "replace-keys"])
def test_a_forgotten_data_option_is_named(tmp_path, command):
    result = run("takod", *command.split(), cwd=tmp_path)
    assert result.returncode == 1 and "no Host in ./data" in result.stderr
    assert "--data" in result.stderr and not list(tmp_path.iterdir())
