"""takod's options and configuration file, as an operator meets them."""

import json
import os
import re
import socket
from contextlib import ExitStack, suppress

import pytest

from lib.host import ROOT, run

DISCOVERY = "/.well-known/takoform/v2"
MANUAL = (ROOT / "docs/configuration.md").read_text()


def start_with(new_host, content):
    host = new_host(start=False)
    (host.folder / "tako.yaml").write_bytes(content)
    host.args += ["--config", str(host.folder / "tako.yaml")]
    return host.start()


def test_help_lists_each_documented_option_on_stdout(tmp_path):
    result = run("takod", "--help", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    option = re.compile(r"--[a-z][a-z-]+")
    assert set(option.findall(result.stdout)) == set(option.findall(MANUAL))
    assert not list(tmp_path.iterdir())


def test_version():
    result = run("takod", "--version")
    assert result.returncode == 0
    assert re.fullmatch(r"takod \d+\.\d+\.\d+\n", result.stdout)


def test_the_manual_gives_the_schemas_defaults_and_ranges():
    sections = json.loads((ROOT / "src/takod/config.schema.json").read_text())["properties"]
    for section, schema in sections.items():
        prefix = f"{section}[]" if "items" in schema else section
        for key, rule in schema.get("items", schema)["properties"].items():
            if rule["type"] == "integer":
                assert (f"| `{prefix}.{key}` | {rule['default']} | "
                        f"{rule['minimum']} to {rule['maximum']:,} |") in MANUAL
            else:
                assert f".{key}`" in MANUAL


@pytest.mark.parametrize("args, message", [
    (["--port", "1"], "unknown option '--port'"),
    (["--listen", "localhost"], "--listen must be an IP address and a port"),
    (["--origin", "http://localhost"], "--origin must be https://HOST"),
    (["--config", "absent.yaml"], "cannot read absent.yaml: No such file"),
    (["start"], "unknown command 'start'"),
])
def test_a_bad_argument_exits_with_2_and_creates_nothing(tmp_path, args, message):
    result = run("takod", "--listen", "127.0.0.1:0", *args, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content, message", [
    (b"# limits\nlimits:\n  maxPagesize: 5\n", r"3: /limits/maxPagesize .*maxPageSize"),
    (b"limits:\r\n\r\n  idleSeconds: 30s\r\n", r"3: /limits/idleSeconds must be an integer"),
    (b'{\n "limits": {\n  "maxPageSize": 0\n }\n}', r"3: /limits/maxPageSize must be"),
    (b"limits:\n\tmaxPageSize: 5\n", r"2: a tab is used for indentation"),
    (b"limits: {}\ndrivers: []\nlimits: {}\n", r"3: duplicate key"),
    (b"limits: {}\n# caf\xe9\ndrivers: []\n", r"2: a byte that is not UTF-8"),
    ("limits: {}".encode("utf-16"), r"1: the file is UTF-16"),
    (b"limits: {}\n---\ndrivers: []\n", r"3: a second document"),
])
def test_a_mistake_in_the_file_is_given_with_its_line(tmp_path, content, message):
    (tmp_path / "tako.yaml").write_bytes(content)
    result = run("takod", "--listen", "127.0.0.1:0", "--config", "tako.yaml", cwd=tmp_path)
    assert result.returncode == 2
    assert re.search(r"tako\.yaml:" + message, result.stderr)
    assert os.listdir(tmp_path) == ["tako.yaml"]


def test_a_file_from_windows_with_blank_parts_takes_effect(new_host):
    text = "---\n# small\nlimits:\n  maxPageSize: 7  \n  replayWindowSeconds:\n\ndrivers:\n---\n"
    host = start_with(new_host, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert host.api.request("GET", DISCOVERY).ok()["limits"] == {
        "maxRequestBytes": 1048576, "maxPageSize": 7, "replayWindowSeconds": 86400}


def test_the_origin_is_what_discovery_and_the_certificate_name(new_host):
    host = new_host()
    origin = f"https://127.0.0.1:{host.port}"
    host.args += ["--origin", origin.upper() + "/"]
    assert host.restart().origin == origin
    assert host.api.request("GET", DISCOVERY).ok()["baseUrl"].startswith(origin + "/apis/")


def test_data_is_private_under_a_lax_umask(new_host):
    host = new_host(start=False)
    umask = os.umask(0)
    try:
        host.start()
    finally:
        os.umask(umask)
    host.api.new_space()
    modes = {path: path.stat().st_mode for path in [host.data, *host.data.rglob("*")]}
    assert host.data / "tls/authority.pem" in modes
    assert [path for path, mode in modes.items() if mode & 0o077] == []


def test_a_second_takod_on_the_folder_is_refused_and_harmless(new_host):
    host = new_host()
    before = host.ca.read_bytes(), host.token
    second = run("takod", *host.place, "--listen", "127.0.0.1:0",
                 "--origin", "https://other.example")
    assert (second.returncode, second.stdout) == (1, "")
    assert "another takod" in second.stderr and str(host.data) in second.stderr
    assert (host.ca.read_bytes(), host.token) == before
    host.api.new_space()


@pytest.mark.parametrize("domain", ["tako.example.com", "example.com"])
def test_applications_get_no_domain_that_holds_the_origin(tmp_path, domain):
    (tmp_path / "tako.yaml").write_text(f"gateway: {{domain: {domain}}}")
    result = run("takod", "--config", "tako.yaml", "--origin", "https://Tako.example.com",
                 cwd=tmp_path)
    assert result.returncode == 2 and f"within gateway.domain, {domain}," in result.stderr


def test_a_public_gateway_takes_no_port_by_chance(tmp_path):
    (tmp_path / "tako.yaml").write_text("gateway: {domain: apps.example.com}")
    with ExitStack() as held:
        for port in (443, 18444):
            with suppress(OSError):  # then takod cannot have it either
                held.enter_context(socket.create_server(("127.0.44.3", port)))
        result = run("takod", "--config", "tako.yaml", "--listen", "127.0.44.3:18443", cwd=tmp_path)
    assert result.returncode == 1 and "give it one with --gateway" in result.stderr
