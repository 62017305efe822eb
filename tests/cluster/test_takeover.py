"""A node dies or freezes, and another finishes its work."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import ENTRY, unique
from lib.changes import (ACTIONS, Change, calls_of, check_widget_done, effects_of, occupy, one_slot,
                         widget_change)
from lib.cluster import stopped
from lib.target import VAULT, is_alive
from lib.waiting import eventually

INPUTS = {"password": "a secret"}
# Where a call is when its node is lost, and all the calls that the target gets.
POINTS = {"pause-before": ["apply", "reconcile", "apply"], "pause-after": ["apply", "reconcile"]}


def begin_work(api, target):
    """Every action at every point, as (change, Operation, the calls to expect)."""
    work = []
    for step, calls in POINTS.items():
        for action in ACTIONS:
            change = widget_change(api, action)
            target.script(change.name, apply=[step])
            work.append((change, change.send(api).ok(), calls))
    for change, _, _ in work:
        target.wait_paused(change.name)
    return work


def check_finished(api, target, work):
    """Nothing is asked of the Host until the target has had its calls."""
    for change, op, calls in work:
        eventually(lambda: len(calls_of(target, change.name, op)) >= len(calls), calls)
    for change, op, calls in work:
        check_widget_done(api, target, change, op)
        assert [call["verb"] for call in calls_of(target, change.name, op)] == calls


def end_late_calls(target, work):
    pids = [pid for change, _, _ in work for pid in target.paused(change.name)]
    target.release_all()
    eventually(lambda: not any(map(is_alive, pids)), "the lost node's calls to end")


def test_a_dead_nodes_calls_are_reconciled_by_another(new_cluster, target):
    cluster = new_cluster().start(1)
    work = begin_work(cluster.nodes[0].api, target)
    others = [cluster.add().start() for _ in range(2)]
    cluster.nodes[0].kill()
    check_finished(others[0].api, target, work)
    end_late_calls(target, work)
    check_finished(others[1].api, target, work)


def test_a_frozen_node_wakes_to_find_its_work_done_and_spoils_none(new_cluster, target):
    cluster = new_cluster().start(1)
    frozen = cluster.nodes[0]
    work = begin_work(frozen.api, target)
    other = cluster.add().start()
    with stopped(frozen):
        check_finished(other.api, target, work)
        ops = [other.api.operation(op["id"]) for _, op, _ in work]
        end_late_calls(target, work)

    other.stop()
    frozen.wait_ready()
    change = widget_change(frozen.api, "update")
    check_widget_done(frozen.api, target, change, change.send(frozen.api).ok())
    check_finished(frozen.api, target, work)
    assert [frozen.api.operation(op["id"]) for op in ops] == ops


def test_a_restarted_node_does_not_wait_for_its_own_lease(new_cluster, target):
    [node] = new_cluster(lease=600).start(1).nodes
    work = begin_work(node.api, target)
    check_finished(node.restart(kill=True).api, target, work)


def test_a_node_that_starts_or_stops_takes_nothing_from_a_living_one(new_cluster, target):
    cluster = new_cluster(lease=600).start(1)
    api = cluster.nodes[0].api
    work = [(change, op, ["apply"]) for change, op, _ in begin_work(api, target)]
    cluster.add().start().restart(kill=True).restart().api.entry()
    assert {api.operation(op["id"])["status"] for _, op, _ in work} == {"running"}
    target.release_all()
    check_finished(api, target, work)


def test_an_idle_node_renews_its_lease(new_cluster, database):
    new_cluster().start(1)
    [[node, expires]] = database.query("SELECT id, expires FROM tako.nodes")
    eventually(lambda: database.query(
        "SELECT 1 FROM tako.nodes WHERE id = :node AND now() > :'then' AND expires > now()",
        node=node, then=expires))


@pytest.mark.parametrize("inputs", ["fresh", "expired"])
def test_queued_work_and_its_secrets_outlive_the_node_that_accepted_them(new_cluster, target,
                                                                         inputs):
    seconds = 1 if inputs == "expired" else 900
    cluster = new_cluster(one_slot(target, privateInputSeconds=seconds)).start(1)
    first = cluster.nodes[0]
    occupy(first.api, target)
    change = Change.create(first.api, VAULT, {}, privateInputs=INPUTS)
    op = change.send(first.api).ok()
    first.kill()
    if inputs == "expired":
        time.sleep(seconds)

    cluster.config["limits"] = {}
    second, third = cluster.add().start().api, cluster.add().start().api
    if inputs == "expired":
        second.wait(op, "waiting_input")
        third.replenish(op["id"], {"password": "another"}).refused("private_inputs_conflict")
        third.replenish(op["id"], INPUTS).ok()
    second.wait(op)
    assert [call["privateInputs"] for call in target.calls(change.name, "apply")] == [INPUTS]
    assert effects_of(target, change.name, op) == 1


def test_a_node_that_is_cut_off_with_the_writers_lock_loses_it(new_cluster, new_link):
    cluster = new_cluster()
    link = new_link(cluster.add())
    silent, other = cluster.nodes[0].start(), cluster.add().start()
    change = Change.create(silent.api, ENTRY, {"key": unique(), "value": "v"})

    with ThreadPoolExecutor(1) as pool, link.stalled(at=change.name):
        answer = pool.submit(change.send, silent.api)
        eventually(lambda: link.fired, "the node to write")
        assert other.api.entry(name=change.name)
    assert answer.result().code in ("temporarily_unavailable", "name_conflict")
    silent.wait_ready()
    change.send(silent.api).refused("name_conflict")
