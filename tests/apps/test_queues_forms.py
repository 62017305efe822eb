"""The rules of AtLeastOnceQueue, QueueConsumer and WorkerCronTrigger as Resources, and commands."""

import pytest

from lib.api import ref
from lib.apps import CONSUMER, CRON, QUEUE, App, bind
from lib.artifacts import remove
from lib.data import call
from lib.queues import KEPT, SETTINGS, Queue, change

RANGES = {"maxBatchSize": (1, 100), "maxBatchTimeoutSeconds": (0, 60), "maxConcurrency": (1, 250),
          "maxRetries": (0, 100), "retryDelaySeconds": (0, 43200),
          "deliveryDelaySeconds": (0, 43200), "messageRetentionSeconds": (60, 1209600)}


def refuses_delete(api, resource):
    api.delete(resource["uid"], api.get(resource["uid"])["generation"]).refused(
        "dependency_conflict")


def test_each_number_has_its_range(api):
    queue = Queue(api).attach(App(api))
    for field, (low, high) in RANGES.items():
        resource = queue.consumer if field in SETTINGS else queue.resource
        for value in (low - 1, high + 1, low + 0.5, str(low)):
            change(api, resource, **{field: value}).refused("invalid_spec", field)
        for value in (low, high):
            api.wait(change(api, resource, **{field: value}))
        if field != "deliveryDelaySeconds":
            change(api, resource, **{field: None}).refused("invalid_spec", field)


def test_what_they_show_and_take(api):
    app = App(api)
    queue = Queue(api).attach(app)
    assert (queue.resource["spec"], queue.resource["observed"]) == (KEPT, {"queueExists": True})
    assert queue.consumer["observed"] == {"queueExists": True, "workerExists": True,
                                          "consumerAttached": True}
    assert queue.resource["output"] == queue.consumer["output"] == {}
    specs = {QUEUE: KEPT, CONSUMER: Queue(api).consumer_spec(app),
             CRON: {"worker": ref(app.worker), "cron": "0 0 1 1 *"}}
    with api.unchanged():
        for form, spec in specs.items():
            assert api.create(form, spec, privateInputs={"a": "b"}).status == 422
            api.create(form, {**spec, "other": 1}).refused("invalid_spec")


def test_a_delay_is_the_one_in_force_at_the_send_and_a_new_queue_is_empty(api):
    queue = Queue(api, deliveryDelaySeconds=600)
    for delay in (1200, None, None):
        queue.send("a")
        api.wait(change(api, queue.resource, deliveryDelaySeconds=delay))
    assert sorted(m["visibleAtMillis"] - m["timestampMillis"] for m in queue.peek()) == [
        0, 600_000, 1200_000]
    remove(api, api.get(queue.uid))
    assert Queue(api, queue.name).peek() == []
    assert api.create(CONSUMER, queue.consumer_spec(App(api))).status in (409, 422)


def test_a_consumers_targets_are_checked_and_fixed(api):
    app, queue, other = App(api), Queue(api), Queue(api)
    abroad, gone = Queue(api.new_space()), Queue(api)
    remove(api, gone.resource)
    with api.unchanged():
        for wrong in ({"queue": abroad.ref}, {"queue": gone.ref}, {"queue": ref(app.worker)},
                      {"deadLetterQueue": abroad.ref}, {"deadLetterQueue": ref(app.worker)},
                      {"worker": other.ref}, {"queue": {**queue.ref, "name": "a"}}):
            assert api.create(CONSUMER, queue.consumer_spec(app, **wrong)).status in (409, 422)
        assert api.user("read", "write").create(CONSUMER, queue.consumer_spec(app)).status == 403
    queue.attach(app)
    change(api, queue.consumer, queue=other.ref).refused("invalid_spec", "/queue")
    change(api, queue.consumer, worker=ref(App(api).worker)).refused("invalid_spec", "/worker")
    api.create(CONSUMER, queue.consumer_spec(App(api))).refused("dependency_conflict",
                                                                queue.consumer["uid"])


