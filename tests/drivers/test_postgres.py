"""PostgresDatabase, as its users and the server's administrator see it."""

import json
import random
import re

import pytest

from lib.api import unique
from lib.cli import Tako
from lib.host import run
from lib.postgres import QueryFailed
from lib.waiting import PATIENCE, together

WHO = "SELECT current_database(), current_user"


def test_tako_apply_makes_a_database_that_psql_logs_in_to(own_site, server, tmp_path):
    host, name = own_site.host, unique()
    del host.config["offerings"]
    own_site.configure(host.start().origin + "/forms/")
    tako = Tako(tmp_path / "home", host.restart())
    (tako.home / "shop.yaml").write_text(
        f"form: {host.origin}/forms/postgres-database/1.0.0\nname: shop\n"
        f"spec: {{database: '{name}'}}\nprivateInputs: {{password: {{env: PASSWORD}}}}\n")

    def apply(password, *flags):
        tako.run("apply", "-f", "shop.yaml", "--yes", *flags, env={"PASSWORD": password})
        url = host.api.resources(name="shop")[0]["output"]["url"]
        assert server.query(WHO, url.replace("@", f":{password}@")) == [[name, name]]

    apply("the-first-one")
    apply("the-second-one", "--rotate", "shop")
    with pytest.raises(QueryFailed, match="password authentication failed"):
        server.query(WHO, server.url(name, name, "the-first-one"))
    page = host.api.but(token=None).request("GET", "/forms/postgres-database/1.0.0").body.decode()
    assert len(re.findall("<h2>", page)) == 9
    tako.run("destroy", "-f", "shop.yaml", "--yes")
    assert server.query("SELECT 1 FROM pg_database WHERE datname = :'d'", d=name) == []


def test_create_rotate_and_delete(site, server, admin):
    db, new = site.database(admin, owner=unique(), connectionLimit=5), unique()
    db.create()
    assert db.query(WHO + "; CREATE TABLE kept AS SELECT 7") == [[db.name, db.owner]]
    assert db.read()["observed"] == {
        "ready": True, "databaseExists": True, "ownerExists": True, "acceptsLogins": True,
        "private": True, "connectionLimit": 5, "extensions": ["plpgsql"]}
    assert db.read()["output"] == {
        "host": "127.0.0.1", "port": server.port, "database": db.name, "user": db.owner,
        "url": f"postgres://{db.owner}@127.0.0.1:{server.port}/{db.name}"}
    assert "permission denied" in db.refusal("CREATE DATABASE more")
    assert "CREATEROLE" in db.refusal("COMMENT ON ROLE :\"o\" IS ''")

    db.update(password=new, connectionLimit=0)
    assert "password authentication failed" in db.refusal()
    assert "too many connections" in db.refusal(password=new)
    db.update(connectionLimit=-1)
    assert db.query("TABLE kept; ALTER DATABASE :\"d\" IS_TEMPLATE true", password=new) == [["7"]]

    sessions = [db.open_session(db.url(new)),
                db.open_session(db.url(new, "postgres"), "CREATE TEMP TABLE t ()")]
    db.delete()
    assert db.count() == (0, 0)
    assert all("terminating" in session.communicate(timeout=PATIENCE)[1] for session in sessions)
    assert db.owner in server.log
    for secret in (db.password, new, "SCRAM-SHA-256$", server.password + "@"):
        assert secret not in server.log + site.host.log


def test_the_first_calls_to_a_server_may_come_at_once(own_site, server):
    own_site.servers["default"]["connection"] = server.new_database()
    own_site.configure("https://forms.test.example")
    own_site.host.start()
    dbs = [own_site.database("super") for _ in range(6)]
    together(*(db.create for db in dbs))
    assert [db.count() for db in dbs] == [(1, 1)] * 6


def test_a_database_that_was_given_away_survives_the_delete(site):
    db = site.database()
    db.create()
    db.by_hand('\\connect :"d"\nREASSIGN OWNED BY :"o" TO postgres')
    db.delete()
    assert db.count() == (1, 0)


def test_tenants_cannot_enter_each_others_databases(site, admin):
    one, other = site.database(admin), site.database(admin)
    together(one.create, other.create)
    assert "permission denied for database" in one.refusal(database=other.name)


def random_text(seed):
    return "".join(random.Random(seed).choices("\"'\\$%;:/?#@=-* aAé日😀", k=14))


@pytest.mark.parametrize("text", [
    "x\"; DROP ROLE manager; --", "dbname=postgres", "current_user", "é" * 31 + "A",
    "$$ %s %I \\. \u00a0ª", *map(random_text, range(3))])
def test_names_and_passwords_stay_data(site, server, text):
    db = site.database(database=text)
    db.password = "\n" + text[::-1] + "'"
    db.create()
    assert db.query(WHO) == [[text, text]]
    assert db.read()["output"]["url"] == re.sub(":[^:]*@", "@", db.url())
    db.delete()
    assert db.count() == (0, 0)


