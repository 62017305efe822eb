#!/usr/bin/env python3
"""This Form's driver: driver.py VERB. Its target is a SQLite file; replace that with yours."""

import json
import os
import sqlite3
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent
STATE = Path(os.environ.get("STATE_DIRECTORY", HERE))  # the service may write only there


def describe() -> Json:
    """Every published version stays, since each Resource keeps the one that it was made with."""
    draft = json.loads((HERE / "form.json").read_bytes())
    line = urlsplit(draft["url"].rstrip("/").rpartition("/")[0])
    shared = (HERE.parent / f"site{line.path}").glob("*/descriptor.json")  # of several Forms
    paths = [*sorted(shared), *sorted(HERE.glob("site/**/descriptor.json"))]
    forms = [*(json.loads(path.read_bytes()) for path in paths), draft]
    return {"forms": list({form["url"]: form for form in forms}.values())}


def observe(target: sqlite3.Connection, uid: str) -> Json:
    row = target.execute("SELECT spec FROM records WHERE uid = ?", [uid]).fetchone()
    spec = json.loads(row[0]) if row else None
    if spec is None:
        return {"observed": {"exists": False}, "output": {}}
    return {"observed": {"exists": True}, "output": {"length": len(spec.get("text", ""))}}


def change(target: sqlite3.Connection, verb: str, call: Json) -> Json:
    """The row outlives a delete, so that its fence still stops a late create."""
    uid, fence = call["resource"]["uid"], call["operation"]["fence"]
    target.execute("INSERT OR IGNORE INTO records VALUES (?, 0, 'null')", [uid])
    if not target.execute("UPDATE records SET fence = ? WHERE uid = ? AND fence <= ?",
                          [fence, uid, fence]).rowcount:
        return {"outcome": "unknown"}
    if verb == "reconcile":
        return {"outcome": "retry"}  # no earlier call can act now, and apply is safe to repeat
    spec = None if call["operation"]["action"] == "delete" else call["resource"]["spec"]
    target.execute("UPDATE records SET spec = ? WHERE uid = ?", [json.dumps(spec), uid])
    return {"outcome": "succeeded", **observe(target, uid)}


def main(verb: str, call: Json) -> Json:
    if verb == "describe":
        return describe()
    with sqlite3.connect(STATE / "target.db", timeout=30) as target:  # commits before the answer
        target.execute("CREATE TABLE IF NOT EXISTS records (uid TEXT PRIMARY KEY, fence, spec)")
        if verb == "observe":
            return observe(target, call["resource"]["uid"])
        return change(target, verb, call)


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], json.load(sys.stdin.buffer))))
