"""The real `tako`, with a home folder of its own."""

import json
import os
import pty
import select
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

from .host import BIN, run
from .waiting import PATIENCE


class Terminal:
    """A command whose controlling terminal is ours, so that Ctrl-C and /dev/tty work."""

    def __init__(self, command: Sequence[str], folder: Path, env: dict[str, str]):
        self.fd, theirs = pty.openpty()
        self.shown = b""
        self.process = subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=env,
                                        stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
        self.process.kill()
        self.process.wait()

    def read(self) -> bool:
        assert select.select([self.fd], [], [], PATIENCE)[0], self.shown
        try:
            self.shown += (chunk := os.read(self.fd, 4096))
        except OSError:  # how a pseudo-terminal ends
            return False
        return bool(chunk)

    def expect(self, text: str) -> None:
        while text.encode() not in self.shown:
            assert self.read(), self.shown

    def type(self, text: str) -> None:
        os.write(self.fd, text.encode())

    def status(self) -> int:
        while self.read():
            pass
        return self.process.wait(PATIENCE)


class Tako:
    """Talks to `server`, a Host or a Proxy, through the TAKO_* variables in `env`."""

    def __init__(self, home: Path, server: Any = None, token: Optional[str] = None,
                 space: str = "default"):
        home.mkdir(exist_ok=True)
        self.home = home
        self.journal = home / ".local/state/tako/journal"
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("TAKO_", "XDG_", "NO_COLOR"))}
        self.env.update(HOME=str(home), no_proxy="*")
        if server:
            self.env.update(TAKO_HOST=server.origin, TAKO_CA=str(server.ca), TAKO_SPACE=space,
                            TAKO_TOKEN=token or getattr(server, "host", server).token)

    def run(self, *args: object, status: Optional[int] = 0, env: Any = None,
            input: str = "") -> "subprocess.CompletedProcess[str]":
        """Runs it in the home folder, and checks the exit status unless `status` is None."""
        result = run("tako", *args, env={**self.env, **(env or {})}, cwd=self.home, input=input)
        assert status in (None, result.returncode), (result.returncode, result.stdout,
                                                     result.stderr)
        return result

    def json(self, *args: object, **options: Any) -> Any:
        return json.loads(self.run(*args, "-o", "json", **options).stdout)

    def error(self, *args: object, status: int = 1, **options: Any) -> str:
        """The stderr of a run that must fail."""
        return self.run(*args, status=status, **options).stderr

    def start(self, *args: object, env: Any = None) -> "subprocess.Popen[str]":
        return subprocess.Popen([BIN / "tako", *map(str, args)], env={**self.env, **(env or {})},
                                cwd=self.home, text=True, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def terminal(self, *command: str, env: Any = None) -> Terminal:
        return Terminal(command, self.home, {**self.env, "TERM": "xterm", **(env or {}),
                                             "PATH": f"{BIN}:{os.environ['PATH']}"})

    def on_terminal(self, *args: str, typed: str = "", env: Any = None) -> tuple[int, str]:
        """Returns the exit status and all that the terminal was sent."""
        with self.terminal("tako", *args, env=env) as terminal:
            terminal.type(typed)
            return terminal.status(), terminal.shown.decode()

    def journal_text(self) -> str:
        return "".join(path.read_text() for path in sorted(self.journal.glob("*")))
