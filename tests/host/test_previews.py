"""A preview gives the verdict of the real change, and leaves nothing (conformance point 6)."""

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.target import VAULT, WIDGET

SPEC = {"key": "k", "value": "v"}


def preview(api, **request):
    return api.v2("POST", "/previews", request)


def create(api, form, spec, **fields):
    return preview(api, action="create", input=api.envelope(form, spec, **fields))


def update(api, uid, generation, spec, **fields):
    return preview(api, action="update", uid=uid, expectedGeneration=generation,
                   input={"spec": spec, **fields})


def delete(api, uid, generation):
    return preview(api, action="delete", uid=uid, expectedGeneration=generation)


def test_a_valid_preview_stores_reserves_and_calls_nothing(api, shared_target):
    entry, widget, name = api.entry(), api.make(WIDGET, {}), unique()
    with api.unchanged():
        for answer in (create(api, ENTRY, SPEC, name="n"), create(api, ENTRY, SPEC, name="n"),
                       create(api, VAULT, {}, name=name, privateInputs={"password": "p"}),
                       create(api, GREETING, {"source": ref(entry)}),
                       update(api, entry["uid"], 1, {**entry["spec"], "value": "new"}),
                       update(api, widget["uid"], 1, {"value": 2}),
                       delete(api, entry["uid"], 1), delete(api, widget["uid"], 1)):
            assert answer.ok() == {"valid": True, "errors": []}
    assert (len(shared_target.calls(widget["name"])), shared_target.calls(name)) == (1, [])
    api.make(ENTRY, SPEC, name="n")
    api.create(ENTRY, SPEC, name="n").refused("name_conflict")
    api.wait(api.delete(entry["uid"], 1))


def test_an_invalid_preview_has_the_real_refusal_in_its_body(api, busy):
    entry = api.entry()
    uid = entry["uid"]
    api.make(GREETING, {"source": ref(entry)})
    real = {create: api.create, update: api.update, delete: api.delete}
    cases = [
        ("unsupported_form", create, (ENTRY + "/", SPEC), {}),
        ("capability_required", create, (ENTRY, SPEC), {"privateInputs": {}}),
        ("capability_required", create, (ENTRY, SPEC), {"offering": {"id": "a", "revision": "1"}}),
        ("invalid_spec", create, (ENTRY, {"key": "k"}), {}),
        ("invalid_spec", create, (VAULT, {}), {}),
        ("invalid_spec", create, (GREETING, {"source": {"resourceUid": "missing"}}), {}),
        ("name_conflict", create, (ENTRY, SPEC), {"name": entry["name"]}),
        ("invalid_spec", update, (uid, 1, SPEC), {}),
        ("generation_conflict", update, (uid, 0, entry["spec"]), {}),
        ("resource_busy", update, (busy["uid"], 1, {}), {}),
        ("generation_conflict", delete, (uid, 2), {}),
        ("resource_busy", delete, (busy["uid"], 1), {}),
        ("dependency_conflict", delete, (uid, 1), {}),
    ]
    with api.unchanged():
        for code, action, args, fields in cases:
            [error] = action(api, *args, **fields).ok()["errors"]
            detail = real[action](*args, **fields).refused(code)["detail"]
            assert (error["code"], error["message"].replace("/input/", "/")) == (code, detail)


def test_a_preview_is_authorized_like_the_change(api):
    entry = api.entry()
    for user, hidden in [(api.user(), "not_found"), (api.user("read", "use"), "forbidden")]:
        create(user, ENTRY, SPEC).refused("forbidden")
        update(user, entry["uid"], 1, entry["spec"]).refused(hidden)
        delete(user, entry["uid"], 1).refused(hidden)
    create(api.user("write"), GREETING, {"source": ref(entry)}).refused("forbidden")
    delete(api, unique(), 1).refused("not_found")


def test_a_preview_does_not_repeat_a_private_input(api):
    secret = unique()
    answer = create(api, VAULT, {}, privateInputs={"password": secret, "pin": secret})
    assert not answer.ok()["valid"] and secret.encode() not in answer.body


DELETE = {"action": "delete", "uid": "u", "expectedGeneration": 1}
CREATE = {"form": ENTRY, "space": "default", "name": "n", "spec": SPEC}


@pytest.mark.parametrize("body, hint", [
    ({}, "action"),
    ({**DELETE, "action": "read"}, "/action"),
    ({**DELETE, "action": "delete\0"}, "/action"),
    ({**DELETE, "action": None}, "/action"),
    ({**DELETE, "input": {"spec": {}}}, "input"),
    ({**DELETE, "uid": "a/b"}, "/uid"),
    ({"action": "delete", "uid": "u"}, "expectedGeneration"),
    ({"action": "delete", "expectedGeneration": 1}, "uid"),
    *(({**DELETE, "expectedGeneration": bad}, "/expectedGeneration")
      for bad in ("1", -1, 1.5, 2**53, None, True)),
    ({**DELETE, "action": "update"}, "input"),
    ({**DELETE, "action": "update", "input": {}}, "spec"),
    ({**DELETE, "action": "update", "input": {"spec": {}, "name": "n"}}, "/input/name"),
    ({"action": "create"}, "input"),
    ({"action": "create", "input": []}, "/input"),
    ({"action": "create", "input": CREATE, "uid": "u"}, "uid"),
    ({"action": "create", "input": {**CREATE, "name": "-"}}, "/input/name"),
    ({"action": "create", "input": {**CREATE, "privateInputs": {"a": 1}}}, "/input/privateInputs"),
])
def test_bad_syntax_is_an_error_and_not_a_verdict(api, body, hint):
    api.v2("POST", "/previews", body).refused("invalid_request", hint)


def test_a_generation_may_be_written_with_a_point(api):
    assert delete(api, api.entry()["uid"], 1.0).ok()["valid"]
