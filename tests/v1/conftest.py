import pytest

pytest.register_assert_rewrite("v1.lane")

from lib.backup import check  # noqa: E402
from lib.cli import Tako  # noqa: E402
from lib.host import Host  # noqa: E402
from lib.target import Target  # noqa: E402
from v1.lane import Lane, driver  # noqa: E402
from v1.packages import BUILT_IN, CORPUS, DRIVEN, NODE_OF_CORPUS  # noqa: E402


@pytest.fixture(scope="session")
def steered(tmp_path_factory):
    """The target behind `lane_host`."""
    return Target(tmp_path_factory.mktemp("target"))


@pytest.fixture(scope="session")
def lane_host(tmp_path_factory, steered):
    """Has every test package. Whatever the tests do to it, its records must be sound at the end."""
    driven = [*DRIVEN, *CORPUS.values(), *NODE_OF_CORPUS]
    host = Host(tmp_path_factory.mktemp("host"), driver(steered, driven))
    try:
        Lane(host.start().api).install(*driven, *BUILT_IN)
        yield host
        steered.release_all()
        host.stop()
        assert check(host.data, *host.place[2:]) == []
    finally:
        host.close()


@pytest.fixture
def lane(lane_host):
    """The admin's v1 client in a fresh Space."""
    return Lane(lane_host.api.new_space())


@pytest.fixture
def tako(tmp_path, lane_host, lane):
    return Tako(tmp_path / "home", lane_host, space=lane.api.space)
