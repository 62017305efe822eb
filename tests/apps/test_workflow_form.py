"""The Resource DurableWorkflow, and what stops, fences and resumes its instances."""

import itertools
import os
import signal
from contextlib import closing

import pytest

from lib.api import ref
from lib.apps import DEPLOYMENT, KV, VERSION, WORKER, WORKFLOW, App, bind
from lib.artifacts import remove
from lib.backup import backup, check, restored
from lib.data import call, query
from lib.host import Host
from lib.queues import metric
from lib.sandboxes import is_alive, logged, workerds
from lib.waiting import eventually, together
from lib.workflow_torture import survive_kills
from lib.workflows import Bodies, Instance, Lab

BODIES = Bodies(
    gated="""const first = await step.do("first", () => ({version: VERSION}));
             await step.do("gate", gate);
             return {versions: [first.version, VERSION]};""",
    waits="""const first = await step.do("first",
               async () => (await mark("first"), {version: VERSION}));
             await step.waitForEvent("w", {type: "go", timeoutSeconds: 999});
             return {versions: [first.version, VERSION]};""",
    sleeps="await step.sleep('a', 999);",
    lingers="""setInterval(() => {}, 10);
               await step.do("gate", gate);
               await bodies[params.then]({step});""",
    returns="",
    throws="boom();",
    spins="await step.do('a', async () => { await mark('gate'); if (VERSION === 1) for (;;); });",
    hangs="await step.do('a', () => VERSION > 1 ? undefined : pause(9e6));",
    stalls="if (VERSION === 1) await new Promise(() => {});",
    swells="for (const all = []; VERSION === 1;) all.push(new Uint8Array(MiB).fill(1));")
NONE = dict.fromkeys(
    ("queued", "running", "sleeping", "waiting", "complete", "errored", "terminated"), 0)
BAD_CLASSES = ("", "1a", "a-b", "a" * 65, "a\n", "é", None)
PLAIN = "export default { fetch() {} };"


@pytest.fixture(scope="module")
def own_host(tmp_path_factory):
    config = {"observation": {"intervalSeconds": 1, "perSecond": 1000}}
    with closing(Host(tmp_path_factory.mktemp("host"), config)) as host:
        yield host.start()


@pytest.fixture
def lab(own_host):
    """Only its instances have processes."""
    lab = Lab(own_host, BODIES)
    yield lab
    if lab.app.deployment:
        lab.undeploy()


def spec(worker, name="Flow"):
    return {"worker": ref(worker), "className": name}


def test_the_spec_is_checked_and_never_changes(api):
    worker, other = api.make(WORKER, {}), api.make(WORKER, {})
    workflow = api.make(WORKFLOW, spec(worker, "$_" + "a1" * 31))
    assert workflow["observed"] == {"ready": False, "instanceCounts": NONE}
    assert workflow["output"] == {}
    kv, foreign = api.make(KV, {}), api.new_space().make(WORKER, {})
    with api.unchanged():
        for bad in [{"worker": ref(worker)}, {"className": "Flow"}, {**spec(worker), "other": 1},
                    {"worker": {**ref(worker), "name": "a"}, "className": "Flow"},
                    *(spec(worker, name) for name in BAD_CLASSES)]:
            api.create(WORKFLOW, bad).refused("invalid_spec")
        for target in (kv, foreign):
            assert 400 <= api.create(WORKFLOW, spec(target)).status < 500
        assert api.create(WORKFLOW, spec(worker), privateInputs={"a": "b"}).status >= 400
        for changed in (spec(worker), {**workflow["spec"], "worker": ref(other)}):
            api.update(workflow["uid"], 1, changed).refused("invalid_spec")
    call(api, workflow, "create", id="kept").ok()
    api.wait(api.update(workflow["uid"], 1, workflow["spec"]))
    again = api.get(workflow["uid"])
    assert (again["generation"], again["observed"]["instanceCounts"]) == (2, {**NONE, "queued": 1})


