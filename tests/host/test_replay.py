"""Idempotency keys (conformance point 3)."""

import json
from functools import partial

import pytest

from lib.api import ENTRY, unique
from lib.contract import V2
from lib.target import VAULT, WIDGET
from lib.waiting import eventually, together
from lib.wire import Wire, head

SPEC = {"key": "k", "value": "v"}


def post_value(api, name, key, text):
    """Creates a Widget whose value is the JSON text as written."""
    body = json.dumps(api.envelope(WIDGET, {"value": "@"}, name=name)).replace('"@"', text)
    return api.v2("POST", "/resources", body.encode(), key=key)


def test_each_change_replays_even_after_the_resource_is_gone(api):
    create = partial(api.create, ENTRY, SPEC, unique(), name="n")
    uid = create().ok()["resourceUid"]
    changes = [create, partial(api.update, uid, 1, SPEC, unique()),
               partial(api.delete, uid, 2, unique())]
    originals = [change().ok() for change in changes]
    api.entry(name="n")
    with api.unchanged():
        assert [change().ok() for change in changes] == originals


def test_a_replay_shows_the_operation_as_it_now_stands(api, shared_target):
    name = shared_target.script(unique(), apply=["pause-before fail-partial"])
    create = partial(api.create, WIDGET, {}, unique(), name=name)
    first = create().ok()
    shared_target.wait_paused(name)
    assert (create().ok()["id"], create().ok()["status"]) == (first["id"], "running")
    shared_target.release(name)
    failed = api.wait(first, "failed")
    assert create().ok() == failed
    assert len(shared_target.calls(name)) == 1


def test_a_key_outlives_a_restart(host):
    create = partial(host.api.create, ENTRY, SPEC, unique(), name="n")
    original = create().ok()
    host.restart()
    assert create().ok() == original
    create(name="other").refused("idempotency_conflict")


def test_a_client_that_hangs_up_can_replay(api):
    key, body = unique(), json.dumps(api.envelope(ENTRY, SPEC)).encode()
    with Wire(api) as wire:
        wire.send(head(api, "POST", V2 + "/resources", "Content-Type: application/json",
                       f"Idempotency-Key: {key}", f"Content-Length: {len(body)}") + body)
        [entry] = eventually(api.resources)
    assert api.v2("POST", "/resources", body, key=key).ok()["id"] == entry["lastOperation"]


@pytest.mark.parametrize("first, second", [
    ('{"a":1,"b":{"c":2,"d":3}}', ' { "b" : {"d":3, "c":2},\r\n\t"a":1 } '),
    ("[1,1,100,0.5,0,0]", "[1.0,1e0,1E+2,5e-1,-0,-0.0]"),
    ("[9007199254740991,1e21]", "[9007199254740991.0,1000000000000000000000]"),
    ('"é/😀A"', r'"\u00e9\/\ud83d\ude00\u0041"'),
])
def test_the_same_value_in_other_words_is_a_replay(api, first, second):
    send = partial(post_value, api, unique(), unique())
    assert send(first).ok()["id"] == send(second).ok()["id"]


@pytest.mark.parametrize("first, second", [
    ("[1,2]", "[2,1]"), ("1", '"1"'), ("1", "true"), ("{}", "[]"), ("{}", '{"a":null}'),
    ('["ab","c"]', '["a","bc"]'), (r'"a\u0000b"', r'"a\u0000c"'), (r'"\u00e9"', r'"e\u0301"'),
    ("9007199254740991", "9007199254740990"), ("0.1", "0.10000000000000002"),
])
def test_another_value_is_a_conflict(api, first, second):
    send = partial(post_value, api, unique(), unique())
    api.wait(send(first))
    with api.unchanged():
        send(second).refused("idempotency_conflict")


def test_every_part_of_a_request_is_bound_to_its_key(api):
    one, two, key = api.make(WIDGET, {})["uid"], api.make(WIDGET, {})["uid"], unique()
    api.wait(api.update(one, 1, {}, key))
    with api.unchanged():
        for answer in (api.update(two, 1, {}, key), api.update(one, 2, {}, key),
                       api.update(one, 1, {"region": "north"}, key),
                       api.update(one, 1, {}, key, privateInputs={}),
                       api.delete(one, 1, key), api.create(WIDGET, {}, key)):
            answer.refused("idempotency_conflict")


def test_a_key_spans_spaces(api):
    key = unique()
    api.create(ENTRY, SPEC, key, name="n").ok()
    api.new_space().create(ENTRY, SPEC, key, name="n").refused("idempotency_conflict")


