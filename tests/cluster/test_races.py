"""Requests that reach different nodes at one moment have one winner."""

from collections import Counter
from functools import partial

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import ACTIONS, Change, history
from lib.target import WIDGET
from lib.waiting import together

SPEC = {"key": "k", "value": "v"}


def race(apis, request, count=12):
    return together(*[partial(request, apis[number % len(apis)]) for number in range(count)])


def winner(answers, *codes):
    [won] = [answer for answer in answers if answer.code not in codes]
    return won.ok()


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("form, spec", [(ENTRY, SPEC), (WIDGET, {})], ids=["entry", "widget"])
def test_32_copies_of_one_key_give_one_operation(apis, shared_target, form, spec, action):
    change = Change.prepare(apis[0], action, form, spec, spec)
    [id] = {answer.ok()["id"] for answer in race(apis, change.send, 32)}
    uid = apis[1].wait({"id": id})["resourceUid"]
    assert len(history(apis[2], uid)) == change.generation
    assert len(shared_target.effects(change.name)) == (change.generation if form == WIDGET else 0)


@pytest.mark.parametrize("field, code", [("key", "idempotency_conflict"),
                                         ("name", "name_conflict")])
def test_one_request_gets_a_key_or_a_name(apis, field, code):
    prize = {field: unique()}
    op = winner(race(apis, lambda api: api.create(ENTRY, SPEC, **prize)), code)
    assert [resource["uid"] for resource in apis[0].resources()] == [op["resourceUid"]]


def test_one_entry_gets_a_key_of_the_collection(apis):
    answers = race(apis, lambda api: api.create(ENTRY, SPEC))
    assert Counter(answer.ok()["status"] for answer in answers) == {"succeeded": 1, "failed": 11}


@pytest.mark.parametrize("form, spec", [(ENTRY, SPEC), (WIDGET, {})], ids=["entry", "widget"])
def test_one_update_gets_a_generation(apis, form, spec):
    uid = apis[0].make(form, spec)["uid"]
    for generation in range(1, 4):
        answers = race(apis, lambda api: api.update(uid, generation, {**spec, "value": unique()}))
        op = apis[0].wait(winner(answers, "generation_conflict", "resource_busy"))
        resource = apis[1].get(uid)
        assert (resource["generation"], resource["lastOperation"]) == (generation + 1, op["id"])
        assert resource["observed"]["value"] == resource["spec"]["value"]


def test_a_reference_and_a_delete_never_both_win(apis):
    for referring, deleting in zip(apis * 8, apis[1:] + apis * 8):
        source = referring.entry()
        made, deleted = together(partial(referring.create, GREETING, {"source": ref(source)}),
                                 partial(deleting.delete, source["uid"], 1))
        assert (made.code, deleted.code) in [(None, "dependency_conflict"), ("invalid_spec", None)]
        if not made.code:
            deleting.wait(made)


def test_two_references_never_close_a_cycle(apis):
    for one, other in zip(apis, apis[1:] + apis):
        a, b = one.make(WIDGET, {}), other.make(WIDGET, {})
        answers = together(partial(one.update, a["uid"], 1, {"parent": ref(b)}),
                           partial(other.update, b["uid"], 1, {"parent": ref(a)}))
        one.wait(winner(answers, "invalid_spec"))


def test_a_create_and_the_deletion_of_its_space_never_both_win(apis):
    for creating, deleting in zip(apis * 4, apis[1:] + apis * 4):
        space = creating.new_space().space
        made, deleted = together(partial(creating.create, ENTRY, SPEC, space=space),
                                 partial(deleting.ext, "DELETE", f"/spaces/{space}"))
        assert (made.code, deleted.code) in [(None, "dependency_conflict"), ("forbidden", None)]
