"""--prune and destroy delete only what they have shown, and only when told to."""

import pytest

from lib.api import ENTRY, GREETING, ref, unique
from lib.cli import Tako
from lib.manifests import by_name, column, entry, greeting, killed_at_change, widget, write
from lib.proxy import is_change
from lib.waiting import eventually

PRUNE = "--prune", "--yes"


def test_only_what_this_manifest_created_is_pruned(tako, api):
    api.entry(name="foreign")
    tako.run("apply", *write(tako, entry("adopted"), entry("other"), name="other.yaml"))
    tako.run("apply", *write(tako, *map(entry, ["kept", "dropped", "replaced", "vanished"]),
                             entry("adopted", "changed"), greeting("g", "dropped")))
    tako.run("delete", "replaced", "vanished")
    api.entry(name="replaced")

    file = write(tako, entry("kept"))
    with api.unchanged():
        tako.run("apply", *file)
        plan = tako.json("plan", *file, "--prune", status=2)
    assert list(column(plan).items()) == [("kept", "none"), ("g", "delete"), ("dropped", "delete")]
    assert column(tako.json("apply", *file, *PRUNE)) == column(plan)
    assert sorted(by_name(api)) == ["adopted", "foreign", "kept", "other", "replaced"]
    tako.run("plan", *file, "--prune")
    assert "dropped" not in "".join(path.read_text() for path in tako.home.rglob("*.json"))


@pytest.mark.parametrize("line", [["apply", "--prune"], ["destroy", "--prune"]])
def test_it_shows_and_asks(tako, api, line):
    tako.run("apply", *write(tako, entry("a"), entry("b")))
    file = write(tako, entry("a", "changed"))
    with api.unchanged():
        result = tako.run(*line, *file, status=1)
        assert f"- delete b (KeyValueEntry, {by_name(api, 'uid')['b']})" in result.stdout
        assert "--yes" in result.stderr
        status, shown = tako.on_terminal(*line, *file, typed="n\n")
        assert status == 1 and shown.index("delete") < shown.index("[y/N]")
    assert tako.on_terminal(*line, *file, typed="y\n")[0] == 0
    assert by_name(api, "generation") == ({"a": 2} if line[0] == "apply" else {})


def test_it_refuses_without_a_record_or_with_an_empty_manifest(tako, api):
    tako.run("apply", *write(tako, entry("a"), entry("b")))
    other = api.new_space()
    with api.unchanged():
        assert "manifest is empty" in tako.error("apply", *write(tako), *PRUNE)
        file = write(tako, entry("a"), entry("new"))
        assert "there is none" in tako.error("apply", *file, *PRUNE, "-s", other.space)
        another = write(tako, entry("a"), name="n.yaml")
        assert "there is none" in tako.error("apply", *another, *PRUNE)
        assert "--id" in tako.error("apply", "-f", "-", *PRUNE,
                                    input=(tako.home / "m.yaml").read_text())
        [record] = (tako.journal.parent / "manifests").iterdir()
        record.write_text(record.read_text()[:-9])
        assert f"{record} is damaged" in tako.error("apply", *file, *PRUNE)
        record.unlink()
        for _ in range(2):
            assert "there is none" in tako.error("apply", *file, *PRUNE)
    assert other.resources() == []


def test_what_has_moved_to_another_manifest_is_left(tako, api):
    tako.run("apply", *write(tako, *map(entry, ["kept", "moved", "tried", "dropped"])))
    tako.run("apply", *write(tako, entry("moved"), entry("tried"), name="n.yaml"))
    tako.run("apply", *write(tako, entry("moved"), name="n.yaml"))
    file = write(tako, entry("kept"))
    assert "moved stays" in tako.run("apply", *file, *PRUNE).stderr
    assert sorted(by_name(api)) == ["kept", "moved"]
    tako.run("apply", *write(tako, entry("new"), name="n.yaml"), *PRUNE)
    tako.run("plan", *file, "--prune")
    assert sorted(by_name(api)) == ["kept", "moved", "new"]


def test_a_record_is_for_one_host(tako, proxied):
    tako.run("apply", *write(tako, entry("a"), entry("b")))
    assert "there is none" in proxied.error("apply", *write(tako, entry("a")), *PRUNE)


def test_a_manifest_is_known_by_its_real_paths_or_its_id(tako, api):
    x, y = write(tako, entry("x"), name="x.yaml"), write(tako, entry("y"), name="y.yaml")
    tako.run("apply", *x, *y)
    write(tako, name="y.yaml")
    tako.run("apply", "-f", tako.home / "y.yaml", "-f", "./x.yaml", *PRUNE)
    assert list(by_name(api)) == ["x"]

    tako.run("apply", *write(tako, entry("a"), entry("b")), "--id", "app")
    write(tako, entry("a"))
    tako.run("apply", "-f", "-", "--id", "app", *PRUNE, input=(tako.home / "m.yaml").read_text())
    assert sorted(by_name(api)) == ["a", "x"]


def test_a_target_that_is_still_referred_to_is_not_pruned(tako, api):
    tako.run("apply", *write(tako, entry("e"), greeting("g", "e")))
    with api.unchanged():
        assert "refers to e, which --prune would delete" in tako.error(
            "apply", *write(tako, greeting("g", "e")), *PRUNE)


