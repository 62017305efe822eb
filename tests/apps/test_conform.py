"""`tako conform`, with each Edge Form as its fixture."""

import pytest

from lib.apps import (ACTORS, ASSETS, BUCKET, BUNDLE, CONSUMER, CRON, DATABASE, DEPLOYMENT, DOMAIN,
                      ENDPOINT, KV, MIGRATION_SETS, QUEUE, VERSION, WORKER, WORKFLOW, artifact,
                      edge)
from lib.conform import Suite, rules
from lib.domains import TRUSTED
from lib.queues import KEPT, SETTINGS

HOSTNAME = TRUSTED + "${unique}.example.test"
PAGES = {"index.html": "<h1>Hello</h1>"}
SCHEMA = {"1.sql": "CREATE TABLE t (a)"}


def named(name):
    return {"resourceName": name}


def need(name, form, spec, blocked=False):
    return {"name": name, "form": form, "spec": spec, "blocked": blocked}


def plain(form, spec, *needs):
    return {"form": form, "spec": spec, "invalid": {**spec, "unknown": 1}, "needs": needs}


def code(api):
    return artifact(api, {"a.js": "export default { fetch() {} }"}, entrypoint="a.js")


def site(api):
    """A Worker that is deployed without code, as needs: worker, assets, version, deployment."""
    assets = {"bundle": named("assets"), "runWorkerFirst": False, "notFoundHandling": "none"}
    versions = [{"workerVersion": named("version"), "weight": 10000}]
    return [need("worker", WORKER, {}, True),
            need("assets", ASSETS, artifact(api, PAGES), True),
            need("version", VERSION,
                 {"worker": named("worker"), "handlers": [], "assets": assets}, True),
            need("deployment", DEPLOYMENT, {"worker": named("worker"), "versions": versions})]


def last_of(needs):
    return plain(needs[-1]["form"], needs[-1]["spec"], *needs[:-1])


def migration(api, version):
    return plain(edge("SQLiteMigrationApplication", version),
                 {"database": named("database"), "migrationSet": named("set")},
                 need("database", DATABASE, {}, True),
                 need("set", edge("SQLiteMigrationSet", version), artifact(api, SCHEMA), True))


# Each makes a fixture (see docs/conform.md), given a client to upload with.
FIXTURES = {
    "WorkerBundle": lambda api: plain(BUNDLE, code(api)),
    "StaticAssetBundle": lambda api: plain(ASSETS, artifact(api, PAGES)),
    "SQLiteMigrationSet-0.2.0": lambda api: plain(MIGRATION_SETS[0], artifact(api, SCHEMA)),
    "SQLiteMigrationSet-0.3.0": lambda api: plain(MIGRATION_SETS[1], artifact(api, SCHEMA)),
    "SQLiteMigrationSet-0.4.0": lambda api: plain(MIGRATION_SETS[2], artifact(api, SCHEMA)),
    "ActorNamespace": lambda api: plain(ACTORS, {"worker": named("worker"), "className": "Room"},
                                        need("worker", WORKER, {}, True)),
    "ModuleWorker": lambda api: plain(WORKER, {}),
    "WorkerVersion": lambda api: last_of(site(api)[:3]),
    "WorkerVersion-with-code": lambda api: plain(
        VERSION, {"worker": named("worker"), "handlers": ["fetch"], "bundle": named("bundle")},
        need("worker", WORKER, {}, True), need("bundle", BUNDLE, code(api), True)),
    "WorkerDeployment": lambda api: last_of(site(api)),
    "WorkerEndpoint": lambda api: plain(ENDPOINT, {"worker": named("worker")}, *site(api)),
    "AtLeastOnceQueue": lambda api: plain(QUEUE, KEPT),
    "QueueConsumer": lambda api: plain(
        CONSUMER, {"queue": named("queue"), "worker": named("worker"), **SETTINGS},
        need("queue", QUEUE, KEPT, True), need("worker", WORKER, {}, True)),
    "WorkerCronTrigger": lambda api: plain(CRON, {"worker": named("worker"), "cron": "0 0 1 1 *"},
                                           need("worker", WORKER, {}, True)),
    "DurableWorkflow": lambda api: plain(
        WORKFLOW, {"worker": named("worker"), "className": "Flow"},
        need("worker", WORKER, {}, True)),
    "WorkerCustomDomain": lambda api: plain(
        DOMAIN, {"worker": named("worker"), "hostname": HOSTNAME}, *site(api)),
    "EdgeKVNamespace": lambda api: plain(KV, {}),
    "ObjectBucket": lambda api: plain(BUCKET, {}),
    "SQLiteDatabase": lambda api: plain(DATABASE, {}),
    "SQLiteMigrationApplication-0.2.0": lambda api: migration(api, "0.2.0"),
    "SQLiteMigrationApplication-0.3.0": lambda api: migration(api, "0.3.0"),
    "SQLiteMigrationApplication-0.4.0": lambda api: migration(api, "0.4.0"),
}


@pytest.mark.parametrize("name", FIXTURES)
def test_the_form_conforms(shared_host, zone, tmp_path, name):
    suite = Suite(tmp_path, shared_host, shared_host)
    if name == "WorkerCustomDomain":
        zone.trust(shared_host, suite.api)
        zone.trust(shared_host, suite.other)
    FIXTURES[name](suite.other)  # its uploads are needed in both Spaces
    result = suite.run(fixtures=[FIXTURES[name](suite.api)])
    assert rules(result, "fail") == {}
    assert result["passed"] > 50
    assert suite.names() == []
