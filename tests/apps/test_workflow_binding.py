"""A Workflow's documents and its caller's binding (DurableWorkflow 0.3.0, sections 4 and 5)."""

import functools
import json
import random
from contextlib import closing

import pytest

from lib.api import unique
from lib.cli import Tako
from lib.data import call, query
from lib.disk import Disk
from lib.host import Host
from lib.waiting import eventually, together
from lib.workflows import DAY, MIB, Bodies, Instance, Lab

script = Bodies(
    echo="return params;",
    wait="""await step.do("first", () => ({ok: true}));
            const got = await step.waitForEvent("w", {type: "go", timeoutSeconds: 999});
            return params?.measure ? {length: got.a.length} : got;""",
    sleep="await step.sleep('a', 999); await mark('woke');",
    fail="boom();",
    keep="globalThis.kept = await flow.get(id);")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with closing(Host(tmp_path_factory.mktemp("host"))) as host:
        yield Lab(host.start(), script)


@pytest.fixture
def ask(lab, request):
    return functools.partial(lab.ask, request.function.__name__)


def waiting(lab, params=None):
    instance = lab.start("wait", params)
    instance.until("waiting")
    return instance


@script("""const made = await flow.create({id});
           const issued = [await flow.create({}), await flow.create({})];
           const long = "😀".repeat(256 - id.length) + id, odd = `${id}\\0'"%/\\n`;
           const ids = [];
           for (const given of [long, odd]) {
             await flow.create({id: given});
             ids.push((await flow.get(given)).id === given);
           }
           return {binding: Object.keys(flow), instance: Object.keys(made), ids,
                   id: Reflect.set(made, "id", "other") || made.id,
                   issued: new Set(issued.map((instance) => instance.id)).size,
                   found: (await flow.get(issued[0].id)).id === issued[0].id,
                   again: await fails(flow.create({id})),
                   unknown: await fails(flow.get(`${id}?`))};""")
def test_create_and_get(ask):
    id = unique()
    assert ask(id) == {"binding": ["create", "get"], "id": id, "ids": [True, True], "issued": 2,
                       "instance": ["id", "status", "sendEvent", "terminate"], "found": True,
                       "again": "instance_exists", "unknown": "unknown_instance"}


def test_one_of_many_creates_under_an_id_wins(lab):
    instance = Instance(lab, f"echo:{unique()}")
    answers = together(*(functools.partial(instance.call, "create", {"n": n}) for n in range(8)))
    [winner] = [n for n, answer in enumerate(answers) if answer.status == 200]
    assert instance.output() == {"n": winner}
    instance.call("create").refused("invalid_request", "instance_exists")


BAD_NAMES = ["''", "null", "7", "'a'.repeat(257)", "'\\udc00'"]
MISUSES = ["flow.create(null)", "flow.create({other: 1})", "flow.create({get id() { boom(); }})",
           *(f"flow.create({{id: {name}}})" for name in BAD_NAMES),
           *(f"flow.get({name})" for name in ["", *BAD_NAMES]),
           *(f"one.sendEvent({{type: {name}}})" for name in BAD_NAMES),
           "one.sendEvent()", "one.sendEvent({})", "one.sendEvent({type: 't', other: 1})",
           "one.sendEvent({type: 't', payload: []})", "one.sendEvent({type: 't', payload: null})"]


@script(f"""const one = await flow.get(id);
            return [{", ".join(f"await fails({misuse})" for misuse in MISUSES)}];""")
def test_misuse_is_a_type_error(lab, ask):
    assert dict(zip(MISUSES, ask(waiting(lab).id))) == dict.fromkeys(MISUSES, "TypeError")


HELPERS = """
  let touched = false;
  const touch = () => { touched = true; return {}; };
  const wide = (count) => Object.fromEntries(Array.from({length: count}, (_, i) => [`k${i}`, i]));
  const deep = (levels) => levels > 1 ? {a: deep(levels - 1)} : {};
  const doubled = (times) => times ? ((half) => [half, half])(doubled(times - 1)) : 0;
  const cycle = {}; cycle.a = [cycle];
  const shared = {n: 1};"""
INSIDE = ["undefined", "NaN", "Infinity", "1n", "Symbol()", "touch", "new Date()", "new Map()",
          "new Uint8Array(1)", "new String('a')", "/a/", "new (class {})()", "Object.create({})",
          "[undefined]", "[1, , 2]", "new Array(1e9)", "Object.assign([], {a: 1})",
          "Object.assign([], {[Symbol()]: 1})", "new (class extends Array {})()", "'\\ud800'",
          "Object.defineProperty([0], 0, {get: touch})", "new Proxy([], {get: touch})",
          "wide(1025)"]
