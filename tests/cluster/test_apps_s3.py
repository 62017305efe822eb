"""Blobs in S3, which is SeaweedFS."""

import base64
import os
import random
from contextlib import closing

import pytest

from lib.apps import ASSETS, BUCKET, App, Site, artifact, upload
from lib.artifacts import digest, fresh, missing
from lib.backup import backup, check, refusal, restored, slow_backup
from lib.cluster import Cluster
from lib.data import call, query, value_of
from lib.database import Database
from lib.s3 import Bucket
from lib.sandboxes import routes
from lib.waiting import PATIENCE, eventually

MIB = 1 << 20


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # A node that a busy machine holds up for the grace period loses its upload to another's sweep.
    config = {"data": {"graceSeconds": 10}, "artifacts": {"cacheMiB": 1}}
    with Cluster(tmp_path_factory.mktemp("s3"), Database(), config, lease=600, s3=True) as cluster:
        yield cluster.start()
        for node in cluster.nodes:
            assert cluster.bucket.server.secret not in node.log + node.stdout
            assert not list(node.data.glob("blobs/[ap]*/*"))


@pytest.fixture
def apis(cluster):
    return cluster.spread(cluster.nodes[0].api.new_space())


@pytest.fixture
def bucket():
    with closing(Bucket()) as bucket:
        yield bucket


def with_settings(node):
    return [*node.place[2:], "--config", str(node.folder / "config.json")]


def test_objects_are_read_in_ranges_and_removed(cluster, apis):
    s3, content, dice = cluster.bucket, os.urandom(9 * MIB), random.Random(7)
    bucket, before = apis[0].make(BUCKET, {}), cluster.bucket.keys("parts/")
    call(apis[0], bucket, "put", content, key="k").ok()
    [part] = s3.keys("parts/") - before
    assert value_of(apis[1], bucket, "k") == content

    s3.downloaded = 0
    for offset in 0, len(content) - 1, *(dice.randrange(len(content)) for _ in range(7)):
        got = call(dice.choice(apis), bucket, "get", key="k", offset=offset, length=1000).ok()
        assert base64.b64decode(got["bytes"]) == content[offset:offset + 1000]
    assert s3.downloaded < 30_000

    call(apis[2], bucket, "delete", key="k").ok()
    eventually(lambda: part not in s3.keys())


def test_while_s3_is_away_nothing_is_acknowledged_and_cached_code_starts(cluster, apis):
    bucket, content = apis[0].make(BUCKET, {}), os.urandom(100_000)
    call(apis[0], bucket, "put", content, key="k").ok()
    app = App(apis[0]).deploy(routes(), files={"big.bin": content * 3})
    sites = [Site(api, app.site.hostname) for api in apis]
    assert sites[1].fetch("/big.bin").body == content * 3 and sites[1].fetch().json() == "ok"
    spec = artifact(apis[0], {"new.txt": fresh()})

    # Any node may have verified the bundle, and so have its file.
    for cached in cluster.nodes[2].data.glob("blobs/.cache/*"):
        cached.unlink()
    cluster.bucket.is_up = False
    try:
        waiting = apis[0].create(ASSETS, spec).ok()
        eventually(lambda: "cannot reach its blobs" in str(apis[0].operation(waiting["id"])))
        assert call(apis[0], bucket, "put", b"x" * 100_000, key="k").status == 503
        assert call(apis[1], bucket, "get", key="k").status == 503
        assert sites[2].fetch("/big.bin").status >= 500
        cluster.nodes[1].restart()
        assert sites[1].fetch("/big.bin").body == content * 3 and sites[1].fetch().json() == "ok"
    finally:
        cluster.bucket.is_up = True
    apis[0].wait(waiting)
    assert value_of(apis[2], bucket, "k") == content
    assert sites[2].fetch("/big.bin").body == content * 3


