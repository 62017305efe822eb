"""Applications through the gateway, beside nginx for files and Miniflare for code."""

import contextlib
import json
import os
import random
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import urlsplit

import load
import peers
import takod
from server import ROOT, WORK, Client, Void, empty, output, process, wait_until
from table import Figure, Measure, Row

APP, PEER = ROOT / "bench/app", ROOT / "bench/miniflare"
FILES = {"600.txt": 600, "102400.txt": 102400}
KEYS = 1000
CONNECTIONS = 32
IDLE_APPS = 200
# What a reading work needs to have been done first, once for each key.
FILLERS = {"kv-get": "kv-put", "sql-select": "sql-insert", "object-get": "object-put"}

Server = Callable[[], AbstractContextManager[Client]]


def install_miniflare() -> str:
    """Returns its version."""
    subprocess.run([ROOT / "scripts/install-node-tools", PEER], check=True)
    package = json.loads((PEER / "package.json").read_text())
    return f"Miniflare {package['dependencies']['miniflare']}"


def _write_files(folder: Path) -> Path:
    for name, size in FILES.items():
        (folder / name).write_text(secrets.token_hex(size // 2))
    return folder


def deploy(host: takod.Host, folder: Path) -> Client:
    environment = {"PATH": os.defpath, "HOME": str(host.data.parent), "TAKO_HOST": host.origin,
                   "TAKO_CA": str(host.ca), "TAKO_TOKEN": host.token}
    done = subprocess.run([takod.BIN / "tako", "deploy", folder, "-o", "json"], env=environment,
                          capture_output=True, text=True)
    if done.returncode != 0:
        raise Void(f"tako deploy exited with {done.returncode}: {done.stderr}")
    url = urlsplit(json.loads(done.stdout)["url"])
    return Client(url.port or 443, host.ca, "", url.hostname or "")


@contextlib.contextmanager
def _scratch_host() -> Iterator[tuple[takod.Host, Path]]:
    """With a copy of the app."""
    scratch = empty(WORK / "scratch")
    shutil.copytree(APP, scratch / "app")
    _write_files(empty(scratch / "app/public"))
    with takod.host(scratch / "data") as host:
        yield host, scratch / "app"


@contextlib.contextmanager
def tako() -> Iterator[Client]:
    with _scratch_host() as (host, app):
        yield deploy(host, app)


@contextlib.contextmanager
def miniflare() -> Iterator[Client]:
    command: list[str | Path] = [shutil.which("node") or "node", PEER / "serve.mjs",
                                 PEER / "worker.js", APP / "migrations/0001_notes.sql"]
    with process(command, cwd=empty(WORK / "scratch"), stdout=subprocess.PIPE) as child:
        assert child.stdout
        if not (port := child.stdout.readline()):
            raise Void(f"Miniflare did not start; see {WORK}/node.log")
        yield Client(int(port), None, "")


def _nginx() -> AbstractContextManager[Client]:
    return peers.nginx(_write_files(empty(WORK / "scratch")))


def _requests(client: Client, work: str) -> list[str]:
    if work in FILES:
        return [client.request("GET", f"/{work}")]
    keys = random.sample(range(1 << 60), 100_000) if work == "kv-put" else \
        random.sample(range(1, KEYS + 1), KEYS)
    return [client.request("GET", f"/{work}/{key}") for key in keys]


def _rates(server: Server, work: str, runs: int, seconds: int) -> Iterator[Figure]:
    with server() as client:
        if work in FILLERS:
            load.send_all(client, [client.request("GET", f"/{FILLERS[work]}/{key}")
                                   for key in range(1, KEYS + 1)], "stored")
        for warm in [False] + [True] * runs:
            run = load.send(client, _requests(client, work), seconds if warm else 1,
                            connections=CONNECTIONS)
            if warm:
                yield Figure(run.rate, "/s", run.p99_ms)


def _redeploys(runs: int) -> Iterator[Figure]:
    with _scratch_host() as (host, app):
        deploy(host, app).text("GET", "/hello")
        for run in range(runs):
            code = (APP / "index.js").read_text().replace('"hello"', f'"hello {run}"')
            (app / "index.js").write_text(code)
            began = time.monotonic()
            if deploy(host, app).text("GET", "/hello") != f"hello {run}":
                raise Void("the old code answered after the deploy")
            yield Figure((time.monotonic() - began) * 1000, " ms")


def _idle_memory() -> Iterator[Figure]:
    """Each has answered a request, and its process has since stopped for idleness."""
    with _scratch_host() as (host, app):
        for number in range(IDLE_APPS):
            settings = (APP / "tako.yaml").read_text().replace("bench", f"app-{number}")
            (app / "tako.yaml").write_text(settings)
            with contextlib.closing(deploy(host, app)) as client:
                client.text("GET", "/sql-insert")
        wait_until(lambda: not output("pgrep", "-P", str(host.pid)), "Workers to stop", 600)
        yield Figure(host.resident_mib("VmRSS"), " MiB")


def rows(runs: int, seconds: int) -> list[Row]:
    def row(name: str, text: str, work: str, target: float, peer: str) -> Row:
        theirs = _nginx if peer == "nginx" else miniflare
        return Row(text, Measure(f"app-{name}", lambda: _rates(tako, work, runs, seconds)), target,
                   Measure(peer, lambda: _rates(theirs, work, runs, seconds), peer))

    return [
        row("asset-600", "static asset, 600 bytes", "600.txt", 0.9, "nginx"),
        row("asset-100k", "static asset, 100 KiB", "102400.txt", 0.9, "nginx"),
        row("hello", "hello-world Worker", "hello", 2, "miniflare"),
        row("kv-get", "KV get, 100 bytes", "kv-get", 3, "miniflare"),
        row("kv-put", "KV put, 100 bytes", "kv-put", 3, "miniflare"),
        row("sql-select", "SQL select by key", "sql-select", 3, "miniflare"),
        row("sql-insert", "SQL insert", "sql-insert", 3, "miniflare"),
        row("object-get", "object get, 4 KiB", "object-get", 3, "miniflare"),
        Row("redeploy, until the new code answers",
            Measure("app-redeploy", lambda: _redeploys(runs)), 500),
        Row(f"{IDLE_APPS} idle apps, resident", Measure("app-idle-memory", _idle_memory), 100),
    ]
