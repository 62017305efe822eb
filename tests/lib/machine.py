"""A throwaway copy of this machine under systemd, where commands need no stand-ins."""

import os
import select
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from .host import BIN, ROOT
from .manual import Shell
from .waiting import PATIENCE

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
# CI is among them because it decides the compiler's options, and so what is already built.
PASSED_ON = "PATH", "CI", "TAKO_POSTGRES_BIN", "TAKO_TERRAFORM", "TAKO_WEED"


def require(what: str, *command: str | Path) -> None:
    result = subprocess.run(["env", *command], capture_output=True, text=True)
    if result.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}. {result.stderr}")


def require_tools(*groups: str) -> None:
    """The copy has no network, so those groups of packages must be here already."""
    if BIN != ROOT / "build/release/bin":
        pytest.skip("needs the release build")
    require("root", "test", str(os.geteuid()), "=", "0")
    require("the right to make namespaces", "unshare", "--mount", "--net", "true")
    require("cgroup v2", "findmnt", "--types", "cgroup2")
    require("packages", ROOT / "scripts/install-packages", "--check", "machine", *groups)


class Machine(Shell):
    """Root's shell there, in the checkout."""

    seconds = 10 * PATIENCE  # a command may be a whole build

    def __init__(self, init: int):
        self.root = Path(f"/proc/{init}/root")
        # Were this any other process, the commands would change the real machine.
        assert not self.root.samefile("/")
        assert self.file("/run/host/container-manager").read_text() == "systemd-nspawn\n"
        env = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        env.update(HOME="/tmp/home", XDG_CACHE_HOME=str(CACHE), LANG="C.UTF-8")
        super().__init__(ROOT, env, Path("/tmp/transcript"),
                         ["nsenter", "--all", f"--target={init}", "env", f"--chdir={ROOT}"])

    def write(self, path: str, text: str) -> None:
        """From inside, since through `file` an absolute link would lead to the real machine."""
        self.ok(f"printf %s {shlex.quote(text)} | install -D -m 0644 /dev/stdin {path}")


@contextmanager
def boot(*folders: Path) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """tests/lib/boot-machine, and the copy's init."""
    require_tools()
    # In a session of its own, it cleans up even if pytest's whole process group is killed.
    # A shell cannot trap a signal that it inherits as ignored, as under nohup.
    command = ["env", "--default-signal", ROOT / "tests/lib/boot-machine", *folders]
    with subprocess.Popen(command, start_new_session=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as script:
        try:
            assert select.select([script.stdout], [], [], PATIENCE)[0], "the boot hangs"
            init = script.stdout.readline()
            assert init, "the machine did not boot"
            yield script, int(init)
        finally:
            script.stdin.close()


@contextmanager
def machine(*groups: str) -> Iterator[Machine]:
    require_tools(*groups)
    with ExitStack() as halted, boot(ROOT, *CACHE.glob("tako")) as (script, init):
        shell = Machine(init)
        halted.callback(shell.process.communicate)
        shell.ok("mkdir ~ && systemctl start basic.target")
        yield shell
    assert script.returncode == 0, "the machine did not halt cleanly"
