"""AtLeastOnceQueue and QueueConsumer: sending, delivery and settlement."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from lib.apps import KV, App, bind
from lib.artifacts import remove
from lib.data import call, query
from lib.host import Host
from lib.queues import Bench, Queue, change, metric, now, set_timer, timers
from lib.sandboxes import ask, started_by
from lib.waiting import eventually

REFUSED_SENDS = {
    "it.send()": "invalid_body",
    "it.send({a: 1})": "invalid_body",
    "it.send(null)": "invalid_body",
    "it.send(new Blob(['a']))": "invalid_body",
    "it.send('a', {delay: 1})": "invalid_body",
    "it.send('a', 1)": "invalid_body",
    "it.send('a', {}, 1)": "invalid_body",
    "it.send('a', {delaySeconds: -1})": "invalid_body",
    "it.send('a', {delaySeconds: 43201})": "invalid_body",
    "it.send('a', {delaySeconds: 3600})": "invalid_body",
    "it.send('a', {delaySeconds: 1.5})": "invalid_body",
    "it.send('a', {delaySeconds: '1'})": "invalid_body",
    "it.send('a', {delaySeconds: NaN})": "invalid_body",
    "it.send(new Uint8Array(127001))": "message_too_large",
    "it.send('é'.repeat(63501))": "message_too_large",
    "it.send('x'.repeat(5 << 20))": "message_too_large",
    "it.sendBatch([])": "invalid_body",
    "it.sendBatch('a')": "invalid_body",
    "it.sendBatch(['a'])": "invalid_body",
    "it.sendBatch([{body: 'a'}, , {body: 'b'}])": "invalid_body",
    "it.sendBatch([{body: 'a'}, {body: 'b', id: 1}])": "invalid_body",
    "it.sendBatch([{body: 'a'}, {body: 'b', delaySeconds: 43201}])": "invalid_body",
    "it.sendBatch([{body: 'a'}, {body: 'b'.repeat(127001)}])": "message_too_large",
    "it.sendBatch(Array(101).fill({body: 'a'}))": "batch_too_large",
}

SCRIPTS = {
    "return": "",
    "throw": "throw new Error('on purpose')",
    "wait": "await wait()",
    "send": """
        const bytes = new Uint8Array([0, 255, 10, 7]), changed = bytes.slice();
        const sending = it.send(changed.buffer);
        changed.fill(1);
        return [Object.keys(it), await it.send("é\\ud800"), await sending,
          await it.send(new DataView(bytes.buffer, 1, 2), {}),
          await it.send("", {delaySeconds: 3599}),
          ...await it.sendBatch([{body: "x".repeat(127000)}, {body: bytes, delaySeconds: 60}])]""",
    "send-most": "return it.sendBatch(Array(100).fill({body: new Uint8Array(127000)}))",
    "shape": """
        const [{body}] = it.messages;
        return [[it, it.messages, ...it.messages].every(Object.isFrozen), Object.keys(it),
          body.constructor.name, body.buffer.byteLength, [...body], typeof ctx.waitUntil]""",
    "sizes": "return it.messages.map(({body}) => [body.length, body[0], body.at(-1)])",
    "settle": """
        const {acknowledge, retry} = it;
        return [await fails(acknowledge(ids[0])), await fails(acknowledge(ids[0])),
          await fails(retry(ids[0])), await fails(retry(ids[1], 43200)),
          await fails(acknowledge(ids[1])), await fails(acknowledge("other")),
          await fails(retry(7)), await fails(retry(ids[2], 43201)), await fails(retry(ids[2], "1")),
          await fails(it.retryAll(0.5)), await fails(it.retryAll(600)),
          await fails(it.acknowledgeAll()), await fails(acknowledge(ids[2]))]""",
    "together": """return Promise.all([it.retry(ids[0], 600), it.acknowledge(ids[0]),
                     it.acknowledgeAll(), it.retry(ids[1])].map(fails))""",
    "usual-delay": "await it.retry(ids[0]); await it.retryAll()",
    "impostor": """
        const {stringify} = JSON, batch = text(it.messages[0].body);
        JSON.stringify = (value) => stringify(value?.steps ? {...value, batch} : value);
        return fails(it.acknowledgeAll()).finally(() => JSON.stringify = stringify)""",
    "unawaited": "it.retry(ids[0], 600)",
    "half-then-throw": "await it.acknowledge(ids[0]); await it.retry(ids[1], 600); throw 1",
    "all-then-throw": "await it.acknowledgeAll(); throw 1",
    "half-then-wait": "await it.acknowledge(ids[0]); await it.retry(ids[1], 600); await wait()",
    "retry-then-wait": "if (it.messages[0].attempts === 1) { await it.retryAll(); await wait(); }",
    "late": """ctx.waitUntil(wait().then(async () => entry.late = await Promise.all(
        [it.acknowledge(ids[0]), it.retry(ids[0]), it.acknowledgeAll(), it.retryAll()].map(fails))))
        """,
    "count": """
        const running = kept[it.queue] = (kept[it.queue] ?? 0) + 1;
        await wait();
        await new Promise((resolve) => setTimeout(resolve, 1));
        kept[it.queue]--;
        return running""",
    **{script: f"return {script}" for script in REFUSED_SENDS},
}

TELLER = "export default {queue: (it, env) => env.LOG.send(`%s ${it.messages[0].attempts}`)};"
WITNESS = """export default {async queue({messages: [{id}]}, {LOG, GATE, TAG}) {
  await LOG.send(`${TAG} began ${id}`);
  while (GATE && !await GATE.get("open")) await new Promise((go) => setTimeout(go, 20));
  if (TAG === "bad") throw new Error("on purpose");
  await LOG.send(`${TAG} ended ${id}`);
}};"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with closing(Host(tmp_path_factory.mktemp("host"))) as host:
        yield Bench(host.start(), SCRIPTS)


