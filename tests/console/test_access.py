"""Signing in, what each kind of user is offered, and the admin's pages."""

from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from lib.api import ENTRY, unique
from lib.console import stuck
from lib.contract import EXTENSION


def test_a_shared_link_leads_through_signing_in_to_its_page(console, api):
    entry = api.entry(name="shared")
    console.open_in(api.but(token=None), f"resources/{entry['uid']}")
    for wrong in ["tako_wrong", "tako_é"]:
        console.type("Token", wrong, Keys.ENTER)
        console.sees("does not know this token")

    console.type("Token", f" {api.token} ", Keys.ENTER)
    console.sees("shared", "h1")
    urls = console.script("return [location.href, ...performance.getEntries().map(e => e.name)]")
    assert not [url for url in urls if api.token in url]
    assert not [url for url in urls if "://" in url and not url.startswith(api.origin + "/")]
    assert console.script("return [localStorage['tako.token'], document.cookie]") == [None, ""]

    console.click("Sign out")
    console.sees("Sign in", "h1")
    assert console.script("return sessionStorage.length") == 0


def test_a_revoked_token_is_forgotten(console, api):
    user = api.user("read")
    console.open(user.but(token=None))
    console.click("Stay signed in on this device")
    console.type("Token", user.token, Keys.ENTER)
    console.sees(api.space, "h1")
    assert console.script("return localStorage['tako.token']") == user.token

    api.ext("DELETE", f"/principals/{user.principal}").ok()
    console.refresh()
    console.sees("no longer accepts your token")
    assert console.script("return localStorage['tako.token']") is None


def test_a_reader_sees_everything_and_is_offered_no_change(console, api, console_target):
    entry = api.entry("to be read")
    op = stuck(api, console_target, unique())
    home = f"#/spaces/{api.space}"
    console.open(api.user("read"))
    for page, seen in [("/resources", entry["name"]), ("", "the target is silent"),
                       (f"/resources/{entry['uid']}", "to be read"),
                       (f"/resources/{op['resourceUid']}", "Reconciling")]:
        console.go(home + page)
        assert seen.lower() in console.texts("main")[0].lower()
        assert not {"New Resource", "Edit", "Delete", "Settle", "Principals", "Spaces"} & set(
            console.texts("a, button"))

    for address in [f"{home}/resources/{entry['uid']}/edit", f"{home}/new", "#/spaces",
                    f"{home}/resources/{entry['uid']}/delete", "#/principals"]:
        console.go(address)
        assert console.texts("h1") == ["No access"]
    for address in ["#/spaces/default", f"{home}/resources/..%2F..", "#/nowhere"]:
        console.go(address)
        assert console.texts("h1") == ["Not found"]


def test_a_writer_who_may_not_read_can_still_create(console, api):
    console.open_in(api.user("write"), f"new?form={ENTRY}")
    console.type("Name", "blind")
    console.type("key", "k", Keys.ENTER)
    console.click("Create")
    console.sees("Created blind")
    console.sees("You may not read this Space")


def test_an_admin_sets_up_a_space_a_principal_and_a_token(console, api):
    space, name = unique(), unique()
    console.open(api, "#/spaces")
    console.click("New Space")
    console.type("Name", space, Keys.ENTER)
    console.sees("No Resources yet")

    console.click("Principals")
    console.click("New principal")
    console.type("Name", "admin", Keys.ENTER)
    console.sees("There is already a principal named admin")
    console.type("Name", name, Keys.ENTER)
    console.find(f"input[aria-label='read in {space}']").click()
    console.click("Save permissions")
    console.sees("Saved")
    console.click("New token")
    user = api.but(token=console.find("dialog code").text)
    assert user.ext("GET", "/whoami").ok()["grants"] == {space: ["read"]}

    console.click("Done")
    console.click("Revoke")
    console.click("Revoke")
    console.sees("No tokens")
    user.ext("GET", "/whoami").refused("unauthenticated")
    console.click("Delete")
    console.click("Delete")
    console.sees("Principals", "h1")
    api.ext("GET", f"/principals/{name}").refused("not_found")


def test_a_space_past_the_first_page_can_be_granted_and_entered(console, hasty_host):
    api = hasty_host.api
    *_, first, last = sorted(api.new_space().space for _ in range(7))
    user = api.but(space=first).user("use")
    console.open(api, f"#/principals/{user.principal}")
    console.find("input[aria-label='write in Another Space']").click()
    console.click("Save permissions")
    console.sees("needs both a name and a permission")
    console.inspect("principal-many")
    console.find("input[aria-label='Another Space']").send_keys(last, Keys.ENTER)
    assert console.find(f"input[aria-label='write in {last}']").is_selected()
    assert user.ext("GET", "/whoami").ok()["grants"] == {first: ["use"], last: ["write"]}

    console.find(".space select").send_keys(Keys.SHIFT)
    Select(console.find(".space select")).select_by_value(last)
    console.sees(last, "h1")


def test_saving_permissions_undoes_no_change_made_meanwhile(console, hasty_host):
    api = hasty_host.api.new_space()
    space, other = api.space, api.new_space().space
    name = api.user(admin=True, grants={space: ["write", "use"]}).principal
    path = f"/principals/{name}"
    console.open(api, "#" + path)
    theirs = api.set_principal(name, grants={space: ["use"], other: ["read"]})

    def toggle_and_save(*permissions):
        for permission in permissions:
            console.find(f"input[aria-label='{permission} in {space}']").click()
        console.click("Save permissions")

    toggle_and_save("read")
    console.sees("It changed while you were editing")
    assert api.ext("GET", path).ok() == theirs
    assert console.texts("td.term") == ["admin", f"in {space}", f"in {other}"]
    console.inspect("principal-conflict")
    toggle_and_save()
    console.lists("td.term", [])
    assert api.ext("GET", path).ok() == {
        "name": name, "admin": False, "grants": {space: ["read", "use"], other: ["read"]}}

    api.ext("DELETE", path).ok()
    toggle_and_save("use")
    console.sees("There is no principal")
    api.ext("GET", path).refused("not_found")


def test_an_admin_deletes_a_space_only_once_it_is_empty(console, api):
    api = api.but(space="0" * 9 + unique())
    api.ext("PUT", f"/spaces/{api.space}", {}).ok()
    entry = api.entry()
    console.open(api, "#/spaces")
    console.click("Delete", row=api.space)
    console.click("Delete")
    console.sees("That did not work", "dialog")
    api.delete(entry["uid"], 1).ok()
    console.click("Delete")
    console.sees("Deleted")
    assert {"name": api.space} not in api.items(EXTENSION + "/spaces")
