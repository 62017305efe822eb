"""However an apply is cut short, running it again ends with exactly what the manifest says."""

import random
import shutil
import time

import pytest

from lib.api import ref, unique
from lib.cli import Tako
from lib.contract import EXTENSION
from lib.host import SANITIZER_REPORT
from lib.manifests import by_name, column, entry, greeting, killed_at_change, vault, widget, write
from lib.proxy import bad_gateway, drop_answer, drop_request, is_change
from lib.waiting import PATIENCE, eventually, together


def linked(text):
    """200 documents: entries, greetings on them, and Widgets four deep, in no helpful order."""
    documents = [*(entry(f"e{i}", text) for i in range(94)),
                 *(greeting(f"g{i}", f"e{i}", prefix=text) for i in range(94)),
                 *(widget(f"w{i}", *[f"w{i - 3}"] * (i >= 3), value=text) for i in range(12))]
    random.Random(1).shuffle(documents)
    return documents


def operations(api):
    return api.items(EXTENSION + "/operations", space=api.space)


def check_exactly(api, text, generation):
    found = by_name(api)
    assert sorted(found) == sorted(document["name"] for document in linked(text))
    assert {(r["phase"], r["generation"]) for r in found.values()} == {("idle", generation)}
    assert len(operations(api)) == 200 * generation
    for i in range(94):
        assert found[f"g{i}"]["spec"]["source"] == ref(found[f"e{i}"])
        assert found[f"g{i}"]["output"]["text"] == text + text


def kill_at_random(tako, api, line, chance, with_journal):
    """Kills runs, each a random way into what is left, until one ends by itself. Counts them."""
    goal, kills = len(operations(api)) + 200, 0
    while True:
        mark = len(operations(api)) + chance.randint(1, 60)
        with tako.start(*line) as process:
            eventually(lambda: process.poll() is not None or len(operations(api)) >= min(mark, goal)
                       and kills < 8)
            time.sleep(chance.random() / 100)
            process.kill()
            said = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode in (0, -9) and not SANITIZER_REPORT.search(said), said
        if process.returncode == 0:
            return kills
        kills += 1
        if not with_journal:
            shutil.rmtree(tako.journal.parent, ignore_errors=True)


def flaky(chance):
    faults = [drop_request, drop_answer, bad_gateway]

    def rule(request, forward):
        if chance.random() < 0.1:
            return chance.choice(faults)(request, forward)
        return forward(request)
    return rule


@pytest.mark.parametrize("network", ["sound", "flaky"])
@pytest.mark.parametrize("with_journal", [True, False], ids=["journal", "no-journal"])
def test_200_linked_resources(host, new_proxy, tmp_path, with_journal, network):
    chance, server, api = random.Random(f"{with_journal}{network}"), host, host.api
    if network == "flaky":
        server = new_proxy(host)
        server.use(flaky(random.Random(2)))
    tako = Tako(tmp_path / "home", server)
    kills = 0
    for generation, text in enumerate(["one", "two"], 1):
        file = write(tako, *linked(text))
        kills += kill_at_random(tako, api, ["apply", *file], chance, with_journal)
        check_exactly(api, text, generation)
    assert kills > 0 and tako.journal_text() == ""

    if with_journal:
        plan = tako.json("plan", *write(tako, entry("e0", "two")), "--prune", status=2)
        assert plan["summary"]["delete"] == 199
    kill_at_random(tako, api, ["destroy", *write(tako, *linked("two")), "--yes"], chance,
                   with_journal)
    assert api.resources() == [] and len(operations(api)) == 600


@pytest.mark.parametrize("form", [entry, lambda name, value: widget(name, value=value)],
                         ids=["at-once", "dispatched"])
def test_a_killed_runs_request_lands_late(proxied, proxy, api, form):
    name = unique()
    for line, value, generations in [("apply", "one", [1]), ("apply", "two", [2]),
                                     ("destroy", "two", [])]:
        args = line, *write(proxied, form(name, value)), "--yes"
        with killed_at_change(proxied, proxy, *args) as deliver:
            shutil.rmtree(proxied.journal)

            def just_before(request, forward):
                assert deliver().status < 300
                answer = forward(request)
                assert answer.status in (409, 410)
                return answer

            proxy.use(just_before, is_change, times=1)
            proxied.run(*args)
        assert [found["generation"] for found in api.resources()] == generations
        assert set(by_name(api, "phase").values()) <= {"idle"}


@pytest.mark.parametrize("arrives", [False, True])
def test_a_killed_create_with_a_secret_happens_once(proxied, proxy, api, shared_target, arrives):
    file, env = write(proxied, vault(name := unique())), {"PASSWORD": "secret"}
    with killed_at_change(proxied, proxy, "apply", *file, env=env) as deliver:
        if arrives:
            deliver()
    assert "Took over 1 change" in proxied.run("apply", *file, env=env).stderr
    assert len({request.key for request in proxy.changes}) == 1
    assert [call["privateInputs"] for call in shared_target.calls(name, "apply")] == [
        {"password": "secret"}]
    assert proxied.journal_text() == ""


def test_runs_side_by_side_need_no_lock(host, tmp_path):
    tako = Tako(tmp_path / "home", host)
    file = write(tako, *linked("one"))
    results = together(*[lambda: tako.json("apply", *file)] * 3)
    check_exactly(host.api, "one", 1)
    assert sum(list(column(result).values()).count("create") for result in results) == 200
    plan = tako.json("plan", *write(tako, entry("e0", "one")), "--prune", status=2)
    assert plan["summary"]["delete"] == 199
