"""For the tests of `tako conform`: fixtures, a way to run it, and rules for the proxy."""

import json

from .api import unique
from .cli import Tako
from .host import ROOT
from .proxy import problem
from .target import DRIVER, VAULT, WIDGET, Target

ENTRIES = ROOT / "examples/conform/key-value-entry.yaml"
GREETINGS = ROOT / "examples/conform/rendered-greeting.yaml"
VAULTS = {"form": VAULT, "spec": {"value": [1, 0.5]}, "update": {"value": 2}, "invalid": {"x": 1},
          "partial": {"value": "broken"}, "repair": {"value": 3},
          "privateInputs": {"password": "${unique}"}}
WIDGETS = {"form": WIDGET, "spec": {"parent": {"resourceName": "b"}}, "needs": [
    {"name": "a", "form": WIDGET, "spec": {}},
    {"name": "b", "form": WIDGET, "spec": {"parts": [{"resourceName": "a"}]}, "blocked": True}]}

# The test driver, steered by the spec, and slow where a group must see an unfinished Operation.
# A group that came too late tries again, and then gets far more time.
STEERED_DRIVER = """
import os, sys, time
sys.path.insert(0, sys.argv.pop(1))
import driver
apply = driver.apply
def steered(record, call, words):
    resource, op = call["resource"], call["operation"]
    _, run, group, _ = resource["name"].split("-")
    step = f"{group}-{op['action']}-{op['generation']}"
    if step in ("busy-update-2", "busy-delete-2", "replenishment-create-1"):
        tried = f"{sys.argv[1]}/{run}-{step}"
        time.sleep(5 if os.path.exists(tried) else 0.1)
        open(tried, "w").close()
    broken = resource["spec"].get("value") == "broken" and op["action"] != "delete"
    return apply(record, call, ["fail-partial"] * broken)
driver.apply = steered
driver.main(*sys.argv[1:])
"""


def steered_config(folder, **config):
    Target(folder)
    command = ["/usr/bin/python3", "-BSEc", STEERED_DRIVER, str(DRIVER.parent), str(folder)]
    return {"drivers": [{"command": command}], "observation": {"intervalSeconds": 3600},
            "limits": {"maxPageSize": 2, "maxRequestBytes": 65536}, **config}


class Suite:
    """The suite's user in a Space of its own, a rotated token, and a stranger in another Space."""

    def __init__(self, folder, host, server):
        self.folder = folder
        self.server = server
        self.api = host.api.new_space().user("read", "write", "use")
        self.other = host.api.new_space().user("read", "write", "use")
        self.tako = Tako(folder / "home", server, self.api.token, self.api.space)
        self.tako.env["TAKO_OTHER_TOKEN"] = self.other.token
        (folder / "rotated").write_text(host.api.new_token(self.api.principal)["token"] + "\r\n")

    def arguments(self, fixtures, only):
        words = ["conform", "--other-space", self.other.space,
                 "--rotated-token-file", self.folder / "rotated"]
        for fixture in fixtures:
            if isinstance(fixture, dict):
                path = self.folder / f"{unique()}.json"
                path.write_text(json.dumps(fixture))
                fixture = path
            words += ["-f", fixture]
        return words + [word for group in only.split() for word in ("--only", group)]

    def run(self, *words, fixtures=(ENTRIES,), only="", status=None):
        """The result, once the exit status has been checked against it."""
        done = self.tako.run(*self.arguments(fixtures, only), *words, "-o", "json", status=status)
        result = json.loads(done.stdout)
        if status is None:
            assert ("stopped" not in result, result["left"]) == (True, []), done.stderr
            assert done.returncode == (result["failed"] > 0)
        return result

    def names(self):
        return [each["name"] for each in self.api.resources() + self.other.resources()]


def rules(result, verdict):
    return {rule["id"]: rule.get("failure") or rule.get("needs")
            for rule in result["rules"] if rule["verdict"] == verdict}


# Rules for the proxy. Each passes on a request that it has no business with.

def edits(edit):
    """Lets `edit(answer, request)` change each answer in place."""
    def rule(request, forward):
        answer = forward(request)
        edit(answer, request)
        return answer
    return rule


def documents(having, edit):
    """Merges `edit(document)` into each document with that member. `...` removes a member."""
    def change(answer, request):
        if having in answer.json:
            merged = {**answer.json, **edit(answer.json)}
            answer.json = {name: value for name, value in merged.items() if value is not ...}
    return edits(change)


def header(name, edit):
    def change(answer, request):
        if name in answer.headers:
            answer.headers[name] = edit(answer.headers[name])
    return edits(change)


def instead_of(code, other):
    """`other(request, forward)` answers where the Host gave that Problem."""
    def rule(request, forward):
        answer = forward(request)
        return other(request, forward) if answer.json.get("code") == code else answer
    return rule


def recode(code, status, new_code):
    return instead_of(code, lambda request, forward: problem(status, new_code))


def advertise(**capabilities):
    return documents("capabilities", lambda d: {"capabilities": {**d["capabilities"],
                                                                 **capabilities}})
