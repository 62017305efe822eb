"""Every page passes axe-core and fits a phone."""

from lib.api import ENTRY, GREETING, ref
from lib.console import offered, starved, stuck, tamper
from lib.contract import EXTENSION
from lib.target import WIDGET


def test_every_page(console, hasty_host, console_target, server):
    api = hasty_host.api.but(space="shop")
    api.ext("PUT", "/spaces/shop", {}).ok()
    api.set_principal("ci", grants={"shop": ["read", "write", "use"], "default": ["read"]})
    ci = api.but(token=api.new_token("ci")["token"])

    def make(form, name, **spec):
        return ci.make(form, spec, name=name, offering=offered(api, form))

    waiting = starved(api, console_target, "signing-keys")
    disk = make(WIDGET, "disk-images", value="2 TB")
    machine = make(server, "web-1", size="small", value=4, notes="Serves the shop.",
                   disks=[{"gigabytes": 40, "widget": ref(disk)}])
    entry = make(ENTRY, "motto", key="motto", value="Eight arms, one API")
    banner = make(GREETING, "banner", source=ref(entry), prefix="Today: ")
    make(ENTRY, "a-very-long-name-" + "x" * 111, key="long", value="")
    stuck(ci, console_target, "load-balancer", offering=offered(api, WIDGET))
    console_target.script("replica", apply=["fail-partial"])
    failed = ci.wait(ci.create(WIDGET, {"parent": ref(disk)}, name="replica",
                               offering=offered(api, WIDGET)), "failed")
    tamper(console_target, machine, 2)
    api.until(machine["uid"], lambda seen: seen["observed"]["value"] == 2)
    api.wait(waiting, "waiting_input")

    console.open(api.but(token=None)).inspect("sign-in")
    console.open_in(api, "")
    assert console.texts(".troubles .badge") == [
        "Error", "Reconciling", "Waiting for input", "Drifted"]
    console.inspect("overview")
    console.click("Settle", row="load-balancer")
    console.inspect("settle")

    home = "#/spaces/shop"
    for name, address in {
        "empty": "#/spaces/default",
        "resources": f"{home}/resources",
        "operations": f"{home}/operations",
        "drifted": f"{home}/resources/{machine['uid']}",
        "failed": f"{home}/resources/{failed['resourceUid']}",
        "blocked": f"{home}/resources/{disk['uid']}/delete",
        "delete": f"{home}/resources/{banner['uid']}/delete",
        "forms": f"{home}/new",
        "create": f"{home}/new?form={ENTRY}",
        "spaces": "#/spaces",
        "principals": "#/principals",
        "principal": "#/principals/ci",
        "access": "#/access",
        "missing": f"{home}/resources/nothing",
        "edit": f"{home}/resources/{machine['uid']}/edit",
    }.items():
        console.go(address)
        console.inspect(name)

    console.type("gigabytes", "4")
    console.click("Review")
    console.fault("gigabytes")
    console.field("widget").click()
    console.find("[role=option]")
    console.inspect("fault")
    console.type("gigabytes", "80")
    console.click("Review")
    console.sees("Changes")
    console.inspect("review")
    ci.wait(ci.update(machine["uid"], 1, {**machine["spec"], "size": "large"}))
    console.click("Save")
    console.sees("Their changes")
    console.inspect("conflict")


def test_every_form_gets_a_field_for_each_property(console, api):
    console.open(api)
    for form in api.items(EXTENSION + "/forms"):
        console.go(f"#/spaces/{api.space}/new?form={form['url']}")
        labels = console.texts(
            "[data-pointer='/spec'] > * > .field > :first-child :is(label, .label)")
        assert labels == list(form["schema"].get("properties", {})), form["url"]
