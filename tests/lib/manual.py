"""The commands that a page of the manual shows, and a reader who types them."""

import os
import re
import select
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import Iterator, Sequence

from .host import ROOT
from .waiting import PATIENCE

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]

# A command that tests or measures the checkout, and so has no use for a Host.
DEVELOPS = re.compile(r"(TAKO_\w+=\S+ )*(scripts/(test|lint|fuzz|soak)|bench/run|ctest)\b")

# Its indentation, what follows the backticks, its text, and a plain block right after it.
BLOCK = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```\n(?:\n\1```\n((?:.*\n)*?)\1```\n)?", re.M)


@dataclass
class Block:
    language: str
    marks: dict[str, str]
    text: str
    output: str
    section: str

    def commands(self) -> Iterator[str]:
        if self.language == "console":
            yield from re.findall(r"^\$ (.*)", self.text, re.M)
        if self.language not in ("sh", "bash", "shell"):
            return
        command = ""
        for line in self.text.splitlines(keepends=True):
            command += line
            if is_whole(command):
                if command.strip() and not command.startswith("#"):
                    yield command.strip()
                command = ""
        assert not command, f"bash cannot read {command}"


def is_whole(command: str) -> bool:
    """Of an open here-document, bash only warns."""
    parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not (parsed.returncode or parsed.stderr or command.endswith("\\\n"))


def blocks(page: Path) -> Iterator[Block]:
    for found in BLOCK.finditer(page.read_text()):
        _, info, text, output = found.groups("")
        language, *marks = info.split() or [""]
        *_, section = "", *re.findall(r"^## (.*)", found.string[:found.start()], re.M)
        yield Block(language, dict(mark.partition("=")[::2] for mark in marks), dedent(text),
                    dedent(output), section)


class Shell:
    """One bash without a terminal, so that variables and the folder last between commands."""

    seconds = 3 * PATIENCE  # for one command
    root = Path("/")  # the shell's, as this process sees it

    def __init__(self, folder: Path, env: dict[str, str], transcript: Path,
                 launcher: Sequence[str] = ()):
        self.transcript = transcript
        self.process = subprocess.Popen([*launcher, "bash", "-o", "pipefail"], cwd=folder, env=env,
                                        text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        start_new_session=True)

    def file(self, path: str | Path) -> Path:
        return self.root / Path(path).relative_to("/")

    def run(self, command: str) -> tuple[int, str]:
        """Its exit status, and all that it printed."""
        print(f"{{ {command}\n}} </dev/null >'{self.transcript}' 2>&1; echo $?",
              file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], self.seconds)[0], f"{command} hangs"
        status = int(self.process.stdout.readline())
        return status, self.file(self.transcript).read_text(errors="replace")

    def ok(self, command: str) -> str:
        status, output = self.run(command)
        assert status == 0, f"{command}\n{output}"
        return output

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
