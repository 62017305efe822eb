"""One browser and two Hosts serve all of these tests. Each test has a Space of its own."""

from contextlib import closing

import pytest

from lib.api import ENTRY
from lib.browser import chromium
from lib.console import Console
from lib.host import Host
from lib.target import FORMS, WIDGET, Target

SERVER = {
    "url": "https://forms.test.example/server/1.0.0",
    "kind": "Server",
    "documentation": "# Server\n\nA machine, with its *disks*. It exists for these tests.",
    "schema": {
        "type": "object", "required": ["size"], "additionalProperties": False,
        "properties": {
            "size": {"enum": ["small", "large"], "description": "Cores and memory."},
            "region": {"type": "string", "maxLength": 16, "default": "north"},
            "public": {"type": "boolean", "default": False},
            "notes": {"type": "string"},
            "disks": {"type": "array", "items": {"$ref": "#/$defs/disk"}},
            "backup": {"$ref": "#/$defs/disk", "description": "Where snapshots go."},
            "value": {},
        },
        "$defs": {"disk": {
            "type": "object", "required": ["gigabytes"], "additionalProperties": False,
            "properties": {"gigabytes": {"type": "integer", "minimum": 10},
                           "widget": FORMS[0]["schema"]["properties"]["parent"]}}},
    },
    "immutable": ["/region"],
    "references": [{"path": "/disks/*/widget", "form": WIDGET}],
    "privateInputs": {"sshKey": {"required": False, "kept": True}},
}
OFFERINGS = [
    {"id": "free", "form": ENTRY, "label": "Free", "description": "For trying things."},
    {"id": "paid", "form": ENTRY, "label": "Paid", "description": "With support.",
     "termsUrl": "https://terms.example/paid"},
]


@pytest.fixture(scope="package")
def server():
    return SERVER["url"]


@pytest.fixture(scope="package")
def console_target(tmp_path_factory):
    target = Target(tmp_path_factory.mktemp("target"))
    target.describe([*FORMS, SERVER])
    return target


@pytest.fixture(scope="package")
def console_host(tmp_path_factory, console_target):
    config = {"drivers": [console_target.driver()], "observation": {"intervalSeconds": 3600}}
    with closing(Host(tmp_path_factory.mktemp("host"), config)) as host:
        yield host.start()
        console_target.release_all()


@pytest.fixture(scope="package")
def hasty_host(tmp_path_factory, console_target):
    """It has Offerings and small pages, observes every second, and soon forgets secrets."""
    config = {"drivers": [console_target.driver()], "offerings": OFFERINGS,
              "observation": {"intervalSeconds": 1, "perSecond": 10},
              "limits": {"privateInputSeconds": 1, "maxPageSize": 5}}
    with closing(Host(tmp_path_factory.mktemp("host"), config)) as host:
        yield host.start()


@pytest.fixture(scope="package")
def browser(tmp_path_factory, console_host, hasty_host):
    with chromium(tmp_path_factory.mktemp("home"), console_host.ca, hasty_host.ca) as browser:
        yield browser
        browser.get("about:blank")


@pytest.fixture
def api(console_host):
    return console_host.api.new_space()


@pytest.fixture
def console(browser):
    console = Console(browser)
    console.set_screen(1280)
    yield console
    console.check_sound()
