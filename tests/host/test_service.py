"""takod as a service: probes, metrics, logs and SIGTERM."""

import os
import re
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from lib.api import ENTRY, unique
from lib.contract import seconds
from lib.target import WIDGET
from lib.waiting import PATIENCE, eventually
from lib.wire import Wire, create_head, entry_body

SAMPLE = re.compile(r'([a-z_]\w*)(\{\w+="[^"\\]*"(?:,\w+="[^"\\]*")*\})? (\S+)')


def metrics(api):
    """Each sample by name and labels. Fails on what is not Prometheus text."""
    response = api.but(token=None).request("GET", "/metrics")
    assert (response.status, response.headers.get_content_type()) == (200, "text/plain")
    *lines, end = response.body.decode().split("\n")
    assert end == ""
    declared, samples = set(), {}
    for line in lines:
        if line.startswith("# TYPE "):
            declared.add(line.split()[2])
        elif not line.startswith("# HELP "):
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert {name, re.sub("_(bucket|sum|count)$", "", name)} & declared, line
            assert name + labels not in samples
            samples[name + labels] = float(value)
    return samples


def traffic(api):
    """Makes requests of many kinds, and returns the tenant's words that were in them."""
    user = api.new_space().user("read", "write")
    entry = user.entry(unique())
    user.create(ENTRY, entry["spec"], name=entry["name"]).refused("name_conflict")
    user.wait(user.create(WIDGET, {}))
    stray = unique()
    user.v2("GET", f"/{stray}").refused("not_found")
    user.v2(stray, "/resources").refused("method_not_allowed")
    return [user.token, user.space, user.principal, stray, entry["uid"], entry["name"],
            entry["lastOperation"], *entry["spec"].values()]


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_need_no_token(api, path):
    assert api.but(token=None).request("GET", path).status == 200


def total(samples, name, *labels):
    return sum(value for sample, value in samples.items()
               if sample.split("{")[0] == name and all(label in sample for label in labels))


def test_metrics_count_work_and_name_no_tenant(host, target):
    words = traffic(host.api)
    host.api.create(WIDGET, {}, name=target.script("n", apply=["pause-before"])).ok()
    target.wait_paused("n")
    samples = metrics(host.api)
    assert [word for word in words if word in str(samples)] == []
    assert total(samples, "tako_http_requests_total", '"4xx"') == 3
    assert total(samples, "tako_http_requests_total") == total(samples,
                                                               "tako_http_request_seconds_count")
    assert total(samples, "tako_operations_unfinished") == 1
    assert total(samples, "tako_operations_unfinished", '"running"') == 1
    assert total(samples, "tako_target_calls_total", '"apply"', '"succeeded"') == 1
    assert total(samples, "tako_store_writable") == 1


def test_the_metrics_of_a_public_host_need_a_token(new_host):
    host = new_host(args=["--origin", "https://tako.example.com"])
    api = host.api.but(origin=f"https://localhost:{host.port}")
    scraper = api.user()
    assert b"\ntako_operations_unfinished" in scraper.request("GET", "/metrics").body
    api.ext("DELETE", f"/principals/{scraper.principal}").ok()
    for stranger in (api.but(token=None), api.but(token="tako_guess"), scraper, scraper):
        answer = stranger.request("GET", "/metrics")
        assert answer.status == 401 and b"tako_" not in answer.body


def test_the_manual_lists_exactly_the_metrics(api):
    served = re.findall(r"^# TYPE (\w+)", api.request("GET", "/metrics").body.decode(), re.M)
    manual = api.request("GET", "/docs/operations").body.decode()
    assert sorted(served) == sorted(set(re.findall(r"\btako_\w+", manual)))


