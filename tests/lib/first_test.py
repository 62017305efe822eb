"""A pytest plugin that runs only the first of the tests chosen, for the manual's examples."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    config.option.numprocesses = 0


def pytest_collection_finish(session):
    # Those of tests/docs would type the same example again.
    session.items[:] = [item for item in session.items if item.path.parent.name != "docs"][:1]
