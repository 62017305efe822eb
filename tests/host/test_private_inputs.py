"""Conformance point 6 for private inputs: refusals, replay, expiry and replenishment."""

import time
from dataclasses import replace

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import Change, effects_of, occupy, one_slot, resolve, signature, stall
from lib.target import VAULT, WIDGET
from lib.waiting import together

INPUTS = {"password": "first secret", "token": "second secret"}
OTHER_MAPS = [
    {**INPUTS, "password": "first secreT"},
    {**INPUTS, "password": "first secret\0"},
    {**INPUTS, "key": "third secret"},
    {"password": INPUTS["password"]},
    {"password": INPUTS["token"], "token": INPUTS["password"]},
    {"password": "first secrets", "token": "econd secret"},
]


def vault_change(api, inputs=INPUTS):
    return Change.create(api, VAULT, {"value": 1}, privateInputs=inputs)


def given(target, name):
    return [call.get("privateInputs", {}) for call in target.calls(name, "apply")]


@pytest.mark.parametrize("form, inputs, code, hint", [
    (VAULT, None, "invalid_request", "/privateInputs"),
    (VAULT, ["password"], "invalid_request", "/privateInputs"),
    (VAULT, "password", "invalid_request", "/privateInputs"),
    *[(VAULT, {"password": value}, "invalid_request", "/privateInputs")
      for value in (1234, True, None, ["a"], {"a": "b"})],
    (VAULT, {}, "invalid_spec", "password"),
    (VAULT, {"token": "secret"}, "invalid_spec", "password"),
    (VAULT, {"password": "secret", "Token": "secret"}, "invalid_spec", "/privateInputs"),
    (WIDGET, {}, "capability_required", ""),
    (WIDGET, {"password": "secret"}, "capability_required", ""),
    (ENTRY, {}, "capability_required", ""),
])
def test_a_create_with_wrong_inputs_is_refused(api, form, inputs, code, hint):
    spec = {"key": "k", "value": "v"} if form == ENTRY else {}
    api.create(form, spec, privateInputs=inputs).refused(code, hint)
    assert api.resources() == []


def test_required_inputs_are_required_on_create_only(api):
    api.create(VAULT, {}).refused("invalid_spec", "password")
    uid = api.make(VAULT, {}, privateInputs=INPUTS)["uid"]
    api.update(uid, 1, {}, privateInputs={"other": "secret"}).refused("invalid_spec")
    api.update(uid, 1, {}, privateInputs={"token": 1}).refused("invalid_request")
    api.wait(api.update(uid, 1, {}))
    api.update(api.make(WIDGET, {})["uid"], 1, {}, privateInputs={}).refused("capability_required")


@pytest.mark.parametrize("value", ["", "nul\0inside", 'é🐙 "\\\r\n', "long " * 100_000],
                         ids=["empty", "nul", "escapes", "long"])
def test_the_driver_gets_a_value_exactly(api, shared_target, value):
    name = api.make(VAULT, {}, privateInputs={"password": value})["name"]
    assert given(shared_target, name) == [{"password": value}]


def test_a_replay_matches_on_the_secrets_too(host, target):
    api = host.api
    change = vault_change(api)
    op = api.wait(change.send(api))
    host.restart(kill=True)

    def replay(**fields):
        body = {name: value for name, value in change.body.items() if name != "privateInputs"}
        return replace(change, body={**body, **fields}).send(api)

    assert replay(privateInputs=dict(reversed(INPUTS.items()))).ok() == op
    for inputs in OTHER_MAPS + [{}]:
        replay(privateInputs=inputs).refused("idempotency_conflict")
    replay().refused("idempotency_conflict")
    assert given(target, change.name) == [INPUTS]


def test_inputs_outlive_a_kill_for_the_apply_that_needs_them(new_host, target):
    host = new_host(one_slot(target))
    sent, unsent = vault_change(host.api), vault_change(host.api)
    target.script(sent.name, apply=["pause-before"])
    ops = [sent.send(host.api).ok()]
    target.wait_paused(sent.name)
    ops.append(unsent.send(host.api).ok())

    host.restart(kill=True)
    for op in ops:
        host.api.wait(op)
    assert given(target, sent.name) == [INPUTS, INPUTS]
    assert given(target, unsent.name) == [INPUTS]
    [reconcile] = target.calls(sent.name, "reconcile")
    assert "privateInputs" not in reconcile


