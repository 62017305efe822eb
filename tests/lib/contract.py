"""What Host API v2 demands of every response. The test client runs it on each one."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from email.message import Message
from functools import cached_property
from typing import Any, Callable
from urllib.parse import urlsplit

DISCOVERY = "/.well-known/takoform/v2"
V2 = "/apis/forms.takoform.com/v2"
EXTENSION = "/apis/tako/v1"

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
TERMINAL = ("succeeded", "failed")
EFFECTS = {
    "queued": ("none",),
    "running": ("unknown",),
    "waiting_input": ("none", "partial"),
    "reconciling": ("unknown",),
    "succeeded": ("complete",),
    "failed": ("none", "partial"),
}
STATUS_OF = {code: status for status, codes in {
    400: "invalid_request",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found capability_unavailable",
    405: "method_not_allowed",
    409: "name_conflict generation_conflict resource_busy idempotency_conflict offering_changed"
         " dependency_conflict private_inputs_conflict private_inputs_unverifiable"
         " operation_terminal cursor_expired",
    410: "gone",
    413: "request_too_large",
    415: "unsupported_media_type",
    422: "unsupported_form invalid_spec capability_required",
    428: "expected_generation_required",
    429: "rate_limited",
    500: "internal_error",
    503: "temporarily_unavailable",
}.items() for code in codes.split()}


@dataclass(repr=False)
class Response:
    status: int
    headers: Message
    body: bytes

    def __repr__(self) -> str:
        return f"<{self.status} {self.body[:1000].decode(errors='replace')}>"

    @cached_property
    def json(self) -> Any:
        return json.loads(self.body.decode())

    @property
    def code(self) -> Any:
        """The Problem's code, or None for a success."""
        return self.json["code"] if self.status >= 400 else None

    def ok(self) -> Any:
        """Asserts success, and returns the document."""
        assert self.status in (200, 202), self
        return self.json

    def refused(self, code: str, *hints: str) -> Any:
        """Asserts a Problem with this code whose detail holds each hint, and returns it."""
        assert self.code == code, self
        assert all(hint in self.json["detail"] for hint in hints), (hints, self)
        return self.json


def seconds(timestamp: str) -> float:
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", timestamp), timestamp
    return datetime.fromisoformat(timestamp).timestamp()


def check_fields(document: Any, required: str, optional: str = "") -> None:
    assert set(document) - set(optional.split()) == set(required.split()), document


def check_operation(op: Any) -> None:
    check_fields(op, "id resourceUid action generation status effect createdAt updatedAt"
                     " retainUntil", "error inputRequired")
    assert ID.fullmatch(op["id"]) and ID.fullmatch(op["resourceUid"]), op
    assert op["action"] in ("create", "update", "delete"), op
    assert (op["generation"] == 1) == (op["action"] == "create"), op
    assert op["effect"] in EFFECTS[op["status"]], op
    assert seconds(op["createdAt"]) <= seconds(op["updatedAt"]), op
    assert seconds(op["createdAt"]) < seconds(op["retainUntil"]), op
    if op["status"] != "reconciling":
        assert ("error" in op) == (op["status"] == "failed"), op
    if "error" in op:
        check_fields(op["error"], "code message")
    assert ("inputRequired" in op) == (op["status"] == "waiting_input"), op
    if "inputRequired" in op:
        check_fields(op["inputRequired"], "names reason")
        assert op["inputRequired"]["reason"] in ("expired", "unavailable"), op


def check_resource(resource: Any) -> None:
    check_fields(resource, "uid form space name generation observedGeneration observedAt phase"
                           " spec observed output lastOperation", "offering")
    assert all(ID.fullmatch(resource[f]) for f in ("uid", "space", "name", "lastOperation"))
    assert all(isinstance(resource[f], dict) for f in ("spec", "observed", "output")), resource
    assert resource["phase"] in ("pending", "idle", "deleting", "error"), resource
    assert 0 <= resource["observedGeneration"] <= resource["generation"], resource
    if resource["observedGeneration"] or resource["observedAt"] is not None:
        seconds(resource["observedAt"])
    if "offering" in resource:
        check_fields(resource["offering"], "id revision")


def check_offering(offering: Any) -> None:
    check_fields(offering, "id revision form label description", "termsUrl")
    assert ID.fullmatch(offering["id"]) and offering["revision"], offering


def check_page(page: Any, check_item: Callable[[Any], None], order: str) -> None:
    check_fields(page, "items nextCursor")
    assert page["nextCursor"] is None or isinstance(page["nextCursor"], str), page
    for item in page["items"]:
        check_item(item)
    keys = [item[order] for item in page["items"]]
    assert keys == sorted(set(keys)), keys


def check_preview(preview: Any) -> None:
    check_fields(preview, "valid errors")
    assert preview["valid"] is (preview["errors"] == []), preview
    for error in preview["errors"]:
        check_fields(error, "code message")


def check_problem(response: Response) -> None:
    problem = response.json
    check_fields(problem, "type title status code detail", "operationId")
    assert problem["type"] == "about:blank" and problem["title"] and problem["detail"], problem
    assert problem["status"] == response.status == STATUS_OF[problem["code"]], problem
    if header := {401: "WWW-Authenticate", 405: "Allow", 429: "Retry-After"}.get(response.status):
        assert response.headers[header], f"{header} is missing from {response}"


def check_mutation(response: Response, root: str) -> None:
    op = response.json
    check_operation(op)
    assert response.status == (200 if op["status"] in TERMINAL else 202), response
    assert response.headers["Location"] == f"{root}/operations/{op['id']}"
    if response.status == 202:
        assert int(response.headers["Retry-After"]) > 0


def check_document(route: list[str], document: Any) -> None:
    if route[0] == "operations":
        check_operation(document)
    elif route == ["resources"]:
        check_page(document, check_resource, "uid")
    elif route[0] == "resources":
        check_resource(document)
    elif route == ["offerings"]:
        check_page(document, check_offering, "id")
    elif route == ["previews"]:
        check_preview(document)
    else:
        check_fields(document, "form supported operations privateInputs")


def check_response(origin: str, method: str, target: str, response: Response) -> None:
    path = urlsplit(target).path
    if not path.startswith((V2 + "/", EXTENSION + "/")):
        return
    kind = "application/problem+json" if response.status >= 400 else "application/json"
    plain = response.status == 200 and "/calls/" in path and "application/octet-stream"
    assert response.headers.get_content_type() in (kind, plain), response
    assert response.headers["Cache-Control"] == "no-store", response
    route = path.removeprefix(V2 + "/").split("/")
    if method == "HEAD":
        return
    if response.status >= 400:
        check_problem(response)
    elif route[0] == "resources" and method != "GET":
        check_mutation(response, origin + V2)
    else:
        assert response.status == 200, response
        if path.startswith(V2):
            check_document(route, response.json)
