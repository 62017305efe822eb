"""The copy of the machine, where the other tests install and delete, keeps to itself."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from lib.host import ROOT
from lib.machine import Machine, boot, require_tools
from lib.waiting import PATIENCE


def control_groups(script):
    # Others' groups vanish meanwhile, so find may complain.
    return subprocess.run(["find", "/sys/fs/cgroup", "-name", f"tako-test.{script.pid}.*"],
                          capture_output=True).stdout


def test_nothing_gets_out(tmp_path):
    folder = tmp_path / "a, b: c"
    folder.mkdir()
    (folder / "changed").write_text("real")
    (folder / "removed").write_text("real")
    with boot(ROOT, folder) as (script, init):
        shell = Machine(init)
        made = [Path(parent, f"tako-test-{init}") for parent in ("/etc", "/run", "/tmp", ROOT)]
        shell.ok(f"cd '{folder}' && echo copy >changed && rm removed")
        for path in made:
            shell.ok(f"touch '{path}'")
            assert shell.file(path).exists() and not path.exists()
        assert shell.ok("cat *") == "copy\n"
        assert shell.ok("tail -n+2 /proc/net/route") == ""
        for kind in "cgroup", "ipc", "mnt", "net", "pid", "uts":
            link = f"/proc/self/ns/{kind}"
            assert shell.ok(f"readlink -n {link}") != os.readlink(link)
        assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text()
    shell.process.communicate()
    assert [path.read_text() for path in folder.iterdir()] == ["real", "real"]


@pytest.mark.parametrize("end", [None, signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_nothing_is_left(end):
    with boot(ROOT) as (script, init):
        shell = Machine(init)
        shell.ok("trap '' TERM; sleep infinity &")
        assert control_groups(script)
        if end:
            script.send_signal(end)
            script.wait(PATIENCE)
    assert shell.process.wait(PATIENCE) == -signal.SIGKILL
    assert not Path(f"/proc/{init}").exists() and not control_groups(script)


def test_a_failed_boot_leaves_nothing(tmp_path):
    require_tools()
    with subprocess.Popen([ROOT / "tests/lib/boot-machine", tmp_path / "missing"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        assert script.wait(PATIENCE) == 1 and not script.stdout.read()
    assert not control_groups(script)
