"""Artifact transport, the built-in targets, and the move of a database to v2."""

import os
import sqlite3
from contextlib import closing

import pytest

from client.test_package import digest
from client.test_trust_signer import canonical
from lib.api import unique
from lib.waiting import eventually
from v1.lane import Lane, conditions, manifest_of, refused
from v1.packages import (APPLICATION, ASSETS, BUNDLE, CORPUS, DATABASE, SET, make, read,
                         released_application)

FIRST = {"0001.sql": b"CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('one');"}
SECOND = {**FIRST, "0002.sql": b"INSERT INTO notes VALUES ('two');"}


def notes(host, database):
    with closing(sqlite3.connect(host.data / f"databases/{database.uid}.db")) as connection:
        return [text for text, in connection.execute("SELECT text FROM notes")]


def probe(lane, content):
    return lane.send("HEAD", f"/artifacts/blobs/{digest(content)}").status


def test_an_upload(lane):
    lane, other = lane.user("read", "write"), lane.user("read", "write")
    code, key = unique().encode(), unique()
    manifest = manifest_of("WorkerBundle", {"main.js": code, "same.js": code, "empty.js": b""})
    spec = {"manifestDigest": digest(canonical(manifest))}
    path = "/artifacts/" + spec["manifestDigest"]
    first = lane.start(manifest, key)
    upload = first.json["uploadId"]
    assert (first.status, first.json["missingBlobs"]) == (201, [digest(code), digest(b"")])
    refused(lane.commit(upload), "artifact_missing", "main.js")
    refused(lane.put(upload, b"undeclared"), "artifact_invalid")
    refused(lane.put(upload, b"short", digest(code)), "artifact_invalid", "size")
    refused(lane.put(upload, code[::-1], digest(code)), "artifact_invalid", "SHA-256")
    assert [lane.put(upload, code).status for _ in range(2)] == [201, 204]
    again = lane.start(manifest)
    assert (again.status, again.json) == (200, {"uploadId": upload, "missingBlobs": [digest(b"")]})
    assert lane.start(manifest, key).body == first.body
    assert lane.put(upload, b"").status == 201
    for response in lane.send("GET", path), lane.at(BUNDLE).apply(spec):
        refused(response, "artifact_missing")
    assert [(r.status, r.json) for r in (lane.commit(upload), lane.commit(upload))] == [
        (201, spec), (200, spec)]
    assert lane.send("GET", path).ok() == manifest and probe(lane, code) == 200

    assert probe(other, code) == 404
    for response in (other.send("GET", path), other.put(upload, code), other.commit(upload),
                     other.send("DELETE", f"/artifacts/uploads/{upload}", key=unique()),
                     other.at(BUNDLE).apply(spec)):
        refused(response, "artifact_missing")
    refused(lane.at(ASSETS).apply(spec), "artifact_invalid", "StaticAssetBundle")
    bundle = lane.at(BUNDLE)
    assert bundle.apply(spec).status == 201 and bundle.observe().status == 200
    assert other.send("GET", path).ok() == manifest and probe(other, code) == 200
    assert other.at(BUNDLE).apply(spec).status == 201
    assert bundle.delete().status == 204


@pytest.mark.skipif(not os.environ.get("TAKO_FULL_SIZE"), reason="it takes seconds")
def test_a_manifest_at_the_limit_of_files(lane):
    manifest = manifest_of("StaticAssetBundle", {f"pages/{n}.html": b"page" for n in range(16384)})
    upload = lane.start(manifest).json["uploadId"]
    lane.put(upload, b"page")
    assets = lane.make(ASSETS, lane.result(lane.commit(upload)))
    assert assets.delete().status == 204


def test_an_abandoned_upload_is_gone(lane):
    upload = lane.start(manifest_of("StaticAssetBundle", {"a": unique().encode()})).json["uploadId"]
    key = unique()
    for _ in range(2):
        assert lane.send("DELETE", f"/artifacts/uploads/{upload}", key=key).status == 204
    refused(lane.commit(upload), "artifact_missing")


def test_bad_manifests(lane):
    good = manifest_of("WorkerBundle", {"main.js": b"a"})
    sql = manifest_of("MigrationBundle", FIRST)

    def module(**changes):
        return {**good, "modules": [{**good["modules"][0], **changes}]}

    for manifest in (
        {**good, "kind": "Other"}, {**good, "files": sql["files"]}, {**good, "mainModule": "x.js"},
        {**good, "modules": good["modules"] * 2}, {**good, "modules": []}, module(name="../a"),
        module(size=-1), module(size=(16 << 20) + 1), module(digest="abc"), module(url="x"),
        module(mediaType="text/html"), module(mediaType="application/source-map+json"),
        {**sql, "files": [{**sql["files"][0], "mediaType": "text/plain"}]},
        manifest_of("MigrationBundle", {f"{n}.sql": b"" for n in range(513)}),
        {**sql, "files": [{**sql["files"][0], "path": str(n), "size": 16 << 20} for n in range(9)]},
    ):
        refused(lane.start(manifest), "artifact_invalid")

    lane.upload("WorkerBundle", {"main.js": b"a"})
    refused(lane.commit(lane.start(module(size=2)).json["uploadId"]), "artifact_invalid", "size")
    upload = lane.start(manifest_of("MigrationBundle", {"a.sql": b"\xff"})).json["uploadId"]
    lane.put(upload, b"\xff")
    refused(lane.commit(upload), "artifact_invalid", "UTF-8")


