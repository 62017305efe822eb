"""Conformance point 5: a failure stays visible, and the same UID repairs it or cleans it up."""

import os

import pytest

from lib.api import GREETING, ref
from lib.changes import ACTIONS, Change, calls_of, effects_of, history, snapshots, widget_change
from lib.disk import Disk
from lib.target import WIDGET


def fail(api, target, change, step="fail-partial"):
    target.script(change.name, apply=[step])
    return api.wait(change.send(api), "failed")


@pytest.mark.parametrize("remedy", ["update", "delete"])
@pytest.mark.parametrize("effect", ["partial", "none"])
@pytest.mark.parametrize("action", ACTIONS)
def test_a_failure_shows_until_the_same_uid_mends_it(api, shared_target, action, effect, remedy):
    change = widget_change(api, action)
    op = fail(api, shared_target, change, f"fail-{effect}")
    uid = op["resourceUid"]
    assert (op["effect"], op["error"]["code"]) == (effect, "scripted")

    [broken] = api.resources(name=change.name)
    assert (broken["uid"], broken["phase"], broken["lastOperation"]) == (uid, "error", op["id"])
    assert broken["generation"] == change.generation
    assert broken["observedGeneration"] == change.generation - 1
    assert broken["spec"] == {"value": "old" if action == "delete" else "new"}
    assert broken["observed"] == ({} if action == "create" else {"exists": True, "value": "old"})
    api.create(WIDGET, {}, name=change.name).refused("name_conflict")
    assert change.send(api).ok() == op

    if remedy == "update":
        api.wait(Change.update(broken, {"value": "mended"}).send(api))
        assert api.get(uid)["phase"] == "idle"
        assert shared_target.objects(change.name) == {uid: {"value": "mended"}}
    else:
        api.wait(Change.delete(broken).send(api))
        assert shared_target.objects(change.name) == {}
        assert api.make(WIDGET, {}, name=change.name)["uid"] != uid
    assert history(api, uid)[-1]["generation"] == change.generation + 1
    assert api.operation(op["id"]) == op
    assert len(calls_of(shared_target, change.name, op)) == 1


def test_the_drivers_note_on_a_partial_object_outlives_a_kill(host, target):
    change = widget_change(host.api, "create")
    op = fail(host.api, target, change)
    host.restart(kill=True)

    cleanup = host.api.wait(host.api.delete(op["resourceUid"], 1))
    assert calls_of(target, change.name, op)[0]["state"] is None
    assert calls_of(target, change.name, cleanup)[0]["state"] == {"generation": 1}


def test_a_partial_failure_that_the_host_missed_is_found_by_reconciling(host, target):
    change = widget_change(host.api, "create")
    target.script(change.name, apply=["fail-partial pause-after"])
    op = change.send(host.api).ok()
    target.wait_paused(change.name)
    host.restart(kill=True)

    assert host.api.wait(op, "failed")["effect"] == "partial"
    assert host.api.get(op["resourceUid"])["phase"] == "error"
    assert effects_of(target, change.name, op) == 1


def test_what_a_half_changed_resource_may_use_cannot_be_deleted(api, shared_target):
    old, new = api.make(WIDGET, {}), api.make(WIDGET, {})
    child = api.make(WIDGET, {"parent": ref(old)})
    fail(api, shared_target, Change.update(child, {"parent": ref(new)}))
    fail(api, shared_target, Change.delete(api.get(child["uid"])))
    for parent in old, new:
        api.delete(parent["uid"], 1).refused("dependency_conflict")

    api.wait(api.delete(child["uid"], 3))
    for parent in old, new:
        api.wait(api.delete(parent["uid"], 1))


@pytest.mark.sqlite
@pytest.mark.parametrize("remedy", ["update", "delete"])
def test_a_torn_snapshot_is_a_partial_failure(new_host, remedy):
    host = new_host(start=False)
    disk = Disk(host, "greetings")
    api = host.start().api
    spec = {"source": ref(api.entry("welcome"))}
    first = api.make(GREETING, spec)
    uid = first["uid"]

    with disk.being("slow"):
        op = api.update(uid, 1, {**spec, "prefix": "Hello "}).ok()
        for _ in disk.syncs(until=lambda: False):
            if f"{uid}.2" in snapshots(host):
                break
        host.kill()
    os.truncate(host.data / "greetings" / f"{uid}.2", 10)
    host.start()

    op = api.wait(op, "failed")
    assert (op["effect"], op["error"]["code"]) == ("partial", "snapshot_incomplete")
    broken = api.get(uid)
    assert (broken["phase"], broken["generation"]) == ("error", 2)
    for field in "observed", "output", "observedGeneration":
        assert broken[field] == first[field]

    if remedy == "update":
        api.wait(api.update(uid, 2, {**spec, "prefix": "Hi "}))
        assert snapshots(host) == {f"{uid}.1", f"{uid}.3"}
    else:
        api.wait(api.delete(uid, 2))
        assert snapshots(host) == set()
