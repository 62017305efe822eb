"""WorkerCustomDomain, with the operator's certificates. test_acme.py has those of a CA."""

import random
import re
import signal
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import ref, unique
from lib.apps import DOMAIN, ENDPOINT, KV, WORKER, App
from lib.deploy import answering
from lib.domains import certify, covering, proof, site_of
from lib.host import StartFailed
from lib.waiting import PATIENCE, eventually, together

AVAILABLE = {"dnsControlVerified": True, "tlsReady": True, "activeDeploymentRouteReady": True}
CRON_ONLY = {"code": "export default { scheduled() {} }", "handlers": ["scheduled"]}


def spec(worker, hostname):
    return {"hostname": hostname, "worker": ref(worker)}


def preview(api, wanted):
    body = {"action": "create", "input": api.envelope(DOMAIN, wanted)}
    return api.v2("POST", "/previews", body).ok()


@pytest.fixture
def name():
    return f"{unique()}.example.test"


@pytest.fixture
def worker(api):
    return api.make(WORKER, {})


@pytest.fixture
def wildcard(shared_host):
    return (shared_host.folder / "certificates/all.crt").read_text()


def test_a_domain_follows_its_deployment_and_owns_nothing_else(api, zone, name, wildcard):
    app = App(api)
    given = zone.prove(api, name).upper() + "."
    domain = api.make(DOMAIN, spec(app.worker, given))
    uid, site = domain["uid"], site_of(api, name, wildcard)
    assert domain["spec"]["hostname"] == given
    assert domain["output"] == {"hostname": name, "url": f"https://{name}/"}
    assert domain["observed"] == {**AVAILABLE, "activeDeploymentRouteReady": False}
    assert site.fetch().status == 503

    assert app.deploy(files={"a.txt": "asset"}).site and site.fetch("/a.txt").text == "asset"
    app.deploy("export default { fetch: (r) => new Response(r.url, { status: 500 }) }")
    assert site.fetch("/x").text == f"{site.url}/x"
    assert api.get(uid)["observed"] == AVAILABLE

    deaf = app.new_version(**CRON_ONLY)
    api.wait(api.delete(app.endpoint["uid"], 1))
    with api.unchanged():
        api.update(app.deployment["uid"], 2, app.weights((app.version, 9999), (deaf, 1))).refused(
            "dependency_conflict", domain["name"], "fetch")

    others = [each for each in api.resources() if each["uid"] != uid]
    api.wait(api.delete(uid, 1))
    assert site.fetch().status == 404
    assert api.resources() == others
    app.select((deaf, 10000))
    api.create(DOMAIN, spec(app.worker, name)).refused("dependency_conflict", "fetch")


def test_a_domain_alone_keeps_its_worker(api, zone, worker, name):
    domain = api.make(DOMAIN, spec(worker, zone.prove(api, name)))
    with api.unchanged():
        api.delete(worker["uid"], 1).refused("dependency_conflict")
    api.wait(api.delete(domain["uid"], 1))
    api.wait(api.delete(worker["uid"], 1))


def test_a_bad_spec_is_refused_before_any_lookup(api, zone, worker, name):
    malformed = ["", ".", "example", "example.", "a..test", ".a.test", "a.test..", "*.a.test",
                 "-a.test", "a-.test", "a_b.test", "a b.test", "a/../b.test", "a.test:443",
                 "a.test\n", "a.test\0.b", "bücher.test", "192.0.2.1", "192.0.2.1.", "::1", "[::1]",
                 "a" * 64 + ".test", ".".join(["a" * 63] * 3 + ["a" * 62]), 7, None]
    stranger = api.new_space().make(WORKER, {})
    asked = len(zone.asked)
    with api.unchanged():
        for hostname in malformed:
            api.create(DOMAIN, spec(worker, hostname)).refused("invalid_spec", "/spec/hostname")
        for hostname in ["x.apps.localhost", "Apps.Localhost.", "other.localhost"]:
            api.create(DOMAIN, spec(worker, hostname)).refused("invalid_spec", "Host's own")
        good = spec(worker, name)
        for wanted in [{"hostname": name}, {"worker": ref(worker)}, {**good, "more": 1},
                       {**good, "worker": {**ref(worker), "name": "a"}}, spec(stranger, name)]:
            api.create(DOMAIN, wanted).refused("invalid_spec")
        api.create(DOMAIN, good, privateInputs={"a": "b"}).refused("capability_required")
        api.user("read", "write").create(DOMAIN, good).refused("forbidden")
        proof(api.user("read", "use"), name).refused("forbidden")
        proof(api, "*.a.test").refused("invalid_request", "wildcard")
    api.create(DOMAIN, spec(api.make(KV, {}), name)).refused("invalid_spec", "ModuleWorker")
    assert len(zone.asked) == asked


