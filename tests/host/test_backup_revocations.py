"""takod restore revives no access that the old Host's store knows to be revoked."""

import shutil

import pytest

from lib.backup import backup, check, refusal
from lib.host import run


def restore(new_host, host, file, *options):
    """The restored Host, and what the command printed."""
    copy = new_host(start=False)
    copy.store = None
    password = {"PGPASSWORD": host.database.server.password} if host.store else {}
    result = run("takod", "restore", "--data", copy.data, *options, file, env=copy.env | password)
    assert (result.returncode, result.stderr) == (0, "")
    assert check(copy.data) == []
    return copy.start(), result.stdout


def rights(host, user):
    answer = host.api.but(token=user.token).ext("GET", "/whoami")
    return None if answer.status == 401 else answer.ok()["admin"] or answer.ok()["grants"]


def revoke_tokens(api, principal):
    for token in api.items(f"/apis/tako/v1/principals/{principal}/tokens"):
        api.ext("DELETE", f"/principals/{principal}/tokens/{token['id']}").ok()


def test_what_was_revoked_stays_so_and_nothing_is_gained(new_host, tmp_path):
    host = new_host()
    api, other = host.api, host.api.new_space().space
    kept, leaked, removed, narrowed, promoted = (api.user("read", "write") for _ in range(5))
    demoted = api.user(admin=True)
    file = backup(host, tmp_path / "backup")

    revoke_tokens(api, leaked.principal)
    api.ext("DELETE", f"/principals/{removed.principal}").ok()
    api.set_principal(narrowed.principal, grants={"default": ["read", "use"], other: ["read"]})
    api.set_principal(promoted.principal, admin=True)
    api.set_principal(demoted.principal, grants={other: ["use"], api.new_space().space: ["read"]})
    late = api.user("read")

    copy, printed = restore(new_host, host, file)
    both = {"default": ["read", "write"]}
    assert [rights(copy, user) for user in (kept, promoted, narrowed, demoted)] == [
        both, both, {"default": ["read"]}, {other: ["use"]}]
    assert [rights(copy, user) for user in (leaked, removed, late)] == [None] * 3
    assert [user for user in (kept, leaked, removed, narrowed, promoted, demoted)
            if user.principal in printed] == [leaked, removed, narrowed, demoted]
    assert copy.token == host.token and "admin.token" not in printed
    assert not host.store or host.database.server.password.encode() not in file.read_bytes()


def test_a_restored_host_tells_the_next_restore(new_host, tmp_path):
    host = new_host()
    early, late, kept = (host.api.user("read") for _ in range(3))
    first = backup(host, tmp_path / "first")
    between = host.api.user("read")
    second = backup(host, tmp_path / "second")
    for user in (early, between):
        revoke_tokens(host.api, user.principal)
    live = restore(new_host, host, first)[0]
    revoke_tokens(live.api, late.principal)

    for file in (first, second, first):
        source = live.data
        live, printed = restore(new_host, host, file, "--revocations-from", source)
        assert [bool(rights(live, user)) for user in (early, late, between, kept)] == [
            False, False, False, True]
        assert f"Revoked since then in {source}," in printed
    assert "older than the backup" in refusal("restore", tmp_path / "new", "--revocations-from",
                                              host.store or host.data,
                                              backup(live, tmp_path / "third"))


def test_a_restore_leaves_an_admin(new_host, tmp_path):
    host = new_host()
    file = backup(host, tmp_path / "backup")
    revoke_tokens(host.api.user(admin=True), "admin")
    copy, printed = restore(new_host, host, file)
    assert rights(copy, host.api) is None and rights(copy, copy.api) is True
    assert "admin.token is a new one" in printed


def test_a_restore_names_a_revoked_admin_token(new_host, tmp_path):
    host = new_host()
    other = host.api.user(admin=True)
    file = backup(host, tmp_path / "backup")
    revoke_tokens(other, "admin")
    printed = restore(new_host, host, file)[1]
    assert "admin.token is revoked; `takod admin-token`" in printed


@pytest.mark.sqlite
def test_a_folder_that_was_moved_aside_is_found(new_host, tmp_path):
    host = new_host()
    host.stop()
    shutil.copytree(host.data, f"{host.data}.older")
    user = host.start().api.user("read")
    file = backup(host, tmp_path / "backup")
    revoke_tokens(host.api, user.principal)
    host.stop()
    moved = host.data.rename(f"{host.data}.old")
    twin = shutil.copytree(moved, f"{host.data}.copy")
    assert f"both {twin} and {moved} have" in refusal("restore", host.data, file)
    shutil.rmtree(twin)
    result = run("takod", "restore", "--data", host.data, file)
    assert f"Revoked since then in {moved}," in result.stdout
    assert rights(host.start(), user) is None


@pytest.mark.sqlite
def test_a_store_that_cannot_tell_revokes_nothing(new_host, tmp_path):
    host = new_host()
    host.stop()
    older = shutil.copytree(host.data, tmp_path / "older")
    user = host.start().api.user("read")
    file = backup(host, tmp_path / "backup")
    revoke_tokens(host.api, user.principal)
    host.stop()
    moved = host.data.rename(tmp_path / "moved")
    damaged = shutil.copytree(moved, tmp_path / "damaged")
    with open(damaged / "tako.db", "r+b") as store:
        store.seek(4096)
        store.write(b"\xff" * 40960)

    for source, cause in [(older, "older than the backup"), (damaged, "malformed"),
                          (new_host().data, "another Host"),
                          (host.data, "No such file")]:
        assert cause in refusal("restore", tmp_path / "new", "--revocations-from", source, file)
        assert not (tmp_path / "new").exists()
    result = run("takod", "restore", "--revocations-from", "host=a password=hunter2", file)
    assert "must be postgres://" in result.stderr and "hunter2" not in result.stderr
    copy, printed = restore(new_host, host, file)
    assert rights(copy, user) and "revoke them again" in printed
    assert rights(restore(new_host, host, file, "--revocations-from", moved)[0], user) is None
