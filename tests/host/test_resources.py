"""The UID and generation rules (conformance point 2), for both ways to execute."""

import json
import random
import time
from decimal import Decimal
from functools import partial

import pytest

from lib.api import ENTRY, unique
from lib.contract import seconds
from lib.target import VAULT, WIDGET
from lib.waiting import together


@pytest.fixture(params=[ENTRY, WIDGET], ids=["in-store", "dispatched"])
def form(request):
    return request.param


def spec_of(form, value, key="k"):
    return {"key": key, "value": value} if form == ENTRY else {"value": value}


def test_the_life_of_a_resource(api, form):
    name = unique()
    created = api.wait(api.create(form, spec_of(form, "one"), name=name))
    uid = created["resourceUid"]
    first = api.get(uid)
    assert (created["action"], created["generation"]) == ("create", 1)
    assert (first["form"], first["space"], first["name"]) == (form, api.space, name)
    assert (first["generation"], first["observedGeneration"], first["phase"]) == (1, 1, "idle")
    assert (first["spec"], first["lastOperation"]) == (spec_of(form, "one"), created["id"])
    assert "offering" not in first

    updated = api.wait(api.update(uid, 1, spec_of(form, "two")))
    second = api.get(uid)
    assert (updated["action"], updated["generation"], updated["resourceUid"]) == ("update", 2, uid)
    assert (second["generation"], second["observedGeneration"], second["phase"]) == (2, 2, "idle")
    assert (second["spec"], second["lastOperation"]) == (spec_of(form, "two"), updated["id"])
    assert second["observed"]["value"] == "two"
    assert seconds(second["observedAt"]) >= seconds(updated["createdAt"])
    assert api.resources() == [second]

    deleted = api.wait(api.delete(uid, 2))
    assert (deleted["action"], deleted["generation"], deleted["resourceUid"]) == ("delete", 3, uid)
    assert api.resources() == []
    api.v2("GET", f"/resources/{uid}").refused("gone")
    api.update(uid, 3, spec_of(form, "three")).refused("gone")
    api.delete(uid, 3).refused("gone")
    for op in (created, updated, deleted):
        assert api.operation(op["id"]) == op

    assert api.make(form, spec_of(form, "again"), name=name)["uid"] != uid


def test_an_operation_is_dated_and_kept_for_a_window_after_its_end(api, form):
    before = time.time()
    op = api.wait(api.create(form, spec_of(form, "")))
    assert before - 1 <= seconds(op["createdAt"]) <= time.time() + 1
    assert seconds(op["retainUntil"]) >= seconds(op["updatedAt"]) + 86400 - 1e-3


def test_the_same_spec_is_still_a_new_generation(api, form):
    resource = api.make(form, spec_of(form, "same"))
    op = api.wait(api.update(resource["uid"], 1, resource["spec"]))
    assert op["id"] != resource["lastOperation"]
    assert api.get(resource["uid"])["generation"] == 2


@pytest.mark.parametrize("generation", [0, 1, 3, 2**53 - 1])
def test_only_the_current_generation_is_accepted(api, generation):
    entry = api.entry()
    api.update(entry["uid"], 1, entry["spec"]).ok()
    with api.unchanged():
        api.update(entry["uid"], generation, entry["spec"]).refused("generation_conflict", "2")
        api.delete(entry["uid"], generation).refused("generation_conflict", "2")


def test_unknown_identifiers_are_not_found_and_never_created(api):
    entry = api.entry()
    with api.unchanged():
        for uid in (unique(), entry["uid"].upper(), entry["lastOperation"], entry["name"]):
            api.v2("GET", f"/resources/{uid}").refused("not_found")
            api.update(uid, 1, entry["spec"]).refused("not_found")
            api.delete(uid, 1).refused("not_found")
        for id in (unique(), entry["uid"]):
            api.v2("GET", f"/operations/{id}").refused("not_found")
            api.replenish(id, {"password": "p"}).refused("not_found")


def test_a_name_is_unique_in_its_space_across_forms(api):
    name = api.entry(name="a" + unique())["name"]
    with api.unchanged():
        api.create(ENTRY, {"key": "k", "value": ""}, name=name).refused("name_conflict", name)
        api.create(WIDGET, {}, name=name).refused("name_conflict", name)
    assert api.entry(name=name.upper())["name"] == name.upper()
    assert api.new_space().entry(name=name)["name"] == name


@pytest.mark.parametrize("name", ["0", "A", "a._-", "a..b", "n" * 128])
def test_names_at_the_edge_of_the_grammar(api, name):
    entry = api.entry(name=name)
    assert api.resources(name=name) == [entry]


def test_one_of_many_creates_gets_a_name(api, form):
    name = unique()
    answers = together(*(partial(api.create, form, spec_of(form, "", unique()), name=name)
                         for _ in range(16)))
    [winner] = [answer for answer in answers if answer.code != "name_conflict"]
    assert [api.wait(winner)["resourceUid"]] == [resource["uid"] for resource in api.resources()]


def test_one_of_many_updates_gets_a_generation(api, form):
    uid = api.make(form, spec_of(form, ""))["uid"]
    answers = together(*(partial(api.update, uid, 1, spec_of(form, str(n))) for n in range(16)))
    [winner] = [n for n, answer in enumerate(answers)
                if answer.code not in ("generation_conflict", "resource_busy")]
    api.wait(answers[winner])
    resource = api.get(uid)
    assert (resource["generation"], resource["observed"]["value"]) == (2, str(winner))


