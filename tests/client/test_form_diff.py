"""`tako form diff` on descriptors and packages. tests/unit/test_cli_diff*.c cover the schemas."""

import json
import shutil

import pytest

from lib.authoring import LINE
from lib.cli import Tako
from lib.host import ROOT

VECTORS = ROOT.parent / "shared/vectors/form-packages/packages"
OTHER = "https://forms.example.com/other/1.0.0"


def closed(**properties):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
            "additionalProperties": False, "properties": properties}


TEXT = {"type": "string"}
DESCRIPTOR = {"kind": "Note", "schema": closed(a=TEXT, b={}), "immutable": ["/a"],
              "privateInputs": {"key": {}}}
DEFINITION = {"apiVersion": "forms.example.com", "kind": "Note", "title": "Note",
              "role": "identity", "requiresHostApi": "forms.takoform.com/v1",
              "desiredSchema": closed(a=TEXT), "outputSchema": closed(size={"enum": [1]}),
              "lifecycleCapabilities": ["create", "read"]}
EDITS = {"same": {}, "prose": {"documentation": "New."}, "compatible": {"immutable": []},
         "breaking": {"immutable": ["/a", "/b"]}, "kind": {"kind": "Memo"}}


@pytest.fixture
def tako(tmp_path):
    return Tako(tmp_path)


def diff(tako, edit, old="1.0.0", new="2.0.0", status=0):
    (tako.home / "old.json").write_text(json.dumps({**DESCRIPTOR, "url": LINE + old}))
    (tako.home / "new.json").write_text(json.dumps({**DESCRIPTOR, "url": LINE + new, **edit}))
    return tako.json("form", "diff", "old.json", "new.json", status=status)


def reasons(result):
    return [(reason["change"], reason["pointer"]) for reason in result["reasons"]]


@pytest.mark.parametrize("edit, old, new, required, sufficient", [
    ("same", "1.0.0", "1.0.0", "none", True),
    ("same", "1.1.0", "1.0.0", "none", False),
    ("prose", "1.0.0", "1.0.0", "patch", False),
    ("prose", "1.0.0", "1.0.1", "patch", True),
    ("compatible", "0.1.0", "0.1.1", "minor", False),
    ("compatible", "1.9.0", "1.10.0", "minor", True),
    ("breaking", "0.1.3", "0.1.4", "minor", False),
    ("breaking", "0.1.3", "0.2.0", "minor", True),
    ("breaking", "1.0.0", "1.1.0", "major", False),
    ("breaking", "2.0.0-rc.1", "2.0.0", "major", True),
    ("breaking", "1.1.0-rc.1", "1.1.0", "major", False),
    ("breaking", "v1.0.0", "v1.0.1", "major", False),
    ("breaking", "v1.0.0", "v2.0.0", "major", True),
    ("breaking", "draft", "draft", "major", False),
    ("breaking", "draft", "final", "major", True),
    ("kind", "1.0.0", "1.0.0", "new-line", False),
    ("kind", "1.0.0", "2.0.0", "new-line", False),
    ("same", "1.2.0", "memo/1.2.0", "new-line", False),
    ("kind", "1.2.0", "memo/0.1.0", "new-line", True),
])
def test_the_declared_step_must_be_large_enough(tako, edit, old, new, required, sufficient):
    result = diff(tako, EDITS[edit], old, new, status=0 if sufficient else 1)
    assert (result["requiredStep"], result["sufficient"]) == (required, sufficient)


@pytest.mark.parametrize("edit, change, pointer", [
    (EDITS["prose"], "none", "/documentation"),
    ({"schema": closed(a={**TEXT, "description": "New."}, b={})}, "none", "/schema"),
    (EDITS["breaking"], "breaking", "/immutable/1"),
    ({"schema": closed(a={**TEXT, "default": ""}, b={})}, "breaking",
     "/schema/properties/a/default"),
    ({"references": [{"path": "/b", "form": OTHER}]}, "breaking", "/references/0"),
    ({"privateInputs": {"key": {"required": True}}}, "breaking", "/privateInputs/key"),
    ({"privateInputs": {"key": {"kept": True}}}, "breaking", "/privateInputs/key"),
    ({"privateInputs": {}}, "breaking", "/privateInputs/key"),
    ({"privateInputs": {"key": {}, "pin": {"required": True}}}, "breaking", "/privateInputs/pin"),
    ({"privateInputs": {"key": {}, "pin": {}}}, "compatible", "/privateInputs/pin"),
])
def test_each_part_of_a_descriptor_counts(tako, edit, change, pointer):
    result = diff(tako, edit)
    assert (result["change"], reasons(result)) == (change, [(change, pointer)])


def test_a_new_field_may_be_an_immutable_reference(tako):
    result = diff(tako, {"schema": closed(a=TEXT, b={}, c={}), "immutable": ["/a", "/c"],
                         "references": [{"path": "/c", "form": OTHER}]})
    assert reasons(result) == [("compatible", pointer) for pointer in (
        "/schema/properties/c", "/immutable/1", "/references/0")]


