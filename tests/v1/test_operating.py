"""Installs, revocation, the lanes' separation, and what outlasts a kill, a backup or a move."""

import json

import pytest

from client.test_package import digest
from client.test_trust_signer import IDENTITY, POLICY, Sigstore, canonical
from lib.api import ENTRY, unique
from lib.backup import backup, check, migrate, restored
from lib.cli import Tako
from lib.cluster import Cluster
from lib.contract import EXTENSION, V2
from lib.database import Database
from lib.waiting import eventually
from v1.lane import DISCOVERY, Lane, driver, refused
from v1.packages import (
    ASSETS, CORPUS, DATABASE, DIALECT, DRAFT, EDGE, LINK, NOTE, STONE, TEXT, closed, make, read)


def test_from_off_through_an_install_to_a_revocation(new_host, target, tmp_path):
    host = new_host(driver(target, [NOTE]))
    lane, tako = Lane(host.api), Tako(tmp_path / "home", host)
    folder = NOTE.save(tmp_path / "note")
    assert host.api.request("GET", DISCOVERY).status == 404
    refused(lane.send("GET", "/forms"), "form_unknown", "tako package install")
    assert "--unsigned" in tako.error("package", "install", folder)

    sound = {"files": NOTE.files, "unsigned": True}
    for code, hint, body in [
        ("invalid_request", "bundle", {"files": NOTE.files}),
        ("invalid_request", "differs", {**sound, "files": {**NOTE.files, "definition.json": "{}"}}),
        ("invalid_request", "relative", {**sound, "files": {**NOTE.files, "../a.json": "{}"}}),
        ("invalid_request", "BUILD",
         {**sound, "files": make("A", definitionVersion="1.0.0+a").files}),
        ("unsupported_form", "no driver", {**sound, "files": DRAFT.files}),
        ("unsupported_form", "built-in", {**sound, "target": "ModuleWorker"}),
        ("invalid_request", "has no field value", {**sound, "target": DATABASE.kind}),
        ("invalid_request", "needs the field manifestDigest",
         {**sound, "files": DATABASE.files, "target": ASSETS.kind}),
    ]:
        host.api.ext("POST", "/lanes/v1/packages", body).refused(code, hint)
    unserved = DRAFT.save(tmp_path / "draft")
    assert "--target" in tako.error("package", "install", unserved, "--unsigned")
    for path in "packages", "revocations":
        host.api.user("write").ext("POST", f"/lanes/v1/{path}", sound).refused("forbidden")
    assert host.api.request("GET", DISCOVERY).status == 404

    assert NOTE.digest in tako.run("package", "install", folder, "--unsigned").stdout
    lane.install(NOTE)
    other = tako.error("package", "install", make("Note").save(tmp_path / "other"), "--unsigned",
                       "--target", DATABASE.kind)
    assert "name_conflict" in other and "definitionVersion" in other
    note = lane.make(NOTE)
    update = note.reviewed({"value": "b"}, 1)
    assert "no installed" in tako.error("package", "revoke", DRAFT.digest, "--yes")
    tako.run("package", "revoke", NOTE.digest, "--yes")
    assert tako.json("package", "list") == [{
        "formRef": NOTE.ref, "packageDigest": NOTE.digest, "target": "driver", "publisher": None,
        "revoked": True}]
    refused(note.put(update, 1), "policy_denied")
    refused(lane.at(NOTE).prepare({}), "policy_denied")
    assert lane.send("GET", "/forms").ok()["forms"][0]["activated"] is False
    again = tako.error("package", "install", folder, "--unsigned")
    assert "has been revoked" in again and "whoami" not in again
    assert note.observe().ok()["resource"] == note.get()
    lane.result(note.delete())


def test_a_built_in_target_stands_in_for_no_other_behaviour(lane, tako, tmp_path):
    bucket = make("ObjectBucket", apiVersion=EDGE)
    claims = [
        (bucket, DATABASE.kind, "Takoform's"),
        (make(DATABASE.kind, apiVersion=EDGE, definitionVersion="9.0.0"), DATABASE.kind,
         "Takoform's"),
        (make("Linked", providedInterfaces=[LINK]), DATABASE.kind, "Interface test.link"),
        (make("Addressed", outputSchema={**DIALECT, **closed(["url"], url=TEXT)}), DATABASE.kind,
         "output url"),
    ]
    if CORPUS:
        claims += [(read(f"v1alpha5/edge-{name}"), target, "Takoform's") for name, target in [
            ("object-bucket", DATABASE.kind), ("kv-namespace", DATABASE.kind),
            ("worker-bundle", ASSETS.kind)]]
    before = lane.send("GET", "/support/forms").ok()
    for package, target, cause in claims:
        body = {"files": package.files, "unsigned": True, "target": target}
        lane.api.ext("POST", "/lanes/v1/packages", body).refused("invalid_request", cause)
    assert lane.send("GET", "/support/forms").ok() == before

    refusal = tako.error("package", "install", bucket.save(tmp_path / "bucket"), "--unsigned")
    assert "driver" in refusal and "--target" not in refusal


