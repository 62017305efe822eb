"""ActorNamespace as a Resource."""

import shutil

import pytest

from lib.actors import LINGERING, Stage
from lib.api import ref
from lib.apps import ACTORS, KV, App
from lib.data import query
from lib.sandboxes import logged
from lib.waiting import eventually, together

NAMES = ["fetch", "alarm", "socketMessage", "socketClose", "socketError"]
METHODS = " ".join(name + "() {}" for name in NAMES)
CLASSES = f"""
export default {{ fetch() {{}} }};
export class Good {{ constructor() {{ console.log("made"); }} {METHODS} }}
export class Heir extends Good {{ start() {{}} }}
export class Getter extends Good {{ get alarm() {{ console.log("got"); return () => {{}}; }} }}
export class Fields {{ {METHODS.replace("alarm() {}", "alarm = () => {};")} }}
export class OddStart extends Good {{}}
OddStart.prototype.start = 1;
export const Arrow = () => new Good();
""" + "".join(f"export class No_{name} {{ {METHODS.replace(name, 'other')} }}" for name in NAMES)
PLAYS = LINGERING + """
acts.fill = async ({ storage, alarm }) => {
  await storage.execute("CREATE TABLE t (a)");
  await alarm.set(Date.now() + 1e9);
};
acts.has = async ({ storage, alarm }) =>
  [await outcome(async () => (await storage.query("SELECT * FROM t")).rows), !!await alarm.get()];
acts.id = ({ id }) => id;
acts.get = ({ env, argument }) => outcome(() => env.ACTORS.get(argument));
"""
IDLE = {"activeActorCount": 0, "pendingAlarmCount": 0, "openSocketCount": 0}


def spec(app, name="Good"):
    return {"worker": ref(app.worker), "className": name}


def test_the_spec(api):
    app, other, kv = App(api), App(api), api.make(KV, {})
    made = api.make(ACTORS, spec(app, "$_" + "a" * 62))
    assert (made["observed"], made["output"]) == ({"ready": False, **IDLE}, {})
    with api.unchanged():
        for bad in [{"worker": ref(app.worker)}, {"className": "Good"}, {**spec(app), "more": 1},
                    {**spec(app), "worker": {**ref(app.worker), "more": 1}},
                    {**spec(app), "worker": None}, {**spec(app), "worker": ref(kv)},
                    *(spec(app, name) for name in (None, "", "1a", "a-b", "a\n", "é", "a" * 65))]:
            assert api.create(ACTORS, bad).status in (409, 422), bad
        assert api.create(ACTORS, spec(app), privateInputs={"a": "b"}).status == 422
        assert api.create(ACTORS, made["spec"]).json["code"] == "dependency_conflict"
        for changed in (spec(app), spec(other, made["spec"]["className"])):
            assert api.update(made["uid"], 1, changed).json["code"] == "invalid_spec"
        assert api.delete(app.worker["uid"], 1).json["code"] == "dependency_conflict"
    api.make(ACTORS, spec(other, made["spec"]["className"]))
    api.wait(api.update(made["uid"], 1, made["spec"]))
    assert api.get(made["uid"])["generation"] == 2
    api.wait(api.delete(made["uid"], 2))
    api.make(ACTORS, made["spec"])


def test_the_class_is_checked_from_both_sides(api):
    app = App(api)
    early = api.make(ACTORS, spec(app))
    lacking = app.new_version("export default { fetch() {} };")
    static = app.new_version(files={"a": "a"})
    app.deploy(CLASSES)
    assert api.get(early["uid"])["observed"]["ready"]
    with api.unchanged():
        for name in ("Missing", "Getter", "Fields", "OddStart", "Arrow", "default",
                     *(f"No_{name}" for name in NAMES)):
            assert api.create(ACTORS, spec(app, name)).json["code"] == "dependency_conflict", name
        for other in (lacking, static):
            mixed = app.weights((app.version, 9999), (other, 1))
            api.update(app.deployment["uid"], 1, mixed).refused("dependency_conflict", "Good")
    assert api.make(ACTORS, spec(app, "Heir"))["observed"] == {"ready": True, **IDLE}
    assert app.logs() == []
    api.wait(api.delete(app.deployment["uid"], 1))
    assert not api.get(early["uid"])["observed"]["ready"]


def test_a_delete_removes_its_own_data_only(api, shared_host):
    stage, other = Stage(api, PLAYS), Stage(api, PLAYS)
    uid = stage.namespace["uid"]
    for each in (stage, other):
        each.act("a", "fill")
    client, old_id = stage.connect("b"), stage.act("a", "id")
    assert stage.observed() == {"ready": True, "activeActorCount": 2, "pendingAlarmCount": 1,
                                "openSocketCount": 1}
    stage.undeploy()
    assert stage.observed() == {"ready": False, "activeActorCount": 0, "pendingAlarmCount": 1,
                                "openSocketCount": 1}
    assert api.delete(uid, 3).json["code"] == "dependency_conflict"
    stage.remove(stage.version)
    stage.remove(stage.namespace)
    assert client.closing() == (1001, "")
    assert not (shared_host.data / "actors" / uid).exists()
    assert query(shared_host, f"SELECT count(*) FROM timers WHERE owner = '{uid}'") == ["0"]
    assert other.act("a", "has") == [[], True]

    stage.namespace = api.make(ACTORS, stage.namespace["spec"], name=stage.namespace["name"])
    stage.redeploy()
    assert stage.act("a", "has") == ["invalid_sql", False]
    assert stage.act("-", "get", old_id) == "TypeError"


def test_a_delete_cancels_an_event_under_a_deployment_that_stays(api):
    stage = Stage(api, PLAYS)
    stage.act("a", "ring")
    bound = stage.version
    stage.deploy(stage.modules)
    logged(stage, "began")
    api.wait(eventually(lambda: (answer := api.delete(bound["uid"], 1)).status < 300 and answer))
    stage.remove(stage.namespace)
    logged(stage, "aborted")
    assert stage.act("-", "notes") == []


def test_a_create_and_a_switch_that_exclude_each_other_never_both_succeed(api):
    app = App(api).deploy(CLASSES)
    lacking = app.weights((app.new_version(files={"a": "a"}), 10000))
    answers = together(lambda: api.create(ACTORS, spec(app)),
                       lambda: api.update(app.deployment["uid"], 1, lacking))
    assert sorted(answer.status == 409 for answer in answers) == [False, True]


@pytest.mark.sqlite
def test_a_lost_folder_is_not_taken_for_an_empty_one(api, shared_host):
    stage = Stage(api, PLAYS)
    stage.act("a", "fill")
    shutil.rmtree(shared_host.data / "actors" / stage.namespace["uid"])
    assert [stage.act(name, "has")[0] for name in "ab"] == ["backend_unavailable"] * 2
    eventually(lambda: not stage.observed()["ready"])
