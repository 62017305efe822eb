"""`tako deploy` of Actors and Workflows, which the Host makes only for code that serves."""

import json
import re

from lib.apps import ACTORS, VERSION, WORKFLOW
from lib.cli import Tako
from lib.deploy import answering
from lib.proxy import Proxy, is_change
from lib.queues import now, timers
from lib.waiting import eventually

CLASSES = """
export class Room {
  fetch() { return new Response("room"); }
  alarm() {} socketMessage() {} socketClose() {} socketError() {}
}
export class Flow { run() {} }
"""
TELLING = "export default { fetch: (_, env) => Response.json([%r, env.KEY, Object.keys(env)]) };"


def test_no_request_meets_new_code_without_its_bindings(shop, tako, shared_host, api, tmp_path):
    secrets, seen = {"KEY": "k"}, []

    def ask(request, forward):
        answer = forward(request)
        seen.append(json.loads(shop.answer()))
        return answer

    shop.write({"src/o'ld.js": "export class Flow { run() {} }" + TELLING % "old"},
               main="src/o'ld.js", secrets=["KEY"], workflows={"FLOW": "Flow"}).deploy(env=secrets)
    shop.code(CLASSES + "export class Late extends Room { run() { return {ran: true}; } }"
              + TELLING % "new", actors={"ROOM": "Room", "LATE": "Late"},
              workflows={"FLOW": "Flow", "LATER": "Late"})
    assert "change them in another deploy" in shop.refusal(env={"KEY": "other"})
    with Proxy(shared_host, tmp_path) as proxy:
        proxy.use(ask, when=is_change)
        Tako(tako.home, proxy, space=api.space).run("deploy", "shop", env=secrets)
    old, new = ["old", "k", ["KEY", "FLOW"]], ["new", "k", ["KEY", "LATE", "ROOM", "FLOW", "LATER"]]
    assert seen == [old] * seen.count(old) + [new] * seen.count(new) and {*map(str, seen)} == {
        str(old), str(new)}

    # On the bridge, the old class works, and the new one's instances wait.
    assert "wait for a later Version" in tako.run("rollback", "shop").stderr
    assert json.loads(shop.answer()) == old
    assert "without --weight" in shop.refusal("--weight", "10", env=secrets)
    for name in ("shop-flow", "shop-later"):
        tako.run("workflow", "create", name, "--id", "a")
    eventually(lambda: tako.json("workflow", "inspect", "shop-flow", "a")["status"] == "complete")
    later = shop.resources()["shop-later"]["uid"]
    eventually(lambda: [time for time in timers(shared_host, later, "wake")
                        if int(time) > now() + 10**10])
    waiting = tako.json("workflow", "inspect", "shop-later", "a")
    assert waiting["status"] == "queued" and "crashes" not in waiting
    assert not [entry for entry in tako.json("logs", "shop") if entry["level"] == "error"]
    tako.run("rollback", "shop", "--to", "v3")
    eventually(lambda: tako.json("workflow", "inspect", "shop-later", "a").get("output"))


def test_a_failure_after_the_bridge_leaves_the_app_as_it_was(shop):
    shop.page("static").deploy()
    shop.write({"sql/1.sql": "not SQL"}, sqlite={"DB": {"migrations": "sql"}})
    refusal = shop.code(CLASSES + answering("new"), actors={"ROOM": "Room"}).refusal()
    assert "1.sql" in refusal and "shop serves v1." in refusal and not shop.resources(ACTORS)
    shop.write({"sql/1.sql": ""}).deploy()
    assert (shop.answer(), shop.answer("/else")) == ("static", "new")


def test_a_class_that_serves_already_needs_no_bridge(shop):
    shop.code(CLASSES + answering("old")).deploy()
    shop.code(CLASSES + answering("tried")).deploy("--weight", "10")
    shop.code(CLASSES + answering("new"), actors={"ROOM": "Room"}).deploy()
    assert shop.traffic() == {"v3": 100, "v1": 0} and shop.answer() == "new"


def test_classes_join_and_leave_a_running_app(shop, tako, api):
    calling = "export default { fetch: (r, { ROOM }) => ROOM.get(ROOM.idFromName('a')).fetch(r) };"
    shop.code(answering("plain")).deploy()
    shop.code(CLASSES + calling, actors={"ROOM": "Room"}, workflows={"FLOW": "Flow"})
    with api.unchanged():
        assert "without --weight" in shop.refusal("--weight", "10")
    assert "class" in shop.code(calling).refusal()
    assert shop.answer() == "plain"
    shop.code(CLASSES + calling).deploy()
    assert shop.answer() == "room"
    assert shop.traffic() == {"v3": 100, "v2": 0, "v1": 0}

    assert "class" in shop.code(answering("plain"), actors=None, workflows=None).refusal()
    shop.code(CLASSES + answering("idle")).deploy()
    assert [*shop.resources(ACTORS), *shop.resources(WORKFLOW)] == ["shop-room", "shop-flow"]
    tako.run("undeploy", "shop", "--unused", "--yes")
    shop.code(answering("plain")).deploy()
    assert shop.answer() == "plain"