DOCUMENTS = {
    **dict.fromkeys([
        "null", "[]", "'text'", "1", "wide(1025)", "cycle", "deep(257)", "{toJSON: touch}",
        "{get a() { return touch(); }}", "{set a(value) {}}", "{[Symbol()]: 1}", "{'\\udc00': 1}",
        "Object.defineProperty({}, 'a', {value: 1})", "new Proxy({}, {getPrototypeOf: touch})",
        *(f"{{a: {value}}}" for value in INSIDE)], "invalid_params"),
    **dict.fromkeys([
        "{a: 'a'.repeat(MiB - 7)}", "{a: 'é'.repeat(MiB / 2 - 4) + 'a'}",
        "{a: '\\n'.repeat(MiB / 2 - 3)}", "{a: 'a'.repeat(20 * MiB)}", "{a: doubled(60)}"],
        "document_too_large"),
    **dict.fromkeys([
        "undefined", "{}", "Object.create(null)", "{a: shared, b: [shared]}", "wide(1024)",
        "deep(256)", "{a: 'a'.repeat(MiB - 8)}", "{a: 'é'.repeat(MiB / 2 - 4)}", "{toJSON: 1}",
        "{a: '\\0'.repeat(174761) + 'aa'}",
        "{'\\0': 1, '\\x01': 2, '\\x01\\x02': 3, '\\\\u0000': 4}",
        "Object.freeze({a: Object.freeze([null, true, 1e308, 5e-324, 2 ** 70, ''])})"], "no error"),
}


@script(HELPERS + f"""
  const names = [];
  for (const document of [{", ".join(DOCUMENTS)}])
    names.push(await fails(env.IDLE.create({{params: document}})));
  return {{names, touched}};""")
def test_the_rules_for_documents(lab, ask):
    lab.spec["workflowBindings"] += [{"name": "IDLE", "resource": {"resourceUid": lab.idle["uid"]}}]
    lab.deploy()
    answer = ask()
    assert dict(zip(DOCUMENTS, answer["names"])) == DOCUMENTS
    assert not answer["touched"]


def test_the_host_holds_any_caller_to_those_rules(lab):
    wide = json.dumps({"a": [{str(key): 0 for key in range(1025)}]}).encode()
    for error, texts in {
        "invalid_params": [b"[]", b"null", b"{", b'{"a":1,"a":2}', b'{"a":"\\ud800"}', wide,
                           b'{"a":"\xff"}', b'{"a":1e999}', b'{"a":' + b"[" * 99999,
                           b'{"\\u0000":1,"\\u0000":2}'],
        "document_too_large": [b'{"a":"' + b"a" * (MIB - 7) + b'"}',
                               b'{"a":"' + b"a" * (MIB - 20) + b'","b":1e20}'],
    }.items():
        for text in texts:
            call(lab.api, lab.idle, "create", text).refused("invalid_request", error)
    for arguments in ({"id": ""}, {"id": "a" * 257}, {"id": 1}, {"other": 1}):
        call(lab.api, lab.idle, "create", **arguments).refused("invalid_request", "TypeError")


def test_random_documents_come_back_as_they_went(lab):
    dice = random.Random(6)

    def text():
        pieces = ["\0", "\1", '"', "\\", "u0000", "é", "😀", "\u2028", "__proto__"]
        return "".join(dice.choices(pieces, k=dice.randrange(4)))

    def value(depth):
        makers = [text, lambda: None, lambda: True,
                  lambda: dice.random() * 10.0**dice.randint(-30, 15),
                  lambda: [value(depth - 1) for _ in range(dice.randrange(4))],
                  lambda: {text(): value(depth - 1) for _ in range(dice.randrange(6))}]
        return dice.choice(makers if depth else makers[:4])()

    document = {"all": [value(4) for _ in range(300)]}
    assert lab.start("echo", document).output() == document


@script("return await Promise.all(params.map(async (id) => (await flow.get(id)).status()));")
def test_status_has_output_only_when_complete_and_error_only_when_errored(lab, ask):
    instances = [lab.start("echo", {"a": 1}), lab.start("echo"), lab.start("fail"), waiting(lab),
                 waiting(lab)]
    instances[4].call("terminate").ok()
    for instance in instances[:3]:
        instance.until("complete", "errored")
    assert ask(params=[instance.id for instance in instances]) == [
        {"status": "complete", "output": {"a": 1}}, {"status": "complete"},
        {"status": "errored", "error": {"reason": "run_threw", "message": "Error: boom"}},
        {"status": "waiting"}, {"status": "terminated"}]


