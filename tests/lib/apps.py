"""Applications for tests: the Edge Forms' Resources, and requests through the gateway."""

import hashlib
import http.client
import json
import socket
import ssl
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Optional

from .api import Api, ref
from .waiting import PATIENCE


def edge(kind: str, version: str) -> str:
    return f"https://edge.forms.takoform.com/forms/{kind}/{version}/"


BUNDLE = edge("WorkerBundle", "0.2.0")
ASSETS = edge("StaticAssetBundle", "0.2.0")
WORKER = edge("ModuleWorker", "0.3.0")
VERSION = edge("WorkerVersion", "0.5.0")
DEPLOYMENT = edge("WorkerDeployment", "0.4.0")
ENDPOINT = edge("WorkerEndpoint", "0.3.0")
KV = edge("EdgeKVNamespace", "0.2.0")
BUCKET = edge("ObjectBucket", "0.2.0")
DATABASE = edge("SQLiteDatabase", "0.2.0")
MIGRATION_SETS = [edge("SQLiteMigrationSet", version) for version in ("0.2.0", "0.3.0", "0.4.0")]
QUEUE = edge("AtLeastOnceQueue", "0.2.0")
CONSUMER = edge("QueueConsumer", "0.3.0")
CRON = edge("WorkerCronTrigger", "0.3.0")
ACTORS = edge("ActorNamespace", "0.3.0")
WORKFLOW = edge("DurableWorkflow", "0.3.0")
DOMAIN = edge("WorkerCustomDomain", "0.3.0")

MEDIA_TYPES = {".js": "application/javascript+module", ".txt": "text/plain", ".html": "text/html",
               ".wasm": "application/wasm", ".map": "application/source-map+json",
               ".sql": "application/sql"}


def upload(api: Api, content: bytes) -> dict[str, str]:
    """Puts the bytes in api's Space, and returns their {url, sha256}."""
    digest = hashlib.sha256(content).hexdigest()
    api.ext("PUT", f"/spaces/{api.space}/artifacts/{digest}", content,
            headers={"Content-Type": "application/octet-stream"}).ok()
    return {"url": f"https://uploads.tako.invalid/{digest}", "sha256": digest}


def artifact(api: Api, files: dict[str, Any], **manifest: Any) -> dict[str, Any]:
    """The spec of an artifact Form. A file is text, bytes, or (either, media type)."""
    entries = []
    for path, content in files.items():
        usual = MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")
        content, media_type = content if isinstance(content, tuple) else (content, usual)
        entries.append({"path": path, "mediaType": media_type,
                        **upload(api, content.encode() if isinstance(content, str) else content)})
    return {"artifact": upload(api, json.dumps({**manifest, "files": entries}).encode())}


def bind(**targets: Any) -> list[Any]:
    """A Binding array, as in kvBindings=bind(CACHE=namespace)."""
    return [{"name": name, "resource": ref(target)} for name, target in targets.items()]


@dataclass
class Page:
    status: int
    headers: Any
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        assert self.status == 200, self
        return json.loads(self.body)


class Site:
    """A host name on the gateway of api's Host. Python does not resolve *.localhost itself."""

    def __init__(self, api: Api, hostname: str):
        self.tls = api.tls
        self.hostname = hostname
        self.port = api.ext("GET", "/gateway").ok()["port"]
        self.url = f"https://{hostname}:{self.port}"

    def socket(self) -> ssl.SSLSocket:
        plain = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(plain, server_hostname=self.hostname)

    def connection(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(self.hostname, self.port)
        connection.sock = self.socket()
        return connection

    def fetch(self, target: str = "/", method: str = "GET", body: Any = None,
              headers: Any = None) -> Page:
        connection = self.connection()
        try:
            connection.request(method, target, body, headers or {})
            answer = connection.getresponse()
            return Page(answer.status, answer.headers, answer.read())
        finally:
            connection.close()


class App:
    """A ModuleWorker. App(api).deploy(code, kvBindings=bind(KV=kv)).fetch("/") is the short way."""

    def __init__(self, api: Api):
        self.api = api
        self.worker = api.make(WORKER, {})
        self.version: Any = None
        self.deployment: Any = None
        self.endpoint: Any = None
        self._site: Optional[Site] = None

    def spec(self, code: Any = None, files: Any = None, **spec: Any) -> dict[str, Any]:
        """A Version's. `code` is index.js, or all the modules; `files` are its assets."""
        spec = {"worker": ref(self.worker), "handlers": ["fetch"] if code else [], **spec}
        if code:
            modules = code if isinstance(code, dict) else {"index.js": code}
            bundle = artifact(self.api, modules, entrypoint=next(iter(modules)))
            spec["bundle"] = ref(self.api.make(BUNDLE, bundle))
        if files:
            spec["assets"] = {"bundle": ref(self.api.make(ASSETS, artifact(self.api, files))),
                              "runWorkerFirst": False, "notFoundHandling": "none",
                              **spec.get("assets", {})}
        return spec

    def new_version(self, code: Any = None, secrets: Any = None, **spec: Any) -> Any:
        if not secrets:
            return self.api.make(VERSION, self.spec(code, **spec))
        return self.api.make(VERSION, self.spec(code, requiredSensitiveVars=list(secrets), **spec),
                             privateInputs=secrets)

    def weights(self, *pairs: Any) -> dict[str, Any]:
        """A Deployment's spec, from (Version, weight) pairs."""
        return {"worker": ref(self.worker),
                "versions": [{"workerVersion": ref(v), "weight": weight} for v, weight in pairs]}

    def select(self, *pairs: Any) -> "App":
        if self.deployment:
            uid = self.deployment["uid"]
            self.api.wait(self.api.update(uid, self.deployment["generation"], self.weights(*pairs)))
            self.deployment = self.api.get(uid)
        else:
            self.deployment = self.api.make(DEPLOYMENT, self.weights(*pairs))
        return self

    def deploy(self, code: Any = None, **spec: Any) -> "App":
        self.version = self.new_version(code, **spec)
        return self.select((self.version, 10000))

    @property
    def site(self) -> Site:
        """Its Endpoint, which is made on first use."""
        if not self._site:
            self.endpoint = self.api.make(ENDPOINT, {"worker": ref(self.worker)})
            self._site = Site(self.api, self.endpoint["output"]["hostname"])
        return self._site

    def fetch(self, *args: Any, **options: Any) -> Page:
        return self.site.fetch(*args, **options)

    def logs(self) -> list[Any]:
        return list(self.api.ext("GET", f"/resources/{self.worker['uid']}/logs").ok()["items"])
