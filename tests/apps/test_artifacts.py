"""Uploads, manifests, custody and collection, for the three Forms that hold files."""

import json
import random
import time

import pytest

from lib.apps import ASSETS, BUNDLE, MIGRATION_SETS, artifact, upload
from lib.artifacts import blob, digest, failure, fresh, listing, missing, remove
from lib.backup import check
from lib.disk import Disk
from lib.waiting import eventually, together

MIB = 1 << 20
MODULE = "application/javascript+module"
SET = MIGRATION_SETS[0]


def put(api, name, content):
    return api.ext("PUT", f"/spaces/{api.space}/artifacts/{name}", content)


def entry(source, **fields):
    return {"path": "a", "mediaType": "text/plain", **source, **fields}


def test_only_what_the_space_lacks_is_missing(api):
    held, other = fresh(), fresh()
    assert put(api, digest(held), held).ok() == {**upload(api, held), "byteSize": len(held)}
    assert missing(api, other, held, b"", other) == [other, b""]
    upload(api, b"")
    assert missing(api, b"") == missing(api) == []


def test_an_upload_must_be_what_it_says(api, shared_host):
    content = fresh()
    for name in (digest(b"other"), digest(content).upper(), digest(content)[1:]):
        put(api, name, content).refused("invalid_request", "SHA-256")
    assert missing(api, content, b"other") == [content, b"other"]
    assert not blob(shared_host, content).exists()
    for body in ({}, {"digests": "a"}, {"digests": [1]}, {"digests": ["sha256:" + "0" * 64]},
                 {"digests": [], "x": 1}, {"digests": ["0" * 64] * 2049}):
        api.ext("POST", f"/spaces/{api.space}/artifacts", body).refused("invalid_request")


def test_uploads_need_write_in_a_space_that_exists(api):
    content = fresh()
    for client in (api.user("read", "use"), api.but(space="no-such-space")):
        put(client, digest(content), content).refused("forbidden")
        client.ext("POST", f"/spaces/{client.space}/artifacts",
                   {"digests": []}).refused("forbidden")
    put(api.but(token=None), digest(content), content).refused("unauthenticated")
    assert missing(api, content) == [content]
    put(api.user("write"), digest(content), content).ok()


def test_a_digest_grants_nothing_in_another_space(api):
    secret, other = fresh(), api.new_space()
    spec = artifact(api, {"a": secret})
    api.make(ASSETS, spec)
    assert missing(other, secret) == [secret]
    assert "artifact_unavailable: the manifest: the Space holds no" in failure(other, spec)
    named = listing(other, {"files": [entry(upload(api, secret))]})
    assert "artifact_unavailable: a: the Space holds no" in failure(other, named)


def test_a_deleted_space_leaves_its_successor_nothing(api):
    content = fresh()
    upload(api, content)
    api.ext("DELETE", f"/spaces/{api.space}").ok()
    api.ext("PUT", f"/spaces/{api.space}", {}).ok()
    assert missing(api, content) == [content]


KINDS = [
    (BUNDLE, {"entrypoint": "z/é.js"},
     {"z/é.js": (b"syntax error", MODULE), "t": (b"\xff", "text/plain"),
      "b": (b"", "application/octet-stream"), "w": (b"no wasm", "application/wasm"),
      "m": (b"{", "application/source-map+json")}),
    (ASSETS, {}, {"z": (b"\0\xff", "Image/X.y+z"), "z/a": (b"", "a/b"), "Z": (b"", "a/b"),
                  ".well-known/a b%20": (b"x", "text/html"), "é" * 512: (b"x", "a/b")}),
    *[(form, {}, {"2.sql": (b"not sql\r\n\0", "application/sql"),
                  "1.sql": (b"", "application/sql")}) for form in MIGRATION_SETS],
]


@pytest.mark.parametrize("form, extra, files", KINDS)
def test_observed_repeats_the_manifest_and_never_changes(api, form, extra, files):
    spec = artifact(api, files, **extra)
    resource = api.make(form, spec)
    assert resource["output"] == {}
    assert resource["observed"] == {
        "manifestSha256": spec["artifact"]["sha256"], "fileCount": len(files), **extra,
        "totalBytes": sum(len(content) for content, _ in files.values()),
        "files": [{"path": path, "sha256": digest(content), "mediaType": kind,
                   "byteSize": len(content)} for path, (content, kind) in files.items()]}

    source = spec["artifact"]
    for change in ({"url": source["url"] + "x"}, {"sha256": "0" * 64}):
        api.update(resource["uid"], 1, {"artifact": {**source, **change}}).refused("invalid_spec")
    api.wait(api.update(resource["uid"], 1, {"artifact": dict(reversed(source.items()))}))
    updated = api.get(resource["uid"])
    assert (updated["generation"], updated["observed"]) == (2, resource["observed"])
    remove(api, resource)


