"""Fixtures for tests of the real binaries, which come from the folder in TAKO_BIN."""

import subprocess
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("lib.api", "lib.contract", "lib.host")

from lib.api import unique  # noqa: E402
from lib.domains import Zone, covering  # noqa: E402
from lib.host import BIN, ROOT, STORE, Host  # noqa: E402
from lib.target import WIDGET, Target  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite: about the files of a Host without --store")
    if not (BIN / "workerd").exists():
        subprocess.run([ROOT / "scripts/install-workerd", "--link", BIN], check=True)


def pytest_collection_modifyitems(config, items):
    if STORE != "sqlite":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("sqlite")])
        items[:] = [item for item in items if not item.get_closest_marker("sqlite")]


@pytest.fixture
def target(tmp_path_factory):
    return Target(tmp_path_factory.mktemp("target"))


@pytest.fixture
def new_host(tmp_path_factory, target):
    """Makes Hosts from Host's own arguments, and checks each when the test ends."""
    with ExitStack() as hosts:
        def make(config=None, start=True, **options):
            host = Host(tmp_path_factory.mktemp("host"), config, **options)
            hosts.callback(host.close)
            return host.start() if start else host

        yield make
        target.release_all()


@pytest.fixture
def host(new_host, target):
    """A Host of this test's own, with the example Forms and those of `target`."""
    return new_host({"drivers": [target.driver()]})


@pytest.fixture(scope="session")
def shared_target(tmp_path_factory):
    """Many tests use it, so give each scripted Resource a unique() name."""
    return Target(tmp_path_factory.mktemp("target"))


@pytest.fixture(scope="session")
def zone():
    with Zone() as serving:
        yield serving


@pytest.fixture(scope="session")
def shared_host(tmp_path_factory, shared_target, zone):
    """For tests that neither configure nor stop it. It makes no background observations.

    Tests damage the files of their own Resources, so nothing may check or back up its whole folder.
    """
    host = Host(tmp_path_factory.mktemp("host"), {"drivers": [shared_target.driver()],
                                                  "observation": {"intervalSeconds": 3600}})
    host.config["gateway"] = covering(host.folder / "certificates", zone)
    try:
        yield host.start()
        shared_target.release_all()
    finally:
        host.close()


@pytest.fixture
def api(shared_host):
    """The admin's client in a fresh Space of the shared Host."""
    yield shared_host.api.new_space()
    shared_host.signal(0)


@pytest.fixture
def busy(api, shared_target):
    """A Widget in api's Space whose create is `running`, until its name is released."""
    name = shared_target.script(unique(), apply=["pause-before"])
    op = api.create(WIDGET, {}, name=name).ok()
    shared_target.wait_paused(name)
    yield api.get(op["resourceUid"])
    if shared_target.paused(name):
        shared_target.release(name)
