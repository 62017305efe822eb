"""The torture test's round on several nodes, where the load goes on through each fault."""

import random
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from .api import Api
from .cluster import LEASE, Cluster, stopped
from .contract import Response
from .host import Host
from .target import Target
from .torture import Round
from .waiting import eventually


class BalancedApi(Api):
    """A 503 promises as little as a broken connection, so it is treated as one."""

    def request(self, *args: Any, **options: Any) -> Response:
        response = super().request(*args, **options)
        if response.status == 503:
            time.sleep(0.02)
            raise ConnectionError(response)
        return response


class ClusterRound(Round):
    def __init__(self, cluster: Cluster, target: Target, dice: random.Random):
        super().__init__(cluster.nodes[0], target, dice)
        self.cluster = cluster
        self.apis = {node: BalancedApi(api.origin, api.tls, api.token, api.space)
                     for node, api in zip(cluster.nodes, cluster.spread(self.api))}
        self.serving = cluster.nodes
        self.plan: list[Callable[[Host], None]] = []

    def api_of(self, client: int) -> Api:
        serving = self.serving
        return self.apis[serving[client % len(serving)]]

    def disturb(self, most: int) -> int:
        if not self.plan:
            self.plan = [self.restart_node, self.lose_node, self.freeze_node, self.crash_database]
            self.dice.shuffle(self.plan)
        fault = self.plan.pop()
        fault(self.dice.choice(self.cluster.nodes))
        self.faults[fault.__name__] += 1
        return 1

    @contextmanager
    def withdrawn(self, node: Host) -> Iterator[None]:
        """As by a load balancer. Enter it after the fault, so that the fault meets requests."""
        self.serving = [other for other in self.cluster.nodes if other is not node]
        try:
            yield
        finally:
            self.serving = self.cluster.nodes

    def outlast_lease(self) -> None:
        """The other nodes must go on accepting changes."""
        time.sleep(LEASE * self.dice.uniform(1, 1.5))
        before = len(self.ledger.accepted)
        eventually(lambda: len(self.ledger.accepted) > before or self.failed(), "the other nodes")

    def restart_node(self, node: Host) -> None:
        node.kill()
        with self.withdrawn(node):
            node.start()

    def lose_node(self, node: Host) -> None:
        node.kill()
        with self.withdrawn(node):
            self.outlast_lease()
            node.start()

    def freeze_node(self, node: Host) -> None:
        with stopped(node), self.withdrawn(node):
            self.outlast_lease()

    def crash_database(self, _: Host) -> None:
        self.cluster.database.server.restart(crash=True)
        self.cluster.wait_ready()

    def check(self) -> None:
        self.cluster.wait_ready()
        super().check()
