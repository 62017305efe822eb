"""A plan says what would change, changes nothing, and refuses what cannot be done."""

import json
import random
from dataclasses import replace

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.cli import Tako
from lib.manifests import by_name, column, entry, greeting, named, vault, widget, write
from lib.proxy import DISCOVERY, Answer, answer_with, is_change, page, rewrite
from lib.target import WIDGET


@pytest.fixture
def plain(new_proxy, shared_host):
    """A Host with the standard routes alone, at another path."""
    return new_proxy(shared_host, base_path="/other", extensions=False)


@pytest.fixture
def plainly(tmp_path, plain, api):
    return Tako(tmp_path / "home", plain, space=api.space)


def is_list(request):
    return request.method == "GET" and request.path.endswith("/resources")


def test_a_plan_reads_well(tako, api):
    a, b, c = (f"{letter}-{unique()}" for letter in "abc")
    before = {"list": [1, 2, 3], "text": "one\ntwo\nthree\n", "a.b": 1, "old": {"deep": True}}
    after = {"list": [1, 9, 2, 3], "text": "one\n2\nthree\n", "a.b": 2}
    tako.run("apply", *write(tako, entry("same"), widget(a), widget(b, value=before,
                                                                    parent=named(a))))
    file = write(tako, entry("same"), widget(b, value=after, parent=named(c)),
                 widget(c, a, value="\x1b[2J"), widget(a), vault("v"))
    with api.unchanged():
        shown = tako.run("plan", *file, status=2, env={"PASSWORD": "marker"}).stdout
    assert shown == f"""\
+ create {c} (Widget)
    + value: "\\u001b[2J"
    + parts: [<{a}>]

~ update {b} (Widget)
    + value.list.1: 9
    ~ value.text: from line 2
        - two
        + 2
    ~ /value/a.b: 1 -> 2
    - value.old.deep: true
    ~ parent: <{a}> -> <{c}>

+ create v (Vault)
    + private input password from the environment

Plan in the Space {api.space} of {api.origin}: 2 to create, 1 to update, 2 unchanged.
"""


def test_a_plan_as_json(tako, api):
    old = api.make(ENTRY, {"key": "e", "value": "old"}, name="e")
    plan = tako.json("plan", *write(tako, greeting("g", "e"), entry("e", "new")), status=2)
    assert plan == {"resources": [
        {"action": "update", "space": api.space, "name": "e", "form": ENTRY, "uid": old["uid"],
         "generation": 1, "privateInputs": [],
         "fields": [{"path": "/value", "before": "old", "after": "new"}]},
        {"action": "create", "space": api.space, "name": "g", "form": GREETING,
         "privateInputs": [], "fields": [{"path": "/source", "after": named("e")}]},
    ], "summary": {"none": 0, "create": 1, "update": 1, "repair": 0, "wait": 0, "delete": 0}}
    assert not (tako.home / ".local").exists()


@pytest.mark.parametrize("cli", ["tako", "plainly"])
def test_defaults_and_key_order_are_no_change(request, api, cli):
    tako = request.getfixturevalue(cli)
    source = api.make(ENTRY, {"value": "v", "key": "e"}, name="e")
    api.make(GREETING, {"signed": False, "source": ref(source)}, name="g")
    for spec in ({}, {"prefix": ""}, {"prefix": "", "signed": False}):
        tako.run("plan", *write(tako, entry("e"), greeting("g", "e", **spec)))


def test_a_host_that_returns_specs_in_its_own_shape(plainly, plain, api):
    def fill_in(found):
        for item in found["items"]:
            item["spec"].setdefault("region", "north")

    plain.use(rewrite(fill_in), is_list)
    name = unique()
    for value in (1, 2):
        file = write(plainly, widget(name, value=value))
        plainly.run("apply", *file)
        plainly.run("plan", *file)
    api.wait(api.update(by_name(api, "uid")[name], 2, {"value": 3}))
    plainly.run("plan", *file, status=2)


