"""Manifests as people write them give the same Resources, or a message with file and line."""

import json
import shutil

import pytest

from lib.api import ENTRY, unique
from lib.host import ROOT
from lib.manifests import by_name, column, entry, write
from lib.target import VAULT, WIDGET

CLEAN = f"""\
form: {ENTRY}
name: a
spec:
  key: no
  value: |
    café
    on
---
form: {ENTRY}
name: b
spec: {{key: yes, value: on}}
"""
SPECS = {"a": {"key": "no", "value": "café\non\n"}, "b": {"key": "yes", "value": "on"}}
DOCUMENTS = [{"form": ENTRY, "name": name, "spec": spec} for name, spec in SPECS.items()]

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "comments": "# top\n" + CLEAN.replace("name: a", "name: a  # first\n\n# next"),
    "empty-documents": "---\n---\n# none\n---\n" + CLEAN + "---\n...\n",
    "no-last-newline": CLEAN.rstrip(),
    "blank-private-inputs": CLEAN + "privateInputs:\n",
    "anchors": f"- &e {{form: '{ENTRY}', name: a, spec: {json.dumps(SPECS['a'])}}}\n"
               "- {<<: *e, name: b, spec: {key: yes, value: on}}\n",
    "json-array": json.dumps(DOCUMENTS, indent="\t"),
    "json-documents": "\n---\n".join(map(json.dumps, DOCUMENTS)),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_spelling_gives_the_same_resources(tako, api, variant):
    (tako.home / "m.yaml").write_bytes(SAME[variant].encode())
    tako.run("apply", "-f", "m.yaml")
    assert by_name(api, "spec") == SPECS
    tako.run("plan", "-f", "-", input=CLEAN)


