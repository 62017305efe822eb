"""Discovery, the catalog, envelopes, fences, replay and Operations."""

import json

import pytest

from client.test_package import digest
from client.test_trust_signer import canonical
from lib.api import unique
from v1.lane import CREATE, DISCOVERY, V1, Lane, conditions, refused
from v1.packages import DRAFT, GROUP, LINK, NEXT_NOTE, NOTE, SET, STONE


def test_discovery(lane):
    assert lane.api.but(token=None).request("GET", DISCOVERY).ok() == {
        "api_versions": ["forms.takoform.com/v1"], "endpoints": {"api": lane.api.origin + V1},
        "features": dict.fromkeys(
            ("service_forms", "exact_form_ref", "optimistic_concurrency", "idempotent_lifecycle",
             "operations", "artifact_upload", "support_profiles"), True)}


def test_forms_and_definitions(lane):
    def forms(client=lane, **query):
        return client.send("GET", "/forms", query=query).ok()["forms"]

    exact = lane.at(NOTE).query
    identity = {"formRef": NOTE.ref, "packageDigest": NOTE.digest}
    assert forms(group=GROUP, kind="Note", **exact) == [{
        "identity": identity, "operations": ["create", "read", "delete", "observe", "update"],
        "definitionKnown": True, "installed": True, "executable": True, "activated": True,
        "availableToPrincipal": True}]
    assert len(forms(kind="Note")) == 2
    assert forms(kind="Note", definitionVersion="0.2.0", schemaDigest=exact["schemaDigest"]) == []
    assert not forms(lane.user("read"), space="default")[0]["availableToPrincipal"]
    path = f"/form-definitions/{GROUP}/Note"
    assert lane.send("GET", path, query=exact).ok() == {
        "identity": identity, "displayName": "Note", "description": "A note.",
        "desiredSchema": NOTE.definition["desiredSchema"]}
    refused(lane.send("GET", path, query={**exact, "definitionVersion": "0.2.0"}), "form_unknown")
    refused(lane.send("GET", path, query={"space": "default"}), "invalid_argument", "required")
    for query in ("kind=note", "group=one", "space=", "space=+a", "space=a%2Fb", "space=%ff",
                  "space=a%00", "definitionVersion=1.0.0+a", "latest=1", "kind=A&kind=A"):
        refused(lane.send("GET", f"/forms?{query}"), "invalid_argument")
    assert lane.send("GET", "/forms?definitionVersion=1.0.0%2Ba&space=a+b").ok() == {"forms": []}


def test_support_profiles(lane):
    def support(path):
        return lane.send("GET", "/support/" + path)

    profile = support(f"forms/{GROUP}/{SET.kind}/0.1.0").ok()
    assert profile == {
        "apiVersion": "support.takoform.com/v1", "kind": "FormSupport", "formRef": SET.ref,
        "operations": ["create", "read", "delete", "observe"],
        "limits": {"/maximumBundleBytes": 128 << 20, "/maximumBundleFiles": 512,
                   "/maximumFileBytes": 16 << 20}}
    assert profile in support("forms").ok()["profiles"]
    refused(support(f"forms/{GROUP}/Note/9.0.0"), "form_unknown")
    assert support("interfaces/test.link/1.0.0").ok()["interfaceRef"] == LINK
    refused(support("interfaces/test.link/2.0.0"), "resource_not_found")
    refused(support("bindings/any/1.0.0"), "resource_not_found")
    assert support("standard-services/com.amazonaws.s3").ok() == {
        "apiVersion": "support.takoform.com/v1", "kind": "StandardServiceSupport",
        "serviceRef": {"apiVersion": "standards.takoform.com/v1", "protocol": "com.amazonaws.s3"},
        "satisfiable": False}
    refused(support("standard-services/two.labels"), "invalid_argument")


def test_a_lifecycle(lane, steered):
    note, full = lane.at(NOTE), {"value": "a", "colour": "red"}
    assert note.validate({}).ok() == {"valid": True, "diagnostics": []}
    assert "/spec/value" in note.validate({"value": 1}).ok()["diagnostics"][0]["message"]
    prepared = note.prepare({"value": "a"}).ok()
    assert prepared["resource"] == note.core(full)
    assert prepared["review"]["specDigest"] == digest(canonical(full))

    accepted = note.apply({"value": "a"})
    op = lane.wait(accepted)
    created = op["result"]["resource"]
    assert created == note.get() and created["spec"] == full
    assert (created["metadata"]["generation"], created["metadata"]["revision"]) == ("1", "1")
    assert created["status"]["outputs"] == {"address": note.uid}
    assert conditions(created) == {"Ready": "True"}

    same = note.apply(full, 1)
    assert (same.status, same.json) == (200, created)
    assert note.observe().ok() == {"resource": created}
    refused(note.prepare({"colour": "blue"}, 1), "invalid_argument", "immutable")

    steered.script(note.at_target, apply=["pause-before"], shown={"output": {"address": "other"}})
    update = note.apply({"value": "b"}, 1)
    during = note.get()
    assert during["spec"] == full and during["metadata"]["generation"] == "1"
    assert conditions(during) == {"Ready": "True", "Reconciling": "True"}
    refused(note.delete(), "resource_busy")
    steered.release(note.at_target)
    updated = lane.result(update)
    assert (updated["metadata"]["generation"], updated["metadata"]["revision"]) == ("2", "3")
    assert updated["status"]["outputs"] == created["status"]["outputs"]

    assert lane.wait(note.delete(2))["result"] == {"deleted": True}
    refused(note.read(), "resource_not_found")
    assert lane.wait(accepted) == op
    assert [effect["action"] for effect in steered.effects(note.at_target)] == [
        "create", "update", "delete"]


