"""The identity ledger and freeze manifests, with and without git history."""

import hashlib
import json
import shutil

import pytest

from lib.authoring import LINE, Author

URL = LINE + "1.0.0/"
PAGE = "site/note/1.0.0/index.html"


@pytest.fixture
def author(tmp_path):
    author = Author(tmp_path / "home")
    author.run("form", "publish")
    author.commit()
    return author


def digest(path):
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def test_other_bytes_fail_even_with_their_digest_until_they_are_restored(author):
    page = author.home / PAGE
    recorded = digest(page)
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    assert "its line ends or BOM have changed" in author.error("ledger", "verify")
    author.edit("ledger.json", recorded, digest(page))
    author.commit()
    assert f"{URL} has other bytes than in commit" in author.error("ledger", "verify")
    assert author.json("ledger", "verify", "--no-history") == {"verified": True, "history": False}
    author.git("revert", "--no-edit", "HEAD")
    assert author.json("ledger", "verify") == {"verified": True, "history": True}


def test_a_removed_ledger_frees_nothing(author):
    author.git("rm", "-r", "ledger.json", "site")
    author.commit()
    assert f"{URL} was removed" in author.error("form", "publish")


def move(author, folder, *names):
    (author.home / folder).mkdir()
    author.git("mv", *names, folder)


def test_a_ledger_takes_its_history_along_when_it_moves(author):
    page = author.home / PAGE
    recorded = digest(page)
    move(author, "a", "ledger.json", "site")
    author.commit()
    author.run("ledger", "verify", "a/ledger.json")
    page = author.home / "a" / PAGE
    page.write_text("other")
    author.edit("a/ledger.json", recorded, digest(page))
    author.commit()
    author.git("mv", "a/ledger.json", "a/ids.json")
    author.git("mv", "a", "b")
    author.commit()
    assert f"{URL} has other bytes than in commit" in author.error("ledger", "verify", "b/ids.json")


def test_a_ledger_inherits_nothing_from_a_stranger_that_is_deleted(author):
    author.git("rm", "-r", "ledger.json", "site")
    author.run("form", "new", "other")
    author.run("form", "publish", "other")
    author.commit()
    assert author.json("ledger", "verify", "other/ledger.json")["history"] is True


def test_a_manifest_takes_its_history_along_when_it_moves(author):
    author.run("ledger", "freeze", "v1.json", "form.json")
    author.commit()
    move(author, "a", "v1.json", "form.json")
    author.commit()
    author.run("ledger", "verify", "a/v1.json")
    frozen = digest(author.home / "a/form.json")
    author.edit("a/form.json", "1000", "10")
    author.edit("a/v1.json", frozen, digest(author.home / "a/form.json"))
    author.commit()
    author.git("mv", "a", "b")
    author.commit()
    assert "v1.json has changed since commit" in author.error("ledger", "verify", "b/v1.json")


def test_history_is_read_as_the_present_is(author):
    entries = json.loads((author.home / "ledger.json").read_text())["identities"]
    head = "kind: tako.identities@v1\nretired: []\nidentities: "
    (author.home / "ids.yaml").write_text(head + json.dumps(entries))
    author.run("ledger", "freeze", "v1.json", "form.json")
    manifest = author.home / "v1.json"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes())
    author.commit()
    author.run("ledger", "verify", "v1.json")
    (author.home / "ids.yaml").write_text(head + "[]")
    assert f"{URL} was removed" in author.error("ledger", "verify", "ids.yaml")


def test_only_links_into_the_root_must_be_frozen(author):
    (author.home / "spec").mkdir()
    (author.home / "spec/q&a.md").write_text("None.")
    (author.home / "spec/a.md").write_text(
        "[1](../README.md) <mailto:a@example.md> [2](//example.com/b.md) [3](../spec/q&a.md#x)")
    freeze = ("ledger", "freeze", "spec/v1.json", "spec/a.md")
    said = author.error(*freeze)
    assert "links to q&a.md, which" in said and "has 1 fault" in said
    author.run(*freeze, "spec/q&a.md")


def test_a_file_that_cannot_be_read_is_not_said_to_lack_an_identity(author):
    (author.home / "schema.json").write_text('{"$id": "urn:a",}')
    assert "trailing commas" in author.error("ledger", "record", "schema.json")


def test_an_entry_that_a_merge_dropped_is_missed(author):
    author.git("checkout", "-b", "side")
    author.run("ledger", "record", "takod.yaml", "--id", "config")
    author.commit()
    author.git("checkout", "-")
    author.git("merge", "--no-ff", "--no-edit", "--strategy", "ours", "side")
    assert "config was removed" in author.error("ledger", "verify")


def test_a_retired_identity_keeps_its_bytes_and_is_never_reused(author):
    before = (author.home / "ledger.json").read_text()
    assert "--because" in author.error("ledger", "retire", URL)
    assert "is not in" in author.error("ledger", "retire", "x", "--because", "y")
    assert author.json("ledger", "retire", URL, "--because", "unsafe")["retiredBecause"] == "unsafe"
    author.commit()
    assert "is retired" in author.error("form", "publish")
    assert "is retired" in author.error("ledger", "record", PAGE, "--id", URL)
    author.update("ledger.json", identities=json.loads(before)["identities"])
    assert "listed twice" in author.error("ledger", "verify")
    (author.home / "ledger.json").write_text(before)
    assert "is in use again" in author.error("ledger", "verify")
    author.git("checkout", "ledger.json")
    (author.home / PAGE).unlink()
    assert f"{PAGE} is missing" in author.error("ledger", "verify")


