"""Homes that are lost, copied, wiped, frozen, given up, backed up and migrated."""

import os
import shutil

import pytest

from lib.actors import Stage
from lib.apps import BUCKET, DATABASE, App, Site, bind
from lib.artifacts import remove
from lib.backup import backup, check, migrate, refusal, restored
from lib.cluster import stopped
from lib.data import call, query, value_of
from lib.database import Database
from lib.homes import copy_of, home_id, homes
from lib.host import run
from lib.queues import metric
from lib.sandboxes import is_alive, routes, started_by
from lib.sql import make_database, select
from lib.waiting import eventually
from lib.websocket import WebSocket

LONG = 600  # seconds of a lease that no load can end
UNAVAILABLE = "backend_unavailable: the node that has its files"
HESITANT = """
acts.join = async ({ sockets, request }) => (await sockets.accept(request)).response;
acts.hesitate = async ({ stub, request }) => {
  const reservation = await stub("room").fetch("https://a/room/join", request);
  note("reserved");
  while (!notes.go) await sleep(10);
  return reservation;
};
acts.go = () => note("go");
"""


def add(api, database, value):
    return call(api, database, "execute", sql="INSERT INTO t VALUES (?)", params=[value])


def rows(api, database):
    return select(api, database, "SELECT x FROM t")


def fault(api, database):
    answer = call(api, database, "query", sql="SELECT x FROM t")
    assert answer.status == 503, answer
    return answer.json["detail"]


def lose(node):
    """Kills it, and ends its lease."""
    node.kill()
    query(node, "UPDATE nodes SET expires = now() WHERE id ="
                f" (SELECT node FROM homes WHERE id = '{home_id(node)}')")


@pytest.fixture
def pair(new_cluster):
    """A cluster whose first node has a database with one row, and the blobs, and a second node."""
    def make(lease=LONG):
        cluster = new_cluster({"observation": {"intervalSeconds": 3600}}, lease=lease).start(1)
        database = make_database(cluster.nodes[0].api, "CREATE TABLE t AS SELECT 1 AS x")
        cluster.add().start()
        return cluster, *cluster.nodes, database

    return make


def test_a_lost_home_is_unavailable_until_it_returns_or_is_given_up(pair, tmp_path):
    cluster, home, other, database = pair()
    api, name = other.api, home_id(home)
    add(api, database, 2).ok()
    assert "still has its lease" in refusal("abandon-home", other.data, *other.place[2:], name)
    assert "there is no home" in refusal("abandon-home", other.data, *other.place[2:], "f-1")

    home.kill()
    assert UNAVAILABLE in fault(api, database)
    waiting = api.wait(api.update(database["uid"], 1, {}), "reconciling")
    home.start()
    api.wait(waiting)
    assert rows(api, database) == [1, 2]

    other.stop()
    stage = Stage(home.api, HESITANT)
    actors, hostname = stage.namespace, stage.site.hostname
    site = Site(other.start().api, hostname)
    assert site.fetch("/room/version").json() == 1
    guest = WebSocket(site, "/-/hesitate", wait=False)
    eventually(lambda: site.fetch("/-/notes?reserved").json())
    lose(home)
    assert site.fetch("/room/version").text == '"backend_unavailable"'
    site.fetch("/-/go")
    guest.read_answer()
    guest.drop()
    assert guest.status == 503 and "Tako-Error" not in guest.headers
    assert homes(other)[name][:3] == ["lost", "2", "yes"]
    assert metric(other, "resources_stranded") == 2
    partial = run("takod", "backup", *other.place, tmp_path / "backup")
    assert partial.returncode == 1 and "lacks the 7 items above" in partial.stderr
    assert f"the data of Resource {database['uid']}: its home, {name} (" in partial.stdout
    assert [file.name[:-6] for file in tmp_path.glob("backup*")] == ["backup.incomplete-"]

    wiped = cluster.add().start()
    assert UNAVAILABLE in fault(wiped.api, database) and UNAVAILABLE in fault(api, database)

    result = run("takod", "abandon-home", *other.place, name)
    assert result.stdout.split()[-2:] == [database["uid"], actors["uid"]]
    assert "has been given up" in fault(api, database)
    assert "has been given up" in home.refusal()
    for resource in reversed(api.resources()):
        remove(api, resource)
    assert metric(other, "resources_stranded") == 0
    assert rows(wiped.api, make_database(api, "CREATE TABLE t (x)")) == []


