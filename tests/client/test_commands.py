"""The everyday commands, against takod and against a Host that is laid out otherwise."""

import itertools
import json
import re

import pytest

from lib.api import ENTRY, GREETING, unique
from lib.cli import Tako
from lib.manifests import entry, widget, write
from lib.proxy import answer_with, problem, rewrite
from lib.target import VAULT, WIDGET

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\x7f\r\u202e"


def test_life_cycle(tako, api):
    assert "Created entry" in tako.run("create", "KeyValueEntry", "entry", "--set", "key=k",
                                       "--set", "value=123").stdout
    entry = tako.json("get", "entry")
    assert entry == api.get(entry["uid"]) == tako.json("get", "--uid", entry["uid"])
    assert entry["spec"] == {"key": "k", "value": "123"}

    greeting = tako.json("create", GREETING, "greeting", "-f", "-",
                         input="\ufeffsource: {resourceName: entry}\r\nprefix: no\r\n")
    assert greeting["spec"] == {"source": {"resourceUid": entry["uid"]}, "prefix": "no"}
    assert tako.run("get", "greeting", "output.text").stdout == "no123\n"
    assert "text: no123" in tako.run("get", "greeting").stdout

    assert tako.json("update", "greeting", "--unset", "prefix")["output"]["text"] == "123"
    assert "unchanged" in tako.run("update", "entry", "--set", "value=123").stdout
    assert tako.json("update", "entry", "--force")["generation"] == 2
    assert "generation_conflict" in tako.error("update", "entry", "--if-generation", "1")
    assert [(op["action"], op["principal"]) for op in tako.json("history", "entry")] == [
        ("update", "admin"), ("create", "admin")]
    lines = tako.run("history", "--limit", "2").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [
        "RESOURCE", f"{api.space}/entry", f"{api.space}/greeting"]

    assert "refers to it: greeting" in tako.error("delete", "entry")
    assert "did you mean `entry`?" in tako.error("delete", "greeting", "entyr")
    assert len(api.resources()) == 2
    tako.run("delete", "greeting", "entry")
    tako.run("delete", "entry", "--ignore-missing")
    assert tako.json("list") == [] and tako.journal_text() == ""
    assert tako.json("history", "--uid", entry["uid"])[0]["action"] == "delete"


def test_set_reaches_into_objects_and_arrays(tako):
    made = tako.json("create", "Widget", unique(), "--set", "value.list:=[1,2]", "--set",
                     "value.list.2=c", "--set", "value.list.0:=0.1", "--set", "/value/a.b=x=y",
                     "--set", "value.data.resourceName=no-reference")
    assert made["spec"]["value"] == {"list": [0.1, 2, "c"], "a.b": "x=y",
                                     "data": {"resourceName": "no-reference"}}


def test_list_is_an_aligned_table_in_order_of_name(tako, api):
    uids = {name: api.entry(name=name)["uid"] for name in ("e10", "e9", "a")}
    lines = tako.run("list").stdout.splitlines()
    assert lines[0].split() == ["NAME", "FORM", "PHASE", "GENERATION", "UID"]
    assert [line.split()[0] for line in lines[1:]] == ["a", "e9", "e10"]
    assert [line[lines[0].index("UID"):] for line in lines[1:]] == [
        uids[name] for name in ("a", "e9", "e10")]
    assert tako.json("list", "--form", "RenderedGreeting") == []
    assert set(uids.values()) <= {r["uid"] for r in tako.json("list", "-A", "-s", "default")}
    assert tako.run("complete", "--", "get", "e").stdout.split() == ["e10", "e9"]


def test_dry_run_changes_nothing(tako, api):
    assert "would accept" in tako.run("create", ENTRY, "e", "--spec", "{key: k, value: v}",
                                      "--dry-run").stdout
    assert "invalid_spec" in tako.error("create", ENTRY, "e", "--dry-run")
    entry = api.entry(name="kept")
    assert tako.json("delete", "kept", "--dry-run")["valid"]
    assert api.resources() == [entry]


def test_forms_and_explain(tako):
    assert {ENTRY, GREETING, WIDGET} <= {form["url"] for form in tako.json("forms")}
    assert tako.json("forms", "Missing@1.0.0", status=1) == {
        "form": "https://edge.forms.takoform.com/forms/Missing/1.0.0/", "supported": False,
        "privateInputs": False}
    text = tako.run("explain", "renderedgreeting").stdout
    assert f'source  object, required, immutable, refers to "{ENTRY}"' in text
    assert "signingKey  optional, kept" in text
    assert tako.json("explain", GREETING, "source.resourceUid") == {"type": "string"}
    assert "did you mean `prefix`?" in tako.error("explain", GREETING, "prefx")
    assert "did you mean `Widget`?" in tako.error("explain", "Widgte")
    assert tako.json("offerings", "Widget") == []