def test_every_weighted_version_needs_the_class(api):
    app = App(api)
    good = app.new_version(PLAIN + """
        class Base { run() {} }
        export class Flow extends Base {}
        export class Half { run() {} }
        export class Field { run = () => {}; }
        export class Getter { get run() { return () => {}; } }
        export const Arrow = () => {}, Value = { run() {} };""")
    fewer = app.new_version(PLAIN + "export class Flow { run() {} }")
    lacking = app.new_version(PLAIN)
    early = api.make(WORKFLOW, spec(app.worker))
    api.create(DEPLOYMENT, app.weights((lacking, 10000))).refused("dependency_conflict", "Flow")
    app.select((good, 9999), (fewer, 1))
    assert api.get(early["uid"])["observed"]["ready"]
    assert api.make(WORKFLOW, spec(app.worker))["observed"]["ready"]
    with api.unchanged():
        api.create(WORKFLOW, spec(app.worker, "Half")).refused("dependency_conflict", "Half")
        api.update(app.deployment["uid"], 1,
                   app.weights((good, 9999), (lacking, 1))).refused("dependency_conflict")
    app.select((good, 10000))
    for name in ("Missing", "Field", "Getter", "Arrow", "Value", "default"):
        api.create(WORKFLOW, spec(app.worker, name)).refused("dependency_conflict")


def test_a_create_is_held_to_a_deployment_from_its_acceptance(api):
    """A Deployment switches in the commit that accepts it, so none is ever pending."""
    app = App(api).deploy(PLAIN + "export class Flow { run() {} }")
    lacking = app.weights((app.new_version(files={"a": "a"}), 10000))
    create, switch = together(lambda: api.create(WORKFLOW, spec(app.worker)),
                              lambda: api.update(app.deployment["uid"], 1, lacking))
    if create.status != 409:
        switch.refused("dependency_conflict", "Flow")
        remove(api, {"uid": create.ok()["resourceUid"]})
        switch = api.update(app.deployment["uid"], 1, lacking)
    assert switch.ok()["status"] == "succeeded"
    api.create(WORKFLOW, spec(app.worker)).refused("dependency_conflict", "Flow")


def test_a_constructor_that_throws_ends_the_run(api):
    app = App(api).deploy(PLAIN + "export class Flow { constructor() { throw 7; } run() {} }")
    workflow = api.make(WORKFLOW, spec(app.worker))
    call(api, workflow, "create", id="a").ok()
    logged(app, 'Workflow Flow "a" has errored with run_threw: 7')


@pytest.mark.parametrize("then, status", [("sleeps", "sleeping"), ("returns", "complete"),
                                          ("throws", "errored"), (None, "terminated")])
def test_a_status_is_published_only_once_the_process_is_gone(lab, then, status):
    instance = lab.start("lingers", {"then": then}).at_gate()
    [pid] = workerds(lab.host)
    assert instance.status() == {"status": "running"}
    if then:
        instance.open_gate()
        assert any(instance.status()["status"] != "running" for _ in range(100_000))
    else:
        instance.call("terminate").ok()
    assert not is_alive(pid)
    assert instance.status()["status"] == status


def test_terminate_stops_a_busy_loop_and_the_counts_follow(lab):
    spinning = lab.start("spins").at_gate()
    [pid] = workerds(lab.host)
    spinning.call("terminate").ok()
    assert not is_alive(pid) and spinning.inspect()["steps"][0]["state"] == "pending"
    for name in ("gated", "waits", "sleeps", "sleeps", "returns", "throws"):
        lab.start(name)
    counts = {**dict.fromkeys(NONE, 1), "queued": 0, "sleeping": 2}
    lab.api.until(lab.resource["uid"],
                  lambda now: now["observed"] == {"ready": True, "instanceCounts": counts})
    assert metric(lab.host, 'workflow_instances{status="sleeping"}') >= 2
    assert check(lab.host.data, *lab.host.place[2:]) == []


def test_a_context_keeps_its_version_and_a_wake_picks_again(lab):
    running, resting = lab.start("gated").at_gate(), lab.start("waits")
    resting.until("waiting")
    old = lab.app.version
    lab.deploy(2)
    resting.send("go").ok()
    assert resting.output() == {"versions": [1, 2]}
    assert running.open_gate().output() == {"versions": [1, 1]}
    remove(lab.api, old)


def test_each_context_picks_one_of_the_weighted_versions(lab):
    lab.app.select((lab.app.version, 5000), (lab.app.new_version(BODIES.code(2), **lab.spec), 5000))

    def versions():
        instance = lab.start("waits")
        instance.until("waiting")
        instance.send("go").ok()
        return instance.output()["versions"]

    assert any(sorted(versions()) == [1, 2] for _ in range(40)), "no wake had the other Version"


