"""Pages and cursors."""

import itertools
import random
import string

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.contract import EXTENSION, V2
from lib.target import WIDGET
from lib.waiting import eventually

RESOURCES = V2 + "/resources"


def page(api, **query):
    return api.v2("GET", "/resources", query=query)


def populate(rng, spaces, names):
    """Makes random creates and deletes, and returns what should be left, by UID."""
    model = {}
    for space in spaces:
        source = space.entry(name="source")
        model[source["uid"]] = source
        for name in rng.sample(names, rng.randrange(len(names))):
            resource = (space.entry(name=name) if rng.random() < 0.6 else
                        space.make(GREETING, {"source": ref(source)}, name=name))
            if rng.random() < 0.2:
                space.wait(space.delete(resource["uid"], 1))
            else:
                model[resource["uid"]] = resource
    return model


@pytest.mark.parametrize("seed", range(2))
def test_every_walk_agrees_with_a_model(new_host, seed):
    rng = random.Random(seed)
    admin = new_host({"limits": {"maxPageSize": 5}, "observation": {"intervalSeconds": 3600}}).api
    spaces, names = [admin.new_space() for _ in range(4)], list("abcdefgh")
    every = [space.space for space in spaces]
    model = populate(rng, spaces, names)
    model |= populate(rng, [admin], names)  # made last, so that UID order is not Space order
    for space in rng.choices(spaces, k=8):
        entry = space.entry()
        model[entry["uid"]] = entry

    readers = [(admin, every + ["default"])]
    for count in (0, 1, 3):
        readable = rng.sample(every, count)
        grants = {name: ["read"] if name in readable else ["write", "use"] for name in every}
        readers.append((admin.user(grants=grants), readable))

    for (api, readable), space, name, form in itertools.product(
            readers, [None, *rng.sample(every, 2), "missing"], [None, "source", rng.choice(names)],
            [None, ENTRY, GREETING, WIDGET]):
        filters = {k: v for k, v in [("space", space), ("name", name), ("form", form)] if v}
        expected = [model[uid] for uid in sorted(model)
                    if model[uid]["space"] in readable and filters.items() <= model[uid].items()]
        limit = rng.choice([{}, {"limit": 1}, {"limit": 2}, {"limit": 5}])
        pages = [found["items"] for found in api.pages(RESOURCES, **filters, **limit)]
        assert sum(pages, []) == expected, (filters, readable)
        # A short page before the end would tell how much the caller may not see.
        size = limit.get("limit", 5)
        assert all(len(items) == size for items in pages[:-1]) and len(pages[-1]) <= size


def test_filters_are_exact(api):
    api.entry(name="a_c")
    for name in ("a", "a_", "A_C", "a_cd"):
        assert api.resources(name=name) == []
    api.entry(name="abc")
    assert [resource["name"] for resource in api.resources(name="a_c")] == ["a_c"]
    assert api.resources(form=ENTRY + "/") == []


def test_a_walk_survives_changes_under_it(api):
    uids = sorted(api.entry()["uid"] for _ in range(5))
    cursor = page(api, space=api.space, limit=2).ok()["nextCursor"]
    for uid in uids[1:3]:
        api.delete(uid, 1).ok()
    added = api.entry()["uid"]
    rest = [resource["uid"] for resource in api.resources(cursor=cursor, limit=1)]
    assert [uid for uid in rest if uid != added] == uids[3:]


@pytest.mark.parametrize("limit", ["0", "101", "-1", "1.0", "1e1", "+1", " 1", "ten", "", "9" * 30,
                                   str(2**32 + 1), str(2**64 + 1)])
def test_a_limit_outside_the_range_is_refused(api, limit):
    page(api, limit=limit).refused("invalid_request", "limit", "100")


@pytest.fixture
def cursor(api):
    """After the first of two entries, filtered by Space."""
    api.entry()
    api.entry()
    return page(api, space=api.space, limit=1).ok()["nextCursor"]


def test_a_cursor_is_bound_to_its_filters_and_its_list(api, cursor):
    for filters in ({}, {"space": "default"}, {"name": api.space},
                    {"space": api.space, "form": ENTRY}, {"space": api.space, "name": "n"}):
        page(api, cursor=cursor, **filters).refused("invalid_request", "cursor")
    api.ext("GET", "/operations", query={"space": api.space, "cursor": cursor}).refused(
        "invalid_request", "cursor")
    spaces = api.ext("GET", "/spaces", query={"limit": 1}).ok()["nextCursor"]
    for path in (RESOURCES, EXTENSION + "/principals", EXTENSION + "/forms"):
        api.request("GET", path, query={"cursor": spaces}).refused("invalid_request", "cursor")


def test_a_cursor_is_bound_to_its_principal_but_not_to_a_token_or_a_limit(api, cursor):
    page(api.user(admin=True), space=api.space, cursor=cursor).refused("invalid_request", "cursor")
    rotated = api.but(token=api.new_token("admin")["token"])
    assert rotated.resources(cursor=cursor, limit=7) == api.resources()[1:]


def test_a_cursor_grants_nothing(api, cursor):
    user = api.user("read")
    own = page(user, limit=1).ok()["nextCursor"]
    api.set_principal(user.principal)
    assert page(user, cursor=own).ok() == {"items": [], "nextCursor": None}


def test_a_changed_cursor_is_refused(api, cursor):
    rng = random.Random(1)
    changed = ["", "null", unique(), cursor[:-1], cursor[1:], cursor + "A", cursor + "\0",
               cursor * 20, api.resources()[0]["uid"]]
    for at, old in enumerate(cursor):
        new = rng.choice(string.hexdigits.replace(old, ""))
        changed.append(cursor[:at] + new + cursor[at + 1:])
    for text in changed:
        page(api, space=api.space, cursor=text).refused("invalid_request", "cursor")


def test_a_cursor_outlives_a_restart_belongs_to_its_host_and_expires(host, new_host):
    other = new_host({"limits": {"cursorSeconds": 1}}).api
    entries = [api.entry() for api in (host.api, host.api, other, other)]
    cursor = page(host.api, limit=1).ok()["nextCursor"]
    page(other, cursor=cursor).refused("invalid_request", "cursor")
    brief = page(other, limit=1).ok()["nextCursor"]
    host.restart()
    [last] = page(host.api, cursor=cursor).ok()["items"]
    assert last["uid"] == max(entry["uid"] for entry in entries[:2])
    assert eventually(lambda: page(other, cursor=brief).code) == "cursor_expired"
    assert len(other.resources()) == 2