def test_a_version_is_retired_whole_and_once(author):
    author.run("ledger", "retire", URL, "--because", "unsafe")
    again = author.run("ledger", "retire", URL, "--because", "slow")
    assert "retired already" in again.stdout + again.stderr
    ledger = json.loads((author.home / "ledger.json").read_text())
    assert ledger["identities"] == []
    assert [entry["retiredBecause"] for entry in ledger["retired"]] == ["unsafe"] * 3
    author.edit("form.json", "1000", "10")
    author.move_to("1.0.1")
    assert "needs a major step" in author.error("form", "publish")


def test_paths_stay_inside_the_root(author, tmp_path):
    shutil.copy(author.home / PAGE, tmp_path / "page")
    assert "must be inside" in author.error("ledger", "record", "../page", "--id", "x")
    assert "--id" in author.error("ledger", "record", PAGE)
    author.edit("ledger.json", PAGE, "../page")
    assert "plain path inside the root" in author.error("ledger", "verify")


def test_a_shallow_clone_fails_and_an_empty_repository_passes(author):
    author.git("clone", "--depth", "1", author.home.as_uri(), "copy")
    assert "shallow clone" in author.error("ledger", "verify", "copy/ledger.json")
    shutil.rmtree(author.home / "copy/.git")
    author.git("init", "copy")
    assert author.json("ledger", "verify", "copy/ledger.json")["history"] is False


def test_a_repository_cannot_have_its_commands_run(author, tmp_path):
    marker, script = tmp_path / "ran", tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch '{marker}'\n")
    script.chmod(0o755)
    blob = author.git("rev-parse", "HEAD:ledger.json")
    (author.home / ".git/info/attributes").write_text("* filter=x diff=x\n")
    for name in ("core.fsmonitor", "core.pager", "pager.rev-list", "filter.x.smudge",
                 "filter.x.clean", "diff.x.textconv", "remote.origin.uploadpack"):
        author.git("config", name, script)
    author.run("ledger", "verify")

    # A partial clone would fetch the object that it lacks, here from itself.
    author.git("config", "remote.origin.url", author.home)
    author.git("config", "remote.origin.promisor", "true")
    (author.home / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "git cannot read" in author.error("ledger", "verify")
    assert not marker.exists()


def test_a_history_that_git_has_lost_does_not_pass(author):
    blob = author.git("rev-parse", "HEAD:ledger.json")
    (author.home / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "git cannot read" in author.error("ledger", "verify")


def test_a_freeze_holds_to_the_commit_that_added_it(author):
    freeze = ("ledger", "freeze", "v1.json", "a.md", "form.json")
    (author.home / "a.md").write_text("[b](./specification.md#x) [c](decisions/1.md)")
    assert "links to specification.md, which is not frozen" in author.error(*freeze)
    author.run(*freeze, "specification.md")
    assert "never changes" in author.error(*freeze)
    assert author.json("ledger", "verify", "v1.json")["history"] is False
    author.commit()
    assert author.json("ledger", "verify", "v1.json")["history"] is True
    frozen = digest(author.home / "form.json")
    author.move_to("2.0.0")
    assert "form.json has other bytes" in author.error("ledger", "verify", "v1.json")
    author.edit("v1.json", frozen, digest(author.home / "form.json"))
    author.commit()
    said = author.error("ledger", "verify", "v1.json")
    assert "v1.json has changed since commit" in said and "form.json is not as in commit" in said


def test_a_manifest_in_takoforms_layout_has_its_schema_closure_checked(author):
    ids, entries = [f"https://example.com/s/{name}.json" for name in ("a", "b")], []
    for id, body in zip(ids, ({"items": {"$ref": "../s/b.json#/x"}}, {"$ref": "#/x"})):
        paths = {"source": f"spec/schemas/{id[-6:]}", "public": f"website/public/s/{id[-6:]}"}
        for path in (author.home / path for path in paths.values()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"$id": id, **body}))
        entries.append({"id": id, "sha256": digest(path), **paths})
    (author.home / "ids.json").write_text(json.dumps({
        "kind": "takoform.public-schema-identities@v1", "identities": entries, "retired": []}))
    schemas = {"ledger": "ids.json", "rootIds": ids[:1], "closureIds": ids}
    (author.home / "spec/v1.json").write_text(json.dumps({
        "kind": "takoform.host-api.freeze", "lane": "forms.takoform.com/v1", "normativeProse": [],
        "schemas": schemas}))
    author.commit()
    verify = ("ledger", "verify", "spec/v1.json", "--root", ".")
    author.run("ledger", "verify", "ids.json")
    author.run(*verify)
    author.update("spec/v1.json", schemas={**schemas, "closureIds": [ids[0], "urn:other"]})
    said = author.error(*verify)
    assert f"{ids[1]}, which closureIds lacks" in said and "urn:other, to which no root" in said