@pytest.mark.parametrize("cli", ["tako", "plainly"])
def test_nothing_is_replaced(request, api, cli):
    tako = request.getfixturevalue(cli)
    tako.run("apply", *write(tako, entry("e"), greeting("g", "e")))
    for documents, cause in [
        ([entry("e", spec={"key": "other", "value": "v"})], "/spec/key is immutable"),
        ([greeting("g", "new")], "/spec/source is immutable"),
        ([greeting("g", "e", signed=True)], "/spec/signed is immutable"),
        ([widget("e")], "a Form never changes"),
    ]:
        with api.unchanged():
            said = tako.error("apply", *write(tako, entry("new"), *documents))
        assert cause in said and f"`tako delete {documents[0]['name']}`" in said


def test_the_advice_to_delete_names_the_space_and_context_that_were_chosen(tako, api):
    api.entry(name="e")
    tako.run("login", api.origin, "--context", "work")
    assert f"`tako delete e -s {api.space} --context work`" in tako.error(
        "plan", *write(tako, widget("e")), "-s", api.space, "--context", "work")


def test_a_cycle_is_named(tako):
    ring = [widget("out", "a"), widget("a", "b"), widget("b", "c"), widget("c", "a")]
    assert tako.error("plan", *write(tako, *ring)) == (
        "error: m.yaml:4: a: its references form a cycle: a -> b -> c -> a\nNothing was changed.\n")
    assert "cycle: a -> a\n" in tako.error("plan", *write(tako, widget("a", "a")))
    long = [widget(f"w{i}", f"w{(i + 1) % 5000}") for i in range(5000)]
    (tako.home / "m.json").write_text(json.dumps(long))
    assert "w11 -> (4988 more) -> w0\n" in tako.error("plan", "-f", "m.json")


def test_a_mistyped_reference_gets_a_suggestion(tako):
    assert "did you mean source?" in tako.error(
        "plan", *write(tako, entry("source"), greeting("g", "sorce")))


def test_previews_find_what_no_descriptor_says(tako, api, shared_host, tmp_path):
    unsigned = write(tako, entry("e"), greeting("g", "e", signed=True))
    assert "signingKey" in tako.error("apply", *unsigned)
    assert "no Space absent" in tako.error(
        "apply", *write(tako, entry("e"), entry("e", space="absent")))
    reader = Tako(tako.home, shared_host, api.user("read").token, api.space)
    assert "would be refused" in reader.error("plan", *write(tako, entry("e")), status=2)
    assert "forbidden" in reader.error("apply", "-f", "m.yaml")
    assert api.resources() == []


@pytest.mark.parametrize("message, unchecked", [
    ("no such Resource", True), ("/spec is not valid", True), ("/spec/parts/0: unknown", False)])
def test_other_words_for_a_missing_target_stop_nothing(proxied, proxy, api, message, unchecked):
    def reword(preview):
        preview["errors"] = [{**error, "message": message} for error in preview["errors"]] * 2

    proxy.use(rewrite(reword), lambda request: request.path.endswith("/previews"))
    a, b = unique(), unique()
    said = proxied.run("apply", *write(proxied, widget(a), widget(b, a))).stderr
    assert ("1 of the changes can only be checked" in said) == unchecked
    assert set(by_name(api)) == {a, b}


def test_a_fault_beside_a_missing_target_counts_whatever_it_says(proxied, proxy, api):
    proxy.use(rewrite(lambda preview: preview.update(valid=False, errors=[
        {"code": "invalid_spec", "message": "/spec/value is no billing cycle"}])),
        lambda request: b"resourceUid" in request.body)
    file = write(proxied, widget("a"), widget("b", "a", value=1))
    assert "no billing cycle" in proxied.error("apply", *file) and api.resources() == []


def test_without_descriptors_previews_check_what_they_can(plainly, api):
    a, b = unique(), unique()
    said = plainly.error("apply", *write(plainly, widget(a), widget(b, colour="red")))
    assert "m.yaml:4" in said and "/spec/colour" in said and api.resources() == []

    file = write(plainly, widget(a), widget(b, a))
    assert "1 of the changes can only be checked by" in plainly.run("plan", *file, status=2).stderr
    plainly.run("apply", *file)
    assert by_name(api, "spec")[b] == {"parts": [ref(by_name(api)[a])]}
    with api.unchanged():
        assert "immutable" in plainly.error("apply", *write(
            plainly, widget(a, value=1), widget(b, a, region="south")))