def test_a_refusal_does_not_spoil_its_neighbours_in_a_commit(api):
    taken = api.entry()["name"]
    names = [taken if n % 2 else unique() for n in range(24)]
    answers = together(*(partial(api.create, ENTRY, {"key": str(n), "value": ""}, name=name)
                         for n, name in enumerate(names)))
    assert [answer.code for answer in answers] == [None, "name_conflict"] * 12
    assert {resource["name"] for resource in api.resources()} == set(names)
    api.make(ENTRY, {"key": "1", "value": "the refused create did not take its key"})


def test_an_unfinished_create_is_pending_and_excludes_other_changes(api, busy, shared_target):
    assert (busy["phase"], busy["generation"], busy["observedGeneration"]) == ("pending", 1, 0)
    assert (busy["observedAt"], busy["observed"], busy["output"]) == (None, {}, {})
    op = api.operation(busy["lastOperation"])
    assert op["status"] == "running"
    with api.unchanged():
        api.update(busy["uid"], 1, {}).refused("resource_busy")
        api.delete(busy["uid"], 1).refused("resource_busy")
        api.create(WIDGET, {}, name=busy["name"]).refused("name_conflict")
    shared_target.release(busy["name"])
    api.wait(op)
    assert len(shared_target.calls(busy["name"])) == 1


def test_a_pending_update_shows_the_new_spec_and_the_old_observation(api, shared_target):
    name = shared_target.script(unique(), apply=["", "pause-after"])
    before = api.make(WIDGET, {"value": 1}, name=name)
    op = api.update(before["uid"], 1, {"value": 2}).ok()
    shared_target.wait_paused(name)
    assert api.get(before["uid"]) == {**before, "phase": "pending", "generation": 2,
                                      "spec": {"value": 2}, "lastOperation": op["id"]}
    shared_target.release(name)
    api.wait(op)


def test_a_name_stays_taken_until_its_delete_succeeds(api, shared_target):
    name = shared_target.script(unique(), apply=["", "pause-before fail-none"])
    uid = api.make(WIDGET, {}, name=name)["uid"]
    op = api.delete(uid, 1).ok()
    assert [(r["phase"], r["generation"]) for r in api.resources()] == [("deleting", 2)]
    api.create(WIDGET, {}, name=name).refused("name_conflict")
    shared_target.release(name)
    api.wait(op, "failed")
    assert api.get(uid)["phase"] == "error"
    api.create(WIDGET, {}, name=name).refused("name_conflict")
    api.wait(api.delete(uid, 2))
    api.make(WIDGET, {}, name=name)


def test_a_failed_update_keeps_its_generation_and_the_old_observation(api, shared_target):
    name = shared_target.script(unique(), apply=["", "fail-none"])
    before = api.make(WIDGET, {"value": 1}, name=name)
    op = api.wait(api.update(before["uid"], 1, {"value": 2}), "failed")
    after = api.get(before["uid"])
    assert (after["phase"], after["generation"], after["spec"]) == ("error", 2, {"value": 2})
    for field in ("observedGeneration", "observedAt", "observed", "output"):
        assert after[field] == before[field]
    assert (op["effect"], op["error"]["code"]) == ("none", "scripted")
    assert api.wait(api.update(before["uid"], 2, {"value": 2}))["generation"] == 3


def test_an_update_replaces_the_whole_spec_and_no_default_is_filled_in(api):
    uid = api.make(WIDGET, {"value": 1, "parts": []})["uid"]
    api.wait(api.update(uid, 1, {}))
    assert api.get(uid)["spec"] == {}


def test_an_immutable_field_is_compared_with_its_default(api):
    uid = api.make(WIDGET, {})["uid"]
    api.update(uid, 1, {"region": "south"}).refused("invalid_spec", "/spec/region")
    api.wait(api.update(uid, 1, {"region": "north"}))
    south = api.make(WIDGET, {"region": "south"})["uid"]
    api.update(south, 1, {}).refused("invalid_spec", "/spec/region")


def test_private_inputs_follow_the_descriptor(api):
    with api.unchanged():
        api.create(WIDGET, {}, privateInputs={}).refused("capability_required")
        api.create(VAULT, {}).refused("invalid_spec", "password")
        api.create(VAULT, {}, privateInputs={"token": "t"}).refused("invalid_spec", "password")
        api.create(VAULT, {}, privateInputs={"password": "p", "pin": "1"}).refused("invalid_spec")
    vault = api.make(VAULT, {}, privateInputs={"password": unique()})
    api.wait(api.update(vault["uid"], 1, {}))


def random_value(rng, depth=0):
    def text(alphabet):
        return "".join(rng.choices(alphabet, k=rng.randrange(6)))

    letters = "a\"\\/~%' \n\t\x01\x7fé\u2028\uffff😀"
    leaves = [None, True, False, text(letters + "\0"), rng.randint(-2**53 + 1, 2**53 - 1),
              rng.randrange(1000) / 10, rng.random() * 10.0 ** rng.randint(-300, 300)]
    if depth > 1 and (depth > 4 or rng.random() < 0.5):
        return rng.choice(leaves)
    values = [random_value(rng, depth + 1) for _ in range(rng.randrange(3 if depth < 2 else 0, 7))]
    return values if rng.random() < 0.5 else {text(letters): value for value in values}


@pytest.mark.parametrize("seed", range(4))
def test_any_spec_reads_back_as_it_was_sent(api, seed):
    spec = {"value": random_value(random.Random(seed))}
    body = json.dumps(api.envelope(WIDGET, spec), ensure_ascii=seed % 2 == 0).encode()
    uid = api.wait(api.v2("POST", "/resources", body, key=unique()))["resourceUid"]
    exactly = partial(json.loads, parse_float=Decimal)
    resource = exactly(api.v2("GET", f"/resources/{uid}").body)
    assert resource["spec"] == exactly(body)["spec"]
    assert resource["observed"]["value"] == resource["spec"]["value"]
