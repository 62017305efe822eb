"""Conformance point 4: lost responses, SIGKILL of the Host, and reconciliation."""

import time
from itertools import count

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import (ACTIONS, Change, calls_of, check_widget_done, effects_of, history, occupy,
                         one_slot, signature, snapshots, widget_change)
from lib.disk import Disk
from lib.target import WIDGET, is_alive
from lib.waiting import eventually

# Where the Host dies: the driver's step, the status then, and the calls that the target gets.
POINTS = {
    "accepted": ("", "queued", ["apply"]),
    "dispatched": ("pause-before", "running", ["apply", "reconcile", "apply"]),
    "applied": ("pause-after", "running", ["apply", "reconcile"]),
}


def verbs(target, name, op):
    return [call["verb"] for call in calls_of(target, name, op)]


def check_fences_rise(target, name):
    fences = [call["operation"]["fence"] for call in target.calls(name) if "operation" in call]
    assert fences == sorted(set(fences))


@pytest.mark.parametrize("client", ["replays", "stays away"])
@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("action", ACTIONS)
def test_a_change_happens_once_across_a_kill(new_host, target, action, point, client):
    step, status, calls = POINTS[point]
    host = new_host(one_slot(target))
    api = host.api
    change = widget_change(api, action)
    target.script(change.name, apply=[step])
    if point == "accepted":
        occupy(api, target)

    if client == "replays":
        connection = change.send_unheard(api)
        op = eventually(lambda: change.find(api))
        connection.close()
    else:
        op = change.send(api).ok()
    if step:
        target.wait_paused(change.name)
    assert api.operation(op["id"])["status"] == status
    assert effects_of(target, change.name, op) == (point == "applied")

    host.restart(kill=True)

    if client == "replays":
        again = change.send(api).ok()
        for field in "id", "resourceUid", "action", "generation", "createdAt":
            assert again[field] == op[field]
    else:
        eventually(lambda: verbs(target, change.name, op) == calls, "recovery without a request")
    check_widget_done(api, target, change, op)
    assert verbs(target, change.name, op) == calls
    check_fences_rise(target, change.name)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_client_that_hangs_up_can_replay(api, shared_target, action):
    change = widget_change(api, action)
    change.send_unheard(api).close()
    check_widget_done(api, shared_target, change, change.send(api).ok())


def test_a_restart_never_takes_a_sent_operation_for_unsent(host, target):
    api = host.api
    change = widget_change(api, "update")
    target.script(change.name, apply=["pause-before"], reconcile=["pause-before"] * 3)
    op = change.send(api).ok()

    for _ in range(3):
        earlier = target.wait_paused(change.name)
        host.restart(kill=True)
        assert api.operation(op["id"])["status"] == "reconciling"
        eventually(lambda: set(target.paused(change.name)) - {earlier}, "the next reconcile")
        assert not is_alive(earlier)
        api.update(change.uid, 2, {}).refused("resource_busy")
        api.delete(change.uid, 2).refused("resource_busy")

    target.release(change.name)
    check_widget_done(api, target, change, op)
    check_fences_rise(target, change.name)


def test_finished_work_is_the_same_after_a_kill(host, target):
    api = host.api
    failing = Change.create(api, WIDGET, {}, name=target.script(unique(), apply=["fail-partial"]))
    spec = {"key": "k", "value": "new"}
    changes = [failing] + [widget_change(api, action) for action in ACTIONS] + [
        Change.prepare(api, action, ENTRY, {"key": action, "value": "old"}, {**spec, "key": action})
        for action in ACTIONS]
    ops = [api.wait(change.send(api), "succeeded", "failed") for change in changes]

    def state():
        return ([(r["uid"], r["generation"], r["phase"], r["spec"]) for r in api.resources()],
                [target.effects(change.name) for change in changes])

    before = state()
    host.restart(kill=True)
    assert [change.send(api).ok() for change in changes] == ops
    assert state() == before


def test_access_changes_outlive_a_kill(host):
    space = host.api.new_space()
    reader = space.user("read")
    revoked = space.new_token(reader.principal)
    space.ext("DELETE", f"/principals/{reader.principal}/tokens/{revoked['id']}").ok()
    uid = space.entry()["uid"]

    host.restart(kill=True)
    assert reader.get(uid)["uid"] == uid
    reader.delete(uid, 1).refused("forbidden")
    reader.but(token=revoked["token"]).v2("GET", "/resources").refused("unauthenticated")


@pytest.mark.parametrize("step, calls", [
    ("crash-before", ["apply", "reconcile", "apply"]),
    ("crash-after", ["apply", "reconcile"]),
    ("unknown-before", ["apply", "reconcile", "apply"]),
    ("unknown-after", ["apply", "reconcile"]),
    ("garbled", ["apply", "reconcile"]),
])
def test_an_unknown_outcome_is_reconciled(api, shared_target, step, calls):
    changes = [widget_change(api, action) for action in ACTIONS]
    for change in changes:
        shared_target.script(change.name, apply=[step])
    for change, op in [(change, change.send(api).ok()) for change in changes]:
        check_widget_done(api, shared_target, change, op)
        assert verbs(shared_target, change.name, op) == calls
        check_fences_rise(shared_target, change.name)


@pytest.mark.parametrize("verb", ["reconcile", "apply"])
def test_a_target_that_stays_silent_is_asked_less_and_less_often(api, shared_target, verb):
    change = widget_change(api, "create")
    shared_target.script(change.name, **{"apply": ["unknown-before"],
                                         verb: ["unknown-before always"]})
    op = change.send(api).ok()

    def pauses_have_grown():
        times = [call["time"] for call in shared_target.calls(change.name)]
        assert len(times) < 20
        return len(times) > 1 and time.monotonic() - times[-1] > 2.5 * (times[1] - times[0])

    eventually(pauses_have_grown)
    assert api.wait(op, "reconciling")["error"]["code"] == "no_answer"
    assert api.get(op["resourceUid"])["observedAt"] is None

    shared_target.script(change.name, **{verb: []})
    check_widget_done(api, shared_target, change, op)
    check_fences_rise(shared_target, change.name)


@pytest.mark.sqlite
@pytest.mark.parametrize("action", ACTIONS)
def test_a_greeting_survives_a_kill_at_each_sync(new_host, action):
    host = new_host(start=False)
    disk = Disk(host)
    api = host.start().api
    spec = {"source": ref(api.entry("welcome")), "signed": True}

    for fatal in count():
        change = Change.prepare(api, action, GREETING, spec, {**spec, "prefix": "Hello "},
                                privateInputs={"signingKey": "sesame"})
        with disk.being("slow"):
            connection = change.send_unheard(api)
            syncs = disk.syncs(until=lambda: (change.find(api) or {}).get("effect") == "complete")
            killed = any(number == fatal for number, _ in enumerate(syncs))
            if killed:
                host.kill()
        connection.close()
        if not killed:
            break
        host.start()

        uid = api.wait(change.send(api))["resourceUid"]
        assert len(history(api, uid)) == change.generation
        if action == "delete":
            assert snapshots(host, uid) == set()
            continue
        greeting = api.get(uid)
        assert greeting["output"] == {"text": "Hello welcome",
                                      "signature": signature("sesame", "Hello welcome")}
        assert greeting["observed"]["snapshotGeneration"] == change.generation
        assert snapshots(host, uid) == {f"{uid}.1", f"{uid}.{change.generation}"}
    assert fatal >= 3, "acceptance, the target and the outcome each need a sync"