def test_only_a_kept_input_is_supplied_again(host, target):
    api = host.api
    vault = api.make(VAULT, {}, privateInputs={**INPUTS, "key": "old key"})
    uid = vault["uid"]
    host.restart(kill=True)
    api.wait(api.update(uid, 1, {}))
    api.wait(api.update(uid, 2, {}, privateInputs={"token": "new token"}))
    api.wait(api.update(uid, 3, {}, privateInputs={"key": "new key"}))
    api.wait(api.update(uid, 4, {}, privateInputs={}))
    api.wait(api.delete(uid, 5))
    api.make(VAULT, {}, name=vault["name"], privateInputs=INPUTS)

    *updates, _, recreate = given(target, vault["name"])[1:]
    assert updates == [{"key": "old key"}, {"key": "old key", "token": "new token"},
                       {"key": "new key"}, {"key": "new key"}]
    assert recreate == INPUTS


def test_a_signing_key_is_kept_and_never_rotated(api):
    spec = {"source": ref(api.entry("welcome")), "signed": True}
    key = {"signingKey": "sésame"}
    for fields in {}, {"privateInputs": {}}, {"privateInputs": {"signingKey": ""}}:
        api.create(GREETING, spec, **fields).refused("invalid_spec", "signingKey")
    api.create(GREETING, {**spec, "signed": False}, privateInputs=key).refused("invalid_spec")

    uid = api.make(GREETING, spec, privateInputs=key)["uid"]
    api.update(uid, 1, spec, privateInputs={"signingKey": "other"}).refused("invalid_spec")
    api.wait(api.update(uid, 1, spec, privateInputs=key))
    api.wait(api.update(uid, 2, {**spec, "prefix": "Hi "}))
    assert api.get(uid)["output"]["signature"] == signature("sésame", "Hi welcome")


def test_replenishing_an_operation_that_is_not_waiting_starts_nothing(new_host, target):
    api = new_host(one_slot(target)).api
    doubtful, running, queued = changes = [vault_change(api) for _ in range(3)]
    ops = [stall(api, target, doubtful)]
    target.script(running.name, apply=["pause-after"])
    ops.append(running.send(api).ok())
    target.wait_paused(running.name)
    ops.append(queued.send(api).ok())

    for op, status in zip(ops, ["reconciling", "running", "queued"]):
        assert api.replenish(op["id"], INPUTS).ok()["status"] == status
        api.replenish(op["id"], OTHER_MAPS[0]).refused("private_inputs_conflict")
    target.release_all()
    for change, op in zip(changes, ops):
        api.wait(op)
        api.replenish(op["id"], INPUTS).refused("operation_terminal")
        assert given(target, change.name) == [INPUTS]


def test_an_operation_without_inputs_takes_none(api, shared_target):
    vault = api.make(VAULT, {}, privateInputs=INPUTS)
    op = stall(api, shared_target, Change.update(vault, {}))
    api.replenish(op["id"], INPUTS).refused("private_inputs_conflict")
    api.replenish(unique(), INPUTS).refused("not_found")
    resolve(api, op, "succeeded").ok()


@pytest.fixture
def brief_host(new_host, target):
    return new_host(one_slot(target, privateInputSeconds=1))


def expire(host, api, target, change):
    """Keeps a change queued until its inputs expire. Later ones get the usual time."""
    blocker = occupy(host.api, target)
    op = change.send(api).ok()
    time.sleep(1.1)
    target.release(blocker)
    waiting = host.api.wait(op, "waiting_input")
    host.config["limits"] = {}
    host.restart(kill=True)
    return waiting