def test_without_previews_either_nothing_false_is_said(plainly, plain, api):
    plain.use(rewrite(lambda found: found["capabilities"].update(previews=False)),
              lambda request: request.path == DISCOVERY)
    file = write(plainly, widget(good := unique()), widget("bad", colour="red"))
    result = plainly.run("apply", *file, status=1)
    assert "2 of the changes can only be checked by" in result.stderr
    assert "Nothing was changed" not in result.stderr and "/spec/colour" in result.stderr
    assert list(by_name(api)) == [good]
    assert not any(request.path.endswith("/previews") for request in plain.requests)


@pytest.mark.parametrize("cli", ["tako", "plainly"])
def test_references_may_turn_round(request, api, cli):
    tako = request.getfixturevalue(cli)
    a, b, c = unique(), unique(), unique()
    tako.run("apply", *write(tako, widget(a, b), widget(b, c), widget(c)))
    tako.run("apply", *write(tako, widget(c, a), widget(a, b), widget(b)))
    assert by_name(api, "generation") == {a: 1, b: 2, c: 2}


@pytest.mark.parametrize("cli", ["tako", "plainly"])
@pytest.mark.parametrize("output", ["yaml", "json"])
def test_an_export_is_an_empty_plan(request, api, cli, output):
    tako = request.getfixturevalue(cli)
    assert "No changes" in tako.run("plan", "-f", "-", input=tako.run("export").stdout).stdout
    chance = random.Random(7)
    texts = ["no", "1.0", "~", "", " a", "a: b", "#", "\n", "a\r\nb\n\n", "\t", "\0", "\x85",
             "\u2028", "---", "<<", "*x", "\ufeff", "😀", "0x1F", "1e3", "null", "'", '"']
    for index in range(30):
        api.entry("".join(chance.sample(texts, chance.randint(1, 3))), name=f"{index}")
    api.make(GREETING, {"source": ref(api.entry(name="true"))})
    part = api.make(WIDGET, {"value": named("only-data")})
    api.make(WIDGET, {"parts": [ref(part)], "value": {text: [0.1, 1e21, {}, [], None]
                                                      for text in texts if text != "\0"}})
    exported = tako.run("export", "-o", output).stdout
    assert tako.json("plan", "-f", "-", input=exported)["summary"]["none"] == 34


def test_few_documents_in_a_large_space_and_many_in_a_small_one(tako, proxied, proxy):
    everything = [entry(f"e{i}") for i in range(1000)]
    tako.run("apply", *write(tako, *everything))

    def lists_for(documents):
        proxy.requests.clear()
        proxied.run("plan", *write(proxied, *documents))
        by_name = ["name" in request.query for request in filter(is_list, proxy.requests)]
        return by_name.count(False), by_name.count(True)

    assert lists_for(everything) == (10, 0)
    assert lists_for(everything[-3:]) == (0, 3)
    assert lists_for(everything[-40:]) == (2, 40)


def test_a_name_is_found_behind_empty_pages(proxied, proxy):
    def slowly(request, forward):
        if request.query.get("cursor") == "again":
            return forward(replace(request, target=request.target.split("&cursor")[0]))
        return Answer(200, {"content-type": "application/json"}, json.dumps(
            {"items": [], "nextCursor": "again" if "cursor" in request.query else "on"}).encode())

    file = write(proxied, entry("e"))
    proxied.run("apply", *file)
    proxy.use(slowly, is_list)
    proxied.run("plan", *file)


def test_an_unreadable_answer_is_never_taken_for_absence(proxied, proxy):
    file = write(proxied, entry("e"))
    proxy.use(answer_with(page(404)), is_list)
    assert "404" in proxied.error("apply", *file)
    assert not any(map(is_change, proxy.requests))


def test_a_plan_does_without_secrets(tako):
    result = tako.run("plan", *write(tako, vault("v")), "-o", "json", status=2)
    assert "PASSWORD is not set; an apply needs it" in result.stderr
    assert column(json.loads(result.stdout), "privateInputs") == {"v": ["password"]}
