"""What is refused before anything changes, and what a state is bound to."""

import json

from lib.api import ENTRY, GREETING, ref, unique
from lib.cli import Tako
from lib.host import run
from lib.manifests import by_name
from lib.proxy import Proxy, answer_with, problem, rewrite
from lib.target import VAULT, WIDGET
from lib.tofu import Tofu, entry, refer, resource


def test_errors_point_at_the_attribute_while_planning(tofu, api):
    cases = {  # the block, what is underlined, and part of the message
        "type": (resource("type", WIDGET, "{ region = 5 }"), "5", "/spec/region must be a string"),
        "typo": (resource("typo", WIDGET, '{ regoin = true }'), "true", "region"),
        "beside": (resource("beside", WIDGET, f"{{ parent = {refer('good')}, region = 6 }}"), "6",
                   "/spec/region must be a string"),
        "unknown": (resource("unknown", WIDGET, "{ parnet = tako_resource.good.uid }"),
                    "tako_resource.good.uid", "/spec/parnet"),
        "needed": (resource("needed", VAULT), "{", "password is required"),
        "extra": (resource("extra", VAULT, more='private_inputs = { pin = "1" }'), '{ pin = "1" }',
                  "pin is not a private input of this Vault"),
        "lacking": (resource("lacking", WIDGET + "9"), f'"{WIDGET}9"', "does not support"),
        "offered": (resource("offered", WIDGET, more='offering = "big"'), '"big"', "no Offerings"),
        "nowhere": (entry("nowhere", more='space = "no-such"'), '"no-such"', "no Space no-such"),
    }
    tofu.write(entry("good"), *(block for block, _, _ in cases.values()))
    refused = tofu.plan(status=1)
    assert set(refused.errors) == set(cases)
    for label, (_, blamed, message) in cases.items():
        assert message in refused.errors[label]
        assert blamed.strip('"') in refused.blamed(label), label
    assert api.resources() == []


def test_a_plan_tells_of_names_that_are_taken(tofu, api):
    ours = entry("kept"), entry("forced"), entry("tainted")
    tofu.write(*ours, entry("moved"))
    tofu.apply()
    tofu.run("taint", "tako_resource.tainted")
    for name in "theirs", "vague":
        api.make(ENTRY, {"key": f"their-{name}", "value": "v"}, name=name)

    # A replacement's name is rightly taken. A spec that is unknown has no preview.
    tofu.write(*ours, entry("moved", key="other"), entry("theirs"),
               entry("vague", value="${tako_resource.theirs.uid}"))
    plan = tofu.plan("-replace=tako_resource.forced")
    assert [plan.actions[label] for label in ("forced", "tainted", "moved")] == ["replace"] * 3
    taken = {label: item["detail"] for label, item in plan.diagnostics("warning").items()
             if item["summary"] == "The name is taken"}
    assert set(taken) == {"theirs", "vague"}
    assert f"import tako_resource.NAME {api.space}/theirs" in taken["theirs"]

    tofu.write(*ours, entry("copy", name="kept"), entry("nowhere", more='space = "no-such"'))
    assert "is also named kept" in str(tofu.plan(status=1).errors)
    # What could never be created does not stand in the way of a destroy.
    tofu.destroy()
    assert set(by_name(api)) == {"theirs", "vague"}


def test_the_folder_with_the_state_is_uploaded_only_by_a_list(tofu):
    def artifact(label, folder, more=""):
        return (f'data "tako_artifact" "{label}" {{\n  form = "StaticAssetBundle@0.2.0"\n'
                f'  folder = {folder}\n  {more}\n}}\n')

    (tofu.folder / "index.html").write_text("")
    tofu.write(artifact("own", "path.module"), artifact("above", '".."'),
               artifact("listed", '"."', 'paths = ["index.html"]'))
    errors = tofu.plan(status=1).errors
    assert set(errors) == {"data.tako_artifact.own", "data.tako_artifact.above"}
    assert all("list them in `paths`" in error for error in errors.values())


def test_retry_for_waits_for_a_host_that_is_down(tmp_path, new_host):
    host = new_host()
    tofu = Tofu(Tako(tmp_path / "home", host)).init()
    host.stop()
    tofu.write(entry("a"))
    assert "Cannot use the Host" in tofu.run("plan", status=1)

    tofu.write('provider "tako" { retry_for = "2m" }\n', entry("a"))
    process = tofu.start("apply", "-auto-approve", env={"TF_LOG": "trace"})
    next(line for line in process.stdout if "ConfigureProvider" in line)
    host.start()
    tofu.finish(process)
    assert list(by_name(host.api)) == ["a"]


def test_validate_needs_no_host(tofu):
    cases = {
        resource("a", "latest"): "form must be Kind@version",
        entry("b", name="a b"): "name must be 1 to 128",
        entry("c", name="a\\u0000b"): "/name must not hold a NUL",
        entry("d", more='timeouts { create = "soon" }'): "a duration must be like",
        resource("e", ENTRY, '{ key = "k" }'): "/spec/value is required",
        resource("f", WIDGET, "jsonencode({})"): "write it without jsonencode()",
        resource("g", WIDGET, "{ value = [1 / 3] }"): "/spec/value/0 has more digits",
        resource("h", WIDGET, "{ value = 9007199254740993 }"): "/spec/value has more digits",
        resource("i", GREETING, '{ source = { resourceUid = "u" }, signed = "yes" }'): "boolean",
        'data "tako_resource" "j" {}\n': "either uid or name",
        f'data "tako_artifact" "k" {{\n  form = "{ENTRY}"\n  folder = "."\n}}\n': "WorkerBundle",
    }
    tofu.write(*cases)
    found = json.loads(tofu.run("validate", "-json", status=1, env={"TAKO_HOST": ""}))
    details = [item["detail"] for item in found["diagnostics"]]
    assert len(details) == len(cases), details
    for message in cases.values():
        assert any(message in detail for detail in details), (message, details)


