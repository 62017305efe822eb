"""TLS between a node and PostgreSQL."""

import shutil
import subprocess

from lib.api import unique
from lib.cluster import Cluster
from lib.database import Database
from lib.postgres import Postgres


def self_signed(path):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost", "-days", "1",
                    "-keyout", path.with_suffix(".key"), "-out", path],
                   check=True, capture_output=True)
    return path


def test_verify_full_serves_over_tls_and_refuses_any_other_server(tmp_path):
    server = Postgres(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.key")
    own, other = self_signed(server.folder / "server.pem"), self_signed(tmp_path / "other.pem")
    shutil.chown(own.with_suffix(".key"), server.folder.stat().st_uid)
    with server, Cluster(tmp_path, Database(server), lease=600) as cluster:
        node, database = cluster.add(), cluster.database
        named = f"{database.url.replace('127.0.0.1', 'localhost')}?hostaddr=127.0.0.1&"
        for node.store, cause in [
                (f"{named}sslmode=verify-full&sslrootcert={other}", "certificate verify failed"),
                (f"{database.url}?sslmode=verify-full&sslrootcert={own}", "does not match")]:
            assert cause in node.refusal()

        # The password is in a file here, as under the service.
        passwords = tmp_path / "pgpass"
        passwords.write_text(f"*:*:*:postgres:{server.password}\n")
        passwords.chmod(0o600)
        node.store = (named.replace(f":{server.password}", "")
                      + f"sslmode=verify-full&sslrootcert={own}&passfile={passwords}")
        api = node.start().api
        # A page of these takes many TLS records.
        entries = [api.entry(unique() * 100) for _ in range(20)]
        assert api.resources() == entries
        assert database.query("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity"
                              " USING (pid) WHERE application_name = 'takod'") == [["t"]]
