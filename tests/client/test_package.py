"""`tako package` on folders. The rules inside documents are in tests/unit/test_package.c."""

import base64
import json
import os
from hashlib import sha256

import pytest

from client.test_trust_signer import canonical
from lib.cli import Tako
from lib.host import ROOT

VECTORS = ROOT / "../shared/vectors/form-packages"
MIB = 1 << 20
SCHEMA = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
          "additionalProperties": False, "properties": {"text": {"type": "string"}}}
DEFINITION = {"apiVersion": "notes.example", "kind": "Note", "definitionVersion": "0.1.0",
              "title": "Note", "role": "identity", "requiresHostApi": "forms.takoform.com/v1",
              "lifecycleCapabilities": ["create", "read"], "desiredSchema": SCHEMA}


def digest(data):
    return "sha256:" + sha256(data).hexdigest()


def expected(section):
    if not VECTORS.exists():
        pytest.skip("the vectors are absent")
    return json.loads((VECTORS / "expected.json").read_text())[section]


def write_note(folder, **members):
    (folder / "docs").mkdir(parents=True)
    (folder / "definition.json").write_text(json.dumps({**DEFINITION, **members}, indent=1))
    (folder / "docs/README.MD").write_text("# Note\r\n")
    return folder


@pytest.fixture
def tako(tmp_path):
    """It has no Host."""
    return Tako(tmp_path / "home")


@pytest.fixture
def note(tako):
    folder = write_note(tako.home / "note")
    tako.run("package", "build", folder)
    return folder


def test_every_vector_gives_its_form_ref_and_digest(tako):
    for vector in expected("packages"):
        result = tako.json("package", "verify", VECTORS / vector["path"])
        for key in ("formRef", "packageDigest", "profile", "fileCount", "payloadBytes"):
            assert result[key] == vector[key], vector["path"]
    for vector in expected("documents"):
        assert tako.json("package", "canonical", "--digest", VECTORS / vector["path"]) == {
            "digest": vector["canonicalDigest"]}


def test_a_build_gives_the_digests_and_locators_of_the_format(tako, note):
    index = json.loads((note / "package-index.json").read_text())
    result = tako.json("package", "verify", note)
    release = "k-" + base64.b32encode(b"notes.example/Note").decode().lower().rstrip("=")
    assert result["formRef"]["schemaDigest"] == digest(canonical(DEFINITION))
    assert result["packageDigest"] == digest(canonical(index))
    assert result["tag"] == f"forms/{release}/{result['packageDigest'].replace(':', '-')}"
    assert [(file["path"], file["digest"]) for file in index["files"]] == [
        (path, digest((note / path).read_bytes()))
        for path in ("definition.json", "docs/README.MD")]
    assert (note / "package-index.json").stat().st_mode == (note / "definition.json").stat().st_mode
    assert tako.run("package", "canonical", note / "package-index.json").stdout.encode() == \
        canonical(index)
    assert "were not checked" in tako.run("package", "verify", note).stdout

    (note / "empty/too").mkdir(parents=True)
    assert tako.json("package", "build", note) == result
    (note / "definition.json").write_text(json.dumps(DEFINITION))
    again = tako.json("package", "build", note)
    assert again["formRef"] == result["formRef"]
    assert again["packageDigest"] != result["packageDigest"]


def test_a_failed_build_keeps_the_index(tako, note):
    before = (note / "package-index.json").read_bytes()
    (note / "run.sh").write_text("")
    assert "run.sh must be .json" in tako.error("package", "build", note)
    (note / "run.sh").unlink()
    (note / "definition.json").write_text(json.dumps({**DEFINITION, "apiVersion": "a.example/v1"}))
    assert "never written" in tako.error("package", "build", note)
    assert (note / "package-index.json").read_bytes() == before


def replace_by_link(path):
    path.symlink_to(path.rename(path.parents[1] / "moved"))


@pytest.mark.parametrize("spoil, cause", [
    (lambda p: replace_by_link(p / "definition.json"), "definition.json is a symbolic link"),
    (lambda p: replace_by_link(p / "docs"), "docs is a symbolic link"),
    (lambda p: replace_by_link(p / "package-index.json"), "package-index.json is a symbolic link"),
    (replace_by_link, "name the folder itself"),
    (lambda p: os.mkfifo(p / "docs/a.txt"), "docs/a.txt is a device, a socket or a pipe"),
    (lambda p: (p / "definition.json").chmod(0o654), "definition.json is executable"),
    (lambda p: (p / "docs/.hidden.txt").touch(), "docs/.hidden.txt is not listed"),
    (lambda p: (p / "z.txt").touch(), "z.txt is not listed"),
    (lambda p: (p / "a\x1b[2J.txt").touch(), "may hold only letters"),
    (lambda p: (p / "docs/README.MD").unlink(), "docs/README.MD is listed but missing"),
    (lambda p: (p / "package-index.json").unlink(), "there is no package-index.json"),
    (lambda p: os.truncate(p / "package-index.json", 4 * MIB + 1), "limit of 4194304 bytes"),
    (lambda p: os.truncate(p / "docs/README.MD", 1 << 40), "docs/README.MD"),
])
def test_what_is_not_a_listed_plain_file_is_refused_by_name(tako, note, spoil, cause):
    spoil(note)
    message = tako.error("package", "verify", f"{note}/")
    assert cause in message and "\x1b" not in message