def test_a_referrer_lets_go_first(tako, api, shared_target):
    old, new, holder = unique(), unique(), unique()
    tako.run("apply", *write(tako, widget(old), widget(holder, old), entry("e")))
    file = write(tako, widget(new), widget(holder, new))
    shared_target.script(new, apply=["fail-none"])
    assert column(tako.json("apply", *file, *PRUNE, status=1), "status") == {
        new: "failed", holder: "skipped", old: "skipped", "e": "succeeded"}
    tako.run("apply", *file, *PRUNE)
    assert sorted(by_name(api)) == sorted([new, holder])


def test_a_failed_create_is_prunable(tako, api, shared_target):
    name = shared_target.script(unique(), apply=["fail-partial"])
    tako.run("apply", *write(tako, entry("e"), widget(name)), status=1)
    tako.run("apply", *write(tako, entry("e")), *PRUNE)
    assert list(by_name(api)) == ["e"] and shared_target.objects(name) == {}


@pytest.mark.parametrize("between", [[], ["resume"], ["apply", "-f", "other.yaml"]])
@pytest.mark.parametrize("arrives", [False, True])
def test_what_a_killed_apply_created_is_prunable(proxied, proxy, api, arrives, between):
    write(proxied, entry("other"), name="other.yaml")
    file = write(proxied, entry("e"), greeting("g", "e"))
    with killed_at_change(proxied, proxy, "apply", *file,
                          when=lambda r: is_change(r) and b"resourceUid" in r.body) as deliver:
        if arrives:
            deliver()
    file = write(proxied, entry("kept"))
    assert column(proxied.json("plan", *file, "--prune", status=2))["e"] == "delete"
    if between:
        proxied.run(*between)
    proxied.run("apply", *file, *PRUNE)
    assert set(by_name(api)) - {"other"} == {"kept"}
    assert proxied.journal_text() == ""


def test_a_name_that_another_took_first_is_never_recorded(proxied, proxy, api):
    with killed_at_change(proxied, proxy, "apply", *write(proxied, entry("e"))):
        api.make(ENTRY, entry("e")["spec"], name="e")
    proxied.run("apply", "-f", "m.yaml")
    proxied.run("apply", *write(proxied, entry("kept")), *PRUNE)
    assert sorted(by_name(api)) == ["e", "kept"]


def test_an_unanswered_create_is_given_up_after_the_replay_window(new_host, new_proxy, tmp_path):
    host = new_host({"limits": {"replayWindowSeconds": 2}})
    tako = Tako(tmp_path / "home", proxy := new_proxy(host))
    with killed_at_change(tako, proxy, "apply", *write(tako, entry("e"))) as deliver:
        path = f"/operations/{deliver().json['id']}"
    eventually(lambda: host.api.v2("GET", path).status != 200)
    assert "replay window is over" in tako.run("apply", "-f", "m.yaml").stderr
    assert len(proxy.changes) == 1 and tako.journal_text() == ""
    tako.run("apply", *write(tako, entry("kept")), *PRUNE)
    assert by_name(host.api, "generation") == {"e": 1, "kept": 1}


def test_destroy_goes_from_referrers_to_targets(proxied, proxy, api):
    chain = [unique() for _ in range(4)]
    api.entry(name="outside")
    file = write(proxied, widget(chain[0]), *map(widget, chain[1:], chain))
    proxied.run("apply", *file)
    uids = by_name(api, "uid")
    # The order is the Host's references', whatever the manifest says by now.
    file = write(proxied, *map(widget, chain), widget("absent", "nowhere", colour="red"))
    with api.unchanged():
        assert list(column(proxied.json("plan", *file, "--destroy", status=2))) == chain[::-1]
    proxy.requests.clear()
    assert proxied.json("destroy", *file, "--yes")["summary"]["delete"] == 4
    assert [request.path.split("/")[-1] for request in proxy.changes] == [
        uids[name] for name in chain[::-1]]
    assert list(by_name(api)) == ["outside"]
    assert "Nothing to delete" in proxied.run("destroy", *file).stdout


def test_destroy_stops_at_what_is_not_its_own(tako, api):
    file = write(tako, entry("held"), entry("free"))
    tako.run("apply", *file)
    api.make(GREETING, {"source": ref(by_name(api)["held"])}, name="theirs")
    with api.unchanged():
        assert "not this document's to destroy" in tako.error(
            "destroy", *write(tako, entry("free"), entry("theirs"), name="n.yaml"), "--yes")
    assert "dependency_conflict" in tako.error("destroy", *file, "--yes")
    assert sorted(by_name(api)) == ["held", "theirs"]


@pytest.mark.parametrize("typed, status, left", [("y\n", 0, 0), ("n\n", 1, 1)])
def test_a_manifest_from_a_pipe_is_confirmed_at_the_terminal(tako, api, typed, status, left):
    tako.run("apply", *write(tako, entry("a")))
    with tako.terminal("sh", "-c", "cat m.yaml | tako destroy -f -") as terminal:
        terminal.expect("[y/N]")
        terminal.type(typed)
        assert (terminal.status(), len(api.resources())) == (status, left)