def test_a_publisher_signs_and_revokes(lane, tako, tmp_path):
    sigstore, package = Sigstore(tmp_path), make("Signed" + unique())
    genesis = tako.run("package", "checkpoint").stdout.encode()
    statement = {
        "apiVersion": "trust.forms.takoform.com/v1", "kind": "FormPackageRevocation", "sequence": 1,
        "statementVersion": "1.0.0", "packageDigest": package.digest, "formRef": package.ref,
        "reasonCode": "contract-invalid", "summary": "A test.", "issuedAt": "2026-01-01T00:00:00Z",
        "effects": dict.fromkeys(("blockNewCreateOrUpdate", "blockActivation",
                                  "retainBytesForObserveAndDelete"), True)}
    for name, content in {"policy": POLICY, "root": sigstore.root(), "statement": statement,
                          "bundle": sigstore.bundle(package.subject),
                          "0": json.loads(genesis), "0.sig": sigstore.bundle(genesis)}.items():
        (tako.home / name).write_bytes(canonical(content))
    first = tako.run("package", "checkpoint", "0", "statement").stdout.encode()
    (tako.home / "1").write_bytes(first)
    (tako.home / "1.sig").write_bytes(canonical(sigstore.bundle(first)))

    def trust(n):
        return ("--policy", "policy", "--trusted-root", "root", "--checkpoint", n,
                "--checkpoint-bundle", f"{n}.sig")

    install = ("package", "install", package.save(tmp_path / "package"), "--target", DATABASE.kind)
    assert "signature" in tako.error(*install, "--bundle", "0.sig", *trust(0))
    assert "checkpoint" in tako.error(*install, "--bundle", "bundle", *trust(1))
    swapped = tako.error(*install, "--bundle", "bundle", *trust(0)[:-1], "1.sig")
    assert "signs something other" in swapped and swapped.count("the checkpoint") == 1
    assert tako.error("package", "revoke", "--policy", "root", *trust(0)[2:]).count(
        "the publisher") == 1
    refused(lane.at(package).prepare({}), "form_unknown")
    assert tako.json(*install, "--bundle", "bundle", *trust(0))["publisher"] == IDENTITY
    made = lane.make(package)
    assert package.digest in tako.run("package", "revoke", *trust(1)).stdout
    refused(lane.at(package).prepare({}), "policy_denied")
    assert "checkpoint" in tako.error(*install, "--bundle", "bundle", *trust(0))
    again = tako.error(*install, "--bundle", "bundle", *trust(1))
    assert "has revoked" in again and "whoami" not in again
    assert made.get()["form"]["formRef"] == package.ref
    lane.result(made.delete())


def test_lists_tell_apart_names_that_start_alike(new_host):
    lane = Lane(new_host().api)
    packages = [make(kind, target=DATABASE.kind, apiVersion=group)
                for group in ("a.example.org", "a.example", "a.examples") for kind in ("Db", "Db2")]
    lane.install(*packages)

    def forms(**query):
        return [form["identity"]["formRef"]
                for form in lane.send("GET", "/forms", query=query).ok()["forms"]]

    def listed(path, **query):
        return lane.api.items(f"{EXTENSION}/lanes/v1/{path}", limit=2, **query)

    refs = [package.ref for package in packages]
    assert forms() == [item["formRef"] for item in listed("packages")] == refs
    assert forms(group="a.example") == refs[2:4]
    assert forms(group="a.example", kind="Db") == refs[2:3]
    assert forms(kind="Db2") == refs[1::2]

    made = [lane.at(package, name) for name in ("a-b", "a", "ab") for package in packages[1::2]]
    for each in made:
        lane.result(each.apply({}))
    made.sort(key=lambda each: each.at_target)
    for query, wanted in ({}, made), ({"name": "a"}, made[3:6]), ({"name": "b"}, []):
        items = listed("resources", space=lane.api.space, **query)
        assert [item["resource"] for item in items] == [each.get() for each in wanted]
        assert all(item["phase"] == "idle" for item in items)


