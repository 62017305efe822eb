"""What libtako makes of lost, repeated and wrong answers."""

import threading
import time

import pytest

from lib.api import ENTRY, unique
from lib.cli import Tako
from lib.proxy import (DISCOVERY, Answer, answer_with, bad_gateway, drop_answer, drop_request,
                       is_change, page, problem, rewrite)
from lib.target import WIDGET
from lib.waiting import PATIENCE, eventually

CREATE = ("create", ENTRY, "e", "--spec", "{key: k, value: v}")


def is_discovery(request):
    return request.path == DISCOVERY


def is_list(request):
    return request.method == "GET" and request.path.endswith("/resources")


def garble(request, forward):
    answer = forward(request)
    return Answer(200, answer.headers, answer.body[:20])


@pytest.mark.parametrize("fault", [
    drop_request, drop_answer, bad_gateway, answer_with(problem(500, "internal_error")),
    answer_with(problem(503, "temporarily_unavailable")), answer_with(page(429))])
def test_a_change_is_retried_under_one_key(proxied, proxy, api, fault):
    for action, line in enumerate([CREATE, ("update", "e", "--set", "value=w"), ("delete", "e")]):
        proxy.requests.clear()
        proxy.use(fault, is_change, times=2)
        assert proxied.json(*line)["generation"] == action + 1
        assert len(proxy.changes) == 3 and len({(r.key, r.body) for r in proxy.changes}) == 1
    assert api.resources() == [] and proxied.journal_text() == ""


def test_reads_are_retried(proxied, proxy, api):
    api.entry()
    proxy.use(drop_answer, is_discovery, times=1)
    proxy.use(bad_gateway, is_list, times=2)
    assert len(proxied.json("list")) == 1


def test_retry_after_is_honoured(proxied, proxy):
    times = []
    proxy.use(lambda r, forward: times.append(time.monotonic()) or forward(r), is_change)
    proxy.use(answer_with(problem(429, "rate_limited", {"retry-after": "1"})), is_change, times=1)
    proxied.run(*CREATE)
    assert len(times) == 2 and times[1] - times[0] >= 0.99


def test_a_long_retry_after_is_a_plain_refusal(proxied, proxy):
    proxy.use(answer_with(problem(429, "rate_limited", {"retry-after": "3600"})), is_change)
    assert "rate_limited" in proxied.error(*CREATE)
    assert len(proxy.changes) == 1 and proxied.journal_text() == ""


@pytest.mark.parametrize("faults, status", [
    ([answer_with(problem(403, "forbidden"))], 1),
    ([answer_with(page(403))], 3),
    ([garble], 3),
    ([rewrite(lambda operation: operation.pop("id"))], 3),
    ([rewrite(lambda operation: operation.update(action="delete"))], 3),
    ([drop_answer, answer_with(problem(401, "unauthenticated"))], 3),
    ([drop_answer, answer_with(problem(403, "forbidden"))], 3),
    ([drop_request, answer_with(problem(409, "name_conflict"))], 1),
])
def test_refused_is_not_uncertain(proxied, proxy, faults, status):
    for fault in faults:
        proxy.use(fault, lambda r, n=faults.index(fault): r.key and len(proxy.changes) == n + 1)
    said = proxied.error(*CREATE, status=status)
    assert ("may have accepted" in said) == (status == 3)
    assert len(proxied.json("resume", "--list")) == (status == 3)


@pytest.mark.parametrize("change", [{"status": "done"}, {"status": None}, {"effect": "unknown"}])
def test_an_unknown_status_is_no_success(proxied, proxy, change):
    proxy.use(rewrite(lambda operation: operation.update(change)), is_change)
    assert "not one we know" in proxied.error(*CREATE, status=3)


def test_unknown_fields_are_skipped(proxied, proxy):
    proxy.use(rewrite(lambda document: document.update(later={"x": 1})))
    assert proxied.json(*CREATE)["phase"] == "idle"


def test_a_timeout_ends_a_poll_that_gets_no_answer(proxied, proxy, shared_target):
    name, thaw = shared_target.script(unique(), apply=["pause-before"]), threading.Event()
    proxy.use(lambda request, forward: thaw.wait() and None, lambda r: "/operations/" in r.path)
    said = proxied.error("create", WIDGET, name, "--timeout", "50ms", status=3)
    thaw.set()
    shared_target.release(name)
    assert "stopped waiting for the Operation" in said
    assert len([request for request in proxy.requests if "/operations/" in request.path]) == 1


def test_nothing_is_replayed_after_the_window(proxied, proxy):
    times = []
    proxy.use(rewrite(lambda d: d["limits"].update(replayWindowSeconds=2)), is_discovery)
    proxy.use(lambda request, forward: times.append(time.monotonic()), is_change)
    proxied.error(*CREATE, "--timeout", "1h", status=3)
    assert times
    time.sleep(max(0, times[0] + 2 - time.monotonic()))
    sent = len(times)
    proxied.run("resume", status=None)
    assert len(times) == sent and proxied.journal_text() == ""


