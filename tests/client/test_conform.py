"""`tako conform` against takod, and behind proxies that make other legal choices."""

import json
import os
import re
import signal
import threading
import time
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import pytest

from lib.api import ENTRY, GREETING, unique
from lib.cli import Tako
from lib.conform import (ENTRIES, GREETINGS, VAULTS, WIDGETS, Suite, advertise, documents, edits,
                         header, recode, rules, steered_config)
from lib.host import ROOT
from lib.proxy import DISCOVERY, bad_gateway, drop_answer, is_change, page, problem, rewrite
from lib.target import VAULT
from lib.waiting import PATIENCE


def test_plain_conform_passes_and_says_what_it_could_not_test(tako, api):
    bystander = api.entry()
    lines = tako.run("conform").stdout.splitlines()
    assert re.fullmatch(r"[67]\d passed, 0 failed, 1\d not tested", lines[-1])
    assert any(re.match(r"restart-keeps +not tested +Needs .*--restart", line) for line in lines)
    assert any(re.match(r"private-secrecy +pass ", line) for line in lines)
    assert api.resources() == [bystander]


@pytest.mark.parametrize("ids, untested", [("abc", []), ("", ["offering-changed"])])
def test_takod_passes_every_rule(tmp_path, new_host, ids, untested):
    offerings = [{"id": id, "form": VAULT, "label": id, "description": id} for id in ids]
    host = new_host(steered_config(tmp_path, offerings=offerings))
    suite = Suite(tmp_path, host, host)
    restarts = []

    def restart_when_asked():
        while (tmp_path / "ask").read_text() == "restart\n":
            restarts.append(host.restart(kill=True).process.pid)
            (tmp_path / "done").write_text("\n")

    os.mkfifo(tmp_path / "ask")
    os.mkfifo(tmp_path / "done")
    thread = threading.Thread(target=restart_when_asked, daemon=True)
    thread.start()
    result = suite.run("--restart", "echo noise; echo restart >../ask; cat ../done", "--offering",
                       "c", fixtures=(ENTRIES, GREETINGS, VAULTS))
    (tmp_path / "ask").write_text("end\n")
    thread.join()

    assert (rules(result, "fail"), list(rules(result, "not tested"))) == ({}, untested)
    assert len(set(restarts)) == 4 and suite.names() == []
    if offerings:
        assert "choose an Offering" in suite.run(fixtures=[VAULTS], status=1)["stopped"]


def test_without_a_usable_fixture_nothing_is_made_or_claimed(suite):
    suite.server.use(documents("supported", lambda d: {"supported": False, "operations": []}))
    result = suite.run(fixtures=(), status=1)
    assert result["failed"] == 0 and suite.server.changes == []
    assert "--fixture" in rules(result, "not tested")["create"]
    assert "--fixture" in result["inconclusive"]

    done = suite.tako.run("conform", "--junit", "out.xml", status=1)
    assert done.stdout.splitlines()[-1].startswith("Inconclusive: ")
    assert done.stderr.splitlines()[-1].startswith("error: inconclusive: no rule about Resources")
    assert ElementTree.parse(suite.tako.home / "out.xml").getroot().get("errors") == "1"
    assert suite.run(fixtures=(), only="authentication")["notTested"] == 0


def test_a_chosen_group_that_tests_nothing_is_no_pass(suite):
    assert "--restart" in suite.run(only="restart", status=1)["inconclusive"]


def test_needs_are_made_in_order_and_deleted_in_reverse(suite):
    result = suite.run(fixtures=[WIDGETS], only="references")
    assert {"reference-checked", "dependency-conflict"} <= set(rules(result, "pass"))
    assert list(rules(result, "not tested")) == ["name-across-forms"] and suite.names() == []


def without_capabilities(request, forward):
    if request.path.endswith(("/previews", "/private-inputs")):
        return problem(404, "capability_unavailable")
    if b'"privateInputs"' in request.body:
        return problem(422, "capability_required")
    return advertise(previews=False, privateInputs=False)(request, forward)


def slowly(polls):
    """Each Operation is queued when accepted, and takes some polls to show its real state."""
    seen = {}

    def change(answer, request):
        if "resourceUid" in answer.json and "-busy-" not in (request.key or ""):
            count = seen.setdefault(answer.json["id"], 0 if request.key else polls + 1)
            seen[answer.json["id"]] += request.key is None
            if count <= polls and answer.json["status"] == "succeeded":
                answer.json = {**answer.json, "effect": "unknown" if count else "none",
                               "status": ("queued", "reconciling", "running")[count]}
                if request.key:
                    answer.status, answer.headers["retry-after"] = 202, "1"
    return edits(change)


