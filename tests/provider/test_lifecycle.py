"""Plan, apply, update, drift, replace, import and destroy, with many Resources in each command."""

import json
import random
import zipfile

from lib.api import ENTRY, GREETING, unique
from lib.cli import Tako
from lib.manifests import by_name
from lib.target import VAULT, WIDGET
from lib.tofu import Tofu, entry, refer, resource


def test_a_module_from_its_first_plan_to_its_destroy(tofu, api, shared_host):
    def greeting(label, source, prefix="null"):
        return resource(label, GREETING, f"{{ source = {refer(source)}, prefix = {prefix} }}")

    reader = ('data "tako_resource" "by_name" { name = tako_resource.same.name }\n'
              'data "tako_resource" "by_uid" { uid = tako_resource.same.uid }\n')
    unchanged = [entry(label) for label in ("same", "drifts", "vanishes")] + [reader]
    tofu.write(*unchanged, *map(entry, ("edited", "rekeyed", "renamed", "moved", "reformed")),
               entry("patient"), greeting("follower", "rekeyed"),
               greeting("hello", "same", '"${tako_resource.same.observed.value}: "'))
    assert "valid" in tofu.run("validate")
    assert set(tofu.plan("-out=first").actions.values()) == {"create", "read"}
    assert api.resources() == []
    tofu.apply("first")
    first, state = by_name(api), tofu.state
    for name, found in first.items():
        assert state[name]["host"] == shared_host.origin
        for field in "uid", "form", "space", "generation", "phase", "observed", "output":
            assert state[name][field] == found[field], (name, field)
    assert first["hello"]["spec"]["prefix"] == "v: "
    assert first["follower"]["spec"] == {"source": {"resourceUid": first["rekeyed"]["uid"]}}
    for label in "by_name", "by_uid":
        assert state[label].items() <= state["same"].items()
    assert tofu.tako.json("resume", "--list") == []
    tofu.assert_settled()

    elsewhere = api.new_space()
    api.wait(api.update(first["drifts"]["uid"], 1, {"key": "drifts", "value": "theirs"}))
    api.wait(api.delete(first["vanishes"]["uid"], 1))
    tofu.write(*unchanged, entry("edited", value="new"), entry("rekeyed", key="other"),
               entry("renamed", name="anew"), entry("moved", more=f'space = "{elsewhere.space}"'),
               resource("reformed", WIDGET), greeting("follower", "rekeyed"),
               entry("patient", more='timeouts { update = "1h30m" }'),
               greeting("hello", "same", '"Hi "'))
    plan = tofu.plan("-out=second")
    assert sorted(plan.warnings.splitlines()) == [
        "/spec/key is immutable, and differs from the Resource's.",
        "/spec/source is immutable, and is not known until the apply."]
    assert plan.actions == {
        "drifts": "update", "vanishes": "create", "edited": "update", "hello": "update",
        "patient": "update", "rekeyed": "replace", "follower": "replace", "renamed": "replace",
        "moved": "replace", "reformed": "replace"}
    shown = [" ".join(line.split()) for line in tofu.run("show", "second").splitlines()]
    assert '~ value = "theirs" -> "v"' in shown
    assert '~ name = "renamed" -> "anew" # forces replacement' in shown
    tofu.apply("second")
    second = by_name(api)
    assert {name: found["generation"] for name, found in second.items()
            if found["uid"] == first.get(name, {}).get("uid")} == {
        "same": 1, "patient": 1, "edited": 2, "hello": 2, "drifts": 3}
    assert set(second) == set(first) - {"renamed", "moved"} | {"anew"}
    assert list(by_name(elsewhere)) == ["moved"]
    assert second["drifts"]["spec"]["value"] == "v"
    assert tofu.state["hello"]["output"] == second["hello"]["output"]
    tofu.assert_settled()

    tofu.destroy()
    assert (api.resources(), elsewhere.resources(), tofu.state) == ([], [], {})


def test_import_by_uid_and_by_name(tofu, api):
    one, two = (api.make(ENTRY, {"key": name, "value": "v"}, name=name) for name in ("one", "two"))
    tofu.write(entry("one"), entry("two"),
               f'import {{\n  to = tako_resource.two\n  id = "{api.space}/two"\n}}\n')
    assert "a UID, or SPACE/NAME" in tofu.run("import", "tako_resource.one", "one", status=1)
    tofu.run("import", "tako_resource.one", one["uid"])
    with api.unchanged():
        assert tofu.apply().actions == {"two": "import"}
    assert [tofu.state[name]["uid"] for name in ("one", "two")] == [one["uid"], two["uid"]]


def random_value(rng, depth):
    kind = rng.randrange(7 if depth else 5)
    if kind == 5:
        return [random_value(rng, depth - 1) for _ in range(rng.choice([0, 1, 3, 17]))]
    if kind == 6:
        return {key: random_value(rng, depth - 1)
                for key in rng.sample(["a", "", "b/~c", "é", "type", "value"], rng.randrange(5))}
    return [None, rng.random() < 0.5, rng.choice([0, -1, 255, -2**31, 2**53, 1e22, 0.1, -2.5]),
            rng.uniform(-1e9, 1e9), rng.choice(["", "1", "null", "${x}\n\"", "タコ\0"])][kind]


