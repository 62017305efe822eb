"""What Workers print, as the API gives it."""

import os
import signal

import pytest

from lib.apps import App
from lib.sandboxes import logged, refusal, routes, workerds
from lib.waiting import eventually

SECRET = "tops3cret/with+signs"
CODE = routes(
    levels="console.debug('a'); console.log('b', {c: [1]}); console.info('d\\n\"é\\0\\ud800');"
           "console.warn('e'); console.error('f'); Promise.reject(new Error('unhandled'))",
    forge="""console.log('"}\\n{"level":"error","message":"forged"}')""",
    secret="""const t = env.TOKEN;
        for (const text of [t, btoa(t), encodeURIComponent(t), {t}]) console.log("<", text, ">");
        for (let cut = 0; cut < 120; cut += 10) console.log("x".repeat(65400 + cut) + t);
        throw new Error(t);""",
    long="console.log('é'.repeat(1e6))",
    flood="for (let i = 0; i < 5000; i++) console.log(i, 'x'.repeat(900))",
    mark="console.log('mark')",
)


@pytest.fixture
def app(api):
    return App(api).deploy(CODE, secrets={"TOKEN": SECRET})


def read(app, after, api=None):
    return (api or app.api).ext("GET", f"/resources/{app.worker['uid']}/logs?after={after}")


def test_secrets_stay_out_of_the_log_of_each_process_in_turn(new_host):
    """The search for them is made as a Version's first process starts, and goes with its last."""
    host = new_host()
    app = App(host.api).deploy(routes(tell="console.log('<', env.LARGE.slice(-21), '>')"),
                               secrets={"LARGE": f"{'ab' * 50000}\n{SECRET}"})
    for count in (1, 2):
        app.fetch("/tell")
        eventually(lambda: [item["message"] for item in app.logs() if item["level"] == "info"]
                   == ["< \n[redacted] >"] * count)
        [pid] = workerds(host)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: sum(item["level"] == "error" for item in app.logs()) == count)


def test_entries_come_in_order_and_only_once(app):
    assert read(app, 0).ok() == {"items": [], "next": 0}
    app.fetch("/levels")
    logged(app, "Unhandled rejection: Error: unhandled")
    page = read(app, 0).ok()
    items = page["items"]
    assert [(item["level"], item["message"][:14]) for item in items[:5]] == [
        ("debug", "a"), ("info", "b { c: [ 1 ] }"), ("info", 'd\n"é\0\ufffd'),
        ("warn", "e"), ("error", "f")]
    assert {item["version"] for item in items} == {app.version["uid"]}
    assert set(items[0]) == {"seq", "time", "level", "version", "message"}
    assert read(app, items[1]["seq"]).ok() == {"items": items[2:], "next": page["next"]}
    assert read(app, page["next"]).ok() == {"items": [], "next": page["next"]}

    app.fetch("/forge")
    logged(app, "forged")
    assert [item["level"] for item in read(app, page["next"]).ok()["items"]] == ["info"]


def test_code_that_cannot_load_logs_only_its_cause(api):
    app = App(api)
    _, message = refusal(app, "export default { fetch( };")
    assert [entry["message"] for entry in app.logs()] == [message]


def test_reading_needs_the_permission_and_a_worker(app, api):
    assert read(app, 0, api.user("read")).status == 200
    assert read(app, 0, api.new_space().user("read")).status == 404
    assert read(app, 0, api.user("use")).status in (403, 404)
    assert read(app, "-1").status == 400
    assert api.ext("GET", f"/resources/{app.version['uid']}/logs").status == 400


def test_secrets_are_taken_out(app, shared_host):
    assert app.fetch("/secret").status == 500
    logged(app, "Uncaught Error: [redacted]")
    messages = [item["message"] for item in app.logs()]
    assert all("[redacted]" in message for message in messages[:4])
    assert SECRET[:6] not in "".join(messages) + shared_host.log


def test_a_long_message_is_cut_and_a_flood_is_bounded(app):
    app.fetch("/long")
    assert logged(app, "é")["message"] == "é" * 8192 + "..."
    # A busy machine may take so long over one flood that no second has too much of it.
    eventually(lambda: app.fetch("/flood").status == 200
               and any("some is left out" in item["message"] for item in app.logs()))
    eventually(lambda: app.fetch("/mark") and app.logs()[-1]["message"] == "mark")
    assert 100_000 < sum(len(item["message"]) for item in app.logs()) <= 512 << 10
