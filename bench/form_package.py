"""Form Packages that differ only in their kind, and checkpoints that revoke others."""

import hashlib
import json
from pathlib import Path
from typing import Any

from server import empty

LANE, TRUST = "forms.takoform.com/v1", "trust.forms.takoform.com/v1"


def canonical(document: object) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"))


def digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class Package:
    def __init__(self, kind: str) -> None:
        named = {"apiVersion": "stores.example", "kind": kind, "definitionVersion": "0.1.0"}
        definition = canonical({
            **named, "title": "Store", "role": "identity", "requiresHostApi": LANE,
            "lifecycleCapabilities": ["create", "read", "delete", "observe"],
            "desiredSchema": {"$schema": "https://json-schema.org/draft/2020-12/schema",
                              "type": "object", "additionalProperties": False}})
        self.ref = named | {"schemaDigest": digest(definition)}
        self.index = canonical({
            "apiVersion": "packages.forms.takoform.com/v1alpha5", "kind": "FormPackage",
            "formRef": self.ref, "definitionPath": "definition.json",
            "files": [{"path": "definition.json", "size": len(definition),
                       "mediaType": "application/vnd.takoform.form-definition.v1+json",
                       "digest": digest(definition)}]})
        self.digest = digest(self.index)
        self.files = {"definition.json": definition, "package-index.json": self.index}

    def save(self, folder: Path) -> Path:
        empty(folder)
        for name, text in self.files.items():
            (folder / name).write_text(text)
        return folder


def revoked(number: int) -> dict[str, object]:
    """What a statement and its entry have in common."""
    return {"sequence": number, "statementVersion": f"{number}.0.0",
            "packageDigest": f"sha256:{number:064}",
            "formRef": {"apiVersion": "bench.example", "kind": "Bench",
                        "definitionVersion": "0.1.0", "schemaDigest": f"sha256:{number:064}"}}


def checkpoint(count: int) -> dict[str, Any]:
    """With that many entries."""
    entries = [revoked(i) | {"statementApiVersion": TRUST, "statementDigest": f"sha256:{i:064}"}
               for i in range(1, count + 1)]
    return {"apiVersion": TRUST, "kind": "FormPackageRevocationCheckpoint", "sequence": count,
            "checkpointVersion": f"{count}.0.0", "previousCheckpointDigest": f"sha256:{0:064}",
            "entries": entries}