def test_bad_wishes_change_nothing(site):
    short = site.database(database="n" * 62)
    short.create()
    for spec, password, code in [
            ({"database": "n" * 62 + "é", "owner": unique()}, "secret", "invalid_name"),
            ({"owner": "n" * 62 + "é"}, "secret", "invalid_name"),
            ({"owner": "pg_mine"}, "secret", "invalid_name"),
            ({"extensions": ["dblink"]}, "secret", "extension_not_allowed"),
            ({}, "postgres", "invalid_password"), ({"owner": "me"}, "me", "invalid_password"),
            ({}, "", "invalid_password"), ({}, "cut\0short", "invalid_password")]:
        db = site.database(**spec)
        db.password = password
        db.fails("create", code, "none")
        assert db.count() == (0, 0)
        db.delete()
    assert short.read()["observed"]["ready"] and short.count() == (1, 1)
    for spec in ({"database": "a\0b"}, {"database": "other"}, {**short.spec, "owner": "other"},
                 {**short.spec, "connectionLimit": -2}, {**short.spec, "size": 1}):
        short.api.update(short.uid, 1, spec).refused("invalid_spec")


@pytest.mark.parametrize("kind, code, count", [("DATABASE", "database_conflict", (1, 0)),
                                               ("ROLE", "owner_conflict", (0, 1))])
def test_a_foreign_namesake_survives_create_and_delete(site, admin, kind, code, count):
    db = site.database(admin)
    db.by_hand(f'CREATE {kind} :"d"')
    db.fails("create", code, "none")
    assert db.read()["output"] == {} and not db.read()["observed"]["ready"]
    db.delete()
    assert db.count() == count


def test_another_resources_pair_is_foreign(site):
    first = site.database()
    first.create()
    for spec, code in [(first.spec, "database_conflict"),
                       ({"owner": first.name}, "owner_conflict")]:
        second = site.database(**spec)
        second.fails("create", code, "none")
        second.delete()
    assert first.query(WHO) == [[first.name, first.name]]


def test_a_foreign_pair_in_the_place_of_ours_survives(site, admin):
    db = site.database(admin)
    db.create()
    db.by_hand('DROP DATABASE :"d"; DROP ROLE :"o"; CREATE ROLE :"o" LOGIN PASSWORD \'theirs\';'
               'CREATE DATABASE :"d" OWNER :"o"')
    db.fails("update", "database_conflict", "none")
    db.delete()
    assert db.query(WHO, password="theirs") == [[db.name, db.name]]


@pytest.mark.parametrize("ending", ["update", "delete"])
def test_a_half_made_pair_is_mended_on_the_same_uid(site, ending):
    db = site.database()
    site.relay.hold("CREATE DATABASE")
    op = db.create(None)
    site.relay.wait()
    db.by_hand('CREATE DATABASE :"d"')
    site.relay.cut()
    op = db.api.wait(op, "failed")
    site.relay.release()
    assert (op["error"]["code"], op["effect"]) == ("database_conflict", "partial")
    assert db.read()["observed"]["ownerExists"] and not db.read()["observed"]["databaseExists"]
    if ending == "delete":
        db.delete()
        assert db.count() == (1, 0)
    else:
        db.by_hand('DROP DATABASE :"d"')
        db.update()
        assert db.query(WHO) == [[db.name, db.name]]


def test_a_delete_leaves_what_is_not_its_own(site, server):
    db, elsewhere = site.database(), server.new_database()
    db.create()
    server.query('CREATE TABLE t (); ALTER TABLE t OWNER TO :"o"', elsewhere, o=db.owner)
    assert "drop the role" in db.fails("delete", "server_refused", "partial")
    assert db.count() == (0, 1) and "not permitted to log in" in db.refusal(database="postgres")
    server.query("DROP TABLE t", elsewhere)
    db.delete()
    assert db.count() == (0, 0)


def test_drift_shows_and_an_update_repairs_it(own_site):
    own_site.host.config["observation"] = {"intervalSeconds": 1, "perSecond": 100}
    own_site.host.start()
    drifts = [
        ('DROP DATABASE :"d" WITH (FORCE)', {"databaseExists": False, "ownerExists": True}),
        ('DROP DATABASE :"d" WITH (FORCE); DROP ROLE :"o"', {"ownerExists": False}),
        ("UPDATE pg_database SET datconnlimit = -2 WHERE datname = :'d'",  # a drop cut short
         {"databaseExists": False}),
        ('ALTER ROLE :"o" NOLOGIN', {"acceptsLogins": False}),
        ('ALTER ROLE :"o" CONNECTION LIMIT 3', {"connectionLimit": 3}),
        ('REVOKE CONNECT ON DATABASE :"d" FROM :"o"', {"acceptsLogins": False}),
        ('GRANT CONNECT ON DATABASE :"d" TO PUBLIC', {"private": False}),
        ('\\connect :"d"\nDROP EXTENSION citext', {"extensions": ["plpgsql"]})]
    dbs = [own_site.database(extensions=["citext"]) for _ in drifts]
    for db, (sql, _) in zip(dbs, drifts):
        db.create()
        db.by_hand(sql)
    for db, (_, shown) in zip(dbs, drifts):
        found = db.api.until(db.uid, lambda found: shown.items() <= found["observed"].items())
        assert not found["observed"]["ready"]
        assert bool(found["output"]) == found["observed"]["databaseExists"]
        db.update()
        assert db.read()["observed"]["ready"] and db.query("SELECT 'a'::citext = 'A'") == [["t"]]


