"""tako kv and tako bucket."""

import json
import random
import subprocess

import pytest
from lib.apps import BUCKET, DATABASE, KV, QUEUE
from lib.cli import Tako
from lib.data import call, value_of
from lib.host import BIN
from lib.proxy import Proxy, answer_with, drop_answer, problem
from lib.waiting import PATIENCE

BYTES = bytes(range(256))
HOSTILE = ["../out", "/tmp/out", "a/../../out", ".", "..", "a", "a/b", "a//b", "b/", "nul\0", "-",
           "line\nbreak", "x" * 300, "d/" * 200 + "deep", ".git/config", ".tako/index.jsonl",
           ".tako/1", "back\\slash", "é/😀.txt", " "]


@pytest.fixture
def tako(tmp_path, shared_host, api):
    return Tako(tmp_path / "home", shared_host, space=api.space)


def piped(tako, *args, given=b""):
    return subprocess.run([BIN / "tako", *args], env=tako.env, cwd=tako.home, input=given,
                          stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout


def test_kv_entries(tako, api):
    namespace = api.make(KV, {}, name="cache")
    tako.run("kv", "put", "cache", "text", "é\x1b[2J", "--metadata", "a=b=c", "--ttl", "1h")
    piped(tako, "kv", "put", "cache", "bytes", "-f", "-", given=BYTES)
    assert piped(tako, "kv", "get", "--uid", namespace["uid"], "bytes") == BYTES
    assert tako.json("kv", "get", "cache", "bytes")["base64"].startswith("AAECAwQF")
    entry = tako.json("kv", "get", "cache", "text")
    assert entry.pop("expiresAtMillis")
    assert entry == {"key": "text", "metadata": [["a", "b=c"]], "value": "é\x1b[2J"}
    assert "\x1b" not in tako.on_terminal("kv", "get", "cache", "text")[1]

    assert tako.run("kv", "list", "cache").stdout.split() == ["KEY", "bytes", "text"]
    assert tako.json("kv", "list", "cache", "--limit", 1) == [{"name": "bytes"}]
    assert tako.json("kv", "list", "cache", "--prefix", "t") == [{"name": "text"}]
    tako.run("kv", "delete", "cache", "text")
    for args, cause in [(["kv", "get", "cache", "text"], "cache has no key text"),
                        (["kv", "put", "cache", "k"], "VALUE or --file"),
                        (["kv", "put", "cache", "k" * 468, "v"], "467 bytes"),
                        (["kv", "put", "cache", "k", "v", "--ttl", "5s"], "from 60"),
                        (["kv", "put", "cache", "k", "v", "--metadata", "a"], "NAME=TEXT"),
                        (["kv", "get", "cache", "\udcff"], "not UTF-8"),
                        (["kv", "list", "cahce"], "cache"),
                        (["bucket", "list", "cache"], "EdgeKVNamespace")]:
        assert cause in tako.error(*args)


def test_bucket_objects(tako, api):
    api.make(BUCKET, {}, name="files")
    large = random.Random(1).randbytes((8 << 20) + 1)
    piped(tako, "bucket", "put", "files", "dir/large", "-", "--content-type", "a/b", given=large)
    (tako.home / "empty").touch()
    tako.run("bucket", "put", "files", "page.html", "empty")
    assert piped(tako, "bucket", "get", "files", "dir/large") == large
    assert piped(tako, "bucket", "get", "files", "page.html") == b""
    assert tako.json("bucket", "get", "files", "page.html")["contentType"] == "text/html"
    assert [(row["key"], row.get("size")) for row in tako.json(
        "bucket", "list", "files", "--delimiter", "/")] == [("dir/", None), ("page.html", 0)]

    tako.run("bucket", "export", "files", "out", "--prefix", "dir/")
    assert (tako.home / "out/dir/large").read_bytes() == large
    assert json.loads((tako.home / "out/.tako/index.jsonl").read_text()) == {
        "file": "dir/large", "key": "dir/large", "contentType": "a/b"}
    tako.run("bucket", "delete", "files", "dir/large")
    assert "has no key" in tako.error("bucket", "get", "files", "dir/large")
    with open(tako.home / "huge", "wb") as huge:
        huge.truncate(5368709121)
    assert "over an object's limit" in tako.error("bucket", "put", "files", "k", "huge")
    assert "cannot read" in tako.error("bucket", "put", "files", "k", "out")


@pytest.mark.parametrize("command, form, details, describe", [
    ("kv", KV, {"metadata": [["\0", "é"]]}, "getWithMetadata"),
    ("bucket", BUCKET, {"contentType": "a/b"}, "head")])
def test_any_keys_go_out_and_back(tako, api, tmp_path, command, form, details, describe):
    source, copy = api.make(form, {}, name="source"), api.make(form, {}, name="copy")
    for key in HOSTILE:
        call(api, source, "put", key.encode() + BYTES, key=key, **details).ok()
    assert tako.json(command, "export", "source", "in/side") == {"exported": len(HOSTILE)}
    folder = tako.home / "in/side"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == len(HOSTILE) + 1 and all(folder in path.parents for path in files)
    assert (folder / "é/😀.txt").exists() and not (folder / ".git").exists()
    assert "not empty" in tako.error(command, "export", "source", "in/side")

    index = folder / ".tako/index.jsonl"
    index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert tako.json(command, "load", "copy", "in/side/") == {"loaded": len(HOSTILE), "skipped": 0}
    for key in HOSTILE:
        assert value_of(api, copy, key) == key.encode() + BYTES
        assert details.items() <= call(api, copy, describe, key=key).ok()["result"].items()

    index.write_text("\n{}\n")
    assert "index.jsonl:2:" in tako.error(command, "load", "copy", "in/side")
    index.unlink()
    assert "did not finish" in tako.error(command, "load", "copy", "in/side")


def test_loading_a_plain_folder(tako, api):
    api.make(BUCKET, {}, name="files")
    folder = tako.home / "site"
    for name in ["css/a.css", ".env", ".git/config", *(f"n/{n}" for n in range(1001))]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "link").symlink_to(folder / ".env")
    assert tako.json("bucket", "load", "files", "site") == {"loaded": 1002, "skipped": 3}
    assert len({row["key"] for row in tako.json("bucket", "list", "files")}) == 1002
    assert tako.json("bucket", "get", "files", "css/a.css")["contentType"] == "text/css"
    for wrong in ["nowhere", "site/css/a.css"]:
        assert "cannot read" in tako.error("bucket", "load", "files", wrong)


