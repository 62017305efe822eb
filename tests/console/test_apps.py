"""The pages of apps, on real Workers."""

import json

from selenium.webdriver import Keys

from lib.apps import VERSION, App
from lib.console import MARKUP
from lib.contract import EXTENSION
from lib.queues import HANDLERS, Queue


def code(word):
    return f"""export default {{ fetch(request) {{
        if (request.url.endsWith("/fail")) throw new Error("out of ink");
        console.log({json.dumps(word)}, {json.dumps(MARKUP)});
        return new Response({json.dumps(word)});
    }} }}"""


def test_an_app_is_watched_and_rolled_back(console, api):
    console.open_in(api, "apps").sees("No apps yet")
    app = App(api)
    old, new = app.new_version(code("old")), app.new_version(code("new"))
    app.select((new, 10000))
    assert (app.fetch().text, app.fetch("/fail").status) == ("new", 500)

    console.refresh()
    console.lists("td.minor", ["2 requests", "1 error"])
    console.inspect("apps")
    console.click(app.worker["name"])
    console.lists(".share", ["100%", "0%"])
    assert console.texts(".plot b") == ["1", "1"]
    assert console.find(".address a").get_property("href") == app.site.url + "/"
    console.sees(f"new {MARKUP}", ".log")
    console.inspect("app")

    console.click("Roll back", row=old["name"])
    app.select((old, 2500), (new, 7500))
    console.click("Roll back")
    console.sees("has just changed", "dialog")
    console.click("Cancel")
    console.lists(".share", ["75%", "25%"])
    console.click("Roll back", row=old["name"])
    console.click("Roll back")
    console.lists(".share", ["0%", "100%"])
    assert app.fetch().text == "old"
    console.sees(f"old {MARKUP}", ".log")
    assert sum(line.startswith("new") for line in console.texts(".log .message")) == 1

    console.go(f"#/spaces/{api.space}/resources/{old['uid']}")
    assert len(console.texts(".node")) == 4
    console.inspect("version")
    console.open_in(api.user("read"), f"apps/{app.worker['uid']}").find(".share")
    assert not {"Promote", "Roll back", "Split traffic"} & set(console.texts("a, button"))
    console.click("Overview")
    console.sees("App requests")


def test_a_queue_shows_what_waits_to_those_who_may_use_it(console, api):
    jobs, dead = Queue(api), Queue(api, "dead")
    jobs.send("a", "b", delaySeconds=600)
    dead.send("c")
    page = f"resources/{jobs.uid}"
    console.open_in(api, page).sees("Delayed\n2", "dl")
    console.sees("Consumer\nNone", "dl")
    app = App(api).deploy("export default { fetch() {}, queue() {}, scheduled() {} }",
                          handlers=HANDLERS)
    jobs.attach(app, deadLetterQueue=dead.ref)
    console.refresh()
    console.sees("1 message in dead", "dl")
    console.sees(jobs.consumer["name"], "dl")
    console.inspect("queue")
    console.open_in(api.user("read"), page).sees("References")
    assert "Messages" not in console.texts("h2")


def test_nested_names_and_values_stay_whole(console, api):
    app = App(api)
    spec = app.spec(code("a"), vars={"NOT_FOUND_HANDLING": "none", "RUN_WORKER_FIRST": False})
    app.select((api.make(VERSION, spec, name="guestbook.production"), 10000))
    for resource in api.resources():
        if {"vars", "versions"} & set(resource["spec"]):
            console.open_in(api, f"resources/{resource['uid']}").find(".nested")
            console.inspect("nested-" + resource["form"].split("/")[-3])


def test_a_number_shows_its_range_and_a_delete_its_loss(console, api):
    edge = {form["kind"]: form["url"] for form in api.items(EXTENSION + "/forms")
            if form["url"].startswith("https://edge.")}
    console.open_in(api, f"new?form={edge['QueueConsumer']}")
    assert console.field("maxBatchSize").get_property("placeholder") == "1 to 100"
    unexplained = console.script("""const forms = arguments[0];
        const script = document.querySelector("script[type=module]").src;
        return import(new URL("parts/edge.js", script)).then(
          ({lossOf}) => forms.filter((form) => !lossOf(form)))""", list(edge.values()))
    assert unexplained == []


def test_a_version_asks_for_the_secrets_that_its_spec_names(console, api):
    app = App(api)
    spec = app.spec("export default { fetch: (_, env) => new Response(env.KEY) }")
    console.open_in(api, f"new?form={VERSION}")
    console.type("Name", "typed")
    console.click("Edit as JSON")
    console.type("spec", json.dumps(spec))
    console.click("Edit as fields")
    console.click("Add to requiredSensitiveVars")
    console.browser.switch_to.active_element.send_keys("KEY")
    console.script("""const clipboardData = new DataTransfer();
        clipboardData.setData("text", "two\\nlines");
        arguments[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData}))""",
                   console.field("KEY"))
    console.inspect("create-version")
    console.field("Name").send_keys(Keys.ENTER)
    console.click("Create")
    console.sees("Succeeded", ".timeline")
    assert app.select((api.resources(name="typed")[0], 10000)).fetch().text == "two\nlines"
