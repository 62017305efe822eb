"""Applying: order, failures, repairs, secrets, Offerings, and other people's changes."""

import json
import signal

import pytest

from lib.api import ENTRY, ref, unique
from lib.changes import occupy, one_slot
from lib.cli import Tako
from lib.manifests import by_name, column, entry, greeting, vault, widget, write
from lib.proxy import is_change, problem
from lib.target import VAULT, WIDGET
from lib.waiting import PATIENCE, eventually

SECRET = "marker-5be1c09d"


def names(count):
    return [unique() for _ in range(count)]


def finished(process):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, err
    return out


def await_poll(proxy):
    eventually(lambda: any("/operations/" in request.path for request in proxy.requests))


def test_create_update_and_leave_alone(tako, api):
    outside = api.entry("outside", name="outside")
    file = write(tako, greeting("g", "e"), greeting("h", "outside"), entry("e"))
    result = tako.json("apply", *file)
    made = by_name(api)
    assert column(result, "uid") == {name: made[name]["uid"] for name in "egh"}
    assert set(column(result, "status").values()) == {"succeeded"}
    assert (made["g"]["spec"], made["h"]["spec"]) == ({"source": ref(made["e"])},
                                                      {"source": ref(outside)})
    with api.unchanged():
        assert tako.run("apply", *file).stdout.endswith(": 3 unchanged.\n")

    shown = tako.run("apply", *write(tako, greeting("g", "e", prefix="> "), entry("e", "w"))).stdout
    assert shown.startswith("Updated e.\nUpdated g.\n")
    assert by_name(api, "output")["g"]["text"] == "> w"
    assert by_name(api, "generation") == {"outside": 1, "e": 2, "g": 2, "h": 1}
    assert tako.journal_text() == ""


def test_a_document_may_name_its_space(tako, api):
    other = api.new_space()
    file = write(tako, entry("e", "here"), entry("e", "there", space=other.space),
                 {**greeting("g", "e"), "space": other.space})
    result = tako.run("apply", *file)
    assert f"Created {other.space}/g." in result.stdout
    assert list(by_name(api)) == ["e"] and by_name(other, "output")["g"]["text"] == "there"


def test_independent_ones_go_together_and_dependents_wait(tako, api, shared_target):
    a, b, both, free, after = names(5)
    for name in (a, b):
        shared_target.script(name, apply=["pause-before"])
    with tako.start("apply", *write(tako, widget(both, a, b), widget(a), widget(b), widget(free),
                                    widget(after, free))) as process:
        shared_target.wait_paused(a)
        shared_target.release(b)
        eventually(lambda: by_name(api, "phase").get(after) == "idle" == by_name(api, "phase")[b])
        assert both not in by_name(api)
        shared_target.release(a)
        assert "5 created" in finished(process)


def test_a_failure_stops_only_its_dependents_and_is_repaired(tako, api, shared_target):
    bad, child, grandchild, free = names(4)
    shared_target.script(bad, apply=["fail-partial"])
    file = write(tako, widget(bad), widget(child, bad), widget(grandchild, child), widget(free))
    result = tako.json("apply", *file, status=1)
    assert column(result, "status") == {bad: "failed", child: "skipped", grandchild: "skipped",
                                        free: "succeeded"}
    assert "the test asked for it" in column(result, "error")[bad]
    assert bad in column(result, "error")[grandchild]
    assert result["summary"].items() >= {"create": 1, "failed": 1, "skipped": 2}.items()

    shown = tako.run("plan", *file, status=2).stdout
    assert f"! repair {bad} (Widget): its last change failed: the test asked for it" in shown
    assert "2 created, 1 repaired, 1 unchanged" in tako.run("apply", *file).stdout
    assert by_name(api, "uid")[bad] == column(result, "uid")[bad]
    assert set(by_name(api, "phase").values()) == {"idle"}


def test_a_failed_delete_is_repaired(tako, api, shared_target):
    file = write(tako, widget(name := unique()))
    tako.run("apply", *file)
    shared_target.script(name, apply=["fail-partial"])
    tako.run("destroy", *file, "--yes", status=1)
    assert column(tako.json("apply", *file)) == {name: "repair"}
    assert (by_name(api, "phase"), by_name(api, "generation")) == ({name: "idle"}, {name: 3})


