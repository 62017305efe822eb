"""No interruption orphans, duplicates or remakes a Resource, and none leads to adopting one."""

import itertools
import os
import shutil
import signal
import threading

import pytest

from lib.api import ENTRY, unique
from lib.manifests import by_name
from lib.proxy import drop_answer, drop_request, is_change
from lib.target import VAULT, WIDGET, is_alive
from lib.tofu import PROGRAM, Tofu, entry, provider_of, refer, resource
from lib.waiting import eventually

IMPATIENT = 'timeouts {\n  create = "50ms"\n  update = "50ms"\n  delete = "50ms"\n}'
BRIEF_RETRIES = 'provider "tako" { retry_for = "1ms" }\n'


def actions(target, name):
    return [effect["action"] for effect in target.effects(name)]


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def kill_provider(process):
    os.kill(provider_of(process), signal.SIGKILL)


def kill_tool(process):
    provider = provider_of(process)
    process.kill()
    eventually(lambda: not is_alive(provider), "the provider to notice")


@pytest.mark.parametrize("interrupt", [ctrl_c, kill_provider, kill_tool])
def test_a_create_an_update_and_a_delete_under_way(tofu, api, shared_target, interrupt):
    new, changed, dropped = names = unique(), unique(), unique()
    tofu.write(resource("changed", WIDGET, name=changed), resource("dropped", WIDGET, name=dropped))
    tofu.apply()
    for name in names:
        shared_target.script(name, apply=["pause-before"])
    tofu.write(resource("changed", WIDGET, "{ value = 2 }", name=changed),
               resource("new", WIDGET, name=new))
    process = tofu.start("apply", "-auto-approve")
    for name in names:
        shared_target.wait_paused(name)
    interrupt(process)
    tofu.finish(process, status=None)
    assert process.returncode != 0
    assert set(tofu.state) == {"changed", "dropped"}
    uids = by_name(api, "uid")

    # It starts while all three are still under way.
    process = tofu.start("apply", "-auto-approve")
    next(line for line in process.stdout if "Creating..." in line)
    for name in names:
        shared_target.release(name)
    tofu.finish(process)
    assert by_name(api, "uid") == {new: uids[new], changed: uids[changed]}
    assert {state["uid"] for state in tofu.state.values()} == {uids[new], uids[changed]}
    assert [actions(shared_target, name) for name in names] == [
        ["create"], ["create", "update"], ["create", "delete"]]
    tofu.assert_settled()


@pytest.mark.skipif(os.path.basename(PROGRAM) == "terraform", reason="it saves after each change")
def test_a_tool_that_dies_before_it_saves_the_state_orphans_nothing(tofu, api):
    blocks = entry("a"), entry("b"), 'terraform {\n  backend "local" {}\n}\n'
    tofu.write(*blocks, 'resource "terraform_data" "slow" {\n'
                        '  provisioner "local-exec" { command = "sleep 600" }\n}\n')
    tofu.run("init", "-backend-config=path=staging.tfstate")
    process = tofu.start("apply", "-auto-approve", env={"TF_STATE_PERSIST_INTERVAL": "3600"})
    eventually(lambda: tofu.tako.journal_text().count('"stamp"') == 2, "the provider's shutdown")
    os.killpg(process.pid, signal.SIGKILL)
    tofu.finish(process, status=None)
    uids = by_name(api, "uid")
    tofu.write(*blocks)
    assert f"{api.space}/a" in tofu.destroy().warnings

    # They belong to that state, and to no other of the same folder.
    assert "tofu import" in tofu.apply("-state=other.tfstate", status=1).errors["a"]
    tofu.run("init", "-reconfigure")
    assert "tofu import" in tofu.apply(status=1).errors["a"]

    tofu.run("init", "-reconfigure", "-backend-config=path=staging.tfstate")
    tofu.apply("-target=tako_resource.a")
    tofu.apply()
    tofu.assert_settled()
    assert by_name(api, "uid") == uids and len(uids) == 2


def test_what_a_state_has_held_is_not_taken_over(tofu):
    tofu.write(entry("a"), entry("b"))
    tofu.apply()
    tofu.run("state", "rm", "tako_resource.b")
    tofu.write(entry("a"), entry("b"), entry("copy", name="a"))
    refused = tofu.apply("-target=tako_resource.b", "-target=tako_resource.copy", status=1)
    assert ["tofu import" in refused.errors[label] for label in ("b", "copy")] == [True, True]


