"""A malformed request gets a Problem that names the cause, and changes nothing."""

import json
import random

import pytest

from lib.api import ENTRY, unique
from lib.contract import DISCOVERY, EXTENSION, V2
from lib.target import VAULT, WIDGET

SPEC = {"key": "k", "value": "v"}
BAD_NAMES = ["", "-a", ".a", "_a", "a b", "a/b", "a:b", "é", "a\n", "a\0", "n" * 129, 1, None, []]


@pytest.fixture
def entry(api):
    """A Resource that must come through the test untouched, with the rest of its Space."""
    entry = api.make(ENTRY, SPEC)
    with api.unchanged():
        yield entry


def post(api, body, **options):
    return api.v2("POST", "/resources", body, **{"key": unique(), **options})


def with_value(api, text):
    """A Create of a Widget whose value is these very bytes."""
    return json.dumps(api.envelope(WIDGET, {"value": "@"})).encode().replace(b'"@"', text)


@pytest.mark.parametrize("body", [b"", b" ", b"{", b"{}{}", b"{} x", b"[]", b"null", b'"text"',
                                  b"1", b"{}\0", "{}".encode("utf-16"), b"form=x&name=y"])
def test_a_body_that_is_not_one_json_object(api, entry, body):
    for answer in (post(api, body), api.v2("POST", "/previews", body),
                   api.v2("PUT", f"/resources/{entry['uid']}", body, key=unique(), generation=1),
                   api.v2("PUT", f"/operations/{entry['lastOperation']}/private-inputs", body),
                   api.ext("PUT", f"/spaces/{api.space}", body)):
        detail = answer.refused("invalid_request")["detail"]
        assert "JSON" in detail or "object" in detail


@pytest.mark.parametrize("text, hint", [
    (b'{"a":1,"a":1}', "duplicate"), (rb'{"a":1,"\u0061":2}', "duplicate"),
    (b'"\xff"', "UTF-8"), (b'"\xc0\xaf"', "UTF-8"), (b'"\xed\xa0\x80"', "UTF-8"),
    (rb'"\ud800"', "column"), (rb'"\udc00\ud800"', "column"), (b'"a\nb"', "column"),
    (rb'{"a\u0000":1}', "key"), (b"NaN", "column"), (b"-Infinity", "column"), (b"01", "column"),
    (b"[1,]", "column"), (b"'a'", "column"), (b"/**/1", "column"),
    (b"1e400", "number"), (b"1e-400", "number"), (b"9007199254740993", "number"),
    (b"9007199254740993.0", "number"), (b"0.1000000000000000000001", "number"),
])
def test_json_that_cannot_be_kept_exactly(api, entry, text, hint):
    post(api, with_value(api, text)).refused("invalid_request", hint)


def test_a_syntax_error_does_not_quote_the_body(api, entry):
    for text in (b"hunter2", b'"hunter2\\x"', b'{"hunter2":1,"hunter2":2}', b'"hunter2\xff"'):
        assert "hunter" not in str(post(api, with_value(api, text)).refused("invalid_request"))


@pytest.mark.parametrize("field", ["form", "space", "name", "spec"])
def test_a_missing_field(api, entry, field):
    body = api.envelope(ENTRY, SPEC)
    del body[field]
    post(api, body).refused("invalid_request", field, "required")


@pytest.mark.parametrize("field, values", [
    ("name", BAD_NAMES),
    ("space", BAD_NAMES),
    ("form", [None, 1, {}]),
    ("spec", [None, [], "{}", 1, True]),
    ("privateInputs", [None, [], "a", {"password": 1}, {"password": None}, {"password": {}}]),
    ("offering", [None, "small", {}, {"id": "a"}, {"revision": "1"}, {"id": "a", "revision": 1},
                  {"id": "a", "revision": ""}, {"id": "-", "revision": "1"},
                  {"id": "a", "revision": "1", "label": "A"}]),
    ("uid", ["chosen"]),
    ("Name", ["n"]),
])
def test_a_wrong_field_of_a_create(api, entry, field, values):
    for value in values:
        body = api.envelope(VAULT, {}, privateInputs={"password": "p"})
        post(api, {**body, field: value}).refused("invalid_request", f"/{field}")


@pytest.mark.parametrize("body, hint", [
    ({}, "spec"), ({"spec": None}, "/spec"), ({"spec": SPEC, "name": "n"}, "/name"),
    ({"spec": SPEC, "generation": 1}, "/generation"),
    ({"spec": SPEC, "privateInputs": None}, "/privateInputs"),
    ({"spec": SPEC, 'a/b~"\n': 1}, '/a~1b~0"\n'),
])
def test_a_wrong_field_of_an_update(api, entry, body, hint):
    api.v2("PUT", f"/resources/{entry['uid']}", body, key=unique(), generation=1).refused(
        "invalid_request", hint)


@pytest.mark.parametrize("body", [{}, {"privateInputs": None}, {"privateInputs": {"a": 1}},
                                  {"privateInputs": {}, "spec": {}}])
def test_a_wrong_field_of_a_replenishment(api, entry, body):
    api.v2("PUT", f"/operations/{entry['lastOperation']}/private-inputs", body).refused(
        "invalid_request", "spec" if "spec" in body else "privateInputs")


@pytest.mark.parametrize("padding", range(4))
def test_a_long_unknown_field_gives_a_short_valid_answer(api, entry, padding):
    answer = post(api, api.envelope(ENTRY, SPEC, **{"x" * padding + "😀" * 20000: 1}))
    assert len(answer.refused("invalid_request")["detail"]) < 2000