def test_references_in_a_map_and_a_schema_that_nests(new_host, target, tmp_path):
    url, node = "https://forms.test.example/tree/1.0.0", {"$ref": "#/$defs/node"}
    target.describe([{
        "url": url, "kind": "Tree",
        "references": [{"path": "/links/*", "form": url}, {"path": "/pair/1", "form": url}],
        "schema": {"type": "object", "properties": {"root": node}, "$defs": {"node": {
            "type": "object", "properties": {f"side{i}": node for i in range(12)}}}}}])
    tako = Tako(tmp_path / "home", new_host({"drivers": [target.driver()]}))
    assert tako.run("explain", "Tree").stdout.count("nested as above") == 12

    named = {"resourceName": "a"}
    spec = {"links": {"up": named}, "pair": [named, named]}
    uid = {"resourceUid": tako.json("create", "Tree", "a")["uid"]}
    assert tako.json("create", "Tree", "b", "--spec", json.dumps(spec))["spec"] == {
        "links": {"up": uid}, "pair": [named, uid]}
    assert tako.json("export", "b")[0]["spec"] == spec


def test_export_names_references(tako, api):
    entry = api.entry(name="entry")
    api.make(GREETING, {"source": {"resourceUid": entry["uid"]}}, name="greeting")
    greeting = {"form": GREETING, "name": "greeting", "spec": {"source": {"resourceName": "entry"}}}
    assert tako.json("export") == [{"form": ENTRY, "name": "entry", "spec": entry["spec"]},
                                   greeting]
    assert tako.json("export", "greeting") == [greeting]
    assert f"---\nform: {GREETING}\nname: greeting\n" in tako.run("export").stdout


def test_failure_is_reported_and_update_repairs(tako, shared_target):
    name = shared_target.script(unique(), apply=["fail-partial"])
    assert "the test asked for it (scripted; effect: partial)" in tako.error("create", WIDGET, name)
    assert "the test asked for it" in tako.run("get", name).stdout
    assert "scripted" in tako.error("wait", name)
    assert tako.json("update", name)["phase"] == "idle"


def test_no_wait_timeout_and_wait(tako, shared_target):
    name = shared_target.script(unique(), apply=["pause-before"])
    assert tako.json("create", WIDGET, name, "--no-wait")["phase"] == "pending"
    assert "timed out" in tako.error("wait", name, "--timeout", "50ms", status=3)
    assert "tako wait" in tako.error("update", name, "--set", "value=1")
    shared_target.release(name)
    assert tako.json("wait", name)["phase"] == "idle"


@pytest.mark.parametrize("content, value", [(b"one\n", "one"), (b"\xef\xbb\xbfone\r\n", "one"),
                                            (b"one\ntwo\n", "one\ntwo\n")])
def test_private_inputs_come_from_files_and_variables(tako, shared_target, content, value):
    name = unique()
    (tako.home / "secret").write_bytes(content)
    tako.run("create", VAULT, name, "--private-file", "password=secret", "--private-env",
             "token=SECRET", env={"SECRET": " as it is\n"})
    assert shared_target.calls(name, "apply")[0]["privateInputs"] == {"password": value,
                                                                      "token": " as it is\n"}


def test_admin(tako):
    space, name = unique(), unique()
    tako.run("admin", "spaces", "create", space)
    assert {"name": space} in tako.json("admin", "spaces", "list")
    tako.run("admin", "principals", "set", name, "--grant", "default=read")
    tako.run("admin", "principals", "set", name, "--grant", f"{space}=read,write")
    assert "default=read" in tako.run("admin", "principals", "list").stdout
    user = {"TAKO_TOKEN": tako.run("admin", "tokens", "create", name).stdout}
    assert tako.json("whoami", env=user)["grants"] == {"default": ["read"],
                                                       space: ["read", "write"]}
    tako.run("admin", "principals", "set", name, "--grant", "default=")
    assert list(tako.json("whoami", env=user)["grants"]) == [space]
    assert "tako whoami" in tako.error("admin", "spaces", "create", "x", env=user)
    assert "read,write,use" in tako.error("admin", "principals", "set", name, "--grant", "a=raed")
    assert "1 to 128" in tako.error("admin", "spaces", "create", "../principals/x")

    [token] = tako.json("admin", "tokens", "list", name)
    tako.run("admin", "tokens", "revoke", name, token["id"])
    assert "tako login" in tako.error("list", env=user)
    assert "--yes" in tako.error("admin", "principals", "delete", name)
    tako.run("admin", "principals", "delete", name, "--yes")
    tako.run("admin", "spaces", "delete", space, "-y")
    assert {"name": space} not in tako.json("admin", "spaces", "list")


