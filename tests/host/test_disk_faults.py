"""A full disk, a failed sync and a slow one: nothing is acknowledged early, and nothing is lost."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import (ACTIONS, Change, check_widget_done, history, occupy, one_slot, snapshots,
                         widget_change)
from lib.contract import DISCOVERY
from lib.disk import Disk
from lib.host import StartFailed
from lib.waiting import eventually, together

pytestmark = pytest.mark.sqlite

# How long a wrong Host gets to show itself. A loaded machine can hide a fault, but not invent one.
GLANCE = 0.2

each_fault = pytest.mark.parametrize("fault", ["full", "broken"])


@pytest.fixture
def host(new_host, target):
    return new_host(one_slot(target, drainSeconds=1), start=False)


@pytest.fixture
def disk(host):
    return Disk(host)


@pytest.fixture
def api(host, disk):
    return host.start().api


def entry_change(api, action):
    key = unique()
    return Change.prepare(api, action, ENTRY, {"key": key, "value": "old"},
                          {"key": key, "value": "new"})


def check_once(api, change):
    op = api.wait(change.send(api))
    assert len(history(api, op["resourceUid"])) == change.generation
    values = [resource["observed"]["value"] for resource in api.resources(name=change.name)]
    assert values == ([] if change.action == "delete" else ["new"])


@each_fault
def test_changes_get_503_while_reads_go_on_and_the_host_heals(host, api, disk, target, fault):
    changes = [make(api, action) for make in (entry_change, widget_change) for action in ACTIONS]
    before = api.resources()

    with disk.being(fault):
        for answer in together(*[lambda c=change: c.send(api) for change in changes]):
            answer.refused("temporarily_unavailable")
        api.ext("PUT", "/spaces/more", {}).refused("temporarily_unavailable")
        api.ext("POST", "/principals/admin/tokens", {}).refused("temporarily_unavailable")
        assert api.resources() == before
        assert api.but().operation(before[0]["lastOperation"])["status"] == "succeeded"
        for path, status in {"/readyz": 503, "/healthz": 200, DISCOVERY: 200}.items():
            assert api.request("GET", path).status == status
        assert [len(target.effects(change.name)) for change in changes[3:]] == [0, 1, 1]

    host.wait_ready()  # with no change to prompt it, since a load balancer would send none
    assert api.resources() == before
    for change in changes:
        check_once(api, change)


@each_fault
def test_refusals_and_replays_do_not_make_a_failing_host_look_ready(api, disk, fault):
    earlier = entry_change(api, "create")
    earlier.send(api).ok()
    with disk.being(fault):
        entry_change(api, "create").send(api).refused("temporarily_unavailable")
        assert earlier.send(api).status in (200, 503)
        assert api.delete(unique(), 1).status in (404, 503)
        assert api.request("GET", "/readyz").status == 503


@each_fault
def test_a_kill_while_the_disk_fails_loses_nothing_acknowledged(host, api, disk, fault):
    acknowledged = [entry_change(api, action) for action in ACTIONS]
    refused = [entry_change(api, action) for action in ACTIONS]
    ops = [change.send(api).ok() for change in acknowledged]
    with disk.being(fault):
        for change in refused:
            change.send(api).refused("temporarily_unavailable")
        host.kill()

    host.start()
    assert [api.operation(op["id"]) for op in ops] == ops
    for change in acknowledged + refused:
        check_once(api, change)


@each_fault
def test_what_is_acknowledged_between_faults_outlives_a_kill(host, api, disk, fault):
    ops = []
    for _ in range(5):
        change = entry_change(api, "create")
        with disk.being(fault):
            change.send(api).refused("temporarily_unavailable")
        ops.append(eventually(lambda: (answer := change.send(api)).status == 200 and answer.json))

    host.restart(kill=True)
    assert [api.operation(op["id"]) for op in ops] == ops
    assert len(api.resources()) == len(ops)


@each_fault
@pytest.mark.parametrize("ending", ["heals", "killed", "stopped"])
def test_work_under_way_finishes_once_the_disk_is_back(host, api, disk, target, fault, ending):
    running, queued = widget_change(api, "update"), widget_change(api, "create")
    target.script(running.name, apply=["pause-after"])
    ops = [running.send(api).ok()]
    target.wait_paused(running.name)
    ops.append(queued.send(api).ok())

    with disk.being(fault):
        target.release(running.name)
        host.wait_ready(503)
        time.sleep(GLANCE)
        assert [api.operation(op["id"])["effect"] for op in ops] == ["unknown", "none"]
        assert target.calls(queued.name) == [], "sent, though that could not be recorded"
        if ending == "killed":
            host.kill()
        elif ending == "stopped":
            host.stop()
    if ending != "heals":
        host.start()

    for change, op in zip([running, queued], ops):
        check_widget_done(api, target, change, op)
    host.wait_ready()


@each_fault
def test_a_greeting_waits_for_its_disk(host, fault):
    disk = Disk(host, "greetings")
    api = host.start().api
    with disk.being(fault):
        op = api.wait(api.create(GREETING, {"source": ref(api.entry("welcome"))}), "reconciling")
    uid = api.wait(op)["resourceUid"]
    assert api.get(uid)["output"] == {"text": "welcome"}
    assert snapshots(host) == {f"{uid}.1"}


@each_fault
def test_a_first_start_that_the_disk_spoils_can_be_repeated(host, disk, fault):
    with disk.being(fault), pytest.raises(StartFailed) as failure:
        host.start()
    assert failure.value.status == 1
    assert re.search({"full": "full|space", "broken": "I/O|Input/output"}[fault], failure.value.log)
    check_once(host.start().api, entry_change(host.api, "create"))


def test_nothing_is_acknowledged_or_shown_before_its_sync_returns(api, disk):
    changes = [entry_change(api, action) for action in ACTIONS]
    with ThreadPoolExecutor() as pool:
        for change in changes:
            before = api.resources()
            with disk.being("slow"):
                answers = [pool.submit(change.send, api)]
                eventually(disk.held, "a sync")
                answers.append(pool.submit(change.send, api))
                time.sleep(GLANCE)
                assert not any(answer.done() for answer in answers)
                assert api.resources() == before
            assert answers[0].result().ok() == answers[1].result().ok()


def test_nothing_is_sent_to_a_target_before_its_sync_returns(api, disk, target):
    blocker = occupy(api, target)
    change = widget_change(api, "create")
    op = change.send(api).ok()

    statuses = []
    with disk.being("slow"):
        target.release(blocker)
        for _ in disk.syncs(until=lambda: api.operation(op["id"])["status"] == "succeeded"):
            time.sleep(GLANCE)
            calls = target.calls(change.name)
            statuses.append(api.operation(op["id"])["status"])
            assert not (calls and statuses[-1] == "queued")
    assert {"queued", "running"} <= set(statuses)