@pytest.mark.parametrize("key", [None, "", "k" * 15, "k" * 129, "-" + "k" * 16, "k" * 16 + " k",
                                 "k" * 16 + "/", "k" * 16 + "é", '"' + "k" * 16 + '"'])
def test_a_missing_or_malformed_key(api, entry, key):
    path = f"/resources/{entry['uid']}"
    for answer in (post(api, api.envelope(ENTRY, SPEC), key=key),
                   api.v2("PUT", path, {"spec": SPEC}, key=key, generation=1),
                   api.v2("DELETE", path, key=key, generation=1)):
        answer.refused("invalid_request", "Idempotency-Key")


@pytest.mark.parametrize("generation", [None, "", "one", "-1", "+1", "1.0", "1e0", "0x1", "1, 1",
                                        '"1"', 2**53, 2**64 + 1])
def test_a_missing_or_malformed_generation(api, entry, generation):
    code = "expected_generation_required" if generation is None else "invalid_request"
    api.update(entry["uid"], generation, SPEC).refused(code, "Takoform-Expected-Generation")
    api.delete(entry["uid"], generation).refused(code, "Takoform-Expected-Generation")


def test_a_delete_has_no_body(api, entry):
    api.v2("DELETE", f"/resources/{entry['uid']}", {"force": True}, key=unique(),
           generation=1).refused("invalid_request", "body")


@pytest.mark.parametrize("kind", [None, "", "text/plain", "application/x-www-form-urlencoded",
                                  "application/jsonp", "application/json-patch+json",
                                  "application/json; charset=utf-16"])
def test_another_media_type(api, entry, kind):
    post(api, api.envelope(ENTRY, SPEC), headers={"Content-Type": kind}).refused(
        "unsupported_media_type", "application/json")


@pytest.mark.parametrize("kind", ["application/json; charset=utf-8", "Application/JSON",
                                  'application/json;charset="UTF-8"'])
def test_json_under_its_other_spellings(api, kind):
    api.wait(post(api, api.envelope(ENTRY, SPEC), headers={"Content-Type": kind}))


@pytest.mark.parametrize("query, hint", [
    ("/resources?nmae=a", "nmae"), ("/resources?Space=a", "Space"), ("/resources?watch", "watch"),
    ("/resources?name=a&name=a", "name"), ("/resources?name=a&%6eame=b", "name"),
    ("/resources?limit=1&limit=1", "limit"), ("/resources?name=", "name"),
    ("/resources?name", "name"), ("/resources?name=%zz", ""), ("/resources?name=a%", ""),
    ("/resources?space=a%2Fb", "space"), ("/resources?name=%ff", ""), ("/resources?%ff=1", ""),
    ("/support", "form"), (f"/support?form={ENTRY}&form={ENTRY}", "form"),
    (f"/support?form={ENTRY}&limit=1", "limit"), ("/resources/x?space=a", "space"),
    ("/operations/x?wait=1", "wait"),
])
def test_a_wrong_query(api, query, hint):
    api.v2("GET", query).refused("invalid_request", hint)


def test_a_change_takes_no_query(api, entry):
    path, options = f"/resources/{entry['uid']}", {"key": unique(), "query": {"dryRun": "true"}}
    for answer in (post(api, api.envelope(ENTRY, SPEC), **options),
                   api.v2("PUT", path, {"spec": SPEC}, generation=1, **options),
                   api.v2("DELETE", path, generation=1, **options)):
        answer.refused("invalid_request", "dryRun")


def test_a_path_that_is_nearly_a_route(api, entry):
    uid = entry["uid"]
    for path in ("/", "/resource", "/Resources", "/resources/", "//resources", "/operations",
                 f"/resources/{uid}/", f"/resources/{uid}/spec", f"/x/../resources/{uid}"):
        api.v2("GET", path).refused("not_found")


@pytest.mark.parametrize("path, allowed", [
    (DISCOVERY, "GET HEAD"), ("/healthz", "GET HEAD"), (V2 + "/support", "GET HEAD"),
    (V2 + "/resources", "GET HEAD POST"), (V2 + "/resources/x", "GET HEAD PUT DELETE"),
    (V2 + "/operations/x", "GET HEAD"), (V2 + "/operations/x/private-inputs", "PUT"),
    (V2 + "/previews", "POST"), (EXTENSION + "/spaces/x", "PUT DELETE"),
    (EXTENSION + "/principals/x/tokens", "GET HEAD POST"),
])
def test_another_method(api, path, allowed):
    for method in {"GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "get"} - {*allowed.split()}:
        answer = api.request(method, path)
        answer.refused("method_not_allowed")
        assert set(answer.headers["Allow"].split(", ")) == set(allowed.split())


def test_a_damaged_body_is_accepted_whole_or_refused(api):
    rng, accepted = random.Random(1), []
    for n in range(300):
        body = bytearray(json.dumps(api.envelope(ENTRY, {"key": f"k{n}", "value": "é\n"})).encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(body))
            body[at:at + rng.randrange(3)] = rng.choices(b'{}[]",:\\u0 \0\xff', k=rng.randrange(3))
        answer = post(api, bytes(body))
        assert answer.status < 500
        if answer.code is None:
            accepted.append(json.loads(body))
    fields = ("form", "space", "name", "spec")
    stored = [{field: resource[field] for field in fields} for resource in api.resources()]
    assert accepted and sorted(stored, key=str) == sorted(accepted, key=str)
