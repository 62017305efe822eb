from contextlib import ExitStack

import pytest

from lib.cli import Tako
from lib.conform import Suite, steered_config
from lib.host import Host
from lib.proxy import Proxy


@pytest.fixture
def tako(tmp_path, shared_host, api):
    """The admin's CLI in the Space of `api`."""
    return Tako(tmp_path / "home", shared_host, space=api.space)


@pytest.fixture
def new_proxy(tmp_path):
    with ExitStack() as proxies:
        yield lambda host, **options: proxies.enter_context(Proxy(host, tmp_path, **options))


@pytest.fixture
def proxy(new_proxy, shared_host):
    return new_proxy(shared_host)


@pytest.fixture
def proxied(tmp_path, proxy, api):
    """The same CLI as `tako`, through `proxy`."""
    return Tako(tmp_path / "home", proxy, space=api.space)


@pytest.fixture(scope="session")
def steered_host(tmp_path_factory):
    """Its driver does what a spec says, and its pages hold two items."""
    host = Host(tmp_path_factory.mktemp("host"), steered_config(tmp_path_factory.mktemp("target")))
    try:
        yield host.start()
    finally:
        host.close()


@pytest.fixture
def suite(tmp_path, steered_host, new_proxy):
    """`tako conform`, through the proxy in its `server`."""
    return Suite(tmp_path, steered_host, new_proxy(steered_host))