def test_the_grammar_and_the_normal_form_agree_with_a_model(api):
    label = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
    rng = random.Random(6)
    for _ in range(150):
        given = "".join(rng.choices("aaaZZ19-.._", k=rng.randint(1, 7)))
        given += ".Test" * rng.randrange(2)
        normal = given.lower().removesuffix(".")
        answer = proof(api, given)
        if re.fullmatch(rf"({label}\.)+(?!\d+$){label}", normal):
            assert answer.ok()["hostname"] == normal
        else:
            answer.refused("invalid_request")


def test_a_proof_holds_for_one_principal_and_one_name(api, zone, worker, name):
    other, wanted = api.user("read", "write", "use"), spec(worker, name)
    record = proof(api, name.upper() + ".").ok()["record"]
    assert (record["name"], record["type"]) == (f"_tako.{name}", "TXT")
    at, value = record["name"], record["value"]

    def refused(finding):
        told = api.create(DOMAIN, wanted).refused("dependency_conflict", at, value, finding)
        assert preview(api, wanted)["errors"][0]["message"] == told["detail"]
        seen = proof(api, name).ok()
        assert not seen["verified"] and finding in seen["finding"]

    with api.unchanged():
        refused("no TXT record")
        zone.prove(other, name)
        zone.texts[at] += [proof(api, "a" + name).ok()["record"]["value"], value + "0", ""]
        refused("4 TXT records")
        zone.texts["elsewhere.test"] = ["v=spf1 -all", (value[:9], value[9:])]
        zone.aliases[at] = "elsewhere.test"
        assert preview(api, wanted)["valid"] and proof(api, name).ok()["verified"]
        zone.broken.add(at)
        refused("DNS servers fail")
    zone.broken.clear()
    assert api.make(DOMAIN, wanted)["observed"]["dnsControlVerified"]


def test_only_a_new_create_asks_dns(api, zone, worker, name):
    wanted, key = spec(worker, zone.prove(api, name)), unique()
    op = api.create(DOMAIN, wanted, key, name="shop").ok()
    uid, asked = op["resourceUid"], len(zone.asked)
    del zone.texts[f"_tako.{name}"]
    assert api.create(DOMAIN, wanted, key, name="shop").ok() == op

    api.update(uid, 1, spec(worker, "a" + name)).refused("invalid_spec", "/spec/hostname")
    api.update(uid, 1, spec(api.make(WORKER, {}), name)).refused("invalid_spec", "/spec/worker")
    api.wait(api.update(uid, 1, spec(worker, name.title() + ".")))
    domain = api.get(uid)
    assert domain["output"]["hostname"] == name and domain["observed"]["dnsControlVerified"]
    api.wait(api.delete(uid, 2))
    assert len(zone.asked) == asked
    api.create(DOMAIN, wanted).refused("dependency_conflict", "needs proof")


def test_a_name_has_one_claim_on_the_whole_host(api, zone, name):
    callers = [api.new_space().user("read", "write", "use") for _ in range(4)]
    specs = [spec(each.make(WORKER, {}), zone.prove(each, name).upper() + "." * (i % 2))
             for i, each in enumerate(callers)]
    answers = together(*[lambda c=c, s=s: c.create(DOMAIN, s) for c, s in zip(callers, specs)])
    [won] = [i for i, answer in enumerate(answers) if answer.status == 200]
    answers[won - 1].refused("dependency_conflict", "claimed")
    callers[won].create(DOMAIN, specs[won]).refused("dependency_conflict", "claimed")
    callers[won].wait(callers[won].delete(answers[won].json["resourceUid"], 1))
    callers[won - 1].make(DOMAIN, specs[won - 1])


def test_a_slow_lookup_holds_up_nothing_else(api, zone, worker, name):
    at, release = f"_tako.{zone.prove(api, name)}", threading.Event()
    zone.before[at] = lambda: release.wait(PATIENCE)
    with ThreadPoolExecutor() as pool:
        create = pool.submit(api.create, DOMAIN, spec(worker, name))
        eventually(lambda: zone.asked.count(at) > 1)
        api.wait(api.delete(worker["uid"], 1))
        release.set()
        create.result().refused("invalid_spec", "/spec/worker")


