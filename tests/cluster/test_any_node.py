"""What one node has answered holds at every other, at once."""

import random
from itertools import cycle, permutations

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.changes import Change, check_widget_done, resolve, signature, stall, widget_change
from lib.contract import EXTENSION, V2
from lib.target import VAULT, WIDGET

INPUTS = {"password": "a secret", "key": "a kept one"}


def test_the_nodes_are_one_host(apis):
    assert len({api.ext("GET", "/whoami").ok()["host"] for api in apis}) == 1


def test_a_change_is_read_and_replayed_everywhere(apis):
    for first, second, third in permutations(apis):
        spec = {"key": unique(), "value": "old"}
        create = Change.create(first, ENTRY, spec)
        ops = [create.send(first).ok()]
        uid = ops[0]["resourceUid"]
        assert second.get(uid) == third.get(uid)

        update = Change.update(first.get(uid), {**spec, "value": "new"})
        ops.append(update.send(second).ok())
        assert first.get(uid)["observed"]["value"] == "new"
        delete = Change.delete(third.get(uid))
        ops.append(delete.send(third).ok())
        for api in apis:
            api.v2("GET", f"/resources/{uid}").refused("gone")
            assert [change.send(api).ok() for change in (create, update, delete)] == ops
            api.create(ENTRY, spec, key=create.key).refused("idempotency_conflict")


def test_a_cursor_works_at_any_node(apis):
    uids = [api.entry()["uid"] for api in apis * 3]
    query, listed = {"space": apis[0].space, "limit": 2}, []
    for api in cycle(apis):
        page = api.v2("GET", "/resources", query=query).ok()
        listed += [resource["uid"] for resource in page["items"]]
        if not page["nextCursor"]:
            break
        query["cursor"] = page["nextCursor"]
    assert listed == sorted(uids)


@pytest.mark.parametrize("taken, code", [("token", "unauthenticated"), ("grant", "not_found"),
                                         ("principal", "unauthenticated")])
def test_a_revocation_holds_at_nodes_that_have_just_served_the_token(shared_cluster, apis, taken,
                                                                     code):
    entry = apis[0].entry()
    for admin in apis * 2:
        name = admin.user("read", "write").principal
        token = admin.new_token(name)
        users = shared_cluster.spread(admin.but(token=token["token"]))
        for user in users * 3:
            assert user.resources() == [user.get(entry["uid"])]

        if taken == "grant":
            admin.set_principal(name)
        else:
            suffix = f"/tokens/{token['id']}" if taken == "token" else ""
            admin.ext("DELETE", f"/principals/{name}{suffix}").ok()
        for user in users:
            user.v2("GET", f"/resources/{entry['uid']}").refused(code)
            user.delete(entry["uid"], 1).refused(code)
            assert not user.v2("GET", "/resources").json.get("items")


def test_private_inputs_are_compared_and_kept_across_nodes(apis, shared_target):
    first, second, third = apis
    change = Change.create(first, VAULT, {}, privateInputs=INPUTS)
    op = second.wait(change.send(first))
    assert change.send(third).ok() == op
    third.create(VAULT, {}, key=change.key, name=change.name,
                 privateInputs={**INPUTS, "key": "another"}).refused("idempotency_conflict")

    for generation, api in enumerate(apis, 1):
        api.wait(api.update(op["resourceUid"], generation, {}))
        call = shared_target.calls(change.name, "apply")[-1]
        assert call["privateInputs"] == {"key": INPUTS["key"]}
        assert call["state"] == {"generation": generation}


def test_a_greeting_is_changed_from_any_node(apis):
    spec = {"source": ref(apis[0].entry("welcome")), "signed": True}
    uid = apis[0].make(GREETING, spec, privateInputs={"signingKey": "sesame"})["uid"]
    for generation, api in enumerate(apis, 1):
        api.wait(api.update(uid, generation, {**spec, "prefix": f"{generation} "}))
        text = f"{generation} welcome"
        assert apis[0].get(uid)["output"] == {"text": text, "signature": signature("sesame", text)}


def test_an_admin_resolves_at_any_node(apis, shared_target):
    for accepting, resolving in zip(apis, apis[1:] + apis):
        change = widget_change(accepting, "create")
        op = stall(accepting, shared_target, change, "unknown-before")
        resolve(resolving, op, "retry").ok()
        check_widget_done(accepting, shared_target, change, op)


def test_a_slow_call_is_left_to_the_node_that_made_it(apis, shared_target):
    change = widget_change(apis[0], "create")
    shared_target.script(change.name, apply=["pause-before"])
    op = change.send(apis[0]).ok()
    shared_target.wait_paused(change.name)
    for api in apis:
        api.make(WIDGET, {})
        api.delete(op["resourceUid"], 1).refused("resource_busy")
    shared_target.release(change.name)
    check_widget_done(apis[1], shared_target, change, op)
    assert [call["verb"] for call in shared_target.calls(change.name)] == ["apply"]


def test_lists_are_in_ascii_order_whatever_the_collation(new_cluster, database):
    names = ["0", "A", "B", "Z", "a", "a-b", "a.b", "a0", "aB", "a_b", "ab", "b"]
    in_english = database.query("SELECT unnest(string_to_array(:'names', ' ')) ORDER BY 1",
                                names=" ".join(names))
    assert [name for name, in in_english] != names == sorted(names)

    api = new_cluster().start(1).nodes[0].api
    for name in random.Random(1).sample(names, len(names)):
        api.ext("PUT", f"/spaces/{name}", {}).ok()
        api.set_principal(name)
    uids = [api.entry(space=space, name=name)["uid"] for space, name in zip(names[::-1], names)]
    user = api.user(grants={name: ["read"] for name in names})

    def listed(caller, path, field="name"):
        whole = caller.items(path)
        assert caller.items(path, limit=1) == whole
        return [item[field] for item in whole]

    assert listed(api, EXTENSION + "/spaces") == sorted([*names, "default"])
    assert listed(user, EXTENSION + "/spaces") == names
    assert listed(api, EXTENSION + "/principals") == sorted([*names, "admin", user.principal])
    for caller in api, user:
        assert listed(caller, V2 + "/resources", "uid") == sorted(uids)