def test_a_class_that_cannot_join_changes_no_traffic_and_no_schema(shop, tako):
    def deployed():
        return (shop.resources()["shop.deployment"]["generation"],
                tako.json("sql", "ledger", "shop-db"))

    shop.write({"sql/1.sql": ""}, sqlite={"DB": {"migrations": "sql"}}, actors={"ROOM": "Room"})
    shop.code(CLASSES + answering("old")).deploy()
    before = deployed()
    shop.write({"sql/2.sql": "CREATE TABLE t (n)"})
    code = CLASSES + "export class Half { fetch() {} }" + answering("new")
    for actors, flow, cause in (
        ({"ROOM": "Room", "HALF": "Half"}, "Flow", "of an Actor; add `alarm() {} socketMessage"),
        ({"ROOM": "Room"}, "Flwo", "index.js exports no class Flwo; write `export class Flwo`"),
        ({"ROOMS": "Room"}, "Flow", "the Actors of Room are stored in shop-room"),
    ):
        assert cause in shop.code(code, actors=actors, workflows={"FLOW": flow}).refusal()
        assert deployed() == before and not shop.resources(WORKFLOW)
    for source, actors, cause in (
        (code.replace("export class Room", "class Room"), {"ROOM": "Room"}, "`export class Room`"),
        (code.replace("alarm() {}", ""), {"ROOM": "Room"}, "add `alarm() {}`"),
        (code.replace("alarm", "get start() {} alarm"), {"ROOM": "Room"}, "`start` is no method"),
        (answering("new"), None, "`tako undeploy shop --unused` then deletes"),
    ):
        assert cause in shop.code(source, actors=actors, workflows=None).refusal()
        assert deployed() == before
    assert shop.answer() == "old"


def test_a_renamed_class_is_told_how_to_keep_its_data(shop, api):
    def counter(name, more=""):
        return """export class %s {
          constructor({ storage }) { this.storage = storage; }
          async fetch() {
            await this.storage.execute("CREATE TABLE IF NOT EXISTS t (n)");
            await this.storage.execute("INSERT INTO t VALUES (1)");
            return Response.json((await this.storage.query("SELECT n FROM t")).rows.length);
          }
          alarm() {} socketMessage() {} socketClose() {} socketError() {}
        }
        export default { fetch: (r, { ROOM }) => ROOM.get(ROOM.idFromName("a")).fetch(r) };
        """ % name + more

    shop.code(counter("Room"), actors={"ROOM": "Room"}).deploy()
    assert shop.answer() == "1"
    assert "`export { NEW as Room }`" in shop.code(counter("Chat")).refusal()
    assert "A new binding starts empty" in shop.write(actors={"CHAT": "Chat"}).refusal()
    with api.unchanged():
        said = shop.write(actors={"ROOM": "Chat"}).refusal()
    assert "tako.yaml:3: the data in shop-room belongs to the class Room" in said
    assert "leave `ROOM: Room` here and write `export { Chat as Room }`" in said
    shop.code(counter("Chat", "export { Chat as Room };"), actors={"ROOM": "Room"}).deploy()
    assert shop.answer() == "2" and shop.traffic() == {"v2": 100, "v1": 0}


def test_version_numbers_only_go_up(shop, tako):
    def numbers():
        run = tako.run("deploy", "shop")
        return [*dict.fromkeys(re.findall(r"\bv\d+\b", run.stdout + run.stderr))]

    a, b = CLASSES + answering("a"), CLASSES + "export class Late extends Room {}" + answering("b")
    shop.code(a, actors={"ROOM": "Room"}).deploy()
    shop.code(b)
    assert numbers() == ["v2"]
    shop.code(a)
    assert numbers() == ["v3"]
    shop.code(answering("classless")).refusal()
    shop.code(a + "// tried").deploy("--weight", "1")
    shop.code(b, actors={"ROOM": "Room", "LATE": "Late"})
    assert numbers() == ["v5", "v6"]
    assert [*shop.resources(VERSION)] == ["shop.v1", "shop.v2", "shop.v3", "shop.v5", "shop.v6"]


def test_a_class_mistyped_in_the_first_deploy_can_be_put_right(shop, tako):
    shop.code(CLASSES + answering("plain"), actors={"ROOM": "Rom"}, workflows={"FLOW": "Flwo"})
    shop.write({"sql/1.sql": "CREATE TABLE t (n)"}, sqlite={"DB": {"migrations": "sql"}})
    assert "tako.yaml:3: index.js exports no class Rom" in shop.refusal()
    assert "tako.yaml:4: index.js exports no" in shop.write(actors={"ROOM": "Room"}).refusal()
    assert {*shop.resources()} == {"shop", "shop-db"} and not tako.json("sql", "ledger", "shop-db")
    shop.write(actors={"ROOM": "Room"}, workflows={"FLOW": "Flow"}).deploy()
    assert shop.answer() == "plain" and shop.traffic() == {"v1": 100}

    kept = shop.resources(ACTORS)["shop-room"]["uid"]
    tako.run("undeploy", "shop", "--keep-data", "--yes")
    assert "class" in shop.code(answering("plain")).refusal()
    assert shop.resources(ACTORS)["shop-room"]["uid"] == kept


def test_only_readers_see_the_classes_of_a_version(shop, api):
    shop.code(CLASSES + answering("plain")).deploy()
    worker, version = (f"/resources/{shop.resources()[name]['uid']}/classes"
                       for name in ("shop", "shop.v1"))
    assert api.user("read").ext("GET", version).ok() == {
        "actors": ["Room"], "workflows": ["Flow"],
        "methods": {"Room": ["fetch", "alarm", "socketMessage", "socketClose", "socketError"],
                    "Flow": ["run"]}}
    assert api.new_space().user("read").ext("GET", version).status == 404
    assert api.ext("GET", worker).status == 400
