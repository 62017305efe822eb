"""A v1 client for tests. It checks each answer against the closed shapes of the contract."""

from pathlib import Path

from client.test_package import digest
from lib.api import unique
from lib.contract import check_fields, seconds
from lib.waiting import eventually

V1 = "/apis/forms.takoform.com/v1"
DISCOVERY = "/.well-known/takoform/v1"
STATUS_OF = {code: status for status, codes in {
    400: "invalid_argument artifact_invalid",
    401: "unauthenticated",
    403: "permission_denied policy_denied",
    404: "form_unknown resource_not_found operation_not_found artifact_missing",
    409: "form_not_installed resource_busy import_conflict operation_cancelled dependency_in_use"
         " migration_required uid_mismatch",
    412: "revision_conflict generation_conflict",
    422: "unsupported_capability",
    429: "rate_limited",
    500: "internal_error",
    503: "backend_unavailable form_unavailable",
    504: "deadline_exceeded",
}.items() for code in codes.split()}
RETRYABLE = ("resource_busy", "rate_limited", "backend_unavailable", "deadline_exceeded")
REASONS = {"Ready": ("Available", "Provisioning", "ExternalChange"), "Drifted": ("ExternalChange",),
           "Reconciling": ("Provisioning",), "Deleting": ("Provisioning",)}
CREATE = {"If-None-Match": "*"}


def new_name():
    return "n" + unique()


def driver(target, packages, **options):
    """A configuration in which the test driver describes those packages' Forms."""
    target.describe([{"formRef": package.ref} for package in packages])
    command = ["/usr/bin/python3", "-SE", str(Path(__file__).with_name("driver.py")),
               str(target.folder)]
    return {"drivers": [{"command": command, **options}], "observation": {"intervalSeconds": 3600}}


def check_resource(resource):
    check_fields(resource, "apiVersion kind form metadata spec status")
    check_fields(resource["form"], "formRef packageDigest")
    check_fields(resource["metadata"], "name space uid generation revision")
    check_fields(resource["status"], "observedGeneration conditions", "outputs")
    for counter in (resource["metadata"]["generation"], resource["metadata"]["revision"],
                    resource["status"]["observedGeneration"]):
        assert counter == str(int(counter)) and int(counter) > 0, resource
    types = [condition["type"] for condition in resource["status"]["conditions"]]
    assert "Ready" in types and len(set(types)) == len(types), resource
    for condition in resource["status"]["conditions"]:
        check_fields(condition, "type status reason lastTransitionTime", "hostReason message")
        assert condition["reason"] in REASONS[condition["type"]]
        seconds(condition["lastTransitionTime"])


def check_operation(op):
    check_fields(op, "apiVersion kind id done", "target metadata result error")
    assert (op["apiVersion"], op["id"][:3]) == ("operations.takoform.com/v1alpha1", "op_")
    assert ("result" in op) + ("error" in op) == op["done"], op
    if "error" in op:
        check_fields(op["error"], "code message requestId retryable", "hostCode")
        assert op["error"]["code"] in STATUS_OF and op["error"]["retryable"] is False
    if "resource" in op.get("result", {}):
        check_resource(op["result"]["resource"])


def check_answer(response):
    if not response.body:
        return
    assert response.headers.get_content_type() == "application/json", response
    body = response.json
    if response.status >= 400:
        check_fields(body, "error")
        check_fields(body["error"], "code message requestId retryable")
        assert STATUS_OF[body["error"]["code"]] == response.status, response
        assert body["error"]["retryable"] == (body["error"]["code"] in RETRYABLE), response
    elif response.status == 202:
        check_fields(body, "operation")
        check_operation(body["operation"])
    elif body.get("kind") == "Operation":
        check_operation(body)
    elif "status" in body:
        check_resource(body)
        assert response.headers["ETag"] == f'"{body["metadata"]["revision"]}"'


def refused(response, code, hint=""):
    assert response.status >= 400 and response.json["error"]["code"] == code, response
    assert hint in response.json["error"]["message"], response


def conditions(resource):
    return {each["type"]: each["status"] for each in resource["status"]["conditions"]}


