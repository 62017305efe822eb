"""Offerings: listing, selection, and what a Resource keeps (conformance point 6)."""

from functools import partial

import pytest

from lib.api import ENTRY, unique
from lib.contract import DISCOVERY, V2
from lib.target import VAULT, WIDGET

SMALL = {"id": "small", "form": WIDGET, "label": "Small", "description": "One core",
         "termsUrl": "https://terms.test.example/small", "parameters": {"cores": 1, "disk": 9}}


def offerings(api, form=WIDGET, **query):
    return api.items(V2 + "/offerings", form=form, space=api.space, **query)


def choose(api, id="small", form=WIDGET):
    [revision] = [found["revision"] for found in offerings(api, form) if found["id"] == id]
    return {"id": id, "revision": revision}


def offer(host, *configured):
    host.config["offerings"] = configured
    return host.restart().api


@pytest.fixture
def shop(new_host, target):
    others = [{"id": id, "form": WIDGET} for id in ("large", "Zed", "9")]
    return new_host({"drivers": [target.driver()], "offerings": [SMALL, *others]})


def test_offerings_are_off_until_configured(api):
    api.v2("GET", "/offerings", query={"form": ENTRY, "space": api.space}).refused(
        "capability_unavailable")
    with api.unchanged():
        api.create(WIDGET, {}, offering={"id": "default", "revision": "1"}).refused(
            "capability_required")


def test_the_list(shop):
    api = shop.api
    assert api.request("GET", DISCOVERY).ok()["capabilities"]["offerings"] is True
    listed = offerings(api)
    assert [found["id"] for found in listed] == ["9", "Zed", "large", "small"]
    assert offerings(api, limit=1) == offerings(api, limit=3) == listed
    public = {field: SMALL[field] for field in SMALL if field != "parameters"}
    assert listed[3] == {**public, **choose(api)}
    assert listed[2] == {"form": WIDGET, "label": "large", "description": "",
                         **choose(api, "large")}
    assert [found["id"] for found in offerings(api, ENTRY)] == ["default"]
    assert offerings(api, WIDGET + "/") == []
    assert offerings(api.user("write")) == listed
    assert offerings(api.user()) == offerings(api.but(space="missing")) == []


def test_the_lists_query(shop):
    get = partial(shop.api.v2, "GET", "/offerings")
    both = {"form": WIDGET, "space": "default"}
    get(query={"form": WIDGET}).refused("invalid_request", "space")
    get(query={"space": "default"}).refused("invalid_request", "form")
    get(query={**both, "form": "widget"}).refused("invalid_request", "form")
    get(query={**both, "name": "n"}).refused("invalid_request", "name")
    get(query={**both, "limit": 101}).refused("invalid_request", "limit")
    cursor = get(query={**both, "limit": 1}).ok()["nextCursor"]
    for change in ({"form": VAULT}, {"space": shop.api.new_space().space}):
        get(query={**both, **change, "cursor": cursor}).refused("invalid_request", "cursor")


def test_every_create_names_a_current_offering_of_its_form(shop, target):
    api, small, spec = shop.api, choose(shop.api), {"key": "k", "value": ""}
    with api.unchanged():
        api.create(WIDGET, {}).refused("invalid_request", "/offering")
        api.create(ENTRY, spec).refused("invalid_request", "/offering")
        api.create(ENTRY, spec, offering=small).refused("offering_changed")
        for wrong in ({**small, "revision": "old"}, {**small, "id": "large"},
                      {**small, "id": "missing"}, {**small, "revision": small["revision"] + "\0"},
                      choose(api, "default", ENTRY)):
            api.create(WIDGET, {}, offering=wrong).refused("offering_changed")
            request = {"action": "create", "input": api.envelope(WIDGET, {}, offering=wrong)}
            errors = api.v2("POST", "/previews", request).ok()["errors"]
            assert [error["code"] for error in errors] == ["offering_changed"]
    widget = api.make(WIDGET, {}, offering=small)
    assert widget["offering"] == small
    assert target.calls(widget["name"])[0]["parameters"] == SMALL["parameters"]
    api.update(widget["uid"], 1, {}, offering=small).refused("invalid_request", "offering")


def test_the_revision_changes_with_the_meaning_and_only_then(shop):
    revisions = [choose(shop.api)["revision"]]
    reordered = {**dict(reversed(SMALL.items())), "parameters": {"disk": 9, "cores": 1}}
    assert choose(offer(shop, reordered))["revision"] == revisions[0]
    for change in ({"description": "Two cores"}, {"termsUrl": "https://terms.test.example/new"},
                   {"parameters": {"cores": 2, "disk": 9}}):
        revisions.append(choose(offer(shop, {**SMALL, **change}))["revision"])
    assert len(set(revisions)) == len(revisions)


@pytest.mark.parametrize("later", [{**SMALL, "parameters": {"cores": 2}}, {**SMALL, "id": "new"}],
                         ids=["changed", "withdrawn"])
def test_a_resource_keeps_its_terms(shop, target, later):
    small = choose(shop.api)
    create = partial(shop.api.create, WIDGET, {}, name="n", offering=small)
    key = unique()
    op = shop.api.wait(create(key))
    api, uid = offer(shop, later), op["resourceUid"]
    assert create(key).ok() == op
    create(name="other").refused("offering_changed")
    api.wait(api.update(uid, 1, {"value": 2}))
    assert api.get(uid)["offering"] == small
    api.wait(api.delete(uid, 2))
    assert [call["parameters"] for call in target.calls("n", "apply")] == [SMALL["parameters"]] * 3


def test_turning_offerings_on_and_off(host):
    create = partial(host.api.create, WIDGET, {}, unique(), name="early")
    op = host.api.wait(create())
    api = offer(host, SMALL)
    assert api.get(op["resourceUid"])["offering"]["id"] == "default"
    assert create().ok() == op
    api.make(WIDGET, {}, offering=choose(api))
    assert ["offering" in resource for resource in api.resources()] == [True, True]
    assert ["offering" in resource for resource in offer(host).resources()] == [False, False]