@pytest.mark.parametrize("under_way, step, value, action, generation", [
    ("create", "", 1, "wait", 1),
    ("create", "", 2, "update", 2),
    ("create", "fail-none", 1, "repair", 2),
    ("delete", "", 1, "create", 1),
    ("delete", "fail-none", 1, "repair", 3),
])
def test_an_unfinished_operation_is_waited_for(proxied, proxy, api, shared_target, under_way, step,
                                               value, action, generation):
    name, child = names(2)
    steps = [""] * (under_way == "delete") + [f"pause-before {step}"]
    op = api.create(WIDGET, {"value": 1}, name=shared_target.script(name, apply=steps)).ok()
    if under_way == "delete":
        api.delete(api.wait(op)["resourceUid"], 1).ok()
    file = write(proxied, widget(name, value=value), widget(child, name))
    assert "is under way" in proxied.run("plan", *file, status=2).stdout
    with proxied.start("apply", *file, "-o", "json") as process:
        await_poll(proxy)
        shared_target.release(name)
        assert column(json.loads(finished(process))) == {name: action, child: "create"}
    assert by_name(api, "generation") == {name: generation, child: 1}
    proxied.run("plan", *file)


def test_a_target_outside_the_manifest_is_waited_for(proxied, proxy, api, busy, shared_target):
    with proxied.start("apply", *write(proxied, widget(unique(), busy["name"]))) as process:
        await_poll(proxy)
        assert proxy.changes == []
        shared_target.release(busy["name"])
        assert "1 created, 1 awaited" in finished(process)


def test_a_timeout_and_ctrl_c_leave_it_to_the_next_run(tako, api, shared_target):
    slow, child = shared_target.script(unique(), apply=["pause-before"]), unique()
    file = write(tako, widget(slow), widget(child, slow))
    result = tako.json("apply", *file, "--timeout", "50ms", status=3)
    assert column(result, "status") == {slow: "unfinished", child: "skipped"}
    write(tako, widget(slow), widget(child, slow), entry("e"))
    with tako.start("apply", *file) as process:
        eventually(lambda: "e" in by_name(api))
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 130
    shared_target.release(slow)
    tako.run("apply", *file)
    assert by_name(api, "generation") == {slow: 1, child: 1, "e": 1}


@pytest.mark.parametrize("meddle", ["create", "update", "delete"])
def test_someone_elses_change_is_never_overwritten(proxied, proxy, api, meddle):
    theirs = {"key": "e", "value": "theirs"}
    uid = meddle != "create" and api.make(ENTRY, {"key": "e", "value": "old"}, name="e")["uid"]

    def get_in_first(request, forward):
        {"create": lambda: api.create(ENTRY, theirs, name="e"),
         "update": lambda: api.update(uid, 1, theirs),
         "delete": lambda: api.delete(uid, 1)}[meddle]().ok()
        return forward(request)

    proxy.use(get_in_first, is_change, times=1)
    assert "someone else changed it" in proxied.error("apply", *write(proxied, entry("e", "ours")))
    assert by_name(api, "spec") == ({} if meddle == "delete" else {"e": theirs})


def test_a_rule_about_other_resources_finds_its_order(proxied, proxy, api):
    def needs_g(request, forward):
        return forward(request) if "g" in by_name(api) else problem(409, "dependency_conflict")

    proxy.use(needs_g, lambda request: is_change(request) and request.json["name"] == "last")
    assert "dependency_conflict" in proxied.error("apply", *write(proxied, entry("last")))
    proxied.run("apply", *write(proxied, entry("last"), entry("e"), greeting("g", "e")))
    assert by_name(api, "generation") == {"last": 1, "e": 1, "g": 1}


