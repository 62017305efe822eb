"""Queues and cron when the Host, its disk or a sandbox fails."""

import http.client
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lib.apps import CONSUMER, App, Site, bind
from lib.backup import backup, restored
from lib.cluster import Cluster
from lib.data import query
from lib.database import Database
from lib.disk import Disk
from lib.queues import Bench, Queue, change, metric, now, set_timer, timers
from lib.waiting import PATIENCE, eventually

MESSAGES = int(os.environ.get("TAKO_MESSAGES", 2000))
KILLS = max(3, MESSAGES // 4000)

SCRIPTS = {
    "return": "",
    "wait": "await wait()",
    "spin": "for (;;);",
    "half-then-wait": """
        if (ids.length === 3) await Promise.all([it.acknowledge(ids[0]), it.retry(ids[1], 600)]);
        await wait()""",
    "retry-in-doubt": """
        await wait();
        entry.doubt = [await fails(it.retry(ids[0], 600)), await fails(env.JOBS.send("a"))]""",
}

# The consumer fails now and then, settles in each way, and sends the IDs it has got to a queue.
RELAY = """
export default {
  async fetch(request, env) {
    return Response.json(await env.JOBS.sendBatch(Array(50).fill({body: "work"})));
  },
  async queue(batch, env) {
    if (Math.random() < 0.1) throw new Error("now and then");
    const [first, ...rest] = batch.messages.map(({id}) => id), again = Math.random() < 0.2;
    await env.DONE.send(JSON.stringify(again ? rest : [first, ...rest]));
    if (again) await batch.retry(first);
    else if (Math.random() < 0.2) await batch.acknowledge(first);
  },
};
"""


def send_across_kills(hosts):
    api = hosts[0].api.new_space()
    jobs, done = Queue(api), Queue(api)
    app = App(api).deploy(RELAY, handlers=["fetch", "queue"],
                          queueProducerBindings=bind(JOBS=jobs.resource, DONE=done.resource))
    jobs.attach(app, maxBatchSize=20, maxConcurrency=8, maxRetries=100)
    sites = [Site(host.api, app.site.hostname) for host in hosts]
    accepted, chance, over = [], random.Random(6), threading.Event()

    def produce(site):
        while not over.is_set():
            try:
                page = site.fetch()
                accepted.extend(page.json() if page.status == 200 else [])
            except (OSError, http.client.HTTPException):
                time.sleep(0.05)

    with ThreadPoolExecutor() as pool:
        producers = [pool.submit(produce, sites[i % len(sites)]) for i in range(3)]
        try:
            for mark in sorted(chance.sample(range(MESSAGES), KILLS)):
                eventually(lambda: len(accepted) > mark, mark)
                time.sleep(chance.random() / 20)
                chance.choice(hosts).restart(kill=True)
            eventually(lambda: len(accepted) >= MESSAGES)
        finally:
            over.set()
    for producer in producers:
        producer.result()

    eventually(lambda: jobs.counts() == (0, 0, 0), seconds=PATIENCE + MESSAGES / 200)
    text = "convert_from(body, 'UTF8')" if hosts[0].database else "CAST(body AS TEXT)"
    handled = [id for body in query(hosts[0], f"SELECT {text} FROM messages")
               for id in json.loads(body)]
    print(f"{len(accepted)} accepted, {KILLS} kills, {len(handled) - len(set(handled))} repeated")
    assert len(set(accepted)) == len(accepted) and set(accepted) - set(handled) == set()
    assert timers(hosts[0], jobs.consumer["uid"]) == []


def test_no_accepted_message_is_lost_to_kills(new_host):
    send_across_kills([new_host()])


def test_nor_on_three_nodes(tmp_path):
    with Cluster(tmp_path, Database(), lease=30) as cluster:
        send_across_kills(cluster.start().nodes)


def test_a_delivery_that_the_host_cuts_short_is_made_again_even_if_it_was_the_last(new_host):
    bench = Bench(new_host(), SCRIPTS)
    queue = bench.consumed("half-then-wait", maxRetries=1)
    queue.send("a", "b", "c")
    queue.until(delayed=1, in_flight=1)
    unsettled = bench.notes(queue.name)[0]["messages"][2]
    for attempts, kill in [(2, True), (3, False)]:
        bench.host.restart(kill)
        assert bench.notes(queue.name, 1)[0]["messages"] == [{**unsettled, "attempts": attempts}]
    bench.open(queue.name)
    queue.until(delayed=1)


def test_a_delivery_that_cannot_start_uses_no_attempt_and_is_put_off(new_host):
    bench = Bench(new_host(), SCRIPTS)
    host, trigger = bench.host, bench.trigger("return")
    queue = bench.consumed("return", maxRetries=0)
    host.config = {"workers": {"workerd": "/bin/false"}}
    host.restart()
    set_timer(host, "cron", trigger["uid"], bench.cron("return"), when := now())
    queue.send("a")
    for owner in (queue.consumer, trigger):
        eventually(lambda: query(host, f"SELECT 1 FROM timers WHERE owner = '{owner['uid']}'"
                                       f" AND attempts >= 2 AND wake > {now() + 200}"))
    host.config = {}
    host.restart()
    assert bench.notes(queue.name, 1)[0]["messages"][0]["attempts"] == 1
    bench.notes(when, 1)


def test_a_handler_that_overstays_or_ends_its_process_has_failed(new_host):
    host = new_host({"workers": {"handlerSeconds": 1}})
    bench = Bench(host, SCRIPTS)
    dead = Queue(bench.api)
    bench.consumed("wait", maxRetries=0, deadLetterQueue=dead.ref).send("a")
    dead.until(ready=1)
    bench.logged("workers.handlerSeconds")
    host.config = {"workers": {"cpuSeconds": 1}}
    host.restart()
    bench.consumed("spin", maxRetries=0, deadLetterQueue=dead.ref).send("b")
    dead.until(ready=2)
    assert metric(host, "queue_messages_total", "dead_lettered") == 1


@pytest.mark.sqlite
def test_a_retry_that_a_full_disk_refused_is_not_taken_for_an_acknowledgement(new_host):
    host = new_host(start=False)
    disk = Disk(host, "tako.db")
    bench = Bench(host.start(), SCRIPTS)
    queue = bench.consumed("retry-in-doubt")
    queue.send("a", "b")
    bench.notes(queue.name, 1)
    with disk.being("full"):
        bench.open(queue.name)
        assert eventually(lambda: bench.notes(queue.name)[0].get("doubt")) == [
            "backend_unavailable"] * 2
    queue.until(delayed=1)
    assert len(bench.notes(queue.name)) == 1


@pytest.mark.sqlite
def test_a_queue_that_is_being_deleted_is_refused_as_a_target(new_host):
    host = new_host()
    api = host.api
    app, doomed, free = App(api), Queue(api), Queue(api)
    attached = Queue(api).attach(app)
    doomed.send("a")
    query(host, "CREATE TRIGGER stuck BEFORE DELETE ON messages"
                " BEGIN SELECT RAISE(ABORT, 'stuck'); END")
    delete = api.wait(api.delete(doomed.uid, 1), "reconciling")
    for send in (lambda: api.create(CONSUMER, doomed.consumer_spec(app)),
                 lambda: api.create(CONSUMER, free.consumer_spec(app, deadLetterQueue=doomed.ref)),
                 lambda: change(api, attached.consumer, deadLetterQueue=doomed.ref)):
        # One that shares a commit with the purge fails with it.
        eventually(lambda: (answer := send()).status != 503 and answer).refused(
            "dependency_conflict", "being deleted")
    query(host, "DROP TRIGGER stuck")
    api.wait(delete)


@pytest.mark.sqlite
def test_a_backup_has_what_waits_what_is_in_flight_and_the_schedules(new_host, tmp_path):
    bench = Bench(new_host(), SCRIPTS)
    queue, trigger = bench.consumed("wait", maxBatchSize=1), bench.trigger("return")
    set_timer(bench.host, "cron", trigger["uid"], bench.cron("return"), now() + 3600_000)
    ids = queue.send("a", "b") + queue.send("c", delaySeconds=600)
    bench.notes(queue.name, 1)
    copy = restored(new_host, backup(bench.host, tmp_path / "backup"))
    copy.token_file = bench.host.token_file
    queue.api = copy.start().api
    assert [message["id"] for message in queue.peek()] == ids
    assert timers(copy, trigger["uid"]) == ["cron"]
    Site(copy.api, bench.app.site.hostname).fetch(f"/open/{queue.name}")
    queue.until(delayed=1)


@pytest.mark.sqlite
def test_a_host_whose_timers_all_wait_does_not_wake(new_host):
    bench = Bench(new_host({"observation": {"intervalSeconds": 3600}}), SCRIPTS)
    bench.consumed("return", maxConcurrency=250).send("later", delaySeconds=600)
    bench.consumed("return", maxBatchTimeoutSeconds=60).send("alone")
    bench.jobs.send("kept")
    bench.host.restart()

    def switches():
        return [line for status in Path(f"/proc/{bench.host.process.pid}/task").glob("*/status")
                for line in status.read_text().splitlines() if line.startswith("voluntary")]

    def is_still():
        before = switches()
        time.sleep(1.1)
        return switches() == before

    eventually(is_still, "a second without a wake")