HERE = "uploads.tako.invalid"
BAD_SOURCES = [
    *[{"url": url} for url in (
        f"http://{HERE}/a", "/a", "https:///a", f"https://u@{HERE}/", f"https://{HERE}/?",
        f"https://{HERE}/#", f"https://{HERE}/é", f"https://{HERE}/a b", f"https://{HERE}/\0",
        f"https://{HERE}/".ljust(8193, "a"), "", 1, None)],
    *[{"sha256": text} for text in ("A" * 64, "0" * 63, "0" * 64 + "\n", "sha256:" + "0" * 64, 1)],
    {"extra": 1},
]


def test_a_bad_spec_is_refused(api):
    good = artifact(api, {"a": "a"})
    source = good["artifact"]
    with api.unchanged():
        for spec in [{}, {**good, "x": 1}, {"artifact": {"url": source["url"]}},
                     *({"artifact": {**source, **bad}} for bad in BAD_SOURCES)]:
            api.create(ASSETS, spec).refused("invalid_spec", "/spec/")
        assert api.create(ASSETS, good, privateInputs={"a": "b"}).status == 422
    api.make(ASSETS, {"artifact": {**source, "url": source["url"].ljust(8192, "a")}})


def test_a_bad_manifest_fails_with_its_cause(api):
    source = upload(api, b"text")
    good, module = entry(source), entry(source, path="m.js", mediaType=MODULE)
    text = json.dumps({"files": [good]}).encode()
    cases = [
        *[(ASSETS, bad, "not valid JSON") for bad in (
            b"", text + b"x", text.replace(b'"a"', b'"\xff"'), text[:-1] + b', "files": []}')],
        *[(ASSETS, bad, "exactly the key files") for bad in (
            [], {}, {"files": [good], "entrypoint": "a"})],
        *[(ASSETS, {"files": bad}, "1 to 512") for bad in (
            [], {}, [entry(source, path=str(i)) for i in range(513)])],
        (ASSETS, {"files": [good, good]}, "/files/1/path is that of an earlier"),
        (ASSETS, {"files": [{"path": "a", **source}]}, "/files/0 must"),
        (ASSETS, {"files": [{"path": "a", "type": "a/b", **source}]}, "/files/0/mediaType"),
        (ASSETS, {"files": [{"name": "a", "mediaType": "a/b", **source}]}, "/files/0/path"),
        (ASSETS, {"files": ["a"]}, "/files/0 must"),
        *[(ASSETS, {"files": [entry(source, **bad)]}, "/files/0") for bad in BAD_SOURCES],
        *[(ASSETS, {"files": [entry(source, path=path)]}, "/files/0/path") for path in (
            "", "/a", "a/", "a//b", "./a", "a/..", "a\\b", "a?", "a#", "a\0", "a\x1f", "a\x7f",
            "é" * 512 + "a", 1)],
        *[(ASSETS, {"files": [entry(source, mediaType=kind)]}, "/mediaType") for kind in (
            "text/html; charset=utf-8", "text", "a/", "/b", "a/b/c", "a/b\r\nX: y", "a/b\0", "é/b",
            "a/" + "b" * 254, None)],
        (BUNDLE, {"files": [module]}, "entrypoint and files"),
        (BUNDLE, {"files": [module], "main": "m.js"}, "/entrypoint"),
        *[(BUNDLE, {"files": [good, module], "entrypoint": bad}, "/entrypoint")
          for bad in ("a", "M.js", "./m.js", "m.js\0", 1)],
        *[(BUNDLE, {"files": [module, entry(source, mediaType=kind)], "entrypoint": "m.js"},
           "/files/1/mediaType") for kind in ("application/json", "text/javascript", "Text/Plain")],
        (SET, {"files": [good]}, "must be application/sql"),
        (ASSETS, text.ljust(MIB + 1), "over the limit of 1 MiB"),
    ]
    for form, manifest, cause in cases:
        message = failure(api, listing(api, manifest), form)
        assert message.startswith("artifact_invalid: the manifest: ") and cause in message, manifest
    api.make(ASSETS, listing(api, (b"\xef\xbb\xbf" + text + b"\r\n").ljust(MIB)))


@pytest.mark.parametrize("form", MIGRATION_SETS)
def test_migrations_are_utf8_without_a_mark(api, form):
    for content, cause in [(b"\xef\xbb\xbfSELECT 1", "byte order mark"), (b"-- \xe9", "not UTF-8"),
                           (b"\xed\xa0\x80", "not UTF-8"), (b"\xc0\x80", "not UTF-8")]:
        message = failure(api, artifact(api, {"1.sql": "", "2.sql": content}), form)
        assert message.startswith("artifact_invalid: 2.sql: ") and cause in message


def test_sizes_hold_to_their_limits(new_host):
    api, large = new_host().api, bytes(16 * MIB)
    put(api, digest(large + b"x"), large + b"x").refused("request_too_large", "16777216")
    big, empty, one = upload(api, large), upload(api, b""), upload(api, b"x")
    files = [entry(big if i < 8 else empty, path=str(i)) for i in range(512)]
    observed = api.make(ASSETS, listing(api, {"files": files}))["observed"]
    assert (observed["fileCount"], observed["totalBytes"]) == (512, 128 * MIB)
    files[8] = entry(one)
    assert "a: it takes the files over" in failure(api, listing(api, {"files": files}))


