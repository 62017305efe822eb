"""The PostgreSQL driver when the Host dies, the server goes away, or a statement comes late."""

import json

import pytest

from lib.api import unique
from lib.host import run
from lib.waiting import PATIENCE, eventually

CREATE_STEPS = ["INSERT INTO tako_driver", "CREATE ROLE", "COMMIT\0", "CREATE DATABASE",
                "REVOKE ALL", "CREATE EXTENSION"]
DELETE_STEPS = ["COMMIT\0", "DROP DATABASE", "DROP ROLE"]


def kill_host_at(site, step, delivered, change):
    """The Operation succeeds after the restart. The held statement has still to be released."""
    site.relay.hold(step, delivered)
    op = change()
    site.relay.wait()
    site.host.restart(kill=True).api.wait(op)


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.parametrize("step", CREATE_STEPS)
def test_killing_the_host_in_a_create_leaves_one_pair(site, step, delivered):
    db = site.database(extensions=["citext"])
    kill_host_at(site, step, delivered, lambda: db.create(None))
    assert db.count() == (1, 1) and db.read()["observed"]["ready"]
    assert db.query("SELECT 'a'::citext = 'A'") == [["t"]]
    db.delete()
    site.relay.release()
    assert db.count() == (0, 0)


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.parametrize("step", DELETE_STEPS)
def test_killing_the_host_in_a_delete_spares_the_next_pair_of_that_name(site, step, delivered):
    db = site.database()
    db.create()
    kill_host_at(site, step, delivered, lambda: db.delete(None))
    assert db.count() == (0, 0)
    db.create()
    site.relay.release()
    assert db.query("SELECT 1") == [["1"]]


@pytest.mark.parametrize("delivered", [False, True])
def test_a_late_rotation_cannot_undo_a_later_one(site, delivered):
    db, second, third = site.database(), unique(), unique()
    db.create()
    kill_host_at(site, "COMMIT\0", delivered, lambda: db.update(None, password=second))
    assert db.query("SELECT 1", password=second) == [["1"]]
    db.update(password=third)
    site.relay.release()
    assert db.query("SELECT 1", password=third) == [["1"]]


def test_late_extensions_cannot_undo_an_update(site):
    db = site.database(extensions=["citext"])
    kill_host_at(site, "CREATE EXTENSION", False, lambda: db.create(None))
    db.update(extensions=[])
    site.relay.release()
    assert db.query("SELECT extname FROM pg_extension") == [["plpgsql"]]


def test_a_statement_that_is_still_running_is_ended(site, server):
    db = site.database("super")
    lock = db.open_session(server.url(), "BEGIN; COMMENT ON DATABASE template0 IS 'locked'")

    def waiting():
        return db.by_hand("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'")

    op = db.create(None)
    [first] = eventually(waiting)
    site.host.restart(kill=True)
    assert first not in eventually(lambda: [pid for pid in waiting() if pid != first] and waiting())
    db.by_hand("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    lock.communicate(timeout=PATIENCE)
    db.api.wait(op)
    assert db.count() == (1, 1)


def test_a_call_that_arrives_after_the_delete_is_refused(site):
    db = site.database()
    op = db.create()
    call = {"operation": {**op, "fence": 1}, "resource": db.read(), "state": None,
            "parameters": {"server": "limited"}, "privateInputs": {"password": db.password}}
    db.delete()
    answer = json.loads(run("tako-driver-postgres", site.file, "apply",
                            input=json.dumps(call)).stdout)
    assert (answer["outcome"], answer["error"]["code"]) == ("unknown", "superseded")
    assert db.count() == (0, 0)


def test_a_server_that_is_away_from_the_start_fails_without_effect(own_site):
    own_site.host.start()
    kept, abandoned, made = (own_site.database() for _ in range(3))
    made.create()
    own_site.relay.down = True
    for db in (kept, abandoned):
        db.fails("create", "server_unreachable", "none")
    abandoned.delete()
    made.fails("update", "server_unreachable", "none", password=unique())
    made.fails("delete", "server_unreachable", "none")
    own_site.relay.down = False
    for db in (kept, made):
        db.update()
        assert db.query("SELECT 1") == [["1"]]


def test_a_server_that_crashes_midway_is_waited_for(own_site, server):
    api, relay, db = own_site.host.start().api, own_site.relay, own_site.database()
    relay.hold("CREATE DATABASE", delivered=True)
    op = db.create(None)
    relay.wait()
    server.crash()
    try:
        relay.release()
        eventually(lambda: api.operation(op["id"]).get("error", {}).get("code")
                   == "server_unreachable")
        # Not even a new apply may take the silence for a failure.
        api.ext("POST", f"/operations/{op['id']}/resolve", {"outcome": "retry"}).ok()
        eventually(lambda: ("apply", "server_unreachable") in [
            (line.get("verb"), line.get("code")) for line in own_site.host.log_lines()])
        api.wait(op, "reconciling")
    finally:
        server.start()
    api.wait(op)
    assert db.count() == (1, 1) and db.query("SELECT 1") == [["1"]]
