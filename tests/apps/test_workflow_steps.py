"""A Workflow's class, its steps and how it ends (DurableWorkflow 0.3.0, sections 6 to 8)."""

import functools
import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from lib.contract import seconds
from lib.host import Host
from lib.waiting import eventually
from lib.workflows import DAY, MIB, YEAR, Bodies, Lab

run = Bodies()
LARGE_STEPS = 1024 if os.environ.get("TAKO_FULL_SIZE") else 4


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with closing(Host(tmp_path_factory.mktemp("host"))) as host:
        yield Lab(host.start(), run, vars={"GREETING": "hi"}, secrets={"KEY": "hush-hush"})


@pytest.fixture
def start(lab, request):
    return functools.partial(lab.start, request.function.__name__)


@run("""return {event: Object.keys(event), step: Object.keys(step), env: Object.keys(env).sort(),
                given: self.given.length, extra, greeting: env.GREETING, id,
                params: params ?? 0};""")
def test_run_gets_the_event_three_methods_and_the_declared_environment(start):
    bare, given = start(), start({"z": [1, None], "a": "é"})
    assert bare.output() == {
        "event": ["instanceId"], "step": ["do", "sleep", "waitForEvent"], "given": 1, "extra": [],
        "env": ["FLOW", "GREETING", "KEY", "KV"], "greeting": "hi", "id": bare.id, "params": 0}
    assert list(given.output()["params"].items()) == [("z", [1, None]), ("a", "é")]


def test_run_may_return_nothing_and_need_not_be_async(lab):
    assert lab.start("no such body").until("complete") == {"status": "complete"}


@run("""globalThis.seen = (globalThis.seen ?? 0) + 1;
        await mark("context");
        const made = {n: Math.random(), zero: -0};
        const first = await step.do("a",
          async (...given) => (await mark(`a${given.length}`), made));
        const nothing = await step.do("b", () => mark("b"));
        const copy = await step.do("copy", () => ({n: first.n, same: first === made,
                                                   plain: Object.is(first.zero, 0)}));
        await step.waitForEvent("w", {type: "go", timeoutSeconds: 999});
        return {runs, seen, kept: first.n === copy.n, nothing: nothing === undefined, copy};""")
def test_a_replay_has_fresh_state_and_recorded_results(start):
    instance = start()
    instance.until("waiting")
    instance.send("go").ok()
    output = instance.output()
    del output["copy"]["n"]
    assert output == {"runs": 1, "seen": 1, "kept": True, "nothing": True,
                      "copy": {"same": False, "plain": True}}
    assert [instance.marks(label) for label in ("context", "a0", "b")] == [2, 1, 1]


@run("""await step.do("ok", () => ({n: 1}));
        await fails(step.do("bad", boom));
        const trap = new Proxy({}, new Proxy({}, {get: boom}));
        return {again: await step.do("ok", boom), wrong: await step.do("ok", 5, trap),
                slept: await step.sleep("ok", -1) === undefined,
                waited: await step.waitForEvent("ok"),
                failed: [await fails(step.do("bad", () => {})),
                         await fails(step.sleep("bad"))]};""")
def test_a_completed_name_is_replayed_whatever_its_arguments(start):
    assert start().output() == {"again": {"n": 1}, "wrong": {"n": 1}, "slept": True,
                                "waited": {"n": 1}, "failed": ["step_failed"] * 2}


NAMES = ["undefined", "'a'.repeat(257)", "'😀'.repeat(257)", "'\\ud800'", "''", "1",
         "new String('a')"]
POLICIES = ["null", "{}", "[]", "3", "{maxAttempts: 0}", "{maxAttempts: 101}", "{maxAttempts: 1.5}",
            "{maxAttempts: '1'}", "{maxAttempts: 1n}", "{get maxAttempts() { return 1; }}",
            *(f"{{maxAttempts: 1, {more}}}" for more in (
                "other: 1", "backoff: 'linear'", "backoff: null", "initialDelaySeconds: -1",
                "initialDelaySeconds: 43201", "initialDelaySeconds: NaN", "maxDelaySeconds: -1",
                "maxDelaySeconds: 43201", "maxDelaySeconds: 0.5"))]
