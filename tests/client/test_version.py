"""The four version streams stay apart."""

import re

from lib.cli import Tako
from lib.host import ROOT


def test_each_stream_has_its_own_row_and_member(tmp_path):
    tako = Tako(tmp_path)
    library = re.search(r"project\(tako VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert tako.json("version") == {"api": "forms.takoform.com/v2", "form": None,
                                    "library": library, "provider": None}
    rows = [re.split(r"  +", line)[:2] for line in tako.run("--version").stdout.splitlines()[1:]]
    assert rows == [["API lane", "forms.takoform.com/v2"], ["Form", "-"], ["Library", library],
                    ["Provider", "-"]]