def test_the_operators_files_come_and_go(new_host, zone, tmp_path):
    host = new_host({"gateway": covering(tmp_path, zone)})
    api = host.api
    app = App(api).deploy(files={"a": "page"})
    longest = ".".join(["xn--bcher-kva" + "a" * 50] * 3 + ["a" * 56, "test"])
    assert len(longest) == 253 and proof(api, longest).ok()["certificateSource"] is None
    wanted = spec(app.worker, zone.prove(api, longest))
    op = api.wait(api.create(DOMAIN, wanted), "failed")
    uid = op["resourceUid"]
    assert op["effect"] == "partial"
    assert re.search("gateway.certificates.*acme.directory", op["error"]["message"])
    assert api.get(uid)["observed"] == {**AVAILABLE, "tlsReady": False}
    assert len(api.get(uid)["output"]["url"]) == 262
    host.restart(kill=True)
    api.create(DOMAIN, wanted).refused("dependency_conflict", "claimed")

    def reload(ready):
        host.signal(signal.SIGHUP)
        api.until(uid, lambda domain: domain["observed"]["tlsReady"] == ready)

    chain = tmp_path / "live/fullchain.pem"
    site = site_of(api, longest, certify(chain, chain.with_name("privkey.pem"), longest.upper()))
    reload(True)
    api.wait(api.update(uid, 1, wanted))
    assert site.fetch("/a").text == "page"

    chain.write_text("half written")
    host.signal(signal.SIGHUP)
    eventually(lambda: f"{chain} holds no certificate" in host.log)
    assert site.fetch("/a").text == "page"
    chain.unlink()
    reload(False)
    with pytest.raises(ssl.SSLCertVerificationError):
        site.fetch("/a")


def test_an_endpoint_that_the_wildcard_has_left_says_so(new_host, zone, tmp_path):
    host = new_host({"gateway": covering(tmp_path, zone)})
    api = host.api
    app = App(api).deploy(files={"a": "page"})
    hostname, uid = app.site.hostname, app.endpoint["uid"]
    host.config["gateway"]["domain"] = "apps.example.test"
    host.restart()
    api.tls.load_verify_locations(host.ca)
    api.until(uid, lambda endpoint: not endpoint["observed"]["tlsReady"])
    op = api.wait(api.update(uid, 1, app.endpoint["spec"]), "failed")
    assert (op["effect"], op["error"]["code"]) == ("partial", "no_certificate")
    assert api.make(ENDPOINT, {"worker": ref(api.make(WORKER, {}))})["observed"]["tlsReady"]

    old = certify(tmp_path / "old.crt", tmp_path / "old.key", "*.apps.localhost")
    host.signal(signal.SIGHUP)
    api.until(uid, lambda endpoint: endpoint["observed"]["tlsReady"])
    assert site_of(api, hostname, old).fetch("/a").text == "page"

    host.args += ["--origin", f"https://api.example.test:{host.port}"]
    host.restart()
    api.tls.load_verify_locations(host.ca)
    for reserved in ["api.example.test", "a.b.apps.example.test"]:
        api.create(DOMAIN, spec(app.worker, reserved)).refused("invalid_spec", "Host's own")


@pytest.mark.parametrize("config, cause", [
    ({"gateway": {"resolver": "dns.example.test"}}, "/gateway/resolver"),
    ({"gateway": {"resolver": "127.0.0.1:0"}}, "/gateway/resolver"),
    ({"gateway": {"certificates": "absent"}}, "/gateway/certificates"),
    ({"acme": {"acceptTerms": True}}, "directory"),
    ({"acme": {"directory": "http://localhost/", "acceptTerms": True}}, "https"),
    ({"acme": {"directory": "https://localhost/"}}, "acceptTerms"),
])
def test_a_bad_setting_is_named(new_host, config, cause):
    with pytest.raises(StartFailed, match=cause):
        new_host(config)


def test_deploy_prints_the_record(shop, tako, api, zone, name, wildcard):
    shop.code(answering("shop"), domains=[name.upper()])
    line = tako.run("domain", "record", name).stdout.strip()
    with api.unchanged():
        assert line in shop.refusal()
    assert "no TXT record" in tako.error("domain", "check", name)

    at, _, value = line.split()
    zone.texts[at.rstrip(".")] = [value.strip('"')]
    assert tako.json("domain", "check", name)["certificateSource"] == "files"
    site = site_of(api, name, wildcard)
    assert f"and at {site.url}/" in tako.run("deploy", "shop").stdout
    assert site.fetch().text == "shop"
    with api.unchanged():
        shop.deploy()
        assert "must be a DNS name" in shop.code(answering("new"), domains=["a_b.test"]).refusal()
    shop.write(domains=None).deploy()
    assert site.fetch().status == 404
