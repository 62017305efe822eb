"""Fetching artifacts, from origins that these tests run on loopback."""

import gzip
import threading

import pytest

from lib.apps import ASSETS, artifact, upload
from lib.artifacts import blob, failure, fresh, missing, remove
from lib.host import Host, StartFailed
from lib.origin import Origin, response
from lib.waiting import PATIENCE, eventually

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    with Origin(tmp_path_factory.mktemp("origin") / "ca.pem") as server:
        yield server


@pytest.fixture(scope="module")
def bystander(tmp_path_factory):
    """No Host may connect to it."""
    with Origin(tmp_path_factory.mktemp("origin") / "ca.pem") as server:
        yield server


def trusting(origin, **settings):
    return {"artifacts": {"origins": [origin.url], "caFile": str(origin.ca), **settings}}


@pytest.fixture(scope="module")
def host(tmp_path_factory, origin, bystander):
    proxy = bystander.url.replace("https", "http")
    host = Host(tmp_path_factory.mktemp("host"), trusting(origin),
                env={"https_proxy": proxy, "ALL_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""})
    try:
        yield host.start()
    finally:
        host.close()


@pytest.fixture
def api(host, origin, bystander):
    origin.requests.clear()
    yield host.api.new_space()
    assert bystander.connections == 0
    assert origin.url not in host.log


def test_fetched_bytes_outlive_their_origin_and_go_with_their_owner(api, host, origin):
    content = fresh()
    chunks = CHUNKED + b"1\r\n%s\r\n1f\r\n%s\r\n0\r\n\r\n" % (content[:1], content[1:])
    plain = origin.serve(b"plain", response(b"plain", "Content-Encoding: identity"))
    spec = origin.assets(origin.serve(content, chunks), plain, origin.serve(b""), plain)
    resource = api.make(ASSETS, spec)
    assert [(file["mediaType"], file["byteSize"]) for file in resource["observed"]["files"]] == [
        ("text/plain", size) for size in (32, 5, 0, 5)]
    assert len(origin.requests) == 4
    for _, headers in origin.requests:
        assert set(headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding"}
        assert headers["Accept-Encoding"] == "identity"

    origin.answers.clear()
    api.wait(api.update(resource["uid"], 1, spec))
    twin = api.make(ASSETS, spec)
    assert len(origin.requests) == 4
    assert "answered 404" in failure(api.new_space(), spec)

    remove(api, resource)
    remove(api, twin)
    eventually(lambda: not blob(host, content).exists())


def test_held_bytes_are_not_fetched_and_lost_ones_are(api, host, origin):
    content = fresh()
    upload(api, content)
    spec = origin.assets(origin.serve(content))
    resource = api.make(ASSETS, spec)
    assert len(origin.requests) == 1
    blob(host, content).unlink()
    api.wait(api.update(resource["uid"], 1, spec))
    assert blob(host, content).read_bytes() == content


def overlong(out):
    out.write(CHUNKED)
    for _ in range(1024):
        out.write(b"10000\r\n" + bytes(65536) + b"\r\n")


def test_only_the_exact_bytes_with_status_200_will_do(api, host, origin):
    content, good = fresh(), fresh()
    elsewhere = origin.serve(content)["url"]
    cases = [
        (response(b"other"), "artifact_invalid: 1: what its origin sent has another SHA-256"),
        (response(content, status=206), "artifact_unavailable: 1: its origin answered 206"),
        (response(b"", status=500), "answered 500"),
        (response(b"", f"Location: {elsewhere}", status=302), "redirects are not followed"),
        (response(gzip.compress(content), "Content-Encoding: gzip"), "Content-Encoding"),
        (response(content, "Content-Encoding: identity", "Content-Encoding: br"), "Encoding"),
        (lambda out: out.write(response(content)[:-1]), "artifact_unavailable: 1: "),
        (lambda out: None, "artifact_unavailable: 1: "),
        (overlong, "artifact_invalid: 1: it is over the limit of 16 MiB"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 16777217\r\n\r\n", "over the limit of 16 MiB"),
    ]
    for answer, cause in cases:
        message = failure(api, origin.assets(origin.serve(good), origin.serve(content, answer)))
        assert cause in message and "localhost" not in message
    assert "over the limit of 1 MiB" in failure(api, {"artifact": origin.serve(content, overlong)})
    assert not any(elsewhere.endswith(path) for path, _ in origin.requests)
    assert missing(api, good) == [good]
    eventually(lambda: not blob(host, good).exists())


def test_an_origin_that_is_not_listed_is_never_connected_to(api, origin, bystander):
    source = bystander.serve(fresh())
    for name in ("localhost", "127.0.0.1", "[::ffff:127.0.0.1]"):
        unlisted = {**source, "url": source["url"].replace("localhost", name)}
        assert "no public address" in failure(api, {"artifact": unlisted})
    assert "0: its origin has no public address" in failure(api, origin.assets(source))


def test_a_listed_network_still_needs_the_right_certificate(new_host, origin, tmp_path):
    host = new_host(start=False)
    (host.folder / "origins.pem").write_bytes(origin.ca.read_bytes())
    host.config = {"artifacts": {"networks": ["127.0.0.1/32"], "caFile": "origins.pem"}}
    api = host.start().api
    api.make(ASSETS, origin.assets(origin.serve(fresh())))

    source = origin.serve(fresh())
    misnamed = {**source, "url": source["url"].replace("localhost", "127.0.0.1")}
    assert "certificate" in failure(api, {"artifact": misnamed})
    with Origin(tmp_path / "unknown.pem") as unknown:
        assert "certificate" in failure(api, unknown.assets(source))
        assert unknown.requests == []


def test_a_silent_origin_times_out(new_host, origin):
    api = new_host(trusting(origin, fetchSeconds=1)).api
    done = threading.Event()
    silent = origin.serve(fresh(), lambda out: done.wait(PATIENCE))
    assert "took too long" in failure(api, {"artifact": silent})
    done.set()


def test_slow_origins_hold_up_no_upload(api, origin):
    content, go = fresh(), threading.Event()

    def late(out):
        go.wait(2 * PATIENCE)
        out.write(response(content, "Connection: close"))

    ops = [api.create(ASSETS, origin.assets(origin.serve(content, late))).ok() for _ in range(20)]
    api.make(ASSETS, artifact(api, {"a": fresh()}))
    go.set()
    for op in ops:
        api.wait(op)


@pytest.mark.parametrize("kill", [True, False])
def test_a_fetch_goes_on_after_a_restart(new_host, origin, kill):
    host = new_host({**trusting(origin), "limits": {"drainSeconds": 0},
                     "cluster": {"leaseSeconds": 2}})
    content, asked, restarted = fresh(), threading.Event(), threading.Event()

    def late(out):
        asked.set()
        restarted.wait(PATIENCE)
        out.write(response(content))

    op = host.api.create(ASSETS, origin.assets(origin.serve(fresh()), origin.serve(content, late)))
    assert asked.wait(PATIENCE)
    assert host.api.get(op.ok()["resourceUid"])["observed"] == {}
    host.restart(kill)
    restarted.set()
    assert host.api.get(host.api.wait(op)["resourceUid"])["observed"]["totalBytes"] == 64


@pytest.mark.parametrize("key, value", [
    ("origins", ["localhost"]), ("origins", ["https://localhost/path"]),
    ("networks", ["10.0.0.0/33"]), ("caFile", "no-such-file.pem")])
def test_a_mistaken_setting_stops_the_start(new_host, key, value):
    with pytest.raises(StartFailed, match=f"config.json:[0-9]+: /artifacts/{key}"):
        new_host({"artifacts": {key: value}})