WAITS = ["", "{}", "{type: 't'}", "{timeoutSeconds: 1}", "{type: 't', timeoutSeconds: 0}",
         "{type: 't', timeoutSeconds: 31536001}", "{type: 't', timeoutSeconds: 1.5}",
         "{type: '', timeoutSeconds: 1}", "{type: 't'.repeat(257), timeoutSeconds: 1}",
         "{type: 't', timeoutSeconds: 1, other: 1}"]
INVALID = [*(f"do({name}, boom)" for name in NAMES), "sleep('', 0)", "waitForEvent()",
           "do('a')", "do('a', {})", *(f"do('a', boom, {policy})" for policy in POLICIES),
           *(f"sleep('a', {time})" for time in ("", "-1", "0.5", "31536001", "'1'", "Infinity")),
           *(f"waitForEvent('a', {options})" for options in WAITS)]


@run(f"""const names = [{", ".join(f"await fails(step.{use})" for use in INVALID)}];
         await step.do("😀".repeat(256), () => {{}}, {{maxAttempts: 100, backoff: "exponential",
           initialDelaySeconds: 43200, maxDelaySeconds: 43200}});
         await step.sleep("a\\0", 0);
         return {{names}};""")
def test_invalid_arguments_are_type_errors_and_record_nothing(start):
    instance = start()
    assert dict(zip(INVALID, instance.output()["names"])) == dict.fromkeys(INVALID, "TypeError")
    assert [step["name"] for step in instance.inspect()["steps"]] == ["😀" * 256, "a\0"]


MISMATCHES = {
    "together": "await Promise.all([step.do('a', () => mark('x')), step.do('b', () => mark('x'))])",
    "beside a sleep": "await Promise.race([step.sleep('a', 99), step.do('b', () => mark('x'))])",
    "nested": "await step.do('a', () => step.sleep('b', 0).catch(() => mark('x')))",
    "replayed": "await step.sleep('a', 0); await Promise.all([step.do('a'), step.do('a')])",
}
UNSETTLED = {
    "returns early": "step.sleep('a', 99);",
    "throws early": "step.do('a', () => pause(99000)); await pause(20); boom();",
}
run.update({name: f"try {{ {body} }} finally {{ await mark('x'); }}"
            for name, body in MISMATCHES.items()}, **UNSETTLED)


def test_a_mismatch_stops_the_run_and_cannot_be_caught(lab):
    for instance in [lab.start(name) for name in [*MISMATCHES, *UNSETTLED]]:
        assert (instance.failure(), instance.marks("x")) == ("step_definition_mismatch", 0)


@run("""const later = await env.KV.get(id);
        try {
          if (!later) await step.sleep("a", 100);
          else if (params.wrong) return {name: await fails(step.sleep("a", -1))};
          else if (params.kind === "do") await step.do("a", () => mark("x"));
          else if (params.kind === "sleep") await step.sleep("a", 0);
        } catch { await mark("x"); }""")
def test_a_pending_name_keeps_its_kind_and_its_settings(start):
    other, same, wrong, dropped = instances = [
        start(params) for params in ({"kind": "do"}, {"kind": "sleep"}, {"wrong": 1}, {})]
    for instance in instances:
        instance.until("sleeping")
    before = same.inspect()
    for instance in instances:
        instance.open_gate().wake()
    assert (other.failure(), other.marks("x")) == ("step_definition_mismatch", 0)
    assert wrong.output() == {"name": "TypeError"}
    assert dropped.output() is None
    after = eventually(lambda: (now := same.inspect())["changedAt"] != before["changedAt"]
                       and now["status"] == "sleeping" and now)
    assert after["steps"] == before["steps"]


@run("""await mark("context");
        const later = await env.KV.get(id);
        return await step.waitForEvent("w", later ? {type: "other", timeoutSeconds: 9999}
                                                  : {type: "first", timeoutSeconds: 999});""")
