"""Workflows for tests: many bodies of run() in one class, and a clock that can be moved."""

import base64
import json
from typing import Any, Callable, Optional

from .api import Api, ref, unique
from .apps import KV, WORKER, WORKFLOW, App, bind
from .data import call, query
from .host import Host
from .waiting import eventually

TERMINAL = ("complete", "errored", "terminated")
DAY = 86400
YEAR = 365 * DAY
MIB = 1 << 20

CODE = """
const MiB = 1 << 20, VERSION = %d;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const fails = (promise) => promise.then(() => "no error",
  (error) => (error instanceof TypeError) === (error.name === "TypeError") ? error.name : "fake");
const boom = () => { throw new Error("boom"); };
let runs = 0;
const bodies = {%s};
export class Flow {
  constructor(...given) { this.given = given; }
  run(event, step, ...extra) {
    const [env] = this.given, id = event.instanceId;
    const mark = (label) => env.KV.put(`${id}/${label}/${crypto.randomUUID()}`, "");
    const gate = async () => {
      await mark("gate");
      while (!await env.KV.get(id)) await pause(20);
    };
    runs++;
    return bodies[id.split(":")[0]]?.({step, event, env, mark, gate, extra, self: this,
                                       params: event.params, flow: env.FLOW, id});
  }
}
export default {
  async fetch(request, env) {
    const {name, id, params} = await request.json();
    return Response.json(await bodies[name]({env, flow: env.FLOW, id, params}) ?? null);
  },
};
"""


class Bodies(dict[str, str]):
    """Bodies of async functions, by name. As a decorator, it names one after a test."""

    def __call__(self, body: str) -> Callable[[Any], Any]:
        def register(test: Any) -> Any:
            self[test.__name__] = body
            return test

        return register

    def code(self, version: int = 1) -> str:
        scope = "{step, event, env, mark, gate, extra, self, params, flow, id}"
        return CODE % (version, ",\n".join(f"{json.dumps(name)}: async ({scope}) => {{{body}\n}}"
                                           for name, body in self.items()))


class Lab:
    """A Workflow whose instance NAME:ANYTHING runs the body NAME. In a body, `mark(label)` leaves a
    trace, and `gate()` waits until the test opens it."""

    def __init__(self, host: Host, bodies: Bodies, **spec: Any):
        self.host, self.bodies = host, bodies
        self.api: Api = host.api.new_space()
        self.app = App(self.api)
        self.kv = self.api.make(KV, {})
        self.resource = self.new_workflow(self.app.worker)
        self.idle = self.new_workflow(self.api.make(WORKER, {}))
        self.spec = {"kvBindings": bind(KV=self.kv), "workflowBindings": bind(FLOW=self.resource),
                     **spec}
        self.deploy()

    def new_workflow(self, worker: Any) -> Any:
        return self.api.make(WORKFLOW, {"worker": ref(worker), "className": "Flow"})

    def deploy(self, version: int = 1) -> None:
        self.app.deploy(self.bodies.code(version), **self.spec)

    def undeploy(self) -> None:
        deployment, self.app.deployment = self.app.deployment, None
        self.api.wait(self.api.delete(deployment["uid"], deployment["generation"]))

    def ask(self, name: str, id: Optional[str] = None, params: Any = None) -> Any:
        """Runs a body in the fetch handler instead."""
        body = json.dumps({"name": name, "id": id or unique(), "params": params})
        return self.app.fetch("/", "POST", body).json()

    def start(self, name: str, params: Any = None) -> "Instance":
        instance = Instance(self, f"{name}:{unique()}")
        instance.call("create", params).ok()
        return instance

    def errors(self) -> str:
        return "\n".join(entry["message"] for entry in self.app.logs() if entry["level"] == "error")


class Instance:
    def __init__(self, lab: Lab, id: str, api: Optional[Api] = None):
        self.lab, self.id, self.api = lab, id, api or lab.api

    def call(self, method: str, document: Any = None, **arguments: Any) -> Any:
        if document is not None and not isinstance(document, bytes):
            document = json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()
        return call(self.api, self.lab.resource, method, document, id=self.id, **arguments)

    def send(self, type: str, payload: Any = None) -> Any:
        return self.call("sendEvent", payload, type=type)

    def status(self) -> Any:
        answer = self.call("status").ok()
        if "bytes" in answer:
            answer["result"]["output"] = json.loads(base64.b64decode(answer["bytes"]))
        return answer["result"]

    def inspect(self) -> Any:
        return self.call("inspect").ok()["result"]

    def until(self, *wanted: str) -> Any:
        """Its status, once that is one of these. Fails at once if it ends in another."""
        status = eventually(lambda: (now := self.status())["status"] in wanted + TERMINAL and now,
                            wanted)
        assert status["status"] in wanted, (status, self.lab.errors())
        return status

    def output(self) -> Any:
        return self.until("complete").get("output")

    def failure(self) -> Any:
        return self.until("errored")["error"]["reason"]

    def marks(self, label: str) -> int:
        found = call(self.api, self.lab.kv, "list", prefix=f"{self.id}/{label}/").ok()
        return len(found["result"]["keys"])

    def at_gate(self, times: int = 1) -> "Instance":
        eventually(lambda: self.marks("gate") >= times, "the gate")
        return self

    def open_gate(self) -> "Instance":
        call(self.api, self.lab.kv, "put", b"open", key=self.id).ok()
        return self

    def sql(self, statement: str) -> list[str]:
        """Runs it with {id} and {seq} standing for this instance's."""
        form = "'\\x%s'::bytea" if self.lab.host.database else "x'%s'"
        id = form % self.id.encode().hex()
        seq = f"(SELECT seq FROM workflow_instances WHERE id = {id})"
        return query(self.lab.host, statement.format(id=id, seq=seq))

    def next_in(self) -> float:
        """The seconds from its last change of status to its timer."""
        return int(self.sql("SELECT wake - changed_at FROM timers JOIN workflow_instances"
                            " ON name = id WHERE id = {id}")[0]) / 1000

    def age(self, seconds: float, wake: bool = True) -> "Instance":
        """Moves all its times into the past. It must be at rest."""
        by = int(seconds * 1000)
        self.sql(f"UPDATE workflow_instances SET created_at = created_at - {by},"
                 f" changed_at = changed_at - {by} WHERE id = {{id}}")
        self.sql(f"UPDATE workflow_steps SET due = due - {by} WHERE instance = {{seq}}")
        self.sql(f"UPDATE workflow_events SET accepted_at = accepted_at - {by}"
                 " WHERE instance = {seq}")
        return self.wake(by) if wake else self

    def wake(self, by: int = 10**12) -> "Instance":
        """Brings its timer forward, and has the Host look at its timers."""
        self.sql(f"UPDATE timers SET next = next - {by}, wake = wake - {by} WHERE name = {{id}}")
        call(self.api, self.lab.idle, "create").ok()
        return self
