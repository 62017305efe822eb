"""Scripts of requests to Host API v1, for wide.py to time at both sizes."""

import secrets
from typing import Any
from urllib.parse import urlencode

from form_package import Package, digest
from server import wait_until
from takod import EXTENSIONS
from wide_routes import get_each
from wide_world import ALL, World, expect

V1, LANE = "/apis/forms.takoform.com/v1", f"{EXTENSIONS}/lanes/v1"
PACKAGES = 90  # that are installed, at the usual size; a Host takes 1,024


def _settle(world: World, answer: Any) -> str:
    """Returns the Operation's id."""
    path = f"{V1}/operations/{answer['operation']['id']}"
    wait_until(lambda: world.get(path, "read an Operation")["done"], path)
    return str(answer["operation"]["id"])


def _body(kind: str, name: str) -> dict[str, object]:
    ref = Package(kind).ref
    return {"apiVersion": ref["apiVersion"], "kind": kind, "form": {"formRef": ref}, "spec": {},
            "metadata": {"space": "small", "name": name}}


def create(world: World, kind: str, name: str) -> str:
    """Returns its UID."""
    body = _body(kind, name)
    world.send("validate", "POST", f"{V1}/resources/validate", body)
    prepared = world.send("prepare", "POST", f"{V1}/resources/prepare", body)
    review = {"prepareDigest": prepared["review"]["prepareDigest"]}
    _settle(world, world.send("apply", "PUT", f"{V1}/resources/stores.example/{kind}/{name}",
                              body | {"review": review}, headers={"If-None-Match": "*"}))
    [found] = world.get(f"{LANE}/resources?space=small&name={name}", "find by name")["items"]
    return str(found["resource"]["metadata"]["uid"])


def _upload(world: World) -> None:
    content = secrets.token_hex(50)
    file = {"path": "a.html", "mediaType": "text/html", "size": 100, "digest": digest(content)}
    body = {"manifest": {"apiVersion": "artifacts.takoform.com/v1alpha1",
                         "kind": "StaticAssetBundle", "files": [file]}}
    uploads = f"{V1}/artifacts/uploads"
    world.send("abandon an upload", "DELETE",
               f"{uploads}/{world.send('', 'POST', uploads, body)['uploadId']}")
    path = f"{uploads}/{world.send('start an upload', 'POST', uploads, body)['uploadId']}"
    world.send("upload a file", "PUT", f"{path}/blobs/{file['digest']}", content.encode())
    manifest = world.send("commit", "POST", f"{path}/commit")["manifestDigest"]
    world.get(f"{V1}/artifacts/{manifest}", "read a manifest")
    world.send("probe a file", "HEAD", f"{V1}/artifacts/blobs/{file['digest']}")


def _catalog(world: World) -> None:
    get_each(world, "/.well-known/takoform/v1", f"{V1}/support/forms/stores.example/Store/0.1.0",
             f"{V1}/support/standard-services/com.example.mail")
    world.send("a Binding's support", "GET", f"{V1}/support/bindings/none/1.0.0", status=404)
    world.send("an Interface that none provides" + ALL, "GET",
               f"{V1}/support/interfaces/none/1.0.0", status=404)
    forms = world.get(f"{V1}/forms", "/forms" + ALL)["forms"]
    expect(len(world.get(f"{V1}/support/forms", "/support/forms" + ALL)["profiles"]), len(forms))
    one = urlencode({"group": "stores.example", "kind": "Store", "definitionVersion": "0.1.0"})
    expect(len(world.get(f"{V1}/forms?{one}", "one of /forms")["forms"]), 1)
    expect(len(world.get(f"{LANE}/packages?limit={PACKAGES}", "a page of packages")["items"]),
           PACKAGES)


def _live(world: World) -> None:
    uid, ref = create(world, "Store", "orders"), Package("Store").ref
    exact = urlencode({"space": "small"} | {key: ref[key]
                                            for key in ("definitionVersion", "schemaDigest")})
    path = f"{V1}/resources/stores.example/Store/orders"
    first = {"Takoform-Expected-Generation": "1"}
    world.get(f"{V1}/form-definitions/stores.example/Store?{exact}", "read a Definition")
    world.get(f"{path}?{exact}", "read")
    world.send("observe", "POST", f"{path}/observe?{exact}", headers=first)
    world.send("a refused import", "POST", f"{path}/import",
               _body("Store", "orders") | {"nativeId": "a"}, 422, first)
    world.send("call a method", "POST", f"{LANE}/resources/{uid}/calls/query",
               b'{"arguments":{"sql":"SELECT 1"}}\n')
    operation = _settle(world, world.send("delete", "DELETE", f"{path}?{exact}", headers=first))
    world.send("cancel", "POST", f"{V1}/operations/{operation}/cancel")
    own = f"{LANE}/operations/{operation.removeprefix('op_')}"
    world.get(own, "read an Operation with its principal")
    world.send("resolve", "POST", f"{own}/resolve", {"outcome": "retry"}, 409)


def v1(world: World) -> None:
    expect(len(world.get(f"{LANE}/resources?space=small", "a page of Resources")["items"]), 100)
    for script in _catalog, _live, _upload:
        script(world)
