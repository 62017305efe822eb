"""The Nth allocation, write or sync fails, or the power goes there: nothing that was acknowledged
is lost, nothing is done twice, and no answer is wrong.

Each sweep tries a few N, or with TAKO_FULL_SIZE=1 every N until the life has no Nth event.
"""

import base64
import itertools
import os

import pytest

from lib.api import ENTRY, ref, unique
from lib.apps import BUCKET, DATABASE, KV, MIGRATION_SETS, artifact
from lib.changes import Change
from lib.contract import EXTENSION, TERMINAL
from lib.data import call
from lib.host import run
from lib.sql import application_form
from lib.sweep import Sweep, Unavailable
from lib.target import WIDGET

pytestmark = pytest.mark.sqlite

FULL = bool(os.environ.get("TAKO_FULL_SIZE"))


class Failed(Exception):
    """An Operation has, and says that it had no effect."""


def carry_out(sweep, change):
    """Returns the Resource's UID once the change has succeeded."""
    api = sweep.api
    op = sweep.persist(lambda: change.send(api).ok())

    def is_remembered():
        assert api.v2("GET", f"/operations/{op['id']}").ok()["generation"] == change.generation
        assert change.send(api).ok()["id"] == op["id"]

    def has_ended():
        latest = api.v2("GET", f"/operations/{op['id']}").ok()
        if latest["status"] not in TERMINAL:
            raise Unavailable(latest)
        if latest["status"] == "failed":
            assert latest["effect"] == "none" and sweep.fault != "power", latest
            assert sweep.left.value <= 0, latest
            raise Failed(change.name, op["id"])

    def stays_ended():
        assert api.v2("GET", f"/operations/{op['id']}").ok()["status"] == "succeeded"

    sweep.promises[change.key] = is_remembered
    sweep.persist(has_ended)
    sweep.promises[op["id"]] = stays_ended
    return op["resourceUid"]


def live(sweep, form, old, new):
    api = sweep.api
    create = Change.create(api, form, old)
    uid = carry_out(sweep, create)
    carry_out(sweep, Change("update", create.name, {"spec": new}, uid, 1))
    resource = sweep.persist(lambda: api.v2("GET", f"/resources/{uid}").ok())
    assert (resource["generation"], resource["observed"]["value"]) == (2, new["value"])
    carry_out(sweep, Change("delete", create.name, None, uid, 2))

    def happened_once():
        ops = api.request("GET", EXTENSION + "/operations", query={"resource": uid}).ok()
        assert [op["generation"] for op in ops["items"]] == [3, 2, 1]
        named = api.v2("GET", "/resources", query={"name": create.name}).ok()
        assert named["items"] == []

    sweep.promises[uid] = happened_once
    return create.name


def in_store(sweep, target):
    key = unique()
    live(sweep, ENTRY, {"key": key, "value": "old"}, {"key": key, "value": "new"})


def dispatched(sweep, target, value="new"):
    name = live(sweep, WIDGET, {"value": "old"}, {"value": value})

    def took_effect_once():
        assert [effect["generation"] for effect in target.effects(name)] == [1, 2, 3]

    sweep.promises[name] = took_effect_once


def handshake(sweep, target):
    def whoami():
        assert sweep.api.but().ext("GET", "/whoami").ok()["name"] == "admin"

    sweep.persist(whoami)
    sweep.promises["whoami"] = whoami


def keep_bytes(sweep, form):
    api, payload = sweep.api, os.urandom(300000)
    resource = {"uid": carry_out(sweep, Change.create(api, form, {}))}

    def is_kept():
        assert base64.b64decode(call(api, resource, "get", key="k").ok()["bytes"]) == payload

    sweep.persist(lambda: call(api, resource, "put", payload, key="k").ok())
    sweep.promises[resource["uid"]] = is_kept


def blobs(sweep, target):
    keep_bytes(sweep, BUCKET)
    keep_bytes(sweep, KV)


