"""`tako deploy` and its companions, against a real Host."""

import hashlib
import json
import re
import signal
from pathlib import Path

from lib.apps import ASSETS, BUNDLE, CONSUMER, CRON, ENDPOINT, QUEUE, VERSION
from lib.cli import Tako
from lib.data import call, query
from lib.deploy import Project, answering
from lib.proxy import Proxy, is_change
from lib.waiting import eventually

STORING = """
export default {
  async fetch(request, env) {
    const value = new URL(request.url).searchParams.get("put");
    if (value) await env.CACHE.put("k", value);
    const stored = await env.CACHE?.get("k");
    return new Response(stored ? new TextDecoder().decode(stored) : "nothing");
  },
};
"""


def test_a_redeploy_keeps_the_address_and_an_unchanged_one_does_nothing(shop, api):
    first = shop.page("one").deploy()
    assert first == {"hostname": shop.site.hostname, "url": shop.site.url + "/"}
    assert shop.answer() == "one"
    with api.unchanged():
        assert shop.deploy() == first
        assert shop.tako.run("deploy", "shop").stdout == f"shop serves v1 at {first['url']}\n"
    assert shop.page("two").deploy() == first
    assert shop.answer() == "two"


def test_data_outlives_its_line_and_goes_only_after_a_question(shop, tako, api):
    shop.code(STORING, kv=["CACHE"]).deploy()
    assert shop.answer("/?put=kept") == "kept"
    assert "shop-cache is not in tako.yaml" in tako.run("deploy", shop.write(kv=None).name).stderr
    assert shop.answer() == "nothing"
    shop.write(kv=["CACHE"], buckets=["FILES"]).deploy()
    assert shop.answer() == "kept"

    with api.unchanged():
        assert "shop-cache, shop-files will be lost" in tako.error("undeploy", "shop")
        assert tako.on_terminal("undeploy", "shop", typed="n\n")[0] == 1
    tako.run("undeploy", "shop", "--keep-data", "--yes")
    assert sorted(shop.resources()) == ["shop-cache", "shop-files"]
    del shop.site
    shop.write(buckets=None).deploy()
    tako.run("undeploy", "shop", "--unused", "--yes")
    assert "shop-files" not in shop.resources() and shop.answer() == "kept"
    assert tako.on_terminal("undeploy", "shop", typed="y\n")[0] == 0
    assert shop.resources() == {}


def test_a_secrets_value_is_a_change_that_leaves_no_trace(shop, api, tako):
    shop.code("export default { fetch: (_, env) => new Response(env.KEY + env.N) };",
              secrets=["KEY", "OTHER"], vars={"N": 1})
    env = {"KEY": "hunter2-first", "OTHER": "x" * 20}
    shop.deploy(env=env)
    with api.unchanged():
        shop.write(secrets=["OTHER", "KEY"]).deploy(env=env)
        assert "tako.yaml:3: the secret KEY" in shop.refusal(env={**env, "KEY": ""})
    shop.deploy(env={**env, "KEY": "hunter2-second"})
    assert shop.answer() == "hunter2-second1"
    versions = shop.resources(VERSION)
    assert versions["shop.v1"]["spec"] == versions["shop.v2"]["spec"]
    local = "".join(path.read_text() for path in tako.home.rglob("*") if path.is_file())
    assert "hunter2" not in json.dumps(shop.resources()) + local
    tako.run("rollback", "shop")
    assert shop.answer() == "hunter2-first1"


def test_broken_code_leaves_the_old_version_serving(shop):
    shop.write({"lib/a.js": "export const a = 'good';"})
    shop.code("import { a } from './lib/a.js';\nexport default { fetch: () => new Response(a) };")
    shop.deploy()
    before = shop.resources()
    for source, cause in [("\n\nexport const a = = 1;", "SyntaxError"),
                          ("export const a = 1;\n\nthrow new Error('no luck');", "no luck")]:
        refusal = shop.write({"lib/a.js": source}).refusal()
        assert "lib/a.js:3" in refusal and cause in refusal and "shop serves v1." in refusal
        assert shop.answer() == "good"
        assert sorted(shop.resources()) == sorted(before)


