"""Applications on three nodes that stay up, without S3."""

import base64
import json
import os
import random
import socket
import ssl

import pytest

from lib.actors import Stage
from lib.apps import BUCKET, DATABASE, KV, App, Site, bind
from lib.artifacts import remove
from lib.backup import check
from lib.data import call
from lib.homes import home_id, home_of, homes
from lib.queues import Queue, metric
from lib.sandboxes import is_alive, routes, workerds
from lib.sql import file_of, make_database, select
from lib.waiting import PATIENCE, eventually, together
from lib.websocket import WebSocket

FOREVER = "new Promise((go) => setTimeout(go, 1e6))"
ROOM = """
acts.join = async ({ sockets, request }) => (await sockets.accept(request)).response;
acts.tell = async ({ sockets, argument }) => {
  for (const socket of await sockets.list()) await socket.send(argument);
};
acts.echo = ({ request }) => new Response(request.body);
"""
CODE = routes(
    add="await env.DB.execute('INSERT INTO t VALUES (?)', [await request.text()]);",
    count="return (await env.DB.query('SELECT count(*) AS n FROM t')).rows[0].n;",
    wrong="return env.DB.query('SELECT * FROM nothing').catch((error) => error.name);",
    say="console.log(await request.text());",
    name="return env.NAME;",
    hold="""ctx.waitUntil((async () => {
              while (!await env.KV.get('go')) await new Promise((go) => setTimeout(go, 20));
              await env.KV.put('done', new Uint8Array([1]));
            })());""")


class Shop(App):
    """One Worker with a database, a namespace and assets, and a Site of it at each node."""

    def __init__(self, apis):
        super().__init__(apis[0])
        self.database = make_database(apis[1], "CREATE TABLE t (x)")
        self.kv = apis[2].make(KV, {})
        self.redeploy("first")
        self.sites = [Site(api, self.site.hostname) for api in apis]

    def redeploy(self, name):
        return self.deploy(CODE, files={"page.txt": name}, vars={"NAME": name},
                           sqliteBindings=bind(DB=self.database), kvBindings=bind(KV=self.kv))


@pytest.fixture(scope="module")
def trio(shared_cluster):
    return shared_cluster.spread(shared_cluster.nodes[0].api.new_space())


@pytest.fixture(scope="module")
def shop(trio):
    return Shop(trio)


def test_every_node_serves_the_assets_and_the_one_database(shared_cluster, trio, shop):
    assert [site.fetch("/page.txt").text for site in shop.sites] == ["first"] * 3
    together(*[lambda site=site: [site.fetch("/add", "POST", "x" * size).json()
                                  for size in (1, 100, 100_000)] for site in shop.sites * 3])
    assert [site.fetch("/count").json() for site in shop.sites] == [27] * 3
    assert [site.fetch("/wrong").json() for site in shop.sites] == ["sql_error"] * 3
    assert [select(api, shop.database, "SELECT sum(length(x)) FROM t") for api in trio] \
        == [[9 * 100_101]] * 3

    home = home_of(shared_cluster, shop.database)
    for node in shared_cluster.nodes:
        assert file_of(node, shop.database).exists() == (node is home)
        assert node is home or metric(node, "calls_forwarded_total") >= 12
        assert homes(node)[home_id(node)][0] == "serving"
    assert metric(home, "resources_stranded") == 0
    other = next(node for node in shared_cluster.nodes if node is not home)
    assert check(other.data, *other.place[2:]) == []


def test_an_answer_in_bytes_crosses_nodes_with_its_result(trio, shop):
    transfer = call(trio[0], shop.database, "export").ok()["result"]["transfer"]
    pieces = [call(api, shop.database, "download", transfer=transfer, offset=0).ok()
              for api in trio]
    assert pieces == [pieces[0]] * 3 and b"CREATE TABLE t" in base64.b64decode(pieces[0]["bytes"])


def test_an_object_that_one_node_took_is_read_in_ranges_at_the_others(trio):
    bucket, content, dice = trio[0].make(BUCKET, {}), os.urandom(700_000), random.Random(6)
    for number, api in enumerate(trio):
        call(api, bucket, "put", content[number:], key=str(number)).ok()
    for api in trio:
        for number in range(3):
            offset, length = dice.randrange(600_000), dice.randrange(1, 700_000)
            got = call(api, bucket, "get", key=str(number), offset=offset, length=length).ok()
            assert base64.b64decode(got["bytes"]) == content[number:][offset:offset + length]


