"""What the torture test's clients were promised, and the audit of a Host against it."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Optional

from .api import ENTRY, GREETING, Api
from .changes import Change, signature, snapshots
from .contract import EFFECTS, EXTENSION, TERMINAL, seconds
from .host import Host
from .target import WIDGET, Target
from .waiting import eventually

SIGNING_KEY = "sesame"
# All that a client can be told when it loses a race.
REFUSALS = {
    "create": ("name_conflict", "invalid_spec", "dependency_conflict"),
    "update": ("generation_conflict", "resource_busy", "gone", "invalid_spec",
               "dependency_conflict"),
    "delete": ("generation_conflict", "resource_busy", "gone", "dependency_conflict"),
}


class Ledger:
    """Each change that was sent, and each answer. It checks answers against earlier ones."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sent: list[Change] = []
        self.open_sends: Counter[Change] = Counter()  # those that have had no answer
        self.accepted: dict[Change, Any] = {}
        self.generations: Counter[str] = Counter()  # the highest that anyone has seen, by UID
        self.totals: Counter[str] = Counter()

    def unanswered(self) -> list[Change]:
        return [change for change, sends in self.open_sends.items()
                if sends and change not in self.accepted]

    def send(self, api: Api, change: Change) -> Any:
        """Returns the Operation, or None for a refusal."""
        with self.lock:
            self.totals["replays" if change in self.open_sends else "changes"] += 1
            self.totals["lost answers"] += 1
            if change not in self.open_sends:
                self.sent.append(change)
            self.open_sends[change] += 1
            promised = self.accepted.get(change)
        answer = change.send(api)
        with self.lock:
            self.totals["lost answers"] -= 1
            self.open_sends[change] -= 1
            if promised:
                check_same(promised, answer.json)
            if answer.code:
                assert answer.code in REFUSALS[change.action], (change, answer)
                self.totals[f"refused: {answer.code}"] += 1
                return None
            op = answer.json
            first = self.accepted.setdefault(change, op)
            assert first["id"] == op["id"], f"one key has two Operations: {first}, {op}"
            if op["status"] in TERMINAL:
                self.accepted[change] = op
            self.note(op["resourceUid"], op["generation"])
            return op

    def read(self, api: Api) -> list[Any]:
        with self.lock:
            floor = self.generations.copy()
        resources = api.resources()
        with self.lock:
            for resource in resources:
                assert resource["generation"] >= floor[resource["uid"]], f"lost change: {resource}"
                self.note(resource["uid"], resource["generation"])
        return resources

    def note(self, uid: str, generation: int) -> None:
        self.generations[uid] = max(self.generations[uid], generation)


def check_same(promised: Any, now: Any) -> None:
    fields = promised if promised["status"] in TERMINAL else ("id", "generation", "createdAt")
    assert all(now.get(f) == promised[f] for f in fields), f"lost change: {promised} is now {now}"


def settle(api: Api) -> None:
    unfinished: list[Any] = []

    def settled() -> bool:
        # An Operation can move between two of these lists, but its Resource stays busy.
        unfinished[:] = [r for r in api.resources() if r["phase"] in ("pending", "deleting")]
        return not unfinished

    eventually(settled, ("Operations that never end", unfinished))


@dataclass
class Life:
    """One UID's accepted changes and their Operations, by generation."""

    changes: list[Change]
    ops: list[Any]

    @property
    def form(self) -> str:
        return str(self.changes[0].body["form"])

    @property
    def name(self) -> str:
        return self.changes[0].name

    @property
    def deleted(self) -> bool:
        return (self.ops[-1]["action"], self.ops[-1]["status"]) == ("delete", "succeeded")

    @property
    def confirmed(self) -> int:
        """The last generation that succeeded, or 0."""
        return max((op["generation"] for op in self.ops if op["status"] == "succeeded"), default=0)

    def spec(self, generation: Optional[int] = None) -> Any:
        return [change.body["spec"] for change in self.changes[:generation] if change.body][-1]


def audit(ledger: Ledger, api: Api, host: Host, target: Target) -> None:
    """Run it when every change has been answered and every Resource is at rest."""
    lives = read_lives(ledger, api)
    resources = {resource["uid"]: resource for resource in api.resources()}
    living = {uid: life for uid, life in lives.items() if not life.deleted}
    assert resources.keys() == living.keys(), f"lost change: {resources.keys() ^ living.keys()}"
    for uid, life in living.items():
        check_resource(resources[uid], life, living)
    check_exclusive([(life.name, life) for life in lives.values()])
    check_exclusive([(life.spec()["key"], life) for life in lives.values()
                     if life.form == ENTRY and life.ops[0]["status"] == "succeeded"])
    check_widgets(target, {change.name for change in ledger.sent}, lives)
    check_snapshots(host, {uid: life for uid, life in living.items() if life.form == GREETING})