def test_only_one_copy_of_a_home_ever_serves(pair):
    cluster, home, other, database = pair()
    api = other.api
    hot = copy_of(cluster, home)
    assert "when this copy of it was made" in hot.refusal() or "since this copy" in hot.log
    add(api, database, 2).ok()
    lose(home)
    assert "takod adopt-home" in hot.refusal()
    assert UNAVAILABLE in fault(api, database)

    home.start().stop()
    moved = copy_of(cluster, home).start()
    assert rows(api, database) == [1, 2]
    assert "has changed since this copy" in home.refusal()
    assert "still has its lease" in refusal("adopt-home", hot.data, *hot.place[2:])

    # A snapshot of the disk brings back the same inodes, and only the mark tells.
    mark = moved.data / "home/mark"
    snapshot = mark.read_bytes()
    before = query(other, "SELECT sum(generation) FROM homes")
    add(api, database, 3).ok()
    eventually(lambda: mark.read_bytes() != snapshot
               and query(other, "SELECT sum(generation) FROM homes") != before)
    lose(moved)
    latest = mark.read_bytes()
    mark.write_bytes(snapshot)
    assert "has changed since this copy" in moved.refusal()
    mark.write_bytes(latest)

    assert run("takod", "adopt-home", *hot.place).returncode == 0
    hot.start()
    assert rows(api, database) == [1]
    assert "has changed since this copy" in moved.refusal()

    assert home_id(copy_of(cluster, other).start()) != home_id(other)


def test_a_frozen_node_fails_calls_in_time_and_wakes_without_its_code(pair):
    _, home, other, database = pair(lease=4)
    api = other.api
    app = App(home.api).deploy(routes(), sqliteBindings=bind(DB=database))
    site = app.site
    process = started_by(home, app)
    assert rows(api, database) == [1]

    with stopped(home):
        deleting = api.delete(app.deployment["uid"], 1)
        assert UNAVAILABLE in fault(api, database)
        api.wait(deleting)
        assert homes(other)[home_id(home)][0] == "lost"
    assert site.fetch().status != 200
    eventually(lambda: not is_alive(process))
    eventually(lambda: add(api, database, 2).status == 200)
    assert rows(home.api, database) == [1, 2]

    with stopped(home):
        eventually(lambda: not run("takod", "abandon-home", *other.place, home_id(home)).returncode)
    assert home.wait() == 0 and "this node's home has been given up" in home.log


def test_a_node_stops_its_code_when_it_cannot_renew_its_lease(new_cluster, server):
    [node] = new_cluster({"observation": {}}, lease=3).start(1).nodes
    app = App(node.api).deploy(routes(), files={"page.txt": "still here"})
    site = app.site
    process = started_by(node, app)
    server.stop()
    try:
        eventually(lambda: not is_alive(process))
        assert site.fetch().status >= 500
        assert site.fetch("/page.txt").text == "still here"
    finally:
        server.start()
    eventually(lambda: site.fetch().status == 200)


def test_a_backup_has_every_home_and_migrates_into_a_new_cluster(pair, new_host, tmp_path):
    cluster, first, second, database = pair()
    content, bucket = os.urandom(100_000), second.api.make(BUCKET, {})
    call(second.api, bucket, "put", content, key="k").ok()
    first.stop()
    own = second.api.make(DATABASE, {})
    first.start()
    assert [homes(first)[home_id(node)][1] for node in (first, second)] == ["1", "1"]

    copy = restored(new_host, backup(second, tmp_path / "backup"))
    copy.token_file = first.token_file
    assert check(copy.data) == []
    cluster.database = Database(cluster.database.server)
    migrate(copy, cluster.database)
    assert homes(copy)[home_id(copy)][:3] == ["serving", "2", "yes"]

    # The old folder joins with files that are no longer anybody's.
    add(first.api, database, "after the backup").ok()
    first.stop()
    first.database, first.store = copy.database, copy.store
    api = first.start().api
    assert rows(api, database) == [1] and value_of(api, bucket, "k") == content
    assert select(api, own, "SELECT 1") == [1]
    assert check(first.data, *first.place[2:]) == []
    shutil.rmtree(copy.data / "blobs/parts")
    [lost] = check(first.data, *first.place[2:])
    assert lost.startswith("blobs/parts/") and lost.endswith("it is missing")
    name = f"databases/{database['uid']}.db"
    (copy.data / name).rename(tmp_path / "aside")  # the old folder's copy does not stand in for it
    assert check(first.data, *first.place[2:]) == [f"{name}: it is missing", lost]
    (tmp_path / "aside").rename(copy.data / name)

    # An address that has passed to another node leads nowhere.
    copy.restart()
    query(first, f"UPDATE homes SET address = '{homes(first)[home_id(first)][3]}';"
                 " NOTIFY tako, '0'")
    assert UNAVAILABLE in fault(api, database) and "TLS with the node at" in first.log


@pytest.mark.parametrize("settings, address", [
    ({"listen": "127.0.0.1:0", "address": "localhost"}, "localhost:"),
    ({"address": "[::1]:7443"}, "[::1]:7443"),
])
def test_a_node_records_where_it_is_reached(new_cluster, settings, address):
    [node] = new_cluster({"cluster": settings}).start(1).nodes
    assert homes(node)[home_id(node)][3].startswith(address)