def test_other_legal_choices_pass(tmp_path, steered_host, new_proxy):
    proxy = new_proxy(steered_host, base_path="/some/other/root", extensions=False)
    proxy.use(without_capabilities)
    proxy.use(recode("gone", 404, "not_found"))
    proxy.use(recode("generation_conflict", 409, "resource_busy"),
              when=lambda request: "-races-" in (request.key or ""))
    proxy.use(documents("uid", lambda d: {"spec": {**d["spec"], "aDefault": 1}}))
    proxy.use(rewrite(lambda document: document.update(unknown={"a": None})))
    proxy.use(header("content-type", lambda value: value + "; charset=utf-8"))
    proxy.use(header("cache-control", lambda value: "private, No-Store"))
    proxy.use(lambda request, forward: problem(409, "cursor_expired"),
              when=lambda request: "cursor" in request.query, times=1)
    suite = Suite(tmp_path, steered_host, proxy)
    result = suite.run(fixtures=())
    assert rules(result, "fail") == {} and suite.names() == []
    assert {"private-capability", "previews-route", "page-walk"} <= set(rules(result, "pass"))
    assert "advertises previews" in rules(result, "not tested")["preview-verdict"]
    assert all(request.path.startswith(("/some/other/root/", DISCOVERY))
               for request in proxy.requests)


def test_a_slow_and_unreliable_host_passes(suite):
    times = []

    def limit(request, forward):
        times.append(time.monotonic())
        return problem(429, "rate_limited", {"retry-after": "1"}) if len(times) == 1 else forward(
            request)

    suite.server.use(limit, when=is_change, times=2)
    suite.server.use(drop_answer, when=lambda request: request.method == "POST", times=2)
    suite.server.use(bad_gateway, when=lambda request: request.method == "PUT", times=2)
    suite.server.use(lambda request, forward: page(503), when=is_change, times=1)
    suite.server.use(slowly(polls=2))
    result = suite.run(only="lifecycle deletion refusals replay copies races loss responses")
    assert rules(result, "fail") == {} and suite.names() == []
    assert "retry-after" in rules(result, "pass") and times[1] - times[0] > 0.99


def test_a_form_without_updates_on_a_host_at_the_root(tmp_path, steered_host, new_proxy):
    suite = Suite(tmp_path, steered_host, new_proxy(steered_host, base_path=""))
    suite.server.use(documents("supported", lambda d: {
        "operations": [each for each in d["operations"] if each != "update"]}))
    fixture = {"form": ENTRY, "spec": {"key": "${unique}", "value": ""}, "update": False}
    result = suite.run("--restart", "true", fixtures=[fixture])
    assert rules(result, "fail") == {} and "can be updated" in rules(result, "not tested")["update"]
    assert "PUT" not in [request.method for request in suite.server.requests]


def test_private_inputs_are_sent_again_when_the_host_asks(suite):
    sent = []

    def replenished(request, forward):
        sent.append(request.json)
        return forward(replace(request, method="GET", body=b"",
                               target=request.path.removesuffix("/private-inputs")))

    suite.server.use(documents("action", lambda d: {} if sent else {
        "status": "waiting_input", "effect": "none",
        "inputRequired": {"names": ["password"], "reason": "expired"}}))
    suite.server.use(replenished, when=lambda request: request.path.endswith("/private-inputs"))
    assert suite.run(fixtures=[VAULTS], only="deletion responses")["failed"] == 0
    assert sent == [{"privateInputs": suite.server.changes[0].json["privateInputs"]}]


def test_a_host_that_goes_away_stops_the_run(suite):
    suite.server.use(lambda request, forward: page(503), when=lambda request: any(
        each.method == "PUT" for each in suite.server.changes))
    result = suite.run("--timeout", "300ms", only="lifecycle", status=1)
    assert "still answers 503" in result["stopped"] and result["failed"] == 0
    assert [each["name"] for each in result["left"]] == suite.names()


def test_someone_elses_uid_in_an_answer_is_left_alone(suite):
    bystander = suite.api.entry()
    suite.server.use(documents("resourceUid", lambda d: {"resourceUid": bystander["uid"]}))
    result = suite.run(only="lifecycle deletion refusals replay envelopes")
    assert list(rules(result, "fail")) == ["read"]
    assert suite.api.resources() == [bystander]