def test_an_instance_waits_out_a_stand_in_and_keeps_its_history(lab):
    stand_in = PLAIN + """export class Flow {
        static [Symbol.for("tako.standIn")] = true; constructor() { throw 7; } run() {} }"""
    instance = lab.start("waits")
    instance.until("waiting")
    lab.app.deploy(stand_in)
    instance.send("go").ok()
    eventually(lambda: instance.next_in() > 10**7, "it to have no timer but its lifetime's")
    assert instance.status() == {"status": "queued"} and "crashes" not in instance.inspect()

    lab.app.select((lab.app.version, 5000), (lab.app.new_version(BODIES.code(2), **lab.spec), 5000))
    assert instance.output() == {"versions": [1, 2]} and instance.marks("first") == 1


def test_without_a_deployment_nothing_runs_until_there_is_one(lab):
    running, resting = lab.start("gated").at_gate(), lab.start("waits")
    resting.until("waiting")
    [pid] = workerds(lab.host)
    lab.undeploy()
    assert not is_alive(pid) and not lab.api.get(lab.resource["uid"])["observed"]["ready"]

    contexts = metric(lab.host, "workflow_contexts_total")
    resting.send("go").ok()
    fresh = lab.start("returns")
    for instance in (running, resting, fresh):
        eventually(lambda: instance.next_in() > 10**7, "it to have no timer but its lifetime's")
        assert instance.status() == {"status": "queued"}
    assert metric(lab.host, "workflow_contexts_total") == contexts

    running.open_gate()
    lab.deploy(2)
    assert running.output() == resting.output() == {"versions": [1, 2]}
    fresh.output()


def test_one_spaces_long_steps_leave_room_for_other_spaces(lab):
    def running():
        return sorted(len(call(lab.api, each, "list", status="running").ok()["result"]["instances"])
                      for each in workflows)

    workflows = [lab.new_workflow(lab.app.worker) for _ in range(3)]
    for workflow, number in itertools.product(workflows, range(17)):
        call(lab.api, workflow, "create", id=f"hangs:{number}").ok()
    eventually(lambda: sum(running()) >= 32)
    other = Lab(lab.host, BODIES)
    other.start("returns").output()
    assert sum(running()) == 32 and max(running()) == 16
    other.undeploy()


def test_a_deployment_resumes_more_than_a_page_of_instances(lab):
    lab.undeploy()
    ids = [call(lab.api, lab.resource, "create").ok()["result"]["id"] for _ in range(130)]
    timers = f"FROM timers WHERE owner = '{lab.resource['uid']}' AND length(name) > 0 AND wake >"
    parked = f"SELECT count(*) {timers} (SELECT max(created_at) FROM workflow_instances) + 1e9"
    eventually(lambda: query(lab.host, parked) == ["130"], "all to be parked")
    # Past their lifetime, they end without a process each.
    query(lab.host, "UPDATE workflow_instances SET created_at = 1 WHERE id IN"
                    f" (SELECT name {timers} 0)")
    lab.deploy()
    assert {Instance(lab, id).failure() for id in ids} == {"lifetime_exceeded"}


def test_a_delete_waits_only_for_bindings_and_then_stops_and_purges(lab):
    api, bound = lab.api, lab.app.version
    lab.spec.pop("workflowBindings")
    lab.deploy()
    with api.unchanged():
        api.delete(lab.resource["uid"], 1).refused("dependency_conflict")
    remove(api, bound)

    resting = lab.start("waits", {"a": 1})
    resting.until("waiting")
    resting.send("other").ok()
    resting.sql("WITH RECURSIVE slots(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM slots"
                " WHERE n < 200) INSERT INTO workflow_documents SELECT {seq}, n, {id} FROM slots")
    lab.start("sleeps").until("sleeping")
    spinning = lab.start("spins").at_gate()
    [pid] = workerds(lab.host)
    remove(api, lab.resource)
    assert not is_alive(pid)
    resting.call("status").refused("gone")
    assert query(lab.host, f"SELECT 1 FROM timers WHERE owner = '{lab.resource['uid']}'") == []
    assert check(lab.host.data, *lab.host.place[2:]) == []
    assert spinning.marks("gate") == 1 and api.get(lab.app.deployment["uid"])["observed"]["ready"]

    again = api.make(WORKFLOW, lab.resource["spec"], name=lab.resource["name"])
    assert call(api, again, "list").ok()["result"] == {"instances": []}
    api.make(VERSION, lab.app.spec(PLAIN, workflowBindings=bind(FLOW=again)))


