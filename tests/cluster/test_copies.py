"""A database that PostgreSQL's own tools have taken back is taken as restored."""

import shutil
import subprocess

import pytest

from lib.backup import migrate
from lib.changes import one_slot
from lib.copies import check_going_back, store_id
from lib.postgres import Postgres, environment, program
from lib.target import WIDGET
from lib.waiting import PATIENCE, eventually


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


@pytest.fixture
def cluster(new_cluster, target):
    return new_cluster(one_slot(target), lease=600)


def test_a_restored_dump_sends_nothing_again(cluster, database, target):
    host, dumps = cluster.add().start(), []

    def put_back():
        host.stop()
        database.query("DROP SCHEMA tako CASCADE")
        database.query(dumps[0].decode())
        host.start()

    check_going_back(host, target, lambda: dumps.append(database.dump()), put_back)


def test_a_failover_to_a_standby_that_lags_sends_nothing_again(cluster, server, database, target):
    database.query(f"CREATE ROLE plain LOGIN PASSWORD 'p'; ALTER DATABASE {database.name} OWNER TO "
                   "plain")
    host, standby = cluster.add(), server.folder / "standby"
    host.store = server.url(database.name, "plain", "p")

    def copy():
        subprocess.run([*server.launcher, program("pg_basebackup"), "--dbname", server.url(),
                        "--checkpoint=fast", "--no-sync", "--pgdata", standby],
                       env=environment(), cwd=server.folder, check=True, timeout=PATIENCE)

    def fail_over():
        server.crash()
        shutil.rmtree(server.folder / "data")
        standby.rename(server.folder / "data").joinpath("standby.signal").touch()
        assert server.start().query("SELECT pg_promote()") == [["t"]]
        host.wait_ready()
        host.api.new_space()

    check_going_back(host.start(), target, copy, fail_over)
    before = store_id(host)
    server.query("CHECKPOINT")
    assert store_id(host.restart()) == before


def test_every_node_takes_up_the_raised_fences(cluster, server, database, target):
    nodes = cluster.start(2).nodes
    widgets = [node.api.make(WIDGET, {}) for node in nodes]
    database.query("UPDATE tako.meta SET value = 'of another server' WHERE name = 'identity'")
    server.restart()
    for node in nodes:
        eventually(lambda: node.api.ext("PUT", "/spaces/new", {}).status < 300)
    assert sum(node.log.count("copied or moved") for node in nodes) == 1
    for node, other, widget in zip(nodes, reversed(nodes), widgets):
        other.stop()
        node.api.wait(node.api.update(widget["uid"], 1, {}))
        assert target.effects(widget["name"])[-1]["fence"] > 2 ** 32
        other.start()


@pytest.mark.parametrize("crash", [False, True])
def test_a_server_that_restarts_is_no_copy(cluster, server, crash):
    host = cluster.add().start()
    before = store_id(host)
    server.restart(crash)
    host.wait_ready()
    host.api.new_space()
    assert store_id(host) == before == store_id(host.restart())


def test_an_old_copy_is_still_one_once_it_is_migrated(cluster, database):
    host = cluster.add()
    host.store = host.database = None
    before = store_id(host.start())
    host.stop()
    shutil.copytree(host.data.rename(host.folder / "original"), host.data)
    assert store_id(migrate(host, database)) != before