def database(sweep, target):
    api = sweep.api
    resource = {"uid": carry_out(sweep, Change.create(api, DATABASE, {}))}

    def sql(method, text):
        return call(api, resource, method, sql=text).ok()["result"]

    def has_rows(count):
        assert sql("query", f"SELECT count(*) AS n FROM t WHERE i <= {count}")["rows"] == [
            {"n": count}]

    files = sweep.persist(lambda: artifact(api, {"1.sql": "CREATE TABLE t (i PRIMARY KEY, b)"}))
    migrations = {"uid": carry_out(sweep, Change.create(api, MIGRATION_SETS[0], files))}
    carry_out(sweep, Change.create(api, application_form(),
                                   {"database": ref(resource), "migrationSet": ref(migrations)}))
    for i in 1, 2:
        sweep.persist(lambda: sql("execute", f"REPLACE INTO t VALUES ({i}, zeroblob(9000))"))
        sweep.promises["rows"] = lambda count=i: has_rows(count)


def checkpoint(sweep, target):
    """Fills the log so far that the thread copies it, and goes on writing until it starts again."""
    def generation_of_log():
        with open(sweep.host.data / "tako.db-wal", "rb") as log:
            return log.read(24)[12:]

    def has_started_again():
        carry_out(sweep, Change.create(sweep.api, ENTRY, {"key": unique(), "value": ""}))
        if generation_of_log() == first and sweep.restarts == restarts:
            raise Unavailable()

    restarts = sweep.restarts
    dispatched(sweep, target, os.urandom(400000).hex())
    first = generation_of_log()
    sweep.persist(has_started_again)


def first_start(sweep, target):
    sweep.start_anew()
    handshake(sweep, target)


def first_blob(sweep, target):
    """Its folders are still to be made."""
    n, sweep.left.value = sweep.left.value, 0
    sweep.start_anew()
    sweep.left.value = n
    keep_bytes(sweep, BUCKET)


def restart(sweep, target):
    """A clean stop removes the log, so the start makes a new one."""
    n, sweep.left.value = sweep.left.value, 0
    sweep.host.stop()
    sweep.left.value = n
    sweep.start()
    in_store(sweep, target)


# The life, the fault, the name of the only file or folder that meets it, and the N of a normal run.
SWEEPS = [
    (in_store, "allocation", "", range(1, 300, 43)),
    (dispatched, "allocation", "", (100,)),
    (handshake, "allocation", "", (30, 110)),
    (in_store, "error", "", (2,)),
    (in_store, "power", "", (4,)),
    (dispatched, "error", "", ()),
    (dispatched, "power", "", (6,)),
    (blobs, "error", "", ()),
    (blobs, "power", "", (10,)),
    (first_blob, "error", "", ()),
    (first_blob, "error", "blobs", (2,)),
    (database, "error", "", ()),
    (database, "error", "databases", (4,)),
    (database, "power", "", (80,)),
    (first_start, "error", "", ()),
    (first_start, "power", "", (20,)),
    (restart, "error", "", ()),
    (restart, "error", "data", (1,)),
    (checkpoint, "error", "tako.db", ()),
    (checkpoint, "power", "tako.db", (300,)),
]


@pytest.mark.parametrize("life, fault, file, some", [row for row in SWEEPS if FULL or row[3]],
                         ids=lambda value: getattr(value, "__name__", None))
def test_a_fault_at_the_nth_event_does_no_harm(new_host, target, life, fault, file, some):
    host = new_host({"drivers": [target.driver()] if life in (dispatched, checkpoint) else [],
                     "observation": {"intervalSeconds": 3600}}, start=False,
                    env={"FAULTS_FILE": file} if file else {})
    sweep = Sweep(host, fault)
    sweep.start()
    sweep.connect()
    handshake(sweep, target)

    def whole_life(sweep):
        try:
            life(sweep, target)
        except Failed as failure:
            name, op = failure.args
            assert op not in [effect["id"] for effect in target.effects(name)]

    struck = 0
    for n in itertools.count(1, 97 if life is checkpoint else 1) if FULL else some:
        print(n, end=" ", flush=True)
        if not sweep.run(n, whole_life):
            break
        struck += 1
    print(f"\n{life.__name__}, {fault}: {struck} faults, {sweep.restarts} restarts")
    assert struck
    host.stop()
    assert run("takod", "check", *host.place).returncode == 0
