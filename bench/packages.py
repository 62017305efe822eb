"""Verifying Form Packages, as whole processes: the vectors, and growth up to each limit."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from form_package import TRUST, canonical, checkpoint, revoked
from server import ROOT, WORK, Void, empty
from table import Figure, Measure, Row
from takod import BIN

VECTORS = ROOT / "../shared/vectors/form-packages"
MIB = 1 << 20
Command = list[str | Path]


def _milliseconds(command: Command, times: int = 9) -> float:
    """The median of that many runs, or of those that fit in a second."""
    taken: list[float] = []
    while len(taken) < times and sum(taken) < 1:
        start = time.perf_counter()
        if subprocess.call([BIN / "tako", "package", *command], stdout=subprocess.DEVNULL):
            raise Void(f"tako package {command[0]} failed")
        taken.append(time.perf_counter() - start)
    return statistics.median(taken) * 1000


def _package(files: dict[str, str], fields: int = 0) -> Command:
    folder = empty(WORK / "package")
    definition = {
        "apiVersion": "bench.example", "kind": "Bench", "definitionVersion": "0.1.0",
        "title": "Bench", "role": "identity", "requiresHostApi": "forms.takoform.com/v1",
        "lifecycleCapabilities": ["create"], "desiredSchema": {
            "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
            "additionalProperties": False, "properties": {
                f"field{i}": {"type": "string", "pattern": "^[a-z]+$", "description": "x" * 900}
                for i in range(fields)}}}
    for name, text in {**files, "definition.json": json.dumps(definition)}.items():
        (folder / name).write_text(text)
    _milliseconds(["build", folder], 1)
    return ["verify", folder]


def _checkpoint(count: int) -> Command:
    """Adds the last statement to a checkpoint of that many entries."""
    folder = empty(WORK / "package")
    documents: dict[str, dict[str, object]] = {
        "previous": checkpoint(count - 1),
        "statement": {
            **revoked(count), "apiVersion": TRUST, "kind": "FormPackageRevocation",
            "reasonCode": "contract-invalid", "summary": "x", "issuedAt": "2026-01-01T00:00:00Z",
            "effects": {"blockNewCreateOrUpdate": True, "blockActivation": True,
                        "retainBytesForObserveAndDelete": True}}}
    for name, document in documents.items():
        (folder / name).write_text(canonical(document))
    return ["checkpoint", *(folder / name for name in documents)]


def _vectors(signed: bool) -> Iterator[Command]:
    if not VECTORS.exists():
        raise Void(f"there is no {VECTORS}")
    expected = json.loads((VECTORS / "expected.json").read_text())
    if not signed:
        yield from (["verify", VECTORS / vector["path"]] for vector in expected["packages"])
        return
    policy = empty(WORK / "package") / "policy.json"
    template = json.loads((VECTORS / "trust/publisher-policy.json").read_text())
    for vector in expected["signatures"]:
        policy.write_text(json.dumps({key: vector.get(key, template[key]) for key in template}))
        yield ["verify", VECTORS / vector["package"], "--bundle", VECTORS / vector["bundle"],
               "--policy", policy, "--trusted-root", VECTORS / "trust/trusted-root.json"]


def _slowest(runs: int, signed: bool) -> Iterator[Figure]:
    for _ in range(runs):
        yield Figure(max(map(_milliseconds, _vectors(signed))), " ms")


def _rate(runs: int, make: Callable[[int], Command], size: int, unit: str) -> Iterator[Figure]:
    """Without the time of the smallest package, which would flatter the larger size."""
    start_up = _milliseconds(_package({}), 25)
    command = make(size)
    for _ in range(runs):
        yield Figure(size * 1000 / (_milliseconds(command) - start_up), f" {unit}/s")


def rows(runs: int) -> list[Row]:
    def growth(name: str, limit: int, unit: str, make: Callable[[int], Command]) -> Row:
        return Row(f"{limit:,} {unit}, the limit",
                   Measure(name, partial(_rate, runs, make, limit, unit)), 0.7,
                   Measure("at a quarter", partial(_rate, runs, make, limit // 4, unit)))

    return [
        Row("verify the slowest vector package",
            Measure("package-vectors", partial(_slowest, runs, False)), 20),
        Row("the same with its Sigstore bundle",
            Measure("package-signed", partial(_slowest, runs, True)), 20),
        growth("package-text", 256, "MiB", lambda size: _package(
            {f"{i}.txt": "x" * (size * MIB // 4 - 1024) for i in range(4)})),
        growth("package-json", 16, "MiB", lambda size: _package({"data.json": json.dumps(
            {f"name{i:07}": "x" * 13 for i in range(size * MIB // 32)})})),
        growth("package-files", 1024, "files", lambda size: _package(
            {f"{i}.json": "{}" for i in range(size - 1)})),
        growth("package-schema", 4096, "subschemas", lambda size: _package({}, size - 2)),
        growth("package-checkpoint", 100_000, "entries", _checkpoint),
    ]