def test_a_queued_instance_does_not_block_a_delete(lab):
    call(lab.api, lab.idle, "create", id="a").ok()
    assert call(lab.api, lab.idle, "status", id="a").ok()["result"] == {"status": "queued"}
    remove(lab.api, lab.idle)
    assert query(lab.host, f"SELECT 1 FROM timers WHERE owner = '{lab.idle['uid']}'") == []
    assert check(lab.host.data, *lab.host.place[2:]) == []


def test_a_crash_is_no_attempt_and_its_pause_grows_until_a_step_ends(lab):
    instance = lab.start("gated").at_gate()
    for crashes, pause in ((1, 1), (2, 2), (10, 512), (99, 3600)):
        instance.sql(f"UPDATE workflow_instances SET crashes = {crashes - 1} WHERE id = {{id}}")
        gates = instance.marks("gate")
        [pid] = workerds(lab.host)
        os.kill(pid, signal.SIGKILL)
        logged(lab.app, f'"{instance.id}" runs again in {pause} s: ')
        if pause > 2:
            assert instance.next_in() == pytest.approx(pause, abs=0.1)
        instance.wake().at_gate(gates + 1)

    [pid] = workerds(lab.host)
    lab.deploy(2)
    lab.ask("returns")
    os.kill(pid, signal.SIGKILL)  # the new Version need not wait for the old one's faults
    instance.open_gate().output()
    assert [step["attempts"] for step in instance.inspect()["steps"]] == [1, 1]
    assert instance.sql("SELECT crashes FROM workflow_instances WHERE id = {id}") == ["0"]


def test_a_deployment_that_this_node_has_not_heard_of_cuts_the_pause_short(new_host):
    lab = Lab(new_host({"observation": {"intervalSeconds": 3600}}), BODIES)
    instance = lab.start("gated").at_gate()
    [pid] = workerds(lab.host)
    old, new = lab.app.version["uid"], lab.app.new_version(BODIES.code(2), **lab.spec)["uid"]
    instance.sql("UPDATE workflow_instances SET crashes = 99 WHERE id = {id}")
    edit = "convert_to(replace(convert_from(document, 'UTF8'), '%s', '%s'), 'UTF8')" \
        if lab.host.database else "CAST(replace(document, '%s', '%s') AS BLOB)"
    query(lab.host, f"UPDATE resources SET document = {edit % (old, new)}"
                    f" WHERE uid = '{lab.app.deployment['uid']}'")
    os.kill(pid, signal.SIGKILL)
    assert "runs again in 1 s" in logged(lab.app, "runs again in")["message"]


def test_code_past_a_limit_is_stopped_and_a_new_version_can_mend_it(new_host):
    host = new_host({"workers": {"cpuSeconds": 1, "memoryMiB": 32, "stepSeconds": 2}})
    lab = Lab(host, BODIES)
    instances = [lab.start(name) for name in ("spins", "hangs", "stalls", "swells")]
    for instance in instances:
        logged(lab.app, f'"{instance.id}" runs again in 1 s')
    assert "workers.stepSeconds" in instances[1].inspect()["lastCrash"]
    assert metric(host, "workflow_crashes_total") >= 4
    lab.deploy(2)
    for instance in instances:
        instance.output()


def test_instances_outlast_a_restart_and_a_restore(new_host):
    lab = Lab(new_host(), BODIES)
    running, resting = lab.start("gated").at_gate(), lab.start("waits")
    resting.until("waiting")
    copy = restored(new_host, backup(lab.host, lab.host.folder / "backup"))
    lab.host.restart()
    running.at_gate(2)
    assert "crashes" not in running.inspect()

    for api in (lab.api, copy.start().api.but(space=lab.api.space, token=lab.api.token)):
        running.api = resting.api = api
        resting.send("go").ok()
        assert running.open_gate().output() == resting.output() == {"versions": [1, 1]}
        assert resting.marks("first") == 1


def test_no_recorded_step_runs_again_across_kills(new_host):
    host = new_host()
    survive_kills([host])
    assert check(host.data, *host.place[2:]) == []
