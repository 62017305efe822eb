"""Tokens, and the separate permissions to read, write and use."""

import itertools
import stat

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.contract import EXTENSION, V2
from lib.host import run
from lib.target import VAULT
from lib.wire import Wire, create_head, entry_body

ROUTES = [
    ("GET", V2 + "/support"), ("GET", V2 + "/offerings"), ("GET", V2 + "/resources"),
    ("POST", V2 + "/resources"), ("GET", V2 + "/resources/x"), ("PUT", V2 + "/resources/x"),
    ("DELETE", V2 + "/resources/x"), ("GET", V2 + "/operations/x"), ("POST", V2 + "/previews"),
    ("PUT", V2 + "/operations/x/private-inputs"), ("GET", V2 + "/missing"),
    *(("GET", f"{EXTENSION}/{path}") for path in ("whoami", "forms", "operations", "spaces",
                                                  "principals", "missing")),
    ("POST", EXTENSION + "/principals/admin/tokens"), ("PUT", EXTENSION + "/spaces/x"),
]
GRANTS = [grant for size in range(4)
          for grant in itertools.combinations(("read", "write", "use"), size)]


def test_every_route_needs_a_token(api):
    nobody = api.but(token=None)
    for method, path in ROUTES:
        response = nobody.request(method, path)
        response.refused("unauthenticated")
        assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_only_the_exact_token_in_its_header_counts(api):
    token = api.token
    changed = token[:-1] + ("a" if token[-1] != "a" else "b")
    for value in ("", "Bearer", token, f"Basic {token}", f"Bearer{token}", f"Bearer {changed}",
                  f"Bearer {token[:-1]}", f"Bearer {token}a", f"Bearer {token} a", "Bearer é"):
        response = api.ext("GET", "/whoami", headers={"Authorization": value})
        assert token[:-1] not in str(response.refused("unauthenticated"))
    api.but(token=None).ext("GET", "/whoami", query={"access_token": token}).refused(
        "unauthenticated")


@pytest.mark.parametrize("scheme", ["bearer ", "BEARER ", "Bearer  "])
def test_the_scheme_is_written_as_http_allows(api, scheme):
    response = api.ext("GET", "/whoami", headers={"Authorization": scheme + api.token})
    assert response.ok()["name"] == "admin"


def test_a_connection_remembers_no_token(api):
    user = api.user()
    assert api.ext("GET", "/whoami").ok()["admin"]
    api.ext("GET", "/whoami", headers={"Authorization": None}).refused("unauthenticated")
    response = api.ext("GET", "/whoami", headers={"Authorization": f"Bearer {user.token}"})
    assert response.ok()["name"] == user.principal


@pytest.mark.parametrize("grant", GRANTS, ids=lambda grant: "+".join(grant) or "none")
def test_each_permission_allows_only_its_own_part(api, grant):
    user, entry, source = api.user(*grant), api.entry(), api.entry()
    uid = entry["uid"]

    def verdict(*needed, hidden="not_found"):
        return None if set(needed) <= set(grant) else "forbidden" if grant else hidden

    assert user.v2("GET", f"/resources/{uid}").code == verdict("read")
    assert user.v2("GET", f"/operations/{entry['lastOperation']}").code == verdict("read")
    assert user.ext("GET", f"/operations/{entry['lastOperation']}").code == verdict("read")
    assert user.ext("GET", f"/resources/{uid}/referrers").code == verdict("read")
    visible = api.resources() if "read" in grant else []
    assert user.resources() == user.items(V2 + "/resources") == visible

    spec = {"key": "k", "value": ""}
    assert user.create(ENTRY, spec).code == verdict("write", hidden="forbidden")
    assert user.update(uid, 1, entry["spec"]).code == verdict("write")
    assert user.delete(uid, 2).code == verdict("write")
    assert user.create(GREETING, {"source": ref(source)}).code == verdict("write", "use",
                                                                          hidden="forbidden")
    assert len(api.resources()) == 2 + ({"write", "use"} <= set(grant))


def test_a_hidden_thing_looks_like_a_missing_one(api):
    stranger, entry, deleted = api.new_space().user("read", "write"), api.entry(), api.entry()
    api.delete(deleted["uid"], 1).ok()

    def answer(kind, id):
        return stranger.v2("GET", f"/{kind}/{id}").body.replace(id.encode(), b"ID")

    assert answer("resources", entry["uid"]) == answer("resources", unique())
    assert answer("resources", deleted["uid"]) == answer("resources", unique())
    assert answer("operations", entry["lastOperation"]) == answer("operations", unique())


def test_a_create_in_a_missing_space_is_forbidden_even_to_an_admin(api):
    api.create(ENTRY, {"key": "k", "value": ""}, space=unique()).refused("forbidden")


def test_a_writer_reads_only_the_operations_that_it_started(api):
    alice, bob = api.user("write"), api.user("write")
    op = alice.create(ENTRY, {"key": "k", "value": ""}).ok()
    assert alice.operation(op["id"]) == op
    bob.v2("GET", f"/operations/{op['id']}").refused("forbidden")
    api.set_principal(alice.principal, grants={api.space: ["use"]})
    alice.v2("GET", f"/operations/{op['id']}").refused("forbidden")


