"""The lines that a start prints for a new user to type."""

import json
import re
import subprocess

import pytest

from lib.apps import Site
from lib.cli import Tako
from lib.host import Host
from lib.waiting import PATIENCE


def shell(lines, folder, env=None):
    done = subprocess.run(["sh", "-ec", lines], cwd=folder, env=env, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def site_in(host, output):
    url = output.split()[-1]
    site = Site(host.api, re.match(r"https://([^:/]+)", url)[1])
    assert url == site.url + "/"
    return site


@pytest.mark.parametrize("folder", ["plain", "it's a $folder"])
def test_the_printed_lines_work(tmp_path, folder):
    (tmp_path / folder).mkdir()
    host = Host(tmp_path / folder).start()
    try:
        created = json.loads(shell(re.search(r"curl .*", host.stdout)[0], "/"))
        assert created["status"] == "succeeded"
        lines = "\n".join(re.findall(r".*/tako (?:login|init) .*", host.stdout))
        site = site_in(host, shell(lines, tmp_path, Tako(tmp_path).env))
        assert "<h1>Hello</h1>" in site.fetch("/").text
        assert site.fetch("/api/visit").json() == {"last": None}
        assert site.fetch("/api/visit").json()["last"]
    finally:
        host.close()
