"""The order of checks in docs/api.md: mend one fault of a request, and the next is the answer."""

from lib.api import ENTRY, ref, unique
from lib.target import VAULT, WIDGET


def test_the_order_for_a_create(new_host, target):
    api = new_host({"drivers": [target.driver()], "limits": {"maxUnfinishedOperations": 1},
                    "offerings": [{"id": "small", "form": WIDGET}]}).api
    [offer] = api.v2("GET", "/offerings", query={"form": WIDGET, "space": "default"}).ok()["items"]
    offering = {"id": "small", "revision": offer["revision"]}
    user, used = api.user("read"), unique()
    unfinished = api.create(WIDGET, {}, offering=offering,
                            name=target.script("taken", apply=["pause-before"]))
    body = {"form": WIDGET + "/", "space": "default", "name": "taken", "privateInputs": {},
            "offering": {**offering, "revision": "old"}, "surplus": 1,
            "spec": {"region": 1, "parent": {"resourceUid": "missing"}}}
    headers = {"Authorization": None, "Content-Type": "text/plain"}

    def send(method="POST", key=used):
        return user.v2(method, "/resources", body, key=key, headers=headers)

    send("PATCH").refused("unauthenticated")
    del headers["Authorization"]
    send("PATCH").refused("method_not_allowed")
    send().refused("unsupported_media_type")
    del headers["Content-Type"]
    send().refused("invalid_request", "surplus")
    del body["surplus"]

    other = api.new_space()
    api.set_principal(user.principal, grants={other.space: ["write"]})
    user.create(WIDGET, {}, used, space=other.space, offering=offering).ok()
    send().refused("forbidden")
    api.set_principal(user.principal, admin=True)
    send().refused("idempotency_conflict")

    key = unique()
    send(key=key).refused("unsupported_form")
    body["form"] = WIDGET
    send(key=key).refused("capability_required")
    del body["privateInputs"]
    send(key=key).refused("offering_changed")
    body["offering"] = offering
    send(key=key).refused("invalid_spec", "/spec/region")
    del body["spec"]["region"]
    send(key=key).refused("invalid_spec", "/spec/parent")
    del body["spec"]["parent"]
    send(key=key).refused("name_conflict")
    body["name"] = "free"
    send(key=key).refused("rate_limited")
    target.release("taken")
    api.wait(unfinished)
    api.wait(send(key=key))


def test_the_order_for_an_update(api, busy, shared_target):
    uid, used = busy["uid"], unique()
    bad = {"region": "south", "parent": {"resourceUid": "missing"}}
    api.create(ENTRY, {"key": "k", "value": ""}, used).ok()
    api.user().v2("PUT", f"/resources/{uid}", {"spec": bad}, key=used).refused(
        "expected_generation_required")
    api.user().update(uid, 7, bad, used, privateInputs={}).refused("not_found")
    api.user("read").update(uid, 7, bad, used, privateInputs={}).refused("forbidden")
    api.update(uid, 7, bad, used, privateInputs={}).refused("idempotency_conflict")
    api.update(uid, 7, bad, privateInputs={}).refused("capability_required")
    api.update(uid, 7, bad).refused("resource_busy")
    shared_target.release(busy["name"])
    api.wait({"id": busy["lastOperation"]})
    api.update(uid, 7, bad).refused("generation_conflict")
    api.update(uid, 1, bad).refused("invalid_spec", "/spec/region")
    api.update(uid, 1, {"parent": bad["parent"]}).refused("invalid_spec", "/spec/parent")


def test_the_order_for_a_delete(api, busy, shared_target):
    uid = busy["uid"]
    api.make(WIDGET, {"parent": ref(busy)})
    api.delete(uid, 7).refused("resource_busy")
    shared_target.release(busy["name"])
    api.wait({"id": busy["lastOperation"]})
    api.delete(uid, 7).refused("generation_conflict")
    api.delete(uid, 1).refused("dependency_conflict")


def test_a_stranger_learns_nothing_of_forms_specs_or_names(api):
    stranger, name = api.user(), api.entry()["name"]
    answers = [stranger.create(VAULT + "/", {}), stranger.create(ENTRY, {}),
               stranger.create(WIDGET, {}, name=name)]
    assert len({answer.refused("forbidden")["detail"] for answer in answers}) == 1