@pytest.mark.parametrize("before", [None, {"admin": True, "grants": {"default": ["write"]}}])
def test_setting_a_principal_keeps_a_change_made_meanwhile(proxied, proxy, api, before):
    name = unique()
    if before:
        api.set_principal(name, **before)

    def overtake(request, forward):
        api.set_principal(name, grants={"default": ["use"]})
        return forward(request)

    proxy.use(overtake, lambda request: request.method == "PUT", times=1)
    done = proxied.run("admin", "principals", "set", name, "--grant", f"{api.space}=read")
    assert "Updated" in done.stdout and done.stderr == ""
    assert api.ext("GET", f"/principals/{name}").ok() == {
        "name": name, "admin": False, "grants": {"default": ["use"], api.space: ["read"]}}


def test_resolve(tako, api, shared_target):
    name = shared_target.script(unique(), apply=["unknown-before"],
                                reconcile=["unknown-before always"])
    operation = api.wait(api.create(WIDGET, {}, name=name), "reconciling")
    tako.run("admin", "resolve", operation["id"], "--outcome", "failed", "--effect", "none", "-y")
    assert "effect: none" in tako.error("wait", "--operation", operation["id"])


@pytest.mark.parametrize("base_path", ["", "/some/other.root"])
def test_another_kind_of_host(new_host, new_proxy, tmp_path, base_path):
    offerings = [{"id": id, "form": ENTRY} for id in ("large", "medium", "small")]
    host = new_host({"limits": {"maxPageSize": 2}, "offerings": offerings})
    proxy = new_proxy(host, base_path=base_path, extensions=False)
    tako = Tako(tmp_path / "home")
    tako.run("login", proxy.origin, "--ca", proxy.ca, "--token-file", "-", input=host.token)

    assert [row["id"] for row in tako.json("offerings", ENTRY)] == ["large", "medium", "small"]
    create = ["create", ENTRY, "--set", "value=v", "--set"]
    assert "choose from: large, medium, small" in tako.error(*create, "key=k", "e")
    assert "no Offering tiny" in tako.error(*create, "key=k", "e", "--offering", "tiny")
    for name in "abcde":
        tako.run(*create, f"key={name}", name, "--offering", "small")
    tako.run("create", GREETING, "g", "--set", "source.resourceName=e")

    assert [row["name"] for row in tako.json("list")] == list("abcdeg")
    assert tako.json("update", "e", "--set", "value=w")["offering"]["id"] == "small"
    assert tako.json("wait", "e")["generation"] == 2
    assert [op["action"] for op in tako.json("history", "e")] == ["update"]
    assert tako.json("export")[-1] == {"form": GREETING, "name": "g", "offering": "default",
                                       "spec": {"source": {"resourceName": "e"}}}
    assert tako.json("forms") == [{"url": ENTRY}, {"url": GREETING}]
    assert tako.json("forms", ENTRY)["supported"]
    assert tako.json("whoami") == {"host": proxy.origin, "space": "default"}
    assert "exact https URL" in tako.error("create", "KeyValueEntry", "x")
    assert "published at its URL" in tako.error("explain", ENTRY)
    for line in (["history"], ["admin", "spaces", "list"], ["admin", "tokens", "create", "admin"]):
        assert "needs Tako's extension routes" in tako.error(*line)
    tako.run("delete", *"gabcde")
    assert host.api.resources() == []


def test_an_offering_with_terms_is_never_chosen_for_the_user(new_host, tmp_path):
    host = new_host({"offerings": [{"id": "paid", "form": ENTRY,
                                    "termsUrl": "https://terms.example/paid"}]})
    create = ["create", ENTRY, "e", "--spec", "{key: k, value: v}"]
    tako = Tako(tmp_path / "home", host)
    assert "https://terms.example/paid" in tako.error(*create)
    assert tako.json(*create, "--offering", "paid")["offering"]["id"] == "paid"