def test_aliases_recover_together_and_the_cli_carries_nothing_on(proxied, proxy, api):
    def write(*labels):
        proxied.write(BRIEF_RETRIES, 'provider "tako" {\n  alias = "b"\n  retry_for = "1ms"\n}\n',
                      *(entry(label, more="provider = tako.b" if label[0] == "b" else "")
                        for label in labels))

    write("doomed")
    proxied.apply()
    proxy.use(drop_request, when=lambda request: request.method == "DELETE")
    proxy.use(drop_answer, when=is_change)
    write("a1", "a2", "b1", "b2")
    assert len(proxied.apply(status=1).errors) == 5
    proxy.rules.clear()
    uids = by_name(api, "uid")

    proxied.tako.run("resume")
    assert len(proxied.tako.json("resume", "--list")) == 5
    assert by_name(api, "uid") == uids

    write("a1", "a2", "b1", "b2", "doomed")
    proxied.apply()
    assert {label: state["uid"] for label, state in proxied.state.items()} == uids
    assert proxied.tako.json("resume", "--list") == []


def test_a_lost_answer_is_asked_for_again_in_the_same_run(proxied, proxy, api):
    proxy.use(drop_answer, when=is_change, times=2)
    proxied.write(entry("a"))
    proxied.apply()
    assert len(proxy.changes) == 3 and len({request.key for request in proxy.changes}) == 1
    assert by_name(api, "uid") == {"a": proxied.state["a"]["uid"]}


def test_answers_that_stay_lost_are_recovered_by_the_next_run(proxied, proxy, api, shared_target):
    def is_for(*names):
        return lambda request: request.method == "POST" and request.json.get("name") in names

    vault, secret = unique(), unique()

    def blocks(edited):
        return (entry("lost"), entry("unsent"), entry("edited", value=edited), entry("raced"),
                resource("vault", VAULT, name=vault,
                         more=f'private_inputs = {{ password = "{secret}" }}'))

    proxy.use(drop_request, when=is_for("unsent", "raced"))
    proxy.use(drop_answer, when=is_change)
    proxied.write(BRIEF_RETRIES, *blocks("old"))
    lost = proxied.apply(status=1)
    assert len(lost.errors) == 5 and proxied.state == {}
    assert "The next apply on this machine resumes" in lost.errors["lost"]
    assert vault in proxied.tako.journal_text() and secret not in proxied.tako.journal_text()

    # This one has the name and the very spec, and is somebody else's.
    api.make(ENTRY, {"key": "raced", "value": "v"}, name="raced")
    before = by_name(api, "uid")
    proxy.rules.clear()
    proxied.write(*blocks("new"))
    recovered = proxied.apply(status=1)
    assert list(recovered.errors) == ["raced"]
    assert f"tofu import tako_resource.NAME {api.space}/raced" in recovered.errors["raced"]
    assert "create_before_destroy" in recovered.errors["raced"]
    assert f"{api.space}/lost" in recovered.warnings
    after = by_name(api)
    assert {name: after[name]["uid"] for name in before} == before
    assert {state["name"] for state in proxied.state.values()} == set(after) - {"raced"}
    assert (after["lost"]["generation"], after["edited"]["spec"]["value"]) == (1, "new")
    assert actions(shared_target, vault) == ["create", "update"]
    assert proxied.tako.json("resume", "--list") == []


def test_a_slow_create_times_out_and_is_never_made_again(tofu, api, shared_target):
    slow, moved = (shared_target.script(unique(), apply=["pause-before"]) for _ in range(2))
    tofu.write(resource("slow", WIDGET, name=slow, more=IMPATIENT),
               resource("moved", WIDGET, name=moved, more=IMPATIENT))
    assert "timed out" in tofu.apply(status=1).errors["slow"]
    assert tofu.state == {}
    uids = by_name(api, "uid")

    assert f"{api.space}/{slow}" in tofu.destroy().warnings
    assert "already has" not in tofu.plan().warnings

    # Neither another module, another workspace nor another machine takes it for its own.
    other = Tofu(tofu.tako, "other")
    shutil.copytree(tofu.folder, other.folder, symlinks=True, dirs_exist_ok=True)
    for module, env in ((other, {}), (tofu, {"TF_WORKSPACE": "other"}),
                        (tofu, {"XDG_STATE_HOME": str(tofu.tako.home / "empty")})):
        refused = module.apply(status=1, env=env)
        assert f"import tako_resource.NAME {api.space}/{slow}" in refused.errors["slow"]

    for name in slow, moved:
        shared_target.release(name)
    tofu.write(resource("slow", WIDGET, name=slow),
               resource("moved", WIDGET, '{ region = "south" }', name=moved))
    resumed = tofu.apply(status=1)
    assert list(resumed.errors) == ["moved"] and "have to be replaced" in resumed.errors["moved"]
    assert (by_name(api, "uid"), tofu.state["slow"]["uid"]) == (uids, uids[slow])
    assert [actions(shared_target, name) for name in (slow, moved)] == [["create"], ["create"]]