def test_secrets_rotate_only_when_asked(tako, api, shared_target):
    a, b = names(2)

    def sent(name):
        return [call.get("privateInputs", {}).get("password")
                for call in shared_target.calls(name, "apply")]

    shared_target.script(a, apply=["fail-none"])
    file = write(tako, vault(a), vault(b))
    said = [tako.run("apply", *file, env={"PASSWORD": SECRET}, status=status) for status in (1, 0)]
    assert (sent(a), sent(b)) == ([SECRET, SECRET], [SECRET])

    tako.run("apply", *file)
    tako.run("plan", *file, env={"PASSWORD": "new"})
    file = write(tako, vault(a, value=1), vault(b), entry("e"))
    tako.run("apply", *file, env={"PASSWORD": "new"})
    assert (sent(a)[2:], sent(b)[1:]) == ([None], [])

    assert "PASSWORD is not set" in tako.error("apply", *file, "--rotate-secrets")
    assert "no such Resource with privateInputs" in tako.error("apply", *file, "--rotate", "e")
    tako.run("apply", *file, "--rotate", b, env={"PASSWORD": "new"})
    said.append(tako.json("apply", *file, "--rotate-secrets", env={"PASSWORD": SECRET}))
    assert (sent(a)[3:], sent(b)[1:]) == ([SECRET], ["new", SECRET])
    assert by_name(api, "generation")["e"] == 1
    kept = [path.read_text() for path in tako.home.rglob("*") if path.is_file()]
    assert SECRET not in str(said) + str(kept)


def test_an_operation_that_waits_for_input_is_replenished(new_host, target, tmp_path):
    host = new_host(one_slot(target, privateInputSeconds=2))
    tako, api = Tako(tmp_path / "home", host), host.api
    blocker = occupy(api, target)
    api.wait(api.create(VAULT, {}, name="v", privateInputs={"password": SECRET}), "waiting_input")
    target.release(blocker)

    file = write(tako, vault("v"))
    said = tako.error("apply", *file, status=3)
    assert "waits for its private inputs" in said and "PASSWORD is not set" in said
    assert "private_inputs_conflict" in tako.error("apply", *file, status=3, env={"PASSWORD": "x"})
    tako.run("apply", *file, env={"PASSWORD": SECRET})
    assert by_name(api, "generation")["v"] == 1
    assert target.calls("v", "apply")[0]["privateInputs"] == {"password": SECRET}


def test_another_host_with_offerings_and_small_pages(new_host, new_proxy, target, tmp_path):
    host = new_host({"drivers": [target.driver()], "limits": {"maxPageSize": 2}, "offerings": [
        *({"id": id, "form": WIDGET} for id in ("large", "medium", "small")),
        {"id": "paid", "form": VAULT, "termsUrl": "https://terms.test.example/"}]})
    tako = Tako(tmp_path / "home", new_proxy(host, base_path="/a/b", extensions=False))
    tako.env["PASSWORD"] = SECRET
    entries = [entry(f"e{i}") for i in range(45)]

    said = tako.error("apply", *write(tako, widget("w"), vault("v"), entry("x", offering="huge"),
                                      *entries))
    assert "m.yaml:2: w: offering: " in said and "choose from: large, medium, small" in said
    assert "m.yaml:4: v: offering: the Offering paid has terms" in said
    assert "m.yaml:6: x: offering: there is no Offering huge" in said
    assert host.api.resources() == []

    documents = [{**widget("w"), "offering": "small"}, {**widget("x", "w"), "offering": "large"},
                 {**vault("v"), "offering": "paid"}, greeting("g", "e7"), *entries]
    file = write(tako, *documents)
    tako.run("apply", *file)
    chosen = {name: offering["id"] for name, offering in by_name(host.api, "offering").items()}
    assert chosen.items() >= {"w": "small", "x": "large", "v": "paid", "g": "default"}.items()
    tako.run("plan", *file)
    tako.run("plan", "-f", "-", input=tako.run("export").stdout)
    assert "Offering small, which never changes" in tako.error(
        "plan", *write(tako, {**widget("w"), "offering": "large"}))
    tako.run("apply", *write(tako, *documents[:12]), "--prune", "--yes")
    assert len(host.api.resources()) == 12
    tako.run("destroy", *file, "--yes")
    assert host.api.resources() == []


def test_an_apply_outlives_its_reader(tako, api):
    with tako.start("apply", *write(tako, entry("e"), greeting("g", "e"))) as process:
        process.stdout.close()
        assert "cannot write the output: Broken pipe" in process.stderr.read()
    assert process.returncode == 1 and by_name(api, "phase") == {"e": "idle", "g": "idle"}


def test_output_for_a_closed_stream_goes_nowhere_else(tako):
    write(tako, entry("e"))
    with tako.terminal("sh", "-c", "tako apply -f m.yaml <&- >&-") as terminal:
        assert terminal.status() == 1 and b"cannot write the output" in terminal.shown
