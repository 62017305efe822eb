"""Workflows on three nodes: a context is stopped and fenced wherever it runs."""

import time
from concurrent.futures import ThreadPoolExecutor

from lib.apps import Site
from lib.artifacts import remove
from lib.cluster import stopped
from lib.sandboxes import is_alive, workerds
from lib.waiting import eventually
from lib.workflow_torture import survive_kills
from lib.workflows import Bodies, Instance, Lab

BODIES = Bodies(
    none="",
    spins="await step.do('a', async () => { await mark('gate'); for (;;); });",
    gated="""const {nonce} = await step.do("a", async () => {
               const nonce = crypto.randomUUID();
               await gate();
               return {nonce};
             });
             await mark("after");
             return {nonce};""")


def start(cluster, lab, name):
    """An instance at its gate, with the node and the process that run it."""
    def processes():
        return {(node, pid) for node in cluster.nodes for pid in workerds(node)}

    before = processes()
    instance = lab.start(name).at_gate()
    [(node, pid)] = processes() - before
    return instance, node, pid


def elsewhere(cluster, lab, node):
    return next(api for api in cluster.spread(lab.api) if api.origin != node.origin)


def test_terminate_and_delete_stop_a_context_on_another_node(new_cluster):
    cluster = new_cluster(lease=600).start(2)
    lab = Lab(cluster.nodes[0], BODIES, workflowBindings=[])

    instance, node, pid = start(cluster, lab, "spins")
    instance.api = elsewhere(cluster, lab, node)
    instance.call("terminate").ok()
    assert not is_alive(pid) and instance.status() == {"status": "terminated"}

    _, node, pid = start(cluster, lab, "spins")
    remove(elsewhere(cluster, lab, node), lab.resource)
    assert not is_alive(pid)


def test_neither_succeeds_while_that_node_gives_no_proof(new_cluster):
    cluster = new_cluster({"observation": {"intervalSeconds": 3600}}, lease=600).start(2)
    lab = Lab(cluster.nodes[0], BODIES, workflowBindings=[])

    instance, node, _ = start(cluster, lab, "spins")
    instance.api = elsewhere(cluster, lab, node)
    with ThreadPoolExecutor() as pool, stopped(node):
        terminate = pool.submit(instance.call, "terminate")
        eventually(lambda: instance.sql("SELECT 1 FROM workflow_instances WHERE terminating > 0"))
        assert instance.status() == {"status": "running"} and not terminate.done()
    terminate.result().ok()

    instance, node, _ = start(cluster, lab, "spins")
    api = elsewhere(cluster, lab, node)
    with stopped(node):
        delete = api.delete(lab.resource["uid"], 1).ok()
        eventually(lambda: not instance.sql("SELECT 1 FROM timers"))
        time.sleep(0.3)  # without the proof, it would have ended by now
        assert api.operation(delete["id"])["effect"] == "unknown"
        assert instance.sql("SELECT 1 WHERE {seq} > 0")
    api.wait(delete)


def test_a_node_without_its_lease_tries_again_each_second(new_cluster):
    [node] = new_cluster({"observation": {"intervalSeconds": 3600}}).start(1).nodes
    instance = Lab(node, BODIES).start("gated").at_gate()
    instance.sql("UPDATE workflow_instances SET crashes = 99")  # which would mean an hour's pause
    instance.sql("ALTER TABLE nodes ADD CONSTRAINT unrenewed CHECK (false) NOT VALID")
    eventually(lambda: instance.sql("SELECT 1 FROM workflow_instances WHERE crashes > 100"
                                    " AND position('lease'::bytea IN message) > 0"))
    instance.sql("ALTER TABLE nodes DROP CONSTRAINT unrenewed")
    node.wait_ready()
    instance.open_gate().output()


def test_a_lost_nodes_context_is_fenced_and_no_kill_repeats_a_step(new_cluster):
    cluster = new_cluster().start()
    lab = Lab(cluster.nodes[0], BODIES)
    for api in cluster.spread(lab.api):  # so that each node has a copy of the code
        assert Site(api, lab.app.site.hostname).fetch("/", "POST", '{"name": "none"}').status == 200
    instance, node, pid = start(cluster, lab, "gated")
    with stopped(node):
        instance = Instance(lab, instance.id, elsewhere(cluster, lab, node))
        output = instance.at_gate(2).open_gate().output()
    eventually(lambda: not is_alive(pid), "the old context to stop")
    assert (instance.output(), instance.marks("after")) == (output, 1)

    cluster.wait_ready()
    survive_kills(cluster.nodes)
