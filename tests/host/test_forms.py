"""The specification's two example Forms."""

import hashlib
import json
from functools import partial

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import read_snapshot, signature, snapshots, write_snapshot
from lib.waiting import together

SPEC = {"key": "k", "value": "v"}


def failure(api, accepted):
    op = api.wait(accepted, "failed")
    return op["error"]["code"], op["effect"]


def texts(host, uid):
    """Of each snapshot, by generation."""
    return {name.removeprefix(f"{uid}."): json.loads(read_snapshot(host, name))["output"]["text"]
            for name in snapshots(host, uid)}


@pytest.fixture
def source(api):
    return api.entry("welcome")


@pytest.mark.parametrize("key, value", [("k", ""), ("😀" * 128, "😀" * 4096), ("a\0b", "c\0d"),
                                        ("' OR 1=1 --", '"\\\r\n%s')], ids=range(4))
def test_an_entry_is_done_when_it_is_answered(api, key, value):
    op = api.create(ENTRY, {"key": key, "value": value}).ok()
    assert op["status"] == "succeeded"
    entry = api.get(op["resourceUid"])
    assert entry["observed"] == {"entryExists": True, "key": key, "value": value}
    assert entry["output"] == {}


@pytest.mark.parametrize("spec, hints", [
    ({"value": ""}, ["key", "required"]), ({"key": "k"}, ["value", "required"]),
    ({**SPEC, "key": ""}, ["/spec/key", "1"]), ({**SPEC, "key": "k" * 129}, ["/spec/key", "128"]),
    ({**SPEC, "value": "v" * 4097}, ["/spec/value", "4096"]),
    ({**SPEC, "value": None}, ["/spec/value", "string"]),
    ({**SPEC, "key": 1}, ["/spec/key", "string"]), ({**SPEC, "ttl": 1}, ["ttl"]),
])
def test_an_invalid_entry(api, spec, hints):
    uid = api.make(ENTRY, SPEC)["uid"]
    with api.unchanged():
        api.create(ENTRY, spec).refused("invalid_spec", *hints)
        api.update(uid, 1, spec).refused("invalid_spec", *hints)


def test_an_entry_has_an_immutable_key_and_no_private_inputs(api):
    uid = api.make(ENTRY, SPEC)["uid"]
    api.update(uid, 1, {**SPEC, "key": "K"}).refused("invalid_spec", "/spec/key")
    api.update(uid, 1, SPEC, privateInputs={}).refused("capability_required")
    api.create(ENTRY, SPEC, privateInputs={}).refused("capability_required")


def test_keys_are_exact_and_belong_to_a_space(api):
    for key in ("k", "K", "k ", "k\0", "k\0a", "\u00e9", "e\u0301"):
        assert api.make(ENTRY, {**SPEC, "key": key})["observed"]["key"] == key
    api.new_space().make(ENTRY, SPEC)


def test_a_resource_never_touches_the_entry_of_another(api):
    owner = api.make(ENTRY, SPEC)
    rival = api.create(ENTRY, {**SPEC, "value": "rival"})
    uid = rival.ok()["resourceUid"]
    assert failure(api, rival) == ("key_conflict", "none")
    failed = api.get(uid)
    assert (failed["phase"], failed["observedGeneration"]) == ("error", 0)
    assert failed["observed"] in ({}, {"entryExists": False})
    assert failure(api, api.update(uid, 1, {**SPEC, "value": "x"})) == ("entry_not_found", "none")
    api.wait(api.delete(uid, 2))
    assert api.get(owner["uid"]) == owner
    assert failure(api, api.create(ENTRY, SPEC)) == ("key_conflict", "none")
    api.wait(api.update(owner["uid"], 1, SPEC))


def test_an_update_does_not_create_a_missing_entry(api):
    owner = api.make(ENTRY, SPEC)
    uid = api.create(ENTRY, SPEC).ok()["resourceUid"]
    api.wait(api.delete(owner["uid"], 1))
    assert failure(api, api.update(uid, 1, SPEC)) == ("entry_not_found", "none")
    assert api.get(uid)["observed"] == {"entryExists": False}
    api.make(ENTRY, SPEC)


def test_one_of_many_resources_gets_a_key(api):
    answers = together(*[partial(api.create, ENTRY, SPEC)] * 16)
    assert sorted(answer.ok()["status"] for answer in answers) == ["failed"] * 15 + ["succeeded"]


def test_a_greeting_gives_the_known_answer(api, source, shared_host):
    greeting = api.make(GREETING, {"source": ref(source), "prefix": "Hello "})
    assert greeting["output"] == {"text": "Hello welcome"}
    assert greeting["observed"] == {
        "ready": True, "sourceGeneration": 1, "snapshotGeneration": 1,
        "snapshotSha256": "41ae0a89ea376f692a9a2525c4be6b4d10ea296fc165fdc8e1cc1f33bff7e50d"}
    assert texts(shared_host, greeting["uid"]) == {"1": "Hello welcome"}