def test_an_update_finds_damage_and_an_upload_mends_it(api, shared_host):
    content = fresh()
    spec = artifact(api, {"a": content})
    resource = api.make(ASSETS, spec)
    blob(shared_host, content).write_bytes(content[::-1])
    op = api.wait(api.update(resource["uid"], 1, spec), "failed")
    assert op["error"]["code"] == "artifact_unavailable"
    assert missing(api, content) == [content]
    upload(api, content)
    api.wait(api.update(resource["uid"], 2, spec))
    assert api.get(resource["uid"])["observed"] == resource["observed"]


def test_a_failed_create_is_recovered_by_an_update(api):
    content = fresh()
    spec = listing(api, {"files": [entry(upload(api.new_space(), content))]})
    uid = api.wait(api.create(ASSETS, spec), "failed")["resourceUid"]
    upload(api, content)
    api.wait(api.update(uid, 1, spec))
    assert api.get(uid)["observed"]["totalBytes"] == len(content)


@pytest.mark.parametrize("fault", ["full", "broken"])
def test_an_upload_that_the_disk_refuses_is_not_acknowledged(new_host, fault):
    host, content = new_host(start=False), fresh()
    disk = Disk(host, "blobs")
    api = host.start().api
    upload(api, fresh())
    with disk.being(fault):
        put(api, digest(content), content).refused("temporarily_unavailable")
    assert missing(api, content) == [content]
    assert list((host.data / "blobs/.drafts").iterdir()) == []
    upload(api, content)
    assert missing(api, content) == []


def test_unused_uploads_have_a_limit_in_each_space(new_host):
    api = new_host({"artifacts": {"maxUnusedBytes": 3 * 65536}}).api
    first, second, late = fresh(), fresh(), fresh()
    spec = artifact(api, {"a": first, "b": second})
    put(api, digest(late), late).refused("request_too_large", "artifacts.maxUnusedBytes")
    upload(api, first)
    upload(api.new_space(), late)

    resource = api.make(ASSETS, spec)
    large = bytes(3 * 65536 + 1)
    put(api, digest(large), large).refused("request_too_large")
    upload(api, late)
    remove(api, resource)
    put(api, digest(b"more"), b"more").refused("request_too_large")


def test_many_small_uploads_stop_exactly_at_the_limit(new_host):
    api = new_host({"artifacts": {"maxUnusedBytes": 200 * 65536}}).api
    for _ in range(200):
        upload(api, fresh())
    put(api, digest(b"more"), b"more").refused("request_too_large")


def test_a_blob_stays_exactly_while_something_holds_it(new_host):
    host = new_host()
    api, other = host.api, host.api.new_space()
    shared, twice, own, failed, unused = (fresh() for _ in range(5))
    spec = artifact(api, {"a": shared, "b": twice, "c": own})
    first = api.make(ASSETS, spec)
    second = api.make(ASSETS, artifact(api, {"b": twice}))
    third = other.make(ASSETS, artifact(other, {"a": shared}))
    failure(api, artifact(api, {"1.sql": failed, "2.sql": b"\xff"}), SET)

    # Asking again makes each upload expire by the new setting.
    host.config = {"artifacts": {"uploadSeconds": 1}}
    draft = host.data / "blobs/.drafts/d-left-by-a-crash"
    draft.write_text("half")
    host.restart(kill=True)
    assert not draft.exists()
    assert missing(api, shared, twice, own, failed) == missing(other, shared) == []
    upload(api, unused)
    eventually(lambda: not blob(host, unused).exists() and not blob(host, failed).exists())
    api.wait(api.update(first["uid"], 1, spec))

    remove(api, first)
    eventually(lambda: not blob(host, own).exists())
    assert blob(host, shared).exists() and blob(host, twice).exists()
    assert missing(api, shared) == [shared]
    remove(api, second)
    remove(other, third)
    eventually(lambda: not blob(host, shared).exists() and not blob(host, twice).exists())
    assert check(host.data, *host.place[2:]) == []


def test_collection_never_takes_what_a_create_has_won(new_host):
    """Spaces upload the same files just as their own and the others' holds on them end."""
    host = new_host({"artifacts": {"uploadSeconds": 1}})
    contents = [fresh() for _ in range(300)]

    def churn(seed):
        api, chance, made = host.api.new_space(), random.Random(seed), 0
        end = time.monotonic() + 2
        while time.monotonic() < end or not made:
            files = dict(zip("ab", chance.sample(contents, 2)))
            op = api.wait(api.create(ASSETS, artifact(api, files)), "succeeded", "failed")
            if op["status"] == "succeeded":
                made += 1
                assert all(blob(host, each).read_bytes() == each for each in files.values())
            else:
                assert op["error"]["code"] == "artifact_unavailable"
            api.wait(api.delete(op["resourceUid"], 1))

    together(*(lambda seed=seed: churn(seed) for seed in range(3)))
    eventually(lambda: not list((host.data / "blobs/artifacts").iterdir()))
    assert "cannot use an artifact's file" not in host.log
