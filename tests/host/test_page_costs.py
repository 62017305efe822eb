"""A page reads in proportion to itself, not to the store. cluster/test_plans.py is PostgreSQL's."""

import re
from pathlib import Path

import pytest

from lib.api import ENTRY, GREETING, ref
from lib.backup import sql

pytestmark = pytest.mark.sqlite


def bytes_read(host):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{host.process.pid}/io").read_text())[1])


def test_a_few_among_many_are_found_without_reading_the_many(new_host):
    host = new_host({"observation": {"intervalSeconds": 3600}})
    writer = host.api.user("write")
    own = writer.create(ENTRY, {"key": "k", "value": "v"}).ok()
    small = host.api.new_space()
    small.entry()
    source = host.api.entry()
    greeting = host.api.make(GREETING, {"source": ref(source)})
    host.stop()
    # Operations after the writer's own, and Resources before the greeting.
    sql(host.data / "tako.db", f"""
        CREATE TEMP TABLE n AS WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000)
            SELECT i FROM n;
        CREATE TEMP TABLE o AS SELECT operations.* FROM operations, n
            WHERE id = '{source["lastOperation"]}';
        UPDATE o SET seq = seq + rowid, replay_key = randomblob(16);
        INSERT INTO operations SELECT * FROM o;
        CREATE TEMP TABLE r AS SELECT resources.* FROM resources, n WHERE uid = '{source["uid"]}';
        UPDATE r SET seq = rowid, name = 'copy-' || rowid;
        INSERT INTO resources SELECT * FROM r;""")

    api = host.start().api
    before = bytes_read(host)
    for space in "default", small.space:
        for query in ({}, {"contains": "copy"}, {"form": ENTRY}, {"form": GREETING},
                      {"state": "busy"}, {"state": "error"}):
            api.ext("GET", f"/spaces/{space}/resources", query=query | {"limit": 2}).ok()
        api.ext("GET", "/resources", query={"space": space, "prefix": "c", "limit": 2}).ok()
    assert bytes_read(host) - before < 300_000
    before = bytes_read(host)
    for query in {}, {"space": "default"}, {"status": "succeeded"}:
        assert [op["id"] for op in writer.ext("GET", "/operations", query=query).ok()["items"]] \
            == [own["id"]]
        assert len(api.ext("GET", "/operations", query=query | {"limit": 1}).ok()["items"]) == 1
    assert api.resources(form=GREETING) == api.resources(name=greeting["name"]) == [greeting]
    api.v2("GET", "/resources", query={"name": "copy-1", "space": "default"}).ok()
    assert bytes_read(host) - before < 300_000  # the smallest index has twice that


def test_a_list_of_unfinished_operations_looks_into_no_idle_space(new_host):
    host = new_host({"observation": {"intervalSeconds": 3600}})
    host.api.entry()
    host.stop()
    sql(host.data / "tako.db", """
        CREATE TEMP TABLE o AS WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000)
            SELECT operations.* FROM operations, n;
        UPDATE o SET seq = rowid, replay_key = randomblob(16), space = 's' || (rowid % 1000);
        INSERT INTO operations SELECT * FROM o;
        INSERT INTO spaces SELECT DISTINCT space, 0 FROM o;""")

    api = host.start().api
    before = bytes_read(host)
    for status in "queued", "running", "waiting_input", "reconciling":
        assert api.ext("GET", "/operations", query={"status": status}).ok()["items"] == []
    assert bytes_read(host) - before < 300_000
