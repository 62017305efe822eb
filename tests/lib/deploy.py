"""An app's folder, for tests of `tako deploy`."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from .api import Api
from .apps import Site
from .cli import Tako


def answering(text: str, more: str = "") -> str:
    """A Worker that answers `text`. `more` are further members of its default export."""
    return f"export default {{ fetch: () => new Response({json.dumps(text)}), {more} }};\n"


class Project:
    """The folder `name` in the CLI's home, where `config` is the tako.yaml of each deploy."""

    def __init__(self, tako: Tako, api: Api, name: str = "shop"):
        self.tako, self.api, self.name = tako, api, name
        self.folder: Path = tako.home / name
        self.config: dict[str, Any] = {"name": name}

    def write(self, files: Any = None, **config: Any) -> "Project":
        """None takes a key out."""
        self.config = {k: v for k, v in {**self.config, **config}.items() if v is not None}
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in self.config.items())
        for path, content in {"tako.yaml": text, **(files or {})}.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(
                content.encode() if isinstance(content, str) else content)
        return self

    def code(self, source: str, **config: Any) -> "Project":
        return self.write({"index.js": source}, main="index.js", **config)

    def page(self, text: str, **config: Any) -> "Project":
        return self.write({"public/index.html": text}, assets="public", **config)

    def deploy(self, *args: object, **options: Any) -> Any:
        return self.tako.json("deploy", self.name, *args, **options)

    def refusal(self, *args: object, **options: Any) -> str:
        return self.tako.error("deploy", self.name, *args, **options)

    def resources(self, form: Any = None) -> dict[str, Any]:
        """All in the Space, by name."""
        return {r["name"]: r for r in self.api.resources() if form in (None, r["form"])}

    def traffic(self) -> dict[str, float]:
        return {row["version"]: row["percent"] for row in self.tako.json("versions", self.name)}

    @cached_property
    def site(self) -> Site:
        return Site(self.api, self.resources()[f"{self.name}.endpoint"]["output"]["hostname"])

    def answer(self, target: str = "/") -> str:
        page = self.site.fetch(target)
        assert page.status == 200, page
        return page.text