def test_only_the_principal_that_asked_replenishes(api, shared_target):
    alice, inputs = api.user("write"), {"password": unique()}
    name = shared_target.script(unique(), apply=["pause-before"])
    id = alice.create(VAULT, {}, name=name, privateInputs=inputs).ok()["id"]
    api.user().replenish(id, inputs).refused("not_found")
    api.user("read", "write", "use").replenish(id, inputs).refused("forbidden")
    api.replenish(id, inputs).refused("forbidden")
    alice.replenish(id, inputs).ok()
    api.set_principal(alice.principal, grants={api.space: ["read"]})
    alice.replenish(id, inputs).refused("forbidden")
    shared_target.release(name)


def test_rotation_and_revocation_act_at_once_on_open_connections(api):
    user = api.user("read")
    new = user.new_token(user.principal)
    clients = [user.but(token=new["token"]) for _ in range(8)]
    for client in clients:
        assert client.ext("GET", "/whoami").ok()["name"] == user.principal
    sockets = [client.connection().sock for client in clients]
    api.ext("DELETE", f"/principals/{user.principal}/tokens/{new['id']}").ok()
    assert [client.connection().sock for client in clients] == sockets
    for client in clients:
        client.ext("GET", "/whoami").refused("unauthenticated")
    user.ext("GET", "/whoami").ok()


@pytest.mark.parametrize("path", ["/resources", "/previews"])
def test_revocation_catches_a_request_whose_body_is_still_to_come(api, path):
    user, body = api.user("write"), entry_body(api)
    if path == "/previews":
        body = b'{"action":"create","input":%s}' % body
    with api.unchanged(), Wire(user) as wire:
        wire.send(create_head(user, f"Content-Length: {len(body)}", "Expect: 100-continue",
                              path=path))
        assert wire.response().status == 100
        api.ext("DELETE", f"/principals/{user.principal}").ok()
        wire.send(body).response().refused("unauthenticated")


def test_a_change_of_grants_acts_at_once(api):
    user, uid = api.user(), api.entry()["uid"]
    steps = [({"grants": {api.space: ["read"]}}, None), ({}, "not_found"),
             ({"admin": True}, None), ({"grants": {api.space: ["use"]}}, "forbidden")]
    for body, code in steps * 5:
        api.set_principal(user.principal, **body)
        assert user.v2("GET", f"/resources/{uid}").code == code


def test_a_principal_is_put_only_over_what_was_expected(api):
    name = unique()
    path = f"/principals/{name}"
    first = api.set_principal(name, grants={api.space: ["use", "write"]}, expected={})
    api.ext("PUT", path, {"expected": {}}).refused("generation_conflict", "already")
    api.user("read").ext("PUT", path, {"expected": {}}).refused("forbidden")
    api.ext("PUT", path, {"expected": None}).refused("invalid_request", "expected")
    revoked = api.set_principal(name, expected=first)
    stale = {"grants": first["grants"], "expected": first}
    api.ext("PUT", path, stale).refused("generation_conflict", "differs")
    assert api.ext("GET", path).ok() == revoked
    api.ext("DELETE", path).ok()
    api.ext("PUT", path, {"expected": revoked}).refused("generation_conflict", "no longer")
    api.ext("GET", path).refused("not_found")


def test_a_deleted_principal_leaves_nothing_to_a_namesake(api):
    user, key, spec = api.user("write"), unique(), {"key": "k", "value": ""}
    op = user.create(ENTRY, spec, key, name="n").ok()
    api.ext("DELETE", f"/principals/{user.principal}").ok()
    user.ext("GET", "/whoami").refused("unauthenticated")
    api.set_principal(user.principal)
    user.ext("GET", "/whoami").refused("unauthenticated")
    namesake = api.but(token=api.new_token(user.principal)["token"])
    assert namesake.ext("GET", "/whoami").ok()["grants"] == {}
    namesake.v2("GET", f"/operations/{op['id']}").refused("not_found")
    assert api.get(op["resourceUid"])["phase"] == "idle"


def test_tokens_outlive_a_restart_and_are_not_stored(host):
    user = host.api.user("read")
    revoked = host.api.new_token(user.principal)
    host.api.ext("DELETE", f"/principals/{user.principal}/tokens/{revoked['id']}").ok()
    host.restart(kill=True)
    assert user.ext("GET", "/whoami").ok()["grants"] == {"default": ["read"]}
    user.but(token=revoked["token"]).ext("GET", "/whoami").refused("unauthenticated")
    files = {path.name: path.read_bytes() for path in host.data.rglob("*") if path.is_file()}
    assert [name for name in files if host.token.encode() in files[name]] == ["admin.token"]
    assert [name for name in files if user.token.encode() in files[name]] == []


def test_admin_token_recovers_access(host):
    other, lost = host.api.user(admin=True), host.token
    other.ext("DELETE", "/principals/admin").ok()
    refused = run("takod", "admin-token", *host.place)
    assert (refused.returncode, host.token) == (1, lost)
    assert str(host.data) in refused.stderr

    host.stop()
    done = run("takod", "admin-token", *host.place)
    assert done.returncode == 0, done.stderr
    assert host.token != lost and host.token not in done.stdout + done.stderr
    assert stat.S_IMODE((host.data / "admin.token").stat().st_mode) == 0o600
    host.start()
    assert host.api.but(token=host.token).ext("GET", "/whoami").ok()["admin"]
    other.ext("GET", "/whoami").ok()
    host.api.ext("GET", "/whoami").refused("unauthenticated")


def test_admin_token_does_not_make_a_store_in_a_mistyped_folder(tmp_path):
    result = run("takod", "admin-token", "--data", tmp_path / "typo")
    assert result.returncode == 1 and "typo" in result.stderr
    assert not (tmp_path / "typo" / "admin.token").exists()