def test_a_pending_wait_keeps_its_first_type_and_timeout(start):
    answered, ignored = instances = start(), start()
    for instance in instances:
        instance.until("waiting")
        instance.send("other", {"n": 1}).ok()
        steps = instance.inspect()["steps"]
        instance.open_gate().wake()
        eventually(lambda: instance.marks("context") == 2)
        instance.until("waiting")
        assert instance.inspect()["steps"] == steps and instance.next_in() <= 999
    answered.send("first", {"n": 2}).ok()
    assert answered.output() == {"n": 2}
    assert "wait_timeout" in ignored.age(1000).until("errored")["error"]["message"]


@run("""for (let i = 0; i < 1024; i++) await step.sleep(`s${i}`, 0);
        await step.sleep("s0", 0);
        await mark("replayed");
        await step.do("more", () => mark("x")).catch(() => mark("x"));""")
def test_the_1025th_step_ends_the_run(start):
    instance = start()
    assert instance.failure() == "step_limit_exceeded"
    assert [instance.marks("replayed"), instance.marks("x")] == [1, 0]
    assert len(instance.inspect()["steps"]) == 1024


@run("""let bytes = 0;
        for (let i = 0; i < params.steps; i++) {
          const result = await step.do(`s${i}`, () => ({a: String(i % 10).repeat(MiB - 8)}));
          if (result.a[MiB - 9] === String(i % 10)) bytes += JSON.stringify(result).length;
          if (i === params.steps - 2) await fails(step.do(`s${++i}`, boom, {maxAttempts: 2}));
        }
        return {bytes};""")
def test_a_large_history_is_replayed_a_step_at_a_time(lab, start):
    """TAKO_FULL_SIZE=1 makes it a gibibyte, eight times a process's memory."""
    instance = start({"steps": LARGE_STEPS})
    eventually(lambda: instance.status()["status"] == "complete", seconds=60 + LARGE_STEPS)
    assert instance.output() == {"bytes": (LARGE_STEPS - 1) * MIB}
    assert "runs again" not in lab.errors()
    print(re.search(r"VmHWM.*", Path(f"/proc/{lab.host.process.pid}/status").read_text())[0])


@run("""await mark("context");
        return await step.do("a", async () => {
          await mark("attempt");
          const {keys} = await env.KV.list({prefix: `${id}/attempt/`});
          return keys.length === params.succeeds ? {runs} : boom();
        }, params.policy);""")
def test_each_attempt_has_a_fresh_context_and_the_last_failure_is_recorded(lab, start):
    once, third = start({}), start({"succeeds": 3, "policy": {"maxAttempts": 3}})
    never = start({"policy": {"maxAttempts": 2}})
    assert third.output() == {"runs": 1}
    assert once.failure() == "step_failed"
    assert never.until("errored")["error"] == {"reason": "step_failed",
                                               "message": "step_failed: Error: boom"}
    for instance, count in ((once, 1), (never, 2), (third, 3)):
        assert instance.marks("context") == instance.marks("attempt") == count
        assert instance.inspect()["steps"][0]["attempts"] == count
    assert f'"{never.id}" has errored with step_failed: Error: boom' in lab.errors()
    assert f'"{third.id}": an attempt at "a" failed: Error: boom\n    at boom' in lab.errors()


@run("""await step.do("a", boom, await env.KV.get(id) ? {maxAttempts: 1} : params);""")
@pytest.mark.parametrize("policy, delays", [
    ({"initialDelaySeconds": 500}, [500, 500]),
    ({"initialDelaySeconds": 900, "maxDelaySeconds": 700, "backoff": "constant"}, [700]),
    ({"initialDelaySeconds": 500, "maxDelaySeconds": 3000, "backoff": "exponential"},
     [500, 1000, 2000, 3000]),
    ({"initialDelaySeconds": 30000, "backoff": "exponential"}, [30000, 43200]),
])
def test_retries_follow_the_policy_that_was_stored_first(start, policy, delays):
    instance = start({"maxAttempts": len(delays) + 1, **policy})
    for attempt, delay in enumerate(delays, 1):
        eventually(lambda: any(step.get("attempts") == attempt
                               for step in instance.inspect()["steps"]))
        instance.until("sleeping")
        assert delay - 60 < instance.next_in() <= delay
        instance.open_gate().age(delay)
    assert instance.failure() == "step_failed"


