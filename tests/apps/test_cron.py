"""WorkerCronTrigger. A match is brought about by moving its timer."""

import itertools
import os
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from lib.api import ref
from lib.apps import CRON, App
from lib.artifacts import remove
from lib.contract import seconds
from lib.data import query
from lib.host import Host
from lib.queues import Bench, change, metric, now, set_timer, timers
from lib.waiting import eventually

SCRIPTS = {
    "return": "",
    "throw": "throw new Error('on purpose')",
    "wait": "await wait()",
    "afterwards": "ctx.waitUntil(Promise.reject(new Error(`later ${Object.isFrozen(it)}`)))",
}
REFUSED = ["", "* * * * * *", "*  * * * *", " * * * * *", "*\t* * * *", "* * * JAN *", "@daily",
           "1,,2 * * * *", "1, * * * *", "5/10 * * * *", "9-5 * * * *", "*/0 * * * *",
           "*/61 * * * *", "60 * * * *", "* 24 * * *", "* * 0 * *", "* * 32 * *", "* * * 0 *",
           "* * * 13 *", "* * * * 7"]
# With the minutes and hours of a day's first match, and the days that have one.
MATCHES = {
    "59 23 31 12 *": (59, 23, lambda day: (day.month, day.day) == (12, 31)),
    "7-9 5,3 1 */6 *": (7, 3, lambda day: day.day == 1 and day.month in (1, 7)),
    "*/60 20-23/2 */10 2-12/5 *":
        (0, 20, lambda day: day.day % 10 == 1 and day.month in (2, 7, 12)),
    "0 0 * * 0": (0, 0, lambda day: day.isoweekday() == 7),
    "0 0 13 * *": (0, 0, lambda day: day.day == 13),
    "0 0 31 2 5": (0, 0, lambda day: day.month == 2 and day.isoweekday() == 5),
    "0 0 1 2 6": (0, 0, lambda day: day.month == 2 and (day.day == 1 or day.isoweekday() == 6)),
}
distinct = itertools.count()


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with closing(Host(tmp_path_factory.mktemp("host"), env={"TZ": "JST-9"})) as host:
        yield Bench(host.start(), SCRIPTS)


def match(bench, trigger, ago=0):
    """Makes it due, and returns the time of that match."""
    when = now() // 1000 * 1000 - ago - next(distinct)
    set_timer(bench.host, "cron", trigger["uid"], trigger["spec"]["cron"], when)
    bench.poke()
    return when


def until_idle(bench, trigger):
    eventually(lambda: timers(bench.host, trigger["uid"]) == [])


def test_the_spec_and_what_it_shows(bench):
    api, worker = bench.api, ref(bench.app.worker)
    for cron, cause in [("61 * * * *", "minute"), ("* * * * MON", "MON"), ("* * * *", "five"),
                        ("* * * * é", "day of week"), (",".join("1" * 29) + " * * * *", "64"),
                        (5, "string")]:
        api.create(CRON, {"worker": worker, "cron": cron}).refused("invalid_spec", "/cron", cause)
    trigger = bench.trigger("return")
    assert (trigger["observed"], trigger["output"]) == (
        {"cron": "0 0 31 2 *", "timezone": "UTC", "scheduleReady": True}, {})
    change(api, trigger, worker=ref(App(api).worker)).refused("invalid_spec", "/worker")

    for cron, day in [("30 4 1 1 *", "01-01"), ("30 4 29 2 *", "02-29")]:
        api.wait(change(api, trigger, cron=cron))
        observed = api.get(trigger["uid"])["observed"]
        assert observed["cron"] == cron and observed["nextMatchAt"][5:] == f"{day}T04:30:00.000Z"
        assert timers(bench.host, trigger["uid"], "wake") == [
            str(int(seconds(observed["nextMatchAt"])) * 1000)]
    remove(api, api.get(trigger["uid"]))
    assert timers(bench.host, trigger["uid"]) == []


def test_the_grammar_in_utc(bench):
    spec = {"worker": ref(App(bench.api).worker)}
    for cron in REFUSED:
        bench.api.create(CRON, {**spec, "cron": cron}).refused("invalid_spec", "/cron")
    for cron, (minute, hour, matches) in MATCHES.items():
        today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
        trigger = bench.api.make(CRON, {**spec, "cron": cron})
        due = datetime.fromtimestamp(seconds(trigger["observed"]["nextMatchAt"]), timezone.utc)
        between = [today + timedelta(days) for days in range(2, (due - today).days)]
        assert matches(due) and not any(map(matches, between)), cron
        assert (due.minute, due.hour) == (minute, hour) or due - today < timedelta(2), cron
        remove(bench.api, trigger)


def test_a_read_fires_nothing_and_a_delete_leaves_other_schedules(bench):
    kept, deleted = [bench.api.make(CRON, {"worker": ref(bench.app.worker), "cron": "0 0 29 2 *"})
                     for _ in range(2)]
    remove(bench.api, deleted)
    assert bench.api.get(kept["uid"]) == kept and timers(bench.host, kept["uid"]) == ["cron"]


