"""A later run finishes what a killed one began, once, and only as the same caller."""

import random
import signal
import threading

import pytest

from lib.api import ENTRY, unique
from lib.cli import Tako
from lib.proxy import answer_with, is_change, page
from lib.target import VAULT, WIDGET
from lib.waiting import PATIENCE, eventually, together

SECRET = "marker-1f6c0a7e"


def create(name="e"):
    return "create", ENTRY, name, "--spec", f"{{key: {name}, value: v}}"


def interrupt(tako, proxy, *args, arrives=False, number=signal.SIGKILL, env=None):
    """Signals the command while the proxy holds its change. Returns its status and stderr."""
    held, over = threading.Event(), threading.Event()

    def hold(request, forward):
        assert request.key in tako.journal_text()
        if arrives:
            forward(request)
        held.set()
        over.wait(PATIENCE)

    proxy.use(hold, is_change, times=1)
    with tako.start(*args, env=env) as process:
        assert held.wait(PATIENCE)
        process.send_signal(number)
        said = process.communicate(timeout=PATIENCE)[1]
    over.set()
    return process.returncode, said


@pytest.mark.parametrize("arrives", [False, True])
@pytest.mark.parametrize("rerun", [False, True])
def test_a_killed_change_is_finished_once(proxied, proxy, api, arrives, rerun):
    for line, generations in [(create(), [1]), (("update", "e", "--set", "value=w"), [2]),
                              (("delete", "e"), [])]:
        proxy.requests.clear()
        interrupt(proxied, proxy, *line, arrives=arrives)
        proxied.run(*(line if rerun else ["resume"]))
        assert [resource["generation"] for resource in api.resources()] == generations
        assert len({request.key for request in proxy.changes}) == 1
        assert proxied.journal_text() == ""


def test_any_change_finishes_it_and_a_read_does_not(proxied, proxy, api):
    interrupt(proxied, proxy, *create("first"))
    assert proxied.json("list") == []
    assert "An earlier run's create of" in proxied.run(*create("second")).stderr
    assert [resource["name"] for resource in api.resources()] == ["first", "second"]


def test_ctrl_c_says_what_is_uncertain(proxied, proxy, api):
    status, said = interrupt(proxied, proxy, *create(), number=signal.SIGINT)
    assert status == 130 and "may have accepted" in said and "tako resume" in said
    assert [row["status"] for row in proxied.json("resume", "--list")] == ["uncertain"]
    proxied.run("resume", "--forget", "--yes")
    assert proxied.json("resume") == [] and api.resources() == []


@pytest.mark.parametrize("extensions", [True, False])
def test_replay_needs_the_same_caller(new_proxy, shared_host, api, tmp_path, extensions):
    user, stranger = api.user("read", "write"), api.user("read", "write")
    rotated = api.new_token(user.principal)["token"]
    proxy = new_proxy(shared_host, extensions=extensions)
    tako = Tako(tmp_path / "home", proxy, user.token, api.space)
    interrupt(tako, proxy, *create())
    assert user.token not in tako.journal_text()

    assert "another credential" in tako.run("resume", env={"TAKO_TOKEN": stranger.token}).stderr
    assert Tako(tako.home, shared_host, user.token).json("resume") == []
    assert api.resources() == []
    assert len(tako.json("resume", env={"TAKO_TOKEN": rotated})) == extensions
    assert len(tako.json("resume")) == (not extensions)
    assert len(api.resources()) == 1


def test_replay_needs_the_same_store(proxied, proxy, host):
    interrupt(proxied, proxy, *create(), "--space", "default")
    proxy.host, proxy.upstream = host, host.api
    assert proxied.json("resume", env={"TAKO_TOKEN": host.token}) == []
    assert "restored or replaced" in proxied.run("resume", env={"TAKO_TOKEN": host.token}).stderr
    assert len(proxied.json("resume", "--list")) == 1
    assert host.api.resources() == []


def test_private_inputs_are_read_again_only_when_asked(proxied, proxy, api, shared_target):
    name = unique()
    interrupt(proxied, proxy, "create", VAULT, name, "--private-env", "password=PASSWORD",
              env={"PASSWORD": SECRET})
    assert SECRET not in proxied.journal_text()
    assert "tako resume" in proxied.run(*create(), env={"PASSWORD": "another's"}).stderr
    assert "PASSWORD is not set" in proxied.run("resume", status=3).stdout
    assert len(api.resources()) == 1
    proxied.run("resume", env={"PASSWORD": SECRET})
    assert shared_target.calls(name, "apply")[0]["privateInputs"] == {"password": SECRET}


