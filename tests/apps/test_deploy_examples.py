"""The apps in examples/."""

import base64
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from lib.browser import chromium
from lib.cli import Tako
from lib.deploy import Project
from lib.host import ROOT
from lib.waiting import eventually
from lib.websocket import WebSocket

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAOJXPAAAACwAAAAAAQABAAACAkQBADs=")


@pytest.fixture
def example(tmp_path, shared_host, api):
    def copy(folder, name):
        project = Project(Tako(tmp_path / "home", shared_host, space=api.space), api, name)
        shutil.copytree(ROOT / "examples" / folder, project.folder,
                        ignore=shutil.ignore_patterns("node_modules", "dist"))
        return project

    return copy


def await_shown(browser, selector, expected, member="textContent"):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])"
    eventually(lambda: browser.execute_script(script, selector, member) == expected,
               (selector, expected))


def test_the_site(example):
    site = example("site", "site")
    site.deploy()
    assert "A folder, on HTTPS." in site.answer()
    assert site.site.fetch("/style.css").headers["Content-Type"].startswith("text/css")


def test_the_guestbook_in_a_browser(example, shared_host, tmp_path):
    book = example("guestbook", "guestbook")
    url = book.deploy(env={"ADMIN_KEY": "première clé"})["url"]
    (tmp_path / "pixel.gif").write_bytes(PIXEL)
    with chromium(tmp_path / "browser", shared_host.ca) as browser:
        def find(selector):
            return browser.find_element("css selector", selector)

        shows = partial(await_shown, browser)
        browser.get(url)
        shows("#notes b", ["Tako"])
        find("[name=name]").send_keys("<i>Guest</i>")
        find("[name=message]").send_keys("Hello")
        find("[name=photo]").send_keys(str(tmp_path / "pixel.gif"))
        find("#write button").click()
        shows("#notes b", ["<i>Guest</i>", "Tako"])
        shows("#notes img", [1], "naturalWidth")
        assert browser.get_log("browser") == []

        find("summary").click()
        find("#notes button").click()
        shows("#problem", ["That is not the admin key."])
        find("#key").send_keys("première clé")
        find("[name=notice]").send_keys("Welcome\n")
        shows("#notice", ["Welcome"])
        find("#notes li:last-child button").click()
        shows("#notes b", ["<i>Guest</i>"])

        assert book.deploy(env={"ADMIN_KEY": "another key"})["url"] == url
        browser.refresh()
        shows("#notice, #notes b", ["Welcome", "<i>Guest</i>"])


def test_the_chat_in_two_pages_across_a_deploy(example, shared_host, tmp_path):
    chat = example("chat", "chat")
    url = chat.deploy()["url"]
    assert WebSocket(chat.site, "/rooms/a", {"Origin": "https://other.invalid"}).status == 403
    with chromium(tmp_path / "browser", shared_host.ca) as browser:
        def enter(name):
            browser.switch_to.new_window("window")
            browser.get(url + "#tea")
            browser.find_element("name", "name").send_keys(name + "\n")
            return browser.current_window_handle

        def say(page, text):
            browser.switch_to.window(page)
            browser.find_element("name", "text").send_keys(text + "\n")

        def all_show(pages, selector, expected):
            for page in pages:
                browser.switch_to.window(page)
                await_shown(browser, selector, expected)

        pages = [enter("One"), enter("<i>Two</i>")]
        all_show(pages, "#status", ["2 people"])
        browser.execute_script("WebSocket = null")  # so this page cannot connect again
        say(pages[1], "<b>Hello</b>")
        all_show(pages, "li b, li p", ["<i>Two</i>", "<b>Hello</b>"])

        room = chat.folder / "src/room.js"
        room.write_text(room.read_text().replace("(socket), text]", "(socket), text + '!']"))
        chat.deploy()
        say(pages[0], "Still here")
        all_show(pages, "li p", ["<b>Hello</b>", "Still here!"])
        say(pages[1], "So am I")
        all_show(pages, "li b", ["<i>Two</i>", "One", "<i>Two</i>"])

        browser.close()
        all_show(pages[:1], "#status", ["Only you"])
        all_show([enter("Three")], "li p", ["<b>Hello</b>", "Still here!", "So am I!"])
        assert browser.get_log("browser") == []


def test_hono_from_npm(example):
    assert "http" not in (ROOT / "examples/hono/package-lock.json").read_text()
    links = example("hono", "links")
    # The user's own home has npm's settings and its cache.
    links.deploy(env={"HOME": str(Path.home()), "npm_config_prefer_offline": "true"})
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert links.site.fetch("/", "POST", "url=javascript:1", form).status == 400
    assert links.site.fetch("/", "POST", "url=https://a.example/?b%26c", form).status == 303
    path = re.search(r'<a href="(/\w+)">', links.answer())[1]
    assert links.site.fetch(path).headers["Location"] == "https://a.example/?b&c"
    assert "https://a.example/?b&amp;c (visits: 1)" in links.answer()
