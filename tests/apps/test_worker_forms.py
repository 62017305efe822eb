"""The rules of ModuleWorker, WorkerVersion, WorkerDeployment and WorkerEndpoint."""

import re
import shutil
from collections import Counter

import pytest

from lib.api import ref
from lib.apps import (ACTORS, ASSETS, BUCKET, BUNDLE, CRON, DATABASE, DEPLOYMENT, ENDPOINT, KV,
                      QUEUE, VERSION, WORKER, WORKFLOW, App, Site, bind)
from lib.artifacts import remove
from lib.host import run
from lib.waiting import eventually, together

HELLO = "export default { fetch: (request, env) => new Response(env.SAY ?? 'hello') }"
IDLE = "export default {}"
ENDLESS = """export default { fetch() {
  let timer;
  return new Response(new ReadableStream({
    start(out) { timer = setInterval(() => out.enqueue(new Uint8Array([111])), 10); },
    cancel() { clearInterval(timer); },
  }));
} }"""
PAGE = {"index.html": "home"}


def refusal(response):
    return response.status, response.code


INVALID, CONFLICT = (422, "invalid_spec"), (409, "dependency_conflict")


def nested(levels):
    return [nested(levels - 1)] if levels else 1


def test_a_worker_is_an_identity_that_shows_its_deployment(api):
    assert refusal(api.create(WORKER, {"name": "x"})) == INVALID
    assert {api.create(WORKER, spec).status for spec in (None, [])} <= {400, 422}
    assert api.create(WORKER, {}, privateInputs={"a": "b"}).status == 422
    app = App(api)
    uid = app.worker["uid"]
    assert (app.worker["spec"], app.worker["output"]) == ({}, {})
    assert app.worker["observed"] == {"activeDeploymentUid": None, "ready": False}
    app.deploy(files=PAGE)
    api.wait(api.update(uid, 1, {}))
    assert api.get(uid)["observed"] == {"activeDeploymentUid": app.deployment["uid"], "ready": True}
    assert app.version["observed"] == {"ready": True, "resolvedBindings": True}
    assert refusal(api.delete(uid, 2)) == refusal(api.delete(app.version["uid"], 1)) == CONFLICT
    api.wait(api.delete(app.deployment["uid"], 1))
    assert api.get(uid)["observed"] == {"activeDeploymentUid": None, "ready": False}
    api.wait(api.delete(app.version["uid"], 1))
    api.wait(api.delete(uid, 2))


def test_whatever_names_a_worker_needs_that_very_one_and_holds_it(api):
    app, gone, user = App(api), api.make(WORKER, {}), api.user("read", "write")
    remove(api, gone)
    version, worker = app.new_version(files=PAGE), app.worker
    wrong = [ref(gone), ref(api.make(KV, {})), ref(api.new_space().make(WORKER, {})), None,
             {"name": worker["name"]}, {**ref(worker), "kind": "ModuleWorker"}, {"resourceUid": ""}]
    bare = {ENDPOINT: {}, CRON: {"cron": "0 0 31 2 *"}, ACTORS: {"className": "A"},
            WORKFLOW: {"className": "A"}}
    with api.unchanged():
        for form, rest in {**bare, VERSION: version["spec"],
                           DEPLOYMENT: app.weights((version, 10000))}.items():
            good = {**rest, "worker": ref(worker)}
            for spec in [*({**good, "worker": each} for each in wrong), {**good, "other": 1}]:
                assert api.create(form, spec).status in (409, 422), spec
            assert api.create(form, good, privateInputs={"a": "b"}).status == 422
            assert user.create(form, good).status == 403
    remove(api, version)
    for form, rest in bare.items():
        made = api.make(form, {**rest, "worker": ref(worker)})
        assert refusal(api.delete(worker["uid"], 1)) == CONFLICT
        remove(api, made)
    remove(api, worker)


