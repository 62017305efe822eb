"""KV namespaces and buckets for tests: scripts that run in a Worker, and what the Host keeps."""

import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Iterable, Iterator, Optional

from .api import Api, unique
from .apps import BUCKET, KV, App, bind
from .contract import Response
from .host import Host
from .waiting import PATIENCE, eventually

QUICK_SWEEP = {"data": {"graceSeconds": 1}}

WORKER = """
const MiB = 1 << 20;
const text = (bytes) => new TextDecoder().decode(bytes);
const utf8 = (string) => new TextEncoder().encode(string);
const read = async (object) => text(await new Response(object.body).arrayBuffer());
const fails = (promise) => promise.then(() => "no error",
  (error) => (error instanceof TypeError) === (error.name === "TypeError") ? error.name : "fake");
const streamOf = (...chunks) => new ReadableStream({pull(controller) {
  const chunk = chunks.shift();
  if (chunk === undefined) controller.close();
  else if (chunk instanceof Error) controller.error(chunk);
  else controller.enqueue(chunk);
}}, {highWaterMark: 0});
const shown = (_, value) => value === undefined ? "undefined"
  : value instanceof ArrayBuffer ? `bytes ${text(value)}` : value;
const scripts = {%s};
export default {
  async fetch(request, env) {
    const url = new URL(request.url), given = JSON.parse(url.searchParams.get("given"));
    const script = scripts[url.pathname.slice(1)];
    const result = await script(env.DATA, given.k, given, request, env.OTHER)
      .catch((error) => `threw ${error.name}: ${error.message}`);
    return result instanceof Response ? result : new Response(JSON.stringify(result, shown));
  },
};
"""


class Lab:
    """A Worker with two Resources of one Form. Each script is the body of an async function of
    `data`, `k` (a key that is new unless given), `given`, `request` and `other`."""

    def __init__(self, host: Host, form: str, scripts: Iterable[str]):
        self.host = host
        self.api = host.api.new_space()
        self.resource, self.other = self.api.make(form, {}), self.api.make(form, {})
        self.scripts = {script: number for number, script in enumerate(scripts)}
        functions = ",\n".join(f"{number}: async (data, k, given, request, other) => {{{script}}}"
                               for script, number in self.scripts.items())
        field = {KV: "kvBindings", BUCKET: "bucketBindings"}[form]
        self.app = App(self.api).deploy(WORKER % functions,
                                        **{field: bind(DATA=self.resource, OTHER=self.other)})

    def target(self, script: str, **given: Any) -> str:
        return f"/{self.scripts[script]}?given=" + "".join(
            f"%{byte:02x}" for byte in json.dumps({"k": unique(), **given}).encode())

    def run(self, script: str, **given: Any) -> Any:
        return self.app.fetch(self.target(script, **given)).json()


def open_lab(folder: Path, form: str, scripts: Iterable[str]) -> Iterator[Lab]:
    """For a fixture: on a Host of its own, which in the end must have no blob to spare."""
    with closing(Host(folder, QUICK_SWEEP)) as host:
        yield Lab(host.start(), form, scripts)
        await_sweep(host)


def call(api: Api, resource: Any, method: str, payload: Optional[bytes] = None,
         **arguments: Any) -> Response:
    body: dict[str, Any] = {"arguments": arguments}
    if payload is not None:
        body["bytes"] = base64.b64encode(payload).decode()
    return api.ext("POST", f"/resources/{resource['uid']}/calls/{method}", body)


def value_of(api: Api, resource: Any, key: str) -> Optional[bytes]:
    answer = call(api, resource, "get", key=key).ok()
    return base64.b64decode(answer["bytes"]) if "bytes" in answer else None


def query(host: Host, sql: str) -> list[str]:
    """The first column of a statement on the Host's store."""
    if host.database:
        return [row[0] for row in host.database.query(f"SET search_path = tako; {sql}")]
    with closing(sqlite3.connect(host.data / "tako.db", timeout=PATIENCE)) as store, store:
        return [str(row[0]) for row in store.execute(sql)]


def blobs(host: Host) -> set[str]:
    return {path.name for path in host.data.glob("blobs/parts/**/p-*")}


def await_sweep(host: Host) -> set[str]:
    """Waits until the only parts and blobs are those that an item needs, and returns them."""
    def needed() -> set[str]:
        return set(query(host, "SELECT id FROM parts JOIN items USING (content) WHERE due = 0"))

    eventually(lambda: needed() == set(query(host, "SELECT id FROM parts")) == blobs(host),
               "the sweep")
    return needed()
