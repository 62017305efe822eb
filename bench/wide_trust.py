"""A publisher's signed files, and the commands that take them, for wide.py to time."""

import json
import shutil
from pathlib import Path

from form_package import TRUST, Package, canonical, checkpoint, digest
from server import empty
from wide_world import ALL, World, expect

from client.test_trust_signer import POLICY, Sigstore

STATEMENTS = 1000  # in the checkpoint, at the usual size
SIGNED, REVOKED = Package("Store"), Package("Store0")
PUBLISHER = "--policy trust/policy.json --trusted-root trust/root.json"
CHECKPOINT = "--checkpoint trust/checkpoint.json --checkpoint-bundle trust/checkpoint.sigstore.json"


def publish(folder: Path, scale: int) -> tuple[str, str]:
    """Writes `trust/`. Returns the policy's digest, and the pin of the checkpoint before."""
    previous, latest = checkpoint(STATEMENTS * scale - 1), checkpoint(STATEMENTS * scale)
    pin = {"checkpointApiVersion": TRUST, "sequence": previous["sequence"],
           "digest": digest(canonical(previous)),
           "entriesDigest": digest(canonical(previous["entries"]))}
    latest["previousCheckpointDigest"] = pin["digest"]
    latest["entries"][-1] |= {"packageDigest": REVOKED.digest, "formRef": REVOKED.ref}
    sigstore = Sigstore(empty(folder / "trust"))
    documents = {"policy": POLICY, "root": sigstore.root(), "checkpoint": latest,
                 "checkpoint.sigstore": sigstore.bundle(canonical(latest).encode()),
                 "package.sigstore": sigstore.bundle(SIGNED.index.encode()),
                 "previous-pin": {"policy": POLICY, "pin": pin}}
    for name, document in documents.items():
        (folder / f"trust/{name}.json").write_text(canonical(document))
    return digest(canonical(POLICY)), canonical(pin)


def commands(world: World) -> None:
    """The Host moves its pin once, and afterwards verifies the same checkpoint again."""
    def package(verb: str, rest: str) -> str:
        return world.run(f"package {verb}" + ALL, "tako", "package", verb,
                         *f"{rest} {PUBLISHER} -o json".split())

    shutil.copy(world.folder / "trust/previous-pin.json", world.folder / "trust/pin.json")
    pin = package("advance", "trust/checkpoint.json --bundle trust/checkpoint.sigstore.json"
                  " --pin trust/pin.json")
    expect(json.loads(pin)["sequence"], STATEMENTS * world.scale)
    signed = f"package --bundle trust/package.sigstore.json {CHECKPOINT}"
    package("verify", f"{signed} --pin trust/pin.json")
    package("install", f"{signed} --target SQLiteDatabase")
    found = json.loads(package("revoke", CHECKPOINT))["revoked"]
    expect([each["packageDigest"] for each in found], [REVOKED.digest])
