"""Publisher trust and revocation through the CLI."""

import json

import pytest

from client import test_package
from client.test_package import VECTORS, digest, expected
from client.test_trust_signer import (IDENTITY, NOW, POLICY, TIME_STAMPING, Sigstore, canonical,
                                      moment)

tako, note = test_package.tako, test_package.note
TRUST = ("--policy", "policy.json", "--trusted-root", "root.json")


@pytest.fixture(scope="session")
def sigstore(tmp_path_factory):
    return Sigstore(tmp_path_factory.mktemp("keys"))


def save(tako, **documents):
    for name, document in documents.items():
        (tako.home / f"{name}.json").write_bytes(canonical(document))


def verify(tako, package, *more, status=0):
    result = tako.run("package", "verify", package, *TRUST, "--bundle", "bundle.json", *more,
                      "-o", "json", status=status)
    return result.stderr if status else json.loads(result.stdout)


@pytest.fixture
def subject(tako, note, sigstore):
    """What is signed for `note`. A good policy, root and bundle are saved."""
    data = canonical(json.loads((note / "package-index.json").read_text()))
    save(tako, policy=POLICY, root=sigstore.root(), bundle=sigstore.bundle(data))
    return data


def test_every_published_signature_holds_for_its_package_and_publisher_alone(tako):
    vectors = expected("signatures")
    (tako.home / "root.json").write_bytes((VECTORS / "trust/trusted-root.json").read_bytes())
    policies = [{key: vector.get(key, POLICY[key]) for key in POLICY} for vector in vectors]
    for vector, policy, other in zip(vectors, policies, vectors[1:] + vectors[:1]):
        package, text = VECTORS / vector["package"], (VECTORS / vector["bundle"]).read_bytes()
        (tako.home / "bundle.json").write_bytes(text)
        save(tako, policy=policy)
        report = verify(tako, package)["signature"]
        for key in vector.keys() - {"bundle", "package", "verdict", "origin"}:
            assert report[key] == vector[key]
        assert "signs something other" in verify(tako, VECTORS / other["package"], status=1)

        bundle = json.loads(text)  # now only the timestamp authority gives the time
        del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
        save(tako, bundle=bundle, policy=next(p for p in policies if p != policy))
        assert "but the policy needs" in verify(tako, package, status=1)


def test_the_report_says_who_signed_what(tako, note, subject):
    assert verify(tako, note)["signature"] == {
        "status": "verified", "subjectDigest": digest(subject), "publisherIdentity": IDENTITY,
        "bundleDigest": digest((tako.home / "bundle.json").read_bytes()),
        "trustedRootDigest": digest((tako.home / "root.json").read_bytes()),
        **{key: POLICY[key] for key in ("oidcIssuer", "sourceRepository", "workflow", "ref")},
        "sourceCommit": "a" * 40, "workflowCommit": "b" * 40, "buildConfigCommit": "c" * 40,
        "transparencyLogVerified": True, "transparencyLogThreshold": 1}


def test_nothing_is_trusted_by_default(tako, note, subject):
    assert "--policy is needed" in tako.error("package", "verify", note, "--bundle", "bundle.json")
    assert "--trusted-root is needed" in tako.error("package", "verify", note, *TRUST[:2])
    assert "--bundle is needed" in tako.error("package", "verify", note, *TRUST)
    assert "--checkpoint is needed" in verify(tako, note, "--pin", "pin.json", status=1)


def test_any_one_time_and_any_place_in_either_log_will_do(tako, note, subject, sigstore):
    for options in ({"at": None, "place": (0, 1)}, {"stamped": None, "place": (4, 5)},
                    {"at": None, "log": "new_log", "place": (0, 8)}):
        save(tako, bundle=sigstore.bundle(subject, **options))
        assert verify(tako, note)["signature"]["status"] == "verified"


