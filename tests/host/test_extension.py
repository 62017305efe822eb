"""Tako's own routes under /apis/tako/v1."""

from functools import partial

import pytest

from lib.api import ENTRY, GREETING, unique
from lib.backup import check
from lib.contract import EXTENSION, check_fields, check_operation, seconds
from lib.data import query
from lib.target import FORMS, VAULT, WIDGET
from lib.waiting import together

SPEC = {"key": "k", "value": "v"}


def listed(api, suffix, field, **query):
    return [item[field] for item in api.items(EXTENSION + suffix, **query)]


def test_whoami(host, api):
    user = host.api.user("use", "read")
    me = user.ext("GET", "/whoami").ok()
    check_fields(me, "host name admin grants")
    assert (me["name"], me["admin"]) == (user.principal, False)
    assert me["grants"] == {"default": ["read", "use"]}
    assert host.restart().api.ext("GET", "/whoami").ok() == {
        "host": me["host"], "name": "admin", "admin": True, "grants": {}}
    assert api.ext("GET", "/whoami").ok()["host"] != me["host"]


def test_forms(api):
    user = api.user()
    urls = listed(user, "/forms", "url", limit=1)
    assert urls == sorted(set(urls))
    assert {url for url in urls if "//edge." not in url} == {ENTRY, GREETING, VAULT, WIDGET}
    for descriptor in FORMS:
        assert user.items(EXTENSION + "/forms", form=descriptor["url"]) == [descriptor]
    assert user.items(EXTENSION + "/forms", form=ENTRY + "/") == []


def test_an_operation_records_who_asked(api):
    user = api.user("write")
    op = user.create(ENTRY, SPEC).ok()
    api.ext("DELETE", f"/principals/{user.principal}").ok()
    found = api.ext("GET", f"/operations/{op['id']}").ok()
    assert api.items(EXTENSION + "/operations", space=api.space) == [found]
    assert (found.pop("principal"), found.pop("space")) == (user.principal, api.space)
    assert found.pop("resolvedBy", None) is None
    check_operation(found)
    assert found == op
    api.ext("GET", "/operations/missing").refused("not_found")


def test_operation_lists(api, busy):
    writer, other = api.user("write"), api.new_space()
    created = api.create(ENTRY, SPEC).ok()
    uid = created["resourceUid"]
    ops = [api.operation(busy["lastOperation"]), created, writer.create(ENTRY, SPEC).ok(),
           writer.update(uid, 1, SPEC).ok(), api.delete(uid, 2).ok()]
    elsewhere = other.entry()

    def ids(*indexes):
        return [ops[n]["id"] for n in indexes]

    reader = api.user("read")
    for client, visible in [(reader, ids(4, 3, 2, 1, 0)), (writer, ids(3, 2)),
                            (api.user("use"), []), (api.user(), [])]:
        for filters, matching in [
                ({}, ids(4, 3, 2, 1, 0)), ({"space": api.space}, ids(4, 3, 2, 1, 0)),
                ({"resource": uid}, ids(4, 3, 1)), ({"status": "failed"}, ids(2)),
                ({"status": "running", "space": api.space}, ids(0)),
                ({"status": "succeeded", "resource": uid, "space": api.space}, ids(4, 3, 1)),
                ({"status": "failed", "resource": uid}, []), ({"status": "queued"}, []),
                ({"space": other.space}, []), ({"resource": elsewhere["uid"]}, []),
                ({"space": other.space, "resource": uid}, [])]:
            expected = [id for id in matching if id in visible]
            assert listed(client, "/operations", "id", limit=2, **filters) == expected, filters
    api.ext("GET", "/operations?status=done").refused("invalid_request", "status", "succeeded")


def test_operations_are_found_behind_many_that_do_not_match(api):
    reader, writer, other = api.user("read"), api.user("write"), api.new_space()
    made = []
    for gap in 0, 0, 1, 9, 2, 0, 14, 3:
        for client in api, writer:
            made.insert(0, client.create(ENTRY, {"key": unique(), "value": ""}).ok()["id"])
        for _ in range(gap):
            other.create(ENTRY, SPEC).ok()
    for limit in 1, 2, 3, 5:
        assert listed(api, "/operations", "id", limit=limit, space=api.space) == made
        assert listed(reader, "/operations", "id", limit=limit) == made
        assert listed(writer, "/operations", "id", limit=limit) == made[::2]