def test_handlers_that_cannot_be_read_get_a_remedy(shop):
    handlers = "const h = { fetch: () => new Response('a'), scheduled() {} };\n"
    assert "Name each one" in shop.code(handlers + "export default (() => h)()").refusal()
    assert "Name each one" not in shop.code(handlers + "export default nothing()").refusal()
    shop.code(handlers + "export default { ...h }").deploy()
    assert shop.answer() == "a"


def test_migrations_run_once_and_only_for_code_that_loads(shop):
    counting = """export default { fetch: async (_, env) => new Response(
        "%s " + (await env.DB.query("SELECT group_concat(n) AS n FROM t")).rows[0].n) };"""
    shop.write({"sql/2_t.sql": "\ufeffCREATE TABLE t (n);\r\n", "sql/README.md": "notes",
                "sql/10_rows.sql": "INSERT INTO t VALUES (1);", "sql/2_t.down.sql": "DROP TABLE t"})
    shop.code(counting % "a", sqlite={"DB": {"migrations": "sql"}}).deploy()
    shop.write({"sql/11_more.sql": "INSERT INTO t VALUES (2);"}).code("export default {fetch( }")
    shop.refusal()
    assert shop.answer() == "a 1"
    shop.write({"sql/12_bad.sql": "\nINSERT INTO nowhere VALUES (3);"}).code(counting % "b")
    refusal = shop.refusal()
    assert "12_bad.sql:2" in refusal and "nowhere" in refusal
    assert shop.answer() == "a 1,2"
    shop.write({"sql/12_bad.sql": "INSERT INTO t VALUES (3);"}).deploy()
    assert shop.answer() == "b 1,2,3"
    assert sum(name.startswith("shop.db-") for name in shop.resources()) == 2
    assert "2_t.sql was applied with CRLF line endings" in shop.write(
        {"sql/2_t.sql": "CREATE TABLE t (n);\n"}).refusal()
    shop.write({"sql/2_t.sql": "CREATE TABLE t (n);\r\n", "sql/13.sql": "-- a\n"}).deploy()
    assert "with LF line endings" in shop.write({"sql/13.sql": "\ufeff-- a\r\n"}).refusal()


def test_a_migration_out_of_order_or_missing_is_refused_before_any_change(shop, api):
    shop.code(answering("a"), sqlite={"DB": {"migrations": "sql"}})
    shop.write({f"sql/{n}.sql": "" for n in (1, 3, 4)}).deploy()
    with api.unchanged():
        said = shop.write({"sql/2.sql": ""}).refusal()
        assert "tako.yaml:3: the new migration 2.sql sorts before 3.sql" in said
        assert "renumber 2.sql so that it comes after 4.sql" in said
        (shop.folder / "sql/2.sql").unlink()
        (shop.folder / "sql/4.sql").unlink()
        assert "4.sql has been applied, and is missing" in shop.refusal()


def test_a_deploy_that_fails_says_what_it_removed_again(shop, tako):
    shop.write({"sql/1.sql": "bogus;"}, sqlite={"DB": {"migrations": "sql"}})
    run = tako.run("deploy", shop.code(answering("a")).name, status=1)
    [(removed, kept)] = re.findall(r"^Removed again: (.*)\. Kept: (.*)\.$", run.stderr, re.M)
    created = {*re.findall(r"^Created (.*)\.$", run.stdout, re.M)}
    assert {*kept.split(", ")} == {*shop.resources()} == {"shop", "shop-db"}
    assert {*removed.split(", ")} == created - {"shop", "shop-db"} and "shop.v1" in created


def test_a_deploy_that_fails_leaves_the_versions_as_they_were(shop, tako):
    shop.write({"sql/1.sql": "CREATE TABLE t (n);"})
    code = 'export default { fetch: () => new Response("%s") };'
    for text in "ab":
        shop.code(code % text, sqlite={"DB": {"migrations": "sql"}}).deploy()
    tako.run("rollback", "shop")
    assert "2.sql" in shop.write({"sql/2.sql": "bogus;"}).code(code % "c").refusal()
    assert shop.traffic() == {"v2": 0, "v1": 100}


