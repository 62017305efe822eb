"""TLS between a node and PostgreSQL. By hostaddr, db.test is the tests' server on loopback."""

import pytest

from lib.api import unique
from lib.cluster import Cluster
from lib.database import Database
from lib.postgres import Postgres, self_signed
from lib.target import WIDGET

ADVICE = "name its CA with sslrootcert=FILE, or choose another sslmode"


@pytest.fixture(scope="module")
def secure():
    server = Postgres()
    certificate = server.use_tls("db.test")
    with server:
        yield server, certificate


def named(url, host="db.test"):
    return f"{url.replace('127.0.0.1', host)}?hostaddr=127.0.0.1"


def test_a_named_server_is_verified_and_any_other_is_refused(secure, tmp_path):
    server, own = secure
    other = self_signed(tmp_path / "other.pem", "db.test")
    with Cluster(tmp_path, Database(server), lease=600) as cluster:
        node, database = cluster.add(), cluster.database
        node.env["HOME"] = str(tmp_path)
        for node.store, cause in [
                (named(database.url), "root.crt"),
                (f"{named(database.url)}&sslrootcert={other}", "certificate verify failed"),
                (f"{named(database.url, 'other.test')}&sslrootcert={own}", "does not match"),
                (named(Database().url), "does not support SSL")]:
            refusal = node.refusal()
            assert cause in refusal and ADVICE in refusal
        node.store = f"{database.url}?sslmode=verify-full&sslrootcert={own}"
        refusal = node.refusal()
        assert "does not match" in refusal and ADVICE not in refusal

        # The password is in a file here, as under the service.
        passwords = tmp_path / "pgpass"
        passwords.write_text(f"*:*:*:postgres:{server.password}\n")
        passwords.chmod(0o600)
        node.store = (named(database.url).replace(f":{server.password}", "")
                      + f"&sslrootcert={own}&passfile={passwords}")
        api = node.start().api
        # A page of these takes many TLS records.
        entries = [api.entry(unique() * 100) for _ in range(20)]
        assert api.resources() == entries
        assert database.query("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity"
                              " USING (pid) WHERE datname = current_database()"
                              " AND application_name = 'takod'") == [["t"]]


def test_an_sslmode_is_obeyed_wherever_it_is_chosen(secure, new_host, tmp_path):
    database = Database(secure[0])
    services = tmp_path / "services"
    services.write_text("[loose]\nsslmode=require\n[named]\nhost=db.test\n")
    host = new_host(database=database, start=False)
    env = {"HOME": str(tmp_path), "PGSERVICEFILE": str(services)}
    for suffix, more in [("&sslmode=prefer", {}), ("", {"PGSSLMODE": "prefer"}),
                         ("&service=loose", {})]:
        host.store, host.env = named(database.url) + suffix, {**env, **more}
        host.start().stop()
    host.store, host.env = named(database.url, "") + "&service=named", env
    assert ADVICE in host.refusal()


def test_pgpassword_serves_the_store_and_no_driver(secure, new_host, target):
    database = Database(secure[0])
    role, password = "r" + unique().replace("-", ""), "a&b=c @/%"
    database.query("CREATE ROLE :role LOGIN SUPERUSER PASSWORD :'password'", role=role,
                   password=password)
    host = new_host({"drivers": [target.driver()]}, database=database, start=False,
                    env={"PGPASSWORD": password})
    host.store = f"postgres://{role}@{database.url.partition('@')[2]}"
    api = host.start().api
    api.wait(api.create(WIDGET, {}, name="widget"))
    assert "PGPASSWORD" not in target.calls("widget")[0]["environment"]
