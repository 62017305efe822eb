"""Creating, editing, deleting and settling, and what goes wrong on the way."""

from selenium.webdriver import Keys

from lib.api import ENTRY, GREETING, ref, unique
from lib.console import MARKUP, starved, stuck
from lib.contract import EXTENSION
from lib.target import WIDGET

# Notes the key of each change, and loses the answers to the first three.
LOSE_ANSWERS = """
const real = fetch;
window.keys = [];
window.fetch = async (path, options) => {
  const key = options.headers["Idempotency-Key"];
  const lost = key && keys.push(key) <= 3;
  const response = await real(path, options);
  if (lost) throw new TypeError("lost");
  return response;
};
"""


def test_creating_from_a_descriptor(console, api, console_target):
    name, widget = unique(), api.make(WIDGET, {}, name="part_" + unique())
    api.make(WIDGET, {})
    console.open_in(api, "new")
    console.sees("A machine, with its disks.")
    console.click("Server")
    console.type("Name", widget["name"])
    console.click("Review")
    assert "required" in console.fault("size").lower()

    console.field("size").send_keys("large")
    for label in ["Add to disks", "Add to disks", "Remove from disks"]:
        console.click(label)
    for typed, fault in [("5", "10"), ("9007199254740993", "15 digits")]:
        console.type("gigabytes", typed, Keys.ENTER)
        assert fault in console.fault("gigabytes")
    console.type("gigabytes", "20")
    console.type("widget", "nothing", Keys.ENTER)
    assert WIDGET in console.fault("widget")
    console.type("widget", "RT_")
    console.lists("[role=option]", [widget["name"]])
    console.field("widget").send_keys(Keys.DOWN, Keys.ENTER)
    console.type("value", '{"a": 1, "a": 2}')
    console.click("Review")
    assert "repeated" in console.fault("value")
    console.type("value", '{"__proto__": 0.1}')
    console.type("sshKey", "hunter2", Keys.ENTER)
    assert "already has" in console.fault("Name")

    console.type("Name", name, Keys.ENTER)
    console.sees(widget["name"], "ins")
    assert "hunter2" not in console.browser.page_source and not api.resources(name=name)
    console.click("Create")
    console.sees("Succeeded", ".timeline")
    assert api.resources(name=name)[0]["spec"] == {
        "size": "large", "disks": [{"gigabytes": 20, "widget": ref(widget)}],
        "value": {"__proto__": 0.1}}
    assert console_target.calls(name, "apply")[0]["privateInputs"] == {"sshKey": "hunter2"}


def test_an_edit_keeps_what_it_did_not_touch(console, api, server):
    spec = {"size": "small", "region": "", "notes": "a\r\nb\rc\n\0 ", "disks": [], "public": False,
            "backup": {"gigabytes": 1e21}, "value": [None, MARKUP]}
    uid = api.make(server, spec)["uid"]
    console.open_in(api, f"resources/{uid}/edit")
    assert not console.field("region").is_enabled()
    console.click("Edit as JSON")
    console.click("Edit as fields")
    console.field("size").send_keys("large")
    console.click("Review")
    console.lists("del .value, ins .value", ["small", "large"])
    console.click("Save")
    console.sees("Generation 2", ".timeline")
    assert api.get(uid)["spec"] == {**spec, "size": "large"}


def test_a_double_click_and_retries_use_one_key(console, api):
    entry = api.entry("old")
    console.open_in(api, f"resources/{entry['uid']}/edit")
    console.script(LOSE_ANSWERS)
    console.type("value", "new")
    console.click("Review")
    console.script("arguments[0].click(); arguments[0].click()", console.find("button", "Save"))
    console.sees("No clear answer")
    for label in ["Back", "Review", "Save"]:
        console.click(label)
    console.sees("Saved")
    keys = console.script("return keys")
    assert keys == keys[:1] * 4 and api.get(entry["uid"])["generation"] == 2


def test_a_conflicting_edit_shows_what_changed_and_keeps_both(console, api, server):
    uid = api.make(server, {"size": "small", "notes": "first"})["uid"]
    other = api.user("read", "write")
    console.open_in(api, f"resources/{uid}/edit")
    console.type("notes", "mine")
    console.click("Review")
    console.find("button", "Save")
    other.wait(other.update(uid, 1, {"size": "large", "notes": MARKUP}))

    console.click("Save")
    console.sees(f"{other.principal} made generation 2")
    console.sees("You both changed notes")
    assert console.texts("ins .value") == ["large", MARKUP, "mine"]
    assert api.get(uid)["generation"] == 2
    for label in ["Keep my changes", "Review", "Save"]:
        console.click(label)
    console.sees("Generation 3", ".timeline")
    assert api.get(uid)["spec"] == {"size": "large", "notes": "mine"}


def test_a_blocked_delete_shows_its_blockers(console, api):
    entry = api.entry(name="source")
    api.make(GREETING, {"source": ref(entry)}, name="greeting")
    console.open_in(api, f"resources/{entry['uid']}")
    console.click("Delete")
    console.sees("It cannot be deleted yet")
    assert console.texts(".node[title$='blocks deletion'] strong") == ["greeting"]
    assert not console.look("button", "Delete source")

    console.click("Delete it first")
    console.sees("Its outputs: text")
    console.click("Delete greeting")
    console.sees("This Resource was deleted")
    console.go(f"#/spaces/{api.space}/resources/{entry['uid']}/delete")
    console.click("Delete source")
    console.sees("No Resources yet")
    assert api.resources() == []
    console.click("Operations")
    console.sees("greeting (deleted)", "td")


def test_an_offering_is_chosen_by_the_user(console, hasty_host):
    api = hasty_host.api.new_space()
    console.open_in(api, f"new?form={ENTRY}")
    assert console.look("a[href='https://terms.example/paid']") and not console.look(":checked")
    console.click("Paid")
    console.type("Name", "chosen")
    console.type("key", "k", Keys.ENTER)
    console.click("Create")
    console.sees("Created chosen")
    assert api.resources()[0]["offering"]["id"] == "paid"


def test_an_admin_settles_a_stuck_operation(console, api, console_target):
    op = stuck(api, console_target, unique())
    console.open_in(api, "")
    console.click("Settle")
    console.click("Part of it took effect")
    console.click("Settle")
    console.lists(".troubles .badge", ["Error"])
    [settled] = api.items(EXTENSION + "/operations", resource=op["resourceUid"])
    assert (settled["status"], settled["effect"]) == ("failed", "partial")
    console.find(".troubles a").click()
    console.sees("settled by admin", ".timeline")


def test_secrets_are_supplied_again(console, hasty_host, console_target):
    api = hasty_host.api.new_space()
    op = api.wait(starved(api, console_target, unique()), "waiting_input")
    console.open_in(api, f"resources/{op['resourceUid']}")
    console.click("Supply secrets")
    console.type("password", "wrong", Keys.ENTER)
    console.sees("That did not work", "dialog")
    console.type("password", "hunter2", Keys.ENTER)
    console.lists("dialog", [])
    # On a slow machine they may expire once more before the call.
    assert api.operation(op["id"])["updatedAt"] > op["updatedAt"]