@run("""const results = [[], null, 1, {a: undefined}, {a: "a".repeat(MiB)}, new Date()];
        const names = [];
        for (const [i, result] of results.entries())
          names.push(await fails(step.do(`s${i}`, () => result)));
        return params ? results[params.output] : {names};""")
def test_a_result_that_is_no_document_fails_its_attempt_or_the_run(start):
    steps, array, large = start(), start({"output": 0}), start({"output": 4})
    assert steps.output() == {"names": ["step_failed"] * 6}
    assert array.until("errored")["error"] == {
        "reason": "run_threw", "message": "TypeError: the output must be a plain object"}
    assert "document_too_large" in large.until("errored")["error"]["message"]


@run("""await mark("context");
        await step.sleep("none", 0);
        try { await step.sleep("some", params.seconds); } finally { await mark("woke"); }
        return {runs};""")
def test_a_sleep_stops_its_context_and_zero_does_not(start):
    zero, second, long = start({"seconds": 0}), start({"seconds": 1}), start({"seconds": DAY})
    long.until("sleeping")
    assert DAY - 60 < long.next_in() <= DAY and long.marks("woke") == 0
    long.age(DAY)
    for instance, contexts in ((zero, 1), (second, 2), (long, 2)):
        assert instance.output() == {"runs": 1}
        assert [instance.marks("context"), instance.marks("woke")] == [contexts, 1]
    step = second.inspect()["steps"][1]
    assert seconds(step["endedAt"]) - seconds(step["beganAt"]) > 0.999


@run("""try {
          await step.sleep("a", params.seconds);
          await step.do("b", gate);
        } finally { await mark("x"); }""")
def test_the_lifetime_ends_a_sleep_without_shortening_it_and_stops_running_code(lab, start):
    asleep, running = start({"seconds": YEAR}), start({"seconds": DAY})
    for instance in (asleep, running):
        instance.until("sleeping")
    step = asleep.inspect()["steps"][0]
    assert seconds(step["dueAt"]) - seconds(step["beganAt"]) == pytest.approx(YEAR, abs=0.01)
    asleep.age(YEAR)
    running.age(YEAR - 1.5)
    for instance in (asleep, running):
        assert (instance.failure(), instance.marks("x")) == ("lifetime_exceeded", 0)
    assert asleep.inspect()["steps"][0]["state"] == "pending"
    eventually(lambda: f'"{asleep.id}" has errored with lifetime_exceeded' in lab.errors())


@run("""await step.do("gate", gate);
        const got = [];
        for (const [i, type] of ["a", "a", "b", "a"].entries())
          got.push(await step.waitForEvent(`w${i}`, {type, timeoutSeconds: 31536000}) ?? "none");
        return {got};""")
def test_a_wait_takes_the_oldest_event_of_its_type_once(start):
    instance = start()
    for type, payload in (("b", {"n": 1}), ("a", {"n": 2}), ("c", {}), ("a", None)):
        instance.send(type, payload).ok()
    instance.open_gate().until("waiting")
    instance.send("b", {"n": 3}).ok()
    assert instance.status() == {"status": "waiting"}
    assert [event["type"] for event in instance.inspect()["events"]] == ["c", "b"]
    instance.send("a", {"n": 4}).ok()
    assert instance.output() == {"got": [{"n": 2}, "none", {"n": 1}, {"n": 4}]}
    assert instance.inspect()["events"] == []


@run("""const wait = (name) => step.waitForEvent(name, {type: "t", timeoutSeconds: params.seconds});
        const first = await wait("first").catch((error) => error.name);
        return {first, second: params.again ? await wait("second") : null, runs};""")
