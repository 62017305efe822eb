"""`tako form new`, `lint` and `publish`."""

import json
import os
import re
import subprocess

import pytest

from lib.authoring import LINE, Author

SPEC = "specification.md"


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path / "home")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_new_takes_names_from_the_folder_and_overwrites_nothing(author):
    assert author.json("form", "new", "forms/dns_record/") == {
        "kind": "DnsRecord", "url": "https://forms.example.com/dns-record/0.1.0/"}
    author.run("form", "lint", "forms/dns_record")
    before = contents(author.home)
    assert "exists already" in author.error("form", "new", ".")
    assert "0.1.0 or 1.0.0" in author.error("form", "new", "x", "--url", LINE + "0.2.0")
    assert "the kind" in author.error("form", "new", "x", "--kind", 'A"B')
    assert contents(author.home) == before


def test_a_hosts_keys_stay_out_of_a_repository_that_had_its_own_rules(author):
    folder = author.home / "old"
    folder.mkdir()
    (folder / ".gitignore").write_text("*.log")
    (folder / ".gitattributes").write_text("* text=auto")
    author.run("form", "new", "old")
    author.git("init")
    ignored = ["old/a.log", "old/data/admin.token"]
    assert author.git("check-ignore", *ignored).split() == ignored
    assert author.git("check-attr", "text", "old/site/a.html").endswith("unset")


def test_the_scaffolded_driver_keeps_its_versions_in_a_shared_site(author):
    for name in ("a", "b"):
        author.run("form", "new", name)
        author.run("form", "publish", name, "--ledger", "ledger.json")
    author.edit("a/form.json", "0.1.0", "0.2.0")
    said = subprocess.check_output([author.home / "a/driver.py", "describe"], input=b"{}")
    assert [form["url"] for form in json.loads(said)["forms"]] == [
        f"https://forms.example.com/a/{version}/" for version in ("0.1.0", "0.2.0")]


def test_the_scaffolded_driver_refuses_a_late_call(author):
    def call(verb, action, fence):
        text = json.dumps({"operation": {"action": action, "fence": fence},
                           "resource": {"uid": "r-1", "spec": {"text": "abc"}}})
        return json.loads(subprocess.check_output([author.home / "driver.py", verb],
                                                  input=text.encode()))

    assert call("reconcile", "create", 2) == {"outcome": "retry"}
    assert call("apply", "create", 1) == {"outcome": "unknown"}
    assert call("observe", None, None)["observed"] == {"exists": False}


@pytest.mark.parametrize("url, said", [
    ("http://forms.example.com/note/1.0.0", "https"),
    (LINE + "latest", "end in a version"),
    ("https://1.0.0", "end in a version"),
    (LINE + "0.0.1", "below 0.1.0"),
    (LINE + "../../../1.0.0", "start with a dot"),
    (LINE + "%2e%2e/1.0.0", "letters, digits"),
    ("https://Forms.example.com/note/1.0.0", "lower case"),
])
def test_a_url_that_cannot_be_a_fixed_address_is_refused(author, url, said):
    author.update("form.json", url=url)
    assert said in author.error("form", "publish")
    assert not (author.home / "site").exists()


def test_lint_reports_every_problem(author):
    headings = re.findall(r"^## (.*)", (author.home / SPEC).read_text(), re.MULTILINE)
    (author.home / SPEC).write_text("# Artifacts\nx\n```\n## Desired input\nx\n```\n<!-- x -->\n\n"
                                    "## References\n### More\n")
    author.update("form.json", privateInputs={"pin": {}}, schema={"type": "object", "default": 1})
    said = [problem["message"] for problem in author.json("form", "lint", status=1)["problems"]]
    assert len(headings) == 9 and len(said) == 12
    for part in [*headings, '"References" is empty', "comment", "input pin", "/schema/default"]:
        assert any(part in message for message in said), part


def test_a_cue_inside_another_word_covers_no_area(author):
    author.edit(SPEC, "## References", "## Preferences")
    assert 'no section "## References"' in author.error("form", "lint")
    author.edit(SPEC, "## Preferences", "## Preferences and cross-references")
    author.run("form", "lint")


def test_a_private_input_is_named_only_by_a_word_of_the_text(author):
    author.update("form.json", privateInputs={"code": {}, "rec": {}})
    said = author.error("form", "lint")
    assert "input code is not" in said and "input rec is not" in said
    author.edit(SPEC, "inputs\n\nNone.", "inputs\n\n`code`, and rec.")
    author.run("form", "lint")