def test_each_kind_of_binding_has_its_rules_and_holds_its_target(api):
    app, owner = App(api), {"worker": ref(api.make(WORKER, {})), "className": "A"}
    targets = {"kvBindings": api.make(KV, {}), "sqliteBindings": api.make(DATABASE, {}),
               "bucketBindings": api.make(BUCKET, {}), "serviceBindings": api.make(WORKER, {}),
               "queueProducerBindings": api.make(QUEUE, {"messageRetentionSeconds": 60}),
               "actorBindings": api.make(ACTORS, owner),
               "workflowBindings": api.make(WORKFLOW, owner)}
    good = app.spec(HELLO, files=PAGE, vars={"TAKEN": 1})
    for field, target in targets.items():
        for wrong in [bind(**{f"B{i}": target for i in range(65)}), bind(TAKEN=target),
                      bind(**{"1a": target}), bind(**{"a" * 65: target}), bind(A=target) * 2,
                      bind(A={"uid": good["bundle"]["resourceUid"]}), None,
                      [{**bind(A=target)[0], "other": 1}]]:
            assert refusal(api.create(VERSION, good | {field: wrong})) == INVALID, (field, wrong)
    version = api.make(VERSION, good | {
        field: bind(**{f"{field}{i}".ljust(64, "_"): target for i in range(64)})
        for field, target in targets.items()})
    held = [*targets.values(),
            *(api.get(part["bundle"]["resourceUid"]) for part in (good, good["assets"]))]
    for target in held:
        assert refusal(api.delete(target["uid"], 1)) == CONFLICT
    for resource in (version, *held):
        remove(api, resource)


def test_a_versions_spec_is_checked_before_anything_is_stored(api):
    app, kv = App(api), api.make(KV, {})
    good = app.spec(HELLO, files={"a.txt": "no index"})
    static = {key: good[key] for key in ("worker", "assets")} | {"handlers": []}
    elsewhere = api.new_space().make(KV, {})
    bad = [good | change for change in [
        {"other": 1}, {"vars": None}, {"handlers": ["fetch", "fetch"]}, {"handlers": ["email"]},
        {"vars": {"1a": 1}}, {"vars": {"A" * 65: 1}}, {"vars": {"A": {"not a name": 1}}},
        {"vars": {f"V{i}": i for i in range(65)}}, {"vars": {"A": [0] * 65}},
        {"vars": {"A": "x" * 8193}}, {"vars": {"A": nested(9)}}, {"vars": {"A\n": 1}},
        {"vars": {"A": {f"k{i}": i for i in range(65)}}}, {"requiredSensitiveVars": ["A", "A"]},
        {"requiredSensitiveVars": ["lower"]}, {"kvBindings": bind(**{"a-b": kv})},
        {"kvBindings": bind(**{f"K{i}": kv for i in range(65)})},
        {"kvBindings": bind(A=kv) * 2}, {"kvBindings": bind(A=kv), "vars": {"A": 1}},
        {"kvBindings": bind(A=kv), "serviceBindings": bind(A=app.worker)},
        {"kvBindings": bind(A=app.worker)}, {"kvBindings": bind(A=elsewhere)},
        {"bundle": good["assets"]["bundle"]}, {"assets": {"bundle": good["assets"]["bundle"]}},
        {"assets": good["assets"] | {"notFoundHandling": "single_page_application"}},
        {"handlers": [], "assets": good["assets"] | {"runWorkerFirst": True}},
    ]] + [static | change for change in [
        {"handlers": ["fetch"]}, {"vars": {"A": 1}}, {"kvBindings": bind(A=kv)},
        {"requiredSensitiveVars": ["A"]}, {"assets": good["assets"] | {"runWorkerFirst": True}},
    ]] + [{"worker": good["worker"], "handlers": []}]
    with api.unchanged():
        for spec in bad:
            assert refusal(api.create(VERSION, spec)) == INVALID, spec
        assert api.user("read", "write").create(VERSION, good).status == 403
    most = {"vars": {"A": nested(8), "b.c-d": "\U0001f419" * 8192}, "kvBindings": bind(**{"$": kv})}
    assert api.make(VERSION, good | most)["observed"] == {
        "ready": True, "resolvedBindings": True, "bundleVerified": True}


def test_a_version_needs_verified_artifacts(api):
    app = App(api)
    nowhere = {"artifact": {"url": f"https://uploads.tako.invalid/{'0' * 64}", "sha256": "0" * 64}}
    bundle, files = ({"resourceUid": api.wait(api.create(form, nowhere), "failed")["resourceUid"]}
                     for form in (BUNDLE, ASSETS))
    spec = app.spec(HELLO, files=PAGE)
    assert refusal(api.create(VERSION, spec | {"bundle": bundle})) == CONFLICT
    spec["assets"]["bundle"] = files
    assert refusal(api.create(VERSION, spec)) == CONFLICT