def test_an_event_wins_up_to_the_very_time_of_the_timeout(start):
    quiet, tie = start({"seconds": 1}), start({"seconds": 99})
    late = start({"seconds": 99, "again": True})
    for instance in (late, tie):
        instance.until("waiting")
        instance.age(100, wake=False).send("t", {"n": 1}).ok()
        assert instance.status() == {"status": "waiting"}
    for instance, after in ((late, 1), (tie, 0)):
        instance.sql(f"UPDATE workflow_events SET accepted_at = {after} + (SELECT due FROM"
                     " workflow_steps WHERE instance = {seq}) WHERE instance = {seq}")
        instance.wake()
    assert tie.output() == {"first": {"n": 1}, "second": None, "runs": 1}
    assert late.output() == {"first": "wait_timeout", "second": {"n": 1}, "runs": 1}
    assert quiet.output() == {"first": "wait_timeout", "second": None, "runs": 1}


@run("""const error = await step.do("a", boom).catch((caught) => caught);
        if (params.then === "rethrow") throw error;
        if (params.then === "copy") throw Object.assign(new Error(), {name: error.name});
        if (params.then === "inherit") throw Object.create(error);
        if (params.then === "misuse") await step.sleep("b", -1);
        if (params.then === "wait") await step.waitForEvent("b", {type: "t", timeoutSeconds: 99});
        if (params.then === "odd") throw {toString: boom};
        return {isError: error instanceof Error,
                ...Object.getOwnPropertyDescriptor(error, "name")};""")
def test_only_the_hosts_own_error_ends_a_run_as_step_failed(start):
    ends = {then: start({"then": then})
            for then in ("handle", "rethrow", "copy", "inherit", "misuse", "wait", "odd")}
    ends["wait"].until("waiting")
    ends["wait"].age(100)
    assert ends.pop("handle").output() == {"isError": True, "value": "step_failed",
                                           "writable": False, "enumerable": False,
                                           "configurable": False}
    assert ends.pop("rethrow").failure() == "step_failed"
    assert {then: end.failure() for then, end in ends.items()} == dict.fromkeys(ends, "run_threw")


@run("""const error = await step.waitForEvent("w", {type: "t", timeoutSeconds: 999})
          .catch((caught) => caught);
        return {isError: error instanceof Error,
                ...Object.getOwnPropertyDescriptor(error, "name")};""")
def test_a_timeouts_name_is_its_own_fixed_and_hidden(start):
    instance = start()
    instance.until("waiting")
    assert instance.age(1000).output() == {
        "isError": True, "value": "wait_timeout", "writable": False, "enumerable": False,
        "configurable": False}


@run("""throw new Error(`${env.KEY} \\ud800 ${"é".repeat(99999)}`);""")
def test_a_message_is_short_and_has_no_secret(start):
    message = start().until("errored")["error"]["message"]
    assert message.startswith("Error: ") and message.endswith("é") and "hush" not in message
    assert 1000 < len(message.encode()) <= 1024


@run("""const stringify = JSON.stringify;
        if (params.args) JSON.stringify = (value) => stringify(value?.how ? params.args : value);
        else JSON.stringify = (value) => value === "swap" ? params.text : stringify(value);
        if (params.text) await step.do("a", () => ({a: "swap"}));""")
def test_the_host_checks_what_a_tampered_runtime_tells_it(start):
    assert start({"args": {"how": "step_failed"}}).failure() == "run_threw"
    assert start({"args": {"how": "pause"}}).failure() == "run_threw"
    broken = start({"text": '1,"a":2'})
    eventually(lambda: broken.inspect().get("crashes"))
    assert broken.inspect()["steps"][0]["state"] == "pending"
    broken.call("terminate").ok()


@run("""await (await flow.get(id)).terminate();
        await mark("x");""")
def test_an_instance_can_terminate_itself(start):
    instance = start()
    instance.until("terminated")
    assert instance.marks("x") == 0
