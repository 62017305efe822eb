"""Queues, cron and deletes on several nodes: what one node does counts for all."""

import os
import signal
from contextlib import contextmanager, suppress

from lib.actors import LINGERING, Stage
from lib.api import ref
from lib.apps import CONSUMER, CRON, WORKFLOW, App, bind
from lib.artifacts import remove
from lib.data import call, query
from lib.queues import Queue, metric, now
from lib.sandboxes import logged, workerds
from lib.sql import make_database, select
from lib.waiting import eventually

CODE = """
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export class Flow {
  run(event, step) { return step.do("a", () => pause(1e9)); }
}
export default {
  async queue(batch, { DB }) {
    if (!DB) return pause(1e9);
    if (batch.queue === "poke") return;
    await DB.execute("UPDATE t SET running = running + 1, most = max(most, running + 1)");
    while (!(await DB.query("SELECT open FROM t")).rows[0].open) await pause(50);
    await DB.execute("UPDATE t SET running = running - 1");
  },
  scheduled: ({ cron }, { LOG }) => LOG.send(cron),
};
"""


def counting(apis):
    """A Worker with its database and its log, and a way to have each node look at its timers."""
    database = make_database(apis[0], "CREATE TABLE t AS SELECT 0 running, 0 most, 0 open")
    log = Queue(apis[0])
    app = App(apis[0]).deploy(CODE, handlers=["queue", "scheduled"],
                              sqliteBindings=bind(DB=database),
                              queueProducerBindings=bind(LOG=log.resource))
    poker = Queue(apis[0], "poke").attach(app)

    def poke():
        for poker.api in apis:
            poker.send("")
            poker.until()

    return app, database, log, poke


def test_the_limit_on_concurrency_is_for_all_nodes_together(apis):
    app, database, _, poke = counting(apis)
    queue = Queue(apis[0]).attach(app, maxBatchSize=1, maxConcurrency=2)
    for queue.api in apis * 4:
        queue.send("a")
    eventually(lambda: select(apis[0], database, "SELECT running FROM t") >= [2])
    poke()
    assert queue.counts() == (10, 0, 2)
    call(apis[0], database, "execute", sql="UPDATE t SET open = 1").ok()
    queue.until()
    assert select(apis[0], database, "SELECT most FROM t") == [2]
    remove(apis[0], app.deployment)


def test_a_match_is_recorded_once(shared_cluster, apis):
    def ended():
        return sum(metric(node, "cron_matches_total", outcome) for node in shared_cluster.nodes
                   for outcome in ("succeeded", "failed", "skipped"))

    app, _, log, poke = counting(apis)
    node, before = shared_cluster.nodes[0], ended()
    expressions = [f"{minute} 0 29 2 *" for minute in range(9)]
    owners = tuple(api.make(CRON, {"worker": ref(app.worker), "cron": cron})["uid"]
                   for api, cron in zip(apis * 3, expressions))
    # Every node hears of this at one moment, and goes for the same matches.
    query(node, f"UPDATE timers SET next = {now()}, wake = 1 WHERE owner IN {owners};"
                " NOTIFY tako, '0'")
    eventually(lambda: log.counts()[0] >= 9)
    poke()
    eventually(lambda: query(node, f"SELECT kind FROM timers WHERE owner IN {owners}")
               == ["cron"] * 9)
    assert sorted(message["body"].decode() for message in log.peek()) == expressions
    assert ended() == before + 9
    remove(apis[0], app.deployment)


@contextmanager
def code_frozen(node):
    def tell(number):
        for pid in workerds(node):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    tell(signal.SIGSTOP)
    try:
        yield
    finally:
        tell(signal.SIGCONT)


def ringing(api):
    """Actors that no Version binds any more, of which one is in an alarm and one has a socket."""
    stage = Stage(api, LINGERING)
    client = stage.connect("b")
    stage.act("a", "ring")
    bound = stage.version
    stage.deploy(stage.modules)
    logged(stage, "began")
    api.wait(eventually(lambda: (answer := api.delete(bound["uid"], 1)).status < 300 and answer))
    return stage, client


def test_a_delete_waits_for_proof_that_another_nodes_code_has_stopped(new_cluster):
    config = {"observation": {"intervalSeconds": 3600}}
    cluster = new_cluster(config, lease=600).start(1)
    [home] = cluster.nodes
    (frozen, client), (lost, _) = ringing(home.api), ringing(home.api)
    app = App(home.api).deploy(CODE, handlers=["queue", "scheduled"])
    queue, flow_spec = Queue(home.api).attach(app), {"worker": ref(app.worker), "className": "Flow"}
    flow = home.api.make(WORKFLOW, flow_spec)
    queue.send("held")
    call(home.api, flow, "create", id="a").ok()
    queue.until(in_flight=1)
    eventually(lambda: query(home, "SELECT 1 FROM workflow_steps"))
    api = queue.api = cluster.add().start().api

    def has_data(stage):
        return (home.data / "actors" / stage.namespace["uid"]).exists()

    # The home is there, but its process does not say that the context is retired.
    with code_frozen(home):
        delete = api.delete(frozen.namespace["uid"], 1).ok()
        assert client.closing() == (1001, "")
        client.drop()
        eventually(lambda: metric(home, "actor_sockets") == 1)
        assert api.operation(delete["id"])["effect"] == "unknown" and has_data(frozen)
    api.wait(delete)
    logged(frozen, "aborted")
    assert not has_data(frozen)

    # The home is gone, and still has its lease.
    home.kill()
    doomed = [queue.consumer, lost.namespace, flow, app.deployment]
    deletes = [api.wait(api.delete(each["uid"], 1), "reconciling") for each in doomed]
    for each in doomed:
        api.delete(each["uid"], 2).refused("resource_busy")
    api.create(CONSUMER, queue.consumer_spec(app)).refused("dependency_conflict", "already")
    assert not api.make(WORKFLOW, flow_spec)["observed"]["ready"]
    assert [api.operation(each["id"])["effect"] for each in deletes] == ["unknown"] * 4
    assert has_data(lost) and query(home, "SELECT 1 FROM workflow_steps")

    home.start()
    for delete in deletes:
        api.wait(delete)
    assert queue.counts() == (1, 0, 0) and not has_data(lost)
    assert not query(home, "SELECT 1 FROM workflow_steps")