def test_values_of_any_shape_come_back_as_they_went(tofu, api):
    rng = random.Random(7)
    deep = "bottom"
    for _ in range(55):
        deep = [deep]
    value = [deep, "x" * 100_000, *(random_value(rng, 3) for _ in range(60))]
    (tofu.folder / "value.json").write_text(json.dumps(value))
    names = {label: unique() for label in ("any", "typed", "late", "bare")}
    tofu.write(
        resource("any", WIDGET, '{ value = jsondecode(file("value.json")) }', name=names["any"]),
        resource("typed", WIDGET, '{ value = [toset(["b", "a"]), tolist([0.1]), tomap({ k = true '
                 '}), tostring(null)], region = null }', name=names["typed"]),
        resource("late", WIDGET, "{ value = { in = [[tako_resource.typed.output]] }, parts = "
                 f"tolist([{refer('typed')}]) }}", name=names["late"]),
        resource("bare", WIDGET, "null", name=names["bare"]),
        'output "same" { value = tako_resource.any.observed.value == '
        "tako_resource.any.spec.value }")
    tofu.apply()
    found = {label: by_name(api)[name] for label, name in names.items()}
    assert found["any"]["spec"]["value"] == value
    assert json.loads(tofu.state_file.read_text())["outputs"]["same"]["value"] is True
    assert found["typed"]["spec"] == {"value": [["a", "b"], [0.1], {"k": True}, None]}
    assert found["late"]["spec"]["value"] == {"in": [[found["typed"]["output"]]]}
    assert found["bare"]["spec"] == {}
    tofu.assert_settled()


def test_private_inputs_reach_the_host_and_no_file(tofu, shared_target):
    name, first, second = unique(), f"marker{unique()}", f"marker{unique()}"

    def run(secret, version, value, *commands):
        tofu.write('variable "secret" {\n  type = string\n  ephemeral = true\n}\n', resource(
            "vault", VAULT, f"{{ value = {value} }}", name=name,
            more=f"private_inputs = {{ password = var.secret, token = null }}\n"
                 f"private_inputs_version = {version}"))
        env = {"TF_VAR_secret": secret, "TF_LOG": "trace", "TF_LOG_PATH": str(tofu.folder / "log")}
        return "".join(tofu.run(*command, env=env) for command in commands)

    apply = "apply", "-auto-approve"
    shown = run(first, 1, 1, ["plan", "-out=plan"], ["apply", "plan"], ["show", "-json", "plan"])
    shown += run(second, 1, 2, apply) + run(second, 2, 2, apply)
    assert [call.get("privateInputs") or None for call in shared_target.calls(name, "apply")] == [
        {"password": first}, None, {"password": second}]

    with zipfile.ZipFile(tofu.folder / "plan") as plan:
        texts = [plan.read(member) for member in plan.namelist()]
    files = [path for path in tofu.tako.home.rglob("*") if path.is_file()]
    assert {"log", "plan", "terraform.tfstate"} <= {path.name for path in files}
    for text in shown.encode(), *texts, *(path.read_bytes() for path in files):
        assert first.encode() not in text and second.encode() not in text


def test_a_rotation_that_failed_or_timed_out_can_be_undone(tofu, shared_target):
    failing = shared_target.script(unique(), apply=["", "fail-none"])
    slow = shared_target.script(unique(), apply=["", "pause-before"])

    def write(version, secret, more=""):
        inputs = f'private_inputs = {{ password = "{secret}" }}\n' \
                 f"private_inputs_version = {version}\n"
        tofu.write(resource("failing", VAULT, name=failing, more=inputs),
                   resource("slow", VAULT, name=slow, more=inputs + more))

    write(1, "good")
    tofu.apply()
    write(2, "bad", 'timeouts { update = "50ms" }')
    assert set(tofu.apply(status=1).errors) == {"failing", "slow"}
    shared_target.release(slow)
    write(1, "good")
    tofu.apply()
    for name in failing, slow:
        assert [call["privateInputs"]["password"] for call in shared_target.calls(name, "apply")] \
            == ["good", "bad", "good"]
    tofu.assert_settled()


def test_an_import_needs_no_empty_spec(tofu, api):
    api.make(WIDGET, {}, name="bare")
    tofu.write(f'resource "tako_resource" "bare" {{\n  form = "{WIDGET}"\n  name = "bare"\n}}\n')
    tofu.run("import", "tako_resource.bare", f"{api.space}/bare")
    tofu.assert_settled()


def test_offerings(tmp_path, new_host, target):
    host = new_host({"drivers": [target.driver()], "offerings": [
        {"id": "small", "form": WIDGET, "label": "Small"}, {"id": "large", "form": WIDGET}]})
    tofu = Tofu(Tako(tmp_path / "home", host)).init()
    listed = f'data "tako_offerings" "all" {{ form = "{WIDGET}" }}\n'

    def widget(label, index):
        return resource(label, WIDGET,
                        more=f"offering = data.tako_offerings.all.offerings[{index}].id")

    tofu.write(resource("none", WIDGET), resource("odd", WIDGET, more='offering = "huge"'))
    refused = tofu.plan(status=1)
    assert "choose from: large, small" in refused.errors["none"]
    assert refused.blamed("odd") == '"huge"'

    tofu.write(listed, entry("only"), widget("chosen", 1))
    tofu.apply()
    assert [item["label"] for item in tofu.state["all"]["offerings"]][1] == "Small"
    assert {name: found["id"] for name, found in by_name(host.api, "offering").items()} == {
        "only": "default", "chosen": "small"}
    tofu.write(listed, entry("only"), widget("chosen", 0))
    assert tofu.apply().actions == {"chosen": "replace"}
    assert by_name(host.api)["chosen"]["offering"]["id"] == "large"
