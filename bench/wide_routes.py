"""Scripts of requests, for wide.py to time at both sizes."""

import hashlib
import json
import re
import secrets

from server import Void, wait_until
from takod import ENTRY, EXTENSIONS as TAKO, RESOURCES
from wide_world import ALL, NODE, SLOW, World, expect

V2 = "/apis/forms.takoform.com/v2"
UNFINISHED = "queued", "running", "waiting_input", "reconciling"
READ, WRITE = "SELECT * FROM notes WHERE id = 7", "UPDATE notes SET body = random() WHERE id = 7"


def _label(path: str) -> str:
    """Short, and the same at both sizes."""
    path = re.sub(r"^/apis/[^/]+/v\d|https://[^/]+/|/1\.0\.0", "", path)
    return re.sub(r"[ro]-\w{20,}", "ID", path)


def get_each(world: World, *paths: str, token: str = "") -> None:
    for path in paths:
        world.get(path, _label(path), token)


def _administer(world: World) -> None:
    principal, space = f"{TAKO}/principals/visitor", f"{TAKO}/spaces/passing"
    world.send("put a Space", "PUT", space, {})
    world.send("put a principal", "PUT", principal, {"grants": {"passing": ["read"]}})
    token = world.send("issue a token", "POST", f"{principal}/tokens", {})
    get_each(world, principal, f"{principal}/tokens", f"{TAKO}/principals", f"{TAKO}/spaces")
    world.get(f"{TAKO}/whoami", "a new token's first request", token["token"])
    world.send("revoke a token", "DELETE", f"{principal}/tokens/{token['id']}")
    world.send("delete a Space", "DELETE", space)
    world.send("delete a principal", "DELETE", principal)
    world.get(f"{TAKO}/principals/member/tokens", "a page of many tokens")
    member = world.get(f"{TAKO}/principals/member", "read many grants" + ALL)
    world.send("put many grants" + ALL, "PUT", f"{TAKO}/principals/member",
               {"grants": member["grants"]})


def _live(world: World) -> None:
    spec = {"key": "passing", "value": "v"}
    world.send("preview", "POST", f"{V2}/previews",
               {"action": "create", "input": world.creation(ENTRY, "default", "passing", spec)})
    uid = world.create(ENTRY, "default", "passing", spec, "create")
    operation = world.get(f"{RESOURCES}/{uid}", "read")["lastOperation"]
    get_each(world, f"{V2}/operations/{operation}", f"{TAKO}/operations?resource={uid}",
             f"{TAKO}/resources/{uid}/graph", f"{TAKO}/resources/{uid}/referrers")
    world.get(f"{TAKO}/operations/{operation}", "read an Operation with its principal")
    world.send("replenish", "PUT", f"{V2}/operations/{operation}/private-inputs",
               {"privateInputs": {"a": "b"}}, 409)
    world.send("resolve", "POST", f"{TAKO}/operations/{operation}/resolve", {"outcome": "retry"},
               409)
    world.change("PUT", uid, {"spec": spec}, "update")
    world.change("DELETE", uid, label="delete")


def _upload(world: World) -> None:
    content = secrets.token_bytes(100)
    digest, path = hashlib.sha256(content).hexdigest(), f"{TAKO}/spaces/uploads/artifacts"
    world.send("ask for missing files", "POST", path, {"digests": [digest]})
    # An upload that follows no other sums the Space's unused ones.
    world.send("upload a file" + ALL, "PUT", f"{path}/{digest}", content)


def _require_every_route(world: World) -> None:
    """Of the OpenAPI document."""
    metrics = world.get("/metrics").decode()
    for path, methods in world.get("/openapi.json")["paths"].items():
        route = re.sub(r"{\w+}", "*", path)
        for method in methods.keys() - {"parameters"}:
            if f'"{method.upper()}",route="{route}"' not in metrics:
                raise Void(f"no script has {method} {path}")


