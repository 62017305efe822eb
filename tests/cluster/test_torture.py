"""Racing clients on three nodes, through the loss of nodes and of the database."""

from functools import partial

from lib.backup import check
from lib.torture import busy_config, torture
from lib.torture_cluster import ClusterRound


def test_no_acknowledged_change_is_lost_and_no_effect_repeats(new_cluster, target):
    cluster = new_cluster(busy_config(target)).start()
    torture(partial(ClusterRound, cluster, target), default_kills=8)
    assert check(cluster.nodes[0].data, "--store", cluster.database.url) == []