def test_text_from_a_host_cannot_steer_the_terminal(proxied, proxy, api):
    def poison(page):
        for item in page["items"]:
            item.update(form=ESCAPES, phase=ESCAPES, output={ESCAPES: ESCAPES})

    api.entry(ESCAPES, name="e")
    proxy.use(answer_with(problem(403, ESCAPES, detail=ESCAPES)), lambda r: r.method == "DELETE")
    proxy.use(rewrite(poison), lambda r: r.path.endswith("/resources"))
    for line in ("list", "get e", "get e spec.value", "get e -o json", "get e -o yaml", "export",
                 "delete e -y"):
        _, shown = proxied.on_terminal(*line.split(), env={"NO_COLOR": "1"})
        assert "title" in shown and shown.replace("\r\n", "").isprintable(), line
    assert json.loads(proxied.run("get", "e", "spec.value", "-o", "json").stdout) == ESCAPES


def test_colour_and_progress_are_for_terminals(tako, shared_target):
    status, shown = tako.on_terminal("create", WIDGET, name := unique())
    assert status == 0 and f"\x1b[?7l{name}: " in shown
    assert "\x1b[32midle\x1b[0m" in tako.on_terminal("list")[1]
    assert "\x1b" not in tako.on_terminal("list", env={"NO_COLOR": "1"})[1]
    piped = tako.run("create", WIDGET, unique())
    assert piped.stderr == "" and "\x1b" not in piped.stdout + tako.run("list").stdout


def test_delete_asks_at_a_terminal(tako, api):
    api.entry(name="e")
    assert tako.on_terminal("delete", "e", typed="\n")[0] == 1
    assert len(api.resources()) == 1
    assert tako.on_terminal("delete", "e", typed="y\n")[0] == 0
    assert api.resources() == []


def test_no_round_trip_is_wasted(proxied, proxy, api):
    api.entry(name="e")
    proxied.run("get", "e")
    assert len(proxy.requests) == 2
    proxy.requests.clear()
    proxied.run("create", "RenderedGreeting", "g", "--set", "source.resourceName=e", "--no-wait")
    assert len({(r.method, r.target) for r in proxy.requests}) == len(proxy.requests)


@pytest.mark.parametrize("line", ["list", "export", "get e", "delete e --ignore-missing",
                                  "destroy -f m.yaml --yes"])
def test_a_space_that_cannot_be_read_does_not_pass_for_empty(tako, api, line):
    api.entry(name="e")
    write(tako, entry("e"))
    said = tako.error(*line.split(), "-s", api.space + "x")
    assert "there is no Space" in said and f"did you mean `{api.space}`?" in said
    for user in api.new_space().user("read"), api.user("use"):
        assert "that you may read" in tako.error(*line.split(), env={"TAKO_TOKEN": user.token})


def test_spaces_are_completed(tako, api):
    assert tako.run("complete", "--", "list", "-s", api.space[:-1]).stdout.split() == [api.space]


@pytest.fixture
def stuck(proxy):
    """Each Operation is running for a few polls, and then reconciling for good."""
    sights = itertools.count()

    def stall(document):
        if "resourceUid" in document:
            document.update(status="running", effect="unknown")
            if next(sights) > 1:
                document.update(status="reconciling", error={"code": "x", "message": "no answer"})

    proxy.use(rewrite(stall))


@pytest.mark.parametrize("line", [["create", WIDGET, "w"], ["apply", "-f", "m.yaml"]])
def test_a_stuck_operation_says_why_once(proxied, stuck, line):
    write(proxied, widget("w"))
    with proxied.start(*line) as process:
        assert re.fullmatch(r"w: waiting for the Host .*: no answer\n", process.stderr.readline())
        process.terminate()
        assert "waiting for the Host" not in process.stderr.read()


def test_progress_catches_up_with_the_last_status(proxied, stuck):
    with proxied.terminal("tako", "create", WIDGET, unique()) as terminal:
        terminal.expect(": reconciling: no answer")
        terminal.type("\x03")
        assert terminal.status() == 130


def test_a_wait_that_times_out_says_how_to_go_on(proxied, api, stuck):
    id = api.entry()["lastOperation"]
    assert f"`tako wait --operation {id}`" in proxied.error(
        "wait", "--operation", id, "--timeout", "100ms", status=3)