def test_an_expiry_goes_with_its_entry(tako, api):
    api.make(KV, {}, name="source"), api.make(KV, {}, name="copy")
    tako.run("kv", "put", "source", "later", "v", "--ttl", "100h")
    tako.run("kv", "export", "source", "out")
    (tako.home / "out/past").touch()
    with open(tako.home / "out/.tako/index.jsonl", "a") as index:
        json.dump({"file": "past", "key": "past", "expiresAtMillis": 1}, index)
    assert tako.json("kv", "load", "copy", "out") == {"loaded": 1, "skipped": 1}
    first, second = (tako.json("kv", "get", name, "later")["expiresAtMillis"]
                     for name in ["source", "copy"])
    assert abs(first - second) < PATIENCE * 1000


@pytest.mark.parametrize("rule",
                         [drop_answer, answer_with(problem(503, "temporarily_unavailable"))],
                         ids=["lost", "unavailable"])
def test_only_a_write_that_fails_may_have_taken_effect(tako, api, shared_host, tmp_path, rule):
    for form, name in [(KV, "k"), (BUCKET, "b"), (DATABASE, "d")]:
        api.make(form, {}, name=name)
    api.make(QUEUE, {"messageRetentionSeconds": 60}, name="q")
    with Proxy(shared_host, tmp_path) as proxy:
        proxy.use(rule, when=lambda request: "/calls/" in request.path)
        tako = Tako(tako.home, proxy, space=api.space)
        for read in ["sql query d SELECT(1)", "sql schema d", "sql ledger d", "sql export d",
                     "kv get k a", "kv list k", "bucket get b a", "bucket list b", "queue peek q",
                     "queue status q"]:
            said = tako.error(*read.split())
            assert "accepted" not in said and "took effect" not in said, read
        assert sum("/calls/" in request.path for request in proxy.requests) == 10
        for write in ["sql execute d SELECT(1)", "kv put k a b", "queue send q a"]:
            assert "may have accepted" in tako.error(*write.split(), status=3)


def test_a_bad_argument_is_no_type_error(tako, api):
    api.make(QUEUE, {"messageRetentionSeconds": 60}, name="q")
    api.make(DATABASE, {}, name="d")
    said = tako.error("queue", "peek", "q", "--limit", 500)
    assert said == "error: --limit must be at most 100\n"
    assert "TypeError" not in tako.error("sql", "query", "d", "SELECT ?", "-p", "[]")


@pytest.mark.parametrize("form, reads, writes", [
    (KV, "get getWithMetadata list", "put delete"),
    (BUCKET, "get head list", "put delete createMultipartUpload uploadPart "
                              "completeMultipartUpload abortMultipartUpload"),
    (DATABASE, "query inspect ledger export download", "execute transaction upload run load"),
])
def test_each_method_asks_for_read_or_for_write(api, form, reads, writes):
    resource = api.make(form, {})
    methods = [*reads.split(), *writes.split()]
    for permission, allowed in (("read", reads), ("write", writes)):
        user = api.user(permission, "use")
        assert [method for method in methods
                if call(user, resource, method).status in (200, 400)] == allowed.split()
