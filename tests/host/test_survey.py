"""The routes for looking over a Space, and the serving of the console that uses them."""

import gzip
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from lib.api import ENTRY, GREETING, ref, unique
from lib.contract import EXTENSION
from lib.target import WIDGET
from lib.waiting import eventually


def found(api, **query):
    items = api.items(f"{EXTENSION}/spaces/{api.space}/resources", **query)
    return [item["name"] for item in items]


def overview(api):
    return api.ext("GET", f"/spaces/{api.space}/overview").ok()


def test_search_is_by_a_literal_part_of_the_name_in_any_case(api):
    rng = random.Random(8)
    names = sorted({"x" + "".join(rng.choices("aAb_.-", k=3)) for _ in range(30)})
    entries = {name: api.create(ENTRY, {"key": name, "value": ""}, name=name).ok()
               for name in rng.sample(names, len(names))}
    api.delete(entries[names.pop()]["resourceUid"], 1).ok()
    api.new_space().entry(name="xaaaa")
    for part in ["", "a", "AB", "_", "a_", ".", "%", "!", "\\", "é", "'", "x" * 200]:
        wanted = [name for name in names if part.lower() in name.lower()]
        assert found(api, contains=part, limit=7) == wanted, part
        assert found(api, contains=part, limit=7, form=ENTRY) == wanted, part
    assert api.ext("GET", f"/spaces/{api.space}/resources?contains=%FF").ok()["items"] == []
    assert found(api, form=GREETING) == found(api, form="https://unknown.example/") == []
    api.ext("GET", f"/spaces/{api.space}/resources?state=idle").refused("invalid_request")


def test_a_large_space_is_searched_among_the_names_of_others(host):
    """Past 256 Resources, a search walks the names of all Spaces, 1,024 at first."""
    rng, api, other = random.Random(3), host.api, host.api.new_space()
    names = sorted(f"{letter}{number}" for letter in "abz" for number in range(90))
    wanted = [(api, name) for name in names] + [(other, f"b{number}") for number in range(1100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda client, name: client.create(ENTRY, {"key": name, "value": ""},
                                                         name=name).ok(),
                      *zip(*rng.sample(wanted, len(wanted)))))
    for part, limit in ("", 100), ("7", 11), ("z8", 100), ("none", 1):
        assert found(api, contains=part, limit=limit) == [name for name in names if part in name]
    for prefix in "a", "a8", "a89", "b", "b1", "z", "A", "c", "a890":
        items = api.items(f"{EXTENSION}/resources", space=api.space, prefix=prefix, limit=40)
        assert [item["name"] for item in items] == [n for n in names if n.startswith(prefix)]
    assert other.user("read").items(f"{EXTENSION}/resources", space=api.space, prefix="a") == []


def test_trouble_is_counted_and_listed_until_it_is_repaired(api, shared_target, busy):
    entry = api.entry(name="kept")
    clash = api.user("write").create(ENTRY, entry["spec"], name="clash").ok()
    broken = shared_target.script(unique(), apply=["fail-partial"])
    op = api.wait(api.create(WIDGET, {}, name=broken), "failed")

    seen = overview(api)
    assert seen["forms"] == [{"form": ENTRY, "count": 2}, {"form": WIDGET, "count": 2}]
    assert seen["attention"] == {"error": 2, "drifted": 0, "waiting_input": 0, "reconciling": 0}
    for unit, count in [("minutes", 60), ("hours", 24)]:
        tallies = seen["operations"][unit]
        times = [datetime.fromisoformat(tally["time"]) for tally in tallies]
        assert times == [times[0] + timedelta(**{unit: i}) for i in range(count)]
        assert [sum(tally[status] for tally in tallies[-2:])
                for status in ("succeeded", "failed")] == [1, 2]
    assert found(api, state="error") == sorted(["clash", broken])
    assert found(api, state="error", form=WIDGET) == [broken]
    assert found(api, state="busy") == [busy["name"]]

    api.wait(api.update(op["resourceUid"], 1, {}))
    api.wait(api.delete(clash["resourceUid"], 1))
    assert overview(api)["attention"]["error"] == 0
    assert found(api, state="error") == found(api, state="drifted") == []
    activity = api.items(f"{EXTENSION}/spaces/{api.space}/activity", status="failed", limit=1)
    assert [(item["name"], item["operation"]["id"]) for item in activity] == [
        (broken, op["id"]), (None, clash["id"])]
    assert [item.get("formerName") for item in activity] == [None, "clash"]