def test_extensions_follow_the_spec(site, admin):
    db = site.database(admin, extensions=["uuid-ossp", "citext"])
    db.create()
    db.query("CREATE TABLE t (name citext, id uuid DEFAULT uuid_generate_v4());"
             "CREATE EXTENSION hstore")
    assert "depends on it" in db.fails("update", "extension_failed", "partial", extensions=[])
    assert "lacks absent" in db.fails("update", "extension_failed", "partial",
                                      extensions=["uuid-ossp", "citext", "cube", "absent"])
    assert db.read()["observed"]["extensions"] == ["citext", "hstore", "plpgsql", "uuid-ossp"]
    db.query("DROP TABLE t")
    db.update(extensions=["cube"])
    assert db.read()["observed"]["extensions"] == ["cube", "hstore", "plpgsql"]
    if admin == "limited":
        db.fails("update", "server_refused", "partial", extensions=["pageinspect"])


def test_no_extension_is_installed_among_the_owners_objects(site):
    db = site.database("super")
    db.create()
    db.query("CREATE SCHEMA tako_extensions")
    assert "controls the schema tako_extensions" in db.fails(
        "update", "extension_failed", "partial", extensions=["pageinspect"])
    db.query("DROP SCHEMA tako_extensions")
    assert "needs cube" in db.fails("update", "extension_failed", "partial",
                                    extensions=["earthdistance"])
    db.query("CREATE EXTENSION cube SCHEMA public")
    assert "controls the extension cube" in db.fails("update", "extension_failed", "partial")

    db.query("""
        DROP EXTENSION cube;
        CREATE FUNCTION public.current_database() RETURNS name LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'the owner''s code ran'; END $$;
        ALTER DATABASE :"d" SET search_path = public, pg_catalog;
        ALTER DATABASE :"d" SET role = :"o";
        ALTER DATABASE :"d" SET default_transaction_read_only = on""")
    db.update(extensions=["earthdistance", "cube", "pageinspect"])
    assert db.read()["observed"]["ready"]
    assert "permission denied" in db.refusal(
        "SET default_transaction_read_only = off; CREATE TABLE tako_extensions.t ()")


@pytest.mark.parametrize("offering, hint", [("nowhere", "no server named gone"),
                                            ("mistyped", "{server: NAME}")])
def test_an_offering_must_name_a_server(site, offering, hint):
    db = site.database(offering)
    assert hint in db.fails("create", "server_misconfigured", "none")
    db.delete()


@pytest.mark.parametrize("text, hint", [
    ("", "must hold one mapping"),
    ("formBase: http://a.example\nservers: {a: {connection: port=1}}", ":1: /formBase must be"),
    ("formBase: https://a.example\nservers:\n  a: {conection: x}", ":3: /servers/a/con"),
    ("formBase: https://a.example\nservers:\n  a:\n    connection: postgres://u:hush%zz@/d",
     ":4: /servers/a/connection must be")])
def test_a_bad_configuration_names_its_line(tmp_path, text, hint):
    (tmp_path / "bad.yaml").write_text(text)
    result = run("tako-driver-postgres", tmp_path / "bad.yaml", "describe")
    assert (result.returncode, result.stdout) == (1, "")
    assert hint in result.stderr and "hush" not in result.stderr


def test_a_configuration_as_people_save_it(tmp_path):
    (tmp_path / "saved.yaml").write_bytes(
        b"\xef\xbb\xbf# ours\r\nformBase: https://a.example/f\r\nservers:\r\n  default:\r\n"
        b"    connection: port=1\r\n    host:\r\n    extensions:\r\n")
    [form] = json.loads(run("tako-driver-postgres", tmp_path / "saved.yaml",
                            "describe").stdout)["forms"]
    assert form["url"] == "https://a.example/f/postgres-database/1.0.0"


def test_a_server_that_is_not_named_as_local_must_prove_itself(own_site, server):
    connection = server.url().replace("127.0.0.1", "db.test") + "?hostaddr=127.0.0.1"
    own_site.servers["default"]["connection"] = connection
    own_site.configure("https://forms.test.example")
    host = own_site.host.start()
    database = own_site.database("super")
    database.fails("create", "server_unreachable", "none")
    assert "does not support SSL" in host.log and "sslrootcert=FILE" in host.log

    own_site.servers["default"]["connection"] = connection + "&sslmode=disable"
    own_site.configure("https://forms.test.example")
    own_site.database("super").create()
