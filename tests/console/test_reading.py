"""Lists, live pages, text that stays text, and the functions that handle JSON."""

import json
import random

from selenium.webdriver import Keys

from lib.api import ENTRY, unique
from lib.console import MARKUP
from lib.target import WIDGET


def test_search_filters_and_paging(console, api):
    names = [f"entry-{number:02}" for number in range(27)]
    for name in names:
        api.create(ENTRY, {"key": name, "value": ""}, name=name).ok()
    widget = api.make(WIDGET, {}, name="widget-" + unique())["name"]
    console.open_in(api, "")
    console.find("h1").send_keys("/")
    console.lists(".lead a", names[:25])
    assert console.browser.switch_to.active_element == console.find("[type=search]")
    console.click("Next")
    console.lists(".lead a", [*names[25:], widget])
    console.click("Previous")
    console.lists(".lead a", names[:25])

    console.click("Next")
    console.find("[type=search]").send_keys("RY-1")
    console.lists(".lead a", names[10:20])
    console.browser.refresh()
    console.lists(".lead a", names[10:20])
    console.find("[name=form]").send_keys("Widget")
    console.sees("Nothing matches")
    console.click("Clear the filters")
    console.lists(".lead a", names[:25])


def test_a_page_follows_its_resource_and_keeps_the_focus(console, api, console_target):
    name = console_target.script(unique(), apply=["pause-before"])
    author = api.user("write")
    op = author.create(WIDGET, {"value": "wanted"}, name=name).ok()
    console_target.wait_paused(name)
    console.open_in(api, f"resources/{op['resourceUid']}")
    console.sees(f"Create by {author.principal}\nRunning", ".timeline")
    link = console.find("main a", "Resources")
    link.send_keys(Keys.NULL)

    console_target.release(name)
    console.sees("Succeeded", ".timeline")
    console.sees("value\twanted\twanted", "tr")
    assert console.browser.switch_to.active_element == link


def test_a_silent_host_is_announced_until_it_answers(console, api):
    api.entry(name="still-listed")
    console.open_in(api, "resources")
    console.script("window.real = fetch; fetch = () => Promise.reject(new TypeError())")
    console.refresh()
    console.sees("The Host does not answer")
    assert console.texts(".lead a") == ["still-listed"]
    console.script("fetch = real")
    console.refresh()
    console.lists(".offline", [""])


def test_a_phone_has_a_menu_and_the_chosen_theme_lasts(console, api):
    def scheme():
        return console.script("return getComputedStyle(document.body).colorScheme")

    console.set_screen(375, "dark")
    console.open_in(api, "")
    assert not console.look("nav a")
    console.click("Menu")
    console.inspect("menu")
    console.set_screen(1280, "dark")
    console.click("Switch theme")
    console.browser.refresh()
    console.find("h1")
    assert scheme() == "light"
    console.click("Switch theme")
    assert scheme() == "light dark"


def test_markup_is_text(console, api, console_target):
    name = unique()
    widget = api.make(WIDGET, {"value": {MARKUP: MARKUP}, "region": MARKUP}, name=name)
    console_target.script(name, apply=["unknown-before"], reconcile=["pause-before"])
    op = api.update(widget["uid"], 1, widget["spec"]).ok()
    with console_target.record(name) as record:
        record["outcomes"][op["id"]] = {
            "outcome": "failed", "effect": "partial", "output": {MARKUP: "javascript:alert(1)"},
            "error": {"code": "bad", "message": MARKUP}}
    console_target.release(name)
    api.wait(op, "failed")

    console.open_in(api, "")
    console.sees(MARKUP, ".troubles")
    console.click(name)
    for place in [".notice", ".timeline", ".half .value", ".half .key", ".term"]:
        console.sees(MARKUP, place)
    assert not console.look("a[href^=javascript], main b")
    console.click("Edit")
    assert console.field("region").get_property("value") == MARKUP
    console.go(f"#/spaces/{api.space}/new?form={MARKUP.replace('&amp;', '')}")
    console.sees('<img src=x onerror="alert(1)"><b></b>', "main")
    console.go(f"#/spaces/{api.space}/resources?contains=<b>&form=")
    assert console.find("[type=search]").get_property("value") == "<b>"


def random_json(rng, depth=3):
    if depth and rng.random() < 0.7:
        keys = rng.sample(["a", "b", "0", "__proto__", "length", "resourceUid"], rng.randrange(4))
        members = {key: random_json(rng, depth - 1) for key in keys}
        return members if rng.random() < 0.7 else list(members.values())
    return rng.choice([None, 2, 0.5, "", "2", '"a":{', "1e999", False])


def test_json_is_compared_merged_and_read_exactly(console, api):
    def call(body, cases):
        """Values cross as text, since WebDriver would mangle some keys."""
        return json.loads(console.script(f"""
            return import(document.querySelector("link[href$='/json.js']").href).then((json) =>
              JSON.stringify(JSON.parse(arguments[0]).map(([a, b]) => {{ {body} }})))""",
                                         json.dumps(cases)))

    rng = random.Random(8)
    pairs = [(random_json(rng), random_json(rng)) for _ in range(500)]
    console.open(api)
    assert call("return json.same(a, b)", pairs) == [a == b for a, b in pairs]
    assert call("return [json.merge(a, a, b), json.merge(a, b, a), json.merge(a, b, b)]",
                pairs) == [[b] * 3 for _, b in pairs]

    exact = ["1.0", "-0.10", "1E+21", "0e9", "5e-324", '\ufeff{"a": {"a": 1}}\r\n',
             *(json.dumps(a, indent=1) for a, _ in pairs)]
    inexact = ["9007199254740993", "1e-400", "1e999", "[0.10000000000000001]",
               '{"a": 1, "\\u0061" : 2}', '{"a": {}, "a": 1}']
    assert call("try { return [json.parseExactly(a)] } catch { return null }",
                [[text] for text in exact + inexact]) == [
        *([json.loads(text.lstrip("\ufeff"))] for text in exact), *[None] * len(inexact)]