def test_old_versions_and_their_files_are_pruned(shop, tako):
    for number in range(1, 8):
        shop.page(f"page {number}").deploy()
    assert shop.traffic() == {"v7": 100, "v6": 0, "v5": 0, "v4": 0, "v3": 0}
    assert len(shop.resources(ASSETS)) == 5
    tako.run("rollback", "shop", "--to", "v3")
    assert shop.answer() == "page 3"
    assert "no Version before" in tako.error("rollback", "shop")
    assert "no Version v2" in tako.error("rollback", "shop", "--to", "v2")


def test_trials_and_rollbacks(shop, tako, api):
    shop.page("stable").deploy("--weight", "10")
    shop.page("trial").deploy("--weight", "12.5%")
    assert shop.traffic() == {"v2": 12.5, "v1": 87.5}
    shop.deploy("--weight", "50")
    assert {shop.answer() for _ in range(40)} == {"stable", "trial"}
    assert tako.json("rollback", "./shop")["hostname"] == shop.site.hostname
    assert shop.traffic() == {"v2": 0, "v1": 100}
    shop.code("export default {fetch( }").refusal()
    assert shop.traffic() == {"v2": 0, "v1": 100}
    shop.page("mended", main=None).deploy()
    assert shop.traffic() == {"v3": 100, "v1": 0}
    tako.run("rollback", "shop")
    assert shop.answer() == "stable"
    with api.unchanged():
        for weight in ["0", "101", "-5", "1e1", "0.001", "ten", ""]:
            assert "--weight" in shop.refusal("--weight", weight)


def test_of_two_deploys_at_once_the_later_changes_nothing(shop, shared_host, api, tmp_path):
    rival = Project(Tako(tmp_path / "rival", shared_host, space=api.space), api)

    def overtake(request, forward):
        rival.page("rival").deploy()
        return forward(request)

    shop.page("first").deploy()
    with Proxy(shared_host, tmp_path) as proxy:
        proxy.use(overtake, when=is_change, times=1)
        shop.tako = Tako(shop.tako.home, proxy, space=api.space)
        assert "someone else changed it" in shop.page("mine").refusal()
        assert shop.answer() == "rival" and len(shop.resources(ASSETS)) == 2
        shop.deploy()
    assert shop.answer() == "mine"


def test_two_apps_never_take_each_others_resources(shop, tako, api):
    Project(tako, api, "shop-eu").code(answering("eu"), kv=["CACHE"]).deploy()
    theirs = shop.resources()
    shop.code("export default { fetch: (request, env) => env.OTHER.fetch(request) };",
              services={"OTHER": "shop-eu"}, kv=["EU"])
    with api.unchanged():
        refusal = shop.refusal()
        assert "tako.yaml:4: shop-eu" in refusal and "tako delete" not in refusal
    shop.write(kv=["EU_CACHE"]).deploy()
    assert shop.answer() == "eu"
    with api.unchanged():
        assert "shop.v1 refers to shop-eu" in tako.error("undeploy", "shop-eu", "--yes")
    tako.run("undeploy", "shop", "--yes")
    assert shop.resources() == theirs


def test_attachments_follow_the_handlers_in_both_directions(shop, tako, api):
    attached = {"crons": ["0 0 1 1 *"],
                "queues": {"JOBS": {"consume": {"deadLetterQueue": "DEAD"}}, "DEAD": None}}

    def counts():
        return [len(shop.resources(form)) for form in (CRON, CONSUMER, ENDPOINT)]

    def attachments():
        return {*shop.resources(CONSUMER),
                *(cron["spec"]["cron"] for cron in shop.resources(CRON).values())}

    shop.code(answering("plain")).deploy()
    shop.code(answering("busy", "scheduled() {}, queue() {}"), **attached)
    with api.unchanged():
        assert "tako.yaml:3" in shop.write(crons=["61 * * * *"]).refusal()
        assert "tako.yaml:3" in shop.refusal("--weight", "10")
    shop.write(**attached).deploy()
    assert counts() == [1, 1, 1]
    consumer = shop.resources(CONSUMER)["shop.jobs-consumer"]["spec"]
    tako.run("rollback", "shop")
    assert counts() == [0, 0, 1]
    tako.run("rollback", "shop", "--to", "v2")
    assert counts() == [1, 1, 1] and attachments() == {"0 0 1 1 *", "shop.jobs-consumer"}
    assert shop.resources(CONSUMER)["shop.jobs-consumer"]["spec"] == consumer
    with api.unchanged():
        shop.write(queues=dict(reversed(attached["queues"].items()))).deploy()
        assert "tako's own" in shop.write(vars={"tako.attachments": 1}).refusal()
    shop.write(crons=["0 0 2 1 *"], queues={"JOBS": None, "DEAD": {"consume": True}}, vars=None)
    shop.deploy()
    assert attachments() == {"0 0 2 1 *", "shop.dead-consumer"}
    tako.run("rollback", "shop")
    assert attachments() == {"0 0 1 1 *", "shop.jobs-consumer"}

    shop.code("export default { scheduled() {} };", queues=None)
    assert "Give up the address" in shop.refusal()
    assert shop.deploy("--yes") == {"hostname": None, "url": None}
    assert counts() == [1, 0, 0] and "shop-jobs" in shop.resources()
    shop.code(answering("plain"), crons=None).deploy()
    assert counts() == [0, 0, 1]


