from contextlib import ExitStack, closing

import pytest

from lib.cluster import Cluster
from lib.database import Database
from lib.link import Link
from lib.postgres import Postgres


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory, shared_target):
    """Three nodes, for tests that disturb none. No lease ends, however loaded the machine is."""
    config = {"drivers": [shared_target.driver()], "observation": {"intervalSeconds": 3600}}
    with Cluster(tmp_path_factory.mktemp("cluster"), Database(), config, lease=600) as cluster:
        yield cluster.start()
        shared_target.release_all()


@pytest.fixture
def apis(shared_cluster):
    """The admin's client at each node of the shared cluster, in a fresh Space."""
    return shared_cluster.spread(shared_cluster.nodes[0].api.new_space())


@pytest.fixture(scope="session")
def server():
    """A PostgreSQL that a test may stop or crash. Its commits are durable only for who asks."""
    with Postgres(synchronous_commit="off") as server:
        yield server


@pytest.fixture
def database(server):
    database = Database(server)
    yield database
    database.drop()


@pytest.fixture
def new_cluster(tmp_path_factory, database, target):
    """Makes Clusters on `database`, without nodes. By default they have `target`'s driver."""
    with ExitStack() as clusters:
        def make(config=None, **options):
            return clusters.enter_context(Cluster(tmp_path_factory.mktemp("cluster"), database,
                                                  config or {"drivers": [target.driver()]},
                                                  **options))

        yield make
        target.release_all()


@pytest.fixture
def new_link(database):
    """Puts a Link between `database` and a node that has not started."""
    with ExitStack() as links:
        def make(node):
            link = links.enter_context(closing(Link(database.server.port)))
            node.store = database.server.url(database.name, port=link.port)
            return link

        yield make
