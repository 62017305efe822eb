"""Changes that a test can send again, and ways to bring their Operations to a chosen point."""

import hmac
import json
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from typing import Any, Optional

from .api import Api, Connection, unique
from .contract import EXTENSION, V2, Response
from .host import Host
from .target import WIDGET, Target

ACTIONS = ("create", "update", "delete")


@dataclass(eq=False)
class Change:
    action: str
    name: str
    body: Any
    uid: Optional[str] = None
    expected: Optional[int] = None
    key: str = field(default_factory=unique)

    @classmethod
    def create(cls, api: Api, form: str, spec: Any, **fields: Any) -> "Change":
        body = api.envelope(form, spec, **fields)
        return cls("create", body["name"], body)

    @classmethod
    def update(cls, resource: Any, spec: Any, **fields: Any) -> "Change":
        return cls("update", resource["name"], {"spec": spec, **fields}, resource["uid"],
                   resource["generation"])

    @classmethod
    def delete(cls, resource: Any) -> "Change":
        return cls("delete", resource["name"], None, resource["uid"], resource["generation"])

    @classmethod
    def prepare(cls, api: Api, action: str, form: str, old: Any, new: Any,
                **fields: Any) -> "Change":
        """An unsent change to the spec `new`. Unless it creates, its Resource has `old` now."""
        if action == "create":
            return cls.create(api, form, new, **fields)
        resource = api.make(form, old, **fields)
        return cls.update(resource, new) if action == "update" else cls.delete(resource)

    @property
    def generation(self) -> int:
        return (self.expected or 0) + 1

    @property
    def route(self) -> tuple[str, str]:
        if self.action == "create":
            return "POST", f"{V2}/resources"
        return "PUT" if self.action == "update" else "DELETE", f"{V2}/resources/{self.uid}"

    def send(self, api: Api) -> Response:
        return api.request(*self.route, self.body, key=self.key, generation=self.expected)

    def send_unheard(self, api: Api) -> Connection:
        """Sends it on a new connection, and does not read the response."""
        headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": self.key}
        if self.body:
            headers["Content-Type"] = "application/json"
        if self.expected:
            headers["Takoform-Expected-Generation"] = str(self.expected)
        connection = api.but().connection()
        connection.request(*self.route, self.body and json.dumps(self.body).encode(), headers)
        return connection

    def find(self, api: Api) -> Any:
        """Its Operation, found by reading alone, or None."""
        uid = self.uid or next((found["uid"] for found in api.resources(name=self.name)), None)
        found = [op for op in history(api, uid) if op["generation"] == self.generation]
        return found[0] if found else None


def history(api: Api, uid: Optional[str]) -> list[Any]:
    """A Resource's Operations, oldest first."""
    return api.items(EXTENSION + "/operations", resource=uid)[::-1] if uid else []


def widget_change(api: Api, action: str) -> Change:
    return Change.prepare(api, action, WIDGET, {"value": "old"}, {"value": "new"})


def one_slot(target: Target, **limits: int) -> dict[str, Any]:
    """A configuration whose driver takes one call at a time, and is seldom asked to observe."""
    return {"drivers": [target.driver(concurrency=1)], "limits": limits,
            "observation": {"intervalSeconds": 3600}}


def occupy(api: Api, target: Target) -> str:
    """Keeps the driver's one slot until the name it returns is released, or the Host dies."""
    name = target.script(unique(), apply=["pause-before"])
    api.create(WIDGET, {}, name=name).ok()
    target.wait_paused(name)
    return name


def stall(api: Api, target: Target, change: Change, step: str = "unknown-after") -> Any:
    """Sends a change that stays `reconciling` until the script of `reconcile` is dropped."""
    target.script(change.name, apply=[step], reconcile=["unknown-before always"])
    return api.wait(change.send(api), "reconciling")


def resolve(api: Api, op: Any, outcome: str, **fields: str) -> Response:
    return api.ext("POST", f"/operations/{op['id']}/resolve", {"outcome": outcome, **fields})


def effects_of(target: Target, name: str, op: Any) -> int:
    return sum(effect["id"] == op["id"] for effect in target.effects(name))


def calls_of(target: Target, name: str, op: Any, verb: Optional[str] = None) -> list[Any]:
    return [call for call in target.calls(name, verb)
            if call.get("operation", {}).get("id") == op["id"]]


def check_widget_done(api: Api, target: Target, change: Change, op: Any) -> None:
    """Waits for a widget_change() to succeed, and checks that it happened exactly once."""
    uid = api.wait(op)["resourceUid"]
    generations = list(range(1, change.generation + 1))
    assert [past["generation"] for past in history(api, uid)] == generations
    assert [effect["generation"] for effect in target.effects(change.name)] == generations
    assert change.send(api).ok()["id"] == op["id"]
    if change.action == "delete":
        api.v2("GET", f"/resources/{uid}").refused("gone")
        assert api.resources(name=change.name) == []
        assert target.objects(change.name) == {}
        return
    [resource] = api.resources(name=change.name)
    assert (resource["uid"], resource["phase"]) == (uid, "idle")
    assert (resource["generation"], resource["lastOperation"]) == (change.generation, op["id"])
    assert resource["observed"] == {"exists": True, "value": "new"}
    assert target.objects(change.name) == {uid: {"value": "new"}}


def signature(key: str, text: str) -> str:
    """As RenderedGreeting signs."""
    digest = hmac.digest(key.encode(), text.encode(), "sha256")
    return urlsafe_b64encode(digest).decode().rstrip("=")


def snapshots(host: Host, uid: str = "") -> set[str]:
    """What RenderedGreeting's target holds, each named UID.GENERATION."""
    if host.database:
        return {name for name, in host.database.query(
            "SELECT uid || '.' || generation FROM tako.snapshots WHERE :'uid' IN ('', uid)",
            uid=uid)}
    return {path.name for path in (host.data / "greetings").glob(f"{uid}*")}


def read_snapshot(host: Host, name: str) -> str:
    if host.database:
        return host.database.query("SELECT convert_from(content, 'UTF8') FROM tako.snapshots"
                                   " WHERE uid || '.' || generation = :'name'", name=name)[0][0]
    return (host.data / "greetings" / name).read_text()


def write_snapshot(host: Host, name: str, text: str) -> None:
    if host.database:
        host.database.query("UPDATE tako.snapshots SET content = convert_to(:'text', 'UTF8')"
                            " WHERE uid || '.' || generation = :'name'", name=name, text=text)
    else:
        (host.data / "greetings" / name).write_text(text)
