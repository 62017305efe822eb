"""Certificates from a real CA, pebble, through the real uacme."""

import ssl
import time

import pytest

from lib.api import ref, unique
from lib.apps import DOMAIN, ENDPOINT, App
from lib.backup import backup, restored
from lib.cluster import Cluster
from lib.contract import seconds
from lib.data import query
from lib.database import Database
from lib.domains import Pebble, site_of
from lib.host import STORE
from lib.queues import metric, set_timer, timers
from lib.waiting import eventually

HALF_A_WEEK = 7 * 43200


@pytest.fixture(scope="module")
def pebble(tmp_path_factory, zone):
    with Pebble(tmp_path_factory.mktemp("pebble"), zone) as running:
        yield running


@pytest.fixture
def config(pebble, zone):
    return {"gateway": {"resolver": zone.address, "domain": "apps.public.test"},
            "acme": dict(pebble.acme)}


def page(api, zone, name=None):
    """A Worker that serves /a, and the spec of a domain for it."""
    app = App(api).deploy(files={"a": "page"})
    return app, {"hostname": zone.prove(api, name or f"{unique()}.test"), "worker": ref(app.worker)}


def serial(site):
    with site.socket() as connection:
        return connection.getpeercert()["serialNumber"]


def make_due(host, uid, name, columns="renew_at = 1"):
    host.stop()
    query(host, f"UPDATE certificates SET {columns} WHERE hostname = '{name}'")
    set_timer(host, "certificate", uid, name, 1)
    host.start()


def test_a_certificate_is_issued_renewed_and_released(new_host, config, pebble, zone, tmp_path):
    host = new_host(config)
    api, pebble.door.to = host.api, host.gateway_port
    app, spec = page(api, zone, f"{'a' * 63}.{unique()}.test")  # too long for a common name
    name = spec["hostname"]
    creates = [api.create(DOMAIN, spec), api.create(ENDPOINT, {"worker": ref(app.worker)})]
    for made in [api.get(api.wait(each)["resourceUid"]) for each in creates]:
        assert all(made["observed"].values())
        assert site_of(api, made["output"]["hostname"], pebble.root).fetch("/a").text == "page"
    uid, site = creates[0].json["resourceUid"], site_of(api, name, pebble.root)
    first = serial(site)
    assert list((host.data / "acme").iterdir()) == []
    [renew_at] = query(host, f"SELECT renew_at FROM certificates WHERE hostname = '{name}'")
    assert timers(host, uid, "next") == [renew_at]

    # With no challenge under way, a CA's handshake gets nothing.
    probe = site_of(api, name, pebble.root)
    probe.tls.set_alpn_protocols(["acme-tls/1"])
    with pytest.raises(ssl.SSLError, match="ALERT"):
        probe.socket()

    if STORE == "sqlite":
        file = backup(host, tmp_path / "backup")
        assert not any(b"PRIVATE KEY" in each.read_bytes() for each in host.data.glob("tako.db*"))
        assert serial(site_of(restored(new_host, file, config).start().api, name,
                              pebble.root)) == first

    make_due(host, uid, name)
    eventually(lambda: serial(site) != first)
    eventually(lambda: metric(host, "certificates_overdue") == 0)
    assert metric(host, "certificate_orders_total") == 1

    # A renewal that fails is told of, and `tlsReady` ends with the certificate.
    host.config["acme"]["command"] = ["absent-uacme"]
    make_due(host, uid, name)
    eventually(lambda: any("installs uacme" in line["message"] for line in app.logs()))
    assert api.get(uid)["observed"]["tlsReady"] and site.fetch("/a").text == "page"
    assert metric(host, "certificates_overdue") == 1
    assert metric(host, "certificate_order_failures_total") == 1
    make_due(host, uid, name, "expires = 1")
    api.until(uid, lambda domain: not domain["observed"]["tlsReady"])

    api.wait(api.delete(uid, 1))
    assert name not in query(host, "SELECT hostname FROM certificates") and not timers(host, uid)
    with pytest.raises(ssl.SSLCertVerificationError):
        site.fetch()


def test_an_order_that_fails_or_is_cut_keeps_its_claim(new_host, config, pebble, zone):
    host = new_host({**config, "limits": {"drainSeconds": 0}})
    api, pebble.door.to = host.api, host.port  # which answers no challenge
    _, spec = page(api, zone)
    name = spec["hostname"]
    op = api.wait(api.create(DOMAIN, spec), "failed")
    uid = op["resourceUid"]
    assert (op["effect"], op["error"]["code"]) == ("partial", "certificate_failed")
    assert "port 443" in op["error"]["message"] and "acme:error" in op["error"]["message"]
    assert not api.get(uid)["observed"]["tlsReady"]

    pebble.door.to, seen = host.gateway_port, pebble.front.connections
    pebble.front.open.clear()
    update = api.update(uid, 1, spec).ok()
    for attempt, kill in enumerate([False, True]):
        eventually(lambda: pebble.front.connections > seen + attempt)
        assert api.operation(update["id"])["effect"] == "unknown"
        api.delete(uid, 2).refused("resource_busy")
        api.create(DOMAIN, spec).refused("dependency_conflict", "claimed")
        host.restart(kill)
    pebble.front.open.set()
    api.wait(update)
    assert site_of(api, name, pebble.root).fetch("/a").text == "page"
    assert list((host.data / "acme").iterdir()) == []


def test_a_space_has_only_so_many_orders(new_host, config, zone):
    config["acme"].update(command=["false"], ordersPerWeek=2)
    host = new_host(config)
    greedy, modest = host.api.new_space(), host.api.new_space()

    def order(api, form=DOMAIN):
        spec = {"worker": ref(App(api).worker)}
        if form == DOMAIN:
            spec["hostname"] = zone.prove(api, f"{unique()}.test")
        op = api.wait(api.create(form, spec), "failed")
        api.wait(api.delete(op["resourceUid"], 1))
        return op["error"]

    assert [order(greedy, form)["code"] for form in (DOMAIN, ENDPOINT, ENDPOINT)] == [
        "certificate_failed", "certificate_failed", "certificate_quota"]
    host.restart(kill=True)
    when = order(greedy)["message"].split("(acme.ordersPerWeek); update this Resource after ")[1]
    assert seconds(when) - time.time() == pytest.approx(HALF_A_WEEK, abs=600)
    assert metric(host, "certificate_orders_total") == 0
    assert order(modest)["code"] == "certificate_failed"
    query(host, f"UPDATE meta SET value = CAST(value AS bigint) - {HALF_A_WEEK * 1000}"
                f" WHERE name = 'acme-orders of {greedy.space}'")
    assert [order(greedy)["code"] for _ in range(2)] == ["certificate_failed", "certificate_quota"]


def test_any_node_answers_the_challenge_and_all_serve(tmp_path, config, pebble, zone):
    with Cluster(tmp_path, Database(), config, lease=30) as cluster:
        orderer, other = cluster.add().start(), cluster.add()
        _, spec = page(orderer.api, zone)
        pebble.front.open.clear()
        op = orderer.api.wait(orderer.api.create(DOMAIN, spec), "running")
        pebble.door.to = other.start().gateway_port
        pebble.front.open.set()
        orderer.api.wait(op)
        sites = [site_of(api, spec["hostname"], pebble.root) for api in cluster.spread(orderer.api)]
        assert len({serial(site) for site in sites}) == 1