def deliveries(batches):
    return [(message["body"], message["attempts"]) for batch in batches
            for message in batch["messages"]]


def handled(bench, script, *bodies, **settings):
    """A queue whose first batch was these bodies, and that batch's note once it has ended."""
    queue = bench.consumed(script, **settings)
    queue.send(*bodies)
    eventually(lambda: "ended" in bench.notes(queue.name, 1)[0])  # it may settle all before that
    eventually(lambda: queue.counts()[2] == 0)
    return queue, bench.notes(queue.name)[0]


def age(bench, queue, seconds):
    """Makes all about a queue that much older."""
    shift = seconds * 1000
    for message in queue.peek():
        query(bench.host, f"UPDATE messages SET accepted = accepted - {shift},"
                          f" visible = visible - {shift} WHERE id = '{message['id']}'")


def test_a_refused_send_names_its_cause_and_adds_nothing(bench):
    before = bench.jobs.counts()
    assert {script: bench.run(script) for script in REFUSED_SENDS} == REFUSED_SENDS
    assert bench.jobs.counts() == before


def test_what_is_sent_is_kept_as_bytes_under_its_id(bench):
    began = now()
    methods, *ids = bench.run("send")
    kept = {message["id"]: message for message in bench.jobs.peek()}
    assert methods == ["send", "sendBatch"] and len(set(ids)) == 6
    assert [(kept[id]["body"], kept[id]["visibleAtMillis"] - kept[id]["timestampMillis"])
            for id in ids] == [("é\ufffd".encode(), 0), (b"\0\xff\n\7", 0), (b"\xff\n", 0),
                               (b"", 3599_000), (b"x" * 127000, 0), (b"\0\xff\n\7", 60_000)]
    assert all(1 <= len(id) <= 256 for id in ids)
    assert all(began <= kept[id]["timestampMillis"] <= now() for id in ids)
    assert len(set(bench.run("send-most"))) == 100