def test_logs_and_traffic_are_those_of_all_nodes(trio, shop):
    def page(api, after):
        return api.ext("GET", f"/resources/{shop.worker['uid']}/logs?after={after}").ok()

    def requests(api):
        [worker] = api.ext("GET", f"/spaces/{api.space}/traffic").ok()["items"]
        times = [minute["time"] for minute in worker["minutes"]]
        assert times == sorted(set(times))
        return sum(minute["requests"] for minute in worker["minutes"])

    shop.fetch()
    seen, after, before = [], page(trio[0], 0)["next"], requests(trio[0])
    start = after

    def follow(api):
        nonlocal after
        answer = page(api, after)
        after = answer["next"]
        seen.extend(entry["message"] for entry in answer["items"])
        return len(seen) >= 30

    for number in range(30):
        shop.sites[number % 3].fetch("/say", "POST", str(number)).json()
        follow(trio[number // 2 % 3])
    eventually(lambda: follow(trio[1]))
    assert sorted(map(int, seen)) == list(range(30))
    for api in trio:
        entries = page(api, start)["items"]
        assert len(entries) == 30 and entries == sorted(entries, key=lambda entry: entry["seq"])
        assert requests(api) == before + 30


def test_a_version_that_works_on_another_node_is_deleted_only_afterwards(trio, shop):
    old = shop.version
    shop.sites[2].fetch("/hold").json()
    shop.redeploy("second")
    for site in shop.sites:
        eventually(lambda site=site: site.fetch("/name").json() == "second")
        assert site.fetch("/page.txt").text == "second"

    assert trio[2].delete(old["uid"], old["generation"]).status == 409
    op = trio[0].wait(trio[0].delete(old["uid"], old["generation"]), "reconciling")
    assert "on every node" in json.dumps(op)
    back = trio[0].update(shop.deployment["uid"], shop.deployment["generation"],
                          shop.weights((old, 10000)))
    assert "being deleted" in back.json["detail"]
    call(trio[0], shop.kv, "put", b"1", key="go").ok()
    trio[0].wait(op)
    assert "bytes" in call(trio[0], shop.kv, "get", key="done").ok()


def test_a_deployment_is_deleted_once_no_node_runs_its_code(shared_cluster, trio):
    def running():
        return {pid for node in shared_cluster.nodes for pid in workerds(node)}

    app = App(trio[0]).deploy(routes(hold=f"ctx.waitUntil({FOREVER});"))
    sites, before = [Site(api, app.site.hostname) for api in trio], running()
    assert [site.fetch("/hold").status for site in sites] == [200] * 3
    processes = running() - before
    remove(trio[1], app.endpoint)
    remove(trio[1], app.deployment)
    assert len(processes) == 3 and not any(map(is_alive, processes))


def test_a_consumer_is_deleted_once_its_handler_has_stopped_on_another_node(trio):
    app = App(trio[0]).deploy(f"export default {{ queue: () => {FOREVER} }}", handlers=["queue"])
    queue = Queue(trio[0]).attach(app)
    queue.send("held")
    queue.until(in_flight=1)
    remove(trio[1], queue.consumer)
    assert queue.counts()[2] == 0


def test_an_actor_is_the_same_one_through_every_node(trio):
    stage = Stage(trio[0], ROOM)
    sites = [Site(api, stage.site.hostname) for api in trio]
    guests = [WebSocket(site, "/room/join") for site in sites]
    for number, site in enumerate(sites):
        guests[number].send(f"tell?{number}")
        assert [guest.receive() for guest in guests] == [str(number)] * 3
        body = os.urandom(1 << 20)
        assert site.fetch("/room/echo", "POST", body).body == body
    for guest in guests:
        guest.drop()
    eventually(lambda: stage.observed()["openSocketCount"] == 0)


def test_a_database_is_deleted_at_its_home_from_any_node(shared_cluster, trio):
    for api in trio:
        database = trio[0].make(DATABASE, {})
        file = file_of(home_of(shared_cluster, database), database)
        assert file.exists()
        remove(api, database)
        assert not file.exists()


def test_the_port_for_nodes_answers_nobody_without_the_keys(shared_cluster):
    node = shared_cluster.nodes[0]
    address, port = homes(node)[home_id(node)][3].split(":")
    assert address == "127.0.0.1"
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection((address, int(port)), PATIENCE) as plain:
        with pytest.raises(ssl.SSLError):
            trusting.wrap_socket(plain)
    with socket.create_connection((address, int(port)), PATIENCE) as plain:
        plain.sendall(b"POST /list-databases/ HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")
