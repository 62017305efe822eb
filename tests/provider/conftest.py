import pytest

pytest.register_assert_rewrite("lib.tofu")

from lib.cli import Tako  # noqa: E402
from lib.proxy import Proxy  # noqa: E402
from lib.tofu import Tofu  # noqa: E402


@pytest.fixture
def tofu(tmp_path, shared_host, api):
    """An initialized module, as the admin in the Space of `api`."""
    return Tofu(Tako(tmp_path / "home", shared_host, space=api.space)).init()


@pytest.fixture
def proxy(tmp_path, shared_host):
    with Proxy(shared_host, tmp_path) as proxy:
        yield proxy


@pytest.fixture
def proxied(tmp_path, proxy, api):
    """The same as `tofu`, through `proxy`."""
    return Tofu(Tako(tmp_path / "home", proxy, space=api.space)).init()
