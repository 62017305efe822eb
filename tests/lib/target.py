"""The test's side of driver.py: its Forms, its scripts, and what it has seen and done.

Resources are known here by name alone, so that a script can be set before the create.
"""

import json
from pathlib import Path
from typing import Any, Optional, Sequence

from .driver import Record
from .waiting import eventually

DRIVER = Path(__file__).with_name("driver.py")
WIDGET = "https://forms.test.example/widget/1.0.0"
VAULT = "https://forms.test.example/vault/1.0.0"

REFERENCE = {"type": "object", "required": ["resourceUid"], "additionalProperties": False,
             "properties": {"resourceUid": {"type": "string"}}}
FORMS = [
    {
        "url": WIDGET,
        "kind": "Widget",
        "schema": {"type": "object", "additionalProperties": False, "properties": {
            "value": {},
            "region": {"type": "string", "default": "north"},
            "parent": REFERENCE,
            "parts": {"type": "array", "items": REFERENCE},
        }},
        "immutable": ["/region"],
        "references": [{"path": "/parent", "form": WIDGET}, {"path": "/parts/*", "form": WIDGET}],
    },
    {
        "url": VAULT,
        "kind": "Vault",
        "schema": {"type": "object", "additionalProperties": False, "properties": {"value": {}}},
        "privateInputs": {"password": {"required": True},
                          "token": {"required": False},
                          "key": {"required": False, "kept": True}},
    },
]


def is_alive(pid: int) -> bool:
    """False for a zombie too, which has no command line."""
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


class Target:
    def __init__(self, folder: Path):
        self.folder = folder
        self.describe(FORMS)

    def describe(self, forms: Sequence[Any]) -> None:
        """Sets the descriptors that the Host's next start finds."""
        (self.folder / "describe.json").write_text(json.dumps({"forms": forms}))

    def driver(self, **options: Any) -> dict[str, Any]:
        """An element of the configuration's `drivers`."""
        return {"command": ["/usr/bin/python3", "-SE", str(DRIVER), str(self.folder)],
                **options}

    def record(self, name: str) -> Record:
        """Use it in a `with` to change the target behind the Host's back."""
        return Record(str(self.folder / name))

    def script(self, name: str, **steps: Sequence[str]) -> str:
        """Sets the steps of each verb given, such as apply=["pause-after"]. Returns the name."""
        with self.record(name) as record:
            record["script"].update(steps)
        return name

    def calls(self, name: str, verb: Optional[str] = None) -> list[Any]:
        """Each CALL document, with its `verb`, `pid`, `argv` and `environment`."""
        return [call for call in self.record(name).read()["calls"] if verb in (None, call["verb"])]

    def effects(self, name: str) -> Any:
        """Each change that was made, as {id, action, generation, fence, uid}."""
        return self.record(name).read()["effects"]

    def objects(self, name: str) -> Any:
        """What exists now, by UID."""
        return self.record(name).read()["objects"]

    def paused(self, name: str) -> list[int]:
        """The processes that are in a pause now."""
        pids = [int(flag.suffix[1:]) for flag in (self.folder / name).glob("paused.*")]
        return list(filter(is_alive, pids))

    def wait_paused(self, name: str) -> int:
        return eventually(lambda: self.paused(name), f"the call for {name} to pause")[0]

    def release(self, name: str) -> None:
        """Waits for a call to pause, and lets it go on."""
        (self.folder / name / f"paused.{self.wait_paused(name)}").unlink()

    def release_all(self) -> None:
        """Drops every script and ends every pause, so that a Host can drain."""
        for path in self.folder.glob("*/record.json"):
            self.script(path.parent.name, apply=[], reconcile=[], observe=[])
        for flag in self.folder.glob("*/paused.*"):
            flag.unlink()
