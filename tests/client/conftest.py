from contextlib import ExitStack

import pytest

from lib.cli import Tako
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