def test_the_cache_is_bounded_and_is_no_proof_of_an_upload(cluster, apis):
    files = {f"{number}.bin": os.urandom(300_000) for number in range(6)}
    site = Site(apis[1], App(apis[0]).deploy(files=files).site.hostname)
    assert {name: site.fetch(f"/{name}").body for name in files} == files
    for node in cluster.nodes[:2]:
        assert 0 < sum(path.stat().st_size for path in node.data.glob("blobs/.cache/*")) <= MIB

    content = fresh()
    upload(apis[0], content)
    assert missing(apis[0], content) == []
    cluster.bucket.remove(*cluster.bucket.keys(f"artifacts/{digest(content)}"))
    assert missing(apis[0], content) == [content]


def test_a_backup_keeps_what_is_deleted_meanwhile(cluster, apis, new_host):
    node, content, bucket = cluster.nodes[1], os.urandom(100_000), apis[0].make(BUCKET, {})
    before = cluster.bucket.keys("parts/")
    call(apis[0], bucket, "put", content, key="k").ok()
    [part] = cluster.bucket.keys("parts/") - before
    assert "with --config" in refusal("backup", node.data, *node.place[2:], node.folder / "backup")

    file, disk, start = slow_backup(node, new_host, *with_settings(node)[2:])
    with disk.being("slow"):
        process = start(file)
        eventually(disk.held, "the copy of the store")
        call(apis[2], bucket, "delete", key="k").ok()
        eventually(lambda: query(node, "SELECT id FROM parts WHERE due > 0"
                                       " AND due < extract(epoch FROM now()) * 1000 - 500"))
    assert process.wait(PATIENCE) == 0
    eventually(lambda: part not in cluster.bucket.keys())

    copy = restored(new_host, file)
    copy.token_file = node.token_file
    assert check(copy.data) == []
    assert value_of(copy.start().api.but(space=apis[0].space), bucket, "k") == content


def test_a_node_with_other_settings_does_not_join(cluster):
    node, settings = cluster.add(), cluster.bucket.settings
    del node.config["s3"]
    assert f"keeps its blobs in {settings['url']}, but" in node.refusal()
    node.config["s3"] = {**settings, "url": settings["url"] + "-other"}
    assert "has no copy of them" in node.refusal()

    direct = f"http://127.0.0.1:{cluster.bucket.server.port}/bucket/{cluster.bucket.prefix}/"
    node.config["s3"] = {"url": direct, "accessKeyId": settings["accessKeyId"]}
    node.env = {"TAKO_S3_SECRET_KEY": "not-the-secret"}
    assert "it answered 403" in node.refusal() and "not-the-secret" not in node.log
    node.env = {"TAKO_S3_SECRET_KEY": cluster.bucket.server.secret}
    node.start().stop()


def test_a_cluster_moves_its_blobs_from_a_disk(new_cluster, bucket):
    first, second = new_cluster({"observation": {}}, lease=600).start(2).nodes
    content, objects = os.urandom(100_000), first.api.make(BUCKET, {})
    call(first.api, objects, "put", content, key="k").ok()
    second.stop()
    second.config["s3"] = bucket.settings
    assert "start that node with the s3 settings first" in second.refusal()
    del second.config["s3"]
    second.start()

    first.config["s3"] = bucket.settings
    first.restart()
    assert len(bucket.keys("parts/")) == 1 and not list(first.data.glob("blobs/parts/*"))
    assert call(second.api, objects, "get", key="k").status == 503
    assert call(second.api, objects, "put", content, key="new").status == 503
    second.config["s3"] = bucket.settings
    assert value_of(second.restart().api, objects, "k") == content


def test_one_node_on_sqlite_uses_s3_and_a_restored_one_shares_nothing(new_host, bucket, tmp_path):
    host = new_host(start=False)
    host.store = None
    content, objects = os.urandom(100_000), host.start().api.make(BUCKET, {})
    call(host.api, objects, "put", content, key="k").ok()
    file = backup(host, tmp_path / "backup")
    host.config["s3"] = bucket.settings
    assert value_of(host.restart().api, objects, "k") == content
    [part] = bucket.keys("parts/")

    copy = restored(new_host, file, {"s3": bucket.settings}).start()
    assert check(host.data, *with_settings(host)) == []
    bucket.remove(part)
    assert check(host.data, *with_settings(host)) == [f"blobs/parts/{part[-31:]}: it is missing"]
    assert value_of(copy.api, objects, "k") == content
