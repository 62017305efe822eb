"""Manifests for tests of plan, apply and destroy."""

import json
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from .api import ENTRY, GREETING, Api
from .cli import Tako
from .proxy import Proxy, is_change
from .target import VAULT, WIDGET
from .waiting import PATIENCE


def named(name: str) -> dict[str, str]:
    return {"resourceName": name}


def entry(name: str, value: str = "v", **fields: Any) -> dict[str, Any]:
    return {"form": ENTRY, "name": name, "spec": {"key": name, "value": value}, **fields}


def greeting(name: str, source: str, **spec: Any) -> dict[str, Any]:
    return {"form": GREETING, "name": name, "spec": {"source": named(source), **spec}}


def widget(name: str, *parts: str, **spec: Any) -> dict[str, Any]:
    if parts:
        spec["parts"] = list(map(named, parts))
    return {"form": WIDGET, "name": name, "spec": spec}


def vault(name: str, **spec: Any) -> dict[str, Any]:
    return {"form": VAULT, "name": name, "spec": spec,
            "privateInputs": {"password": {"env": "PASSWORD"}}}


def write(tako: Tako, *documents: Any, name: str = "m.yaml") -> tuple[str, str]:
    """Puts document N on line 2N, and returns the arguments that name the file."""
    (tako.home / name).write_text("".join(f"---\n{json.dumps(d)}\n" for d in documents))
    return "-f", name


def by_name(api: Api, field: str = "") -> dict[str, Any]:
    """The Space's Resources, or one field of each."""
    return {found["name"]: found[field] if field else found for found in api.resources()}


def column(result: Any, field: str = "action") -> dict[str, Any]:
    """One field of each Resource in the output of -o json."""
    return {item["name"]: item.get(field) for item in result["resources"]}


@contextmanager
def killed_at_change(tako: Tako, proxy: Proxy, *args: str, when: Any = is_change,
                     env: Any = None) -> Iterator[Callable[[], Any]]:
    """Kills the command while the proxy holds a change. Yields a function that delivers it."""
    held, over, pending = threading.Event(), threading.Event(), []

    def hold(request: Any, forward: Any) -> None:
        pending.append(lambda: forward(request))
        held.set()
        over.wait(PATIENCE)

    proxy.use(hold, when, times=1)
    with tako.start(*args, env=env) as process:
        assert held.wait(PATIENCE)
        process.kill()
    try:
        yield pending[0]
    finally:
        over.set()