def test_private_inputs_are_part_of_the_request(api):
    create = partial(api.create, VAULT, {}, unique(), name=unique())
    op = api.wait(create(privateInputs={"password": "first-value", "token": "second-value"}))
    assert create(privateInputs={"token": "second-value", "password": "first-value"}).ok() == op
    for inputs in ({"password": "second-value", "token": "first-value"},
                   {"password": "first-value"}, {}):
        create(privateInputs=inputs).refused("idempotency_conflict")
    create().refused("idempotency_conflict")


def test_replenishment_compares_the_whole_map_and_starts_nothing(api, shared_target):
    name, inputs = shared_target.script(unique(), apply=["pause-before"]), {"password": unique()}
    id = api.create(VAULT, {}, name=name, privateInputs=inputs).ok()["id"]
    shared_target.wait_paused(name)
    op = api.replenish(id, inputs).ok()
    assert (op["id"], op["status"]) == (id, "running")
    for other in ({"password": unique()}, {**inputs, "token": "t"}, {}):
        api.replenish(id, other).refused("private_inputs_conflict")
    shared_target.release(name)
    api.wait(op)
    api.replenish(id, inputs).refused("operation_terminal")
    assert len(shared_target.calls(name)) == 1


def test_a_refused_request_does_not_use_up_its_key(api):
    key, taken = unique(), api.entry()["name"]
    api.create(ENTRY, {}, key).refused("invalid_spec")
    api.create(ENTRY, SPEC, key, name=taken).refused("name_conflict")
    api.wait(api.create(ENTRY, SPEC, key))


def test_keys_at_the_edge_of_the_grammar_are_all_different(api):
    user = api.user("write")
    keys = ["a" * 16, "A" * 16, "0._:-" * 4, "a" * 127, "a" * 128, "a" * 127 + "b"]
    assert len({user.create(ENTRY, SPEC, key).ok()["id"] for key in keys}) == len(keys)


def test_each_principal_has_its_own_keys(api):
    alice, bob, key = api.user("write"), api.user("write"), unique()
    first = alice.create(ENTRY, SPEC, key, name="n").ok()
    refusal = bob.create(ENTRY, SPEC, key, name="n").refused("name_conflict")
    assert first["id"] not in str(refusal)
    assert bob.create(ENTRY, SPEC, key, name="m").ok()["id"] != first["id"]


def test_a_key_follows_its_principal_through_rotation(api):
    user, key = api.user("write"), unique()
    op = user.create(ENTRY, SPEC, key, name="n").ok()
    rotated = user.but(token=user.new_token(user.principal)["token"])
    assert rotated.create(ENTRY, SPEC, key, name="n").ok() == op


def test_a_replay_is_authorized_again_also_after_deletion(api):
    user = api.user("write")
    create = partial(user.create, ENTRY, SPEC, unique(), name="n")
    delete = partial(user.delete, create().ok()["resourceUid"], 1, unique())
    op = delete().ok()
    for grants, code in [({api.space: ["read"]}, "forbidden"), ({}, "not_found")]:
        api.set_principal(user.principal, grants=grants)
        create().refused("forbidden")
        assert op["id"] not in str(delete().refused(code))
    api.set_principal(user.principal, grants={api.space: ["write"]})
    assert delete().ok() == op


@pytest.mark.parametrize("form, spec", [(ENTRY, SPEC), (WIDGET, {})], ids=["entry", "widget"])
def test_concurrent_copies_of_a_key_have_one_winner(api, shared_target, form, spec):
    def copies(change):
        [id] = {answer.ok()["id"] for answer in together(*[change] * 32)}
        return api.wait({"id": id})

    name = unique()
    uid = copies(partial(api.create, form, spec, unique(), name=name))["resourceUid"]
    assert [resource["uid"] for resource in api.resources()] == [uid]
    assert copies(partial(api.update, uid, 1, spec, unique()))["generation"] == 2
    assert copies(partial(api.delete, uid, 2, unique()))["generation"] == 3
    assert len(shared_target.effects(name)) == (3 if form == WIDGET else 0)


def test_one_of_many_requests_gets_a_key(api):
    answers = together(*[partial(api.create, ENTRY, SPEC, unique())] * 32)
    [winner] = [answer for answer in answers if answer.code != "idempotency_conflict"]
    assert [resource["uid"] for resource in api.resources()] == [winner.ok()["resourceUid"]]
