"""What the Host would refuse late in a deploy or a rollback stops it before any change."""

import pytest

from lib.api import ref, unique
from lib.apps import ACTORS, CONSUMER, CRON, DEPLOYMENT, DOMAIN, ENDPOINT, QUEUE, WORKER
from lib.deploy import Project, answering

HANDLERS = "scheduled() {}, queue() {}"
ROOM = "export class Room { fetch() {} alarm() {} socketMessage() {} socketClose() {} " \
       "socketError() {} }\n"
SETTINGS = {"maxBatchSize": 1, "maxBatchTimeoutSeconds": 0, "maxConcurrency": 1, "maxRetries": 0,
            "retryDelaySeconds": 0}


@pytest.fixture
def served(shop):
    """An app that serves, whose next deploy has new code and a migration."""
    shop.write({"sql/1.sql": ""}, sqlite={"DB": {"migrations": "sql"}}, queues=["A", "B"])
    shop.code(ROOM + answering("old", HANDLERS)).deploy()
    shop.write({"sql/2.sql": "CREATE TABLE t (n)"})
    return shop.code(ROOM + answering("new", HANDLERS))


def own(shop, name="shop"):
    return ref(shop.resources()[name])


def refusal(shop, *args):
    with shop.api.unchanged():
        return shop.refusal(*args)


def consume(api, queue, worker=None, **more):
    worker = worker or ref(api.make(WORKER, {}))
    return api.make(CONSUMER, {"queue": queue, "worker": worker, **SETTINGS, **more})


def test_a_domain_that_cannot_be_had(served, api, zone):
    unproven, taken = (f"{unique()}.example.test" for _ in range(2))
    bare = zone.prove(api, f"{unique()}.elsewhere.test")
    holder = api.make(DOMAIN, {"hostname": zone.prove(api, taken),
                               "worker": ref(api.make(WORKER, {}))})
    for name, cause in [(unproven, f'_tako.{unproven}. TXT "tako-proof='),
                        (bare, f"no certificate for {bare}"), (taken, "claimed by another")]:
        said = refusal(served.write(domains=[name]))
        assert cause in said and "tako.yaml:5" in said
    api.wait(api.delete(holder["uid"], 1))
    served.deploy()
    assert served.answer() == "new"


def test_a_queue_that_has_another_consumer(served, api):
    other = consume(api, own(served, "shop-a"))
    served.write(queues={"A": {"consume": {"deadLetterQueue": "NEW"}}, "NEW": None})
    assert f"shop-a has the consumer {other['name']}" in refusal(served)


def test_dead_letters_that_come_back_through_other_consumers(served, api):
    outside = api.make(QUEUE, {"messageRetentionSeconds": 60})
    consume(api, own(served, "shop-b"), deadLetterQueue=ref(outside))
    consume(api, ref(outside), deadLetterQueue=own(served, "shop-a"))
    served.write(queues={"A": {"consume": {"deadLetterQueue": "C"}}, "B": None,
                         "C": {"consume": {"deadLetterQueue": "B"}}})
    assert f"shop-a -> shop-c -> shop-b -> {outside['uid']} -> shop-a" in refusal(served)
    served.write(queues={"A": None, "B": None, "C": {"consume": {"deadLetterQueue": "B"}}}).deploy()


def test_handlers_that_others_need(served, tako, api):
    worker = own(served)
    cron = api.make(CRON, {"worker": worker, "cron": "0 0 1 1 *"})
    consumer = consume(api, own(served, "shop-a"), worker)
    Project(tako, api, "front").code(answering("front"), services={"SHOP": "shop"}).deploy()
    said = refusal(served.code(answering("new")))
    assert f"{cron['name']} needs a `scheduled` handler" in said
    assert f"{consumer['name']} needs a `queue` handler" in said
    said = refusal(served.code(f"export default {{ {HANDLERS} }}"), "--yes")
    assert "front.v1 needs a `fetch` handler" in said


def test_a_version_that_calls_itself_needs_fetch(served):
    served.code("export default { scheduled() {} }", services={"SELF": "shop"})
    assert "shop.v2 needs a `fetch` handler" in refusal(served, "--yes")


def test_an_endpoint_or_a_deployment_under_another_name(served, api):
    for name, form in [("shop.endpoint", ENDPOINT), ("shop.deployment", DEPLOYMENT)]:
        mine = served.resources()[name]
        api.wait(api.delete(mine["uid"], mine["generation"]))
        other = api.make(form, mine["spec"])
        assert f"{name}: shop has {other['name']} in its place" in refusal(served)


def test_a_class_that_another_resource_needs(served, tako, api):
    other = api.make(ACTORS, {"worker": own(served), "className": "Room"})
    assert f"{other['name']} needs the class Room" in served.code(answering("new")).refusal()
    served.code(ROOM + answering("new"), actors={"ROOM": "Room"})
    assert f"stored in {other['name']}" in served.refusal()
    assert served.traffic() == {"v1": 100} and len(tako.json("sql", "ledger", "shop-db")) == 1


def test_a_changed_migration_stops_those_of_other_databases(served, tako):
    both = {"DB": {"migrations": "sql"}, "LOG": {"migrations": "log"}}
    served.write({"log/1.sql": "CREATE TABLE l (n)"}, sqlite=both).deploy()
    served.write({"sql/3.sql": "DROP TABLE t", "log/1.sql": "CREATE TABLE l (n, m)"})
    assert "1.sql" in served.refusal()
    assert len(tako.json("sql", "ledger", "shop-db")) == 2


def test_a_rollback_that_cannot_be_whole(shop, tako, api):
    def refused(*args):
        with api.unchanged():
            return tako.error("rollback", "shop", *args)

    shop.code("export default { scheduled() {} }").deploy()
    shop.code(ROOM + answering("old", HANDLERS), queues={"A": {"consume": True}}).deploy()
    shop.code(ROOM + answering("new"), queues=["A"], actors={"ROOM": "Room"}).deploy()
    assert "shop-room needs the class Room" in refused("--to", "v1")
    assert consume(api, own(shop, "shop-a"))["name"] in refused()