def routes(world: World) -> None:
    worker, version = (world.uid("small", kind=kind) for kind in ("ModuleWorker", "WorkerVersion"))
    get_each(
        world, "/.well-known/takoform/v2", "/healthz", "/readyz", "/metrics", "/docs/api",
        "/", "/docs/forms/sqlite-database", "/openapi.json",
        "/console/", f"{V2}/support?form={ENTRY}", f"{V2}/offerings?form={ENTRY}&space=default",
        f"{TAKO}/forms", f"{TAKO}/gateway", f"{TAKO}/resources/{worker}/logs",
        f"{TAKO}/resources/{version}/classes", f"{TAKO}/spaces/small/traffic", RESOURCES,
        f"{RESOURCES}?space=default", f"{RESOURCES}?name=only", f"{TAKO}/operations",
        f"{TAKO}/resources?space=small&prefix=shop", f"{TAKO}/resources?space=default&prefix=a",
        f"{TAKO}/resources?space=small&prefix=a", f"{TAKO}/spaces/small/overview",
        f"{TAKO}/spaces/small/domain-proof?hostname=shop.example.test",
        *(f"{TAKO}/spaces/{space}/{page}" for space in ("default", "small") for page in (
            "activity", "activity?status=failed", "resources", f"resources?form={ENTRY}",
            "resources?contains=a", "resources?state=busy", "resources?state=error")))
    world.get(f"{TAKO}/spaces/default/overview", "a large Space's overview" + ALL)
    expect(world.get(f"{TAKO}/spaces/default/resources?contains=none",
                     "a search that finds nothing" + ALL)["items"], [])
    world.call("call a method", world.uid("small", kind="EdgeKVNamespace"), "get", key="folder/key")
    for script in _administer, _live, _upload, _require_every_route:
        script(world)


def spaces(world: World) -> None:
    for who, token in ("admin", ""), ("member", world.token_of("member")):
        world.get(f"{TAKO}/whoami", token=token)
        for path in f"{TAKO}/spaces", f"{TAKO}/operations?space=space-7", \
                f"{RESOURCES}?space=space-7", f"{TAKO}/operations?status=waiting_input":
            world.get(path, f"{_label(path)} as {who}", token)
        # Where few rows match, these look into each Space that the caller may read.
        for path in RESOURCES, f"{RESOURCES}?form={NODE}", f"{TAKO}/operations", \
                f"{TAKO}/operations?status=failed":
            page = world.get(path, f"{_label(path)} as {who}" + ALL, token)
            if "?" not in path:
                expect(len(page["items"]), 100)


def loner(world: World) -> None:
    token = world.token_of("loner")
    expect([item["name"] for item in world.get(RESOURCES, token=token)["items"]], ["only"])
    get_each(world, RESOURCES, f"{RESOURCES}?form={ENTRY}", f"{RESOURCES}?name=first",
             f"{TAKO}/operations", f"{TAKO}/operations?status=queued", f"{TAKO}/spaces",
             f"{TAKO}/resources?space=lonely&prefix=0",
             *(f"{TAKO}/spaces/lonely/{page}" for page in (
                 "overview", "activity", "resources", "resources?contains=none")),
             token=token)


def referrers(world: World) -> None:
    hub, parent = world.uid("hub", "hub"), world.create(NODE, "hub", "parent", {})
    path = f"{RESOURCES}/{hub}"
    get_each(world, f"{TAKO}/resources/{hub}/referrers", f"{TAKO}/resources/{hub}/graph")
    world.send("a refused delete", "DELETE", path, status=409,
               headers={"Takoform-Expected-Generation": str(world.get(path)["generation"])})
    world.change("PUT", hub, {"spec": {"parent": {"resourceUid": parent}}}, "gain a reference")
    world.change("PUT", hub, {"spec": {}}, "lose it")
    world.change("DELETE", parent)
    world.change("DELETE", world.create(NODE, "hub", "another", {"parent": {"resourceUid": hub}},
                                        "add a referrer"), label="delete a referrer")


