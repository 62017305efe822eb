"""Contexts, and where a saved token may go."""

import re
import shlex
import termios

import pytest

from lib.cli import Tako


@pytest.fixture
def tako(tmp_path):
    return Tako(tmp_path / "home")


def log_in(tako, server, token, *more, **options):
    return tako.run("login", server.origin, "--ca", server.ca, "--token-file", "-", *more,
                    input=token, **options)


def test_the_line_that_takod_prints_logs_in(tako, shared_host):
    line = re.search(r"tako (login .*)", shared_host.stdout)[1]
    assert "as admin, in the Space default" in tako.run(*shlex.split(line)).stdout
    assert tako.json("whoami")["admin"]
    saved = tako.home / ".config/tako/contexts.json"
    assert saved.stat().st_mode & 0o077 == 0
    assert shared_host.token not in tako.run("context", "list", "-o", "json").stdout
    tako.run("logout")
    assert shared_host.token not in saved.read_text()
    assert "no Host is chosen" in tako.error("list")


def test_contexts_and_variables(tako, shared_host, api):
    user = api.user("read")
    log_in(tako, shared_host, f"\ufeff{shared_host.token}\r\n", "--context", "root")
    log_in(tako, shared_host, user.token, "--context", "user")

    def caller(*args, **env):
        answer = tako.json("whoami", *args, env=env)
        return answer["principal"], answer["space"]

    assert caller() == (user.principal, api.space)
    assert caller(TAKO_TOKEN=shared_host.token, TAKO_SPACE="a") == ("admin", "a")
    assert caller("--context", "root", TAKO_TOKEN=user.token) == ("admin", "default")
    tako.run("context", "use", "root", "--space", "b")
    assert caller() == ("admin", "b")
    assert caller("-s", "c", TAKO_SPACE="a") == ("admin", "c")
    assert [row["name"] for row in tako.json("context", "list") if row["current"]] == ["root"]
    assert "did you mean `user`?" in tako.error("context", "use", "usre")


def test_a_failed_login_saves_nothing(tako, shared_host, proxy):
    assert "revoked" in log_in(tako, shared_host, "wrong", status=1).stderr
    assert "one line" in log_in(tako, shared_host, "a\r\nX-Other: b", status=1).stderr
    assert "UTF-16" in log_in(tako, shared_host, "a\0b\0", status=1).stderr
    for trust in ([], ["--ca", proxy.ca]):
        assert "--ca FILE" in tako.error("login", shared_host.origin, *trust,
                                         env={"TAKO_TOKEN": shared_host.token})
    assert tako.json("context", "list") == []
    assert "if it has moved" in tako.error("list", env={"TAKO_HOST": shared_host.origin,
                                                        "TAKO_CA": "gone.pem"})


def test_a_saved_token_goes_only_to_its_own_origin(tako, shared_host, proxy):
    log_in(tako, shared_host, shared_host.token)
    tako.error("list", env={"TAKO_HOST": proxy.origin, "TAKO_CA": str(proxy.ca)})
    assert proxy.requests and not any("authorization" in r.headers for r in proxy.requests)
    tako.run("list", env={"TAKO_HOST": shared_host.origin.upper() + "/"})


def test_damaged_contexts_are_not_overwritten(tako, shared_host):
    saved = tako.home / ".config/tako/contexts.json"
    saved.parent.mkdir(parents=True)
    saved.write_text('{"contexts": {')
    assert "is damaged" in log_in(tako, shared_host, shared_host.token, status=1).stderr
    assert saved.read_text() == '{"contexts": {'


@pytest.mark.parametrize("end, status, contexts", [("\n", 0, 1), ("\x03", 130, 0)])
def test_the_prompt_hides_the_token_and_heeds_ctrl_c(tako, shared_host, end, status, contexts):
    with tako.terminal("tako", "login", shared_host.origin, "--ca", shared_host.ca) as terminal:
        terminal.expect("Token")
        terminal.type(shared_host.token + end)
        assert terminal.status() == status
        assert shared_host.token.encode() not in terminal.shown
        assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO
    assert len(tako.json("context", "list")) == contexts


def test_bash_completes_across_the_colon_in_a_context(tako, shared_host):
    name = shared_host.origin.removeprefix("https://")
    log_in(tako, shared_host, shared_host.token)
    line = f"source <(tako completion bash)\ntako whoami --context {name[:-2]}\t-s defau\t; exit\n"
    with tako.terminal("bash", "--norc") as terminal:
        terminal.type(line)
        assert terminal.status() == 0 and b"space: default" in terminal.shown
