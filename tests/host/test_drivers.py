"""Drivers as a Host runs them: the example, bad ones, their processes and their slots."""

import copy
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.host import ROOT
from lib.target import FORMS, VAULT, WIDGET, is_alive
from lib.waiting import eventually

EXAMPLE = ROOT / "examples/driver"
TEXT_FILE = "https://forms.example.com/text-file/1.0.0"
OFTEN = {"intervalSeconds": 1, "perSecond": 50}


class Wrapper:
    """A shell script in front of the test driver, which tests rewrite while the Host runs."""

    def __init__(self, folder, target):
        self.folder = folder
        self.path = folder / "driver"
        self.real = shlex.join(target.driver()["command"])
        self.write()

    def write(self, **verbs):
        """Each keyword gives the shell for a verb, in place of the test driver."""
        cases = "".join(f"{verb}) {shell}\n exit;;\n" for verb, shell in verbs.items())
        draft = self.folder / "draft"
        draft.write_text(f"#!/bin/sh\ncd {shlex.quote(str(self.folder))}\n"
                         f"case $1 in\n{cases}esac\nexec {self.real} $1\n")
        draft.chmod(0o700)
        draft.replace(self.path)

    def config(self, **options):
        return {"drivers": [{"command": [str(self.path)], **options}]}

    def pid(self, name):
        path = self.folder / name
        return int(eventually(lambda: path.exists() and path.read_text(), name))


@pytest.fixture
def wrapper(tmp_path, target):
    return Wrapper(tmp_path, target)