def test_attachments_and_settings_wait_for_all_the_traffic(shop, tako, api):
    def settings():
        return {name: (resource["uid"], resource["spec"])
                for name, resource in shop.resources().items()
                if resource["form"] in (CRON, CONSUMER, ENDPOINT, QUEUE)}

    both = "scheduled() {}, queue() {}"
    shop.code(answering("old", both), crons=["0 0 1 1 *"], queues={"JOBS": {"consume": True}})
    shop.deploy()
    before = settings()
    defaults = before["shop.jobs-consumer"][1]
    assert (defaults["maxRetries"], defaults["retryDelaySeconds"]) == (100, 60)
    shop.write(crons=None, queues=["JOBS"])
    with api.unchanged():
        for code in (answering("new"), f"export default {{ {both} }}"):
            assert "stays while the traffic is split" in shop.code(code).refusal("--weight", "1")
    said = tako.run("deploy", shop.code(answering("new", both)).name, "--weight", "1").stderr
    assert "shop.jobs-consumer waits" in said and settings() == before
    shop.write(crons=["0 0 2 1 *"],
               queues={"JOBS": {"deliveryDelaySeconds": 5, "consume": {"maxRetries": 0}}})
    shop.deploy("--weight", "99")
    assert settings() == before
    shop.deploy()
    assert [cron["spec"]["cron"] for cron in shop.resources(CRON).values()] == ["0 0 2 1 *"]
    assert settings()["shop.jobs-consumer"][1]["maxRetries"] == 0
    assert settings()["shop-jobs"][1]["deliveryDelaySeconds"] == 5


def test_a_shorter_retention_takes_consent_and_a_deploy_that_succeeds(shop, api, shared_host):
    def retention():
        return shop.resources()["shop-jobs"]["spec"]["messageRetentionSeconds"]

    shop.code(answering("old"), queues=["JOBS"]).deploy()
    queue = shop.resources()["shop-jobs"]
    [sent] = call(api, queue, "sendBatch", b"a", messages=[{"length": 1}]).ok()["result"]
    query(shared_host, f"UPDATE messages SET accepted = accepted - 7200000 WHERE id = '{sent}'")
    shop.write(queues={"JOBS": {"messageRetentionSeconds": 86400}}).deploy()
    shop.write(queues={"JOBS": {"messageRetentionSeconds": 60}})
    with api.unchanged():
        assert "shop-jobs has messages older than" in shop.refusal()
    assert "SyntaxError" in shop.code(answering("new") + "= =").refusal("--yes")
    shop.code("export class Flow { run() {} }" + answering("new"), workflows={"FLOW": "Flow"})
    shop.write({"sql/1.sql": "not SQL"}, sqlite={"DB": {"migrations": "sql"}})
    assert "1.sql" in shop.refusal("--yes")
    assert retention() == 86400 and call(api, queue, "status").ok()["result"]["ready"] == 1
    shop.write(sqlite=None).deploy("--yes")
    assert retention() == 60


