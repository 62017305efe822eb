"""docs/authoring.md, command by command, against a real Host."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack, contextmanager

from lib.authoring import LINE
from lib.cli import Tako
from lib.host import BIN, ROOT
from lib.waiting import PATIENCE, eventually

GUIDE = (ROOT / "docs/authoring.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```(?:\n\n```\n(.*?)```)?", GUIDE, re.DOTALL)
ORIGIN = "https://localhost:8443"


@contextmanager
def serving(command, folder, env):
    """The guide's own command line, but on a free port. Yields the origin."""
    out = folder.parent / "takod.out"
    with out.open("w") as file:
        process = subprocess.Popen([*shlex.split(command), "--listen", "127.0.0.1:0"], cwd=folder,
                                   env=env, stdout=file)
    try:
        yield eventually(lambda: re.search(r"ready at (\S+)\n", out.read_text()), "takod")[1]
    finally:
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_the_guide_leads_to_a_resource_and_stops_a_breaking_edit(tmp_path):
    tako = Tako(tmp_path)
    env = {**tako.env, "PATH": f"{BIN}:{os.environ['PATH']}"}
    folder, origin, statuses = tmp_path, ORIGIN, []
    with ExitStack() as stack:
        for script, printed in STEPS:
            if script.startswith("takod "):
                serve = script
                origin = stack.enter_context(serving(serve, folder, env))
                continue
            result = subprocess.run(["bash", "-ec", script.replace(ORIGIN, origin)], cwd=folder,
                                    env=env, text=True, stdout=subprocess.PIPE,
                                    stderr=subprocess.STDOUT, timeout=PATIENCE)
            assert result.stdout.endswith(printed), result.stdout
            statuses.append(result.returncode)
            folder = tmp_path / "note"
    assert statuses == [0, 0, 0, 1, 0]

    with serving(serve, folder, env) as origin:
        tako.env.update(TAKO_HOST=origin, TAKO_CA=str(folder / "data/ca.pem"),
                        TAKO_TOKEN=(folder / "data/admin.token").read_text())
        long = "text=" + "x" * 81
        first = tako.json("update", "first", "--set", long)
        assert (first["form"], first["output"]) == (f"{LINE}1.0.0/", {"length": 81})
        assert "at most 80" in tako.error("create", f"{LINE}2.0.0/", "second", "--set", long)
        assert tako.json("delete", "first")["status"] == "succeeded"