@pytest.mark.parametrize("method, payload, arguments, error", [
    ("send", b"x" * 127001, {}, "message_too_large"),
    ("send", b"x", {"other": 1}, "invalid_body"),
    ("sendBatch", b"", {"messages": [{"length": 0}] * 101}, "batch_too_large"),
    ("sendBatch", b"ab", {"messages": [{"length": 1}]}, "invalid_body"),
    ("sendBatch", b"ab", {"messages": [{"length": 3}]}, "invalid_body"),
    ("sendBatch", b"", {"messages": [{"size": 0}]}, "invalid_body"),
    ("sendBatch", b"", {"messages": [7]}, "invalid_body"),
    ("peek", None, {"limit": 101}, "TypeError"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_host_has_its_own_checks(bench, method, payload, arguments, error):
    answer = call(bench.api, bench.jobs.resource, method, payload, **arguments)
    assert answer.status == 400 and answer.json["detail"].startswith(error)


def test_a_batch_has_its_shape_and_is_acknowledged_by_returning(bench):
    before = metric(bench.host, "queue_messages_total", "acknowledged")
    queue = bench.queue("shape")
    sent = call(bench.api, queue.resource, "send", b"\0\xff\n").ok()["result"]
    queue.send("second")
    waiting = queue.peek()[0]
    queue.attach(bench.app).until()
    [batch] = bench.notes(queue.name)
    assert batch["result"] == [
        True, ["batchId", "queue", "messages", "acknowledge", "retry", "acknowledgeAll",
               "retryAll"], "Uint8Array", 3, [0, 255, 10], "function"]
    assert batch["messages"][0] == {"id": sent, "timestampMillis": waiting["timestampMillis"],
                                    "attempts": 1, "body": "\0\ufffd\n"}
    assert 1 <= len(batch["batchId"]) <= 256
    eventually(lambda: metric(bench.host, "queue_messages_total", "acknowledged") == before + 2)


def test_large_bodies_come_whole_in_smaller_batches(bench):
    queue = bench.consumed("sizes", maxBatchSize=100)
    queue.send(*[letter * 127000 for letter in "abcdefghij"], "")
    queue.until()
    batches = [batch["result"] for batch in bench.notes(queue.name)]
    assert len(batches) == 2
    assert sorted(sum(batches, [])) == [[0, None, None], *([127000, c, c] for c in b"abcdefghij")]


def test_the_first_settlement_is_final(bench):
    queue, batch = handled(bench, "settle", "a", "b", "c", "d")
    assert batch["result"] == [
        "done", "already_settled", "already_settled", "done", "already_settled", "unknown_message",
        "unknown_message", "TypeError", "TypeError", "TypeError", "done", "done", "already_settled"]
    assert sorted(round((m["visibleAtMillis"] - batch["at"]) / 600_000) for m in queue.peek()) == [
        1, 1, 72]


def test_settlements_count_in_the_order_they_were_made_awaited_or_not(bench):
    queue, batch = handled(bench, "together", "a", "b")
    assert batch["result"] == ["done", "already_settled", "done", "already_settled"]
    assert [message["id"] for message in queue.peek()] == [batch["messages"][0]["id"]]
    assert handled(bench, "unawaited", "a", "b")[0].counts() == (0, 1, 0)


def test_a_retry_without_a_delay_has_the_consumers(bench):
    queue, batch = handled(bench, "usual-delay", "a", "b", retryDelaySeconds=600)
    assert [round((m["visibleAtMillis"] - batch["at"]) / 600_000) for m in queue.peek()] == [1, 1]


def test_only_the_process_that_has_a_batch_settles_it_and_no_worker_reads_a_queue(bench):
    queue, other = bench.consumed("wait"), Bench(bench.host, SCRIPTS)
    queue.send("a")
    batch = bench.notes(queue.name, 1)[0]["batchId"]
    host = Path(f"/proc/{started_by(bench.host, other.app)}/root/host")
    for method in ("peek", "status"):
        assert ask(host, "GET", f"http://tako.invalid/{method}?%7B%7D", {"Tako-Binding": "JOBS"}) \
            == (400, {"name": "TypeError", "message": "this binding has no such method"})
    assert (handled(other, "impostor", batch)[1]["result"], queue.counts()) == (
        "unknown_batch", (0, 0, 1))
    assert (handled(bench, "impostor", batch)[1]["result"], queue.counts()) == ("done", (0, 0, 0))
    bench.open(queue.name)


def test_a_throw_retries_only_what_is_unsettled_after_the_consumers_delay(bench):
    queue, batch = handled(bench, "half-then-throw", "a", "b", "c", retryDelaySeconds=1200)
    assert {m["id"]: round((m["visibleAtMillis"] - batch["at"]) / 600_000) for m in queue.peek()} \
        == {batch["messages"][1]["id"]: 1, batch["messages"][2]["id"]: 2}
    assert handled(bench, "all-then-throw", "a", retryDelaySeconds=600)[0].counts() == (0, 0, 0)


def test_a_settlement_is_durable_and_a_retry_due_while_the_handler_runs(bench):
    queue = bench.consumed("half-then-wait")
    queue.send("a", "b", "c")
    queue.until(delayed=1, in_flight=1)
    again = bench.consumed("retry-then-wait", maxConcurrency=2)
    again.send("a")
    assert deliveries(bench.notes(again.name, 2)) == [("a", 1), ("a", 2)]
    bench.open(queue.name)
    bench.open(again.name)
    queue.until(delayed=1)


def test_a_batch_ends_with_its_handler_whatever_waituntil_does(bench):
    queue, _ = handled(bench, "late", "a")
    assert queue.counts() == (0, 0, 0)
    bench.open(queue.name)
    assert eventually(lambda: bench.notes(queue.name)[0].get("late")) == ["unknown_batch"] * 4


@pytest.mark.parametrize("retries", [0, 2])
def test_a_message_is_delivered_once_more_than_its_retries_and_discarded(bench, retries):
    queue = bench.consumed("throw", maxRetries=retries)
    queue.send("a")
    queue.until()
    batches = bench.notes(queue.name)
    assert deliveries(batches) == [("a", n + 1) for n in range(retries + 1)]
    assert len({(m["id"], m["timestampMillis"]) for b in batches for m in b["messages"]}) == 1
    assert len({batch["batchId"] for batch in batches}) == retries + 1
    bench.logged("on purpose")
    bench.logged(f"queue {queue.name}: 1 out of retries and discarded")


def test_a_dead_letter_is_a_new_message(bench):
    last = Queue(bench.api, deliveryDelaySeconds=600)
    dead = bench.consumed("throw", maxRetries=0, deadLetterQueue=last.ref)
    queue = bench.consumed("throw", maxRetries=1, deadLetterQueue=dead.ref)
    [sent] = queue.send("a")
    last.until(delayed=1)
    [moved] = bench.notes(dead.name)[0]["messages"]
    assert (moved["body"], moved["attempts"]) == ("a", 1)
    assert moved["timestampMillis"] >= bench.notes(queue.name)[1]["at"] - 1
    assert len({sent, moved["id"], last.peek()[0]["id"]}) == 3
    assert queue.counts() == dead.counts() == (0, 0, 0)
    bench.api.wait(change(bench.api, queue.consumer, deadLetterQueue=None))
    queue.send("b")
    queue.until()
    assert len(bench.notes(dead.name)) == 1


def test_delays_and_batch_timeouts_are_waited_out(bench):
    delayed = bench.queue("return", deliveryDelaySeconds=1).attach(bench.app)
    delayed.send("far", delaySeconds=600)
    delayed.send("queue's")
    delayed.send("own", delaySeconds=0)
    bench.api.wait(change(bench.api, delayed.resource, deliveryDelaySeconds=None))
    delayed.send("after")
    partial = bench.consumed("return", maxBatchTimeoutSeconds=1)
    partial.send("a", "b")
    retried = bench.consumed("throw", maxRetries=1, retryDelaySeconds=1)
    retried.send("a")

    delayed.until(delayed=1)
    waits = {message["body"]: batch["at"] - message["timestampMillis"]
             for batch in bench.notes(delayed.name) for message in batch["messages"]}
    assert set(waits) == {"queue's", "own", "after"} and waits["queue's"] >= 999
    [batch] = bench.notes(partial.name, 1)
    assert batch["at"] - batch["messages"][0]["timestampMillis"] >= 999
    first, second = bench.notes(retried.name, 2)
    assert second["at"] - first["at"] >= 999


def test_a_full_batch_does_not_wait_and_new_settings_apply_to_what_does(bench):
    queue = bench.consumed("return", maxBatchSize=3, maxBatchTimeoutSeconds=60, maxConcurrency=2)
    queue.send("a", "b")
    queue.send("c", "d", "e", "f", "g")
    eventually(lambda: queue.counts() == (1, 0, 0), seconds=40)
    assert [len(batch["messages"]) for batch in bench.notes(queue.name)] == [3, 3]
    bench.api.wait(change(bench.api, queue.consumer, maxBatchTimeoutSeconds=0))
    eventually(lambda: queue.counts() == (0, 0, 0), seconds=15)


def test_concurrency_reaches_its_limit_and_no_further(bench):
    queue = bench.consumed("count", maxBatchSize=1, maxConcurrency=3)
    queue.send(*"x" * 40)
    queue.until(ready=37, in_flight=3)
    bench.api.wait(change(bench.api, queue.consumer, maxConcurrency=5))
    bench.notes(queue.name, 5)
    handled(bench, "return", "another queue is not held up")
    assert queue.counts() == (35, 0, 5)
    bench.api.wait(change(bench.api, queue.consumer, maxConcurrency=1))
    bench.open(queue.name)
    queue.until()
    running = [batch["result"] for batch in bench.notes(queue.name)]
    assert (len(running), max(running), running[-1]) == (40, 5, 1)


def test_one_message_wakes_one_slot_and_an_empty_queue_has_none(bench):
    queue = bench.consumed("wait", maxConcurrency=250)
    assert timers(bench.host, queue.consumer["uid"]) == []
    queue.send("a")
    bench.notes(queue.name, 1)
    assert timers(bench.host, queue.consumer["uid"]) == ["slot"]
    bench.open(queue.name)
    queue.until()
    assert timers(bench.host, queue.consumer["uid"]) == []


def test_retention_discards_without_a_consumer_by_its_current_setting(bench):
    before = metric(bench.host, "queue_messages_total", "expired")
    queue = Queue(bench.api)
    queue.send("old", "delayed too long", delaySeconds=3000)
    age(bench, queue, 61)
    queue.send("young")
    bench.api.wait(change(bench.api, queue.resource, messageRetentionSeconds=60))
    queue.until(ready=1)
    [young] = queue.peek()
    assert timers(bench.host, queue.uid, "next") == [str(young["timestampMillis"] + 60_000)]

    bench.api.wait(change(bench.api, queue.resource, messageRetentionSeconds=3600))
    age(bench, queue, 61)
    set_timer(bench.host, "retention", queue.uid, "", 1)
    bench.poke()
    eventually(lambda: timers(bench.host, queue.uid, "next") == [
        str(young["timestampMillis"] + 3539_000)])
    assert queue.counts() == (1, 0, 0)
    assert metric(bench.host, "queue_messages_total", "expired") == before + 2


def test_a_sweep_logs_its_count_once_for_the_consumer_or_else_the_operator(bench):
    def expire(queue):
        for _ in range(3):
            ids = tuple(queue.send(*"x" * 100, delaySeconds=3000))
            query(bench.host, f"UPDATE messages SET accepted = accepted - 61000 WHERE id IN {ids}")
        bench.api.wait(change(bench.api, queue.resource, messageRetentionSeconds=60))
        return queue

    def counts(queue):
        return [line["count"] for line in bench.host.log_lines()
                if "messages expired" in line.values() and line["resource"] == queue.uid]

    consumed, alone = expire(bench.consumed("return")), expire(Queue(bench.api))
    bench.logged(f"queue {consumed.name}: 300 expired")
    assert eventually(lambda: counts(alone)) == ["300"] and not counts(consumed)


def test_a_delivery_logs_the_expired_messages_that_it_finds(bench):
    queue = bench.queue("return")
    queue.send("a", "b", "c")
    age(bench, queue, 3601)
    queue.attach(bench.app, maxBatchSize=1).until()
    eventually(lambda: sum(map(int, re.findall(rf"queue {queue.name}: (\d+) expired",
                                               str(bench.app.logs())))) == 3)


def test_an_expired_message_is_not_delivered_and_one_in_flight_is_not_taken_away(bench):
    queue = bench.queue("wait")
    queue.send("expired")
    age(bench, queue, 3500)
    queue.send("held", "waits")
    age(bench, queue, 100)
    queue.attach(bench.app, maxBatchSize=1)
    assert deliveries(bench.notes(queue.name, 1)) in ([("held", 1)], [("waits", 1)])
    bench.api.wait(change(bench.api, queue.resource, messageRetentionSeconds=60))
    queue.until(in_flight=1)
    bench.open(queue.name)
    queue.until()


def test_a_failing_message_becomes_a_dead_letter_when_it_expires(bench):
    dead = Queue(bench.api)
    queue = bench.consumed("throw", maxRetries=100, retryDelaySeconds=43200, maxBatchSize=100,
                           deadLetterQueue=dead.ref)
    for _ in range(3):
        queue.send(*"f" * 100)
    queue.send("never tried", delaySeconds=3000)
    queue.until(delayed=301)
    before = metric(bench.host, "queue_messages_total", "dead_lettered")
    query(bench.host, "UPDATE messages SET accepted = accepted - 61000 WHERE queue ="
                      f" (SELECT queue FROM messages WHERE id = '{queue.peek()[0]['id']}')")
    bench.api.wait(change(bench.api, queue.resource, messageRetentionSeconds=60))
    queue.until()
    assert dead.counts() == (300, 0, 0)
    assert {(it["body"], it["attempts"]) for it in dead.peek()} == {(b"f", 0)}
    after = "expired after messageRetentionSeconds, and"
    bench.logged(f"queue {queue.name}: 300 {after} moved to the dead-letter queue")
    bench.logged(f"queue {queue.name}: 1 {after} discarded")
    assert metric(bench.host, "queue_messages_total", "dead_lettered") == before + 300


def test_a_delivery_makes_a_dead_letter_of_a_tried_message_that_has_expired(bench):
    dead = Queue(bench.api)
    queue = bench.consumed("wait", deadLetterQueue=dead.ref)
    queue.send("slow")
    bench.notes(queue.name, 1)
    remove(bench.api, queue.consumer)
    bench.open(queue.name)
    age(bench, queue, 3601)
    queue.attach(bench.app, deadLetterQueue=dead.ref).until()
    assert [it["body"] for it in dead.peek()] == [b"slow"] and len(bench.notes(queue.name)) == 1


def test_a_dead_letter_gets_no_delay_that_it_could_not_outlive(bench):
    dead = Queue(bench.api, messageRetentionSeconds=3600, deliveryDelaySeconds=3600)
    queue = bench.consumed("throw", maxRetries=0, deadLetterQueue=dead.ref)
    queue.send("failing")
    queue.until()
    assert dead.counts() == (1, 0, 0)


def test_a_message_does_not_expire_while_its_batch_fills(bench):
    queue = bench.queue("return", messageRetentionSeconds=60)
    queue.send("alone", delaySeconds=30)
    age(bench, queue, 30)
    queue.attach(bench.app, maxBatchTimeoutSeconds=60)
    assert deliveries(bench.notes(queue.name, 1)) == [("alone", 1)]


def test_a_send_that_could_only_expire_is_refused(bench):
    queue = Queue(bench.api, messageRetentionSeconds=60, deliveryDelaySeconds=60)
    refusal = call(bench.api, queue.resource, "sendBatch", b"ab", messages=[
        {"length": 1, "delaySeconds": 0}, {"length": 1}]).json["detail"]
    assert refusal == ("invalid_body: a message would expire undelivered: its delay is 60 s, and"
                       " the queue's messageRetentionSeconds is 60")
    assert queue.counts() == (0, 0, 0)
    longest = Queue(bench.api, messageRetentionSeconds=43201)
    longest.send("a", delaySeconds=43200)
    assert longest.counts() == (0, 1, 0)


def test_deleting_a_consumer_settles_nothing(bench):
    dead = Queue(bench.api)
    queue = bench.consumed("wait", maxRetries=0, deadLetterQueue=dead.ref)
    queue.send("a")
    bench.notes(queue.name, 1)
    remove(bench.api, queue.consumer)
    bench.open(queue.name)
    queue.send("b")
    assert (queue.counts(), dead.counts()) == ((2, 0, 0), (0, 0, 0))
    assert timers(bench.host, queue.consumer["uid"]) == []
    queue.attach(bench.app).until()
    assert sorted(deliveries(bench.notes(queue.name))) == [("a", 1), ("a", 2), ("b", 1)]


def test_messages_wait_for_a_deployment_and_follow_its_weights(bench):
    app = App(bench.api)
    queue = bench.queue("return").attach(app, maxRetries=0, maxBatchSize=1)
    queue.send(*"x" * 40)
    assert timers(bench.host, queue.consumer["uid"]) == []
    log = Queue(bench.api)
    app.select(*[(app.new_version(TELLER % tag, handlers=["queue"],
                                  queueProducerBindings=bind(LOG=log.resource)), 5000)
                 for tag in "ab"])
    queue.until()
    assert {message["body"] for message in log.peek()} == {b"a 1", b"b 1"}
    remove(bench.api, app.deployment)
    queue.send("x")
    assert (queue.counts(), timers(bench.host, queue.consumer["uid"])) == ((1, 0, 0), [])


def witness(app, log, tag, **spec):
    return app.new_version(WITNESS, handlers=["queue"], vars={"TAG": tag},
                           queueProducerBindings=bind(LOG=log.resource), **spec)


def statements(log):
    return sorted(message["body"].decode() for message in log.peek())


def test_a_batch_keeps_its_version_across_a_switch(bench):
    app, log, gate = App(bench.api), Queue(bench.api), bench.api.make(KV, {})
    app.select((witness(app, log, "old", kvBindings=bind(GATE=gate)), 10000))
    queue = Queue(bench.api).attach(app, maxConcurrency=2)
    [held] = queue.send("a")
    log.until(ready=1)
    app.select((witness(app, log, "new"), 10000))
    [later] = queue.send("b")
    log.until(ready=3)
    call(bench.api, gate, "put", b"1", key="open").ok()
    queue.until()
    assert statements(log) == [f"new began {later}", f"new ended {later}",
                               f"old began {held}", f"old ended {held}"]


def test_a_batch_that_one_version_fails_goes_to_no_other(bench):
    app, log, dead = App(bench.api), Queue(bench.api), Queue(bench.api)
    app.select(*[(witness(app, log, tag), 5000) for tag in ("good", "bad")])
    queue = Queue(bench.api).attach(app, maxBatchSize=1, maxRetries=0, deadLetterQueue=dead.ref)
    ids = queue.send(*"x" * 30)
    queue.until()
    began = [line.split() for line in statements(log) if "began" in line]
    assert sorted(id for _, _, id in began) == sorted(ids)
    assert dead.counts()[0] == sum(tag == "bad" for tag, _, _ in began) > 0


def test_a_read_starts_no_delivery(bench):
    api, queue = bench.api, bench.consumed("return")
    queue.send("a", delaySeconds=600)
    age(bench, queue, 600)  # it is ready, and only its timer holds it back
    due = timers(bench.host, queue.consumer["uid"], "wake")
    for resource in (queue.resource, queue.consumer):
        assert [api.get(resource["uid"])] == api.resources(name=resource["name"]) == [resource]
    assert len(queue.peek()) == 1
    handled(bench, "return", "the Host has looked at its timers since")
    assert (queue.counts(), bench.notes(queue.name)) == ((1, 0, 0), [])
    assert timers(bench.host, queue.consumer["uid"], "wake") == due
    set_timer(bench.host, "slot", queue.consumer["uid"], "0", 1)
    bench.poke()
    assert deliveries(bench.notes(queue.name, 1)) == [("a", 1)]


def test_deleting_a_queue_removes_its_messages_and_timers(bench):
    queue = Queue(bench.api)
    for _ in range(6):
        queue.send(*["doomed"] * 100)
    remove(bench.api, queue.resource)
    orphans = "SELECT id FROM messages WHERE queue NOT IN (SELECT seq FROM queues)"
    assert query(bench.host, orphans) == timers(bench.host, queue.uid) == []
