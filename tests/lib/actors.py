"""An app with one class of Actors, whose acts a test supplies; actor_stage.js says how."""

import json
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .api import Api, ref
from .apps import ACTORS, App, bind
from .waiting import eventually
from .websocket import WebSocket

PRELUDE = """
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const forever = () => sleep(1e9);
const outcome = async (run) => { try { return await run() ?? null } catch (e) { return e.name } };
const notes = {};
const note = (name, value) => { (notes[name] ??= []).push(value) };
export const hooks = {};
export const acts = {
  notes: ({ argument }) => notes[argument] ?? [],
  version: ({ env }) => env.VERSION,
};
"""
# What a delete has to end: a socket, and an alarm that runs once the binding has gone.
LINGERING = """
acts.join = async ({ sockets, request }) => (await sockets.accept(request)).response;
acts.ring = ({ alarm }) => alarm.set(0);
hooks.alarm = async ({ env, turn }) => {
  if (env.ACTORS) throw new Error("wait for a Version without the binding");
  turn.signal.onabort = () => console.log("aborted");
  console.log("began");
  await forever();
};
"""


class Stage(App):
    """`plays` is JavaScript that adds to `acts` and `hooks`."""

    def __init__(self, api: Api, plays: str, **spec: Any):
        super().__init__(api)
        self.namespace = api.make(ACTORS, {"worker": ref(self.worker), "className": "Player"})
        self.modules = {"index.js": Path(__file__).with_name("actor_stage.js").read_text(),
                        "plays.js": PRELUDE + plays}
        self.versions = 0
        self.redeploy(**spec)

    def redeploy(self, **spec: Any) -> None:
        self.versions += 1
        self.deploy(self.modules, vars={"VERSION": self.versions},
                    actorBindings=bind(ACTORS=self.namespace), **spec)

    def undeploy(self) -> None:
        self.remove(self.deployment)
        self.deployment = None

    def remove(self, resource: Any) -> None:
        self.api.wait(self.api.delete(resource["uid"], self.api.get(resource["uid"])["generation"]))

    def act(self, name: str, act: str, argument: object = "") -> Any:
        page = self.fetch(f"/{name}/{act}?{quote(str(argument))}")
        assert page.status == 200, [entry["message"] for entry in self.logs()[-3:]]
        return page.json()

    def begin(self, target: str) -> HTTPConnection:
        """Sends a request, and leaves its answer to the caller."""
        connection = self.site.connection()
        connection.request("GET", target)
        return connection

    def notes(self, name: str, count: int = 0) -> list[Any]:
        """What the Actors' process has noted under the name, once there are that many."""
        def probe() -> Any:
            found = self.act("scribe", "notes", name)
            return len(found) >= count and [found]

        return list(eventually(probe, f"{count} notes of {name}")[0])

    def connect(self, name: str, act: str = "join", **options: Any) -> WebSocket:
        return WebSocket(self.site, f"/{name}/{act}", **options)

    def observed(self) -> Any:
        """After a fresh check."""
        now = self.api.get(self.namespace["uid"])
        self.api.wait(self.api.update(now["uid"], now["generation"], now["spec"]))
        return self.api.get(now["uid"])["observed"]


def table(name: str, scene: str, cases: Any) -> str:
    """The act `name`, which runs each case in turn, and gives {case: result or error's name}."""
    rows = ",\n".join(f"{json.dumps(case)}: await outcome(async () => {case})" for case in cases)
    return f"acts.{name} = async ({{ {scene} }}) => ({{ {rows} }});\n"