def test_the_busy_are_listed_by_name_whatever_they_do(new_host, target):
    api = new_host({"drivers": [target.driver(concurrency=1)]}).api
    doomed = [api.make(WIDGET, {}, name=name)["uid"] for name in "db"]
    api.make(WIDGET, {}, name="idle")
    api.create(WIDGET, {}, name=target.script("c", apply=["pause-before"])).ok()
    target.wait_paused("c")
    for name, uid in zip("ea", doomed):
        api.create(WIDGET, {}, name=name).ok()
        api.delete(uid, 1).ok()
    for limit in 1, 2, 10:
        assert found(api, state="busy", limit=limit) == list("abcde")
    metrics = api.request("GET", "/metrics").body.decode()
    assert re.findall(r'^tako_operations_unfinished{status="(\w+)"} ([1-9])', metrics, re.M) == [
        ("queued", "4"), ("running", "1")]


def test_drift_comes_and_goes_with_the_observation(new_host, target):
    api = new_host({"drivers": [target.driver()],
                    "observation": {"intervalSeconds": 1, "perSecond": 100}}).api
    uids = {name: api.make(WIDGET, {"value": 1}, name=name)["uid"]
            for name in ["changed", "gone", "steady"]}
    with target.record("changed") as record:
        record["objects"][uids["changed"]]["value"] = 2
    with target.record("gone") as record:
        record["objects"].clear()
    eventually(lambda: found(api, state="drifted") == ["changed", "gone"])
    assert overview(api)["attention"]["drifted"] == 2

    api.wait(api.update(uids["gone"], 1, {"value": 1}))
    assert found(api, state="drifted") == ["changed"]
    with target.record("changed") as record:
        record["objects"][uids["changed"]]["value"] = 1
    eventually(lambda: found(api, state="drifted") == [])


def test_a_graph_reaches_both_ways_and_is_bounded(api):
    root = api.make(WIDGET, {})
    middle = api.make(WIDGET, {"parent": ref(root)})
    leaf = api.make(WIDGET, {"parent": ref(middle), "parts": [ref(root)]})
    for subject, edges in [(middle, [(leaf, middle), (middle, root)]),
                           (root, [(leaf, root), (middle, root), (leaf, middle)])]:
        graph = api.ext("GET", f"/resources/{subject['uid']}/graph").ok()
        assert len(graph["nodes"]) == 3 and graph["nodes"][0]["uid"] == subject["uid"]
        assert graph["edges"] == [{"from": a["uid"], "to": b["uid"]} for a, b in edges]
        assert graph["complete"]

    entry = api.entry()
    ops = [api.create(GREETING, {"source": ref(entry)}).ok() for _ in range(13)]
    graph = api.ext("GET", f"/resources/{entry['uid']}/graph").ok()
    assert [edge["from"] for edge in graph["edges"]] == [op["resourceUid"] for op in ops[:0:-1]]
    assert not graph["complete"]


def test_a_survey_needs_read(api):
    paths = [f"/spaces/{api.space}/{route}" for route in ("overview", "resources", "activity")]
    reader, writer = api.user("read"), api.user("write", "use")
    stranger = api.new_space().user("read")
    for path in [*paths, f"/resources/{api.entry()['uid']}/graph"]:
        reader.ext("GET", path).ok()
        writer.ext("GET", path).refused("forbidden")
        stranger.ext("GET", path).refused("not_found")
    api.ext("GET", "/spaces/missing/overview").refused("not_found")


def test_the_console_is_small_strict_and_cached(api):
    anyone = api.but(token=None)
    page = anyone.request("GET", "/console/")
    policy = page.headers["Content-Security-Policy"]
    assert page.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert set(re.findall("'(.*?)'", policy)) == {"none", "self", "script"}

    paths = re.findall(r'<link rel="\w+" href="(.*?)">', page.body.decode())
    files = [anyone.request("GET", path) for path in paths]
    assert files and all(file.status == 200 and "immutable" in file.headers["Cache-Control"]
                         and file.headers["X-Content-Type-Options"] == "nosniff" for file in files)
    assert sum(len(gzip.compress(file.body)) for file in [page, *files]) < 200 * 1024

    folder = paths[0].rsplit("/", 1)[0]
    for path in ["/console/0/main.js", f"{folder}/index.html", f"{folder}/lib/..", f"{folder}/"]:
        missing = anyone.request("GET", path)
        assert (missing.status, missing.headers["Cache-Control"]) == (404, "no-store")