def test_unfinished_operations_are_found_behind_many_that_have_ended(api, busy):
    """A principal's grants, or else the Host's Spaces, say where to look: whichever are fewer."""
    idle = [api.new_space() for _ in range(20)]
    for each in idle:
        each.create(ENTRY, SPEC).ok()
    others = {space: ["read"] for space in listed(api, "/spaces", "name") if space != api.space}
    running = busy["lastOperation"]
    assert running in listed(api, "/operations", "id", status="running", limit=1)
    for grants in {idle[0].space: ["read"]}, others:
        for permission, sees in ("read", True), ("write", False), ("use", False):
            user = api.user(grants=grants | {api.space: [permission]})
            assert (running in listed(user, "/operations", "id", status="running", limit=1)) == sees
            assert running not in listed(user, "/operations", "id", status="queued", limit=1)


def test_a_resources_operations_are_listed_in_the_order_that_they_happened(api):
    uid = api.create(ENTRY, SPEC).ok()["resourceUid"]
    for generation in range(1, 60):
        api.update(uid, generation, SPEC).ok()
    assert listed(api, "/operations", "generation", resource=uid, limit=7) == [*range(60, 0, -1)]


def test_spaces(api):
    others = [api.new_space().space for _ in range(2)]
    entry = api.entry()
    assert api.ext("PUT", f"/spaces/{api.space}", {}).ok() == {"name": api.space}
    assert api.resources() == [entry]
    user = api.user(grants={others[0]: ["use"], api.space: ["write"], others[1]: []})
    assert listed(user, "/spaces", "name", limit=1) == sorted([api.space, others[0]])
    assert {"default", api.space, *others} <= set(listed(api, "/spaces", "name"))


def test_a_deleted_space_takes_its_grants_and_history(api):
    user, entry, path = api.user("read"), api.entry(), f"/spaces/{api.space}"
    api.ext("DELETE", path).refused("dependency_conflict")
    api.delete(entry["uid"], 1).ok()
    assert api.ext("DELETE", path).ok() == {}
    api.ext("DELETE", path).refused("not_found")
    api.create(ENTRY, SPEC).refused("forbidden")
    api.ext("PUT", path, {}).ok()
    assert user.ext("GET", "/whoami").ok()["grants"] == {}
    api.v2("GET", f"/operations/{entry['lastOperation']}").refused("not_found")
    api.v2("GET", f"/resources/{entry['uid']}").refused("not_found")


@pytest.mark.parametrize("cut_short", [False, True], ids=["whole", "cut-short"])
def test_a_long_history_goes_with_its_space(host, cut_short):
    """It goes 256 Operations to a commit, so a crash can leave some."""
    kept, api = host.api.entry(), host.api.new_space()
    path, uid = f"/spaces/{api.space}", api.make(ENTRY, SPEC)["uid"]
    for generation in range(1, 300):
        api.update(uid, generation, SPEC).ok()
    api.delete(uid, 300).ok()
    if cut_short:
        host.stop()
        query(host, f"DELETE FROM spaces WHERE name = '{api.space}'")
        assert host.database or check(host.data) == []
        api = host.start().api.but(space=api.space)
        assert listed(api, "/operations", "id", limit=1) == [kept["lastOperation"]]
        assert listed(api, "/operations", "id", space=api.space) == []
    api.ext(*(("PUT", path, {}) if cut_short else ("DELETE", path))).ok()
    assert query(host, "SELECT id FROM operations") == [kept["lastOperation"]]
    assert query(host, "SELECT uid FROM resources") == [kept["uid"]]
    assert (api.space in listed(api, "/spaces", "name")) == cut_short


def test_either_a_create_or_the_delete_of_its_space_wins(api):
    for _ in range(10):
        space = api.new_space()
        answers = together(partial(space.create, ENTRY, SPEC),
                           partial(space.ext, "DELETE", f"/spaces/{space.space}"))
        assert [answer.code for answer in answers] in ([None, "dependency_conflict"],
                                                       ["forbidden", None])


