"""The two keys under DIR/keys: a used store never gets new ones silently, and survives them."""

import os

import pytest

from lib.api import GREETING, ref
from lib.changes import (Change, check_widget_done, occupy, one_slot, resolve, signature, stall,
                         widget_change)
from lib.contract import EXTENSION
from lib.host import run
from lib.target import VAULT
from lib.waiting import eventually

INPUTS = {"password": "a secret"}
DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: os.truncate(path, 7),
    "another": lambda path: path.write_bytes(path.read_bytes()[:8][::-1] + path.read_bytes()[8:]),
}


@pytest.fixture
def host(new_host, target):
    return new_host(one_slot(target))


def keys(host):
    return {path.name: path.read_bytes() for path in (host.data / "keys").iterdir()}


def lose(host, *names):
    host.kill()
    for name in names:
        (host.data / "keys" / name).unlink()
    result = run("takod", "replace-keys", *host.place)
    assert result.returncode == 0, result.stderr
    host.start()


def vault_create(api):
    return Change.create(api, VAULT, {}, privateInputs=INPUTS)


@pytest.fixture
def queued(host, target):
    """A create with private inputs that has not been sent to the driver, and its Operation."""
    occupy(host.api, target)
    change = vault_create(host.api)
    return change, change.send(host.api).ok()


def check_unverifiable(api, change, op):
    for answer in change.send(api), api.replenish(op["id"], INPUTS):
        assert answer.refused("private_inputs_unverifiable")["operationId"] == op["id"]


@pytest.mark.parametrize("name", ["seal.key", "compare.key"])
def test_a_damaged_key_stops_the_start_until_it_is_back(host, queued, name):
    change, op = queued
    host.kill()
    good = keys(host)

    for damage in DAMAGE.values():
        damage(host.data / "keys" / name)
        damaged = keys(host)
        message = host.refusal()
        assert name in message and "replace-keys" in message
        assert keys(host) == damaged
        (host.data / "keys" / name).write_bytes(good[name])

    host.start()
    assert host.api.wait(change.send(host.api))["id"] == op["id"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_only_the_damaged_key_is_replaced(host, damage):
    host.stop()
    good = keys(host)
    DAMAGE[damage](host.data / "keys/seal.key")
    damaged = keys(host)
    result = run("takod", "replace-keys", *host.place)

    assert result.returncode == 0 and "seal.key" in result.stdout + result.stderr
    assert [name for name in good if keys(host)[name] != good[name]] == ["seal.key"]
    assert set(damaged.values()) <= set(keys(host).values()), "it may be another store's key"
    assert (host.data / "keys/seal.key").stat().st_mode & 0o077 == 0
    host.start().api.make(VAULT, {}, privateInputs=INPUTS)


def test_sound_keys_and_those_of_a_running_host_are_left_alone(host):
    good = keys(host)
    (host.data / "keys/seal.key").unlink()
    assert run("takod", "replace-keys", *host.place).returncode == 1
    assert "seal.key" not in keys(host)

    (host.data / "keys/seal.key").write_bytes(good["seal.key"])
    host.stop()
    assert run("takod", "replace-keys", *host.place).returncode == 0
    assert keys(host) == good


@pytest.mark.parametrize("lost", [["compare.key"], ["compare.key", "seal.key"]], ids="+".join)
def test_without_the_comparison_key_nothing_is_guessed(host, target, lost):
    api = host.api
    finished, applied, missed, unsent = changes = [vault_create(api) for _ in range(4)]
    public = widget_change(api, "update")
    ops = [api.wait(finished.send(api)), stall(api, target, applied),
           stall(api, target, missed, "unknown-before")]
    occupy(api, target)
    ops.append(unsent.send(api).ok())
    public_op = public.send(api).ok()

    lose(host, *lost)
    assert api.wait(ops[3], "failed")["effect"] == "none"
    check_widget_done(api, target, public, public_op)
    for change, op, status in zip(changes, ops, ["succeeded", "reconciling", "reconciling"]):
        assert api.operation(op["id"])["status"] == status
    for change, op in zip(changes, ops):
        check_unverifiable(api, change, op)
    assert "operationId" not in api.user().replenish(ops[1]["id"], INPUTS).refused("not_found")

    target.release_all()
    api.wait(ops[1])
    # "retry" says that sending is safe, not that nothing was done, and nothing can be sent.
    eventually(lambda: api.operation(ops[2]["id"])["error"]["code"].endswith("unverifiable"))
    resolve(api, ops[2], "failed", effect="none").ok()
    assert [len(target.effects(change.name)) for change in changes] == [1, 1, 0, 0]

    repair = Change.update(api.get(ops[3]["resourceUid"]), {}, privateInputs=INPUTS)
    repaired = api.wait(repair.send(api))
    assert repair.send(api).ok() == repaired


def test_without_the_sealing_key_the_client_sends_its_inputs_again(host, target, queued):
    api = host.api
    change, op = queued

    lose(host, "seal.key")
    waiting = api.wait(op, "waiting_input")
    assert waiting["inputRequired"] == {"names": ["password"], "reason": "unavailable"}
    assert change.send(api).ok() == waiting
    api.replenish(op["id"], {"password": "another"}).refused("private_inputs_conflict")
    api.wait(api.replenish(op["id"], INPUTS))
    assert [call["privateInputs"] for call in target.calls(change.name, "apply")] == [INPUTS]


def test_a_lost_key_reaches_every_operation_of_a_long_queue(host, target):
    api = host.api
    occupy(api, target)
    ids = {vault_create(api).send(api).ok()["id"] for _ in range(300)}

    def those_that_are(status):
        return {op["id"] for op in api.items(EXTENSION + "/operations", status=status)}

    lose(host, "seal.key")
    eventually(lambda: those_that_are("waiting_input") == ids)
    lose(host, "compare.key")
    eventually(lambda: those_that_are("failed") == ids)


def test_an_operation_stops_waiting_once_its_inputs_cannot_be_compared(host, target, queued):
    api = host.api
    change, op = queued
    lose(host, "seal.key")
    api.wait(op, "waiting_input")

    lose(host, "compare.key")
    assert api.wait(op, "failed")["effect"] == "none"
    check_unverifiable(api, change, op)
    assert target.calls(change.name, "apply") == []


def test_resources_whose_sealed_values_are_lost_can_be_repaired_and_deleted(host, target):
    api = host.api
    spec = {"source": ref(api.entry("welcome")), "signed": True}
    key = {"signingKey": "sesame"}
    uid = api.make(GREETING, spec, privateInputs=key)["uid"]
    vault = api.make(VAULT, {}, privateInputs={**INPUTS, "key": "kept key"})
    lose(host, "seal.key")

    # It may be refused or may fail, but it must not sign with nothing.
    keyless = api.update(uid, 1, {**spec, "prefix": "Hi "})
    assert keyless.code == "invalid_spec" or api.wait(keyless, "failed")["effect"] == "none"
    api.wait(Change.update(api.get(uid), {**spec, "prefix": "Hi "}, privateInputs=key).send(api))
    assert api.get(uid)["output"]["signature"] == signature("sesame", "Hi welcome")

    api.wait(api.delete(vault["uid"], 1))
    assert target.objects(vault["name"]) == {}
