"""References: checked before any effect, and blocking their target's deletion."""

from functools import partial

import pytest

from lib.api import GREETING, ref, unique
from lib.contract import EXTENSION
from lib.target import WIDGET
from lib.waiting import together


def referrers(api, resource, **query):
    path = f"{EXTENSION}/resources/{resource['uid']}/referrers"
    return [found["uid"] for found in api.items(path, **query)]


def test_a_reference_names_a_live_resource_of_its_form_in_its_space(api):
    good, deleted = api.make(WIDGET, {}), api.make(WIDGET, {})
    api.wait(api.delete(deleted["uid"], 1))
    wrong = [ref(deleted), ref(api.entry()), ref(api.new_space().make(WIDGET, {})),
             *({"resourceUid": uid} for uid in ("missing", "", good["name"], good["uid"] + "\0"))]
    with api.unchanged():
        for bad in wrong:
            api.create(WIDGET, {"parent": bad}).refused("invalid_spec", "/spec/parent")
            api.create(WIDGET, {"parts": [ref(good), bad]}).refused("invalid_spec", "/spec/parts/1")
            api.update(good["uid"], 1, {"parent": bad}).refused("invalid_spec", "/spec/parent")
    assert referrers(api, good) == []


def test_a_reference_into_another_space_looks_like_a_missing_one(api):
    user, hidden = api.user("write", "use"), api.new_space().entry()["uid"]

    def answer(uid):
        problem = user.create(GREETING, {"source": {"resourceUid": uid}}).refused("invalid_spec")
        return problem["detail"].replace(uid, "UID")

    assert answer(hidden) == answer(unique())


def test_an_update_needs_use_for_a_new_reference(api):
    parent, child = api.make(WIDGET, {}), api.make(WIDGET, {})
    api.user("read", "write").update(child["uid"], 1, {"parent": ref(parent)}).refused("forbidden")
    api.wait(api.user("write", "use").update(child["uid"], 1, {"parent": ref(parent)}))


def test_a_target_is_deleted_only_after_its_last_referrer(api, shared_target):
    parent = api.make(WIDGET, {})
    children = [api.make(WIDGET, {"parent": ref(parent)}),
                api.make(WIDGET, {"parent": ref(parent), "parts": [ref(parent), ref(parent)]})]
    assert shared_target.calls(children[1]["name"])[0]["references"] == {parent["uid"]: parent}
    api.wait(api.update(parent["uid"], 1, {"value": "a target may still change"}))
    while children:
        assert referrers(api, parent, limit=1) == sorted(child["uid"] for child in children)
        with api.unchanged():
            api.delete(parent["uid"], 2).refused("dependency_conflict")
        api.wait(api.delete(children.pop()["uid"], 1))
    assert referrers(api, parent) == []
    api.wait(api.delete(parent["uid"], 2))


def test_an_update_holds_both_targets_until_it_succeeds(api, shared_target):
    old, new = api.make(WIDGET, {}), api.make(WIDGET, {})
    name = shared_target.script(unique(), apply=["", "pause-before fail-partial"])
    uid = api.make(WIDGET, {"parent": ref(old)}, name=name)["uid"]

    def both_are_held():
        for parent in (old, new):
            api.delete(parent["uid"], 1).refused("dependency_conflict")

    op = api.update(uid, 1, {"parent": ref(new)})
    both_are_held()
    shared_target.release(name)
    api.wait(op, "failed")
    both_are_held()
    api.wait(api.update(uid, 2, {"parent": ref(new)}))
    api.wait(api.delete(old["uid"], 1))
    api.delete(new["uid"], 1).refused("dependency_conflict")


def test_a_referrer_holds_its_target_until_its_own_delete_succeeds(api, shared_target):
    parent = api.make(WIDGET, {})
    name = shared_target.script(unique(), apply=["fail-none", "pause-after"])
    op = api.wait(api.create(WIDGET, {"parent": ref(parent)}, name=name), "failed")
    api.delete(parent["uid"], 1).refused("dependency_conflict")
    op = api.delete(op["resourceUid"], 1)
    api.delete(parent["uid"], 1).refused("dependency_conflict")
    shared_target.release(name)
    api.wait(op)
    api.wait(api.delete(parent["uid"], 1))


def test_a_target_that_is_being_deleted_takes_no_reference(api, shared_target):
    name = shared_target.script(unique(), apply=["", "pause-before"])
    parent = api.make(WIDGET, {}, name=name)
    op = api.delete(parent["uid"], 1)
    api.create(WIDGET, {"parent": ref(parent)}).refused("dependency_conflict")
    shared_target.release(name)
    api.wait(op)
    api.make(WIDGET, {}, name=name)
    api.create(WIDGET, {"parent": ref(parent)}).refused("invalid_spec")


@pytest.mark.parametrize("length", [1, 2, 4])
def test_a_cycle_is_refused(api, length):
    chain = [api.make(WIDGET, {})]
    while len(chain) < length:
        chain.append(api.make(WIDGET, {"parent": ref(chain[-1])}))
    with api.unchanged():
        api.update(chain[0]["uid"], 1, {"parts": [ref(chain[-1])]}).refused(
            "invalid_spec", "/spec/parts/0", "cycle")


def test_a_reference_that_leads_far_is_judged_too(api):
    """Past 64 Resources, the Host walks the referrers instead."""
    bottom, other = api.make(WIDGET, {}), api.make(WIDGET, {})
    source = api.make(WIDGET, {"parent": ref(bottom)})
    parts = [api.create(WIDGET, {}).ok() for _ in range(64)]
    top = api.make(WIDGET, {"parent": ref(source), "parts": [
        {"resourceUid": api.wait(op)["resourceUid"]} for op in parts]})
    api.update(bottom["uid"], 1, {"parent": ref(top)}).refused("invalid_spec", "cycle")
    api.wait(api.update(other["uid"], 1, {"parent": ref(top)}))


def test_two_paths_to_one_target_are_no_cycle(api):
    base, top = api.make(WIDGET, {}), api.make(WIDGET, {})
    side = api.make(WIDGET, {"parent": ref(base)})
    api.wait(api.update(top["uid"], 1, {"parts": [ref(side), ref(base)]}))


def test_racing_updates_cannot_close_a_cycle(api):
    for _ in range(3):
        one, two = api.make(WIDGET, {}), api.make(WIDGET, {})
        answers = together(partial(api.update, one["uid"], 1, {"parent": ref(two)}),
                           partial(api.update, two["uid"], 1, {"parent": ref(one)}))
        assert {answer.code for answer in answers} == {None, "invalid_spec"}


def test_either_the_reference_or_the_delete_wins_a_race(api):
    for _ in range(4):
        sources = [api.entry() for _ in range(6)]
        answers = together(*(change for source in sources for change in (
            partial(api.create, GREETING, {"source": ref(source)}),
            partial(api.delete, source["uid"], 1))))
        for create, delete in zip(answers[::2], answers[1::2]):
            assert (create.code, delete.code) in [(None, "dependency_conflict"),
                                                  ("invalid_spec", None)]
            api.wait(delete if create.code else create)