def test_dead_letters_form_no_cycle(api):
    app, (a, b, c) = App(api), [Queue(api) for _ in range(3)]
    api.create(CONSUMER, a.consumer_spec(app, deadLetterQueue=a.ref)).refused("invalid_spec")
    a.attach(app, deadLetterQueue=b.ref)
    b.attach(app, deadLetterQueue=c.ref)
    api.create(CONSUMER, c.consumer_spec(app, deadLetterQueue=a.ref)).refused(
        "dependency_conflict", "cycle")
    c.attach(app)
    change(api, c.consumer, deadLetterQueue=b.ref).refused("dependency_conflict", "cycle")
    api.wait(change(api, b.consumer, deadLetterQueue=None))
    api.wait(change(api, c.consumer, deadLetterQueue=a.ref))


def test_referrers_block_a_delete_and_nothing_cascades(api):
    app, dead, bound = App(api), Queue(api), Queue(api)
    queue = Queue(api).attach(app, deadLetterQueue=dead.ref)
    for resource in (queue.resource, dead.resource, app.worker):
        refuses_delete(api, resource)
    remove(api, queue.consumer)
    version = app.new_version("export default { fetch() {} }",
                              queueProducerBindings=bind(Q=bound.resource))
    refuses_delete(api, bound.resource)
    remove(api, version)
    trigger = api.make(CRON, {"worker": ref(app.worker), "cron": "0 0 1 1 *"})
    refuses_delete(api, app.worker)
    for resource in (trigger, queue.resource, dead.resource, bound.resource, app.worker):
        remove(api, resource)


@pytest.mark.parametrize("form, handler", [(CONSUMER, "queue"), (CRON, "scheduled")])
def test_every_weighted_version_has_the_handler(api, form, handler):
    app = App(api)
    spec = Queue(api).consumer_spec(app) if form == CONSUMER else {
        "worker": ref(app.worker), "cron": "0 0 1 1 *"}
    able = app.new_version(f"export default {{ {handler}() {{}} }}", handlers=[handler])
    mixed = (able, 9999), (app.new_version(files={"a.txt": "a"}), 1)
    app.select(*mixed)
    api.create(form, spec).refused("dependency_conflict", f"a {handler} handler")
    app.select((able, 10000))
    api.make(form, spec)
    change(api, app.deployment, **app.weights(*mixed)).refused("dependency_conflict", handler)


def test_the_commands(tako, api):
    queue = Queue(api, deliveryDelaySeconds=600)
    assert "No messages" in tako.run("queue", "peek", queue.name).stderr
    first = tako.json("queue", "send", queue.name, "héllo\x1b[0m", "--delay", "0")["id"]
    (tako.home / "body").write_bytes(b"\xff" * 100)
    tako.run("queue", "send", queue.name, "-f", "body")
    text, binary = tako.json("queue", "peek", queue.name)
    assert (text["id"], text["body"], text["state"]) == (first, "héllo\x1b[0m", "ready")
    assert (binary["base64"][:4], binary["state"], "body" in binary) == ("////", "delayed", False)
    table = tako.run("queue", "peek", queue.name, "--limit", "1").stdout
    assert len(table.splitlines()) == 2 and "héllo" in table and "\x1b" not in table
    assert tako.json("queue", "status", queue.name) == {
        "ready": 1, "delayed": 1, "inFlight": 0, "oldestTimestampMillis": text["timestampMillis"],
        "consumerUid": None, "delivering": False}
    status = tako.run("queue", "status", queue.name)
    assert status.stdout.splitlines()[1].split()[:3] == ["1", "1", "0"]
    assert "no consumer" in status.stderr
    assert "43200" in tako.error("queue", "send", queue.name, "a", "--delay", "13h")
    assert "BODY or --file" in tako.error("queue", "send", queue.name)
    reader = api.user("read", "use")
    assert call(reader, queue.resource, "status").status == 200
    assert call(reader, queue.resource, "send", b"a").status == 403