def backlog(world: World) -> None:
    queued = world.get(f"{TAKO}/operations?status=queued&space=backlog&limit=100")["items"]
    if len(queued) < 100:
        raise Void("the backlog is not queued")
    get_each(world, "/metrics", *(f"{TAKO}/operations?status={status}" for status in UNFINISHED),
             f"{TAKO}/operations?status=running&space=backlog", f"{RESOURCES}?space=backlog",
             f"{TAKO}/spaces/backlog/activity", f"{TAKO}/spaces/backlog/resources?state=busy")
    world.send("join the backlog", "POST", RESOURCES,
               world.creation(SLOW, "backlog", secrets.token_hex(8), {}))


def large_specs(world: World) -> None:
    """Of 10 KiB or 100 KiB, in many small values."""
    spec = {f"key-{number:05}": number for number in range(550 * world.scale)}
    world.send("preview" + ALL, "POST", f"{V2}/previews",
               {"action": "create", "input": world.creation(NODE, "small", "large", spec)})
    uid = world.create(NODE, "small", "large", spec, "create" + ALL)
    world.get(f"{RESOURCES}/{uid}", "read" + ALL)
    world.get(f"{RESOURCES}?space=small", "list" + ALL)
    world.get(f"{TAKO}/resources/{uid}/graph", "graph" + ALL)
    world.change("PUT", uid, {"spec": spec}, "update" + ALL)
    world.change("DELETE", uid, label="delete" + ALL)


def keys(world: World) -> None:
    for kind, more, items in (("EdgeKVNamespace", "getWithMetadata", "keys"),
                              ("ObjectBucket", "head", "objects")):
        uid = world.uid("small", kind=kind)
        world.call(f"{kind} put", uid, "put", b"v" * 100, key="passing")
        expect(world.call(f"{kind} get", uid, "get", key="passing"), b"v" * 100)
        for method in more, "delete":
            world.call(f"{kind} {method}", uid, method, key="passing")
        for prefix, count in ("", 100), ("57/", 100), ("none", 0):
            page = world.call(f"{kind} list {prefix}", uid, "list", prefix=prefix, limit=100)
            expect(len(page[items]), count)
    world.call("list by folder", uid, "list", delimiter="/")
    for ending in "abortMultipartUpload", "completeMultipartUpload":
        upload = world.call("begin an upload", uid, "createMultipartUpload", key="parts")
        part = world.call("add a part", uid, "uploadPart", b"v", key="parts", partNumber=1,
                          **upload)
        world.call(ending, uid, ending, json.dumps([part]).encode(), key="parts", **upload)


def messages(world: World) -> None:
    uid = world.uid("small", kind="AtLeastOnceQueue")
    world.call("send", uid, "send", b"v" * 100)
    world.call("sendBatch", uid, "sendBatch", b"v" * 100, messages=[{"length": 10}] * 10)
    world.call("peek", uid, "peek")
    world.call("status" + ALL, uid, "status")


def methods(world: World) -> None:
    """Of databases and Workflows. A database's transfers are among the commands."""
    database, flow = (world.uid("small", kind=kind) for kind in ("SQLiteDatabase", "Workflow"))
    for method, sql in ("query", READ), ("inspect", READ), ("execute", WRITE):
        world.call(method, database, method, sql=sql)
    world.call("transaction", database, "transaction", statements=[{"sql": WRITE}])
    world.call("ledger", database, "ledger")
    for method in "get", "status", "inspect":
        world.call(f"Workflow {method}", flow, method, id="first")
    world.call("document", flow, "document", id="first", step="before")
    world.call("list", flow, "list")
    expect(world.call("list by status", flow, "list", status="errored")["instances"], [])
    instance = secrets.token_hex(8)
    world.call("create", flow, "create", id=instance)
    world.call("sendEvent", flow, "sendEvent", id=instance, type="nudge")
    wait_until(lambda: world.call("", flow, "status", id=instance)["status"] == "sleeping", "sleep")
    world.call("terminate", flow, "terminate", id=instance)
