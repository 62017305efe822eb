"""The processes that run a Host's Workers, and what becomes of a Version's code."""

import http.client
import json
import socket
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .apps import VERSION, App
from .host import Host
from .waiting import eventually


def children(pid: int) -> list[int]:
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        try:
            found += [int(word) for word in (task / "children").read_text().split()]
        except OSError:
            pass  # it has just ended
    return found


def workerds(host: Host) -> set[int]:
    assert host.process
    return {pid for wrapper in children(host.process.pid) for pid in children(wrapper)}


def is_alive(pid: int) -> bool:
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def started_by(host: Host, app: App) -> int:
    """Makes the first request to a Version, and returns the process that this started."""
    before = workerds(host)
    assert app.fetch().status == 200
    [pid] = workerds(host) - before
    return pid


def ask(path: Path, method: str, target: str, headers: Any = None) -> tuple[int, Any]:
    """One request on a socket between the Host and a process."""
    connection = http.client.HTTPConnection("tako.invalid")
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.connect(str(path))
        connection.request(method, target, headers=headers or {})
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read() or unquote(answer.headers["Tako-Result"]))
    finally:
        connection.close()


def refusal(app: App, code: Any, **spec: Any) -> tuple[str, str]:
    """The error's code and message, for a Version that must fail its trial."""
    error = app.api.wait(app.api.create(VERSION, app.spec(code, **spec)), "failed")["error"]
    return error["code"], error["message"]


def logged(app: App, text: str) -> Any:
    """Waits for an entry that has the text."""
    return eventually(lambda: next((e for e in app.logs() if text in e["message"]), None), text)


def routes(prelude: str = "", **handlers: str) -> str:
    """A Worker that runs each body at /NAME, and answers with its result as JSON if need be."""
    table = "".join(f"async {name}(request, env, ctx) {{ {body} }},\n"
                    for name, body in handlers.items())
    return f"""{prelude}
        const routes = {{ "": () => "ok", {table} }};
        export default {{ async fetch(request, env, ctx) {{
          const result = await routes[new URL(request.url).pathname.slice(1)](request, env, ctx);
          return result instanceof Response ? result : Response.json(result ?? null);
        }} }};"""
