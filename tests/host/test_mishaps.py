"""What goes wrong around a Host: lost files, stalled readers, slow clients, careless drivers."""

import json
import os
import shlex
import shutil
import ssl
import stat
import subprocess
import time

import pytest

from lib.api import ENTRY, GREETING, Api, ref, unique
from lib.host import BIN, StartFailed
from lib.target import FORMS, VAULT, WIDGET, is_alive
from lib.waiting import PATIENCE, eventually
from lib.wire import Wire, head


def warnings(host):
    return [line for line in host.log_lines() if line["level"] != "info"]


@pytest.mark.sqlite
@pytest.mark.parametrize("lose", [os.remove, lambda path: os.truncate(path, 0)])
def test_a_lost_store_does_not_become_a_new_host(new_host, lose):
    host = new_host()
    token = host.token
    host.stop()
    lose(host.data / "tako.db")
    with pytest.raises(StartFailed, match="missing or empty"):
        host.start()
    assert host.token == token

    (host.data / "used").unlink()
    assert host.start().token != token


@pytest.mark.sqlite
def test_nothing_is_acknowledged_into_a_removed_store(new_host):
    host = new_host()
    host.api.entry()
    shutil.rmtree(host.data)
    host.api.create(ENTRY, {"key": "k", "value": ""}).refused("temporarily_unavailable")
    assert "moved or removed" in host.log


@pytest.mark.sqlite
def test_a_removed_snapshot_folder_is_made_again(new_host):
    host = new_host()
    (host.data / "greetings").rmdir()
    assert host.api.make(GREETING, {"source": ref(host.api.entry())})["observed"]["ready"]


def test_files_opened_to_others_are_closed_again(new_host):
    host = new_host(start=False)
    host.data.mkdir(0o755)
    host.start().stop()
    assert stat.S_IMODE(host.data.stat().st_mode) == 0o700

    subprocess.run(["chmod", "-R", "go+rX", host.data], check=True)
    host.start()
    for name in ("tako.db", "admin.token", "keys", "tls"):
        assert not (host.data / name).exists() or not (host.data / name).stat().st_mode & 0o077


def test_a_log_that_nobody_reads_stops_nothing(tmp_path):
    with subprocess.Popen([BIN / "takod", "--data", tmp_path, "--listen", "127.0.0.1:0"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as takod:
        try:
            api = Api(takod.stdout.readline().split()[-1],
                      ssl.create_default_context(cafile=tmp_path / "ca.pem"),
                      (tmp_path / "admin.token").read_text().strip())
            for _ in range(500):
                api.set_principal("p" * 128)
            os.read(takod.stderr.fileno(), 1 << 20)
        finally:
            takod.terminate()
        assert json.loads(takod.stderr.readlines()[-1])["droppedBefore"] > 0
        assert takod.wait(PATIENCE) == 0


def test_a_trickle_cannot_hold_a_connection(new_host):
    api = new_host({"limits": {"idleSeconds": 1}}).api
    request = head(api, "GET", "/healthz", "X-Padding: " + "x" * 200)
    with Wire(api) as wire, pytest.raises((ConnectionError, ssl.SSLError)):
        for at in range(len(request)):
            wire.send(request[at:at + 1])
            time.sleep(0.1)


def test_the_resources_referred_to_have_a_limit(api):
    assert api.make(WIDGET, {"parts": [ref(api.make(WIDGET, {}))] * 5000})
    large = [ref(api.make(WIDGET, {"value": "x" * 1_000_000})) for _ in range(17)]
    api.create(WIDGET, {"parts": large}).refused("invalid_spec", "/spec/parts/", "16 MiB")


def test_a_start_ends_the_calls_of_a_driver_that_is_gone(host, target):
    name = target.script(unique(), apply=["pause-before"])
    host.api.create(WIDGET, {}, name=name).ok()
    pid = target.wait_paused(name)
    host.kill()
    host.config = {"offerings": [{"id": "small", "form": "https://forms.example.com/typo/1"}]}
    host.start()
    assert not is_alive(pid)
    assert {line["form"] for line in warnings(host)} == {WIDGET, "https://forms.example.com/typo/1"}


def test_a_changed_contract_is_refused_with_the_place(host, target):
    forms = json.loads(json.dumps(FORMS))
    forms[0]["schema"]["maxProperties"] = 9
    target.describe(forms)
    host.restart()
    assert "at /schema/maxProperties" in warnings(host)[0]["error"]


@pytest.mark.parametrize("secret", ["hunter2's-Passw0rd", "correct horse battery",
                                    "Tr0ub4dor&3!x$y(z)", "tab\tand é\nnewline"])
def test_a_shell_that_traces_a_secret_does_not_log_it(new_host, target, tmp_path, secret):
    driver = tmp_path / "driver"
    driver.write_text(f"""#!/bin/bash
[[ $1 == apply ]] || exec {shlex.join(target.driver()["command"])} "$1"
secret=$(/usr/bin/python3 -c 'import json; print(json.load(open(0))["privateInputs"]["password"])')
printf 'quoted %q\\n' "$secret" >&2
LC_ALL=C printf 'quoted %q\\n' "$secret" >&2
set -x
traced=$secret
echo '{{"outcome": "succeeded"}}'
""")
    driver.chmod(0o700)
    host = new_host({"drivers": [{"command": [str(driver)]}]})
    host.api.make(VAULT, {}, privateInputs={"password": secret})
    lines = eventually(lambda: [json.dumps(line) for line in host.log_lines()
                                if "quoted" in json.dumps(line) or "traced" in json.dumps(line)])
    assert len(lines) == 3 and all("[redacted]" in line for line in lines)
    assert not any(part in host.log for part in ("Passw0rd", "horse", "ub4dor", "newline"))
