"""The test driver: `driver.py FOLDER VERB`. Tests steer and inspect it through target.py.

FOLDER/NAME/record.json holds all that the target knows about the Resources of that name. It
honours fences but is not idempotent, so a Host that repeats an apply shows as a second effect.

Each call takes one step from its verb's script. A step is some of these words, with spaces:

    pause-before, pause-after      wait, before or after the effect, until released
    crash-before, crash-after      die by SIGKILL
    unknown-before, unknown-after  answer "unknown"
    fail-none, fail-partial        fail with that effect (apply only)
    echo                           repeat all private inputs so far, on stderr and in the answer
    encoded                        with echo: also their base64, hexadecimal and SHA-256
    garbled                        print the answer without its last character
    always                         keep this step for later calls too
"""

import fcntl
import json
import os
import sys
import time

TYPE_CHECKING = False  # importing typing would double the time that a call takes
if TYPE_CHECKING:
    from typing import Any

SIGKILL = 9
LONGEST_PAUSE = 300  # seconds; an orphan must not live for ever
UNKNOWN = {"outcome": "unknown", "error": {"code": "no_answer", "message": "the target is silent"}}


class Record:
    """Locks and loads a name's record, and replaces it in one step, since callers get killed."""

    def __init__(self, folder: str):
        os.makedirs(folder, exist_ok=True)
        self.path = f"{folder}/record.json"

    def __enter__(self) -> "Any":
        self.lock = open(f"{self.path}.lock", "w")
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        self.value = self.read()
        return self.value

    def __exit__(self, *_: object) -> None:
        with open(f"{self.path}.new", "w") as file:
            file.write(json.dumps(self.value))
        os.replace(f"{self.path}.new", self.path)
        self.lock.close()

    def read(self) -> "Any":
        if not os.path.exists(self.path):
            return {"script": {}, "calls": [], "effects": [], "fences": {}, "objects": {},
                    "outcomes": {}}
        with open(self.path) as file:
            return json.load(file)


def begin(record: "Any", verb: str, call: "Any") -> list[str]:
    """Notes the call, raises the fence, and returns the words of the call's step."""
    record["calls"].append({**call, "verb": verb, "pid": os.getpid(), "argv": sys.argv,
                            "environment": dict(os.environ), "time": time.monotonic()})
    if verb != "observe":
        uid = call["resource"]["uid"]
        record["fences"][uid] = max(record["fences"].get(uid, 0), call["operation"]["fence"])
    steps = record["script"].get(verb) or [""]
    words: list[str] = steps[0].split()
    if "always" not in words:
        del steps[0]
    return words


def observe(record: "Any", call: "Any") -> "Any":
    uid = call["resource"]["uid"]
    if uid not in record["objects"]:
        return {"observed": {"exists": False}, "output": {}}
    return {"observed": {"exists": True, **record["objects"][uid]}, "output": {"address": uid}}


def apply(record: "Any", call: "Any", words: list[str]) -> "Any":
    op, uid = call["operation"], call["resource"]["uid"]
    if op["fence"] < record["fences"][uid]:
        return UNKNOWN
    outcome = {"outcome": "failed", "effect": "partial" if "fail-partial" in words else "none",
               "error": {"code": "scripted", "message": "the test asked for it"}}
    if "fail-none" not in words:
        record["effects"].append({**op, "uid": uid})
        if "fail-partial" in words:
            record["objects"][uid] = {"partial": True}
        else:
            record["objects"][uid] = {"value": call["resource"]["spec"].get("value")}
            if op["action"] == "delete":
                del record["objects"][uid]
            outcome = {"outcome": "succeeded", **observe(record, call)}
        outcome["state"] = {"generation": op["generation"]}
    record["outcomes"][op["id"]] = outcome
    return outcome


def act(record: "Any", verb: str, call: "Any", words: list[str]) -> "Any":
    if verb == "apply":
        return apply(record, call, words)
    if verb == "reconcile":
        return record["outcomes"].get(call["operation"]["id"], {"outcome": "retry"})
    return observe(record, call)


def pause(folder: str) -> None:
    flag = f"{folder}/paused.{os.getpid()}"
    open(flag, "w").close()
    deadline = time.monotonic() + LONGEST_PAUSE
    while os.path.exists(flag) and time.monotonic() < deadline:
        time.sleep(0.01)


def interrupt(folder: str, words: list[str], moment: str) -> None:
    if f"pause-{moment}" in words:
        pause(folder)
    if f"crash-{moment}" in words:
        os.kill(os.getpid(), SIGKILL)
    if f"unknown-{moment}" in words:
        print(json.dumps(UNKNOWN))
        sys.exit()


def encodings(secret: str) -> list[str]:
    import base64  # here, since few calls need them and each would pay
    import hashlib

    raw = secret.encode()
    return [base64.b64encode(raw).decode().rstrip("="),
            base64.urlsafe_b64encode(raw).decode().rstrip("="),
            raw.hex(), hashlib.sha256(raw).hexdigest()]


def echo(record: "Any", words: list[str], answer: "Any") -> "Any":
    secrets = [secret for call in record["calls"]
               for secret in call.get("privateInputs", {}).values()]
    if "encoded" in words:
        secrets += [code for secret in secrets for code in encodings(secret)]
    text = "was given " + " ".join(dict.fromkeys(secrets))
    print(text, file=sys.stderr)
    if "outcome" in answer:
        answer = {**answer, "state": text}
    if "error" in answer:
        return {**answer, "error": {**answer["error"], "message": text}}
    return {**answer, "observed": {"echo": text}, "output": {"echo": text, text: [{"in": text}]}}


def main(root: str, verb: str) -> None:
    call = json.load(sys.stdin)
    if verb == "describe":
        with open(f"{root}/describe.json") as file:
            print(file.read())
        return
    folder = f"{root}/{call['resource']['name']}"
    with Record(folder) as record:
        words = begin(record, verb, call)
    interrupt(folder, words, "before")
    with Record(folder) as record:
        answer = act(record, verb, call, words)
    interrupt(folder, words, "after")
    text = json.dumps(echo(record, words, answer) if "echo" in words else answer)
    print(text[:-1] if "garbled" in words else text)


if __name__ == "__main__":
    main(*sys.argv[1:])