def test_an_update_must_mean_the_same(api):
    app, kv = App(api), api.make(KV, {})
    spec = app.spec("export default { fetch() {}, queue() {} }", handlers=["fetch", "queue"],
                    kvBindings=bind(A=kv, B=kv), vars={"L": [1, 2], "T": "é"})
    uid = api.make(VERSION, spec)["uid"]
    for change in [{"handlers": ["fetch"]}, {"kvBindings": bind(A=kv)},
                   {"vars": {"L": [2, 1], "T": "é"}}, {"vars": {"L": [1, 2], "T": "e\u0301"}},
                   {"assets": app.spec(files=PAGE)["assets"]}, {"worker": ref(App(api).worker)}]:
        assert refusal(api.update(uid, 1, spec | change)) == INVALID, change
    same = spec | {"handlers": ["queue", "fetch"], "kvBindings": bind(B=kv, A=kv),
                   "vars": {"T": "é", "L": [1.0, 2]}, "bucketBindings": [],
                   "requiredSensitiveVars": []}
    api.wait(api.update(uid, 1, same))
    assert api.get(uid)["spec"] == same
    assert refusal(api.delete(kv["uid"], 1)) == CONFLICT


def test_secrets_belong_to_the_version_for_good(api):
    app = App(api)
    spec, secrets = app.spec(HELLO, requiredSensitiveVars=["SAY", "B"]), {"SAY": "psst", "B": "b"}
    wrong = [{"SAY": "psst"}, secrets | {"C": "c"}, secrets | {"B": ""}, {}]
    assert refusal(api.create(VERSION, spec)) == INVALID
    assert refusal(api.create(VERSION, spec | {"vars": {"B": 1}}, privateInputs=secrets)) == INVALID
    for inputs in wrong:
        assert refusal(api.create(VERSION, spec, privateInputs=inputs)) == INVALID, inputs
    version = api.make(VERSION, spec, privateInputs=secrets)
    for inputs in [*wrong, secrets | {"B": "other"}]:
        assert refusal(api.update(version["uid"], 1, spec, privateInputs=inputs)) == INVALID, inputs
    api.wait(api.update(version["uid"], 1, spec, privateInputs=secrets))
    api.wait(api.update(version["uid"], 2, spec))
    assert app.select((version, 10000)).fetch().text == "psst"
    assert refusal(api.create(VERSION, app.spec(HELLO), privateInputs={"A": "a"})) == INVALID
    api.make(VERSION, app.spec(HELLO), privateInputs={})


@pytest.mark.sqlite
def test_a_version_whose_secrets_are_lost_is_not_ready_and_does_not_run(new_host):
    host = new_host({"observation": {"intervalSeconds": 1, "perSecond": 100}})
    app, mixed = (App(host.api).deploy(HELLO, secrets={"SAY": "psst"}) for _ in range(2))
    mixed.select((mixed.version, 5000), (mixed.new_version(files=PAGE), 5000))
    assert app.fetch().text == "psst"
    host.stop()
    shutil.rmtree(host.data / "keys")
    assert run("takod", "replace-keys", *host.place).returncode == 0
    host.start()
    assert app.fetch().status == 503
    assert 503 in (mixed.fetch().status for _ in range(40)), "another Version stood in for it"
    for resource in app.version, app.deployment, app.worker:
        host.api.until(resource["uid"], lambda now: now["observed"]["ready"] is False)
    again = host.api.update(app.version["uid"], 1, app.version["spec"], privateInputs={"SAY": "n"})
    assert refusal(again) == (409, "private_inputs_unverifiable")


def test_a_deployments_spec_is_checked(api):
    app = App(api)
    a, b = app.new_version(files=PAGE), app.new_version(files=PAGE)
    foreign = App(api).new_version(files=PAGE)
    eight = [api.make(VERSION, a["spec"]) for _ in range(8)]
    for pairs in [[], [(a, 9999)], [(a, 5000), (b, 5001)], [(a, 5000), (a, 5000)],
                  [(a, 10000), (b, 0)], [(a, 9999.5), (b, 0.5)], [(a, 10001), (b, -1)],
                  [(foreign, 10000)], [(app.worker, 10000)],
                  [(a, 2000), *((each, 1000) for each in eight)]]:
        assert refusal(api.create(DEPLOYMENT, app.weights(*pairs))) == INVALID, pairs
    failed = api.wait(api.create(VERSION, app.spec("export default {")), "failed")
    assert refusal(api.create(DEPLOYMENT, app.weights(({"uid": failed["resourceUid"]}, 10000)))) \
        == CONFLICT
    answers = together(*[lambda: api.create(DEPLOYMENT, app.weights((b, 1), (a, 9999)))] * 4)
    assert sorted(answer.status for answer in answers) == [200, 409, 409, 409]
    deployment = api.resources(form=DEPLOYMENT)[0]
    assert deployment["observed"] == {"ready": True, "active": True, "selectedVersions": [
        ref(b) | {"weight": 1}, ref(a) | {"weight": 9999}]}
    moved = {"worker": foreign["spec"]["worker"],
             "versions": [{"workerVersion": ref(foreign), "weight": 10000}]}
    assert refusal(api.update(deployment["uid"], 1, moved)) == INVALID
    api.wait(api.update(deployment["uid"], 1, app.weights(*((each, 1250) for each in eight))))
    assert len(api.get(deployment["uid"])["observed"]["selectedVersions"]) == 8