def test_the_log_is_json_without_tokens_or_specs(host, target):
    api, wrong = host.api, unique()
    token, *_, value = traffic(api)
    api.but(token=wrong).ext("GET", "/whoami").refused("unauthenticated")
    api.v2("GET", "/resources", query={"token": api.token, "a\nb": ""}).refused("invalid_request")
    api.wait(api.create(WIDGET, {}, name=target.script("n", apply=["fail-none echo"])), "failed")
    with Wire(api) as wire:
        wire.send(f"GET /\xff HTTP/1.1\r\nAuthorization Bearer {api.token}\r\n\r\n".encode()).rest()
    host.stop()
    lines = host.log_lines()
    assert lines
    for line in lines:
        assert seconds(line["time"]) and line["level"] in ("info", "warn", "error")
        assert line["message"]
    assert [word for word in (api.token, token, wrong, value)
            if word in host.log + host.stdout] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_idle_connections_do_not_delay_the_exit(new_host, number):
    host = new_host({"limits": {"drainSeconds": 3600, "idleSeconds": 3600}})
    host.api.entry()
    with Wire(host.api):
        host.signal(number)
        assert host.wait() == 0


def drain(host):
    assert host.api.request("GET", "/readyz").status == 200
    host.signal(signal.SIGTERM)
    eventually(lambda: host.api.request("GET", "/readyz").status == 503, "the drain to begin")


def test_sigterm_waits_for_a_driver_call_and_starts_no_other(new_host, target):
    host = new_host({"drivers": [target.driver(concurrency=1)]})
    running = host.api.create(WIDGET, {}, name=target.script("running", apply=["pause-before"]))
    target.wait_paused("running")
    queued = host.api.create(WIDGET, {}, name="queued")
    drain(host)
    assert host.api.request("GET", "/healthz").status == 200
    host.api.create(WIDGET, {}, name="late").refused("temporarily_unavailable")
    target.release("running")
    assert host.wait() == 0
    assert target.calls("queued") == []
    api = host.start().api
    assert api.operation(running.ok()["id"])["status"] == "succeeded"
    api.wait(queued)
    assert api.resources(name="late") == []
    assert target.calls("running", "reconcile") == target.calls("queued", "reconcile") == []


def test_sigterm_waits_for_a_request(host):
    api = host.api
    with Wire(api) as wire:
        wire.send(create_head(api, "Content-Length: 300", "Expect: 100-continue"))
        assert wire.response().status == 100
        drain(host)
        op = wire.send(entry_body(api, 300)).response().ok()
        assert host.wait() == 0
    assert host.start().api.operation(op["id"]) == op


def test_the_drain_has_an_end(new_host, target):
    host = new_host({"drivers": [target.driver()], "limits": {"drainSeconds": 1}})
    op = host.api.create(WIDGET, {}, name=target.script("n", apply=["pause-after"]))
    target.wait_paused("n")
    with Wire(host.api) as wire:
        wire.send(create_head(host.api, "Content-Length: 300"))
        host.stop()
    eventually(lambda: not target.paused("n"), "the call to be killed")
    host.start().api.wait(op)
    assert len(target.effects("n")) == 1


def test_systemd_hears_of_the_start_and_how_long_a_stop_may_take(new_host):
    name = unique()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(PATIENCE)
        host = new_host({"limits": {"drainSeconds": 500}}, env={"NOTIFY_SOCKET": f"@{name}"})
        assert systemd.recv(100) == b"READY=1"
        host.stop()
        assert systemd.recv(100) == b"STOPPING=1\nEXTEND_TIMEOUT_USEC=590000000"


def children(pid):
    """Each one's name, also if it has ended and nobody has reaped it."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text(errors="replace").partition("(")[2].rpartition(")")
            if int(rest.split()[1]) == pid:
                found[int(path.parent.name)] = name
    return found


def test_as_process_1_it_reaps_orphans_and_passes_signals_on(new_host, target, tmp_path):
    driver, mark = target.driver(), tmp_path / "orphaned"
    driver["command"][:0] = ["sh", "-c", '(: >"$0" &); exec "$@"', str(mark)]
    host = new_host({"drivers": [driver]}, start=False)
    host.launcher = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc",
                     "--as-pid-1", "--die-with-parent"]
    for number, status in (signal.SIGTERM, 0), (signal.SIGUSR1, 128 + signal.SIGUSR1):
        api = host.start().api
        eventually(mark.exists, "an orphan")
        api.entry()
        [first] = children(host.process.pid)
        eventually(lambda: list(children(first).values()) == ["takod"], "only the Host to be left")
        os.kill(first, number)
        assert host.wait() == status
        mark.unlink()