def test_a_match_calls_the_handler_once_and_sets_the_next(bench):
    before = metric(bench.host, "cron_matches_total", "succeeded")
    trigger = bench.api.make(CRON, {"worker": ref(bench.app.worker), "cron": "0 0 29 2 *"})
    when = match(bench, trigger)
    eventually(lambda: metric(bench.host, "cron_matches_total", "succeeded") == before + 1)
    assert bench.notes(when) == [{"cron": "0 0 29 2 *", "scheduledTime": when, "tag": "first"}]
    after = bench.api.get(trigger["uid"])
    assert after["observed"] == trigger["observed"] and after["generation"] == 1
    eventually(lambda: timers(bench.host, trigger["uid"], "wake") == [
        str(int(seconds(after["observed"]["nextMatchAt"])) * 1000)])


def test_an_update_that_changes_nothing_loses_no_match(bench):
    trigger = bench.trigger("return")
    set_timer(bench.host, "cron", trigger["uid"], trigger["spec"]["cron"], now() + 3600_000)
    bench.api.wait(change(bench.api, trigger))
    assert timers(bench.host, trigger["uid"]) == ["cron"]


def test_after_an_update_only_the_new_expression_fires(bench):
    old, new = "0 0 29 2 *", "0 1 29 2 *"
    trigger = bench.api.make(CRON, {"worker": ref(bench.app.worker), "cron": old})
    assert bench.notes(match(bench, trigger), 1)[0]["cron"] == old
    eventually(lambda: timers(bench.host, trigger["uid"]) == ["cron"])
    skipped = metric(bench.host, "cron_matches_total", "skipped")
    bench.api.wait(change(bench.api, trigger, cron=new))
    when = now() // 1000 * 1000 - next(distinct)
    query(bench.host, f"UPDATE timers SET next = {when}, wake = {when}"
                      f" WHERE owner = '{trigger['uid']}'")
    bench.poke()
    bench.notes(when, 1)
    eventually(lambda: "cron-run" not in timers(bench.host, trigger["uid"]))
    assert [event["cron"] for event in bench.notes(when)] == [new]
    assert metric(bench.host, "cron_matches_total", "skipped") == skipped


def test_a_failure_is_logged_and_not_retried(bench):
    trigger, other = bench.trigger("throw"), bench.trigger("afterwards")
    times = match(bench, trigger), match(bench, other)
    until_idle(bench, trigger)
    until_idle(bench, other)
    assert [len(bench.notes(when)) for when in times] == [1, 1]
    for text in ("on purpose", "failed: the handler did not return", "later true"):
        bench.logged(text)
    assert metric(bench.host, "cron_matches_total", "failed") == 1


def test_a_match_whose_minute_has_passed_is_skipped(bench):
    trigger = bench.trigger("return")
    when = match(bench, trigger, ago=60_000)
    bench.logged("the Host was not running in that minute")
    until_idle(bench, trigger)
    assert bench.notes(when) == []


def test_a_match_is_skipped_while_the_last_runs_or_nothing_is_deployed(bench):
    trigger = bench.trigger("wait")
    first = match(bench, trigger)
    bench.notes(first, 1)
    second = match(bench, trigger)
    bench.logged("the run before has not ended")
    bench.open(first)
    until_idle(bench, trigger)
    assert bench.notes(second) == []

    bare = bench.api.make(CRON, {"worker": ref(App(bench.api).worker), "cron": "0 0 31 2 *"})
    match(bench, bare)
    until_idle(bench, bare)


def test_a_recorded_match_outlives_a_crash_an_update_and_a_delete(bench):
    changed, deleted, ended = [bench.trigger(name) for name in ("wait", "wait", "return")]
    times = [match(bench, trigger) for trigger in (changed, deleted, ended)]
    events = [bench.notes(when, 1) for when in times]
    bench.api.wait(change(bench.api, changed, cron=bench.cron("throw")))
    remove(bench.api, deleted)
    until_idle(bench, ended)
    bench.host.restart(kill=True)
    for trigger, when, event in zip((changed, deleted), times, events):
        assert bench.notes(when, 1) == event
        bench.open(when)
        until_idle(bench, trigger)
    assert bench.notes(times[2]) == []


def test_one_owners_backlog_holds_up_no_other(bench):
    """A trigger has one run at a time. Here seven more wait, all due before the other trigger's."""
    greedy, modest = bench.trigger("wait"), bench.trigger("return")
    for number in range(8):
        set_timer(bench.host, "cron-run", greedy["uid"],
                  f"{bench.app.worker['uid']} {bench.cron('wait')} {number}", 1)
    bench.notes(match(bench, modest), 1)
    assert len(bench.notes(1, 1)) == 1
    bench.open(1)
    until_idle(bench, greedy)
    assert len(bench.notes(1)) == 8


@pytest.mark.skipif("TAKO_REAL_MINUTE" not in os.environ, reason="it waits for up to a minute")
def test_a_real_minute(bench):
    trigger = bench.api.make(CRON, {"worker": ref(bench.app.worker), "cron": "0,* * * * *"})
    due = seconds(trigger["observed"]["nextMatchAt"])
    time.sleep(max(0, due - time.time()))
    assert bench.notes(int(due) * 1000, 1)[0]["cron"] == "0,* * * * *"
    assert seconds(bench.api.get(trigger["uid"])["observed"]["nextMatchAt"]) == due + 60
