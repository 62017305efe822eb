"""What people really put in an app's folder: it works, or is refused with its place and cause."""

import os

import pytest

from lib.backup import backup
from lib.cli import Tako
from lib.deploy import answering
from lib.proxy import Proxy

CODE = "name: shop\nmain: index.js\n"
SITE = "name: shop\nassets: public\n"


@pytest.fixture
def shop(shop):
    return shop.page("page").code(answering("code"))


def test_a_file_as_people_save_it_is_no_change(shop, api):
    clean = SITE + "main: index.js\nkv: [A, B]\nsqlite: {DB: {}}\nvars: {N: no}\n"
    shop.write({"tako.yaml": clean}).deploy()
    with api.unchanged():
        for text in ["\ufeff" + clean.replace("\n", "\r\n"),
                     f"# mine\n---\n{clean}\nbuckets:\ncrons: []\n\n---\n",
                     "vars:\n  N: 'no'  \nsqlite:\n  DB:\n    migrations:\nkv:\n- B\n- A\n"
                     "main: ./index.js\nassets: {directory: ./public/}\nname: shop",
                     clean.replace("{DB: {}}", "DB").replace(": public", ": ../shop/public")]:
            shop.write({"tako.yaml": text}).deploy()
        shop.tako.run("deploy", "shop/tako.yaml")


def test_a_blank_key_is_absent_at_any_depth_but_in_vars(shop, api):
    start = CODE + "vars: {A: , B: {c: }}\n"
    shop.code(answering("a", "queue() {}"))
    shop.write({"tako.yaml": start + "queues: {J: {consume: {maxRetries: 0}}, K: {}}"}).deploy()
    given = shop.resources()["shop.v1"]["spec"]["vars"]
    assert (given["A"], given["B"]) == (None, {"c": None})
    with api.unchanged():
        shop.write({"tako.yaml": start + "services: {S: }\nactors: {R: }\nworkflows: {W: }\n"
                    "queues: {J: {consume: {maxRetries: 0, deadLetterQueue: , maxBatchSize: }},"
                    " K: }"}).deploy()


def test_a_bad_tako_yaml_is_refused_with_its_line(shop, api):
    with api.unchanged():
        for text, cause in [
            ("", "tako.yaml is empty"),
            ("name: shop\n", "tako.yaml:1: an app needs `main`"),
            ("main: index.js\nname: My.Shop\n", "tako.yaml:2: name must be"),
            (CODE + "---\n" + CODE, "tako.yaml:4: a second document"),
            (CODE + "bucket: [A]\n", "tako.yaml:3: /bucket "),
            (CODE + "crons: [*/5 * * * *]\n", "needs quotes"),
            (CODE + "crons:\n- * * * * *\n", "needs quotes"),
            (CODE + "kv: [my-cache]\n", 'tako.yaml:3: kv: "my-cache" must be'),
            (CODE + "kv: [A]\nbuckets: [A]\n", "tako.yaml:4: env.A is in both kv and buckets"),
            (CODE + "kv: [A]\nbuckets: [a]\n", "tako.yaml:4: A and a would both be stored"),
            (CODE + "secrets: [KEY=hunter2]\n", "tako.yaml:3: /secrets/0 must"),
            (CODE + "vars:\n  A: 1\n  b c: 2\n", "tako.yaml:5: "),
            (CODE + "services: {A: auth}\n", "tako.yaml:3: there is no app auth"),
            (CODE + "sqlite: {DB: {migrations: public}}\n", "shop/public holds no .sql file"),
            (CODE + "crons: ['* * * * *']\n", "tako.yaml:3: this needs a `scheduled` handler"),
            (CODE + "domains:\n- https://a.example.org/\n",
             'tako.yaml:4: domains: "https://a.example.org/" must be'),
            (CODE + "build: exit 3\n", "tako.yaml:3: the build ended with status 3"),
            (CODE + 'build: "true\\0"\n', "NUL"),
            (SITE + "kv: [A]\n", "tako.yaml:3: kv is for code"),
            ("name: shop\nassets: index.js\n", "tako.yaml:2: cannot read the folder shop/index.js"),
            ("name: shop\nmain: index.ts\n", "tako.yaml:2: main must be a .js"),
            ("name: shop\nmain: gone.js\n", "tako.yaml:2: shop/gone.js does not exist"),
            ("name: shop\nmain: ../x.js\n", "tako.yaml:2: main must be a path within"),
        ]:
            refusal = shop.write({"tako.yaml": text}).refusal()
            assert cause in refusal and "hunter2" not in refusal, text
        assert "tako init" in shop.tako.error("deploy")
        shop.code(answering("a", "scheduled() {}"), crons=["61 * * * *"])
        assert 'tako.yaml:4: crons: "61 * * * *": ' in shop.refusal()