def test_neither_lane_reaches_the_other(lane, tako):
    api, database, key = lane.api, lane.at(DATABASE), unique()
    op = lane.wait(database.put(database.reviewed({}), key=key))["id"].removeprefix("op_")
    uid, space = database.uid, api.space
    entry = api.get(api.wait(api.create(ENTRY, {"key": "k", "value": "v"}, key,
                                        name=database.name))["resourceUid"])
    for client in api, api.user("read", "write", "use"):
        for response in (
            client.v2("GET", f"/resources/{uid}"), client.update(uid, 1, {}), client.delete(uid, 1),
            client.v2("GET", f"/operations/{op}"), client.ext("GET", f"/operations/{op}"),
            client.replenish(op, {}), client.ext("GET", f"/resources/{uid}/referrers"),
            client.ext("GET", f"/resources/{uid}/logs"),
            client.ext("POST", f"/resources/{uid}/calls/ledger", {"arguments": {}}),
            client.ext("DELETE", f"/lanes/v1/resources/{entry['uid']}"),
            client.ext("GET", f"/lanes/v1/operations/{entry['lastOperation']}"),
            client.ext("POST", f"/lanes/v1/resources/{entry['uid']}/calls/get", {"arguments": {}}),
        ):
            response.refused("not_found")
        for path, query in [
            (V2 + "/resources", {}), (V2 + "/resources", {"space": space}),
            (V2 + "/resources", {"name": database.at_target}), (EXTENSION + "/forms", {}),
            (EXTENSION + "/operations", {}), (EXTENSION + "/operations", {"resource": uid}),
            (EXTENSION + "/resources", {"space": space, "prefix": "n"}),
            (EXTENSION + "/spaces", {}), (EXTENSION + f"/spaces/{space}/resources", {}),
            (EXTENSION + f"/spaces/{space}/activity", {}),
        ]:
            text = json.dumps(client.items(path, **query))
            assert uid not in text and '"~' not in text and "takoform-v1" not in text, path
    api.ext("GET", f"/resources/{uid}/graph").refused("not_found")
    api.create("takoform-v1:SQLiteDatabase", {}).refused("invalid_request")
    refused(lane.send("GET", f"/operations/op_{entry['lastOperation']}"), "operation_not_found")

    code = lane.upload("StaticAssetBundle", {"a": key.encode()})
    assets, sha256 = lane.at(ASSETS, database.name), digest(key.encode())[7:]
    lane.result(assets.apply(code))
    assert api.ext("POST", f"/spaces/{space}/artifacts", {"digests": [sha256]}).ok()["missing"]
    assert {item["resource"]["metadata"]["uid"] for item in tako.json("v1", "list")} == {
        uid, assets.uid}
    assert len(api.items(EXTENSION + "/lanes/v1/resources", space=space, limit=1)) == 2
    assert "KIND/NAME" in tako.error("v1", "get", database.name)
    assert tako.json("v1", "get", f"{DATABASE.kind}/{database.name}") == database.get()

    api.wait(api.delete(entry["uid"], 1))
    api.ext("DELETE", f"/spaces/{space}").refused("dependency_conflict", "v1")
    for handle in assets, database:
        lane.result(handle.delete())
    api.ext("DELETE", f"/spaces/{space}").ok()


def test_an_admin_resolves_a_stuck_operation(lane, tako, steered):
    note = lane.at(NOTE)
    steered.script(note.at_target, apply=["unknown-before"], reconcile=["unknown-before always"])
    accepted = note.apply({})
    id = accepted.json["operation"]["id"]
    eventually(lambda: lane.send("GET", f"/operations/{id}").ok()["metadata"]["phase"]
               == "Reconciling")
    assert tako.json("v1", "list")[0]["lastOperation"] == id
    tako.run("admin", "resolve", id, "--outcome", "failed", "--effect", "none", "--yes")
    assert lane.wait(accepted)["error"]["hostCode"] == "resolved_as_failed"
    assert tako.json("v1", "list") == []
    assert "no Space absent" in tako.error("v1", "list", "--space", "absent")


