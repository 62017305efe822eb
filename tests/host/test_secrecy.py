"""A private input, its base64 and its hash reach the driver's stdin and nowhere else."""

import base64
import hashlib
import json
from pathlib import Path

import pytest

from lib.api import ENTRY, GREETING, Api, ref, unique
from lib.changes import Change, occupy, one_slot, stall
from lib.contract import EXTENSION
from lib.driver import encodings
from lib.target import VAULT
from lib.waiting import eventually

MARKER = "mArK3r~~~b7Qz0w???Xk91Lp4VdT"  # its base64 and base64url differ
INPUTS = {"password": MARKER}


def traces():
    raw = MARKER.encode()
    digest = hashlib.sha256(raw).digest()
    # Inside a longer base64 text, the marker starts at any of three offsets.
    inner = [base64.b64encode(raw[skip:])[:24] for skip in range(3)]
    return [raw[:14], raw[14:], digest, base64.b64encode(digest)[:40], *inner,
            *(code.encode() for code in encodings(MARKER))]


def check_clean(where, content):
    found = [trace for trace in traces() if trace in content]
    assert not found, f"{where} holds {found}"


def check_files(host):
    files = [path for path in host.folder.rglob("*") if path.is_file()]
    assert "stderr" in {path.name for path in files}
    for path in files:
        check_clean(path, path.read_bytes())
    if host.database:
        check_database(host.database)
    else:
        assert host.data / "tako.db" in files


def check_database(database):
    dump, log = database.dump(), database.server.log.encode()
    assert b"COPY tako.operations" in dump and b"parameters: $1" in log
    for where, content in ("the dump", dump), ("the server's log", log):
        check_clean(where, content)
        assert not any(trace.hex().encode() in content for trace in traces()), f"bytea in {where}"


@pytest.fixture
def host(new_host, target, monkeypatch):
    """Searches each response as it comes, and at the end all that the Host shows or has kept."""
    request = Api.request

    def searched(self, method, path, *args, **options):
        response = request(self, method, path, *args, **options)
        check_clean(f"{method} {path}", response.headers.as_bytes() + response.body)
        return response

    monkeypatch.setattr(Api, "request", searched)
    host = new_host(one_slot(target), start=False)
    if host.database:
        host.database.query("ALTER DATABASE :DBNAME SET log_statement = 'all'")
    yield host.start()

    for resource in host.api.resources():
        for call in target.calls(resource["name"]):
            call.pop("privateInputs", None)
            call.pop("state")
            check_clean(f"a call to {call['verb']}", json.dumps(call).encode())
    host.api.items(EXTENSION + "/operations")
    assert host.api.request("GET", "/metrics").status == 200
    host.kill()  # leaves the write-ahead log as it is
    assert host.database or (host.data / "tako.db-wal").stat().st_size > 0
    check_files(host)
    host.start().stop()
    check_files(host)


def test_the_life_of_a_resource_leaves_no_trace(host, target):
    api = host.api
    occupy(api, target)
    change = Change.create(api, VAULT, {}, privateInputs={"password": MARKER, "key": MARKER})
    target.script(change.name, apply=["pause-before"])
    op = change.send(api).ok()
    api.replenish(op["id"], change.body["privateInputs"]).ok()
    api.replenish(op["id"], INPUTS).refused("private_inputs_conflict")
    check_files(host)

    host.restart(kill=True)
    pid = target.wait_paused(change.name)
    for part in "cmdline", "environ":
        check_clean(part, Path(f"/proc/{pid}/{part}").read_bytes())
    target.release(change.name)
    api.wait(op)
    change.send(api).ok()
    api.replenish(op["id"], change.body["privateInputs"]).refused("operation_terminal")
    api.wait(api.update(op["resourceUid"], 1, {}))
    assert target.calls(change.name, "apply")[-1]["privateInputs"] == {"key": MARKER}


def test_a_signing_key_leaves_no_trace(host):
    api = host.api
    spec = {"source": ref(api.entry()), "signed": True}
    uid = api.make(GREETING, spec, privateInputs={"signingKey": MARKER})["uid"]
    api.wait(api.update(uid, 1, {**spec, "prefix": "Hi "}))
    api.update(uid, 2, spec, privateInputs={"signingKey": MARKER + "2"}).refused("invalid_spec")


@pytest.mark.parametrize("step, status", [
    ("", "succeeded"), ("fail-none", "failed"), ("fail-partial", "failed"),
    ("garbled", "succeeded")])