def test_files_stay_while_a_resource_has_them(new_host):
    host = new_host({"artifacts": {"maxUnusedBytes": 1 << 20}})
    lane, kept, loose = Lane(host.api).install(ASSETS), {"a": b"kept"}, {"a": b"loose"}

    def exists(files):
        return any((host.data / "blobs").rglob("*" + digest(files["a"])[-32:]))

    spec = lane.upload("StaticAssetBundle", kept)
    assets = lane.make(ASSETS, spec)
    large = {"a": bytes(2 << 20)}
    upload = lane.start(manifest_of("StaticAssetBundle", large)).json["uploadId"]
    refused(lane.put(upload, large["a"]), "policy_denied", "maxUnusedBytes")
    unused = lane.upload("StaticAssetBundle", loose)
    assert exists(loose)

    host.config = {"artifacts": {"uploadSeconds": 1}}
    host.restart()
    for files in kept, loose:  # a start gives an upload its next expiry
        assert lane.start(manifest_of("StaticAssetBundle", files)).status == 200
    eventually(lambda: not exists(loose))
    refused(lane.at(ASSETS).apply(unused), "artifact_missing")
    assert exists(kept) and lane.send("GET", "/artifacts/" + spec["manifestDigest"]).ok()
    lane.result(assets.delete())
    eventually(lambda: not exists(kept))


def apply_set(lane, database, files, forms=(SET, APPLICATION)):
    migrations = lane.make(forms[0], lane.upload("MigrationBundle", files))
    application = lane.at(forms[1])
    spec = {"database": database.ref, "migrationSet": migrations.ref}
    return application, application.apply(spec)


def test_a_migration_set_changes_a_real_database(lane_host, lane):
    database = lane.make(DATABASE)
    first, accepted = apply_set(lane, database, FIRST)
    assert conditions(lane.result(accepted)) == {"Ready": "True"}
    assert notes(lane_host, database) == ["one"]
    lane.result(apply_set(lane, database, SECOND)[1])
    assert notes(lane_host, database) == ["one", "two"]
    assert conditions(first.observe().ok()["resource"])["Ready"] == "False"

    rewritten, accepted = apply_set(lane, database, {"0001.sql": b"DROP TABLE notes"})
    error = lane.wait(accepted)["error"]
    assert (error["code"], error["hostCode"]) == ("invalid_argument", "migration_history_conflict")
    refused(rewritten.read(), "resource_not_found")
    assert first.delete().status == 204
    refused(database.delete(), "dependency_in_use")
    assert notes(lane_host, database) == ["one", "two"]


def test_a_database_moves_to_v2(lane_host, lane, tako):
    database = lane.make(DATABASE)
    application, accepted = apply_set(lane, database, FIRST)
    lane.result(accepted)
    name, file = database.name, lane_host.data / f"databases/{database.uid}.db"
    (tako.home / "dump.sql").write_text(tako.run("sql", "export", f"v1:{name}").stdout)
    tako.run("create", "SQLiteDatabase", name)
    tako.run("sql", "load", name, "dump.sql")
    assert "one" in tako.run("sql", "query", name, "SELECT text FROM notes").stdout
    assert "0001.sql" in tako.run("sql", "ledger", name).stdout
    assert "refer to this one" in tako.error("v1", "delete", name, "--yes")
    for each in application, database:
        tako.run("v1", "delete", each.name, "--yes")
    assert not file.exists()


@pytest.mark.skipif(not CORPUS, reason="the public packages are absent")
def test_the_released_identities_need_no_target(lane_host, lane):
    database, migrations, bundle = (read(f"v1alpha5/edge-{name}") for name in (
        "sqlite-database", "sqlite-migration-set", "worker-bundle"))
    application = released_application(database, migrations)
    lane.install(database, migrations, bundle, application)
    lane.make(bundle, lane.upload("WorkerBundle", {"main.js": b"export default {}"}))
    orders = lane.make(database)
    first, accepted = apply_set(lane, orders, FIRST, (migrations, application))
    refused(lane.at(application).prepare(lane.result(accepted)["spec"]), "invalid_argument",
            "exclusive")
    lane.result(first.delete())
    lane.result(apply_set(lane, orders, SECOND, (migrations, application))[1])
    assert notes(lane_host, orders) == ["one", "two"]
    assert lane.send("GET", "/support/interfaces/edge.sql/1.0.0").ok()
    lane.install(make("OwnSql", target=database.kind,
                      providedInterfaces=database.definition["providedInterfaces"]))
    for package, cause in ((read("v1alpha5/edge-kv-namespace"), "not built in"),
                           (read("v1alpha4/edge-kv-namespace"), "v1alpha5")):
        body = {"files": package.files, "unsigned": True}
        assert cause in lane.api.ext("POST", "/lanes/v1/packages", body).json["detail"]
