"""SIGKILL at each sync in turn: of a create or a delete, a sendBatch, and a dead letter's move."""

import http.client
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from lib.api import ref
from lib.apps import ACTORS, CONSUMER, CRON, DOMAIN, QUEUE, WORKFLOW, App, bind
from lib.artifacts import remove
from lib.backup import check
from lib.changes import Change
from lib.contract import EXTENSION
from lib.data import call, query
from lib.disk import Disk
from lib.domains import covering, site_of
from lib.host import Host
from lib.queues import HANDLERS, KEPT, Queue, now, set_timer, timers
from lib.waiting import eventually

pytestmark = pytest.mark.sqlite

BODIES = [str(number) for number in range(100)]
CODE = """
const forever = () => new Promise((resolve) => setTimeout(resolve, 1e9));
export class Room {
  constructor(context) { this.context = context; }
  async fetch() {
    await this.context.storage.execute("CREATE TABLE t (a)");
    await this.context.alarm.set(4e12);
    return new Response("stored");
  }
  alarm() {} socketMessage() {} socketClose() {} socketError() {}
}
export class Flow {
  run(event, step) { return step.sleep("a", 999); }
}
export default {
  async fetch(request, { LOG, ROOMS }) {
    if (ROOMS) return ROOMS.get(ROOMS.idFromName("a")).fetch(request);
    return Response.json(await LOG.sendBatch(Array(100).fill({ body: "sent" })));
  },
  queue: (batch) => batch.queue === "doomed" ? Promise.reject(new Error("no")) : forever(),
  scheduled: (event, { LOG }) => LOG.send("fired"),
};
"""


class Victim(App):
    def __init__(self, host, zone):
        self.host, self.zone, self.disk = host, zone, Disk(host)
        super().__init__(host.start().api)
        self.log = Queue(self.api)
        self.deploy(CODE, handlers=HANDLERS, queueProducerBindings=bind(LOG=self.log.resource))

    def is_killed(self, n, work, meanwhile=tuple):
        """Whether the work had an Nth sync. If so, the Host died there, and has started again."""
        with ThreadPoolExecutor() as pool, self.disk.being("slow"):
            working = pool.submit(work)
            if not next(itertools.islice(self.disk.syncs(working.done), n - 1, None), None):
                working.result()
                return False
            meanwhile()
            self.host.kill()
            with suppress(OSError, http.client.HTTPException):
                working.result()
        self.host.start()
        return True

    def carry_out(self, n, change, meanwhile=tuple):
        """The Resource's UID, and whether there was a kill. One Operation has done it all."""
        api, ids = self.api, set()

        def work():
            op = change.send(api).ok()
            ids.add(op["id"])
            return api.wait(op)["resourceUid"]

        killed = self.is_killed(n, work, meanwhile)
        uid = work()
        ops = api.items(EXTENSION + "/operations", resource=uid)
        assert len(ops) == change.generation and ids == {ops[0]["id"]}
        return uid, killed

    def each_kill(self, form, spec):
        """Yields Resources whose create met a kill, and deletes each under one once it is used."""
        for n in itertools.count(1):
            create = Change.create(self.api, form, spec)
            uid, killed = self.carry_out(n, create)
            [resource] = self.api.resources(name=create.name)
            assert killed or n > 1
            yield resource
            _, killed_again = self.carry_out(n, Change.delete(resource))
            assert self.api.resources(name=create.name) == timers(self.host, uid) == []
            assert check(self.host.data) == []
            if not killed and not killed_again:
                return


@pytest.fixture(scope="module")
def victim(tmp_path_factory, zone):
    host = Host(tmp_path_factory.mktemp("host"), {"observation": {"intervalSeconds": 3600}})
    host.config["gateway"] = covering(host.folder / "certificates", zone)
    with closing(host):
        yield Victim(host, zone)


def test_a_queue(victim):
    before = query(victim.host, "SELECT id FROM messages")
    for queue in victim.each_kill(QUEUE, KEPT):
        call(victim.api, queue, "send", b"a").ok()
        assert call(victim.api, queue, "status").ok()["result"]["ready"] == 1
    assert query(victim.host, "SELECT id FROM messages") == before