@pytest.mark.parametrize("action", ["create", "update", "delete"])
def test_a_change_happens_once_across_a_kill_at_each_point(new_host, target, action):
    form, specs = NOTE, [{"value": "a"}, {"value": "b"}]
    if CORPUS:
        form, specs = CORPUS["constraint-sum"], [{"weights": [{"weight": n}, {"weight": 100 - n}]}
                                                 for n in (1, 2)]
    host = new_host(driver(target, [form], concurrency=2))
    lane = Lane(host.api).install(form)
    # Dispatched, applied, and only accepted: the first two hold both of the driver's slots.
    points = {"pause-before": ["apply", "reconcile", "apply"],
              "pause-after": ["apply", "reconcile"], "": ["apply"]}
    handles = [lane.at(form) if action == "create" else lane.make(form, specs[0]) for _ in points]
    earlier, generation, changes = int(action != "create"), None if action == "create" else 1, []
    for step, handle in zip(points, handles):
        target.script(handle.at_target, apply=[step])
        body = handle.reviewed(specs[1], generation)

        def send(handle=handle, body=body, key=unique()):
            if action == "delete":
                return handle.delete(key=key)
            return handle.put(body, generation, key)

        changes.append((send, send()))
        if step:
            target.wait_paused(handle.at_target)

    host.restart(kill=True)

    for verbs, handle, (send, accepted) in zip(points.values(), handles, changes):
        assert send().body == accepted.body
        resource = lane.result(accepted)
        assert [call["verb"] for call in target.calls(handle.at_target)][earlier:] == verbs
        assert len(target.effects(handle.at_target)) == earlier + 1
        if action == "delete":
            refused(handle.read(), "resource_not_found")
        else:
            assert resource == handle.get()
            assert resource["metadata"]["generation"] == str(earlier + 1)


def test_cancelling_limits_and_a_driver_that_goes(new_host, target):
    host = new_host({**driver(target, [NOTE], concurrency=1),
                     "limits": {"maxUnfinishedOperations": 2},
                     "offerings": [{"id": "small", "form": ENTRY}]})
    lane = Lane(host.api).install(NOTE)
    running, queued = lane.at(NOTE), lane.at(NOTE)
    target.script(running.at_target, apply=["pause-before"])
    first = running.apply({})
    target.wait_paused(running.at_target)
    second = queued.apply({})
    refused(lane.at(NOTE).apply({}), "rate_limited")

    def cancel(accepted):
        id = accepted.json["operation"]["id"]
        return lane.send("POST", f"/operations/{id}/cancel", key=unique())

    refused(cancel(first), "operation_cancelled")
    assert cancel(second).ok()["error"]["code"] == "operation_cancelled"
    target.release(running.at_target)
    resource = lane.result(first)
    assert target.calls(queued.at_target) == []

    host.config["drivers"][0]["timeoutSeconds"] = 1
    host.restart()
    target.script(running.at_target, observe=["pause-before"])
    refused(running.observe(), "deadline_exceeded")
    for code, config in (("form_unavailable", {"drivers": [{"command": ["/bin/false"]}]}),
                         ("form_not_installed", {})):
        host.config = config
        host.restart()
        refused(running.delete(), code)
        assert running.get() == resource
        assert lane.send("GET", "/forms").ok()["forms"][0]["executable"] is False


def test_installs_outlast_a_backup_and_a_move_and_reach_every_node(new_host, target, tmp_path):
    config = driver(target, [NOTE, STONE])
    with Cluster(tmp_path, Database(), config, lease=600) as cluster:
        host = cluster.add()
        host.store = host.database = None
        lane = Lane(host.start().api).install(NOTE, ASSETS)
        note, key = lane.at(NOTE), unique()
        body = note.reviewed({})
        accepted = note.put(body, key=key)
        op, spec = lane.wait(accepted), lane.upload("StaticAssetBundle", {"a": b"kept"})
        lane.make(ASSETS, spec)

        def check_kept(api):
            there = Lane(api)
            assert there.at(NOTE, note.name).get() == op["result"]["resource"]
            assert there.wait(there.at(NOTE, note.name).put(body, key=key)) == op
            assert there.send("HEAD", "/artifacts/blobs/" + digest(b"kept")).status == 200
            assert there.at(ASSETS).apply(spec).status == 201

        host.stop()
        check_kept(migrate(host, cluster.database).api)
        copy = restored(new_host, backup(host, tmp_path / "backup"), config)
        assert check(copy.data) == []
        copy.token_file = host.token_file
        check_kept(copy.start().api)

        Lane(copy.api).install(DATABASE).make(DATABASE, {})
        [file] = copy.data.glob("databases/*.db")
        file.unlink()
        assert check(copy.data) == [f"databases/{file.name}: it is missing"]

        cluster.add().start()
        first, second = map(Lane, cluster.spread(host.api))
        check_kept(second.api)
        refused(second.at(STONE).prepare({}), "form_unknown")
        first.install(STONE)
        stone = first.at(STONE)
        second.result(second.at(STONE, stone.name).put(stone.reviewed({})))
        second.api.ext("POST", "/lanes/v1/revocations", {"packageDigest": STONE.digest}).ok()
        refused(first.at(STONE).prepare({}), "policy_denied")
        first.result(stone.delete())