def test_limits_are_met_before_any_content_is_read(tako, note):
    for i in range(5):
        (note / f"{i}.txt").touch()
        os.truncate(note / f"{i}.txt", 64 * MIB + (i == 0))
    assert "0.txt is larger than the limit of 64 MiB" in tako.error("package", "build", note)
    (note / "0.txt").write_text("")
    assert "more than the limit of 256 MiB" in tako.error("package", "build", note)
    for i in range(1022):
        (note / f"{i}.txt").write_text("")
    assert tako.json("package", "build", note)["fileCount"] == 1024
    (note / "more.txt").touch()
    assert "more files than the limit of 1024" in tako.error("package", "verify", note)


def test_a_snapshot_is_closed_or_lists_every_fault(tako):
    def contract(group, **members):
        document = {"apiVersion": group, "name": "notes.read", "version": "1.0.0"}
        data = canonical({**document, **members})
        (tako.home / members["kind"]).write_bytes(data)
        return ({"path": members["kind"], "digest": digest(data)},
                {**document, "schemaDigest": digest(data)})

    def package(name, **members):
        result = tako.json("package", "build", write_note(tako.home / name, **members))
        return {"path": name, "digest": result["packageDigest"]}, result["formRef"]

    def compiled(status, **changes):
        (tako.home / "set.json").write_text(json.dumps({**whole, **changes}))
        return tako.json("package", "snapshot", tako.home / "set.json", status=status)

    def codes(**changes):
        return [fault["code"] for fault in compiled(1, **changes)["diagnostics"]]

    interface, interface_ref = contract("interfaces.takoform.com/v1alpha1",
                                        kind="InterfaceDefinition", operations=[{"name": "get"}])
    binding, binding_ref = contract("bindings.takoform.com/v1alpha2", kind="BindingDefinition",
                                    sourceRole="revision", targetInterface=interface_ref,
                                    runtimeProjection={"operations": ["get"]})
    note, note_ref = package("note", providedInterfaces=[interface_ref])
    reader, reader_ref = package(
        "reader", kind="Reader", role="revision", acceptedBindings=[binding_ref],
        desiredSchema={**SCHEMA, "properties": {
            "note": {**SCHEMA, "x-takoform-target-formrefs": [note_ref]}}})
    whole = {"lane": "forms.takoform.com/v1", "packages": [reader, note], "interfaces": [interface],
             "bindings": [binding], "defaults": [reader_ref, note_ref]}

    snapshot = compiled(0)
    assert [form["formRef"] for form in snapshot["forms"]] == [note_ref, reader_ref]
    assert compiled(0, packages=[note, reader], defaults=[note_ref, reader_ref]) == snapshot
    assert compiled(0, packages=[], interfaces=[], bindings=[], defaults=[])["forms"] == []
    assert codes(lane="forms.takoform.com/v2", interfaces=[]) == [
        "unresolved_reference", "unsupported_host_api", "unresolved_reference"]
    assert codes(packages=[reader, {**note, "digest": reader["digest"]}],
                 defaults=[reader_ref]) == ["digest_mismatch", "unresolved_reference"]
    assert codes(packages=[note, reader, note, binding], defaults=[note_ref, note_ref]) == [
        "invalid_artifact", "ambiguous_default", "duplicate_identity", "missing_default"]
    assert codes(packages=1) == ["invalid_input"]


@pytest.mark.parametrize("text, refused", [
    ({"const": "more than the limit allows"}, False),
    ({"type": "string", "pattern": "^(a+)+$"}, True),
])
def test_a_negative_fixture_counts_unless_its_check_gave_up(tako, text, refused):
    folder = write_note(tako.home / "note", desiredSchema={**SCHEMA, "properties": {"text": text}},
                        negativeConformanceFixtures=[{
                            "name": "bad", "stage": "desired", "inputPath": "bad.json",
                            "expectedFailure": "schema_validation_failed"}])
    (folder / "bad.json").write_text(json.dumps({"text": "a" * 60 + "!"}))
    result = tako.run("package", "build", folder, status=int(refused))
    assert ("takes more work" in result.stderr) == refused
