"""A proxy breaks one rule at a time, and `tako conform` names that rule and no other."""

import hashlib
import json
import re
import select
import threading
from dataclasses import replace

import pytest

from lib.api import unique
from lib.conform import (ENTRIES, GREETINGS, VAULTS, advertise, documents, edits, header,
                         instead_of, recode, rules)
from lib.contract import V2
from lib.proxy import Handler, page, problem
from lib.waiting import PATIENCE


def target(pattern, replacement):
    return lambda request, forward: forward(
        replace(request, target=re.sub(pattern, replacement, request.target)))


def with_headers(request, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return replace(request, headers={**request.headers, **headers})


def keys(salt):
    """The Host knows a valid key only together with `salt(request)`."""
    def rule(request, forward):
        if re.fullmatch(r"[\w-]{16,128}", request.key or ""):
            key = hashlib.sha256(repr((request.key, salt(request))).encode()).hexdigest()
            request = with_headers(request, idempotency_key=key)
        return forward(request)
    return rule


def bodies(edit):
    def rule(request, forward):
        if request.body and len(request.body) < 65536:
            try:
                request = replace(request, body=edit(request.body))
            except ValueError:
                pass
        return forward(request)
    return rule


def as_admin(when):
    return lambda suite: lambda request, forward: forward(
        with_headers(request, authorization=f"Bearer {suite.server.host.token}")
        if when(request, suite) else request)


def by_stranger(request, suite):
    return suite.other.token in request.headers.get("authorization", "")


def at_current_generation(request, forward):
    now = forward(replace(request, method="GET", body=b"")).json["generation"]
    return forward(with_headers(request, takoform_expected_generation=str(now)))


def when_racing(group, method, rule):
    """A Host whose checks fail only for requests that really are in flight together."""
    barrier = threading.Barrier(6)
    left = threading.Semaphore(6)

    def racing(request, forward):
        if request.method == method and f"-{group}-" in request.key and left.acquire(False):
            barrier.wait(PATIENCE)
            return rule(request, forward)
        return forward(request)
    return racing


def forgets_when_hung_up_on(suite):
    local = threading.local()
    first = threading.Semaphore(1)
    turn = threading.Lock()  # the replay must not overtake the request that was abandoned

    class Noting(Handler):
        def serve(self):
            local.socket = self.connection
            super().serve()

    def rule(request, forward):
        with turn:
            if "-loss-" in (request.key or "") and first.acquire(False):
                assert select.select([local.socket], [], [], PATIENCE)[0]
                assert not local.socket.recv(1), "the client has not closed the connection"
                return keys(lambda request: "lost")(request, forward)
            return forward(request)

    suite.server.RequestHandlerClass = Noting
    return rule


def ends_twice():
    reads = set()

    def edit(document):
        again = document["id"] in reads
        reads.add(document["id"])
        return {"status": "failed", "effect": "none",
                "error": {"code": "a", "message": "b"}} if again else {}
    return documents("resourceUid", edit)


def previews_create(request, forward):
    answer = forward(request)
    if request.path.endswith("/previews") and request.json["action"] == "create":
        forward(replace(with_headers(request, idempotency_key=unique()), target=f"{V2}/resources",
                        body=json.dumps(request.json["input"]).encode()))
    return answer


def shows_digest(answer, request):
    if answer.status == 422 and b"privateInputs" in request.body:
        secret = request.json["privateInputs"]["password"].encode()
        answer.json = {**answer.json, "detail": hashlib.sha256(secret).hexdigest()}


def shows_in_header(answer, request):
    if answer.status == 422 and b"privateInputs" in request.body:
        secret = request.json["privateInputs"]["password"].encode()
        answer.headers["ETag"] = hashlib.sha256(secret).hexdigest().upper()


def restarted(suite):
    return (suite.tako.home / "restarted").exists()


def fault(rule, make, only="", fixture=ENTRIES):
    """`make(suite)` gives the proxy's rule. Without `only`, the whole suite runs behind it."""
    return pytest.param(make, rule, only, fixture, id=rule)


FAULTS = [
    fault("discovery-open", lambda s: lambda request, forward: page(403)),
    fault("discovery-valid", lambda s: documents(
        "baseUrl", lambda d: {"baseUrl": d["baseUrl"] + "/"})),
    fault("authentication", as_admin(lambda r, s: "authorization" not in r.headers),
          "authentication"),
    fault("support-exact", lambda s: target(r"(support.*)%2F$", r"\1"), "unsupported"),
    fault("support-answer", lambda s: documents("supported", lambda d: {"operations": ["read"]}),
          "support"),
    fault("create", lambda s: bodies(lambda body: body.replace(b'"welcome"', b"0"))),
    fault("read", lambda s: documents("uid", lambda d: {"phase": "pending"}), "lifecycle"),
    fault("generation-step", lambda s: documents(
        "resourceUid", lambda d: {"generation": d["generation"] + (d["action"] == "update")})),
    fault("deleted-gone", lambda s: recode("gone", 403, "forbidden"), "deletion"),
    fault("name-conflict", lambda s: recode("name_conflict", 409, "idempotency_conflict")),
    fault("stale-generation", lambda s: instead_of("generation_conflict", at_current_generation)),
    fault("strict-json", lambda s: bodies(lambda body: json.dumps(json.loads(body)).encode()),
          "envelopes"),
    fault("strict-envelope", lambda s: bodies(
        lambda body: body.replace(b',"unknownField":true', b"")), "envelopes"),
    fault("media-type", lambda s: lambda request, forward: forward(
        with_headers(request, content_type="application/json")), "envelopes"),
    fault("size-limit", lambda s: lambda request, forward: forward(
        replace(request, body=request.body.strip())), "envelopes"),
    fault("generation-required", lambda s: recode("expected_generation_required", 400,
                                                  "invalid_request"), "envelopes"),
    fault("strict-query", lambda s: target("&unknown=1", ""), "queries"),
    fault("list-filters", lambda s: target(r"(space=\w+)&name=conform[^&]*", r"\1")),
    fault("page-walk", lambda s: documents("items", lambda d: {"items": d["items"][::-1]}),
          "lists"),
    fault("cursor-bound", lambda s: target("&limit=1&name=[^&]*", "&limit=1"), "lists"),
    fault("replay-same", lambda s: keys(lambda request: unique())),
    fault("replay-equality", lambda s: keys(lambda request: request.body), "equality"),
    fault("key-conflict", lambda s: keys(lambda request: request.path), "equality"),
    fault("race-copies", lambda s: when_racing("copies", "POST", keys(lambda request: unique())),
          "copies"),
    fault("race-update", lambda s: when_racing(
        "races", "PUT", instead_of("generation_conflict", at_current_generation)), "races"),
    fault("resource-busy", lambda s: recode("resource_busy", 409, "generation_conflict"), "busy",
          VAULTS),
    fault("dependency-conflict", lambda s: recode("dependency_conflict", 409, "resource_busy"),
          "references", GREETINGS),
    fault("partial-shown", lambda s: documents("uid", lambda d: {"phase": "idle"}), "partial",
          VAULTS),
    fault("isolation", as_admin(lambda r, s: by_stranger(r, s) and "/operations/" in r.path),
          "principals"),
    fault("key-per-principal", lambda s: lambda request, forward: forward(
        with_headers(request, authorization=f"Bearer {s.api.token}")
        if s.api.space.encode() in request.body else request), "principals"),
    fault("key-after-rotation", lambda s: keys(lambda request: request.headers["authorization"]),
          "rotation"),
    fault("offerings-route", lambda s: recode("capability_unavailable", 404, "not_found"),
          "offerings"),
    fault("offering-explicit", lambda s: bodies(
        lambda body: re.sub(rb',"offering":{.*?}', b"", body)), "offerings"),
    fault("previews-route", lambda s: advertise(previews=False), "previews"),
    fault("preview-inert", lambda s: previews_create, "previews"),
    fault("private-capability", lambda s: bodies(
        lambda body: body.replace(b',"privateInputs":{}', b"")), "private"),
    fault("private-secrecy", lambda s: edits(shows_digest), "private", VAULTS),
    fault("private-secrecy", lambda s: edits(shows_in_header), "private", VAULTS),
    fault("lost-response", forgets_when_hung_up_on, "loss"),
    fault("restart-replays", lambda s: keys(lambda request: restarted(s)), "restart"),
    fault("restart-keeps", lambda s: lambda request, forward: (
        problem(404, "not_found") if restarted(s) and "/operations/" in request.path
        else forward(request)), "restart"),
    fault("no-store", lambda s: header("cache-control", lambda value: "max-age=60"), "lifecycle"),
    fault("content-type", lambda s: header("content-type", lambda value: "application/json"),
          "queries"),
    fault("challenge", lambda s: header("allow", lambda value: ""), "queries"),
    fault("problem-shape", lambda s: documents("code", lambda d: {"code": ...})),
    fault("document-shape", lambda s: documents("uid", lambda d: {"lastOperation": ...})),
    fault("change-status", lambda s: edits(lambda answer, request: setattr(
        answer, "status", 201 if request.key and answer.status == 200 else answer.status))),
    fault("location", lambda s: header("location", lambda value: value[value.index(V2):]),
          "lifecycle"),
    fault("retry-after", lambda s: header("retry-after", lambda value: "0"), "deletion", VAULTS),
    fault("operation-effect", lambda s: documents("effect", lambda d: {"effect": "unknown"}),
          "lifecycle"),
    fault("status-moves", lambda s: ends_twice(), "lifecycle"),
    fault("retention", lambda s: documents(
        "retainUntil", lambda d: {"retainUntil": d["createdAt"]}), "lifecycle"),
    fault("observation", lambda s: documents("uid", lambda d: {"observedGeneration": 9}),
          "lifecycle"),
]


@pytest.mark.parametrize("make, broken, only, fixture", FAULTS)
def test_a_fault_fails_its_rule_and_no_other(suite, make, broken, only, fixture):
    suite.server.use(make(suite))
    result = suite.run("--restart", "touch restarted", fixtures=[fixture], only=only)
    failures = rules(result, "fail")
    assert list(failures) == [broken], failures
    assert all(each["sent"] and each["expected"] != each["seen"] for each in failures.values())
    assert suite.names() == []