def test_a_greeting_keeps_a_snapshot_for_each_generation(api, source, shared_host):
    first = api.make(GREETING, {"source": ref(source)})
    uid, bystander = first["uid"], api.make(GREETING, {"source": ref(source)})
    api.wait(api.update(source["uid"], 1, {**source["spec"], "value": "a\0é"}))
    assert api.get(uid) == first

    text = "😀" * 128 + "a\0é"
    api.wait(api.update(uid, 1, {"source": ref(source), "prefix": "😀" * 128, "signed": False}))
    second = api.get(uid)
    assert second["output"] == {"text": text}
    assert second["observed"] == {"ready": True, "sourceGeneration": 2, "snapshotGeneration": 2,
                                  "snapshotSha256": hashlib.sha256(text.encode()).hexdigest()}
    assert texts(shared_host, uid) == {"1": "welcome", "2": text}

    api.wait(api.delete(uid, 2))
    assert texts(shared_host, uid) == {}
    assert texts(shared_host, bystander["uid"]) == {"1": "welcome"}
    api.delete(source["uid"], 2).refused("dependency_conflict")
    api.wait(api.delete(bystander["uid"], 1))
    api.wait(api.delete(source["uid"], 2))


@pytest.mark.parametrize("change, hint", [
    ({"source": None}, "/spec/source"), ({"source": "uid"}, "/spec/source"),
    ({"source": {}}, "resourceUid"), ({"source": {"resourceUid": "u", "name": "n"}}, "name"),
    ({"prefix": "p" * 129}, "/spec/prefix"), ({"prefix": None}, "/spec/prefix"),
    ({"signed": "true"}, "/spec/signed"), ({"signed": None}, "/spec/signed"),
    ({"suffix": ""}, "suffix"),
])
def test_an_invalid_greeting(api, source, change, hint):
    with api.unchanged():
        api.create(GREETING, {"source": ref(source), **change}).refused("invalid_spec", hint)


def test_a_greetings_source_is_a_required_and_immutable_entry(api, source):
    api.create(GREETING, {}).refused("invalid_spec", "source")
    greeting = api.make(GREETING, {"source": ref(source)})
    api.create(GREETING, {"source": ref(greeting)}).refused("invalid_spec", "/spec/source")
    update = partial(api.update, greeting["uid"], 1)
    update({"source": ref(api.entry())}).refused("invalid_spec", "/spec/source")
    update({"source": ref(source), "signed": True}, privateInputs={"signingKey": "k"}).refused(
        "invalid_spec", "/spec/signed")


def test_a_greeting_has_a_key_exactly_when_it_is_signed(api, source):
    unsigned = {"source": ref(source)}
    uid = api.make(GREETING, unsigned)["uid"]
    create = partial(api.create, GREETING, {**unsigned, "signed": True})
    inputs = {"signingKey": unique()}
    with api.unchanged():
        for answer in (create(), create(privateInputs={}), create(privateInputs={"signingKey": ""}),
                       api.create(GREETING, unsigned, privateInputs=inputs),
                       api.create(GREETING, unsigned, privateInputs={}),
                       api.update(uid, 1, unsigned, privateInputs=inputs)):
            answer.refused("invalid_spec", "/privateInputs")
        create(privateInputs={**inputs, "other": "x"}).refused("invalid_spec")


@pytest.mark.parametrize("key", ["e", "welcome", "clé\0" + "k" * 200],
                         ids=["short", "also-in-the-text", "long"])
def test_a_signing_key_is_kept_and_never_rotated(api, source, key):
    spec = {"source": ref(source), "signed": True}
    uid = api.make(GREETING, spec, privateInputs={"signingKey": key})["uid"]
    assert api.get(uid)["output"] == {"text": "welcome", "signature": signature(key, "welcome")}
    with api.unchanged():
        api.update(uid, 1, spec, privateInputs={"signingKey": key + "x"}).refused(
            "invalid_spec", "signingKey")
        api.update(uid, 1, {"source": ref(source)}).refused("invalid_spec", "/spec/signed")
    for generation, fields in [(1, {}), (2, {"privateInputs": {"signingKey": key}})]:
        api.wait(api.update(uid, generation, {**spec, "prefix": str(generation)}, **fields))
        assert api.get(uid)["output"]["signature"] == signature(key, f"{generation}welcome")
    api.wait(api.delete(uid, 3))


def test_a_source_without_an_entry_is_unavailable(api, source, shared_host):
    empty = api.create(ENTRY, source["spec"]).ok()["resourceUid"]
    accepted = api.create(GREETING, {"source": {"resourceUid": empty}})
    assert failure(api, accepted) == ("source_unavailable", "none")
    greeting = api.get(accepted.ok()["resourceUid"])
    assert (greeting["observed"], greeting["output"], greeting["observedAt"]) == ({}, {}, None)
    assert texts(shared_host, greeting["uid"]) == {}
    api.wait(api.delete(greeting["uid"], 1))


@pytest.mark.parametrize("field", ["text", "signature"])
def test_a_damaged_snapshot_is_observed_but_never_shown(new_host, field):
    host = new_host({"observation": {"intervalSeconds": 1}})
    api = host.api
    spec = {"source": ref(api.entry()), "signed": True}
    before = api.make(GREETING, spec, privateInputs={"signingKey": unique()})
    name, intact = f"{before['uid']}.1", before["output"][field]
    write_snapshot(host, name, read_snapshot(host, name).replace(intact, intact.swapcase()))
    after = api.until(before["uid"], lambda now: (now["observed"], now["output"]) != (
        before["observed"], before["output"]))
    assert (after["observed"]["ready"], after["output"]) == (False, before["output"])
    api.wait(api.update(before["uid"], 1, spec))
    assert api.get(before["uid"])["observed"]["ready"]
