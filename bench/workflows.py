"""What sleeping Workflows cost. A hundred are real, and the rest are copies of their rows."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import apps
import takod
from server import WORK, Void, empty, output, wait_until
from table import Figure, Measure, Row

REAL, ALL = 100, 100_000
SECONDS = 40  # so that the Host observes the Workflow meanwhile
SETTINGS = "name: naps\nmain: index.js\nworkflows: {FLOW: Nap}\n"
CODE = """
export class Nap {
  async run(event, step) {
    await step.do("before", () => ({}));
    await step.sleep("nap", 86400);
  }
}
export default {
  fetch: async (request, env) => new Response((await env.FLOW.create({})).id),
};
"""
# In a copy, these columns get these values.
CHANGES = {
    "workflow_instances": {"seq": f"seq + n * {REAL}", "id": "CAST(id || n AS BLOB)"},
    "workflow_steps": {"instance": f"instance + n * {REAL}"},
    "workflow_documents": {"instance": f"instance + n * {REAL}"},
    "timers": {"name": "CAST(name || n AS BLOB)", "next": "next + n", "wake": "wake + n"},
}


def _count(host: takod.Host, status: str) -> int:
    return int(host.text("GET", "/metrics")
               .split(f'tako_workflow_instances{{status="{status}"}} ')[1].split()[0])


def _multiply(store: sqlite3.Connection) -> None:
    for table, changes in CHANGES.items():
        columns = [changes.get(row[1], row[1])
                   for row in store.execute(f"PRAGMA table_info({table})")]
        store.execute("WITH RECURSIVE copies(n) AS"
                      f" (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {ALL // REAL - 1})"
                      f" INSERT INTO {table} SELECT {', '.join(columns)} FROM copies, {table}")
    store.execute(f"UPDATE workflow_counts SET instances = instances * {ALL // REAL}")


def _shorten_last_sleep(store: sqlite3.Connection, seconds: int) -> None:
    due = int((time.time() + seconds) * 1000)
    store.execute(f"UPDATE workflow_steps SET due = {due} WHERE instance = {ALL}")
    store.execute(f"UPDATE timers SET next = {due}, wake = {due}"
                  f" WHERE name = (SELECT id FROM workflow_instances WHERE seq = {ALL})")


def _cpu_ms(host: takod.Host) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{host.pid}/task").glob("*/schedstat")) / 1e6


def _sleeping() -> Iterator[Figure]:
    """Void if a process runs, or if a copy whose sleep ends afterwards does not complete."""
    scratch = empty(WORK / "scratch")
    (empty(scratch / "app") / "index.js").write_text(CODE)
    (scratch / "app/tako.yaml").write_text(SETTINGS)
    with takod.host(scratch / "data") as host:
        with contextlib.closing(apps.deploy(host, scratch / "app")) as client:
            for _ in range(REAL):
                client.text("GET", "/")
        wait_until(lambda: _count(host, "sleeping") == REAL, "the instances to sleep")
    with contextlib.closing(sqlite3.connect(scratch / "data/tako.db")) as store, store:
        _multiply(store)
        _shorten_last_sleep(store, SECONDS + 10)

    with takod.host(scratch / "data") as host:
        time.sleep(2)
        before = _cpu_ms(host)
        time.sleep(SECONDS)
        used = _cpu_ms(host) - before
        if output("pgrep", "-P", str(host.pid)) or _count(host, "sleeping") != ALL:
            raise Void("not every instance was asleep, without a process")
        wait_until(lambda: _count(host, "complete") == 1, "a copy to wake and complete")
        yield Figure(used, " ms")


def rows() -> list[Row]:
    return [Row(f"{ALL:,} sleeping Workflows ({REAL} real, the rest copied rows): no process, and "
                f"CPU time in {SECONDS} s", Measure("app-workflows-asleep", _sleeping), SECONDS)]
