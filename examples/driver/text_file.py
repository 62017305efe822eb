#!/usr/bin/env python3
"""A Tako driver that keeps one text file for each Resource: text_file.py FOLDER VERB."""

import fcntl
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO

Json = dict[str, Any]

DESCRIPTOR: Json = {
    "url": "https://forms.example.com/text-file/1.0.0",
    "kind": "TextFile",
    "schema": {
        "type": "object",
        "required": ["text"],
        "additionalProperties": False,
        "properties": {
            "text": {"type": "string", "maxLength": 65536,
                     "description": "The content. {token} stands for the private input."},
        },
    },
    "privateInputs": {"token": {"required": False, "kept": True}},
    "documentation": "A text file that only the Host's user can read.",
}


def sync(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    os.fsync(fd)
    os.close(fd)


def raise_fence(ledger: BinaryIO, fence: int) -> bool:
    """Locks the Resource until the ledger is closed. False if a later call has come first."""
    fcntl.flock(ledger, fcntl.LOCK_EX)
    ledger.seek(0)
    if any(int(seen) > fence for seen in ledger):
        return False
    ledger.write(b"%d\n" % fence)
    ledger.flush()
    os.fsync(ledger.fileno())
    return True


def observe(path: Path, state: Json | None) -> Json:
    """Any error but a missing file is a crash: being unable to look is not absence."""
    try:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    except FileNotFoundError:
        return {"observed": {"exists": False}, "output": {}}
    return {"observed": {"exists": True, "modified": state != {"sha256": digest}},
            "output": {"path": str(path)}}


def apply(path: Path, call: Json) -> Json:
    """Doing this twice gives what doing it once does, wherever the first attempt stopped."""
    draft = path.with_suffix(".draft")
    if call["operation"]["action"] == "delete":
        draft.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        sync(path.parent)
        return {"outcome": "succeeded"}

    text = call["resource"]["spec"]["text"]
    token = call.get("privateInputs", {}).get("token")
    if "{token}" in text and token is None:
        # Any earlier attempt stopped here too, so "none" holds for the whole Operation.
        return {"outcome": "failed", "effect": "none", "error": {
            "code": "token_missing", "message": "the text has {token}: send that private input"}}
    content = text.replace("{token}", token or "").encode()
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync(path.parent)
    # The digest depends on the token, so it belongs in `state`, which users never see.
    state = {"sha256": hashlib.sha256(content).hexdigest()}
    return {"outcome": "succeeded", "state": state, **observe(path, state)}


def answer(folder: Path, verb: str, call: Json) -> Json:
    if verb == "describe":
        return {"forms": [DESCRIPTOR]}
    # Names come back after a delete, and UIDs never do.
    path = folder / f"{call['resource']['uid']}.txt"
    if verb == "observe":
        return observe(path, call["state"])

    folder.mkdir(parents=True, exist_ok=True)
    # The ledger outlives the file, or a late create could undo a delete.
    with path.with_suffix(".fences").open("a+b") as ledger:
        if not raise_fence(ledger, int(call["operation"]["fence"])):
            return {"outcome": "unknown",
                    "error": {"code": "fenced", "message": "a later call has taken over"}}
        # No earlier call can act any more, and apply is safe to repeat.
        return apply(path, call) if verb == "apply" else {"outcome": "retry"}


if __name__ == "__main__":
    os.umask(0o077)
    json.dump(answer(Path(sys.argv[1]).resolve(), sys.argv[2], json.load(sys.stdin.buffer)),
              sys.stdout)