def test_making_a_token_is_never_repeated(proxied, proxy, api):
    name = api.user("read").principal
    proxy.use(drop_answer, lambda request: request.method == "POST")
    proxied.error("admin", "tokens", "create", name, status=3)
    assert len(proxied.json("admin", "tokens", "list", name)) == 2


@pytest.mark.parametrize("edit, said", [
    (lambda d: d.update(api="forms.takoform.com/v3"), "/api"),
    (lambda d: d.update(baseUrl=d["baseUrl"] + "/"), "trailing slash"),
    (lambda d: d.update(baseUrl=d["baseUrl"] + "?a"), "query"),
    (lambda d: d.update(baseUrl=d["baseUrl"].replace("https", "http")), "https"),
    (lambda d: d.update(baseUrl=d["baseUrl"].replace("//", "//me@")), "userinfo"),
    (lambda d: d.update(baseUrl=d["baseUrl"].replace("localhost", "127.0.0.1")), "origin"),
    (lambda d: d.update(baseUrl="/apis"), "absolute"),
    (lambda d: d.update(documentation="docs"), "/documentation"),
    (lambda d: d["authentication"].update(schemes=[]), "/schemes"),
    (lambda d: d["capabilities"].pop("previews"), "/capabilities/previews"),
    (lambda d: d["limits"].update(maxPageSize=0), "/limits/maxPageSize"),
    (lambda d: d["limits"].update(replayWindowSeconds=1.5), "/limits/replayWindowSeconds"),
])
def test_invalid_discovery_stops_the_client(proxied, proxy, edit, said):
    proxy.use(rewrite(edit), is_discovery)
    assert said in proxied.error("list")
    assert [(r.path, "authorization" in r.headers) for r in proxy.requests] == [(DISCOVERY, False)]


def test_nothing_leads_to_another_origin(proxied, proxy, new_proxy, shared_host, tmp_path):
    def relocate(request, forward):
        answer = forward(request)
        answer.headers["location"] = answer.headers["location"].replace(proxy.origin, other.origin)
        return answer

    other = new_proxy(shared_host)
    (tmp_path / "both.pem").write_text(proxy.ca.read_text() + other.ca.read_text())
    proxied.env["TAKO_CA"] = str(tmp_path / "both.pem")
    proxy.use(relocate, is_change)
    assert proxied.json("create", WIDGET, unique())["phase"] == "idle"
    proxy.use(lambda r, _: Answer(307, {"location": other.origin + r.target}), is_list)
    assert "redirect" in proxied.error("list")
    proxy.use(rewrite(lambda d: d.update(baseUrl=other.origin + other.base_path)), is_discovery)
    assert "origin" in proxied.error("list")
    assert other.requests == []


def test_lists_survive_an_expired_cursor_and_refuse_nonsense(new_host, new_proxy, tmp_path):
    proxy = new_proxy(new_host({"limits": {"maxPageSize": 2}}))
    tako = Tako(tmp_path / "home", proxy)
    names = [proxy.host.api.entry(name=name)["name"] for name in "abcde"]
    proxy.use(answer_with(problem(409, "cursor_expired")), lambda r: "cursor" in r.query, times=1)
    assert [row["name"] for row in tako.json("list")] == names

    for edit, said in [(lambda p: p["items"].reverse(), "out of order"),
                       (lambda p: p["items"][0].update(space="other"), "ignores its filters"),
                       (lambda p: p.pop("nextCursor"), "nextCursor")]:
        proxy.use(rewrite(edit), is_list, times=1)
        assert said in tako.error("list")
    proxy.use(answer_with(Answer(200, {}, b'{"items": [], "nextCursor": "again"}')), is_list)
    assert "circle" in tako.error("list")


def test_a_wait_outlasts_a_restart_and_a_dead_host_is_reported_at_once(host, target, tmp_path):
    tako = Tako(tmp_path / "home", host)
    name = target.script("w", apply=["pause-after"])
    with tako.start("create", WIDGET, name) as process:
        target.wait_paused(name)
        eventually(lambda: '"operation"' in tako.journal_text())
        host.restart(kill=True)
        assert process.wait(PATIENCE) == 0, process.stderr.read()
    assert len(target.effects(name)) == 1
    host.stop()
    assert "is the Host running?" in tako.error("list", "--space", "default")


def test_first_polls_do_not_wait_for_retry_after(proxied, proxy):
    def still_running(request, forward):
        answer = rewrite(lambda op: op.update(status="running", effect="unknown"))(request, forward)
        answer.status = 202 if request.key else 200
        answer.headers["retry-after"] = "3600"
        return answer

    proxy.use(still_running, lambda r: r.key or "/operations/" in r.path, times=4)
    proxied.run(*CREATE)
    assert sum("/operations/" in request.path for request in proxy.requests) == 4