def test_bad_code_is_refused_with_its_line(shop, api):
    shop.write({"data.json": "{}", "lib.js": ""})
    with api.unchanged():
        for source, cause in [
            ("\nimport { Hono } from 'hono';", ':2:22: "hono" is no path'),
            ("import '../outside.js';", ':1:8: "../outside.js" is no path'),
            ("\r\n\r\nexport * from './lib';", ':3:15: "./lib" does not exist'),
            ("import data from './data.json';", ':1:18: "./data.json" is of a kind'),
            ("\nexport default { fetc() {} };", ":2:1: the default export has no `fetch`"),
            (b"\n// caf\xe9", ":2:7: this is not UTF-8"),
        ]:
            assert "shop/index.js" + cause in shop.code(source).refusal()


def test_what_cannot_be_published_is_refused_by_name(shop, api):
    shop.write({".env": "KEY=1", "public/.git/config": ""})
    odd = shop.folder / "public/odd"
    with api.unchanged():
        for target, cause in [("../.env", "leads out of the folder"),
                              (shop.tako.home.parent, "leads out of the folder"),
                              (".git/config", "leads to a name that starts with a dot"),
                              (".git", "leads to a name that starts with a dot"),
                              (".", "is a symbolic link to a folder that holds it"),
                              ("nowhere", "No such file")]:
            odd.symlink_to(target)
            refusal = shop.refusal()
            assert "shop/public/odd" in refusal and cause in refusal
            odd.unlink()
        os.mkfifo(odd)
        assert "odd is not a regular file" in shop.refusal()
        odd.unlink()
        odd.touch()
        os.truncate(odd, (16 << 20) + 1)
        assert "public/odd" in shop.refusal()
        odd.unlink()
        assert "a#b has a name that no artifact" in shop.write({"public/a#b": ""}).refusal()
        shop.write({f"many/{n}": "" for n in range(513)}, assets="many")
        assert "more than 512 files" in shop.refusal()


def test_a_secret_among_the_assets_is_refused(shop, api, shared_host):
    key = (shared_host.data / "tls/server.pem").read_text()
    with api.unchanged():
        for name, content, cause in [("data/tls/server.pem", key, "a private key"),
                                     ("a/token.txt", shared_host.token + "\r\n", "a Host's token"),
                                     ("contexts.json", f'["{shared_host.token}"]', "the CLI's"),
                                     ("prod.env", "A=1", "a file of settings"),
                                     ("a/b.auto.tfvars", 'a = "1"', "a file of settings"),
                                     ("terraform.tfstate", "{}", "a Terraform state"),
                                     ("a/terraform.tfstate.backup", "{}", "a Terraform state")]:
            assert f"public/{name} is {cause}" in shop.write({f"public/{name}": content}).refusal()
            (shop.folder / "public" / name).unlink()
        file = backup(shared_host, shop.folder / "public/b")
        assert "public/b is a Host's backup" in shop.refusal()
        file.unlink()
    shop.write({"public/ca.pem": (shared_host.data / "ca.pem").read_text(), "public/empty": "",
                "public/sky.env": "\x86\0", "public/contexts.json": "{}",
                "public/guide.html": "<pre>\n" + key}).deploy()


