"""An admin settles an Operation that the Host cannot."""

import pytest

from lib.api import unique
from lib.changes import (ACTIONS, calls_of, check_widget_done, effects_of, occupy, one_slot,
                         resolve, stall, widget_change)
from lib.target import WIDGET
from lib.waiting import together


@pytest.mark.parametrize("action", ACTIONS)
def test_succeeded_finishes_the_change(api, shared_target, action):
    change = widget_change(api, action)
    op = stall(api, shared_target, change)

    assert resolve(api, op, "succeeded").ok()["status"] == "succeeded"
    assert api.ext("GET", f"/operations/{op['id']}").ok()["resolvedBy"] == "admin"
    assert change.send(api).ok()["status"] == "succeeded"
    assert [r["phase"] for r in api.resources()] == ([] if action == "delete" else ["idle"])
    assert effects_of(shared_target, change.name, op) == 1
    for resource in api.resources():
        stale = resource["observed"].get("value") == "old"
        assert not (stale and resource["observedGeneration"] == 2), "shown as current"


@pytest.mark.parametrize("effect", ["none", "partial"])
@pytest.mark.parametrize("action", ACTIONS)
def test_failed_leaves_the_resource_open_to_repair(api, shared_target, action, effect):
    change = widget_change(api, action)
    op = stall(api, shared_target, change, "unknown-before")

    failed = resolve(api, op, "failed", effect=effect).ok()
    assert (failed["status"], failed["effect"]) == ("failed", effect)
    resource = api.get(op["resourceUid"])
    assert (resource["phase"], resource["observedGeneration"]) == ("error", change.generation - 1)
    api.wait(api.update(resource["uid"], change.generation, {"value": "mended"}))


@pytest.mark.parametrize("action", ACTIONS)
def test_retry_applies_again_under_a_higher_fence(api, shared_target, action):
    change = widget_change(api, action)
    op = stall(api, shared_target, change, "unknown-before")

    assert resolve(api, op, "retry").ok()["id"] == op["id"]
    check_widget_done(api, shared_target, change, op)
    first, second = calls_of(shared_target, change.name, op, "apply")
    assert first["operation"]["fence"] < second["operation"]["fence"]


def test_a_retry_outlives_a_kill(new_host, target):
    host = new_host(one_slot(target))
    change = widget_change(host.api, "create")
    op = stall(host.api, target, change, "unknown-before")
    occupy(host.api, target)
    resolve(host.api, op, "retry").ok()

    host.restart(kill=True)
    check_widget_done(host.api, target, change, op)


def test_the_late_outcome_of_a_fenced_call_is_dropped(new_host, target):
    api = new_host(one_slot(target)).api
    change = widget_change(api, "create")
    target.script(change.name, apply=["unknown-after"], reconcile=["pause-after"])
    op = change.send(api).ok()
    target.wait_paused(change.name)

    resolve(api, op, "failed", effect="partial").ok()
    failed, resource = api.operation(op["id"]), api.get(op["resourceUid"])
    target.release_all()  # the call now says "succeeded"
    api.make(WIDGET, {})  # gets the one slot after it
    assert api.operation(op["id"]) == failed
    assert api.get(op["resourceUid"]) == resource


def test_a_late_outcome_does_not_touch_the_next_operation(api, shared_target):
    change = widget_change(api, "create")
    shared_target.script(change.name, apply=["unknown-after"], reconcile=["pause-after"])
    op = change.send(api).ok()
    late = shared_target.wait_paused(change.name)
    resolve(api, op, "failed", effect="partial").ok()

    repair = api.update(op["resourceUid"], 1, {"value": "mended"}).ok()
    (shared_target.folder / change.name / f"paused.{late}").unlink()
    api.wait(repair)
    assert api.get(op["resourceUid"])["observed"] == {"exists": True, "value": "mended"}
    assert api.operation(op["id"])["status"] == "failed"


def test_of_two_admins_one_has_the_last_word(api, shared_target):
    op = stall(api, shared_target, widget_change(api, "create"))
    answers = together(lambda: resolve(api, op, "succeeded"),
                       lambda: resolve(api, op, "failed", effect="none"))
    winner, loser = sorted(answers, key=lambda answer: answer.status)
    loser.refused("operation_terminal")
    assert api.operation(op["id"])["status"] == winner.ok()["status"]


def test_only_an_operation_in_doubt_can_be_resolved(new_host, target):
    api = new_host(one_slot(target)).api
    finished = api.wait(api.create(WIDGET, {}))
    [resource] = api.resources(name=occupy(api, target))
    running = api.operation(resource["lastOperation"])
    queued = api.create(WIDGET, {}).ok()

    for op, code in [(finished, "operation_terminal"), (running, "resource_busy"),
                     (queued, "resource_busy")]:
        resolve(api, op, "succeeded").refused(code)
        resolve(api, op, "failed", effect="none").refused(code)
        resolve(api, op, "retry").refused(code)
        assert api.operation(op["id"]) == op
    resolve(api, {"id": unique()}, "retry").refused("not_found")


def test_a_refused_resolve_changes_nothing(api, shared_target):
    op = stall(api, shared_target, widget_change(api, "create"))

    resolve(api.user("read", "write", "use"), op, "succeeded").refused("forbidden")
    for body in [{}, [], {"outcome": "unknown"}, {"outcome": None}, {"outcome": "failed"},
                 {"outcome": "failed", "effect": "unknown"},
                 {"outcome": "failed", "effect": "complete"},
                 {"outcome": "succeeded", "effect": "none"},
                 {"outcome": "retry", "effect": "partial"}, {"outcome": "retry", "force": True}]:
        api.ext("POST", f"/operations/{op['id']}/resolve", body).refused("invalid_request")
    assert api.operation(op["id"])["status"] == "reconciling"
    resolve(api, op, "succeeded").ok()
