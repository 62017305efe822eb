"""The tako command beside kubectl, each against its own server: whole processes, start to exit."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import peers
import takod
from server import WORK, Void, empty
from table import Figure, Measure, Row

SOME, MANY = 1000, 10_000
GETS = 20


@dataclass
class Tool:
    """A command line that talks to a running server, and what differs between the two."""
    command: list[str | Path]
    environment: dict[str, str]
    home: Path
    space_flag: str
    heading: str  # of a document, with {name} to fill
    kind: list[str]  # what `get` takes before a name
    new_space: Callable[[str], object]
    count: Callable[[str], int]

    def seconds(self, space: str, *words: str | Path, proof: str) -> float:
        environment = {"PATH": os.defpath, "HOME": str(self.home), **self.environment}
        began = time.monotonic()
        done = subprocess.run([*self.command, *words, self.space_flag, space], env=environment,
                              capture_output=True, text=True)
        seconds = time.monotonic() - began
        if done.returncode != 0 or proof not in done.stdout:
            raise Void(f"{words[0]} exited with {done.returncode}: {done.stderr or done.stdout}")
        return seconds

    def manifest(self, count: int) -> Path:
        path = self.home / "manifest.yaml"
        document = "---\n" + self.heading + 'spec:\n  key: "{key}"\n  value: "{value}"\n'
        path.write_text("".join(document.format(name=f"entry-{index}", **peers.entry_spec())
                                for index in range(count)))
        return path

    def create(self, space: str, count: int) -> float:
        """Applies a new manifest in a new Space."""
        self.new_space(space)
        seconds = self.seconds(space, "apply", "-f", self.manifest(count), proof="created")
        if (found := self.count(space)) != count:
            raise Void(f"{found} exist after the apply, not {count}")
        return seconds


@contextlib.contextmanager
def _tako() -> Iterator[Tool]:
    home = empty(WORK / "scratch")
    with takod.host(home / "data") as host:
        yield Tool(
            [takod.BIN / "tako"],
            {"TAKO_HOST": host.origin, "TAKO_CA": str(host.ca), "TAKO_TOKEN": host.token},
            home, "--space", f"form: {takod.ENTRY}\nname: {{name}}\n", [],
            lambda space: host.json("PUT", f"{takod.EXTENSIONS}/spaces/{space}", {}),
            lambda space: sum(found["phase"] == "idle" for found in host.resources(space=space)))


@contextlib.contextmanager
def _kubectl() -> Iterator[Tool]:
    home = empty(WORK / "scratch")
    with peers.kubernetes(home) as client:
        yield Tool(
            [peers.KUBERNETES_BIN / "kubectl", "--server", client.origin, "--token", client.token,
             "--certificate-authority", str(client.ca)], {},
            home, "--namespace",
            "apiVersion: bench.example.com/v1\nkind: Entry\nmetadata:\n  name: {name}\n", ["entry"],
            lambda space: client.json("POST", "/api/v1/namespaces", {"metadata": {"name": space}}),
            lambda space: len(client.json("GET", peers.ENTRIES.replace("default", space))["items"]))


def _apply(count: int) -> Callable[[Tool, int], Iterator[Figure]]:
    def figures(tool: Tool, runs: int) -> Iterator[Figure]:
        for run in range(runs):
            yield Figure(count / tool.create(f"run-{run}", count), "/s")
    return figures


def _reapply(tool: Tool, runs: int) -> Iterator[Figure]:
    tool.create("same", SOME)
    line = "apply", "-f", str(tool.home / "manifest.yaml")
    for _ in range(runs):
        yield Figure(SOME / tool.seconds("same", *line, proof="unchanged"), "/s")


def _get(tool: Tool, runs: int) -> Iterator[Figure]:
    tool.create("read", GETS)
    for _ in range(runs):
        names = [f"entry-{index}" for index in range(GETS)]
        seconds = sum(tool.seconds("read", "get", *tool.kind, name, proof=name) for name in names)
        yield Figure(GETS / seconds, "/s")


def rows(runs: int) -> list[Row]:
    def measure(name: str, figures: Callable[[Tool, int], Iterator[Figure]]) -> Measure:
        is_peer = name.startswith("kubectl")

        def take() -> Iterator[Figure]:
            with _kubectl() if is_peer else _tako() as tool:
                tool.create("warm", GETS)  # kubectl fills its caches
                yield from figures(tool, runs)
        return Measure(name, take, peer="kubernetes" if is_peer else "")

    apply = measure("cli-apply", _apply(SOME))
    return [
        Row("tako apply, 1,000 new", apply, 10, measure("kubectl-apply", _apply(SOME))),
        Row("tako apply, 1,000 unchanged", measure("cli-reapply", _reapply), 10,
            measure("kubectl-reapply", _reapply)),
        # Ten times the work in at most twelve times as long.
        Row("tako apply, 10,000 new", measure("cli-apply-10000", _apply(MANY)), 0.834, apply),
        Row("tako get, in turn", measure("cli-get", _get), 3, measure("kubectl-get", _get)),
    ]