def test_requests_are_shared_by_weight(api):
    app = App(api)
    app.select(*[(app.new_version(files={"index.html": str(n)}), n) for n in (8000, 2000)])
    connection, seen = app.site.connection(), Counter()
    for _ in range(400):
        connection.request("GET", "/")
        seen[connection.getresponse().read()] += 1
    connection.close()
    assert 30 < seen[b"2000"] < 130 and seen.total() == seen[b"2000"] + seen[b"8000"]


def test_what_is_attached_needs_http_from_both_sides(api):
    app = App(api).deploy(IDLE, handlers=[])
    mute, caller = app.version, App(api)
    calling = caller.spec(HELLO, serviceBindings=bind(OTHER=app.worker))
    assert refusal(api.create(ENDPOINT, {"worker": ref(app.worker)})) == CONFLICT
    assert refusal(api.create(VERSION, calling)) == CONFLICT
    app.deploy(files=PAGE)
    mixed = app.weights((app.version, 9999), (mute, 1))
    for form, spec in (ENDPOINT, {"worker": ref(app.worker)}), (VERSION, calling):
        attached = api.make(form, spec)
        answer = api.update(app.deployment["uid"], 2, mixed)
        assert refusal(answer) == CONFLICT and attached["name"] in answer.json["detail"]
        api.wait(api.delete(attached["uid"], 1))
    api.wait(api.update(app.deployment["uid"], 2, mixed))


def test_an_endpoint_keeps_its_address(new_host):
    host = new_host()
    api = host.api
    app = App(api)
    app.worker = api.make(WORKER, {}, name="My__Shop." + "x" * 100)
    assert app.fetch().status == 503
    endpoint, output = app.endpoint["uid"], app.endpoint["output"]
    assert re.fullmatch(r"my-shop-x{32}-[a-z0-9]{8}\.apps\.localhost", output["hostname"])
    assert output == {"hostname": output["hostname"], "url": f"https://{output['hostname']}/"}
    assert app.endpoint["observed"] == {"tlsReady": True, "activeDeploymentRouteReady": False}
    assert refusal(api.create(ENDPOINT, app.endpoint["spec"])) == CONFLICT
    assert refusal(api.update(endpoint, 1, {"worker": ref(App(api).worker)})) == INVALID
    app.deploy(files=PAGE)
    assert api.get(endpoint)["observed"]["activeDeploymentRouteReady"] is True
    host.restart(kill=True)
    api.wait(api.update(endpoint, 1, app.endpoint["spec"]))
    assert (api.get(endpoint)["output"], app.fetch().text) == (output, "home")
    api.wait(api.delete(endpoint, 2))
    assert app.fetch().status == 404
    again = api.make(ENDPOINT, app.endpoint["spec"])["output"]["hostname"]
    assert again != output["hostname"] and Site(api, again).fetch().text == "home"


def test_an_open_stream_keeps_its_version_until_the_deployment_is_deleted(api):
    app = App(api).deploy(ENDLESS)
    old, connection = app.version, app.site.connection()
    connection.request("GET", "/")
    stream = connection.getresponse()
    assert app.deploy(HELLO).fetch().text == "hello"
    assert stream.read(30) == b"o" * 30
    assert refusal(api.delete(old["uid"], 1)) == CONFLICT
    api.wait(api.delete(app.deployment["uid"], 2))
    with pytest.raises(Exception, match="IncompleteRead|EOF"):
        stream.read()
    connection.close()
    assert app.fetch().status == 503
    api.wait(eventually(lambda: (r := api.delete(old["uid"], 1)).status < 300 and r))


def test_work_on_a_dropped_version_is_ended_when_its_time_is_up(new_host):
    api = new_host({"workers": {"retirementSeconds": 1}}).api
    app = App(api).deploy(ENDLESS)
    old, connection = app.version, app.site.connection()
    connection.request("GET", "/")
    stream = connection.getresponse()
    app.deploy(HELLO)
    with pytest.raises(Exception, match="IncompleteRead|EOF"):
        stream.read(5000)  # 50 seconds' worth
    connection.close()
    api.wait(eventually(lambda: (r := api.delete(old["uid"], 1)).status < 300 and r))
    assert app.fetch().text == "hello"
