"""/openapi.json against the Host's route tables, and against what it really answers."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from jsonschema import Draft202012Validator

from lib.api import ENTRY, GREETING, Api, ref, unique
from lib.apps import KV, App, upload
from lib.changes import Change, resolve, stall
from lib.contract import DISCOVERY, EXTENSION, STATUS_OF, V2
from lib.domains import proof
from lib.host import ROOT
from lib.target import VAULT, WIDGET
from lib.waiting import eventually

WORKER = """export default { fetch() { console.log('hello'); return new Response('ok') } };
            export class Flow { run() {} }"""
PARAMETER = re.compile(r"\{(\w+)\}")


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from objects_in(member)


class Document:
    """Checks requests and their answers. A member that a schema does not name is a fault here."""

    def __init__(self, root):
        self.root = root
        self.succeeded = set()
        self.operations = {(method.upper(), path): operation
                           for path, item in root["paths"].items()
                           for method, operation in item.items() if method != "parameters"}
        for schema in objects_in(root):
            if schema.get("type") == "object" and "properties" in schema:
                schema.setdefault("additionalProperties", False)

    def follow(self, node):
        if "$ref" not in node:
            return node
        _, components, kind, name = node["$ref"].split("/")
        return self.root[components][kind][name]

    def validate(self, value, schema):
        Draft202012Validator({**schema, "components": self.root["components"]}).validate(value)

    def validate_fields(self, given, declared):
        """Headers or parameters, which travel as text."""
        for name, field in declared.items():
            if given.get(name) is None:
                assert not field.get("required"), f"{name} is missing"
            else:
                is_number = self.follow(field["schema"])["type"] == "integer"
                self.validate(int(given[name]) if is_number else given[name], field["schema"])

    def check(self, method, target, body, headers, response):
        url = urlsplit(target)
        [path] = [path for path in self.root["paths"]
                  if re.fullmatch(PARAMETER.sub("[^/]+", path), url.path)]
        operation = self.operations[method, path]
        answer = self.follow(operation["responses"][
            str(response.status) if response.status < 400 else "default"])
        content = answer["content"][response.headers.get_content_type()]
        self.validate(response.json, content["schema"])
        self.validate_fields(response.headers, answer.get("headers", {}))
        if response.status >= 400:
            return
        self.succeeded.add((method, path))
        self.validate_fields({**headers, **dict(parse_qsl(url.query))},
                             {p["name"]: p for p in operation.get("parameters", [])})
        assert (body is not None) == ("requestBody" in operation), target
        if body is not None:
            content = operation["requestBody"]["content"][headers["Content-Type"]]
            if "schema" in content:
                self.validate(json.loads(body), content["schema"])


@pytest.fixture
def document(shared_host):
    response = shared_host.api.but(token=None).request("GET", "/openapi.json")
    assert response.headers.get_content_type() == "application/json"
    return Document(response.ok())


@pytest.fixture
def watched(document, monkeypatch):
    """The document, which now checks each request of every Api."""
    send = Api.send

    def checked(api, *request):
        response = send(api, *request)
        document.check(*request, response)
        return response

    monkeypatch.setattr(Api, "send", checked)
    yield document
    monkeypatch.undo()


def routes_in_tables():
    """Each route's query parameters, by method and path. Host API v1's routes are left out."""
    macros = {"API_ROOT": V2, "EXTENSION_ROOT": EXTENSION, "DISCOVERY_PATH": DISCOVERY}

    def expand(words):
        return "".join(text or macros[name] for text, name in re.findall(r'"(.+?)"|(\w+)', words))

    routes = {}
    for file in (ROOT / "src/api").glob("*.c"):
        source = file.read_text()
        for name, words in re.findall(r"^#define (\w+) (EXTENSION_ROOT .*)", source, re.M):
            macros[name] = expand(words)
        for method, words, rest in re.findall(r'^    \{"([A-Z]+)",\s([^,]+),(.*(?:\n     .*)*)',
                                              source, re.M):
            if "V1_EXTENSION" not in words and expand(words).startswith(("/apis/", DISCOVERY)):
                parameters = "".join(re.findall(r"\.parameters = \{(.*?)\}", rest, re.S))
                routes[method, expand(words)] = set(re.findall(r"\w+", parameters))
    return routes


def test_it_has_the_routes_of_the_host_and_no_others(document):
    assert routes_in_tables() == {
        (method, PARAMETER.sub("*", path)):
            {p["name"] for p in operation.get("parameters", []) if p["in"] == "query"}
        for (method, path), operation in document.operations.items()}


def test_it_is_well_formed(document):
    for node in objects_in(document.root):
        assert document.follow(node) is not None
    for schema in document.root["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
    for path, item in document.root["paths"].items():
        assert [p["name"] for p in item.get("parameters", [])] == PARAMETER.findall(path)
    names = {operation["operationId"] for operation in document.operations.values()}
    assert len(names) == len(document.operations)
    problem = document.root["components"]["schemas"]["Problem"]
    assert set(problem["properties"]["code"]["enum"]) == set(STATUS_OF)


def items(response):
    """An empty list would pass any schema of its items."""
    assert response.ok()["items"], response
    return response.json["items"]


def use_resources(api, target):
    api.but(token=None).request("GET", DISCOVERY).ok()
    api.v2("GET", "/support", query={"form": ENTRY}).ok()
    entry = api.entry(name="entry")
    uid = entry["uid"]
    api.make(GREETING, {"source": ref(entry), "prefix": "Hello, "})
    for preview in ({"action": "create", "input": api.envelope(ENTRY, {})},
                    {"action": "update", "uid": uid, "expectedGeneration": 1,
                     "input": {"spec": entry["spec"]}},
                    {"action": "delete", "uid": uid, "expectedGeneration": 1}):
        api.v2("POST", "/previews", preview).ok()
    api.wait(api.update(uid, 1, entry["spec"]))
    api.wait(api.delete(api.entry()["uid"], 1))

    secrets = {"password": "a secret"}
    op = stall(api, target, Change.create(api, VAULT, {"value": 1}, privateInputs=secrets))
    api.replenish(op["id"], secrets).ok()
    resolve(api, op, "failed", effect="partial").ok()
    api.ext("GET", f"/operations/{op['id']}").ok()

    assert api.v2("GET", "/resources", query={"space": api.space, "limit": 1}).ok()["nextCursor"]
    items(api.ext("GET", "/resources", query={"space": api.space, "prefix": "ent"}))
    for path in ("/forms", "/operations?limit=5", f"/resources/{uid}/referrers",
                 f"/spaces/{api.space}/resources", f"/spaces/{api.space}/activity"):
        items(api.ext("GET", path))
    assert api.ext("GET", f"/resources/{uid}/graph").ok()["edges"]
    assert api.ext("GET", f"/spaces/{api.space}/overview").ok()["forms"]


def use_applications(api):
    digests = [upload(api, b"here")["sha256"], "0" * 64]
    assert api.ext("POST", f"/spaces/{api.space}/artifacts", {"digests": digests}).ok()["missing"]
    app = App(api).deploy(WORKER)
    assert app.fetch("/").text == "ok"
    assert api.ext("GET", f"/resources/{app.version['uid']}/classes").ok()["workflows"]
    eventually(app.logs, "a line in the log")
    items(api.ext("GET", f"/spaces/{api.space}/traffic"))
    calls = f"/resources/{api.make(KV, {})['uid']}/calls"
    api.ext("POST", calls + "/put", {"arguments": {"key": "a"}, "bytes": "aGk="}).ok()
    assert api.ext("POST", calls + "/get", {"arguments": {"key": "a"}}).ok()["bytes"]
    proof(api, "www.example.test").ok()


def use_access(api):
    user = api.user("read", "use")
    principal = f"/principals/{user.principal}"
    user.ext("GET", "/whoami").ok()
    items(user.ext("GET", "/spaces"))
    items(api.ext("GET", "/principals?limit=5"))
    api.ext("GET", principal).ok()
    [token] = items(api.ext("GET", principal + "/tokens"))
    for path in (f"{principal}/tokens/{token['id']}", principal, f"/spaces/{api.space}"):
        api.ext("DELETE", path).ok()


def use_offerings(api):
    [offering] = items(api.v2("GET", "/offerings", query={"form": WIDGET, "space": api.space}))
    api.make(WIDGET, {}, offering={member: offering[member] for member in ("id", "revision")})


def test_every_operation_succeeds_as_described(api, shared_target, new_host, target, watched):
    use_resources(api, shared_target)
    use_applications(api)
    use_access(api.new_space())
    offering = {"id": "small", "form": WIDGET, "termsUrl": "https://terms.test.example/small"}
    use_offerings(new_host({"drivers": [target.driver()], "offerings": [offering]}).api)
    assert watched.succeeded == set(watched.operations)


def test_refusals_are_as_described(api, watched):
    entry = api.entry()
    api.but(token=None).ext("GET", "/whoami").refused("unauthenticated")
    api.user("read").ext("GET", "/principals").refused("forbidden")
    api.v2("GET", "/support").refused("invalid_request")
    api.v2("GET", f"/resources/{unique()}").refused("not_found")
    api.create(ENTRY, {}).refused("invalid_spec")
    api.delete(entry["uid"], 7).refused("generation_conflict")
    api.delete(entry["uid"], None).refused("expected_generation_required")
    api.wait(api.delete(entry["uid"], 1))
    api.v2("GET", f"/resources/{entry['uid']}").refused("gone")