def test_envelopes_are_closed_and_strict(lane):
    note = lane.at(NOTE)
    good = note.reviewed({})
    text = json.dumps(good).encode()
    for body in (
        {**good, "status": {}}, {**good, "kind": "Other"}, {**good, "spec": None},
        {**good, "nativeId": "x"}, {**good, "expectedUid": None}, note.core({}),
        {**good, "metadata": {**good["metadata"], "labels": {}}},
        {**good, "metadata": {**good["metadata"], "name": "another"}},
        {**good, "metadata": {**good["metadata"], "space": "a "}},
        {**good, "form": {"formRef": {**NOTE.ref, "apiVersion": GROUP + "/v1"}}},
        {**good, "spec": {"value": "not what was prepared"}},
        b"\xef\xbb\xbf" + text, text + b"{}", text.replace(b"{", b'{"spec":{},', 1), b"[]",
        text.replace(b'"spec": {}', b'"spec": {"value": -0}'), b" " * (2 << 20),
    ):
        refused(note.put(body), "invalid_argument")
    for key in None, "a b", "k" * 256:
        refused(lane.send("PUT", note.path, good, key=key, headers=CREATE), "invalid_argument",
                "Key")
    refused(lane.send("PATCH", note.path), "invalid_argument")
    refused(lane.send("GET", "/resources"), "resource_not_found")
    refused(lane.at(NOTE, "Upper").read(), "invalid_argument", "name")
    refused(lane.send("POST", note.path + "/import", {**note.core({}), "nativeId": "x"},
                      key=unique(), headers=CREATE), "unsupported_capability")
    refused(note.read(), "resource_not_found")


def test_fences(lane):
    note = lane.at(NOTE)
    create = note.reviewed({})
    refused(note.prepare({}, 1), "resource_not_found")
    refused(note.put(create, headers={}), "invalid_argument", "If-None-Match")
    lane.result(note.put(create))
    refused(note.put(create), "generation_conflict")
    refused(note.prepare({}), "invalid_argument")
    update = note.reviewed({"value": "b"}, 1)
    for code, members, generation, headers in [
        ("generation_conflict", {}, 2, {}),
        ("generation_conflict", {"expectedGeneration": "2"}, None, {}),
        ("invalid_argument", {"expectedGeneration": "2"}, 1, {}),
        ("invalid_argument", {}, "01", {}),
        ("invalid_argument", {}, 1 << 63, {}),
        ("invalid_argument", {}, 1, CREATE),
        ("invalid_argument", {}, 1, {"If-Match": 'W/"1"'}),
        ("invalid_argument", {"review": create["review"]}, 1, {}),
        ("revision_conflict", {}, 1, {"If-Match": '"7"'}),
        ("uid_mismatch", {"expectedUid": "another"}, 1, {}),
    ]:
        refused(note.put({**update, **members}, generation, headers=headers), code)
    for send in note.observe, note.delete:
        refused(send(None), "invalid_argument")
        refused(send(2), "generation_conflict")
    refused(note.delete(headers={"If-Match": '"7"'}), "revision_conflict")
    lane.result(note.put({**update, "expectedGeneration": "1", "expectedUid": note.uid},
                         headers={"If-Match": '"1"'}))


def test_a_resource_answers_only_under_its_exact_form(lane):
    newer = lane.at(NEXT_NOTE, lane.make(NOTE).name)
    for response in newer.read(), newer.delete(), newer.observe():
        refused(response, "resource_not_found")
    refused(newer.apply({}), "generation_conflict")
    assert "outputs" not in lane.result(lane.at(STONE, newer.name).apply({}))["status"]


def test_roles_and_capabilities(lane):
    refused(lane.make(DRAFT).prepare({}, 1), "invalid_argument", "revision")
    stone = lane.make(STONE)
    assert stone.apply({}, 1).status == 200
    refused(stone.prepare({"value": "b"}, 1), "invalid_argument", "no update")
    refused(stone.observe(), "unsupported_capability")