@pytest.mark.parametrize("slip", ["1.1", "1.0.1x", "01.1.0", "latest"])
def test_a_mistyped_version_is_no_new_line(tako, slip):
    diff(tako, EDITS["breaking"])
    new = tako.home / "new.json"
    new.write_text(new.read_text().replace("2.0.0", slip))
    assert f"{slip} must end in a version" in tako.error("form", "diff", "old.json", new)


def test_yaml_is_read_and_bad_input_is_named(tako):
    diff(tako, {})
    (tako.home / "new.yaml").write_text(f"url: {LINE}2.0.0\nkind: Note\nschema: {{maxlength: 1}}")
    assert "new.yaml: /schema/maxlength is" in tako.error("form", "diff", "old.json", "new.yaml")
    assert "gone.json: No such file" in tako.error("form", "diff", "old.json", "gone.json")


def package(tako, name, **edit):
    (tako.home / name).mkdir()
    (tako.home / name / "definition.json").write_text(json.dumps({**DEFINITION, **edit}))
    tako.run("package", "build", name)
    return name


@pytest.mark.parametrize("edit, change, pointer", [
    ({"title": "Memo"}, "none", "/title"),
    ({"desiredSchema": closed(a=TEXT, b=TEXT)}, "compatible", "/desiredSchema/properties/b"),
    ({"outputSchema": closed(size={"enum": [1]}, b=TEXT)}, "compatible",
     "/outputSchema/properties/b"),
    ({"outputSchema": closed(size={"enum": [1, 2]})}, "breaking",
     "/outputSchema/properties/size/enum"),
    ({"lifecycleCapabilities": ["create"]}, "breaking", "/lifecycleCapabilities/1"),
    ({"constraints": [{"kind": "claim", "property": "/a"}]}, "breaking", "/constraints/0"),
    ({"apiVersion": "forms.example.org"}, "breaking", "/apiVersion"),
])
def test_each_part_of_a_definition_counts(tako, edit, change, pointer):
    result = tako.json("form", "diff", package(tako, "old", definitionVersion="1.0.0"),
                       package(tako, "new", definitionVersion="1.1.0", **edit),
                       status=int(change == "breaking"))
    assert reasons(result) == [(change, pointer)]


def test_a_package_is_recorded_under_its_form_ref(tako):
    package(tako, "old", definitionVersion="1.0.0")
    package(tako, "new", definitionVersion="1.0.0", title="Memo")
    entry = tako.json("ledger", "record", "old")
    assert entry["id"] == "forms.example.com/Note@1.0.0"
    assert entry["sha256"] == tako.json("package", "verify", "old")["packageDigest"]
    assert "occupied by other bytes" in tako.error("ledger", "record", "new")
    shutil.copytree(tako.home / "new", tako.home / "old", dirs_exist_ok=True)
    assert "old has other bytes" in tako.error("ledger", "verify")


def test_a_package_is_recorded_only_where_its_version_fits(tako):
    def record(version, *flags, status=0, **edit):
        folder = package(tako, version, definitionVersion=version, **edit)
        return tako.run("ledger", "record", folder, *flags, status=status)

    narrow, wide = closed(), closed(a=TEXT, b=TEXT)
    record("4.0.0")
    record("4.2.0")
    refusal = record("4.2.1", desiredSchema=narrow, status=1)
    assert "/desiredSchema/properties/a" in refusal.stdout
    assert "set definitionVersion to 5.0.0" in refusal.stderr
    assert "later version would not follow" in record("4.1.0", desiredSchema=wide, status=1).stderr
    record("5.0.0", desiredSchema=narrow)
    record("5.0.1", kind="Notebook", desiredSchema=wide)
    record("5.0.2", "--id", "forms.example.com/Note@5.0.2", desiredSchema=wide)
    entries = json.loads((tako.home / "ledger.json").read_text())["identities"]
    assert [entry["public"] for entry in entries] == ["4.0.0", "4.2.0", "5.0.0", "5.0.1", "5.0.2"]


def test_a_ledger_cannot_record_what_saving_it_would_change(tako):
    tako.run("ledger", "record", package(tako, "old", definitionVersion="1.0.0"))
    assert "cannot record itself" in tako.error("ledger", "record", "ledger.json", "--id", "x")
    assert "cannot record itself" in tako.error("ledger", "record", "old", "--root", ".",
                                                "--ledger", "old/ledger.json")
    tako.run("ledger", "verify")


@pytest.mark.skipif(not VECTORS.exists(), reason="the public vectors are absent")
def test_published_packages_compare(tako):
    first, second = (VECTORS / "v1alpha5" / f"corpus-constraint-unique-pair{end}"
                     for end in ("", "-second"))
    assert tako.json("form", "diff", first, second)["declaredStep"] == "minor"
    result = tako.json("form", "diff", VECTORS / "v1alpha4/at-least-once-queue",
                       VECTORS / "v1alpha5/edge-at-least-once-queue")
    assert result["requiredStep"] == "new-line"
    assert ("breaking", "/apiVersion") in reasons(result)
    assert {"change": "breaking", "pointer": "/requiresHostApi",
            "message": 'is new: "forms.takoform.com/v1"'} in result["reasons"]
