"""takod backup and check with --store, and the way back into PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product

from lib.api import ENTRY, GREETING, ref, unique
from lib.backup import backup, check, migrate, refusal, restored
from lib.changes import Change, calls_of, occupy, one_slot, snapshots, widget_change
from lib.target import VAULT
from lib.waiting import eventually, together


def recover(cluster, new_host, file):
    """After the loss of every node and of the database."""
    for node in cluster.nodes:
        node.kill()
    cluster.database.query("DROP SCHEMA tako CASCADE")
    cluster.nodes[0].refusal()  # a service manager would try, and must spoil nothing
    host = restored(new_host, file, cluster.config)
    assert check(host.data) == []
    return migrate(host, cluster.database)


def test_a_backup_under_load_holds_what_any_node_had_acknowledged(new_cluster, new_host, database,
                                                                  tmp_path):
    cluster, done, acknowledged = new_cluster().start(), threading.Event(), []
    first = cluster.nodes[0]
    signed = {"source": ref(first.api.entry()), "signed": True}
    makers = [lambda api: Change.create(api, ENTRY, {"key": unique(), "value": "v"}),
              lambda api: Change.create(api, GREETING, signed, privateInputs={"signingKey": "k"}),
              lambda api: Change.create(api, VAULT, {}, privateInputs={"password": unique()})]

    def load(node, make):
        while not done.is_set():
            change = make(node.api)
            acknowledged.append((node, change, node.api.wait(change.send(node.api))))

    with ThreadPoolExecutor(9) as pool:
        loads = [pool.submit(load, *each) for each in product(cluster.nodes, makers)]
        try:
            eventually(lambda: len({(n, c.body["form"]) for n, c, _ in acknowledged}) == 9)
            before = list(acknowledged)
            file = backup(first, tmp_path / "backup")
            assert check(first.data, "--store", database.url) == []
        finally:
            done.set()
    for each in loads:
        each.result()
    resources = {resource["uid"]: resource for resource in first.api.resources()}

    with closing(recover(cluster, new_host, file)) as host:
        kept = snapshots(host)
        for _, change, op in before:
            assert change.send(host.api).ok() == op
            assert host.api.get(op["resourceUid"]) == resources[op["resourceUid"]]
            assert (f"{op['resourceUid']}.1" in kept) == (change.body["form"] == GREETING)


def test_what_was_queued_in_a_backup_is_not_sent_again(new_cluster, new_host, target, tmp_path):
    cluster = new_cluster(one_slot(target)).start(1)
    api = cluster.nodes[0].api
    blocker, change = occupy(api, target), widget_change(api, "create")
    op = change.send(api).ok()
    file = backup(cluster.nodes[0], tmp_path / "backup")
    target.release(blocker)
    api.wait(op)

    with closing(recover(cluster, new_host, file)) as host:
        host.api.wait(op)
    assert [call["verb"] for call in calls_of(target, change.name, op)] == ["apply", "reconcile"]


def test_check_names_a_fault_in_the_database_from_any_node(new_cluster, database):
    first, second = new_cluster().start(2).nodes
    first.api.entry()
    database.query("UPDATE tako.spaces SET unfinished = 7")
    [fault] = check(second.data, "--store", database.url)
    assert fault.startswith("Space default: its count of unfinished")


def test_check_reads_every_resource_without_a_query_for_each(new_cluster, database):
    [node] = new_cluster().start(1).nodes
    together(*[lambda: [node.api.entry() for _ in range(60)]] * 8)
    node.stop()
    database.query("UPDATE tako.resources SET observed_at = 7 WHERE seq % 2 = 0")
    damaged = database.query("SELECT uid FROM tako.resources WHERE observed_at = 7")
    queries = ("SELECT sum(seq_scan + idx_scan) FROM pg_stat_user_tables"
               " WHERE relname = 'operations'")
    [[before]] = database.settled(queries)
    assert sorted(check(node.data, "--store", database.url)) == sorted(
        f"Resource {uid}: its document is damaged" for [uid] in damaged)
    [[after]] = database.settled(queries)
    assert int(after) - int(before) < 50


def test_without_the_store_nothing_is_backed_up_or_found_sound(shared_cluster, tmp_path):
    data = shared_cluster.nodes[0].data
    assert "--store" in refusal("backup", data, tmp_path / "backup")
    assert "--store" in refusal("check", data)
    assert not list(tmp_path.iterdir())