def test_a_replay_dies_with_its_resource_but_a_deletes_does_not(lane, steered):
    note, key, delete_key = lane.at(NOTE), unique(), unique()
    body = note.reviewed({})
    first = note.put(body, key=key)
    uid = lane.result(first)["metadata"]["uid"]
    assert note.put(body, key=key).body == first.body
    refused(note.put(json.dumps(body, indent=1).encode(), key=key), "invalid_argument", "Key")
    refused(lane.user("write").at(NOTE, note.name).put(body, key=key), "generation_conflict")

    deletion = note.delete(key=delete_key)
    lane.result(deletion)
    assert lane.result(note.put(body, key=key))["metadata"]["uid"] != uid
    assert note.delete(key=delete_key).body == deletion.body
    assert len(steered.effects(note.at_target)) == 3 and note.get()


def test_access(lane):
    note = lane.at(NOTE)
    accepted = note.apply({})
    op = "/operations/" + lane.wait(accepted)["id"]
    for token in None, "nobody":
        refused(Lane(lane.api.but(token=token)).at(NOTE, note.name).read(), "unauthenticated")
    reader = lane.user("read")
    assert reader.at(NOTE, note.name).get() == note.get()
    for response in (reader.at(NOTE).prepare({}), reader.at(NOTE, note.name).delete(),
                     lane.user("write").at(NOTE, note.name).read(), reader.start({})):
        refused(response, "permission_denied")
    for space in "no such Space", "~" + lane.api.space, "é" * 255:
        refused(Lane(lane.api.but(space=space)).at(NOTE).prepare({}), "permission_denied")
    refused(reader.send("GET", op), "operation_not_found")
    refused(reader.send("POST", op + "/cancel", key=unique()), "operation_not_found")
    refused(lane.send("GET", "/operations/op_none"), "operation_not_found")
    assert lane.send("POST", op + "/cancel", key=unique()).ok() == lane.wait(accepted)


def test_a_post_without_a_body_may_be_chunked(lane):
    note = lane.make(NOTE)
    answer = lane.send("POST", note.path + "/observe", b"0\r\n\r\n", query=note.query, generation=1,
                       key=unique(), headers={"Transfer-Encoding": "chunked", "Content-Type": None})
    assert answer.ok()["resource"] == note.get()


def test_a_create_that_had_no_effect_frees_its_name_and_key(lane, steered):
    note, key = lane.at(NOTE), unique()
    steered.script(note.at_target, apply=["pause-before fail-none"])
    body = note.reviewed({})
    accepted = note.put(body, key=key)
    refused(note.read(), "resource_not_found")
    refused(note.put(body), "resource_busy")
    steered.release(note.at_target)
    error = lane.wait(accepted)["error"]
    assert (error["code"], error["hostCode"]) == ("internal_error", "scripted")
    refused(note.read(), "resource_not_found")
    lane.result(note.put(body, key=key))


def test_failures_leave_the_desired_state_and_can_be_mended(lane, steered):
    note, key = lane.at(NOTE), unique()
    steered.script(note.at_target, apply=["fail-partial", "", "fail-none", "", "fail-none"])
    assert "error" in lane.wait(note.apply({}))
    assert note.get()["status"]["conditions"][0]["hostReason"] == "partial_failure"
    mended = lane.result(note.apply({}, 1))
    assert conditions(mended) == {"Ready": "True"} and mended["metadata"]["generation"] == "1"

    update = note.reviewed({"value": "b"}, 1)
    assert "error" in lane.wait(note.put(update, 1, key))
    assert note.get()["spec"] == mended["spec"]
    assert lane.result(note.put(update, 1, key))["spec"]["value"] == "b"
    assert "error" in lane.wait(note.delete(2))
    lane.result(note.delete(2))


@pytest.mark.parametrize("code", ["import_conflict", "migration_required"])
def test_a_driver_may_give_a_portable_code(lane, steered, code):
    note = lane.at(NOTE)
    steered.script(note.at_target, shown={"outcome": "failed", "effect": "none",
                                          "error": {"code": code, "message": "é" * 5000}})
    assert lane.wait(note.apply({}))["error"]["code"] == code


def test_outputs_that_break_their_schema_are_not_shown(lane, steered):
    note = lane.at(NOTE)
    steered.script(note.at_target, shown={"output": {"address": "a", "undeclared": 1}})
    assert lane.wait(note.apply({}))["error"]["hostCode"] == "invalid_outputs"
    assert "outputs" not in note.get()["status"]
    steered.script(note.at_target, shown={})
    assert conditions(note.observe().ok()["resource"]) == {"Ready": "True"}


def test_observe_shows_drift_and_the_same_apply_mends_it(lane, steered):
    note = lane.make(NOTE, {"value": "a"})
    with steered.record(note.at_target) as record:
        record["objects"][note.uid]["value"] = "changed behind the Host"
    drifted = note.observe().ok()["resource"]
    assert conditions(drifted) == {"Ready": "False", "Drifted": "True"}
    assert (drifted["metadata"]["generation"], drifted["metadata"]["revision"]) == ("1", "2")
    assert conditions(lane.result(note.apply({"value": "a"}, 1))) == {"Ready": "True"}
    steered.script(note.at_target, observe=["crash-before"])
    refused(note.observe(), "backend_unavailable")
