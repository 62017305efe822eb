"""Headless Chromium, driven by Selenium, that trusts the given Hosts' CAs."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service

from .waiting import PATIENCE

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--window-size=1280,900",
         "--host-resolver-rules=MAP *localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def trust(home: Path, authorities: tuple[Path, ...]) -> None:
    """Chromium takes extra CAs from the NSS database in its user's home."""
    database = home / ".pki/nssdb"
    database.mkdir(parents=True)
    certutil = ["certutil", "-d", f"sql:{database}"]
    subprocess.run([*certutil, "-N", "--empty-password"], check=True)
    for ca in authorities:
        subprocess.run([*certutil, "-A", "-t", "C,,", "-n", str(ca), "-i", ca], check=True)


@contextmanager
def chromium(home: Path, *authorities: Path) -> Iterator[Chrome]:
    """`home` is an empty folder. Names that end in `localhost` resolve, and no others."""
    trust(home, authorities)
    options = ChromeOptions()
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is missing: run scripts/install-packages browser"
    service = Service(driver, env={"HOME": str(home), "PATH": os.environ["PATH"]})
    with Chrome(service=service, options=options) as browser:
        browser.set_script_timeout(PATIENCE)
        yield browser