@script("""return fails((await flow.get(id)).sendEvent({type: "😀".repeat(256)}));""")
def test_unmatched_events_are_capped_by_their_bytes(lab, ask):
    instance = waiting(lab, {"measure": True})
    assert ask(instance.id) == "no error"
    room = MIB - len('{"type":""}') - 1024 - len('{"payload":{"a":""},"type":"\\n"}')
    instance.send("\n", {"a": "a" * (room + 1)}).refused("invalid_request", "event_queue_full")
    instance.send("\n", {"a": "a" * room}).ok()
    assert ask(instance.id) == "event_queue_full"
    instance.send("go", {"a": "a" * (MIB - 7)}).refused("invalid_request", "document_too_large")
    instance.send("go", {"a": "a" * (MIB - 8)}).ok()
    assert instance.output() == {"length": MIB - 8}


@script("""const one = await flow.get(id), names = {};
           for (let batch = 0; batch < 41; batch++)
             for (const name of await Promise.all(Array.from({length: 25},
               () => fails(one.sendEvent({type: "t"}))))) names[name] = (names[name] ?? 0) + 1;
           return [names, await one.sendEvent({type: "go", payload: {n: 1}}) === undefined];""")
def test_unmatched_events_are_capped_by_their_number_and_go_with_the_run(lab, ask):
    instance = waiting(lab)
    assert ask(instance.id) == [{"no error": 1024, "event_queue_full": 1}, True]
    assert instance.output() == {"n": 1}
    assert instance.sql("SELECT count(*) FROM workflow_events WHERE instance = {seq}") == ["0"]


@script("""const one = await flow.get(id);
           return [await one.terminate() === undefined, await one.status(),
                   await fails(one.sendEvent({type: "go"})), await fails(one.terminate())];""")
def test_terminate_ends_what_has_not_ended(lab, ask):
    instance, done = waiting(lab), lab.start("echo")
    instance.send("other").ok()
    assert ask(instance.id) == [True, {"status": "terminated"}, "instance_terminal", "no error"]
    assert instance.inspect()["events"] == []
    assert instance.next_in() == 30 * DAY
    done.output()
    assert ask(done.id) == [True, {"status": "complete"}, "instance_terminal", "no error"]


def test_terminate_cancels_a_sleep_and_a_start(lab):
    asleep = lab.start("sleep")
    asleep.until("sleeping")
    asleep.call("terminate").ok()
    asleep.wake()
    eventually(lambda: asleep.next_in() == 30 * DAY, "its timer to be set again")
    assert (asleep.status(), asleep.marks("woke")) == ({"status": "terminated"}, 0)
    for method in ("create", "terminate", "status"):
        answer = call(lab.api, lab.idle, method, id=asleep.id).ok()
    assert answer["result"] == {"status": "terminated"}


@pytest.mark.sqlite
@script("""const one = await flow.get(id);
           return [await fails(flow.create({})), await fails(one.sendEvent({type: "go"})),
                   await fails(one.terminate())];""")
def test_a_change_that_the_store_refuses_is_unavailable(new_host, request):
    host = new_host(start=False)
    disk = Disk(host, "tako.db")
    lab = Lab(host.start(), script)
    instance = waiting(lab)
    lab.ask("echo")
    with disk.being("full"):
        assert lab.ask(request.function.__name__, instance.id) == ["backend_unavailable"] * 3
    assert instance.status() == {"status": "waiting"}


@script("return [await fails(flow.get(id)), await fails(kept.status())];")
def test_a_read_that_the_store_fails_is_unavailable(lab, ask):
    id = waiting(lab).id
    lab.ask("keep", id)
    query(lab.host, "ALTER TABLE workflow_instances RENAME TO away")
    try:
        call(lab.api, lab.kv, "put", b"", key=id).ok()  # readers look anew after a commit
        assert ask(id) == ["backend_unavailable"] * 2
    finally:
        query(lab.host, "ALTER TABLE away RENAME TO workflow_instances")
    eventually(lambda: ask(id) == ["no error"] * 2)
    lab.host.wait_ready()


@script("""const payload = {a: "a".repeat(MiB - params)};
           return fails(kept.sendEvent({type: "go", payload}));""")