class Lane:
    def __init__(self, api):
        self.api = api

    def send(self, method, path, body=None, **options):
        response = self.api.request(method, V1 + path, body, **options)
        check_answer(response)
        return response

    def install(self, *packages):
        for package in packages:
            self.api.ext("POST", "/lanes/v1/packages", {
                "files": package.files, "unsigned": True,
                **({"target": package.target} if package.target else {})}).ok()
        return self

    def user(self, *permissions):
        return Lane(self.api.user(*permissions))

    def at(self, form, name=None):
        return Handle(self, form, name or new_name())

    def make(self, form, spec=None):
        handle = self.at(form)
        self.result(handle.apply(spec or {}))
        return handle

    def wait(self, response):
        assert response.status == 202, response
        path = "/operations/" + response.json["operation"]["id"]
        return eventually(lambda: (op := self.send("GET", path).ok())["done"] and op, path)

    def result(self, response):
        """The Resource that a change ends with, at once or later; None for a delete."""
        if response.status != 202:
            assert response.status in (200, 201, 204), response
            return response.json if response.body else None
        op = self.wait(response)
        assert "result" in op, op
        return op["result"].get("resource")

    def start(self, manifest, key=None):
        return self.send("POST", "/artifacts/uploads", {"manifest": manifest}, key=key or unique())

    def put(self, upload, content, claimed=None):
        return self.send("PUT", f"/artifacts/uploads/{upload}/blobs/{claimed or digest(content)}",
                         content, headers={"Content-Type": "application/octet-stream"})

    def commit(self, upload, key=None):
        return self.send("POST", f"/artifacts/uploads/{upload}/commit", key=key or unique())

    def upload(self, kind, files):
        """Returns the spec of an artifact Form."""
        started = self.start(manifest_of(kind, files)).json
        for content in files.values():
            if digest(content) in started["missingBlobs"]:
                assert self.put(started["uploadId"], content).status in (201, 204)
        return self.result(self.commit(started["uploadId"]))


def manifest_of(kind, files):
    key, media = {"WorkerBundle": ("name", "application/javascript+module"),
                  "StaticAssetBundle": ("path", "text/html"),
                  "MigrationBundle": ("path", "application/sql")}[kind]
    entries = [{key: path, "mediaType": media, "size": len(content), "digest": digest(content)}
               for path, content in files.items()]
    return {"apiVersion": "artifacts.takoform.com/v1alpha1", "kind": kind,
            **({"mainModule": entries[0]["name"], "modules": entries} if key == "name"
               else {"files": entries})}


class Handle:
    """One address under one exact Form."""

    def __init__(self, lane, form, name):
        self.lane, self.form, self.name = lane, form, name
        self.path = f"/resources/{form.group}/{form.kind}/{name}"
        self.query = {"space": lane.api.space, "schemaDigest": form.ref["schemaDigest"],
                      "definitionVersion": form.ref["definitionVersion"]}
        self.ref = form.named(name)
        self.at_target = f"{name}.{form.kind}.{form.group}"

    def core(self, spec):
        return {"apiVersion": self.form.group, "kind": self.form.kind, "spec": spec,
                "form": {"formRef": self.form.ref},
                "metadata": {"name": self.name, "space": self.lane.api.space}}

    def validate(self, spec):
        return self.lane.send("POST", "/resources/validate", self.core(spec))

    def prepare(self, spec, generation=None):
        return self.lane.send("POST", "/resources/prepare", self.core(spec), generation=generation)

    def reviewed(self, spec, generation=None):
        review = self.prepare(spec, generation).ok()["review"]
        return {**self.core(spec), "review": {"prepareDigest": review["prepareDigest"]}}

    def put(self, body, generation=None, key=None, headers=None):
        if headers is None:
            headers = {} if generation else CREATE
        return self.lane.send("PUT", self.path, body, key=key or unique(), generation=generation,
                              headers=headers)

    def apply(self, spec, generation=None):
        return self.put(self.reviewed(spec, generation), generation)

    def read(self):
        return self.lane.send("GET", self.path, query=self.query)

    def get(self):
        return self.read().ok()

    @property
    def uid(self):
        return self.get()["metadata"]["uid"]

    def observe(self, generation=1):
        return self.lane.send("POST", self.path + "/observe", query=self.query,
                              generation=generation)

    def delete(self, generation=1, key=None, **options):
        return self.lane.send("DELETE", self.path, query=self.query, generation=generation,
                              key=key or unique(), **options)
