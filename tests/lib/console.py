"""The web console in a browser, used as a person would: by the words on the screen."""

import os
from pathlib import Path

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys

from .contract import V2
from .host import ROOT
from .target import VAULT, WIDGET
from .waiting import eventually

AXE = ROOT / "node_modules/axe-core/axe.min.js"
PICTURES = os.environ.get("TAKO_SCREENSHOTS")
SCREENS = [(1280, "light"), (375, "dark")] + [(1280, "dark"), (375, "light")] * bool(PICTURES)
MARKUP = '<img src=x onerror="alert(1)"><b>&amp;</b>'

# The visible element of that selector whose name is the text, in the dialog if one is open.
FIND = """
const [selector, text, within] = arguments;
const root = within ?? document.querySelector("dialog[open]") ?? document;
return [...root.querySelectorAll(selector)].find((element) => element.checkVisibility() && (
  text === null || [element.ariaLabel, element.innerText.trim().split("\\n")[0]].includes(text)));
"""

# The words in the elements of that selector that run over more than one line.
BROKEN = """
return [...document.querySelectorAll(arguments[0])].flatMap((element) => [...element.childNodes])
  .filter((node) => node instanceof Text)
  .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter(({0: word, index}) => {
    const range = new Range();
    range.setStart(node, index);
    range.setEnd(node, index + word.length);
    return word.length <= 20 && new Set([...range.getClientRects()].map(({y}) => y)).size > 1;
  }).map(([word]) => word));
"""


class Console:
    def __init__(self, browser):
        self.browser = browser
        self.script = browser.execute_script

    def open(self, api, address=""):
        """Loads the page anew, signed in with the client's token if it has one."""
        self.browser.get(f"{api.origin}/healthz")
        self.script("localStorage.clear(); sessionStorage.clear();"
                    "if (arguments[0]) sessionStorage.setItem('tako.token', arguments[0])",
                    api.token)
        self.browser.get(f"{api.origin}/console/{address}")
        self.find("h1")
        return self

    def open_in(self, api, page):
        return self.open(api, f"#/spaces/{api.space}/{page}")

    def go(self, address):
        """Returns once the page has been replaced."""
        self.script("document.querySelector('h1').remove(); location.hash = arguments[0];"
                    "dispatchEvent(new Event('hashchange'))", address)
        self.find("h1")

    def look(self, selector, text=None, within=None):
        return self.script(FIND, selector, text, within)

    def find(self, selector, text=None, within=None):
        return eventually(lambda: self.look(selector, text, within), (selector, text, self))

    def click(self, text, row=None):
        """A button, a link or a choice; with `row`, in the row or item that has that link."""
        def attempt():
            try:
                within = row and self.script("return arguments[0].closest('tr, li')",
                                             self.find("main a", row))
                self.find("button, a, label, [role=option]", text, within).click()
                return True
            except StaleElementReferenceException:
                return False

        eventually(attempt, text)

    def field(self, label):
        return self.script("return arguments[0].control", self.find("label", label))

    def type(self, label, *keys):
        self.field(label).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, *keys)

    def fault(self, label):
        """The error that the field with this label points at."""
        return eventually(lambda: self.script(
            "const id = arguments[0].getAttribute('aria-errormessage');"
            "return document.getElementById(id)?.innerText", self.field(label)), self)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((element) => element.innerText.trim())", selector)

    def sees(self, text, selector="body"):
        eventually(lambda: any(text in seen for seen in self.texts(selector)), (text, self))

    def lists(self, selector, texts):
        eventually(lambda: self.texts(selector) == texts, (texts, self))

    def refresh(self):
        """Spares a test the wait for the next poll."""
        self.script("dispatchEvent(new Event('refresh'))")

    def set_screen(self, width, theme="light", height=900):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})

    def violations(self):
        """What axe-core finds, of any impact."""
        if not self.script("return 'axe' in window"):
            self.script(AXE.read_text())
        return self.script("""return axe.run({resultTypes: ["violations"], preload: false}).then(
            ({violations}) => violations.map(({id, nodes}) => [id, nodes[0].html]))""")

    def inspect(self, name):
        """The page passes axe-core and fits each screen. TAKO_SCREENSHOTS=FOLDER saves pictures."""
        for width, theme in SCREENS:
            self.set_screen(width, theme)
            if PICTURES:
                height = self.script("return document.documentElement.scrollHeight")
                self.set_screen(width, theme, height)
                Path(PICTURES).mkdir(exist_ok=True)
                self.browser.save_screenshot(f"{PICTURES}/{name}-{width}-{theme}.png")
            assert self.violations() == [], (name, width, theme)
            assert self.script("return document.documentElement.scrollWidth") <= width, name
            assert self.script(BROKEN, "td, td :not(.unseen)") == [], (name, width)
        self.set_screen(1280)

    def check_sound(self):
        """No script failed, the policy refused nothing, and no text became markup."""
        assert not self.script("return document.querySelector('img[onerror]')")
        log = self.browser.get_log("browser")
        assert not [line for line in log if line["level"] == "SEVERE"
                    and line["source"] != "network"]

    def __repr__(self):
        return f"the page at {self.browser.current_url}:\n{self.texts('body')[0]}"


def offered(api, form):
    """The `offering` of a create, on a Host that has Offerings."""
    first = api.items(V2 + "/offerings", form=form, space=api.space)[0]
    return {"id": first["id"], "revision": first["revision"]}


def stuck(api, target, name, **fields):
    """A Widget's create that stays `reconciling`."""
    target.script(name, apply=["unknown-before"], reconcile=["unknown-before always"])
    return api.wait(api.create(WIDGET, {}, name=name, **fields), "reconciling")


def starved(api, target, name):
    """A Vault's create that outlasts its secrets, on a Host that keeps them for a second."""
    target.script(name, apply=["unknown-before"], reconcile=["unknown-before"] * 2)
    return api.create(VAULT, {}, name=name, privateInputs={"password": "hunter2"},
                      offering=offered(api, VAULT))


def tamper(target, resource, value):
    with target.record(resource["name"]) as record:
        record["objects"][resource["uid"]]["value"] = value