def test_a_consumer(victim):
    queue = Queue(victim.api)
    [id] = queue.send("a")
    for _ in victim.each_kill(CONSUMER, queue.consumer_spec(victim, maxRetries=0)):
        queue.until(in_flight=1)
    assert queue.counts() == (1, 0, 0) and queue.peek()[0]["id"] == id


def test_a_cron_trigger(victim):
    spec = {"worker": ref(victim.worker), "cron": "0 0 29 2 *"}
    for trigger in victim.each_kill(CRON, spec):
        assert timers(victim.host, trigger["uid"]) == ["cron"]
        before = victim.log.counts()[0]
        victim.host.stop()
        set_timer(victim.host, "cron", trigger["uid"], spec["cron"], now())
        victim.host.start()
        victim.log.until(ready=before + 1)
        eventually(lambda: timers(victim.host, trigger["uid"]) == ["cron"])


def test_an_actor_namespace(victim):
    app = App(victim.api)
    for rooms in victim.each_kill(ACTORS, {"worker": ref(app.worker), "className": "Room"}):
        app.deploy(CODE, handlers=HANDLERS, actorBindings=bind(ROOMS=rooms))
        assert app.fetch().text == "stored"
        remove(app.api, app.deployment)
        remove(app.api, app.version)
        app.deployment = None
    assert list((victim.host.data / "actors").glob("*")) == []


def test_a_workflow(victim):
    for flow in victim.each_kill(WORKFLOW, {"worker": ref(victim.worker), "className": "Flow"}):
        call(victim.api, flow, "create", id="a").ok()
        eventually(lambda: call(victim.api, flow, "status", id="a").ok()["result"] == {
            "status": "sleeping"})
    assert query(victim.host, "SELECT seq FROM workflow_instances") == []


def test_a_domains_claim_lasts_exactly_as_long_as_its_resource(victim):
    api, app = victim.api, App(victim.api).deploy(files={"a": "page"})
    spec = {"worker": ref(app.worker), "hostname": victim.zone.prove(api, "kept.example.test")}
    site = site_of(api, spec["hostname"], (victim.host.folder / "certificates/all.crt").read_text())

    def is_claimed():
        body = {"action": "create", "input": api.envelope(DOMAIN, spec)}
        [error] = api.v2("POST", "/previews", body).ok()["errors"]
        assert "claimed" in error["message"] and site.fetch("/a").text == "page"

    for domain in victim.each_kill(DOMAIN, spec):
        with victim.disk.being("full"):
            api.delete(domain["uid"], 1).refused("temporarily_unavailable")
        victim.host.wait_ready()
        api.create(DOMAIN, spec).refused("dependency_conflict", "claimed")
    assert victim.carry_out(1, Change.delete(api.make(DOMAIN, spec)), meanwhile=is_claimed)[1]
    assert site.fetch("/a").status == 404


def test_a_batch_is_sent_whole_or_not_at_all(victim):
    site = victim.site
    for n in itertools.count(1):
        before = victim.log.counts()[0]
        killed = victim.is_killed(n, lambda: site.fetch().json())
        assert victim.log.counts()[0] - before in ((0, 100) if killed else (100,))
        if not killed:
            break
    assert n > 1


def test_a_dead_letter_is_in_exactly_one_queue(victim):
    queue = Queue(victim.api, "doomed")
    for n in itertools.count(1):
        dead = Queue(victim.api)
        queue.send(*BODIES)
        spec = queue.consumer_spec(victim, maxBatchSize=100, maxRetries=0, deadLetterQueue=dead.ref)
        attach = Change.create(victim.api, CONSUMER, spec)

        def drain():
            queue.consumer = {"uid": attach.send(victim.api).ok()["resourceUid"]}
            queue.until()

        killed = victim.is_killed(n, drain)
        drain()
        assert dead.counts() == (100, 0, 0)
        assert sorted(message["body"].decode() for message in dead.peek()) == sorted(BODIES)
        remove(victim.api, queue.consumer)
        if not killed:
            break
    assert n > 2