def test_a_message_that_is_out_of_retries_is_kept_by_default(shop, tako):
    def held(queue):
        return [message["body"] for message in tako.json("queue", "peek", queue)]

    shop.code("""export default {
      fetch: (_, env) => Response.json(Object.keys(env)),
      async queue(batch, env) {
        if (batch.queue === "shop-jobs") throw new Error("no");
        await env.SEEN.send(batch.messages[0].body);
      } };""", queues={"JOBS": {"consume": {"maxRetries": 0}}}).deploy()
    assert "DEAD" not in shop.answer()
    tako.run("queue", "send", "shop-jobs", "precious")
    eventually(lambda: held("shop-jobs_dead") == ["precious"])
    tako.run("undeploy", "shop", "--unused", "--yes")
    assert "Nothing has changed" in tako.run("deploy", "shop").stderr
    assert "shop-jobs_dead, which is no queue" in shop.write(kv=["jobs_dead"]).refusal()

    shop.write(kv=None, queues={"JOBS": {"consume": {"deadLetterQueue": False}}}).deploy()
    assert "deadLetterQueue" not in shop.resources()["shop.jobs-consumer"]["spec"]
    tako.run("rollback", "shop")
    assert "deadLetterQueue" in shop.resources()["shop.jobs-consumer"]["spec"]

    shop.write(queues={"JOBS": {"consume": True}, "JOBS_DEAD": {"consume": True}, "SEEN": None})
    shop.deploy()
    eventually(lambda: held("shop-seen") == ["precious"])


def test_dead_letters_are_replayed_as_the_manual_says(shop, tako):
    manual = (Path(__file__).parents[2] / "docs/apps.md").read_text()
    [replay] = re.findall(r"```js\n(if \(batch.queue.*?)```", manual, re.S)
    queues = {"JOBS": {"consume": {"maxRetries": 0}}}
    shop.code("export default { queue() { throw new Error(); } };", queues=queues).deploy()
    tako.run("queue", "send", "shop-jobs", "again")
    eventually(lambda: tako.json("queue", "peek", "shop-jobs_dead"))
    shop.code("export default { queue(batch, env) { %s console.log(batch.queue, 'got',"
              " new TextDecoder().decode(batch.messages[0].body)); } };" % replay,
              queues={**queues, "JOBS_DEAD": {"consume": True}}).deploy()
    eventually(lambda: "shop-jobs got again" in tako.run("logs", "shop").stdout)
    assert "shop-jobs_dead_dead" in shop.resources(QUEUE)


def test_data_is_called_unused_only_once_no_version_serves_with_it(shop, tako):
    shop.code(answering("a", "queue() {}"), kv="K", queues={"J": {"consume": True}}).deploy()
    shop.write(kv=None, queues={"J": {"consume": {"deadLetterQueue": False}}})
    said = tako.run("deploy", "shop", "--weight", "50").stderr
    assert said.count("still uses it") == 2 and "--unused" not in said
    assert tako.run("deploy", "shop").stderr.count("--unused` deletes it") == 2


def test_default_retries_fit_the_retention(shop, tako, api):
    def queue(retention, delay=0, **consume):
        return shop.write(queues={"J": {"messageRetentionSeconds": retention,
                                        "deliveryDelaySeconds": delay, "consume": consume}})

    def retries():
        spec = shop.resources()["shop.j-consumer"]["spec"]
        return spec["maxRetries"], spec["retryDelaySeconds"]

    shop.code(answering("a", "queue() {}"))
    queue(12000).deploy()
    assert retries() == (100, 60)
    queue(60)
    assert "J gets maxRetries 10 and retryDelaySeconds 3" in tako.run("deploy", "shop").stderr
    for retention, given, chosen in [
        (3600, {}, (30, 60)),
        (3600, {"delay": 3500}, (10, 5)),
        (60, {"maxBatchTimeoutSeconds": 10}, (2, 1)),
        (60, {"maxRetries": 2}, (2, 15)),
        (60, {"retryDelaySeconds": 7}, (4, 7)),
        (60, {"maxRetries": 1, "retryDelaySeconds": 59}, (1, 59)),
        (60, {"maxRetries": 9, "retryDelaySeconds": 60}, (9, 60)),
    ]:
        queue(retention, **given).deploy()
        assert retries() == chosen, given
    with api.unchanged():
        for given, cause in [
            ({"delay": 60}, "would expire undelivered: deliveryDelaySeconds is 60"),
            ({"maxRetries": 2**53 - 1, "retryDelaySeconds": 2**53 - 1}, "/spec/"),
        ]:
            refusal = queue(60, **given).refusal()
            assert "tako.yaml:3" in refusal and cause in refusal


