"""A PostgreSQL that logs every statement, and Hosts that reach it through the real driver."""

import json
import select
import socket
import threading
from contextlib import suppress

import pytest

from lib.api import unique
from lib.contract import V2
from lib.host import BIN, Host
from lib.postgres import Postgres, QueryFailed
from lib.waiting import PATIENCE, eventually

EXTENSIONS = ["citext", "cube", "earthdistance", "uuid-ossp", "pageinspect", "absent"]


class Relay:
    """Stands between the driver and the server, and can hold one message on its way."""

    def __init__(self, port):
        self.server = ("127.0.0.1", port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.down = False
        self.hold(None)
        threading.Thread(target=self.accept, daemon=True).start()

    def hold(self, text, delivered=False):
        """Holds the next message that has `text`, or if it is `delivered`, the answer to it."""
        self.held, self.released, self.ended = (threading.Event() for _ in range(3))
        self.delivered, self.text = delivered, text and text.encode()

    def wait(self):
        assert self.held.wait(PATIENCE)

    def cut(self):
        """Hangs up on the driver, and leaves the server's side open."""
        self.client.shutdown(socket.SHUT_RDWR)

    def release(self):
        """Lets the message arrive, and waits for the end of its session."""
        self.released.set()
        assert self.ended.wait(PATIENCE)

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        with client, suppress(OSError), socket.create_connection(self.server) as server:
            while not self.down:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is client and self.text and self.text in data:
                    self.text, self.client = None, client
                    return self.detain(server, data)
                (server if source is client else client).sendall(data)

    def detain(self, server, data):
        held, released, ended, delivered = self.held, self.released, self.ended, self.delivered
        try:
            if delivered:
                server.sendall(data)
                server.recv(1 << 16)
            held.set()
            released.wait(PATIENCE)
            if not delivered:
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)
            while server.recv(1 << 16):
                pass
        finally:
            ended.set()

    def close(self):
        self.released.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Site:
    """A Host with the driver. The Offering `limited` has an admin that is no superuser."""

    def __init__(self, folder, server):
        self.server, self.relay = server, Relay(server.port)
        self.file = folder / "postgres.yaml"
        self.form = "https://forms.test.example/postgres-database/1.0.0"
        self.servers = {
            "default": {"connection": server.url(), "extensions": EXTENSIONS},
            "limited": {"connection": server.url("manager", "manager", port=self.relay.port),
                        "extensions": EXTENSIONS, "host": "127.0.0.1", "port": server.port}}
        self.configure("https://forms.test.example")
        parameters = {"super": {}, "limited": {"server": "limited"},
                      "nowhere": {"server": "gone"}, "mistyped": {"sever": "limited"}}
        self.host = Host(folder, {
            "drivers": [{"command": [str(BIN / "tako-driver-postgres"), str(self.file)]}],
            "offerings": [{"id": id, "form": self.form, "parameters": value}
                          for id, value in parameters.items()],
            "observation": {"intervalSeconds": 3600}})

    def configure(self, base):
        self.file.write_text(json.dumps({"formBase": base, "servers": self.servers}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.relay.close()
        self.host.close()

    def database(self, offering="limited", **spec):
        return Database(self, offering, {"database": unique(), **spec})


class Database:
    """One Resource. Its changes return their Operation, at once or when it has `status`."""

    def __init__(self, site, offering, spec):
        self.site, self.offering, self.spec = site, offering, spec
        self.api, self.server = site.host.api, site.server
        self.name, self.password = spec["database"], unique()
        self.owner = spec.get("owner", self.name)

    def follow(self, response, status):
        self.uid = response.ok()["resourceUid"]
        return self.api.wait(response, status) if status else response.json

    def create(self, status="succeeded"):
        [offering] = [{"id": item["id"], "revision": item["revision"]}
                      for item in self.api.items(V2 + "/offerings", form=self.site.form,
                                                 space=self.api.space)
                      if item["id"] == self.offering]
        return self.follow(self.api.create(self.site.form, self.spec, offering=offering,
                                           privateInputs={"password": self.password}), status)

    def update(self, status="succeeded", password=None, **changes):
        self.spec.update(changes)
        inputs = {"privateInputs": {"password": password}} if password else {}
        return self.follow(self.api.update(self.uid, self.read()["generation"], self.spec,
                                           **inputs), status)

    def delete(self, status="succeeded"):
        return self.follow(self.api.delete(self.uid, self.read()["generation"]), status)

    def fails(self, action, code, effect, **changes):
        """Returns the message."""
        op = getattr(self, action)("failed", **changes)
        assert (op["error"]["code"], op["effect"]) == (code, effect), op
        return op["error"]["message"]

    def read(self):
        return self.api.get(self.uid)

    def url(self, password=None, database=None):
        return self.server.url(database or self.name, self.owner, password or self.password)

    def query(self, sql, **login):
        """As the owner."""
        return self.server.query(sql, self.url(**login), d=self.name, o=self.owner)

    def refusal(self, sql="SELECT", **login):
        with pytest.raises(QueryFailed) as failure:
            self.query(sql, **login)
        return str(failure.value)

    def by_hand(self, sql):
        """As the superuser. :"d" and :"o" are the two names."""
        return self.server.query(sql, d=self.name, o=self.owner)

    def count(self):
        """The databases and the roles that have its names or its mark."""
        [row] = self.server.query(
            "SELECT (SELECT count(*) FROM pg_database WHERE datname::text = :'d'), count(*) FROM"
            " pg_roles WHERE rolname::text = :'o' OR shobj_description(oid, 'pg_authid') ~ :'uid'",
            d=self.name, o=self.owner, uid=self.uid)
        return tuple(map(int, row))

    def open_session(self, url, sql=""):
        """A psql that has run `sql`, and sleeps until something ends it."""
        name = unique()
        session = self.server.psql(url, d=self.name, o=self.owner)
        session.stdin.write(f"{sql}; SET application_name = '{name}'; SELECT pg_sleep(100);\n")
        session.stdin.flush()
        eventually(lambda: self.by_hand(
            f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'"))
        return session


@pytest.fixture(scope="session")
def server():
    with Postgres(log_statement="all") as server:
        server.query("CREATE ROLE manager LOGIN CREATEDB CREATEROLE PASSWORD :'password';"
                     "CREATE DATABASE manager OWNER manager;"
                     "REVOKE ALL ON DATABASE manager, template1 FROM PUBLIC",
                     password=server.password)
        yield server


@pytest.fixture(scope="session")
def site(tmp_path_factory, server):
    with Site(tmp_path_factory.mktemp("site"), server) as site:
        site.host.start()
        yield site


@pytest.fixture
def own_site(tmp_path, server):
    """Not yet started."""
    with Site(tmp_path, server) as site:
        yield site


@pytest.fixture(params=["super", "limited"])
def admin(request):
    return request.param
