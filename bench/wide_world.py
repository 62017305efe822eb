"""A Host for the wide rows, and a caller that times its steps."""

import contextlib
import http.client
import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import takod
from form_package import Package
from server import ROOT, Client, Void, wait_until
from takod import EXTENSIONS, RESOURCES

from lib.dns import NameServer

# Marks work that is rightly in proportion to the size, and so is judged by the unit.
ALL = " (all)"
APP = ROOT / "bench/wide_app"
NODE, SLOW, UNSURE = (f"https://forms.bench.example/{kind}/1.0.0"
                      for kind in ("node", "slow", "unsure"))

# Takes a Form's description, the seconds and the outcome of any other call, and the verb.
DRIVER = """
if [ "$4" = describe ]; then
  echo '{"forms":['"$1"']}'
else
  cat >/dev/null; sleep $2; echo '{"outcome":"'$3'"}'
fi
"""


def _driver(form: object, seconds: float = 0, outcome: str = "succeeded") -> object:
    return {"command": ["/bin/sh", "-c", DRIVER, "driver", json.dumps(form), str(seconds), outcome],
            "concurrency": 1}


def _node(url: str) -> object:
    return {"url": url, "kind": "Node", "schema": {"type": "object"},
            "references": [{"path": "/parent", "form": url}]}


CONFIG = {
    "limits": {"maxUnfinishedOperations": 1_000_000},
    "observation": {"intervalSeconds": 3600},
    "offerings": [{"id": "slow", "form": SLOW, "label": "Slow", "description": "Takes a while"}],
    "drivers": [_driver(_node(NODE)), _driver(_node(SLOW), seconds=0.5),
                _driver(_node(UNSURE), outcome="unknown"),
                _driver({"formRef": Package("Note").ref})],
}


def expect(answer: object, wanted: object) -> None:
    if answer != wanted:
        raise Void(f"an answer was {answer!r:.300}, and should be {wanted!r}")


class World:
    """A caller of such a Host that times whatever it is given a label for."""

    def __init__(self, host: takod.Host, zone: NameServer, scale: int = 1) -> None:
        self.host, self.zone, self.scale, self.folder = host, zone, scale, host.data.parent
        self.topic = ""  # goes before each label
        self.seconds: dict[str, list[float]] = {}
        self._connection = http.client.HTTPConnection("localhost", host.port)

    @contextlib.contextmanager
    def timed(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.note(label, time.perf_counter() - began)

    def note(self, label: str, seconds: float) -> None:
        if label:
            self.seconds.setdefault(self.topic + label, []).append(seconds)

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def site(self) -> Client:
        """A caller of the app, which is deployed if it was not."""
        url = urlsplit(json.loads(self.run("", "tako", "deploy", APP, "-o", "json"))["url"])
        return Client(url.port or 443, self.host.ca, "", url.hostname or "")

    def send(self, label: str, method: str, path: str, body: object = None, status: int = 0,
             headers: Mapping[str, str] | None = None) -> Any:
        """The answer, parsed if it is JSON. It must have that status, or else a 2xx."""
        raw = isinstance(body, bytes)
        content = body if isinstance(body, bytes) or body is None else json.dumps(body).encode()
        fields = {"Authorization": f"Bearer {self.host.token}",
                  "Idempotency-Key": secrets.token_hex(16),
                  "Content-Type": "application/octet-stream" if raw else "application/json"}
        self._connection.sock = self._connection.sock or self.host.connect()
        with self.timed(label):
            self._connection.request(method, path, content, fields | dict(headers or {}))
            response = self._connection.getresponse()
            answer = response.read()
        if response.status != status if status else response.status >= 300:
            raise Void(f"{method} {path}: HTTP {response.status} {answer[:300]!r}")
        is_json = answer and "json" in response.headers.get("Content-Type", "")
        return json.loads(answer) if is_json else answer

    def get(self, path: str, label: str = "", token: str = "") -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else None
        return self.send(label, "GET", path, headers=headers)

    def token_of(self, principal: str) -> str:
        issued = self.send("", "POST", f"{EXTENSIONS}/principals/{principal}/tokens", {})
        return str(issued["token"])

    def uid(self, space: str, name: str = "", kind: str = "") -> str:
        found = self.get(f"{RESOURCES}?space={space}" + (name and f"&name={name}"))["items"]
        return str(next(each["uid"] for each in found if kind in each["form"]))

    def settle(self, operation: Any, status: str = "succeeded") -> str:
        path = f"{EXTENSIONS}/operations/{operation['id']}"
        wait_until(lambda: self.get(path)["status"] == status, path)
        return str(operation["resourceUid"])

    def creation(self, form: str, space: str, name: str, spec: object) -> dict[str, Any]:
        offered = self.get(f"/apis/forms.takoform.com/v2/offerings?form={form}&space={space}")
        offering = {key: offered["items"][0][key] for key in ("id", "revision")}
        return {"form": form, "space": space, "name": name, "spec": spec, "offering": offering}

    def create(self, form: str, space: str, name: str, spec: object, label: str = "") -> str:
        return self.settle(self.send(label, "POST", RESOURCES,
                                     self.creation(form, space, name, spec)))

    def change(self, method: str, uid: str, body: object = None, label: str = "") -> None:
        path = f"{RESOURCES}/{uid}"
        expected = {"Takoform-Expected-Generation": str(self.get(path)["generation"])}
        self.settle(self.send(label, method, path, body, headers=expected))

    def call(self, label: str, uid: str, method: str, payload: bytes = b"", **given: object) -> Any:
        """A method's result, or its bytes."""
        line = json.dumps({"arguments": given}).encode() + b"\n"
        answer = self.send(label, "POST", f"{EXTENSIONS}/resources/{uid}/calls/{method}",
                           line + payload)
        return answer.partition(b"\n")[2] if isinstance(answer, bytes) else answer.get("result")

    def run(self, label: str, *command: str | Path) -> str:
        """What one of Tako's programs prints."""
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "TAKO_HOST": self.host.origin,
                       "TAKO_CA": str(self.host.ca), "TAKO_TOKEN": self.host.token,
                       "TAKO_SPACE": "small"}
        with self.timed(label):
            done = subprocess.run([takod.BIN / command[0], *command[1:]], env=environment,
                                  cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise Void(f"{command} exited with {done.returncode}: {done.stdout} {done.stderr}")
        return done.stdout


@contextlib.contextmanager
def serve(folder: Path, scale: int = 1, *options: str) -> Iterator[World]:
    """The Host asks no DNS server but the one that is started here."""
    config = folder / "takod.yaml"
    with NameServer() as zone:
        config.write_text(json.dumps(CONFIG | {"gateway": {"resolver": zone.address}}))
        with takod.host(folder / "data", "--config", str(config), *options) as host:
            yield World(host, zone, scale)
