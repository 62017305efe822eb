"""Relations, each kind of constraint, and the public corpus of packages."""

import pytest

from lib.waiting import together
from v1.lane import Lane, refused
from v1.packages import CORPUS, NEXT_NOTE, NODE, NODE_OF_CORPUS, NOTE, RULES

needs_corpus = pytest.mark.skipif(not CORPUS, reason="the public packages are absent")


def test_a_relation_pins_its_target(lane, steered):
    note, rules = lane.make(NOTE), lane.at(RULES)
    refused(rules.prepare({"either": NOTE.named("absent")}), "resource_not_found", "/spec/either")
    refused(rules.prepare({"either": lane.make(NEXT_NOTE).ref}), "invalid_argument", "FormRef")
    spec = {"either": note.ref}
    refused(Lane(lane.api.new_space()).at(RULES).prepare(spec), "resource_not_found")
    refused(lane.user("write").at(RULES).prepare(spec), "permission_denied", "use")

    assert lane.result(rules.apply(spec))["spec"]["either"] == note.ref
    call = steered.calls(rules.at_target)[0]
    assert call["resource"]["spec"]["either"] == {**note.ref, "resourceUid": note.uid}
    assert list(call["references"]) == [note.uid]
    refused(note.delete(), "dependency_in_use")
    lane.result(rules.apply({}, 1))
    lane.result(note.delete())


def test_constraints_on_values(lane):
    def parts(*pairs):
        return {"parts": [{"id": id, "weight": weight} for id, weight in pairs]}

    rules = lane.at(RULES)
    for kind, spec in [("orderedPair", {"low": 10}), ("sum", parts((1, 50), (2, 49))),
                       ("uniqueBy", parts((1, 50), (1.0, 50))), ("hostAssigned", {"minted": "x"})]:
        refused(rules.prepare(spec), "invalid_argument", kind)
        assert rules.validate(spec).ok()["valid"] is False
    rules.prepare({"low": 9, **parts((1, 50), (2, 50))}).ok()


def test_constraints_on_pins(lane):
    a = lane.make(NODE)
    b, rules = lane.make(NODE, {"next": a.ref}), lane.at(RULES)
    lane.make(RULES, {"owner": a.ref, "slot": "x", "left": a.ref, "right": b.ref})
    for kind, spec in [("exclusive", {"owner": a.ref, "slot": "x"}),
                       ("uniquePair", {"left": a.ref, "right": b.ref}),
                       ("distinctPair", {"left": a.ref, "right": a.ref}),
                       ("sameResolvedTarget", {"anchor": b.ref, "members": [b.ref]}),
                       ("sameResolvedTarget", {"anchor": a.ref, "members": [b.ref, a.ref]})]:
        refused(rules.prepare(spec), "invalid_argument", kind)
        assert rules.validate(spec).ok()["valid"] is False
    rules.prepare({"owner": a.ref, "slot": "y", "left": b.ref, "right": a.ref, "anchor": a.ref,
                   "members": [b.ref]}).ok()
    for node in a, b:
        refused(a.prepare({"next": node.ref}, 1), "invalid_argument", "acyclic")


def test_one_of_many_gets_a_claim_whatever_their_spaces(lane):
    spec = {"label": lane.api.space}
    rivals = [Lane(lane.api.new_space()).at(RULES) for _ in range(4)]
    bodies = [rival.reviewed(spec) for rival in rivals]
    answers = together(*(lambda r=r, b=b: r.put(b) for r, b in zip(rivals, bodies)))
    assert sorted(answer.status for answer in answers) == [202, 400, 400, 400]
    winner, answer = next((r, a) for r, a in zip(rivals, answers) if a.status == 202)
    lane.result(answer)
    refused(lane.at(RULES).prepare(spec), "invalid_argument", "claim")
    lane.result(winner.apply({}, 1))
    lane.at(RULES).prepare(spec).ok()


def test_what_the_lane_cannot_provide_is_refused(lane):
    rules = lane.at(RULES)
    for spec in {"services": [{"name": "MEDIA"}]}, {"handler": NODE.named("any")}:
        refused(rules.prepare(spec), "unsupported_capability")
    assert rules.validate({"services": [{"name": "MEDIA"}]}).ok()["valid"]
    rules.prepare({"services": [{"name": "MEDIA", "required": False}]}).ok()


@needs_corpus
def test_each_corpus_form_has_a_lifecycle(lane, steered):
    pair = {side: lane.make(NODE_OF_CORPUS[0]).ref for side in ("left", "right")}
    outputs = {"assignedName": "a.b", "ordinal": 1}
    cases = {
        "assigned-counter": ({"label": "a"}, {"label": "a", "ordinal": 2}),
        "constraint-sum": ({"weights": [{"weight": 100}]}, {"weights": [{"weight": 99}]}),
        "constraint-unique-pair": (pair, pair),
        "constraint-unique-pair-second": (pair, pair),
        "range-counter-v0-2": ({}, {"any": 1}),
        "revision-note": ({"note": "a"}, {"note": ""}),
    }
    assert cases.keys() == CORPUS.keys()
    handles = {name: lane.at(form) for name, form in CORPUS.items()}
    for name, (good, bad) in cases.items():
        steered.script(handles[name].at_target, shown={"output": outputs})
        resource = lane.result(handles[name].apply(good))
        assert resource["status"].get("outputs") == (outputs if "assigned" in name else None)
        assert handles[name].observe().ok()["resource"] == resource
        refused(lane.at(CORPUS[name]).prepare(bad), "invalid_argument")
    for deletion in [handle.delete() for handle in handles.values()]:
        lane.result(deletion)