HEAD = f"form: {WIDGET}\nname: w\n"
FAULTS = {
    "duplicate-key": (HEAD + "spec:\n  value: 1\n  value: 2\n", 5, 'duplicate key "value"'),
    "duplicate-name": (f"form: {WIDGET}\nname: a\n", 2, "name; it is first used at m.yaml:2"),
    "tab": (HEAD + "spec:\n\tvalue: 1\n", 4, "tab"),
    "unknown-field": (HEAD + "spce: {}\n", 3, 'did you mean "spec"'),
    "foreign-field": (HEAD + "apiVersion: v1\n", 3, 'unknown field "apiVersion"'),
    "unknown-spec-field": (HEAD + "spec:\n  value: 1\n  colour: red\n", 5, "/spec/colour"),
    "wrong-type": (HEAD + "spec:\n  region: 5\n", 4, "/spec/region must be a string"),
    "latin-1": (HEAD + "spec:\n  value: caf\udce9\n", 4, "UTF-8"),
    "inexact-number": (HEAD + "spec:\n  value: 9007199254740993\n", 4, "number"),
    "no-name": (f"form: {WIDGET}\n", 1, "has no name"),
    "number-as-name": (f"form: {WIDGET}\nname: 2024\n", 2, "put it in quotes"),
    "bad-name": (f"form: {WIDGET}\nname: a b\n", 2, "name must be 1 to 128"),
    "blank-space": (HEAD + "space:\n", 3, "space must be"),
    "no-form": ("name: w\n", 1, "form is missing"),
    "no-version": ("name: w\nform: Widget\n", 2, "Kind@version"),
    "unsupported-form": (f"name: w\nform: {WIDGET}/\n", 2, f"did you mean `{WIDGET}`"),
    "edge-form": ("name: w\nform: Absent@0.2.0\n", 2,
                  "not support https://edge.forms.takoform.com/forms/Absent/0.2.0/"),
    "spec-as-list": (HEAD + "spec: [1]\n", 3, "spec must be a mapping"),
    "not-a-mapping": ("just text\n", 1, "must be a mapping"),
    "in-a-list": (f"- form: {WIDGET}\n  name: x\n- form: {WIDGET}\n  nmae: y\n", 4, '"nmae"'),
    "bare-reference": (HEAD + "spec:\n  parent: a\n", 4, "/spec/parent must be {resourceName"),
    "missing-target": (HEAD + "spec:\n  parts:\n  - resourceName: w2\n", 5, "neither in the"),
    "wrong-target": (HEAD + "spec:\n  parent: {resourceName: a}\n", 4, f"a is a {ENTRY}"),
    "secret-in-place": (f"form: {VAULT}\nname: v\nprivateInputs:\n  password: hunter2\n", 4,
                        "must be {env: VARIABLE} or {file: PATH}"),
    "unknown-input": (f"form: {VAULT}\nname: v\nprivateInputs:\n  pin: {{env: HOME}}\n", 4,
                      "pin is not a private input"),
    "missing-input": (f"form: {VAULT}\nname: v\n", 1, "password is required"),
    "unset-variable": (f"form: {VAULT}\nname: v\nprivateInputs:\n  password: {{env: UNSET}}\n", 3,
                       "UNSET is not set"),
    "too-large": (HEAD + f"spec:\n  value: {'x' * 2**20}\n", 3, "this Host takes 1048576"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_nothing_is_changed(tako, api, fault):
    text, line, cause = FAULTS[fault]
    (tako.home / "m.yaml").write_bytes(f"{CLEAN}---\n{text}".encode(errors="surrogateescape"))
    said = tako.error("apply", "-f", "m.yaml")
    assert f"m.yaml:{line + CLEAN.count(chr(10)) + 1}: " in said and cause in said
    assert "hunter2" not in said
    assert api.resources() == []


def test_utf16_is_named(tako):
    (tako.home / "m.yaml").write_text(CLEAN, encoding="utf-16")
    said = tako.error("apply", "-f", "m.yaml")
    assert "m.yaml:1: " in said and "UTF-16" in said


def test_numbers_are_exact(tako, api):
    name = unique()
    tako.run("apply", "-f", "-", input=f"form: {WIDGET}\nname: x{name}\n"
             "spec: {value: [0.1, 9007199254740991, 1e3, -5, '1.10']}")
    assert api.resources()[0]["spec"] == {"value": [0.1, 9007199254740991, 1000, -5, "1.10"]}


def test_all_faults_are_told_at_once_up_to_a_limit(tako):
    said = tako.error("plan", *write(tako, *(entry(f"e{i}", value=i) for i in range(50))))
    assert said.count("/spec/value must be a string") == 20 and "and 30 more" in said


def test_a_folder_is_read_to_any_depth(tako, api):
    folder = tako.home / "all"
    for path in ("a.yaml", "deep/er/b.YML", "c.json", ".hidden/d.yaml", ".e.yaml", "f.yaml.bak"):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write(tako, entry(path.split("/")[-1].strip(".")[0]), name=f"all/{path}")
    (folder / "c.json").write_text(json.dumps(entry("c")))
    (folder / "loop").symlink_to(folder)
    tako.run("apply", "-f", "all", *write(tako, entry("g")))
    assert sorted(by_name(api)) == ["a", "b", "c", "g"]

    write(tako, entry("b"), name="all/z.yaml")
    assert "all/z.yaml:2: b: duplicate name; it is first used at all/deep/er/b.YML:2" in tako.error(
        "plan", "-f", "all/")


def test_a_missing_manifest_is_an_error_and_an_empty_one_is_not(tako):
    (tako.home / "none").mkdir()
    assert "-f PATH" in tako.error("apply")
    assert "cannot read absent.yaml" in tako.error("apply", "-f", "absent.yaml")
    assert "none holds no .yaml" in tako.error("apply", "-f", "none")
    assert "No changes" in tako.run("apply", "-f", "-", input="# nothing\n").stdout


def test_a_secrets_file_is_found_beside_its_manifest(tako, shared_target):
    (tako.home / "app").mkdir()
    (tako.home / "app/password").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    name = unique()
    tako.run("apply", *write(tako, {"form": VAULT, "name": name, "privateInputs": {
        "password": {"file": "password"}}}, name="app/m.yaml"))
    assert shared_target.calls(name, "apply")[0]["privateInputs"] == {"password": "open sesame"}


def test_the_examples(tako, api):
    shutil.copytree(ROOT / "examples/manifests", tako.home / "examples")
    result = tako.json("apply", "-f", "examples", env={"SIGNING_KEY": "key"})
    assert set(column(result).values()) == {"create"}
    assert by_name(api, "output")["greeting"]["text"] == "Hello welcome"
    assert by_name(api, "spec")["norway"] == {"key": "no", "value": "Norge"}
    tako.run("plan", "-f", "examples")