def test_an_event_that_is_too_large_or_for_a_purged_instance(lab, ask):
    instance = waiting(lab, {"measure": True})
    lab.ask("keep", instance.id)
    assert [ask(params=room) for room in (7, 8)] == ["document_too_large", "no error"]
    assert instance.output() == {"length": MIB - 8}
    instance.age(30 * DAY)
    eventually(lambda: instance.call("get").status != 200, "the purge")
    assert ask(params=MIB) == "unknown_instance"


def test_a_terminal_instance_is_kept_for_thirty_days(lab):
    kept, old = waiting(lab, {}), waiting(lab, {})
    for instance in (kept, old):
        instance.send("go", {}).ok()
        instance.output()
        assert instance.next_in() == 30 * DAY
    kept.age(29 * DAY).wake()
    eventually(lambda: kept.next_in() == 30 * DAY, "its timer to be set again")
    [seq] = old.sql("SELECT {seq}")
    old.age(30 * DAY)
    eventually(lambda: old.call("get").status != 200, "the purge")
    for answer in (old.call("get"), old.call("status"), old.send("go"), old.call("terminate")):
        answer.refused("invalid_request", "unknown_instance")
    assert old.sql(f"SELECT 1 FROM workflow_steps WHERE instance = {seq} UNION SELECT 1 FROM"
                   f" workflow_documents WHERE instance = {seq} UNION SELECT 1 FROM timers"
                   " WHERE name = {id}") == []
    assert kept.status() == {"status": "complete", "output": {}}
    old.call("create").ok()
    old.until("waiting")


def test_reading_and_changing_need_their_permissions(lab):
    id = waiting(lab).id
    reader = Instance(lab, id, lab.api.user("read", "use"))
    for method in ("get", "status", "inspect", "document"):
        reader.call(method).ok()
    for answer in (reader.call("create"), reader.send("go"), reader.call("terminate")):
        assert answer.status == 403
    call(lab.api, lab.idle, "get", id=id).refused("invalid_request", "unknown_instance")


def test_the_commands(lab, tmp_path):
    tako, name = Tako(tmp_path, lab.host, space=lab.api.space), lab.resource["name"]
    instance = Instance(lab, f"wait:\x1b{unique()}")
    (tmp_path / "params.yaml").write_bytes(b"\xef\xbb\xbf# why\r\ncents: 1900\r\n")
    assert tako.json("workflow", "create", name, "--id", instance.id, "-f", "params.yaml") == {
        "id": instance.id}
    instance.until("waiting")
    tako.run("workflow", "send", name, instance.id, "early")

    shown = tako.run("workflow", "inspect", name, instance.id).stdout
    assert "\x1b" not in shown
    for part in ("status: waiting", "cents: 1900", "waitForEvent", "early"):
        assert part in shown
    listed = tako.json("workflow", "list", name, "--status", "waiting")
    assert instance.id in [row["id"] for row in listed]
    assert {row["status"] for row in listed} == {"waiting"}
    assert tako.json("workflow", "result", name, instance.id, "first") == {"ok": True}

    assert "no result" in tako.error("workflow", "result", name, instance.id, "w")
    assert "no step" in tako.error("workflow", "result", name, instance.id, "other")
    assert "has no instance nobody" in tako.error("workflow", "inspect", name, "nobody")
    assert "one object" in tako.error("workflow", "send", name, instance.id, "go", "[1]")
    assert "status must be" in tako.error("workflow", "list", name, "--status", "done")

    tako.run("workflow", "send", name, instance.id, "go", '{"by": "ops"}')
    instance.output()
    history = tako.json("workflow", "inspect", name, instance.id)
    assert (history["params"], history["output"]) == ({"cents": 1900}, {"by": "ops"})
    assert [(step["name"], step["state"]) for step in history["steps"]] == [
        ("first", "succeeded"), ("w", "succeeded")]
    assert "is terminated" in tako.run("workflow", "terminate", name, waiting(lab).id).stdout


def test_a_list_comes_in_pages(lab):
    workflow = lab.new_workflow({"uid": lab.idle["spec"]["worker"]["resourceUid"]})
    for id in "cab":
        call(lab.api, workflow, "create", id=id).ok()
    first = call(lab.api, workflow, "list", limit=2).ok()["result"]
    rest = call(lab.api, workflow, "list", limit=2, cursor=first["cursor"]).ok()["result"]
    assert [row["id"] for row in first["instances"] + rest["instances"]] == ["a", "b", "c"]
    assert "cursor" not in rest
