"""The database goes away or hangs, or a connection to it breaks in the middle of a change."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import Change, check_widget_done, history, snapshots, widget_change
from lib.waiting import eventually


def entry_create(api):
    return Change.create(api, ENTRY, {"key": unique(), "value": "v"})


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_nodes_answer_503_while_the_database_is_away_and_recover(new_cluster, server, target,
                                                                 ending):
    cluster = new_cluster().start()
    apis = [node.api for node in cluster.nodes]
    running, refused = widget_change(apis[0], "update"), entry_create(apis[0])
    target.script(running.name, apply=["pause-after"])
    op = running.send(apis[0]).ok()
    target.wait_paused(running.name)
    entries = [api.entry() for api in apis]

    getattr(server, ending)()
    try:
        target.release(running.name)
        for node, api, entry in zip(cluster.nodes, apis, entries):
            node.wait_ready(503)
            assert api.request("GET", "/healthz").status == 200
            assert b"\ntako_store_writable 0\n" in api.request("GET", "/metrics").body
            for answer in (api.v2("GET", f"/resources/{entry['uid']}"), api.v2("GET", "/resources"),
                           api.ext("GET", "/whoami"), refused.send(api),
                           running.send(api), api.ext("PUT", "/spaces/new", {})):
                answer.refused("temporarily_unavailable")
    finally:
        server.start()

    cluster.wait_ready()
    check_widget_done(apis[1], target, running, op)
    assert refused.find(apis[0]) is None
    for api in apis:
        assert [api.get(entry["uid"]) for entry in entries] == entries
        api.wait(refused.send(api))
    assert not any(server.password in node.log + node.stdout for node in cluster.nodes)


def test_a_node_stops_cleanly_without_its_database(new_cluster, server):
    [node] = new_cluster().start(1).nodes
    entry = node.api.entry()
    server.stop()
    try:
        node.wait_ready(503)
        node.stop()
    finally:
        server.start()
    assert node.start().api.get(entry["uid"]) == entry


@pytest.fixture
def linked(new_link, new_cluster):
    """The only node of a cluster, and its link."""
    node = new_cluster().add()
    link = new_link(node)
    return node.start(), link


@pytest.mark.parametrize("commits", [0, 1], ids=["before the commit", "after it"])
def test_a_change_whose_connection_breaks_is_503_and_its_replay_settles_it(linked, commits):
    node, link = linked
    change = entry_create(node.api)
    link.cut(at=change.body["spec"]["key"], commits=commits)
    change.send(node.api).refused("temporarily_unavailable")

    node.wait_ready()
    found = change.find(node.api)
    assert bool(found) == bool(commits)
    op = change.send(node.api).ok()
    assert op["status"] == "succeeded" and op["id"] == (found or op)["id"]
    assert len(history(node.api, op["resourceUid"])) == 1


@pytest.mark.parametrize("commits", [1, 2, 3], ids=["acceptance", "dispatch", "outcome"])
def test_a_dispatched_change_finishes_by_itself_whichever_commit_is_unanswered(linked, target,
                                                                               commits):
    node, link = linked
    change = widget_change(node.api, "create")
    link.cut(at=change.name, commits=commits)
    assert change.send(node.api).code == ("temporarily_unavailable" if commits == 1 else None)

    eventually(lambda: link.fired and target.effects(change.name), "the effect, unasked")
    node.wait_ready()
    check_widget_done(node.api, target, change, change.find(node.api))


@pytest.mark.parametrize("commits", [1, 2, 3, 4])
def test_so_does_a_greeting_whose_snapshot_is_a_commit_too(linked, commits):
    node, link = linked
    change = Change.create(node.api, GREETING, {"source": ref(node.api.entry("welcome"))})
    link.cut(at=change.name, commits=commits)
    assert change.send(node.api).code == ("temporarily_unavailable" if commits == 1 else None)

    eventually(lambda: link.fired)
    node.wait_ready()
    uid = node.api.wait(change.find(node.api))["resourceUid"]
    assert node.api.get(uid)["output"] == {"text": "welcome"}
    assert snapshots(node) == {f"{uid}.1"}


def test_a_database_that_hangs_holds_up_only_the_requests_that_need_it(new_cluster, server):
    [node] = new_cluster(lease=600).start(1).nodes
    api, unseen = node.api, node.api.user("read")
    entry = api.entry()
    large = entry["spec"] | {"value": "x" * 4000}
    needs = [lambda: api.but().v2("GET", f"/resources/{entry['uid']}"),
             lambda: api.but().v2("GET", "/resources"),
             lambda: api.but().v2("GET", "/no-such-route"),
             lambda: api.but().update(entry["uid"], 1, large),
             lambda: unseen.but().ext("GET", "/whoami"),
             lambda: api.but(token="unknown").ext("GET", "/whoami")]

    with ThreadPoolExecutor(len(needs)) as pool, server.frozen():
        answers = [pool.submit(need) for need in needs]
        passed = 0
        while not any(answer.done() for answer in answers):
            assert api.request("GET", "/healthz").status == 200
            assert api.request("GET", "/readyz").status in (200, 503)
            passed += 1
            time.sleep(0.1)
        assert passed > 3, "probes were answered only as the others were"
        for answer in [answer.result() for answer in answers] + [need() for need in needs]:
            answer.refused("temporarily_unavailable")
        assert api.request("GET", "/readyz").status == 503
        assert b"\ntako_store_writable 0\n" in api.request("GET", "/metrics").body

    node.wait_ready()
    assert unseen.get(entry["uid"]) == entry
    api.but(token="unknown").ext("GET", "/whoami").refused("unauthenticated")


def test_a_scraper_with_a_token_sees_the_outage(new_cluster, server):
    host = new_cluster().add()
    host.args = ["--origin", "https://tako.example.com"]
    api = host.start().api.but(origin=f"https://localhost:{host.port}")
    assert api.request("GET", "/metrics").status == 200
    server.stop()
    try:
        eventually(lambda: api.request("GET", "/readyz").status == 503)
        for _ in range(2):
            assert b"\ntako_store_writable 0\n" in api.request("GET", "/metrics").body
        assert api.but(token="tako_guess").request("GET", "/metrics").status == 503
    finally:
        server.start()