def say(answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def supported(api, form):
    return api.v2("GET", "/support", query={"form": form}).ok()["supported"]


def explained(api, accepted, code):
    """The Operation, once its error has this code."""
    id = accepted.ok()["id"]
    return eventually(
        lambda: op if (op := api.operation(id)).get("error", {}).get("code") == code else None,
        code)


def logged(host, *words):
    return eventually(lambda: [line for line in host.log_lines()
                               if all(word in json.dumps(line) for word in words)], words)


# The example.

@pytest.fixture
def files(tmp_path):
    return tmp_path / "files"


@pytest.fixture
def example(new_host, files):
    driver = {"command": [str(EXAMPLE / "text_file.py"), str(files)]}
    return new_host({"drivers": [driver], "observation": OFTEN})


def test_the_example_creates_updates_and_deletes(example, files):
    api, token = example.api, unique()
    resource = api.make(TEXT_FILE, {"text": "é {token}"}, privateInputs={"token": token})
    uid, path = resource["uid"], Path(resource["output"]["path"])
    assert resource["observed"] == {"exists": True, "modified": False}
    assert path.read_bytes().decode() == f"é {token}"
    assert path.stat().st_mode & 0o077 == 0

    example.restart(kill=True)
    api.wait(api.update(uid, 1, {"text": "{token}!"}))
    assert path.read_text() == f"{token}!"

    api.wait(api.delete(uid, 2))
    assert [file.suffix for file in files.iterdir()] == [".fences"]
    assert token not in example.log


def test_the_example_fails_cleanly_and_is_repaired(example, files):
    api = example.api
    op = api.wait(api.create(TEXT_FILE, {"text": "{token}"}), "failed")
    assert (op["effect"], op["error"]["code"]) == ("none", "token_missing")
    assert not list(files.glob("*.txt"))
    api.wait(api.update(op["resourceUid"], 1, {"text": "{token}"}, privateInputs={"token": "pw"}))
    assert [file.read_text() for file in files.glob("*.txt")] == ["pw"]


def test_the_example_finishes_once_its_folder_is_usable(example, files):
    files.write_text("in the way")
    accepted = example.api.create(TEXT_FILE, {"text": "hello"})
    explained(example.api, accepted, "driver_crashed")
    logged(example, "FileExistsError", accepted.json["id"], "text_file.py")
    files.unlink()
    example.api.wait(accepted)
    assert [file.read_text() for file in files.glob("*.txt")] == ["hello"]


def test_observation_shows_drift_and_only_an_update_repairs_it(example):
    api = example.api
    resource = api.make(TEXT_FILE, {"text": "hello"})
    uid, path = resource["uid"], Path(resource["output"]["path"])
    path.write_text("edited")
    drifted = api.until(uid, lambda r: r["observed"]["modified"])
    assert drifted["observedAt"] > resource["observedAt"]
    assert (drifted["generation"], drifted["phase"], path.read_text()) == (1, "idle", "edited")
    path.unlink()
    assert api.until(uid, lambda r: r["observed"] == {"exists": False})["output"] == {}
    api.wait(api.update(uid, 1, resource["spec"]))
    assert path.read_text() == "hello"


def test_the_example_refuses_a_call_that_comes_late(files):
    def call(verb, action, fence):
        document = {"operation": {"action": action, "fence": fence}, "state": None,
                    "resource": {"uid": "u", "spec": {"text": "late"}}}
        return json.loads(subprocess.check_output([EXAMPLE / "text_file.py", files, verb],
                                                  input=json.dumps(document).encode()))["outcome"]

    assert call("reconcile", "create", 9) == "retry"
    assert call("apply", "create", 8) == "unknown"
    assert call("apply", "delete", 11) == "succeeded"
    assert call("apply", "create", 10) == "unknown"
    assert not list(files.glob("*.txt"))


def test_the_example_configuration_serves_the_form(new_host):
    host = new_host(start=False)
    host.args = ["--config", str(EXAMPLE / "config.yaml")]
    assert supported(host.start().api, TEXT_FILE)


# Calls and answers.

def test_each_verb_gets_its_documented_fields(new_host, target):
    api = new_host({"drivers": [target.driver()], "observation": OFTEN}).api
    parent = api.make(WIDGET, {"value": "old"})
    api.wait(api.update(parent["uid"], 1, {"value": "new"}))
    name = target.script(unique(), apply=["crash-after"])
    child = api.make(WIDGET, {"parent": ref(parent)}, name=name)
    observe = eventually(lambda: target.calls(name, "observe"))[0]
    apply, reconcile = target.calls(name)[:2]

    assert set(apply) - set(reconcile) == {"privateInputs"}
    assert set(reconcile) - set(observe) == {"operation"}
    assert apply["operation"] == {"id": child["lastOperation"], "action": "create",
                                  "generation": 1, "fence": apply["operation"]["fence"]}
    assert reconcile["operation"]["fence"] > apply["operation"]["fence"]
    assert apply["resource"]["spec"] == {"parent": ref(parent)}
    assert (apply["state"], observe["state"], apply["parameters"]) == (None, {"generation": 1}, {})
    for call in apply, reconcile, observe:
        assert call["references"][parent["uid"]]["observed"]["value"] == "new"


def test_a_bad_driver_leaves_its_operation_reconciling_until_it_is_mended(new_host, wrapper):
    api = new_host(wrapper.config()).api
    succeeded = {"outcome": "succeeded"}
    for shell, code, hint in [
        (say(succeeded) + "; exit 3", "driver_crashed", "status 3"),
        ("kill -KILL $$", "driver_crashed", "signal 9"),
        ("true", "driver_invalid_answer", "printed nothing"),
        ("echo RAW; " + say(succeeded), "driver_invalid_answer", "line 1"),
        ("yes RAW", "driver_invalid_answer", "8 MiB"),
        (say({**succeeded, "RAW": 1}), "driver_invalid_answer", "unknown field"),
        (say({**succeeded, "observed": ["RAW"]}), "driver_invalid_answer", "must be an object"),
        (say({"outcome": "failed"}), "driver_invalid_answer", "effect"),
    ]:
        wrapper.write(apply=shell, reconcile=shell)
        accepted = api.create(WIDGET, {})
        message = explained(api, accepted, code)["error"]["message"]
        assert hint in message and "RAW" not in message
        assert api.get(accepted.json["resourceUid"])["observedGeneration"] == 0
        wrapper.write()
        api.wait(accepted)


def test_what_an_answer_leaves_out_stays(new_host, wrapper, target):
    api = new_host(wrapper.config()).api
    wrapper.write(apply=say({"outcome": "succeeded", "observed": {"a": 1}, "output": {"b": 2},
                             "state": "first"}))
    resource = api.make(WIDGET, {})
    uid = resource["uid"]
    wrapper.write(apply=say({"outcome": "succeeded"}))
    api.wait(api.update(uid, 1, {}))
    assert (api.get(uid)["observed"], api.get(uid)["output"]) == ({"a": 1}, {"b": 2})
    wrapper.write()
    api.wait(api.delete(uid, 2))
    assert target.calls(resource["name"], "apply")[0]["state"] == "first"


@pytest.mark.parametrize("apply, reconcile", [
    ({"outcome": "failed", "effect": "none", "state": "note"}, {}),
    ({"outcome": "unknown", "state": "note"}, {"outcome": "failed", "effect": "partial"}),
])
def test_state_is_kept_after_a_failure(new_host, wrapper, target, apply, reconcile):
    host, name = new_host(wrapper.config()), unique()
    wrapper.write(apply=say(apply), reconcile=say(reconcile))
    op = host.api.wait(host.api.create(WIDGET, {}, name=name), "failed")
    assert op["error"]["code"] == "driver_failed"
    wrapper.write()
    host.restart(kill=True)
    host.api.wait(host.api.delete(op["resourceUid"], 1))
    assert target.calls(name, "apply")[0]["state"] == "note"


def test_a_large_and_deep_spec_goes_through_a_driver_and_back(host):
    value = "é" * 150_000
    for _ in range(62):
        value = [value]
    assert host.api.make(WIDGET, {"value": value})["observed"]["value"] == value


def test_the_deepest_answer_that_is_taken_can_be_sent_back(new_host, wrapper):
    def succeed(levels):
        deep = json.loads('{"a":' * levels + "1" + "}" * levels)
        return say({"outcome": "succeeded", "observed": deep, "output": deep, "state": deep})

    api = new_host(wrapper.config()).api
    wrapper.write(apply=succeed(69), reconcile=succeed(69))
    accepted = api.create(WIDGET, {})
    assert "68 levels" in explained(api, accepted, "driver_invalid_answer")["error"]["message"]
    wrapper.write(reconcile=succeed(68))
    parent = api.get(api.wait(accepted)["resourceUid"])
    api.make(WIDGET, {"parent": ref(parent)})
    api.wait(api.update(parent["uid"], 1, {}))


def test_a_failed_observation_changes_nothing(new_host, wrapper):
    wrapper.write(observe=say({"observed": {"wrong": True}}) + "; echo x >>tries; exit 1")
    api = new_host({**wrapper.config(), "observation": OFTEN}).api
    resource = api.make(WIDGET, {"value": 1})
    tries = wrapper.folder / "tries"
    eventually(lambda: tries.exists() and tries.read_text().count("x") >= 2)
    assert api.get(resource["uid"]) == resource


def test_only_idle_resources_are_observed(new_host, target):
    api = new_host({"drivers": [target.driver()], "observation": OFTEN}).api
    failed = target.script(unique(), apply=["fail-partial"])
    pending = target.script(unique(), apply=["pause-before"])
    api.wait(api.create(WIDGET, {}, name=failed), "failed")
    api.create(WIDGET, {}, name=pending).ok()
    idle = api.make(WIDGET, {})["name"]
    eventually(lambda: len(target.calls(idle, "observe")) >= 2)
    assert target.calls(failed, "observe") == target.calls(pending, "observe") == []


# The log.

def test_stderr_reaches_the_log_as_text_while_the_call_runs(new_host, wrapper):
    host = new_host(wrapper.config())
    wrapper.write(apply=r"printf 'one \42\377\0\033\r\n\ntw' >&2; until [ -e go ]; do sleep 0.01;"
                        " done; printf o >&2; " + say({"outcome": "succeeded"}))
    op = host.api.create(WIDGET, {}).ok()
    first, = logged(host, "driver stderr")
    assert (first["driver"], first["verb"], first["operation"], first["resource"]) == (
        str(wrapper.path), "apply", op["id"], op["resourceUid"])
    (wrapper.folder / "go").touch()
    host.api.wait(op)
    lines = [line["line"] for line in logged(host, "driver stderr")]
    assert lines == ['one "\ufffd \x1b', "two"]


def test_stderr_is_bounded_and_a_secret_at_the_bound_is_not_halved(new_host, wrapper):
    host = new_host(wrapper.config())
    wrapper.write(apply="printf %65530sSWORDFISH-1234 >&2; " + say({"outcome": "succeeded"}))
    host.api.make(VAULT, {}, privateInputs={"password": "SWORDFISH-1234"})
    wrapper.write(apply="seq 5000 >&2; " + say({"outcome": "succeeded"}))
    host.api.make(WIDGET, {})
    lines = [line["line"].strip() for line in host.log_lines() if "line" in line]
    assert lines == ["[redacted]", *map(str, range(1, 1001))]
    assert len(logged(host, "was dropped")) == 2


def test_a_secret_is_found_across_lines_and_past_the_cut_of_a_message(new_host, wrapper):
    host, secret = new_host(wrapper.config()), "SWORD" * 40
    error = {"code": "refused", "message": "x" * 1000 + secret + "y" * 1000}
    wrapper.write(apply=f"echo {secret} | base64 >&2; "
                        + say({"outcome": "failed", "effect": "none", "error": error}))
    op = host.api.wait(host.api.create(VAULT, {}, privateInputs={"password": secret}), "failed")
    assert op["error"]["message"] == "x" * 1000 + "[redacted]" + "y" * 11 + "..."
    assert [line["line"] for line in logged(host, "driver stderr")] == ["[redacted]K"]


# Processes.

LINGERERS = {"child": "", "detached": "setsid", "hidden": "setsid env -i"}
LINGER = "cat >/dev/null; echo $$ >leader; " + "".join(
    f"({prefix} sh -c 'echo $$ >{name}; exec sleep 300' &); until [ -s {name} ]; do sleep 0.01; "
    "done; " for name, prefix in LINGERERS.items())
COUNT_SURVIVORS = ("for name in leader child detached hidden; do [ -e /proc/$(cat $name)/cwd ] && "
                   "echo $name; done >>survivors; " + say({"outcome": "succeeded"}))


def test_a_timeout_ends_every_process_of_the_call(new_host, wrapper):
    wrapper.write(apply=LINGER + "sleep 300", reconcile="sleep 300")
    host = new_host({**wrapper.config(timeoutSeconds=5), "limits": {"drainSeconds": 1}})
    op = explained(host.api, host.api.create(WIDGET, {}), "driver_timeout")
    assert op["status"] == "reconciling" and "5 s" in op["error"]["message"]
    assert not any(is_alive(wrapper.pid(name)) for name in ["leader", *LINGERERS])


@pytest.mark.parametrize("leader", ["lives", "exits"])
def test_a_restart_ends_the_processes_of_a_call_before_it_reconciles(new_host, wrapper, leader):
    wrapper.write(apply=LINGER + "until [ -e go ]; do sleep 0.05; done", reconcile=COUNT_SURVIVORS)
    host = new_host(wrapper.config())
    op = host.api.create(WIDGET, {}).ok()
    pids = [wrapper.pid(name) for name in LINGERERS]
    host.kill()
    if leader == "exits":
        (wrapper.folder / "go").touch()
        eventually(lambda: not is_alive(wrapper.pid("leader")))
    assert all(map(is_alive, pids))
    host.start().api.wait(op)
    assert (wrapper.folder / "survivors").read_text() == ""
    assert not list(host.data.rglob(op["resourceUid"]))


@pytest.mark.sqlite
def test_a_host_on_a_copy_of_the_data_leaves_the_originals_calls_alone(new_host, wrapper):
    wrapper.write(apply=LINGER + "sleep 300", reconcile=COUNT_SURVIVORS)
    host, twin = new_host(wrapper.config()), new_host(wrapper.config(), start=False)
    op = host.api.create(WIDGET, {}).ok()
    pids = [wrapper.pid(name) for name in LINGERERS]
    host.kill()
    shutil.copytree(host.data, twin.data)
    twin.start().api.wait(op)
    assert all(map(is_alive, pids))
    host.start().api.wait(op)
    assert not any(map(is_alive, pids))


def test_a_call_that_outlasts_the_drain_is_killed_and_reconciled_later(new_host, wrapper):
    wrapper.write(apply=LINGER + "sleep 300", reconcile=COUNT_SURVIVORS)
    host = new_host({**wrapper.config(), "limits": {"drainSeconds": 1}})
    op = host.api.create(WIDGET, {}).ok()
    pids = [wrapper.pid(name) for name in ["leader", *LINGERERS]]
    host.stop()
    assert not any(map(is_alive, pids))
    host.start().api.wait(op)


# Descriptors, and drivers that are not there.

def test_a_changed_contract_is_refused_by_name_and_changed_prose_is_not(host, target):
    api, resource = host.api, host.api.make(WIDGET, {})
    widget, vault = copy.deepcopy(FORMS)
    widget["schema"]["properties"]["region"]["default"] = "south"
    vault["documentation"] = vault["schema"]["description"] = "Better words."
    target.describe([widget, vault])
    host.restart()
    logged(host, WIDGET, "driver.py", "contract")
    assert not supported(api, WIDGET)
    assert api.get(resource["uid"])["spec"] == {}
    api.update(resource["uid"], 1, {}).refused("temporarily_unavailable")
    api.make(VAULT, {}, privateInputs={"password": unique()})

    target.describe(FORMS)
    host.restart()
    api.wait(api.update(resource["uid"], 1, {}))


def test_an_invalid_descriptor_is_refused_with_its_cause(new_host, target):
    target.describe([{**FORMS[0], "immutable": ["region"]}])
    host = new_host({"drivers": [target.driver()]})
    logged(host, "driver.py", "/immutable/0")
    assert not supported(host.api, WIDGET)
    host.api.entry()


def test_a_driver_cannot_take_over_a_form_that_is_served(new_host, target):
    target.describe([json.loads((ROOT / "forms/key-value-entry-1.0.0.json").read_text())])
    host = new_host({"drivers": [target.driver()]})
    logged(host, "driver.py", ENTRY)
    assert target.calls(host.api.entry()["name"]) == []


@pytest.mark.parametrize("describe, cause", [
    (None, "No such file"), ("exit 4", "status 4"), ("echo '[]'", "must be an object")])
def test_a_driver_that_is_broken_at_start_is_waited_for(new_host, wrapper, target, describe, cause):
    host = new_host(wrapper.config())
    api, resource = host.api, host.api.make(WIDGET, {"value": 1})
    name = target.script(unique(), apply=["pause-after"])
    unfinished = api.create(WIDGET, {}, name=name)
    target.wait_paused(name)
    host.kill()
    if describe:
        wrapper.write(describe=describe)
    else:
        wrapper.path.unlink()

    host.start()
    logged(host, str(wrapper.path), cause)
    assert api.get(resource["uid"]) == resource and len(api.resources(form=WIDGET)) == 2
    assert not supported(api, WIDGET)
    api.create(WIDGET, {}).refused("temporarily_unavailable")
    api.update(resource["uid"], 1, {}).refused("temporarily_unavailable")
    api.delete(resource["uid"], 1).refused("temporarily_unavailable")
    assert api.operation(unfinished.ok()["id"])["status"] == "reconciling"
    api.entry()

    wrapper.write()
    api.wait(unfinished)
    api.wait(api.delete(resource["uid"], 1))
    assert len(target.effects(name)) == 1


def test_an_apply_that_cannot_start_fails_without_effect(new_host, wrapper):
    api = new_host(wrapper.config()).api
    wrapper.path.unlink()
    op = api.wait(api.create(WIDGET, {}), "failed")
    assert (op["effect"], op["error"]["code"]) == ("none", "driver_unavailable")
    assert str(wrapper.folder) not in op["error"]["message"]
    wrapper.write()
    api.wait(api.update(op["resourceUid"], 1, {}))


@pytest.mark.parametrize("by_path", [False, True])
def test_a_script_that_an_editor_spoilt_is_told_why(new_host, wrapper, by_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{wrapper.folder}")
    api = new_host(wrapper.config(**{"command": ["driver"]} if by_path else {})).api
    for start, cause in [(b"\xef\xbb\xbf#!/bin/sh\n", "BOM"), (b"\xff\xfe#\0!\0", "BOM"),
                         (b"#!/bin/sh\r\n", "CRLF"), (b"exit\n", "without a #! line"),
                         (b"#!/nowhere\n", "names a missing program")]:
        wrapper.path.write_bytes(start)
        assert cause in api.wait(api.create(WIDGET, {}), "failed")["error"]["message"]
    wrapper.path.write_bytes(b"#!/usr/bin/env sh\r\n")
    assert "CRLF" in explained(api, api.create(WIDGET, {}), "driver_crashed")["error"]["message"]


@pytest.mark.parametrize("verbs", [
    {"apply": "rm driver; exit 1"},
    {"apply": "exit 1", "reconcile": "rm driver; " + say({"outcome": "retry"})},
], ids=["reconcile", "second apply"])
def test_a_call_that_cannot_start_proves_nothing_about_an_earlier_one(new_host, wrapper, verbs):
    api = new_host(wrapper.config()).api
    wrapper.write(**verbs)
    accepted = api.create(WIDGET, {})
    assert explained(api, accepted, "driver_unavailable")["status"] == "reconciling"
    wrapper.write()
    api.wait(accepted)


def test_a_call_that_cannot_start_proves_nothing_after_a_restart(new_host, wrapper, target):
    host = new_host(wrapper.config())
    name = target.script(unique(), apply=["pause-after"])
    accepted = host.api.create(WIDGET, {}, name=name)
    target.wait_paused(name)
    host.kill()
    wrapper.write(describe="rm driver; " + say({"forms": FORMS}))
    assert explained(host.start().api, accepted, "driver_unavailable")["status"] == "reconciling"
    wrapper.write()
    host.api.wait(accepted)


# Slots.

def held(api, target):
    """Asks for a create whose call will pause. Returns its name and its Operation."""
    name = target.script(unique(), apply=["pause-before"])
    return name, api.create(WIDGET, {}, name=name).ok()


def test_operations_stay_queued_until_a_slot_is_free(new_host, target):
    api = new_host({"drivers": [target.driver(concurrency=2)]}).api
    names, ops = zip(*(held(api, target) for _ in range(5)))
    for done in range(4):
        for name in names[done:done + 2]:
            target.wait_paused(name)
        assert [api.operation(op["id"])["status"] for op in ops] == (
            ["succeeded"] * done + ["running"] * 2 + ["queued"] * (3 - done))
        target.release(names[done])
        api.wait(ops[done])


def test_a_free_slot_goes_to_the_next_space(new_host, target):
    api = new_host({"drivers": [target.driver(concurrency=1)]}).api
    crowd = [held(api, target)[0] for _ in range(6)]
    target.wait_paused(crowd[0])
    other = api.new_space()
    op = other.create(WIDGET, {}).ok()
    target.script(crowd[1], apply=[])
    target.release(crowd[0])
    other.wait(op)


def test_a_full_driver_holds_up_no_other_target(new_host, target, files):
    example = {"command": [str(EXAMPLE / "text_file.py"), str(files)]}
    api = new_host({"drivers": [target.driver(concurrency=1), example]}).api
    crowd = [held(api, target) for _ in range(3)]
    target.wait_paused(crowd[0][0])
    api.make(TEXT_FILE, {"text": "hello"})
    api.make(GREETING, {"source": ref(api.entry())})
    assert [api.operation(op["id"])["status"] for _, op in crowd] == ["running", "queued", "queued"]


def test_an_operation_that_keeps_reconciling_holds_no_slot(new_host, target):
    api = new_host({"drivers": [target.driver(concurrency=1)]}).api
    name = target.script(unique(), apply=["crash-before"], reconcile=["unknown-before always"])
    stuck = api.wait(api.create(WIDGET, {}, name=name), "reconciling")
    api.make(WIDGET, {})
    assert api.operation(stuck["id"])["status"] == "reconciling"
