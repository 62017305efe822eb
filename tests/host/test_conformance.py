"""docs/conformance.md says what a Host serves."""

import json
import re

from lib.contract import DISCOVERY, EXTENSION, V2
from lib.host import ROOT

PAGE = (ROOT / "docs/conformance.md").read_text()
EDGE, EXAMPLES = (block.split() for block in re.findall(r"^```\n(.*?)^```", PAGE, re.M | re.S))


def served(api):
    return [form["url"] for form in api.items(EXTENSION + "/forms")]


def test_a_host_on_its_defaults(new_host):
    api = new_host(args=[]).api
    assert served(api) == EDGE
    support = [api.request("GET", V2 + "/support", query={"form": url}).ok() for url in EDGE]
    assert all(answer["supported"] for answer in support)
    assert [answer["form"].split("/")[4] for answer in support if answer["privateInputs"]] == (
        re.findall(r"Only (\w+) takes private inputs", PAGE))

    discovery = api.request("GET", DISCOVERY).ok()
    assert f"| `{discovery['api']}` | `{DISCOVERY}` |" in PAGE
    del discovery["authentication"]["documentation"]
    rows = re.findall(r"^\| `(\w+)\.(\w+)` \| `(.*)` \|$", PAGE, re.M)
    assert {(group, name): json.loads(value) for group, name, value in rows} == {
        (group, name): value for group in ("authentication", "capabilities", "limits")
        for name, value in discovery[group].items()}


def test_a_host_with_the_example_forms(new_host):
    assert served(new_host(args=["--example-forms"]).api) == EDGE + EXAMPLES
