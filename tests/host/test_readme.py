"""The first things that a new user types."""

import json
import re
import subprocess

import pytest

from lib.host import ROOT, Host
from lib.waiting import PATIENCE


def shell(line, folder):
    done = subprocess.run(["sh", "-c", line], cwd=folder, capture_output=True, check=True,
                          timeout=PATIENCE)
    return json.loads(done.stdout)


@pytest.mark.parametrize("folder", ["plain", "it's a $folder"])
def test_the_printed_curl_line_and_the_readmes_are_one_request(tmp_path, folder):
    (tmp_path / folder).mkdir()
    host = Host(tmp_path / folder).start()
    try:
        printed = shell(re.search(r"curl .*", host.stdout)[0], "/")
        assert printed["status"] == "succeeded"
        example = re.search(r"^curl .*?(?=```)", (ROOT / "README.md").read_text(), re.M | re.S)[0]
        assert shell(example.replace("https://localhost:8443", host.origin), host.folder) == printed
    finally:
        host.close()