def test_what_a_driver_echoes_is_removed(host, target, step, status):
    name = target.script(unique(), apply=[f"{step} echo encoded"])
    op = host.api.wait(host.api.create(VAULT, {}, name=name, privateInputs=INPUTS), status)

    assert "was given [redacted]" in host.log
    if step != "garbled":
        shown = op["error"] if status == "failed" else host.api.get(op["resourceUid"])["output"]
        assert "was given [redacted]" in json.dumps(shown)


def test_what_a_driver_echoes_while_reconciling_is_removed(host, target):
    change = Change.create(host.api, VAULT, {}, privateInputs=INPUTS)
    op = stall(host.api, target, change)
    target.script(change.name, reconcile=["echo encoded"])
    host.restart(kill=True)
    host.api.wait(op)
    assert "[redacted]" in host.api.get(op["resourceUid"])["observed"]["echo"]


def test_a_kept_input_is_removed_from_later_calls_and_observations(host, target):
    api = host.api
    vault = api.make(VAULT, {}, privateInputs={"password": "public enough", "key": MARKER})
    target.script(vault["name"], observe=["echo encoded always"], apply=["echo encoded always"])
    host.config["observation"] = {"intervalSeconds": 1}
    host.restart()
    observed = api.until(vault["uid"], lambda r: "echo" in r["observed"])["observed"]
    assert "[redacted]" in observed["echo"]

    api.wait(api.update(vault["uid"], 1, {}))
    api.wait(api.update(vault["uid"], 2, {}, privateInputs={"token": "another"}))
    api.wait(api.delete(vault["uid"], 3))


def test_a_secret_that_json_must_escape_is_removed_too(host, target):
    name = target.script(unique(), apply=["echo garbled"], reconcile=["echo"])
    host.api.make(VAULT, {}, name=name, privateInputs={"password": f'é"\\\n{MARKER}\n'})
    eventually(lambda: "[redacted]" in host.log)


def test_refusals_do_not_quote_the_request(host):
    api = host.api
    vault = api.make(VAULT, {}, privateInputs={"password": "public enough"})
    start = json.dumps(api.envelope(VAULT, {}))[:-1].encode() + b', "privateInputs": '
    secret = MARKER.encode()
    endings = [b'{"password": "%s', b'{"password": %s}}', b'{"password" "%s"}}',
               b'{"password": "%s\\x"}}', b'{"password": "%s\xff"}}', b'{"password": "%s\n"}}',
               b'{"password": "%s\\ud800"}}', b'{"password": "a", "password": "%s"}}',
               b'{"password": "a"}} "%s"', b'{"password": ["%s"]}}', b'{"password": {"%s": 1}}}',
               b'{"password": {"%s": 1e999}}}', b'"%s"}', b'["%s"]}',
               b'{"password": "%s"}, "extra": 1}']
    routes = [("POST", "/resources"), ("PUT", f"/resources/{vault['uid']}"), ("POST", "/previews"),
              ("PUT", f"/operations/{vault['lastOperation']}/private-inputs")]
    for method, path in routes:
        for ending in endings:
            api.v2(method, path, start + ending % secret, key=unique(),
                   generation=1).refused("invalid_request")

    api.create(VAULT, {"extra": 1}, privateInputs=INPUTS).refused("invalid_spec")
    api.create(VAULT, {}, privateInputs={**INPUTS, "other": MARKER}).refused("invalid_spec")
    api.create(VAULT, {}, name=vault["name"], privateInputs=INPUTS).refused("name_conflict")
    api.create(ENTRY, {}, privateInputs=INPUTS).refused("capability_required")
    api.create(VAULT + "x", {}, privateInputs=INPUTS).refused("unsupported_form")
    api.create(VAULT, {}, privateInputs={"password": MARKER * 40_000}).refused("request_too_large")
    api.update(vault["uid"], 7, {}, privateInputs=INPUTS).refused("generation_conflict")
    api.user("read").create(VAULT, {}, privateInputs=INPUTS).refused("forbidden")
    api.but(token=None).create(VAULT, {}, privateInputs=INPUTS).refused("unauthenticated")


def test_previews_neither_show_nor_keep_a_secret(host, target):
    api = host.api
    vault = api.make(VAULT, {}, privateInputs={"password": "public enough"})
    for inputs, valid in (INPUTS, True), ({**INPUTS, "other": MARKER}, False):
        create = {"action": "create", "input": api.envelope(VAULT, {}, privateInputs=inputs)}
        update = {"action": "update", "uid": vault["uid"], "expectedGeneration": 1,
                  "input": {"spec": {}, "privateInputs": {**inputs, "key": MARKER}}}
        for preview in create, update:
            assert api.v2("POST", "/previews", preview).ok()["valid"] is valid

    api.wait(api.update(vault["uid"], 1, {}))
    assert not target.calls(vault["name"], "apply")[-1].get("privateInputs")