def test_a_cycle_of_dead_letters_is_refused_before_any_change(shop, api):
    def chain(**dead):
        return shop.write(queues={name: {"consume": {"deadLetterQueue": to} if to else True}
                                  for name, to in dead.items()})

    shop.code(answering("a", "queue() {}"))
    with api.unchanged():
        for dead, cycle in [({"A": "A"}, "shop-a -> shop-a;"),
                            ({"A": "B", "B": "A"}, "shop-a -> shop-b -> shop-a;"),
                            ({"A": "B", "B": "C", "C": "B"}, "shop-b -> shop-c -> shop-b;")]:
            refusal = chain(**dead).refusal()
            assert "tako.yaml:3" in refusal and cycle in refusal
    chain(A="B", B=None).deploy()
    chain(A=None, B="A").deploy()
    assert "deadLetterQueue" in shop.resources()["shop.b-consumer"]["spec"]


def test_imports_come_along_after_the_build(shop):
    main = """
        // import "./commented.js";
        import text from "../shared/text.txt";
        import bytes from "/shared/data.bin";
        export * from "./cycle.js";
        const app = { async fetch() { return new Response(`${text} ${bytes.byteLength} ${
          (await import("./late.js")).default} import "./no.js"`); } };
        export default Object.freeze(app);"""
    shop.write({"src/main.js": main, "src/cycle.js": "import './index.js';",
                "src/late.js": "export default 'late';", "src/unused.js": "",
                "shared/text.txt": "text", "shared/data.bin": b"\xff\0"},
               build="echo building && cp src/main.js src/index.js", main="./src/index.js").deploy()
    assert shop.answer() == 'text 2 late import "./no.js"'
    [bundle] = shop.resources(BUNDLE).values()
    assert [file["path"] for file in bundle["observed"]["files"]] == [
        "src/index.js", "shared/text.txt", "shared/data.bin", "src/cycle.js", "src/late.js"]


def test_only_public_files_are_published(shop):
    hidden = [".env", ".git/config", "a/.secret/x", "a/.DS_Store", ".well-known/.key"]
    public = {"index.html": "text/html", ".well-known/security.txt": "text/plain",
              "a/café 1.PNG": "image/png", "a/b.js": "text/javascript",
              "a/none": "application/octet-stream"}
    shop.write({f"web/{path}": path for path in [*hidden, *public]} | {"web/sql/1.sql": ""})
    (shop.folder / "web/again.html").symlink_to("index.html")
    shop.code(answering("code"), assets="web", sqlite={"DB": {"migrations": "web/sql"}}).deploy()
    [bundle] = shop.resources(ASSETS).values()
    assert {file["path"]: file["mediaType"] for file in bundle["observed"]["files"]} == {
        **public, "again.html": "text/html"}
    assert shop.answer("/a/caf%C3%A9%201.PNG") == "a/café 1.PNG"
    assert shop.answer("/.env") == "code"


def test_an_assets_folder_that_holds_main_is_refused(shop, tako, api):
    def deploy(**config):
        said = tako.run("deploy", shop.write(**config).name).stderr
        bundle = list(shop.resources(ASSETS).values())[-1]
        return {file["path"] for file in bundle["observed"]["files"]}, said

    shop.write({"index.html": "page", "node_modules/a/a.js": ""})
    paths, said = deploy(assets=".")
    assert paths == {"index.html"} and "node_modules is not published" in said

    shop.write({"web-src/main.js": "import '../web/both.js';" + answering("code"),
                "web/both.js": "", "web/page.js": ""}, main="web-src/main.js")
    (shop.folder / "link").symlink_to("web-src")
    with api.unchanged():
        for folder in (".", "../shop/", "..", "web-src", "link"):
            refusal = shop.write(assets=folder).refusal()
            assert "tako.yaml:2: the assets folder holds the Worker's web-src/main.js" in refusal
    paths, said = deploy(assets="web")
    assert paths == {"both.js", "page.js"} and "not published" not in said


