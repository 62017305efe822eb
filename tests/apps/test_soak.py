"""Steady churn, with slow and half-open clients on both listeners, leaves nothing behind.

One round shows that for descriptors and processes. With TAKO_SOAK_SECONDS, as scripts/soak sets
it, the rounds go on, and memory, threads and the data folder must stay flat too.
"""

import os
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.apps import BUCKET, KV, App, bind
from lib.contract import V2
from lib.laggards import Laggards, Listener
from lib.sql import make_database
from lib.target import VAULT
from lib.waiting import eventually
from lib.wire import Wire, create_head, head

pytestmark = pytest.mark.sqlite

SECONDS = float(os.environ.get("TAKO_SOAK_SECONDS", 0))
ROUND_SECONDS = 2
KEPT_SECONDS = 30  # whatever the Host keeps for a time

CODE = """
export default {
  async fetch(request, env) {
    const key = crypto.randomUUID(), body = await request.text();
    console.log("%s", key);
    await env.KV.put(key, body);
    await env.FILES.put(key, body.repeat(100));
    await env.DB.execute("INSERT INTO t VALUES (?, ?)", [key, body]);
    const stored = await env.KV.get(key);
    await Promise.all([env.KV.delete(key), env.FILES.delete(key),
      env.DB.execute("DELETE FROM t WHERE key = ?", [key])]);
    return new Response(stored);
  },
};
"""


def remove(api, *resources):
    for resource in resources:
        uid = resource["uid"]

        def accepted():  # a laggard keeps its Version at work until the Host drops it
            answer = api.delete(uid, api.get(uid)["generation"])
            return answer.status != 409 and answer.ok()

        api.wait(eventually(accepted, f"{uid} to be free"))


class Churn:
    def __init__(self, api):
        self.api = api
        self.bindings = {
            "kvBindings": bind(KV=api.make(KV, {})),
            "bucketBindings": bind(FILES=api.make(BUCKET, {})),
            "sqliteBindings": bind(DB=make_database(api, "CREATE TABLE t (key TEXT, body TEXT)")),
        }
        self.app = App(api)
        self.redeploy()
        self.changes = self.visits = 0
        large = api.make(ENTRY, {"key": unique(), "value": "x" * 4000})
        site, host = self.app.site, b" HTTP/1.1\r\nHost: %s\r\n" % self.app.site.hostname.encode()
        self.listeners = [
            Listener(int(api.origin.rpartition(":")[2]), self.api_socket,
                     head(api, "GET", f"{V2}/resources/{large['uid']}")[:-2],
                     create_head(api)[:-2]),
            Listener(site.port, site.socket, b"GET /large.txt" + host, b"POST /" + host),
        ]

    def api_socket(self):
        wire = Wire(self.api)
        wire.file.close()
        return wire.socket

    def redeploy(self):
        old = self.app.version
        self.app.deploy(CODE % unique(), files={"large.txt": unique() * 20000}, **self.bindings)
        if old:
            bundles = old["spec"]["bundle"], old["spec"]["assets"]["bundle"]
            remove(self.api, old, *({"uid": bundle["resourceUid"]} for bundle in bundles))

    def change_resources(self, count):
        api = self.api.new_space()
        user = api.user("read", "write", "use")
        for _ in range(count):
            key = unique()
            entry = user.make(ENTRY, {"key": key, "value": "old"})
            user.wait(user.update(entry["uid"], 1, {"key": key, "value": "new" * 500}))
            user.update(entry["uid"], 1, {"key": key, "value": ""}).refused("generation_conflict")
            greeting = user.make(GREETING, {"source": ref(entry), "signed": True},
                                 privateInputs={"signingKey": unique()})
            assert len(user.resources(limit=1)) == 2
            remove(user, greeting, entry)
        remove(user, user.make(VAULT, {}, name="vault", privateInputs={"password": unique()}))
        api.ext("DELETE", f"/principals/{user.principal}").ok()
        api.ext("DELETE", f"/spaces/{api.space}").ok()
        self.changes += 5 * count + 2

    def visit(self, count):
        connection = self.app.site.connection()
        for _ in range(count):
            body = unique().encode() * 10
            connection.request("POST", "/", body)
            assert connection.getresponse().read() == body
        connection.close()
        assert len(self.app.fetch("/large.txt").body) == 640000
        self.visits += count + 1


def family(pid):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in (task / "children").read_text().split():
                    yield child
                    yield from family(child)


def descriptors(pid, *kinds):
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            count += os.readlink(link).startswith(kinds)
    return count


def sockets(pid):
    """Judged only at rest, since how many laggards wait at once follows the pace of the rounds."""
    return descriptors(pid, "socket:", "pipe:")


def measure(host):
    pid, size = host.process.pid, 0
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    for path in host.data.rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return {"memory KiB": int(status["RssAnon"]), "threads": int(status["Threads"]),
            "open files": descriptors(pid, "/", "anon_inode:"),
            "processes": len(list(family(pid))),
            "store KiB": (host.data / "tako.db").stat().st_size >> 10, "folder KiB": size >> 10}


def check_flat(samples):
    """The first sixth is for warming up. No later one may be far above the second."""
    size = len(samples) // 6
    sixths = [samples[i * size:(i + 1) * size] for i in range(6)]
    medians = {name: [statistics.median_high(sample[name] for sample in part) for part in sixths]
               for name in samples[0]}
    for name, values in medians.items():
        print(f"{name:12}", *(f"{value:7}" for value in values))
    for name, values in medians.items():
        assert max(values[2:]) <= values[1] * 1.15 + 2, name


def test_churn_and_laggards_leave_nothing_behind(new_host, target):
    host = new_host({
        "drivers": [target.driver()], "observation": {"intervalSeconds": 3600},
        "limits": {"idleSeconds": 3, "replayWindowSeconds": KEPT_SECONDS},
        "artifacts": {"uploadSeconds": KEPT_SECONDS}, "data": {"graceSeconds": 1},
        "workers": {"idleSeconds": 10 if SECONDS else 2},
    })
    pid = host.process.pid
    at_rest = sockets(pid)
    churn, laggards, samples = Churn(host.api), Laggards(), []
    end = time.monotonic() + SECONDS

    while not samples or time.monotonic() < end:
        due = time.monotonic() + ROUND_SECONDS
        if len(samples) % 10 == 0:
            churn.redeploy()
        churn.change_resources(8 if SECONDS else 1)
        laggards.trickle()
        churn.visit(20 if SECONDS else 1)
        for listener in churn.listeners:
            laggards.visit(listener)
        laggards.trickle()
        laggards.dismiss(but=300)
        samples.append(measure(host))
        (target.folder / "vault/record.json").unlink()
        time.sleep(max(min(due, end) - time.monotonic(), 0))

    def is_at_rest():
        laggards.trickle()
        return sockets(pid) <= at_rest and not list(family(pid))

    eventually(is_at_rest, "the Host to let go of every client and process")
    laggards.dismiss()
    if SECONDS:
        print(f"\n{churn.changes} changes, {churn.visits} visits, {laggards.count} laggards")
        check_flat(samples)
