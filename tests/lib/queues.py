"""Queues and cron triggers for tests, and a Worker that notes what its handlers get."""

import base64
import json
import re
import time
from typing import Any, Optional

from .api import Api, ref, unique
from .apps import CONSUMER, CRON, QUEUE, App, bind
from .data import call, query
from .host import Host
from .waiting import eventually

KEPT = {"messageRetentionSeconds": 3600}
SETTINGS = {"maxBatchSize": 10, "maxBatchTimeoutSeconds": 0, "maxConcurrency": 1, "maxRetries": 3,
            "retryDelaySeconds": 0}
HANDLERS = ["fetch", "queue", "scheduled"]

WORKER = """
const notes = {}, opened = new Set(), kept = {};
const text = (bytes) => new TextDecoder().decode(bytes);
const fails = (promise) => promise.then((value) => value ?? "done", (error) => error.name);
const note = (key, entry) => ((notes[key] ??= []).push(entry), entry);
const gate = async (key) => {
  while (!opened.has(key)) await new Promise((resolve) => setTimeout(resolve, 5));
};
const scripts = {%s};
export default {
  async fetch(request, env) {
    const [, action, key] = decodeURIComponent(new URL(request.url).pathname).split("/");
    if (action === "open") opened.add(key);
    const result = action === "run" ? await fails(scripts[key](env.JOBS)) : notes[key] ?? [];
    return Response.json(result);
  },
  async queue(batch, env, ctx) {
    const entry = note(batch.queue, {at: Date.now(), batchId: batch.batchId, tag: env.TAG,
      messages: batch.messages.map((m) => ({...m, body: text(m.body.subarray(0, 99))}))});
    entry.result = await scripts[batch.queue.split("-")[0]](
      batch, batch.messages.map((m) => m.id), () => gate(batch.queue), env, ctx, entry,
    ).finally(() => entry.ended = true);
  },
  async scheduled(event, env, ctx) {
    note(event.scheduledTime, {...event, tag: env.TAG});
    await scripts[event.cron.split(" ")[0]](event, null, () => gate(`${event.scheduledTime}`),
                                            env, ctx);
  },
};
"""


def now() -> int:
    return int(time.time() * 1000)


def change(api: Api, resource: Any, **spec: Any) -> Any:
    """Updates some fields. None takes one out."""
    old = api.get(resource["uid"])
    spec = {key: value for key, value in {**old["spec"], **spec}.items() if value is not None}
    return api.update(old["uid"], old["generation"], spec)


def metric(host: Host, name: str, outcome: Optional[str] = None) -> int:
    label = f'{{outcome="{outcome}"}}' if outcome else ""
    found = re.search(rf"^tako_{name}{label} (\d+)$",
                      host.api.request("GET", "/metrics").body.decode(), re.MULTILINE)
    assert found, name
    return int(found[1])


class Queue:
    def __init__(self, api: Api, name: Optional[str] = None, **spec: Any):
        self.api = api
        self.resource = api.make(QUEUE, {**KEPT, **spec}, name=name or unique())
        self.name, self.uid = self.resource["name"], self.resource["uid"]
        self.ref = ref(self.resource)
        self.consumer: Any = None

    def consumer_spec(self, app: App, **settings: Any) -> dict[str, Any]:
        return {"queue": self.ref, "worker": ref(app.worker), **SETTINGS, **settings}

    def attach(self, app: App, **settings: Any) -> "Queue":
        self.consumer = self.api.make(CONSUMER, self.consumer_spec(app, **settings))
        return self

    def send(self, *bodies: str, **options: Any) -> list[str]:
        messages = [{"length": len(body), **options} for body in bodies]
        return list(call(self.api, self.resource, "sendBatch", "".join(bodies).encode(),
                         messages=messages).ok()["result"])

    def counts(self) -> tuple[int, int, int]:
        status = call(self.api, self.resource, "status").ok()["result"]
        return status["ready"], status["delayed"], status["inFlight"]

    def until(self, ready: int = 0, delayed: int = 0, in_flight: int = 0) -> None:
        expected = (ready, delayed, in_flight)
        eventually(lambda: self.counts() == expected, expected)

    def peek(self) -> list[Any]:
        return [{**message, "body": base64.b64decode(message["base64"])}
                for message in call(self.api, self.resource, "peek", limit=100).ok()["result"]]


class Bench:
    """A Worker with scripts, each the body of an async function of `it` (the batch, the event, or
    for run() the binding), `ids`, `wait` (until open()), `env`, `ctx` and `entry` (the note)."""

    def __init__(self, host: Host, scripts: dict[str, str]):
        self.host, self.names = host, list(scripts)
        self.api = host.api.new_space()
        self.jobs = Queue(self.api)
        self.code = WORKER % ",\n".join(
            f"{number}: async (it, ids, wait, env, ctx, entry) => {{{script}}}"
            for number, script in enumerate(scripts.values()))
        self.app = App(self.api).deploy(self.code, **self.version_spec())

    def version_spec(self, tag: str = "first") -> dict[str, Any]:
        return {"handlers": HANDLERS, "vars": {"TAG": tag},
                "queueProducerBindings": bind(JOBS=self.jobs.resource)}

    def run(self, script: str) -> Any:
        return self.app.fetch(f"/run/{self.names.index(script)}").json()

    def queue(self, script: str, **spec: Any) -> Queue:
        """One whose batches that script handles."""
        return Queue(self.api, f"{self.names.index(script)}-{unique()}", **spec)

    def consumed(self, script: str, **settings: Any) -> Queue:
        return self.queue(script).attach(self.app, **settings)

    def cron(self, script: str) -> str:
        """An expression for that script, which never matches by itself."""
        return f"{self.names.index(script)} 0 31 2 *"

    def trigger(self, script: str) -> Any:
        return self.api.make(CRON, {"worker": ref(self.app.worker), "cron": self.cron(script)})

    def notes(self, key: object, at_least: int = 0) -> list[Any]:
        def probe() -> Any:
            found = self.app.fetch(f"/notes/{key}").json()
            return len(found) >= at_least and [found]

        return list(eventually(probe, (key, at_least))[0])

    def open(self, key: object) -> None:
        self.app.fetch(f"/open/{key}").json()

    def logged(self, text: str) -> None:
        eventually(lambda: text in json.dumps(self.app.logs()), text)

    def poke(self) -> None:
        """Has the Host look at its timers, after a test has changed them behind its back."""
        if not hasattr(self, "poker"):
            self.poker = Queue(self.api, f"0-{unique()}").attach(self.app)
        self.poker.send("")


def set_timer(host: Host, kind: str, owner: str, name: str, when: int) -> None:
    """Adds a duty, or moves one that waits."""
    digits = name.encode().hex()
    blob = f"'\\x{digits}'" if host.database else f"x'{digits}'"
    query(host, f"INSERT INTO timers VALUES ('{kind}', '{owner}', {blob}, {when}, 0, {when}, 0, 0,"
                f" 0) ON CONFLICT (kind, owner, name) DO UPDATE SET next = {when}, wake = {when}")


def timers(host: Host, owner: str, column: str = "kind") -> list[str]:
    return query(host, f"SELECT {column} FROM timers WHERE owner = '{owner}' ORDER BY kind")