def test_logs(shop, tako):
    shop.code("""export default { fetch(request) {
        console.warn("at " + new URL(request.url).pathname + "\\nmore \\x1b[2J");
        return new Response("ok"); } };""").deploy()
    follower = tako.start("logs", "shop", "-f")
    try:
        for path in ["/first", "/second"]:
            shop.answer(path)
            assert follower.stdout.readline().endswith(f" v1 warn  at {path}\n")
            assert follower.stdout.readline().startswith("    more \\")
        follower.send_signal(signal.SIGINT)
        assert follower.communicate() == ("", "") and follower.returncode == 0
    finally:
        follower.kill()
    assert [entry["message"][:6] for entry in tako.json("logs", "shop")] == ["at /fi", "at /se"]
    assert "no app other" in tako.error("logs", "other")


def test_logs_leave_out_the_runtimes_own_places(shop, tako):
    shop.code("""export default { async fetch(request, env) {
        if (request.url.endsWith("/hang")) await new Promise(() => {});
        if (request.url.endsWith("/stream"))
          return new Response(new ReadableStream({pull: (c) => c.error(new Error("a.h: no"))}));
        console.log("mine.c++:1: at tako:x");
        await env.CACHE.get("k", 1, 2); } };""", kv=["CACHE"]).deploy()
    shop.site.fetch("/")
    shop.site.fetch("/hang")
    eventually(lambda: "had hung" in tako.run("logs", "shop").stdout)
    mine, thrown, hung = [entry["message"] for entry in tako.json("logs", "shop")][:3]
    assert mine == "mine.c++:1: at tako:x"
    assert thrown.splitlines()[1:] == ["    at Object.fetch (index.js:6:25)"]
    assert hung.startswith("Uncaught exception: Error: The Workers runtime canceled")
    shop.site.fetch("/stream")
    eventually(lambda: "Uncaught exception: Error: a.h: no" in tako.run("logs", "shop").stdout)


def test_a_tako_yml_gets_a_hint(shop):
    (shop.page("one").folder / "tako.yaml").rename(shop.folder / "tako.yml")
    assert "rename shop/tako.yml to tako.yaml" in shop.refusal()


def test_init_describes_a_site_and_overwrites_nothing(tako, api):
    blog = Project(tako, api, "My Blog!").page("mine")
    (blog.folder / "tako.yaml").unlink()
    assert tako.json("init", "My Blog!/") == {"name": "my-blog", "assets": "public"}
    assert "exists already" in tako.error("init", "My Blog!")
    blog.deploy()
    assert Project(tako, api, "my-blog").answer() == "mine"


def test_a_manifest_names_a_folder(shop, tako, api):
    manifest = """
    - {form: StaticAssetBundle@0.2.0, name: files, spec: {artifact: {folder: public}}}
    - {form: WorkerBundle@0.2.0, name: code, spec: {artifact: {folder: js, entrypoint: a.js}}}"""
    shop.write({"m.yaml": manifest, "public/a.css": "b{}", "js/a.js": answering("a")})
    digest = hashlib.sha256(b"b{}").hexdigest()
    tako.run("plan", "-f", "shop/m.yaml", status=2)
    assert api.ext("POST", f"/spaces/{api.space}/artifacts", {"digests": [digest]}).ok()["missing"]
    tako.run("apply", "-f", "shop/m.yaml")
    assert shop.resources()["files"]["observed"]["files"] == [
        {"path": "a.css", "sha256": digest, "mediaType": "text/css", "byteSize": 3}]
    assert shop.resources()["code"]["observed"]["entrypoint"] == "a.js"
    tako.run("plan", "-f", "shop/m.yaml")
    shop.write({"js/b.js": ""})
    assert "another name" in tako.error("apply", "-f", "shop/m.yaml")
    (shop.folder / "public").rename(shop.folder / "moved")
    assert "m.yaml:2: files: cannot read the folder" in tako.error("plan", "-f", "shop/m.yaml")
    tako.run("destroy", "-f", "shop/m.yaml", "--yes")
    assert shop.resources() == {}
