"""What a node needs to join, and what it refuses without changing anything."""

import shutil
import socket
from functools import partial

import pytest

from lib.api import unique
from lib.database import Database
from lib.host import StartFailed, run
from lib.waiting import together


def test_only_the_first_node_has_the_token_and_each_has_its_own_authority(shared_cluster):
    nodes = shared_cluster.nodes
    assert [(node.data / "admin.token").exists() for node in nodes] == [True, False, False]
    assert ["admin.token" in node.stdout for node in nodes] == [True, False, False]
    assert len({node.ca.read_bytes() for node in nodes}) == 3
    assert not any(path for node in nodes for path in node.data.glob("tako.db*"))


def test_a_copy_of_tls_gives_a_node_the_same_authority(new_cluster):
    cluster = new_cluster()
    first, second = cluster.add().start(), cluster.add()
    shutil.copytree(first.data / "tls", second.data / "tls")
    entry = first.api.entry()
    assert first.api.but(origin=second.start().origin).resources() == [entry]


@pytest.mark.parametrize("keys", ["copied", "linked"])
def test_nodes_that_start_at_one_moment_make_one_store(new_cluster, database, keys):
    cluster = new_cluster()
    seed = cluster.add().start()
    seed.stop()
    database.query("DROP SCHEMA tako CASCADE")
    nodes = [cluster.add() for _ in range(4)]
    for node in nodes if keys == "linked" else []:
        shutil.rmtree(node.data / "keys")
        (node.data / "keys").symlink_to(seed.data / "keys")

    together(*[node.start for node in nodes])
    [token_file] = [path for node in nodes for path in node.data.glob("admin.token")]
    for node in nodes:
        node.token_file = token_file
    entries = [node.api.entry() for node in nodes]
    assert all(node.api.resources() == entries for node in nodes)


def test_of_nodes_that_start_with_no_keys_only_one_founds_the_store(new_cluster):
    nodes = [new_cluster().add() for _ in range(3)]

    def start(node):
        try:
            return node.start()
        except StartFailed as failure:
            assert failure.status == 1 and ".key" in failure.log

    [founder] = filter(None, together(*[partial(start, node) for node in nodes]))
    assert [node for node in nodes if node.token_file.exists()] == [founder]
    founder.restart().api.entry()


def test_a_node_with_wrong_or_missing_keys_is_refused(new_cluster):
    cluster = new_cluster().start(1)
    entry = cluster.nodes[0].api.entry()
    node = cluster.add()
    for key in node.data / "keys/seal.key", node.data / "keys/compare.key":
        good = key.read_bytes()
        key.write_bytes(good[:8][::-1] + good[8:])
        assert key.name in node.refusal()
        key.unlink()
        assert key.name in node.refusal() and not key.exists()
        key.write_bytes(good)

    stranger = new_cluster().add()
    assert ".key" in stranger.refusal()
    assert not [*stranger.data.glob("keys/*"), *stranger.data.glob("admin.token")]
    assert node.start().api.get(entry["uid"]) == entry


def test_a_newer_format_is_refused(new_cluster, database):
    [node] = new_cluster().start(1).nodes
    entry = node.api.entry()
    node.stop()
    database.query("UPDATE tako.format SET version = version + 1")
    before = database.dump()
    assert "newer" in node.refusal()
    assert database.dump() == before
    database.query("UPDATE tako.format SET version = version - 1")
    assert node.start().api.get(entry["uid"]) == entry


def test_a_store_that_lacks_a_part_of_its_format_is_refused(new_cluster, database):
    [node] = new_cluster().start(1).nodes
    node.stop()
    for kind, name in [("index", "timers_taken"), ("table", "items")]:
        database.query(f"DROP {kind} tako.{name}")
        before = database.dump()
        assert f"lacks the {kind} {name} of store format 1" in node.refusal()
        assert database.dump() == before


def test_a_running_node_stops_writing_once_the_format_is_newer(new_cluster, database):
    [node] = new_cluster().start(1).nodes
    database.query("UPDATE tako.format SET version = version + 1")
    assert node.api.ext("PUT", "/spaces/new", {}).status >= 500
    assert database.query("SELECT name FROM tako.spaces") == [["default"]]


def test_a_database_that_cannot_be_used_is_refused_without_its_password(new_cluster, database):
    server, node, wrong = database.server, new_cluster().add(), unique()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for node.store, cause in [
            (server.url(port=closed.getsockname()[1]), "refused"),
            (server.url("absent"), "absent"),
            (server.url(database.name, password=wrong), "password"),
        ]:
            assert cause in node.refusal()
    assert server.password not in node.log and wrong not in node.log
    assert not [*node.data.glob("keys/*"), *node.data.glob("admin.token")]


@pytest.mark.parametrize("url", [
    "postgres://me:SECRET/SECRET@127.0.0.1/tako", "postgres://me:12/SECRET@127.0.0.1/tako",
    "postgres://me:SECRET@SECRET@127.0.0.1/tako", "postgres://me:SECRET%zz@127.0.0.1/tako",
    "postgres://me:SECRET/tako", "postgres://127.0.0.1?password=SECRET@SECRET",
    "postgres://127.0.0.1/tako?password=SECRET&SECRET", "postgres://127.0.0.1/tako?unknown=1",
    "postgres://me:SECRET@[::1/tako", "host=127.0.0.1 password=SECRET", ""])
def test_a_malformed_url_is_a_mistake_of_usage_and_is_not_quoted(tmp_path, url):
    result = run("takod", "--data", tmp_path / "data", "--store", url)
    assert result.returncode == 2 and "--store" in result.stderr
    assert "SECRET" not in result.stderr and not (tmp_path / "data").exists()


def test_a_mistyped_database_is_left_empty(new_cluster, database):
    [node] = new_cluster().start(1).nodes
    node.stop()
    other = Database(database.server)
    node.store = other.url
    assert "Check the URL" in node.refusal()
    for command in "admin-token", "check":
        assert "heck the URL" in run("takod", command, *node.place).stderr
    assert other.query("SELECT count(*) FROM pg_namespace WHERE nspname = 'tako'") == [["0"]]


def test_an_ordinary_role_is_enough_and_other_tables_are_left_alone(new_cluster, database):
    role, password = f"it's {unique()}", "p@ss/wörd?%"
    database.query("""CREATE ROLE :"role" LOGIN PASSWORD :'password';
                      GRANT CREATE ON DATABASE :DBNAME TO :"role";
                      CREATE TABLE resources AS SELECT 'mine' AS name""",
                   role=role, password=password)
    node = new_cluster().add()
    node.store = database.server.url(database.name, role, password).replace(":", "ql:", 1)
    entry = node.start().api.entry()
    assert node.restart(kill=True).api.get(entry["uid"]) == entry
    assert database.query("TABLE resources") == [["mine"]]


def test_a_node_whose_database_was_emptied_does_not_begin_again(new_cluster, database):
    nodes = new_cluster().start(2).nodes
    token = nodes[0].token
    for node in nodes:
        node.stop()
    database.query("DROP SCHEMA tako CASCADE")
    for node in nodes * 2:
        assert str(node.data) in node.refusal()
    assert nodes[0].token == token and not (nodes[1].data / "admin.token").exists()


def test_a_folder_that_has_served_from_postgresql_never_begins_an_empty_store(new_cluster):
    for node in new_cluster().start(2).nodes:
        node.stop()
        node.store = None
        assert "--store" in node.refusal()
        assert not (node.data / "tako.db").exists()