def test_reports_show_neither_secrets_nor_controls_and_junit_is_xml(suite):
    nasty = '<a b="c">&amp; ]]> \x1b[2J\x00\ufffe\uffff é'
    secret = 'a "quoted"\nsecret ${unique}'
    suite.tako.env["PASSWORD"] = secret
    suite.server.use(lambda request, forward: problem(
        400, "invalid_request", detail=[nasty, request.json, request.headers["authorization"]]),
        when=lambda request: request.method == "POST")
    fixture = {**VAULTS, "privateInputs": {"password": {"env": "PASSWORD"}}}
    table = suite.tako.run(*suite.arguments([fixture], "lifecycle responses"), "--junit", "out.xml",
                           status=1).stdout
    assert suite.server.changes[0].json["privateInputs"] == {"password": secret}

    root = ElementTree.parse(suite.tako.home / "out.xml").getroot()
    failures = {case.get("name"): case.find("failure").text for case in root
                if case.find("failure") is not None}
    assert set(failures) == {"create", "problem-shape", "private-secrecy", "credential-secrecy"}
    assert [int(root.get(name)) for name in ("tests", "failures", "skipped")] == [
        len(root), 4, len(root.findall("*/skipped"))]
    for text in table, failures["create"]:
        assert '<a b=\\"c\\">&amp; ]]> \\u001b[2J' in text and '"password":"[secret]"' in text
        assert "quoted" not in text and suite.api.token not in text and "\x1b" not in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_cleans_up(suite, number):
    def interrupt(request, forward):
        forward(request)
        process.send_signal(number)

    suite.server.use(interrupt, when=lambda request: GREETING.encode() in request.body, times=1)
    process = suite.tako.start(*suite.arguments([GREETINGS], "lifecycle"), "-o", "json")
    output, errors = process.communicate(timeout=PATIENCE)
    result = json.loads(output)
    assert process.returncode == 130, errors
    assert (result["stopped"], result["left"]) == ("interrupted", [])
    assert [request.method for request in suite.server.changes] == ["POST"] * 2 + ["DELETE"] * 2
    assert suite.names() == []


def test_what_cannot_be_deleted_is_named(suite):
    suite.server.use(lambda request, forward: problem(403, "forbidden"),
                     when=lambda request: request.method == "DELETE")
    done = suite.tako.run(*suite.arguments([ENTRIES], "lifecycle"), "--junit", "out.xml", status=1)
    [name] = suite.names()
    assert f"Could not clean up {name} in Space {suite.api.space}" in done.stderr
    assert name in ElementTree.parse(suite.tako.home / "out.xml").find("*/error").get("message")


def test_an_operation_that_outlasts_the_timeout_fails_no_rule(suite):
    suite.server.use(edits(lambda answer, request: answer.headers.update({"retry-after": "1"})))
    suite.server.use(edits(lambda answer, request: setattr(answer, "status", 202)),
                     when=lambda request: request.method == "POST")
    suite.server.use(documents("action", lambda d: {"status": "reconciling", "effect": "unknown"}
                               if d["action"] == "create" else {}))
    result = suite.run("--timeout", "200ms", only="lifecycle", status=1)
    assert "still reconciling; --timeout" in result["stopped"]
    assert result["failed"] == 0 and suite.names() == []


def test_mistakes_stop_the_run_and_fail_no_rule(suite):
    def stopped(*words, **options):
        result = suite.run(*words, status=1, **options)
        assert result["failed"] == 0 and suite.names() == []
        return result["stopped"]

    assert "failed with status 7" in stopped("--restart", "exit 7", only="restart")
    assert "does not support" in stopped(fixtures=[{"form": ENTRY + "/2", "spec": {}}])
    assert "--space chooses another" in stopped("--space", suite.other.space)
    assert suite.run("--strict", only="partial deletion", status=1)["notTested"] == 3
    suite.tako.env["TAKO_TOKEN"] = unique()
    assert "does not accept the token" in stopped()
    suite.tako.env["TAKO_CA"] = str(suite.server.host.ca)
    assert "cannot trust" in stopped()
    suite.tako.env["TAKO_TOKEN"] = suite.other.token
    assert "holds the main token" in suite.tako.error("conform")


@pytest.mark.parametrize("content, said", [
    ("# nothing\n", "f.yaml holds no fixture"),
    ("form: https://a.example/b\n", "f.yaml:1: /spec is required"),
    ("form: http://a.example/b\nspec: {}\n", "f.yaml:1: /form must"),
    ("\ufeffform: https://a.example/b\r\nspec: {}\r\nupdtae: {}\r\n", "f.yaml:3: /updtae"),
    ("form: https://a.example/b\nspec: {}\nupdate: {a: {resourceName: c}}\n",
     "f.yaml:3: no Resource before it in `needs` is named c"),
    ("form: https://a.example/b\nspec: {}\nprivateInputs: {a: {env: UNSET_VARIABLE}}\n",
     "f.yaml:3: the private input a: the environment variable UNSET_VARIABLE is not set"),
])
def test_a_bad_fixture_is_refused_with_its_line(tmp_path, content, said):
    tako = Tako(tmp_path / "home")
    (tako.home / "f.yaml").write_text(content)
    assert said in tako.error("conform", "-f", "f.yaml")


def test_the_manual_has_every_rule(tmp_path):
    tako = Tako(tmp_path / "home")
    documented = re.findall(r"^\| `(\w+)` \| (`.*`) \|", (ROOT / "docs/conform.md").read_text()
                            .partition("## Rules")[2], re.MULTILINE)
    assert [(rule["group"], rule["id"]) for rule in tako.json("conform", "--list")] == [
        (group, id) for group, ids in documented for id in re.findall(r"`([\w-]+)`", ids)]
    assert "did you mean `replay`?" in tako.error("conform", "--only", "repaly")
