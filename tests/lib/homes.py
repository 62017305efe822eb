"""Nodes' homes, and the nodes that a test tells apart by them."""

import json
import shutil
from typing import Any

from .cluster import Cluster
from .data import query
from .host import Host, run


def home_id(node: Host) -> str:
    return str(json.loads((node.data / "home/mark").read_text())["id"])


def homes(node: Host) -> dict[str, list[str]]:
    """What `takod homes` says of each: its state, Resources, blobs, address and folder."""
    result = run("takod", "homes", *node.place)
    assert result.returncode == 0, result.stderr
    return {row[0]: row[1:] for row in map(str.split, result.stdout.splitlines()[1:])}


def home_of(cluster: Cluster, resource: Any) -> Host:
    [home] = query(cluster.nodes[0], "SELECT home FROM placements JOIN resources ON seq = resource"
                                     f" WHERE uid = '{resource['uid']}'")
    return next(node for node in cluster.nodes if home_id(node) == home)


def copy_of(cluster: Cluster, node: Host) -> Host:
    """A node that has not started, whose folder is a copy of another's."""
    copy = cluster.add()
    shutil.copytree(node.data, copy.data, dirs_exist_ok=True, ignore=shutil.ignore_patterns("run"))
    return copy
