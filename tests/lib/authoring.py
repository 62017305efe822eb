"""A Form's folder and its git repository, as an author keeps them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .cli import Tako

LINE = "https://forms.example.com/note/"


class Author(Tako):
    """Its home folder holds the scaffold of Note."""

    def __init__(self, home: Path, version: str = "1.0.0"):
        super().__init__(home)
        self.run("form", "new", ".", "--kind", "Note", "--url", f"{LINE}{version}/")

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.home / name).read_text()
        assert old in text, text
        (self.home / name).write_text(text.replace(old, new))

    def update(self, name: str, **members: Any) -> None:
        path = self.home / name
        path.write_text(json.dumps({**json.loads(path.read_text()), **members}))

    def move_to(self, version: str) -> None:
        self.update("form.json", url=f"{LINE}{version}/")

    def git(self, *args: object) -> str:
        env = {name: value for name, value in self.env.items() if not name.startswith("GIT_")}
        return subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, args)],
            cwd=self.home, env={**env, "GIT_CONFIG_SYSTEM": os.devnull}, check=True,
            capture_output=True, text=True).stdout.strip()

    def commit(self) -> None:
        self.git("init")
        self.git("add", "--all")
        self.git("commit", "--message", "Save")
