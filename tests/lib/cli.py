"""The real `tako`, with a home folder of its own."""

import json
import os
import pty
import subprocess
from pathlib import Path
from typing import Any, Optional

from .host import BIN, run
from .waiting import PATIENCE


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

    def on_terminal(self, *args: str, typed: str = "", env: Any = None) -> tuple[int, str]:
        """Returns the exit status and all that the terminal was sent."""
        ours, theirs = pty.openpty()
        with subprocess.Popen([BIN / "tako", *args], stdin=theirs, stdout=theirs, stderr=theirs,
                              env={**self.env, "TERM": "xterm", **(env or {})},
                              cwd=self.home) as process:
            os.close(theirs)
            os.write(ours, typed.encode())
            shown = b""
            try:
                while chunk := os.read(ours, 4096):
                    shown += chunk
            except OSError:  # how a pseudo-terminal ends
                pass
            os.close(ours)
            return process.wait(PATIENCE), shown.decode()

    def journal_text(self) -> str:
        return "".join(path.read_text() for path in sorted(self.journal.glob("*")))
