"""A table of measurements against their targets, and the command line that selects its rows."""

import argparse
import fnmatch
import os
import platform
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from server import WORK, Void, output


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    p99_ms: float | None = None

    def __str__(self) -> str:
        return f"{self.value:,.{0 if self.value >= 100 else 1}f}{self.unit}"


class Measure:
    """The median of several runs, taken when a row first needs it."""

    def __init__(self, name: str, runs: Callable[[], Iterable[Figure]], peer: str = "") -> None:
        self.name, self.peer = name, peer
        self._runs = runs
        self._taken = False
        self._figure: Figure | None = None

    def figure(self) -> Figure | None:
        """None if the measurement is void."""
        if not self._taken:
            self._taken = True
            try:
                runs = list(self._runs())
                self._figure = sorted(runs, key=lambda run: run.value)[(len(runs) - 1) // 2]
                print(f"{self.name}: {'  '.join(map(str, runs))}", file=sys.stderr)
            except Void as reason:
                print(f"{self.name} is void: {reason}", file=sys.stderr)
        return self._figure

    def p99(self) -> "Measure":
        """That of the run which gave the figure."""
        def runs() -> Iterable[Figure]:
            figure = self.figure()
            if not figure or figure.p99_ms is None:
                raise Void(f"so is {self.name}")
            yield Figure(figure.p99_ms, " ms")
        return Measure(f"{self.name}-p99", runs, self.peer)


@dataclass(frozen=True)
class Row:
    """
    With a `base`, the ratio to it must reach `target`; for times, that is the base's over ours.
    Without, the figure must be under it.
    """
    work: str
    measure: Measure
    target: float
    base: Measure | None = None

    def cells(self, with_peers: bool) -> list[str]:
        figure = self.measure.figure()
        if not figure:
            return [self.measure.name, self.work, "", "", "", "", "", "void"]
        p99 = "" if figure.p99_ms is None else f"{figure.p99_ms:.1f} ms"
        return [self.measure.name, self.work, str(figure), p99, *self._judge(figure, with_peers)]

    def _judge(self, figure: Figure, with_peers: bool) -> list[str]:
        if not self.base:
            verdict = "met" if figure.value < self.target else "missed"
            return ["", "", f"under {self.target:g}{figure.unit}", verdict]
        target = f"{self.target:g}×"
        if self.base.peer and not with_peers:
            return ["", "", target, "skipped"]
        base = self.base.figure()
        if not base:
            return ["", "", target, "void"]
        ratio = base.value / figure.value if figure.unit == " ms" else figure.value / base.value
        verdict = "met" if ratio >= self.target else "missed"
        return [f"{base} {self.base.name}", f"{ratio:.2f}×", target, verdict]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("rows", nargs="*", metavar="ROW", default=["*"],
                         help="a row's name, or a pattern such as 'page*' (default: all)")
    options.add_argument("--list", action="store_true", help="list the rows")
    options.add_argument("-n", "--runs", type=positive, default=3,
                         help="runs to take the median of (default: %(default)s)")
    options.add_argument("--no-peers", action="store_true", help="measure Tako alone")
    return options


def select(rows: Sequence[Row], options: argparse.Namespace) -> list[Row]:
    if options.list:
        print("\n".join(f"{row.measure.name:26}{row.work}" for row in rows))
        sys.exit(0)
    names = [row.measure.name for row in rows]
    chosen = set()
    for pattern in options.rows:
        matches = fnmatch.filter(names, pattern)
        if not matches:
            sys.exit(f"No row is named {pattern}; --list shows them.")
        chosen.update(matches)
    return [row for row in rows if row.measure.name in chosen]


def _machine() -> str:
    models = [line.split(":")[1].strip() for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}, "
            f"{memory:.0f} GiB, {output('findmnt', '-no', 'FSTYPE', '--target', WORK)}, "
            f"Linux {platform.release()}, {platform.freedesktop_os_release()['PRETTY_NAME']}")


def report(rows: Sequence[Row], options: argparse.Namespace, notes: Sequence[str]) -> bool:
    """Measures and prints the rows as Markdown. False if any missed its target or is void."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    results = [row.cells(not options.no_peers) for row in rows]
    lines = [["Row", "Work", "Tako", "p99", "Beside", "Ratio", "Target", "Result"], *results]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()
    for note in (_machine(), *notes):
        print("-", note)
    return not any(result[-1] in ("missed", "void") for result in results)