@pytest.mark.parametrize("line", [["resume"], ["wait", "v", "--private-env", "password=PASSWORD"]])
def test_expired_private_inputs_are_replenished(new_host, target, tmp_path, line):
    host = new_host({"drivers": [target.driver(concurrency=1)],
                     "limits": {"privateInputSeconds": 2}})
    tako = Tako(tmp_path / "home", host)
    host.api.create(WIDGET, {}, name=target.script("busy", apply=["pause-before"])).ok()
    target.wait_paused("busy")
    vault = tako.json("create", VAULT, "v", "--private-env", "password=PASSWORD", "--no-wait",
                      env={"PASSWORD": SECRET})
    host.api.wait({"id": vault["lastOperation"]}, "waiting_input")
    target.release("busy")

    assert "private inputs" in tako.error("wait", "v", status=3)
    wrong = tako.run(*line, env={"PASSWORD": "wrong"}, status=3)
    assert "private_inputs_conflict" in wrong.stdout + wrong.stderr
    tako.run(*line, env={"PASSWORD": SECRET})
    assert target.calls("v", "apply")[0]["privateInputs"] == {"password": SECRET}


def test_a_running_process_keeps_its_intents(tako, shared_target):
    name = shared_target.script(unique(), apply=["pause-before"])
    with tako.start("create", WIDGET, name) as process:
        eventually(lambda: '"operation"' in tako.journal_text())
        assert tako.json("resume") == []
        shared_target.release(name)
        assert process.wait(PATIENCE) == 0


def test_processes_share_the_journal(proxied, proxy, api):
    interrupt(proxied, proxy, *create("left"))
    together(*(lambda n=n: proxied.run(*create(f"e{n}")) for n in range(6)))
    proxied.run("resume")
    assert [resource["generation"] for resource in api.resources()] == [1] * 7
    assert len(proxy.changes) == 8 and list(proxied.journal.iterdir()) == []


def test_torn_and_damaged_lines_are_never_sent(proxied, proxy, api):
    interrupt(proxied, proxy, *create())
    [path] = proxied.journal.iterdir()
    whole = path.read_bytes()
    seeded = random.Random(1)
    torn = [whole[:seeded.randrange(len(whole) - 1)] for _ in range(4)]
    for content in [b"", whole[:-2], whole.replace(b'"v"', b'"w"'), *torn]:
        path.write_bytes(content)
        assert proxied.json("resume") == [] and not path.exists()

    path.write_bytes(whole + b"\0" * 100 + whole[-40:-1])
    assert [row["status"] for row in proxied.json("resume")] == ["succeeded"]
    assert api.resources()[0]["spec"]["value"] == "v"


def test_nothing_is_sent_without_a_journal(proxied, proxy):
    proxied.journal.parent.mkdir(parents=True)
    proxied.journal.write_text("a file")
    assert "cannot open the journal" in proxied.error(*create())
    assert proxy.changes == []


def test_a_refused_replay_leaves_the_journal(proxied, proxy, api):
    proxy.use(answer_with(page(400)), is_change, times=1)
    proxied.error(*create(), status=3)
    api.entry(name="e")
    assert [row["status"] for row in proxied.json("resume", status=1)] == ["refused"]
    assert proxied.journal_text() == ""


def test_listing_and_forgetting_need_no_host_and_no_credential(proxied, proxy, shared_host, api):
    interrupt(proxied, proxy, *create())
    proxy.requests.clear()
    assert Tako(proxied.home, shared_host).json("resume", "--list") == []
    [row] = proxied.json("resume", "--list", env={"TAKO_TOKEN": "revoked"})
    assert row["status"] == "uncertain" and row["principal"] == "admin"
    assert "--yes" in proxied.run("resume", "--forget", status=1).stderr
    assert proxied.json("resume", "--forget", "--yes", env={"TAKO_TOKEN": "revoked"}) == [row]
    assert proxy.requests == [] and proxied.journal_text() == ""
