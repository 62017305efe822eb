"""The console in Chromium: from asking for a page until it is painted with the Host's data."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import takod
from host import store
from server import ROOT, WORK, empty, wait_until
from table import Figure, Measure, Row

SIZE = 100_000
SETTLING_SECONDS = 2  # a new browser is busy with itself for a while

# Runs before the console's own scripts. A task that a frame queues runs once that frame is painted.
WATCH = """
sessionStorage.setItem("tako.token", "%s");
new MutationObserver((_, observer) => {
  if (!document.querySelector("main td a")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => { window.usable = performance.now(); }));
}).observe(document, {childList: true, subtree: true});
"""


def browser(host: takod.Host) -> Any:
    """A new Chromium, for a `with`."""
    subprocess.run([ROOT / "scripts/install-packages", "browser"], check=True)
    # Only these rows need Selenium, so it is not imported sooner.
    sys.path.append(str(ROOT / "tests"))
    return import_module("lib.browser").chromium(empty(WORK / "browser"), host.ca)


def _loads(runs: int, address: str) -> Iterator[Figure]:
    """Each run has a new browser, so nothing is cached and no connection is open."""
    with takod.host(store(SIZE).data) as host:
        for _ in range(runs):
            with browser(host) as tab:
                tab.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                    {"source": WATCH % host.token})
                time.sleep(SETTLING_SECONDS)
                tab.get(f"https://localhost:{host.port}/console/{address}")
                wait_until(lambda: tab.execute_script("return window.usable"), "the console")
                yield Figure(tab.execute_script("return window.usable"), " ms")


def rows(runs: int) -> list[Row]:
    return [Row(f"{page}, uncached, with {SIZE:,} Resources",
                Measure(name, partial(_loads, runs, address)), 300)
            for name, page, address in [
                ("console", "the console's first page", ""),
                ("console-list", "its list", "#/spaces/default/resources")]]