def read_lives(ledger: Ledger, api: Api) -> dict[str, Life]:
    """Matches the Host's Operations to the ledger's, one to one, and sorts them by UID."""
    ops = {op["id"]: op for op in api.items(EXTENSION + "/operations", space=api.space)}
    lives: dict[str, Life] = defaultdict(lambda: Life([], []))
    for change, promised in sorted(ledger.accepted.items(), key=lambda item: item[0].generation):
        op = ops.pop(promised["id"], {})
        check_same(promised, op)
        assert op["status"] in TERMINAL, f"an Operation never ends: {op}"
        assert op["effect"] in EFFECTS[op["status"]], op
        assert (op["action"], op["generation"]) == (change.action, change.generation), (change, op)
        assert change.uid in (None, op["resourceUid"]), (change, op)

        life = lives[op["resourceUid"]]
        assert op["generation"] == len(life.ops) + 1, f"generation gap: {op} follows {life.ops}"
        assert not (life.ops and life.deleted), f"a change to a deleted Resource: {op}"
        life.changes.append(change)
        life.ops.append(op)
        check_failure(op, life)
    assert not ops, f"Operations that no client's key has: {ops}"

    for status, count in Counter(op["status"] for li in lives.values() for op in li.ops).items():
        ledger.totals[f"Operations {status}"] = count
    return dict(lives)


def check_failure(op: Any, life: Life) -> None:
    """A kill is no reason to fail."""
    reasons = {ENTRY: ("key_conflict", "entry_not_found"), GREETING: ("source_unavailable",),
               WIDGET: ("scripted",)}
    assert op["status"] == "succeeded" or op["error"]["code"] in reasons[life.form], op


def check_resource(resource: Any, life: Life, living: dict[str, Life]) -> None:
    last = life.ops[-1]
    expected = {"form": life.form, "name": life.name, "spec": life.spec(),
                "generation": last["generation"], "lastOperation": last["id"],
                "observedGeneration": life.confirmed,
                "phase": "idle" if last["status"] == "succeeded" else "error"}
    assert {f: resource[f] for f in expected} == expected, f"lost change: {resource}, {expected}"
    for field in {"source", "parent"} & life.spec().keys():
        assert life.spec()[field]["resourceUid"] in living, f"a dangling reference: {resource}"
    if last["status"] != "succeeded":
        return
    if life.form == GREETING:
        source = living[life.spec()["source"]["resourceUid"]]
        value = source.spec(resource["observed"]["sourceGeneration"])["value"]
        output = {"text": life.spec()["prefix"] + value}
        if life.spec()["signed"]:
            output["signature"] = signature(SIGNING_KEY, output["text"])
        assert resource["output"] == output, (resource, output)
    else:
        assert resource["observed"]["value"] == life.spec()["value"], resource


def check_exclusive(claims: list[tuple[str, Life]]) -> None:
    """No two Resources ever held one name, or one entry's key, at once."""
    spans = sorted((claim, seconds(life.ops[0]["createdAt"]),
                    seconds(life.ops[-1]["updatedAt"]) if life.deleted else float("inf"))
                   for claim, life in claims)
    for (claim, _, end), (next_claim, start, _) in zip(spans, spans[1:]):
        assert claim != next_claim or end <= start, f"{claim} had two owners at once"


def check_widgets(target: Target, names: set[str], lives: dict[str, Life]) -> None:
    for name in names:
        widgets = {uid: life for uid, life in lives.items()
                   if (life.form, life.name) == (WIDGET, name)}
        effects: dict[str, list[str]] = defaultdict(list)
        for effect in target.effects(name):
            effects[effect["uid"]].append(effect["id"])
        objects = {}
        for uid, life in widgets.items():
            effective = [op for op in life.ops if op["effect"] != "none"]
            done = effects.pop(uid, [])
            assert done == [op["id"] for op in effective], \
                f"a repeated or missing effect: {done} for {life.ops}"
            if effective and not life.deleted:
                objects[uid] = ({"partial": True} if effective[-1]["effect"] == "partial" else
                                {"value": life.spec(effective[-1]["generation"])["value"]})
        found = target.objects(name)
        assert not effects and found == objects, f"an orphan: {effects}, {found}, not {objects}"


def check_snapshots(host: Host, greetings: dict[str, Life]) -> None:
    found = snapshots(host)
    expected = {f"{uid}.{op['generation']}" for uid, life in greetings.items()
                for op in life.ops if op["status"] == "succeeded"}
    assert found == expected, f"orphans: {found - expected}; lost snapshots: {expected - found}"
