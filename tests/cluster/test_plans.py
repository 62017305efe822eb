"""PostgreSQL's plans: none may scan a large table, however stale its statistics are."""

import itertools
import time

import pytest

from lib.api import ENTRY, GREETING, ref
from lib.apps import WORKER, WORKFLOW
from lib.data import call
from lib.waiting import eventually

ROWS = 20_000
PLAN_SECONDS = 0.25  # for which a node keeps a plan

# Copies of an entry with its Operation, all in its Space, and older than any other.
GROW = f"""
SET search_path = tako;
CREATE TEMP TABLE r AS SELECT resources.*, n FROM resources, generate_series(1, {ROWS}) AS n
    WHERE uid = :'uid';
UPDATE r SET seq = n, name = 'copy-' || n, uid = 'r-' || (
    SELECT string_agg(substr('0123456789abcdefghjkmnpqrstvwxyz',
                             (n::bigint >> bit & 31)::int + 1, 1), '' ORDER BY bit DESC)
    FROM generate_series(0, 60, 5) AS bit) || substr(uid, 16);
UPDATE r SET document = replace(convert_from(document, 'UTF8'), :'uid', uid)::bytea;
ALTER TABLE r DROP n;
INSERT INTO resources TABLE r;
INSERT INTO entries SELECT space, name::bytea, seq, '' FROM r;
INSERT INTO links SELECT seq, seq + 1, 1 FROM r WHERE seq < {ROWS};
CREATE TEMP TABLE o AS SELECT operations.*, n FROM operations, generate_series(1, {ROWS}) AS n
    WHERE resource_uid = :'uid';
UPDATE o SET seq = n, id = 'o-0' || n, replay_key = int8send(n);
ALTER TABLE o DROP n;
INSERT INTO operations TABLE o;
"""

ROWS_READ = """
SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes
UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables
"""


def use_everything(admin, reader, writer, elsewhere):
    entry = writer.wait(writer.create(ENTRY, {"key": "k", "value": "1"}))["resourceUid"]
    admin.wait(admin.update(entry, 1, {"key": "k", "value": "2"}))
    greeting = admin.make(GREETING, {"source": ref(admin.get(entry))})["uid"]
    admin.ext("GET", f"/resources/{entry}/referrers").ok()
    admin.request("GET", "/metrics")
    for api, space in itertools.product([admin, reader, writer], [None, admin.space, elsewhere]):
        for name, form in itertools.product([None, "absent"], [None, ENTRY, GREETING]):
            query = {"space": space, "name": name, "form": form, "limit": 2}
            api.v2("GET", "/resources", query={k: v for k, v in query.items() if v}).ok()
        for status in None, "succeeded", "failed":
            query = {"space": space, "status": status, "limit": 2}
            api.ext("GET", "/operations", query={k: v for k, v in query.items() if v}).ok()
    for space in admin.space, elsewhere:
        for query in {}, {"form": ENTRY}, {"form": GREETING}, {"state": "busy"}, {"state": "error"}:
            admin.ext("GET", f"/spaces/{space}/resources", query=query | {"limit": 2}).ok()
        admin.ext("GET", "/resources", query={"space": space, "prefix": "c", "limit": 2}).ok()
    admin.wait(admin.delete(greeting, 1))
    admin.wait(admin.delete(entry, 2))


@pytest.fixture
def node(new_cluster, database):
    [node] = new_cluster({"observation": {"intervalSeconds": 3600}}, lease=600).start(1).nodes
    database.query("SELECT format('ALTER TABLE tako.%I SET (autovacuum_enabled = off)', tablename)"
                   " FROM pg_tables WHERE schemaname = 'tako' \\gexec")
    return node


def counted(node, database, column):
    """For each index, once the node has stopped."""
    node.stop()
    rows = database.settled(f"SELECT indexrelname, {column} FROM pg_stat_user_indexes")
    return {name: int(count) for name, count in rows}


@pytest.mark.parametrize("analyzed", ["never", "small", "large"])
def test_no_request_reads_in_proportion_to_the_store(node, database, analyzed):
    admin = node.api
    callers = admin, admin.user("read"), admin.user("write"), admin.new_space().space
    seed = admin.entry()["uid"]
    if analyzed == "small":
        database.query("ANALYZE")
    use_everything(*callers)
    database.query(GROW + ("ANALYZE" if analyzed == "large" else ""), uid=seed)
    time.sleep(PLAN_SECONDS)
    use_everything(*callers)

    node.stop()
    counts = {name: int(count) for name, count in database.settled(ROWS_READ)}
    assert counts["resources_by_place"] > 0
    assert {name: count for name, count in counts.items() if count >= ROWS} == {}


def test_a_search_reads_no_row_whose_name_does_not_match(node, database):
    database.query(GROW, uid=node.api.entry()["uid"])
    # Until every older transaction on the server has ended, a vacuum leaves the rows to be read.
    eventually(lambda: database.query(
        "VACUUM ANALYZE; SELECT 1 FROM pg_class"
        " WHERE oid = 'tako.resources'::regclass AND relallvisible = relpages"))
    time.sleep(PLAN_SECONDS)
    found = node.api.ext("GET", f"/spaces/{node.api.space}/resources", query={"contains": "-19999"})
    assert [item["name"] for item in found.ok()["items"]] == ["copy-19999"]
    assert counted(node, database, "idx_tup_fetch")["resources_by_name"] < ROWS / 100


def test_a_page_does_not_try_every_form_in_every_space(node, database):
    database.query(GROW + "INSERT INTO spaces SELECT 's' || generate_series(1, 1000), 0;"
                   "INSERT INTO grants SELECT :'who', name, 1 FROM spaces WHERE name ~ '^s[0-9]+$'",
                   uid=node.api.new_space().entry()["uid"],
                   who=(reader := node.api.user("read")).principal)
    entry = node.api.entry()
    assert reader.v2("GET", "/resources").ok()["items"] == [entry]
    assert 1000 < counted(node, database, "idx_scan")["resources_by_place"] < 3000


def test_a_list_of_unfinished_operations_looks_into_no_idle_space(node, database):
    member, loner = node.api.user("read"), node.api.user("read")
    database.query(GROW + "INSERT INTO spaces SELECT 's' || generate_series(1, 1000), 0;"
                   "INSERT INTO grants SELECT :'who', name, 1 FROM spaces WHERE name ~ '^s[0-9]+$'",
                   uid=node.api.entry()["uid"], who=member.principal)
    for api, status in itertools.product([node.api, member, loner],
                                         ["queued", "running", "waiting_input", "reconciling"]):
        assert api.ext("GET", "/operations", query={"status": status}).ok()["items"] == []
    assert counted(node, database, "idx_scan")["operations_by_status"] < 100


def test_a_list_of_one_status_passes_no_other_instance(node, database):
    flow = node.api.make(WORKFLOW, {"worker": ref(node.api.make(WORKER, {})), "className": "Flow"})
    database.query("INSERT INTO tako.workflow_instances"
                   " SELECT n, seq, int8send(n), 0, 2, 0, 0, 0, 0"
                   f" FROM tako.resources, generate_series(1, {ROWS}) AS n WHERE uid = :'uid';"
                   "ANALYZE", uid=flow["uid"])
    time.sleep(PLAN_SECONDS)
    assert call(node.api, flow, "list", status="errored").ok()["result"] == {"instances": []}
    assert counted(node, database, "idx_tup_read")["workflow_instances_by_id"] == 0