def test_a_well_signed_bundle_must_still_say_the_right_things(tako, note, subject, sigstore):
    for options, cause in [
        ({"leaf": {"identity": IDENTITY + "x"}}, "certificate's identity"),
        ({"leaf": {"fields": {9: IDENTITY + "\0"}}}, "build signer"),
        ({"leaf": {"fields": {8: "https://other.example"}}}, "certificate's issuer"),
        ({"leaf": {"fields": {12: None}}}, "certificate's repository"),
        ({"leaf": {"fields": {14: "refs/heads/mai"}}}, "certificate's ref"),
        ({"leaf": {"fields": {13: "0" * 40}}}, "sourceCommit"),
        ({"leaf": {"fields": {10: "A" * 40}}}, "workflowCommit"),
        ({"leaf": {"fields": {19: None}}}, "buildConfigCommit"),
        ({"leaf": {"purpose": TIME_STAMPING}}, "not valid for signing code"),
        ({"leaf": {"ca": "stranger"}}, "under a trusted authority"),
        ({"leaf": {"ct": "stranger"}}, "certificate log"),
        ({"leaf": {"ct": None}}, "certificate log"),
        ({"leaf": {"key": "stranger"}}, "not made with the certificate's key"),
        ({"leaf": {"key": "anchor"}}, "P-256"),
        ({"at": NOW + 601}, "at the time of signing"),
        ({"stamped": NOW - 1}, "at the time of signing"),
        ({"at": None, "stamped": None}, "vouches for the time"),
        ({"stamp_of": b"another signature"}, "authority's word"),
        ({"log": "stranger"}, "no entry is from a log"),
        ({"logged": {"digest": bytes(32)}}, "log entry is not for"),
        ({"logged": {"signature": b"other"}}, "log entry is not for"),
        ({"logged": {"leaf": sigstore.ca_certificate}}, "log entry is not for"),
        ({"logged": {"leaf": sigstore.ca_certificate}, "log": "new_log"}, "log entry is not for"),
    ]:
        save(tako, bundle=sigstore.bundle(subject, **options))
        assert cause in verify(tako, note, status=1), options


def test_a_root_counts_only_inside_its_ranges(tako, note, subject, sigstore):
    for name, options, cause in [("tlogs", {}, "log's key was not trusted"),
                                 ("ctlogs", {}, "certificate log"),
                                 ("certificateAuthorities", {}, "trusted authority"),
                                 ("timestampAuthorities", {"at": None}, "vouches for the time")]:
        root = sigstore.root()
        root[name][0].get("publicKey", root[name][0])["validFor"]["end"] = moment(NOW - 1)
        save(tako, root=root, bundle=sigstore.bundle(subject, **options))
        assert cause in verify(tako, note, status=1)


def test_a_pin_moves_only_forward_and_revocation_stops_a_package(tako, note, subject, sigstore):
    package = verify(tako, note)
    pin = tako.home / "pin.json"

    def publish(name, previous=None, sequence=1, **changes):
        save(tako, statement={
            "apiVersion": "trust.forms.takoform.com/v1", "kind": "FormPackageRevocation",
            "sequence": sequence, "statementVersion": f"{sequence}.0.0", "summary": name,
            "packageDigest": package["packageDigest"], "formRef": package["formRef"],
            "reasonCode": "contract-invalid", "issuedAt": moment(NOW), "effects": dict.fromkeys(
                ["blockNewCreateOrUpdate", "blockActivation", "retainBytesForObserveAndDelete"],
                True), **changes})
        sources = [previous, "statement.json"] if previous else []
        text = tako.run("package", "checkpoint", *sources)
        (tako.home / name).write_text(text.stdout)
        save(tako, **{name: sigstore.bundle(text.stdout.encode())})

    def advance(name, cause=None):
        before = pin.exists() and pin.read_bytes()
        result = tako.run("package", "advance", name, *TRUST, "--bundle", f"{name}.json",
                          "--pin", pin, status=1 if cause else 0)
        assert (cause or "") in result.stderr
        assert ((pin.exists() and pin.read_bytes()) == before) == bool(cause)

    def admit(name, status):
        return verify(tako, note, "--checkpoint", name, "--checkpoint-bundle", f"{name}.json",
                      "--pin", pin, status=status)

    publish("genesis")
    publish("one", "genesis", packageDigest=digest(b"another"))
    publish("two", "one", 2)
    publish("other-one", "genesis", formRef={**package["formRef"], "kind": "Other"})
    publish("other-two", "other-one", 2)

    assert "nothing is pinned" in admit("genesis", 1)
    advance("one", "from its start")
    advance("genesis")
    at_genesis = pin.read_bytes()
    advance("two", "a skip")
    advance("one")
    assert admit("one", 0)["checkpoint"]["digest"] == digest((tako.home / "one").read_bytes())
    advance("other-one", "no advance")
    advance("other-two", "a fork")
    advance("two")
    advance("one", "a rollback")
    assert "is revoked by the publisher's statement 2.0.0" in admit("two", 1)
    assert "not the pinned one" in admit("one", 1)

    pin.write_bytes(at_genesis)
    advance("other-one")
    assert "under another FormRef" in admit("other-one", 1)
    save(tako, policy={**POLICY, "ref": "refs/heads/next"})
    advance("other-two", "another publisher policy")
    pin.write_text("{}")
    advance("genesis", "holds no pin")