def test_expired_inputs_wait_for_the_same_map(brief_host, target):
    api = brief_host.api
    change = vault_change(api)
    op = expire(brief_host, api, target, change)
    assert (op["effect"], op["inputRequired"]["reason"]) == ("none", "expired")
    assert sorted(op["inputRequired"]["names"]) == sorted(INPUTS)

    for inputs in OTHER_MAPS + [{}]:
        api.replenish(op["id"], inputs).refused("private_inputs_conflict")
    for body in {}, {"privateInputs": {"password": 1}}, {"privateInputs": INPUTS, "spec": {}}:
        api.v2("PUT", f"/operations/{op['id']}/private-inputs", body).refused("invalid_request")
    api.update(op["resourceUid"], 1, {}, privateInputs=INPUTS).refused("resource_busy")
    assert change.send(api).ok() == op, "a replay is no replenishment"
    assert target.calls(change.name, "apply") == []

    target.script(change.name, apply=["pause-after"])
    for answer in together(*[lambda: api.replenish(op["id"], INPUTS)] * 4):
        assert answer.ok()["status"] in ("queued", "running")
    target.release(change.name)
    assert api.wait(op)["generation"] == 1
    assert given(target, change.name) == [INPUTS]


def test_only_the_principal_that_asked_may_replenish(brief_host, target):
    admin = brief_host.api
    author = admin.user("write")
    op = expire(brief_host, author, target, vault_change(author))

    # The answer must not tell a right guess from a wrong one.
    for inputs in INPUTS, OTHER_MAPS[0]:
        admin.replenish(op["id"], inputs).refused("forbidden")
        admin.user("read", "write", "use").replenish(op["id"], inputs).refused("forbidden")
        admin.user().replenish(op["id"], inputs).refused("not_found")
    admin.set_principal(author.principal, grants={"default": ["read"]})
    author.replenish(op["id"], INPUTS).refused("forbidden")
    assert admin.operation(op["id"]) == op

    admin.set_principal(author.principal, grants={"default": ["write"]})
    occupy(admin, target)
    rotated = author.but(token=admin.new_token(author.principal)["token"])
    assert rotated.replenish(op["id"], INPUTS).ok()["status"] == "queued"
    brief_host.restart(kill=True)
    admin.wait(op)


def test_an_admin_can_only_fail_an_operation_that_waits(brief_host, target):
    api = brief_host.api
    change = vault_change(api)
    op = expire(brief_host, api, target, change)

    resolve(api, op, "succeeded").refused("resource_busy")
    resolve(api, op, "retry").refused("resource_busy")
    assert resolve(api, op, "failed", effect="none").ok()["status"] == "failed"
    api.replenish(op["id"], INPUTS).refused("operation_terminal")
    api.wait(api.update(op["resourceUid"], 1, {}, privateInputs=OTHER_MAPS[0]))
    assert given(target, change.name) == [OTHER_MAPS[0]]


def test_a_sent_operation_waits_for_input_only_once_a_retry_is_safe(new_host, target):
    host = new_host(one_slot(target, privateInputSeconds=3))
    api = host.api
    missed, applied = vault_change(api), vault_change(api)
    retried, settled = stall(api, target, missed, "unknown-before"), stall(api, target, applied)
    time.sleep(3.1)
    assert api.operation(retried["id"])["status"] == "reconciling"

    target.release_all()
    host.config["limits"] = {}
    host.restart()
    api.wait(settled)
    assert api.wait(retried, "waiting_input")["inputRequired"]["reason"] == "expired"
    api.wait(api.replenish(retried["id"], INPUTS))
    assert given(target, missed.name) == [INPUTS, INPUTS]
    assert effects_of(target, missed.name, retried) == 1
    assert given(target, applied.name) == [INPUTS]


def test_a_kept_input_does_not_expire(new_host, target):
    host = new_host(one_slot(target))
    vault = host.api.make(VAULT, {}, privateInputs={**INPUTS, "key": "kept key"})
    host.config["limits"] = {"privateInputSeconds": 1}
    api = host.restart().api
    blocker = occupy(api, target)
    op = api.update(vault["uid"], 1, {}).ok()
    time.sleep(1.1)
    target.release(blocker)
    api.wait(op)
    assert given(target, vault["name"])[-1] == {"key": "kept key"}