def test_a_migration_that_would_undo_itself_is_refused(shop, api):
    def migration(rest):
        return shop.write({"sql/1.sql": "CREATE TABLE t (a);\n" + rest},
                          sqlite={"DB": {"migrations": "sql"}})

    shop.code(answering("a"))
    with api.unchanged():
        for mark in ["-- +goose Down", "-- migrate:down transaction:false", " -- +migrate Down\r",
                     "-- Down", "-- !Downs", "---- create above / drop below ----", "-- //@UNDO",
                     "-- Down migration", "-- Migration Down", "/* Down */ ", "-- ==== DOWN ====",
                     "-- DOWN (rollback)", "-- down: drop the table", "-- @down", "-- Rollback",
                     "-- Revert", "-- To roll back:", "-- +micrate Down"]:
            refusal = migration(f"{mark}\n\n-- why\nDROP TABLE t;").refusal()
            assert "sql/1.sql:2 starts a section that undoes" in refusal
    migration("-- Downloads\nCREATE TABLE votes (\n -- up\n up,\n -- down\n down);\n"
              "-- Rollback:\n-- DROP TABLE votes;\nALTER TABLE t ADD b;\n"
              "-- Revert the last change\nALTER TABLE t DROP b;\n-- Undo\nCREATE TABLE undo (a);\n"
              "-- migrate:down\n\r\n-- nothing\n")
    shop.write({"sql/1_down.sql": "DROP TABLE t;", "sql/2-up.sql": "-- Revert\nDROP TABLE undo;",
                "sql/2-rollback.sql": "DROP TABLE t;",
                "sql/3_mark_down.sql": "CREATE TABLE marked (a);"}).deploy()
    tables = shop.tako.json("sql", "schema", "shop-db")
    assert [table["name"] for table in tables] == ["t", "votes", "marked"]


def test_migrations_run_by_version_and_without_those_for_going_back(shop, api):
    forward = ["1_a.sql", "02_b.sql", "2.1_c.sql", "2.10_d.sql", "3.do.e.sql", "4_up_f.sql",
               "5_revert_the_f.sql", "6_rollback.sql", "0100_drop_down_menu.sql", "V1__g.sql",
               "V1_1__h.sql", "V1.2__i.sql", "V10__j.sql", "deploy/k.sql", "up/1.sql"]
    back = ["1_a.undo.sql", "3.undo.e.sql", "4_f.dn.sql", "up/rollback.sql", "U1__g.sql",
            "U1.2__i.sql", "revert/k.sql", "down/1.sql", "Rollback/1_a.sql"]
    shop.code(answering("a"))
    shop.write({f"sql/{name}": "SELECT 1;" for name in forward + back},
               sqlite={"DB": {"migrations": "sql"}})
    with api.unchanged():
        for name in ["1_rollback.sql", "V1.2__undo.sql", "1_revert_a.sql", "4_drop_f_down.sql"]:
            refusal = shop.write({f"sql/{name}": "SELECT 1;"}).refusal()
            assert f"sql/{name} may undo the other file" in refusal
            (shop.folder / "sql" / name).unlink()
    shop.deploy()
    assert [entry["path"] for entry in shop.tako.json("sql", "ledger", "shop-db")] == forward


def test_a_manifest_publishes_neither_itself_nor_its_secrets(tako, api):
    folder = tako.home / "site"
    folder.mkdir()
    for name, content in {
        "index.html": "hello", "key.txt": "correct horse", "main.js": answering("a"),
        "site.yaml": "{form: StaticAssetBundle@0.2.0, name: site, spec: {artifact: {folder: .}}}",
        "worker.yaml": """
- {form: ModuleWorker@0.3.0, name: worker}
- {form: WorkerBundle@0.2.0, name: code, spec: {artifact: {folder: ., entrypoint: main.js}}}
- form: WorkerVersion@0.5.0
  name: version
  spec: {worker: {resourceName: worker}, bundle: {resourceName: code}, handlers: [fetch],
         requiredSensitiveVars: [KEY]}
  privateInputs: {KEY: {file: key.txt}}""",
    }.items():
        (folder / name).write_text(content)
    tako.json("apply", "-f", "site")
    for name in ("site", "code"):
        held = tako.json("get", name)["observed"]["files"]
        assert [file["path"] for file in held] == ["index.html", "main.js"]


def test_only_missing_files_are_sent(shop, shared_host, api, tmp_path):
    with Proxy(shared_host, tmp_path) as proxy:
        shop.tako = Tako(shop.tako.home, proxy, space=api.space)

        def sent():
            proxy.requests.clear()
            shop.deploy()
            return sorted(request.body for request in proxy.requests
                          if "/artifacts/" in request.path and not request.body.startswith(b"{"))

        shop.write({"public/e": "", **{f"public/{n}.txt": str(n % 12) for n in range(20)}},
                   main=None)
        assert sent() == sorted([b"", b"page", *(b"%d" % n for n in range(12))])
        shop.write({"public/1.txt": "new", "public/copy.txt": "2"})
        assert sent() == [b"new"]
        assert (shop.answer("/1.txt"), shop.answer("/copy.txt")) == ("new", "2")