def test_timeouts_hold_while_the_host_is_silent(proxied, proxy, api, shared_target):
    """Three meet the silence at their change and one at its poll, while a patient one waits on."""
    polled = shared_target.script(unique(), apply=["pause-before"])
    thaw = threading.Event()

    def freeze(request, forward):
        thaw.wait()

    def is_frozen(request):
        return "/operations/" in request.path or is_change(request) and (
            request.method != "POST" or request.json["name"] != polled)

    proxied.write(entry("changed"), entry("dropped", more=IMPATIENT))
    proxied.apply()
    proxy.use(freeze, when=is_frozen)
    proxied.write(entry("changed", value="new", more=IMPATIENT), entry("new", more=IMPATIENT),
                  resource("polled", WIDGET, name=polled, more=IMPATIENT), entry("patient"))
    process = proxied.start("apply", "-auto-approve", "-json")
    failed = (line for line in process.stdout if '"apply_errored"' in line)
    assert not [line for line in itertools.islice(failed, 4) if "patient" in line]
    assert len(proxy.changes) == 2 + 5, "an attempt had its whole time, and was repeated"
    proxy.rules.clear()
    thaw.set()
    proxied.finish(process, status=1)
    assert set(proxied.state) == {"changed", "dropped", "patient"}

    shared_target.release(polled)
    proxied.write(entry("changed", value="new"), entry("new"), entry("patient"),
                  resource("polled", WIDGET, name=polled))
    proxied.apply()
    assert set(by_name(api)) == {"changed", "new", "patient", polled}


def test_a_secret_that_was_generated_anew_reaches_a_create_that_is_taken_up(tofu, shared_target):
    name = shared_target.script(unique(), apply=["pause-before"])
    inputs = 'private_inputs = { password = "%s" }\n'
    tofu.write(resource("vault", VAULT, name=name, more=inputs % "lost" + IMPATIENT))
    tofu.apply(status=1)
    shared_target.release(name)
    tofu.write(resource("vault", VAULT, name=name, more=inputs % "new"))
    tofu.apply()
    assert shared_target.calls(name, "apply")[-1]["privateInputs"] == {"password": "new"}


def test_failures_are_repaired_on_the_same_uid(tofu, api, shared_target):
    part, vault, moved, given_up = (shared_target.script(unique(), apply=["fail-partial"])
                                    for _ in range(4))
    base = shared_target.script(unique(), apply=["", "fail-none"])
    doomed = unique()

    def write(region, value, *more):
        tofu.write(resource("part", WIDGET, name=part),
                   resource("base", WIDGET, f"{{ value = {value} }}", name=base),
                   resource("moved", WIDGET, f'{{ region = "{region}" }}', name=moved),
                   resource("vault", VAULT, name=vault, more='private_inputs = { password = "p" }'),
                   *more)

    write("north", 1, resource("doomed", WIDGET, name=doomed),
          resource("given_up", WIDGET, f"{{ parent = {refer('doomed')} }}", name=given_up))
    failed = tofu.apply(status=1)
    assert "the test asked for it" in failed.errors["part"]
    assert set(tofu.state) == {"base", "doomed"}
    uids = by_name(api, "uid")

    write("south", 2)
    assert list(tofu.apply(status=1).errors) == ["base"]
    now = by_name(api, "uid")
    assert set(now) == {part, vault, moved, base}
    assert {name for name in now if now[name] != uids[name]} == {moved}
    assert shared_target.calls(vault, "apply")[1]["privateInputs"] == {"password": "p"}

    # The Host has the new spec, so only the phase shows that the update is still to be done.
    assert tofu.apply().actions == {"base": "update"}
    assert set(by_name(api, "phase").values()) == {"idle"}
    tofu.assert_settled()
