"""Keys that a serving node still uses are not replaced under it."""

from lib.database import Database
from lib.host import run


def test_replace_keys_is_refused_while_another_node_lives(new_host, tmp_path):
    database = Database()
    host = new_host(database=database)
    result = run("takod", "replace-keys", "--data", tmp_path, "--store", database.url)
    assert result.returncode == 1 and "other nodes are serving" in result.stderr
    host.restart().api.entry()