def test_a_principal_is_replaced_whole(api):
    name = unique()
    path = f"/principals/{name}"
    for body in ({"admin": True}, {"grants": {api.space: ["read", "write", "use"]}},
                 {"admin": False, "grants": {"default": ["use"]}}, {}):
        expected = {"name": name, "admin": False, "grants": {}, **body}
        assert api.set_principal(name, **body) == api.ext("GET", path).ok() == expected
        assert expected in api.items(EXTENSION + "/principals")
    assert api.ext("DELETE", path).ok() == {}
    for method, suffix, body in [("GET", "", None), ("DELETE", "", None), ("GET", "/tokens", None),
                                 ("POST", "/tokens", {}), ("DELETE", "/tokens/x", None)]:
        api.ext(method, path + suffix, body).refused("not_found")


@pytest.mark.parametrize("body, hint", [
    ({"admin": "yes"}, "/admin"), ({"admin": None}, "/admin"), ({"role": "x"}, "/role"),
    ({"grants": []}, "/grants"), ({"grants": {"default": "read"}}, "/grants/default"),
    ({"grants": {"default": ["own"]}}, "/grants/default"),
    ({"grants": {"default": ["read\0"]}}, "/grants/default"),
    ({"admin": True, "grants": {"default": ["write"], "missing": ["read"]}}, "missing"),
])
def test_a_wrong_principal_changes_nothing(api, body, hint):
    path = f"/principals/{api.user('read').principal}"
    before = api.ext("GET", path).ok()
    api.ext("PUT", path, body).refused("invalid_request", hint)
    assert api.ext("GET", path).ok() == before


@pytest.mark.parametrize("kind", ["spaces", "principals"])
def test_a_wrong_name_or_body_makes_nothing(api, kind):
    before = listed(api, f"/{kind}", "name")
    for name in ("-a", "a%20b", "a%00", "n" * 129):
        assert api.ext("PUT", f"/{kind}/{name}", {}).status in (400, 404)
    api.ext("PUT", f"/{kind}/{unique()}", {"colour": 1}).refused("invalid_request", "/colour")
    assert listed(api, f"/{kind}", "name") == before


def test_only_an_admin_manages_spaces_and_principals(api):
    user, other = api.user("read", "write", "use"), api.user().principal
    [token] = listed(api, f"/principals/{other}/tokens", "id")
    for method, path, body in [
            ("PUT", f"/spaces/{unique()}", {}), ("DELETE", f"/spaces/{api.space}", None),
            ("GET", "/principals", None), ("GET", f"/principals/{other}", None),
            ("GET", "/principals/missing", None), ("DELETE", f"/principals/{other}", None),
            ("PUT", f"/principals/{user.principal}", {"admin": True}),
            ("GET", f"/principals/{other}/tokens", None), ("POST", "/principals/admin/tokens", {}),
            ("DELETE", f"/principals/{other}/tokens/{token}", None)]:
        user.ext(method, path, body).refused("forbidden")
    user.ext("DELETE", f"/principals/{user.principal}/tokens/{token}").refused("not_found")
    assert listed(api, f"/principals/{other}/tokens", "id") == [token]


def test_a_principal_manages_its_own_tokens(api):
    user = api.user()
    path = f"/principals/{user.principal}/tokens"
    [first] = listed(user, path, "id")
    new = user.new_token(user.principal)
    check_fields(new, "id token")
    tokens = user.items(EXTENSION + path, limit=1)
    assert sorted(token["id"] for token in tokens) == sorted([first, new["id"]])
    for token in tokens:
        check_fields(token, "id createdAt")
        assert seconds(token["createdAt"])
    assert user.ext("DELETE", f"{path}/{first}").ok() == {}
    user.ext("GET", path).refused("unauthenticated")
    assert listed(user.but(token=new["token"]), path, "id") == [new["id"]]


def test_the_last_admin_with_a_token_stays(host):
    api = host.api
    [token] = listed(api, "/principals/admin/tokens", "id")
    api.set_principal("tokenless", admin=True)
    for answer in (api.ext("DELETE", f"/principals/admin/tokens/{token}"),
                   api.ext("DELETE", "/principals/admin"), api.ext("PUT", "/principals/admin", {})):
        answer.refused("dependency_conflict", "admin")
    admins = [api, api.user(admin=True)]
    answers = together(*(partial(admin.ext, "PUT", f"/principals/{admin.principal}", {})
                         for admin in admins))
    assert {answer.code for answer in answers} == {None, "dependency_conflict"}
    assert sum(admin.ext("GET", "/whoami").ok()["admin"] for admin in admins) == 1
