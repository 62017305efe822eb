"""Namespaces and buckets as Resources, calls through the API, and what they leave behind."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest
from lib.api import unique
from lib.apps import BUCKET, KV
from lib.backup import backup, check, restored
from lib.data import QUICK_SWEEP, await_sweep, blobs, call, query, value_of
from lib.disk import Disk
from lib.waiting import eventually

LARGE = bytes(range(256)) * 300
OBSERVED = {
    KV: {"namespaceExists": True, "maxKeyBytes": 467, "maxValueBytes": 26214400,
         "maxMetadataBytes": 1024, "consistency": "eventual"},
    BUCKET: {"bucketExists": True, "maxKeyBytes": 979, "maxObjectBytes": 5368709120,
             "maxSinglePutBytes": 314572800, "maxMultipartParts": 10000,
             "consistency": "strong-read-after-write"},
}
both = pytest.mark.parametrize("form", [KV, BUCKET], ids=["kv", "bucket"])


@both
def test_life_of_a_resource(api, form):
    for spec in [{"a": 1}, None, []]:
        assert api.create(form, spec).code in ("invalid_spec", "invalid_request")
    for inputs in [{}, {"a": "b"}]:
        assert api.create(form, {}, privateInputs=inputs).status == 422
    resource = api.make(form, {})
    uid = resource["uid"]
    assert (resource["observed"], resource["output"]) == (OBSERVED[form], {})
    call(api, resource, "put", b"kept", key="k").ok()

    api.update(uid, 1, {"a": 1}).refused("invalid_spec")
    api.wait(api.update(uid, 1, {}))
    updated = api.get(uid)
    assert (updated["observedGeneration"], updated["observed"]) == (2, OBSERVED[form])
    assert value_of(api, resource, "k") == b"kept"

    api.wait(api.delete(uid, 2))
    call(api, resource, "get", key="k").refused("gone")
    assert value_of(api, api.make(form, {}, name=resource["name"]), "k") is None


def test_a_call_needs_use_and_its_methods_permission(api):
    namespace = api.make(KV, {})
    for permissions, may_get, may_put in [
            (["read", "write"], False, False), (["use"], False, False),
            (["use", "read"], True, False), (["use", "write"], False, True)]:
        user = api.user(*permissions)
        assert call(user, namespace, "get", key="k").code == (None if may_get else "forbidden")
        assert call(user, namespace, "put", b"", key="k").code == (None if may_put else "forbidden")
    stranger = api.new_space().user("read", "write", "use")
    call(stranger, namespace, "get", key="k").refused("not_found")
    call(api.but(token=None), namespace, "get", key="k").refused("unauthenticated")


def test_bad_calls_name_their_cause(api):
    namespace, bucket = api.make(KV, {}), api.make(BUCKET, {})
    call(api, namespace, "head", key="k").refused("not_found", "no method head")
    call(api, api.entry(), "get", key="k").refused("not_found", "no method get")
    call(api, {"uid": "nothing"}, "get", key="k").refused("not_found")
    for body, cause in [({}, "/arguments"), ({"arguments": []}, "/arguments"),
                        ({"arguments": {}, "more": 1}, "/more"),
                        ({"arguments": {}, "bytes": "a"}, "/bytes"),
                        ({"arguments": {}, "bytes": 1}, "/bytes")]:
        api.ext("POST", f"/resources/{namespace['uid']}/calls/put", body).refused(
            "invalid_request", cause)
    upload = call(api, bucket, "createMultipartUpload", key="k").ok()["result"]
    for resource, method, arguments, cause in [
            (namespace, "get", {}, "TypeError: key"),
            (namespace, "get", {"key": ""}, "invalid_key: "),
            (namespace, "put", {"key": "k", "metadata": {"a": "b"}}, "TypeError: metadata"),
            (namespace, "put", {"key": "k", "metadata": [["a"]]}, "TypeError: metadata"),
            (bucket, "put", {"key": "k", "ifmatch": "a"}, "no argument ifmatch"),
            (bucket, "uploadPart", {"key": "k", **upload}, "TypeError: partNumber"),
            (bucket, "completeMultipartUpload", {"key": "k", **upload}, "TypeError: parts")]:
        call(api, resource, method, **arguments).refused("invalid_request", cause)
    assert value_of(api, namespace, "k") is None and value_of(api, bucket, "k") is None


def test_a_calls_bytes_may_follow_its_line(api):
    def plainly(path, body):
        return api.ext("POST", path, body, headers={"Content-Type": "application/octet-stream"})

    namespace = api.make(KV, {})
    calls, line = f"/resources/{namespace['uid']}/calls", b'{"arguments": {"key": "k"}}'
    assert "bytes" not in plainly(f"{calls}/get", line).ok()
    for value in LARGE, b"\n\n", b"":
        plainly(f"{calls}/put", line + b"\n" + value).ok()
        assert value_of(api, namespace, "k") == value
        answer = plainly(f"{calls}/getWithMetadata", line)
        head, rest = answer.body.split(b"\n", 1)
        assert (answer.headers["Content-Type"], rest) == ("application/octet-stream", value)
        assert json.loads(head) | {"bytes": ANY} == call(api, namespace, "getWithMetadata",
                                                         key="k").ok()
    for body, cause in [(b"", "JSON"), (b"{\n" + line[1:], "JSON"), (b"{}\nv", "/arguments"),
                        (b'{"arguments": {}, "bytes": ""}\nv', "/bytes"),
                        (b'{"arguments": {}}\nv', "TypeError: key")]:
        plainly(f"{calls}/put", body).refused("invalid_request", cause)
    plainly(f"/spaces/{api.space}/artifacts", b'{"digests": []}').refused("unsupported_media_type")


def begin_upload(api, bucket):
    upload = {"key": unique()}
    upload |= call(api, bucket, "createMultipartUpload", **upload).ok()["result"]
    call(api, bucket, "uploadPart", b"part", partNumber=1, **upload).ok()
    return upload


def test_deleting_removes_all_of_its_own_and_nothing_else(new_host):
    host = new_host(QUICK_SWEEP)
    api = host.api
    doomed = [api.make(KV, {}), api.make(BUCKET, {})]
    kept = api.make(BUCKET, {})
    for resource in [*doomed, kept]:
        call(api, resource, "put", LARGE, key="large").ok()
    begin_upload(api, doomed[1])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: call(api, doomed[0], "put", b"", key=str(n)).ok(), range(300)))

    for resource in doomed:
        api.wait(api.delete(resource["uid"], 1))
    assert query(host, "SELECT count(*) FROM items") == ["1"]
    assert len(await_sweep(host)) == 1 and value_of(api, kept, "large") == LARGE

    query(host, "DELETE FROM collections")
    api.wait(api.update(kept["uid"], 1, {}), "failed")
    assert api.get(kept["uid"])["observed"] == {**OBSERVED[BUCKET], "bucketExists": False}
    api.wait(api.delete(kept["uid"], 2))
    assert await_sweep(host) == set()


@pytest.mark.sqlite
def test_a_backup_has_objects_and_uploads_and_check_sees_damage(new_host, tmp_path):
    host = new_host()
    bucket = host.api.make(BUCKET, {})
    for value in [LARGE[::-1], LARGE]:
        call(host.api, bucket, "put", value, key="k").ok()
    upload = begin_upload(host.api, bucket)
    part = call(host.api, bucket, "uploadPart", b"new", partNumber=1, **upload).ok()["result"]

    copy = restored(new_host, backup(host, tmp_path / "backup")).start()
    call(copy.api, bucket, "completeMultipartUpload", json.dumps([part]).encode(), **upload).ok()
    assert [value_of(copy.api, bucket, key) for key in ["k", upload["key"]]] == [LARGE, b"new"]
    assert check(copy.data) == []
    for damage, fault in [("UPDATE items SET size = size + 1", "do not add up"),
                          ("UPDATE items SET collection = 1", "but no Resource"),
                          ("DELETE FROM items", "not due for removal")]:
        query(copy, damage)
        assert fault in " ".join(check(copy.data))


def test_an_abandoned_upload_goes(new_host):
    host = new_host()
    bucket = host.api.make(BUCKET, {})
    first = begin_upload(host.api, bucket)
    host.config = {"data": {"graceSeconds": 1, "uploadSeconds": 1}}
    host.restart()
    call(host.api, bucket, "uploadPart", b"again", partNumber=2, **first).ok()
    call(host.api, bucket, "createMultipartUpload", key="never used").ok()
    eventually(lambda: query(host, "SELECT count(*) FROM items") == ["0"], "the uploads to expire")
    assert await_sweep(host) == set()
    call(host.api, bucket, "abortMultipartUpload", **first).refused("invalid_request",
                                                                    "upload_not_found")


def test_a_put_that_does_not_finish_leaves_no_blob(new_host):
    host = new_host(QUICK_SWEEP, start=False)
    disk = Disk(host, "blobs")
    api = host.start().api
    bucket, doomed = api.make(BUCKET, {}), api.make(BUCKET, {})
    call(api, bucket, "put", LARGE, key="k").ok()
    needed = blobs(host)

    for fault in ["full", "broken"]:
        with disk.being(fault):
            call(api, bucket, "put", LARGE[::-1], key="k").refused("temporarily_unavailable")

    with ThreadPoolExecutor(1) as pool:
        with disk.being("slow"):
            late = pool.submit(call, api, doomed, "put", LARGE, key="k")
            eventually(disk.held, "the blob's sync")
            api.wait(api.delete(doomed["uid"], 1))
        late.result().refused("temporarily_unavailable", "deleted")
        assert await_sweep(host) == needed

        with disk.being("slow"):
            cut = pool.submit(call, api, bucket, "put", LARGE[::-1], key="k")
            for _ in disk.syncs(cut.done):
                if blobs(host) != needed:
                    host.kill()
                    break
        assert isinstance(cut.exception(), (OSError, http.client.HTTPException))

    host.start()
    assert await_sweep(host) == needed
    assert value_of(api, bucket, "k") == LARGE
    assert query(host, "SELECT count(*) FROM items") == ["1"]