def test_settings_come_from_the_block_the_variables_or_the_login(tofu, api, shared_host):
    unset = dict.fromkeys(("TAKO_HOST", "TAKO_TOKEN", "TAKO_CA", "TAKO_SPACE"), "")
    tofu.write(entry("a"))
    assert "tako login" in tofu.run("plan", status=1, env=unset)
    assert "TAKO_TOKEN" in tofu.run("plan", status=1, env={"TAKO_TOKEN": "wrong"})

    # Settings that are unknown while planning must not fall back to the variables.
    other = api.new_space()
    tofu.write(entry("a"), f'resource "terraform_data" "late" {{ input = "{other.space}" }}\n',
               'provider "tako" { space = terraform_data.late.output }\n')
    tofu.tako.run("login", shared_host.origin, "--ca", shared_host.ca, "--token-file",
                  shared_host.token_file)
    tofu.apply(env=unset)
    assert (list(by_name(other)), api.resources()) == (["a"], [])


def test_a_state_is_read_only_where_it_belongs(tofu, api, proxy, shared_host):
    tofu.write(entry("a"))
    tofu.apply()
    saved = tofu.state_file.read_text()
    uid = tofu.state["a"]["uid"]

    def store(version=1, **attributes):
        state = json.loads(saved)
        state["resources"][0]["instances"][0].update(schema_version=version, attributes=attributes)
        tofu.state_file.write_text(json.dumps(state))

    elsewhere = {"TAKO_HOST": proxy.origin, "TAKO_CA": str(proxy.ca)}
    refused = tofu.apply("-destroy", "-refresh=false", status=1, env=elsewhere)
    assert f"is on {shared_host.origin}, and the provider is set to" in str(refused.errors)
    assert not any(uid in request.target for request in proxy.requests)

    # The Host answers 404 to a token without a grant, which is not a deletion.
    stranger = {"TAKO_TOKEN": api.user().token}
    assert "may not read its Space" in tofu.plan(status=1, env=stranger).errors["a"]

    store(**{**json.loads(saved)["resources"][0]["instances"][0]["attributes"], "form": GREETING})
    assert f"of the Form {ENTRY}" in tofu.plan(status=1).errors["a"]

    store(version=2, uid=uid)
    assert "version" in tofu.run("plan", status=1)
    store(version=0, uid="r-elsewhere")
    assert "names no Host" in tofu.plan(status=1).errors["a"]
    store(version=0, uid=uid)
    assert tofu.apply().actions == {}
    assert json.loads(tofu.state_file.read_text())["resources"] == json.loads(saved)["resources"]


def test_a_change_since_the_plan_is_not_overwritten(tofu, api):
    tofu.write(entry("a"))
    tofu.apply()
    tofu.write(entry("a", value="ours"))
    tofu.plan("-out=plan")
    api.wait(api.update(tofu.state["a"]["uid"], 1, {"key": "a", "value": "theirs"}))
    with api.unchanged():
        assert "changed since the plan" in tofu.apply("plan", status=1).errors["a"]


def test_a_delete_waits_for_a_passing_conflict_and_names_a_lasting_one(proxied, proxy, api):
    proxied.write(entry("used"), entry("draining"))
    proxied.apply()
    api.make(GREETING, {"source": ref(proxied.state["used"])}, name="theirs")
    draining = proxied.state["draining"]["uid"]
    proxy.use(answer_with(problem(409, "dependency_conflict")), times=3, when=lambda request: (
        request.method == "DELETE" and draining in request.path))
    assert "These still refer to it: theirs" in str(proxied.destroy(status=1).errors)
    assert set(by_name(api)) == {"used", "theirs"}


def test_another_host_without_descriptors_that_reshapes_specs(tmp_path, shared_host, api):
    def reshape(document):
        if "spec" in document:
            document["spec"]["filledIn"] = True

    def widgets(**specs):
        tofu.write(*(resource(label, WIDGET, spec, name=names[label])
                     for label, spec in specs.items()))

    names = {label: unique() for label in ("same", "edited", "fixed", "wrong")}
    with Proxy(shared_host, tmp_path, base_path="/other", extensions=False) as proxy:
        proxy.use(rewrite(reshape))
        tofu = Tofu(Tako(tmp_path / "home", proxy, space=api.space)).init()
        widgets(wrong="{ region = 5 }")
        assert "/spec/region must be a string" in tofu.plan(status=1).errors["wrong"]
        widgets(same="{}", edited="{}", fixed="{}")
        tofu.apply()
        widgets(same="{}", edited="{ value = 1 }", fixed='{ region = "south" }')
        applied = tofu.apply()
        assert applied.actions == {"edited": "update", "fixed": "replace"}
        assert "so this one is replaced" in applied.warnings
    assert by_name(api, "spec") == {names["same"]: {}, names["edited"]: {"value": 1},
                                    names["fixed"]: {"region": "south"}}


def test_run_by_hand_it_says_what_it_is():
    result = run("terraform-provider-tako")
    assert (result.returncode, result.stdout) == (1, "")
    assert "tako provider install" in result.stderr
