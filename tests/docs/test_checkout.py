"""The manual's commands that test or measure the checkout, in a copy of the machine."""

import re
import shutil

import pytest

from lib.host import ROOT
from lib.machine import machine
from lib.manual import DEVELOPS, PAGES, blocks
from lib.postgres import program

# What would take minutes as it is written. lib/first_test.py narrows each run of pytest.
NARROWED = {
    r"(TAKO_TORTURE_KILLS)=\d+": r"\1=2",
    r"(scripts/fuzz) \d+": r"\1 1",
    r"(scripts/soak) \d+": r"\1 0",  # one round: a few seconds are too short to judge growth
    r"'page\*'": "'page-rare*'",
    r"'console\*'": "'console-*'",
    r"^(bench/run)(?!.* -n1)": r"\1 --no-peers -n1 -d1",  # peers would have to be downloaded
}

# scripts/test has run all the unit tests, so here a few will do. A later -R takes this one's place.
CTEST = '#!/bin/sh\nexec %s -R address "$@"\n'

# What each prints once it has done some work.
DONE = {
    "scripts/test": r"\b1 passed",
    "scripts/soak": r"\b1 passed",
    "scripts/lint": r"Lint passed",
    "scripts/fuzz": r"Done \d+ runs",
    "ctest": r"100% tests passed",
    "bench/run": r"^read  |\| (met|missed|skipped) +\|$",
}


def commands(page):
    return [re.sub(r" +#.*", "", command) for block in blocks(ROOT / page)
            for command in block.commands() if DEVELOPS.match(command)]


@pytest.fixture(scope="module")
def shell():
    with machine("build", "test", "browser", "lint", "fuzz", "bench") as shell:
        shell.write("~/bin/ctest", CTEST % shutil.which("ctest"))
        shell.ok("chmod +x ~/bin/ctest")
        shell.ok("export PATH=~/bin:$PATH PYTEST_PLUGINS=lib.first_test PYTHONPATH=$PWD/tests")
        yield shell


@pytest.mark.parametrize("command", [command for page in PAGES for command in commands(page)])
def test_a_command_runs(shell, command):
    for pattern, narrower in NARROWED.items():
        command = re.sub(pattern, narrower, command)
    command = re.sub(r"/usr/lib/postgresql/\d+/bin", str(program("psql").parent), command)
    status, output = shell.run(command)
    # No test asserts a speed.
    only_slow = "| missed" in output and "void" not in output
    assert status == int(only_slow), output
    assert re.search(DONE[DEVELOPS.match(command)[2]], output, re.M), output
