"""An Actor's alarm."""

import time
from contextlib import closing

import pytest

from lib.actors import Stage, table
from lib.api import unique
from lib.data import query
from lib.host import Host
from lib.queues import now, timers
from lib.waiting import eventually

FAR = 4 * 10**12
ALARMS = {
    "alarm.get()": None,
    "alarm.clear()": None,
    "alarm.set(2 ** 53 - 1).then(alarm.get)": 2**53 - 1,
    "alarm.set(0).then(() => sleep(50)).then(alarm.get)": 0,
    **{f"alarm.set({bad})": "TypeError" for bad in ("", "-1", "1.5", "'1'", "NaN", "2 ** 53")},
    "alarm.clear().then(alarm.get)": None,
}
PLAYS = table("alarms", "alarm", ALARMS) + """
hooks.alarm = async ({ alarm, storage, env }) => {
  const { rows: [{ plan, at, n }] } = await storage.execute("UPDATE a SET n = n + 1 RETURNING *");
  const [kind] = plan.split("-");
  note(plan, Date.now() >= at ? await alarm.get() : "early");
  if (kind === "fails" && env.VERSION === 1) throw new Error("on purpose");
  if (n > 1) return;
  if (kind === "again") await alarm.set(0);
  if (kind === "clears") await alarm.clear();
  if (kind === "sets") await alarm.set(4e12);
  if (kind === "clears" || kind === "sets") throw new Error("on purpose");
};
acts.plan = async ({ storage, alarm, argument }) => {
  const [kind] = argument.split("-"), at = Date.now() + (kind === "later" ? 700 : 0);
  await storage.execute("CREATE TABLE a AS SELECT ? AS plan, ? AS at, 0 AS n", [argument, at]);
  await alarm.set(0);
  await (kind === "cleared" ? alarm.clear() : alarm.set(at));
};
acts.clear = ({ alarm }) => alarm.clear();
acts.rung = async ({ storage }) => (await storage.query("SELECT n FROM a")).rows[0].n;
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """It evicts an Actor long before a `later` alarm."""
    with closing(Host(tmp_path_factory.mktemp("host"), {"actors": {"idleSeconds": 0.1}})) as host:
        yield host.start()


def test_the_next_alarm_is_apart_from_the_one_that_is_delivered(host):
    stage = Stage(host.api, PLAYS)
    assert stage.act("a", "alarms") == ALARMS
    seen = {"once": [None], "later": [None], "cleared": [], "again": [None, None],
            "clears": [None, None], "sets": [None, FAR]}
    names = {kind: f"{kind}-{unique()}" for kind in seen}
    for name in names.values():
        stage.act(name, "plan", name)
    stage.notes(names["sets"], 2)
    stage.act(names["sets"], "clear")
    eventually(lambda: stage.observed()["pendingAlarmCount"] == 0)
    assert {kind: stage.notes(name) for kind, name in names.items()} == seen


def test_an_alarm_waits_for_a_deployment(host):
    stage = Stage(host.api, PLAYS)
    stage.act("a", "plan", "later")
    due = now() + 700
    stage.undeploy()
    time.sleep(max(0, due + 100 - now()) / 1000)
    stage.redeploy()
    eventually(lambda: stage.observed()["pendingAlarmCount"] == 0)
    assert stage.act("a", "rung") == 1


def test_a_deployment_cuts_the_pause_of_a_failing_alarm_short(host):
    stage = Stage(host.api, PLAYS)
    uid = stage.namespace["uid"]

    def pause_for_long():
        query(host, f"UPDATE timers SET attempts = 20, wake = {FAR} WHERE owner = '{uid}'"
                    " AND kind = 'begun alarm' AND wake > 0 AND owed > 0")
        return timers(host, uid, "wake") == [str(FAR)]

    stage.act("a", "plan", "fails")
    eventually(pause_for_long)
    stage.redeploy()
    eventually(lambda: timers(host, uid) == [])