def test_a_no_break_space_matters_only_where_a_heading_was_meant(author):
    author.edit(SPEC, "piece of text", "piece of C#\u00a0code")
    author.run("form", "lint")
    author.edit(SPEC, "## References", "##\u00a0References")
    assert "no-break space" in author.error("form", "lint")


def test_a_pre_release_is_told_to_become_its_release(tmp_path):
    author = Author(tmp_path / "home", "1.0.0-rc.1")
    author.run("form", "publish")
    author.edit("form.json", "1000", "10")
    assert "url to 1.0.0\n" in author.error("form", "publish")


@pytest.mark.parametrize("v", ["", "v"])
def test_a_published_folder_is_compared_with_the_draft(tmp_path, v):
    author = Author(tmp_path / "home", f"{v}1.0.0")
    author.run("form", "publish")
    author.edit("form.json", "1000", "10")
    author.move_to(f"{v}1.0.1")
    result = author.json("form", "diff", f"site/note/{v}1.0.0", ".", status=1)
    assert (result["requiredStep"], result["declaredStep"]) == ("major", "patch")
    assert "needs a major step" in author.error("form", "publish")


def test_files_saved_on_windows_are_the_same_version(author):
    author.run("form", "publish")
    for name in (SPEC, "form.json"):
        path = author.home / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert author.json("form", "publish")["new"] is False
    (author.home / SPEC).write_text("# Note\ncafé", encoding="cp1252")
    assert f"{SPEC}:2: the text is not UTF-8" in author.error("form", "lint")


def test_an_authors_text_stays_text_on_the_page(author):
    author.edit(SPEC, "# Note", """# Note
<script>1</script> [a](javascript:x) [b](JaVa&#115;cript&colon;x) ![c](data:text/html,x)
<vbscript:x> [d](https://example.com/a:b) [e](../a:b "t\\"t") `<a href="data:x">`

| A |
|---|
| 1 |
""")
    author.update("form.json", documentation="</code><script>{{url}}")
    umask = os.umask(0o022)
    try:
        path = author.home / author.json("form", "publish")["page"]
    finally:
        os.umask(umask)
    page = path.read_text()
    assert re.findall(r'(?:href|src)="([^"]*)"', page.split("<main>")[1]) == [
        "#", "#", "#", "#", "https://example.com/a:b", "../a:b"]
    assert "<script" not in page and "<td>1</td>" in page and "{{url}}" in page
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o755)


def test_a_published_version_never_changes(author):
    author.run("form", "publish")
    site = contents(author.home / "site")
    author.edit(SPEC, "piece of text", "short text")
    assert "url to 1.0.1" in author.error("form", "publish")
    author.update("form.json", url=LINE + "1.0.0")
    assert "occupied" in author.error("form", "publish")
    (author.home / "ledger.json").unlink()
    assert "never overwritten" in author.error("form", "publish")
    assert contents(author.home / "site") == site


def test_each_version_follows_from_its_neighbours(author):
    def publish(version, status=0):
        author.move_to(version)
        return author.run("form", "publish", status=status).stderr

    assert "a line starts at" in publish("1.1.0", 1)
    publish("1.0.0")
    author.edit("form.json", "1000", "2000")
    assert "needs a minor step" in publish("1.0.1", 1)
    assert "resets the numbers" in publish("1.3.1", 1)
    publish("1.3.0")
    author.edit("form.json", "2000", "3000")
    assert "later version would not follow" in publish("1.1.0", 1)
    author.edit("form.json", "3000", "1000")
    publish("1.0.1")
    assert sorted(os.listdir(author.home / "site/note")) == ["1.0.0", "1.0.1", "1.3.0"]


def test_a_run_that_was_cut_short_can_be_repeated_but_no_link_is_followed(author, tmp_path):
    author.run("form", "publish")
    whole = contents(author.home)
    (author.home / "ledger.json").unlink()
    (author.home / "site").rename(tmp_path / "elsewhere")
    (author.home / "site").symlink_to(tmp_path / "elsewhere")
    assert "through a link" in author.error("form", "publish")
    (author.home / "site").unlink()
    (tmp_path / "elsewhere").rename(author.home / "site")
    (author.home / "site/note/1.0.0" / SPEC).unlink()
    author.run("form", "publish")
    assert contents(author.home) == whole
