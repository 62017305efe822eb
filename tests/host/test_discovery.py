"""Discovery, the pages that it names, and exact Form support (conformance point 1)."""

import re
import select
import socket
from urllib.parse import urldefrag, urljoin

import pytest

from lib.api import ENTRY, GREETING
from lib.contract import DISCOVERY, V2, check_fields
from lib.host import ROOT
from lib.target import VAULT, WIDGET

NEAR_MISSES = [
    ENTRY + "/",
    ENTRY.replace("1.0.0", "1.0.1"),
    ENTRY.replace("1.0.0", "1.0"),
    ENTRY.replace("publisher", "Publisher"),
    ENTRY.replace("key-value", "Key-Value"),
    ENTRY.replace("key-value", "key%2Dvalue"),
    ENTRY.replace(".example/", ".example:443/"),
    ENTRY.replace(".example/", ".example/x/../"),
    "https://forms.publisher.example",
    "https://forms.publisher.example/caf%C3%A9/a+b&c=d",
    "https://[::1]/form",
]
MALFORMED = [
    "", "KeyValueEntry", "/key-value-entry/1.0.0", "https://", "https:///form", "https://:443/form",
    ENTRY.replace("https", "http"), ENTRY.replace("//", "//user@"), ENTRY + "?", ENTRY + "?a=b",
    ENTRY + "#", ENTRY + "#top", ENTRY + "/café", ENTRY + " ", " " + ENTRY, ENTRY + "\n",
    ENTRY + "\0",
]


def support(api, form):
    return api.v2("GET", "/support", query={"form": form})


def unsupported(form):
    return {"form": form, "supported": False, "operations": [], "privateInputs": False}


def test_discovery_needs_no_token_and_states_the_defaults(api):
    response = api.but(token=None).request("GET", DISCOVERY)
    found = response.ok()
    assert response.headers.get_content_type() == "application/json"
    check_fields(found, "api baseUrl documentation authentication capabilities limits")
    check_fields(found["authentication"], "schemes documentation")
    assert found["api"] == "forms.takoform.com/v2"
    assert found["baseUrl"] == api.origin + V2
    assert found["authentication"]["schemes"] == ["Bearer"]
    assert found["capabilities"] == {"offerings": False, "previews": True, "privateInputs": True}
    assert found["limits"] == {"maxRequestBytes": 1048576, "maxPageSize": 100,
                               "replayWindowSeconds": 86400}


def test_discovery_ignores_a_stale_token(api):
    assert api.but(token="stale").request("GET", DISCOVERY).ok()["baseUrl"] == api.origin + V2


def test_discovery_states_configured_limits(new_host):
    limits = {"maxRequestBytes": 5000, "maxPageSize": 7, "replayWindowSeconds": 600}
    assert new_host({"limits": limits}).api.request("GET", DISCOVERY).ok()["limits"] == limits


def test_urls_do_not_follow_request_headers(api):
    headers = {"Host": "elsewhere.example", "X-Forwarded-Host": "elsewhere.example"}
    assert api.request("GET", DISCOVERY, headers=headers).ok()["baseUrl"] == api.origin + V2
    body = api.envelope(ENTRY, {"key": "k", "value": ""})
    response = api.v2("POST", "/resources", body, key="k" * 16, headers=headers)
    assert response.headers["Location"].startswith(api.origin + "/")


def test_documentation_pages_are_served_without_a_token(api):
    found = api.request("GET", DISCOVERY).ok()
    for url, words in [(found["documentation"], ["Takoform"]),
                       (found["authentication"]["documentation"], ["Bearer", "principal", "otat"])]:
        assert url.startswith(api.origin + "/")
        page = api.but(token=None).request("GET", urldefrag(url).url.removeprefix(api.origin))
        assert page.status == 200
        assert page.headers.get_content_maintype() == "text"
        assert page.headers.get_content_charset() == "utf-8"
        assert all(word in page.body.decode() for word in words)


def test_every_page_of_the_manual_is_reached_by_its_links(api):
    seen, waiting = set(), {"/docs/api.md"}
    while waiting:
        seen.add(path := waiting.pop())
        page = api.request("GET", path)
        assert page.status == 200, path
        base, *links = re.findall(r'<(?:base|a) href="([^"#]*)', page.body.decode())
        urls = {urljoin(base, link) for link in links}
        waiting |= {url for url in urls if re.fullmatch(r"/docs/.*md", url)} - seen
    assert seen == {f"/{page.relative_to(ROOT)}" for page in ROOT.glob("docs/**/*.md")}


@pytest.mark.parametrize("path", ["/docs/missing", "/docs/../admin.token", "/docs/%2e%2e/ca.pem",
                                  "/admin.token", "/.well-known/takoform/v3"])
def test_other_paths_serve_nothing(api, path):
    api.request("GET", path).refused("not_found")


@pytest.mark.parametrize("form, private", [(ENTRY, False), (GREETING, True), (WIDGET, False),
                                           (VAULT, True)])
def test_a_supported_form_has_all_four_operations(api, form, private):
    answer = support(api.user(), form).ok()
    assert sorted(answer.pop("operations")) == ["create", "delete", "read", "update"]
    assert answer == {"form": form, "supported": True, "privateInputs": private}


@pytest.mark.parametrize("form", NEAR_MISSES)
def test_a_form_url_is_compared_whole(api, form):
    assert support(api, form).ok() == unsupported(form)
    with api.unchanged():
        api.create(form, {"key": "k", "value": ""}).refused("unsupported_form")


@pytest.mark.parametrize("form", MALFORMED)
def test_a_malformed_form_url_is_refused(api, form):
    support(api, form).refused("invalid_request", "form")
    api.v2("GET", "/resources", query={"form": form}).refused("invalid_request", "form")
    api.create(form, {}).refused("invalid_request", "/form")


def test_a_form_url_is_never_fetched(api):
    with socket.create_server(("127.0.0.1", 0)) as publisher:
        form = f"https://127.0.0.1:{publisher.getsockname()[1]}/form/1.0.0"
        assert support(api, form).ok() == unsupported(form)
        api.create(form, {}).refused("unsupported_form")
        assert select.select([publisher], [], [], 0.2)[0] == []


def test_example_forms_are_off_unless_asked_for(new_host):
    api = new_host(args=[]).api
    for form in (ENTRY, GREETING):
        assert support(api, form).ok() == unsupported(form)
    api.create(ENTRY, {"key": "k", "value": ""}).refused("unsupported_form")
