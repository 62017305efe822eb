"""Clients that race for a few names while the Host is killed under them.

TAKO_TORTURE_KILLS and TAKO_TORTURE_SEED choose the run, and `pytest -s` shows its totals.
The seed fixes each client's dice and the plan of kills, but not how the threads interleave.
"""

import http.client
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Optional

from .api import ENTRY, GREETING, Api, ref
from .changes import Change
from .host import Host, StartFailed
from .target import WIDGET, Target
from .torture_model import SIGNING_KEY, Ledger, audit, settle
from .waiting import eventually

CLIENTS = 6
NAMES = 16
KILLS_PER_ROUND = 20  # each round has a Space and an audit of its own
MOST_ANSWERS_PER_LIFE = 200
STEPS = [""] * 12 + ["fail-none", "fail-partial", "crash-before", "crash-after", "unknown-after"]
BROKEN_CONNECTION = (OSError, http.client.HTTPException)


def busy_config(target: Target) -> dict[str, Any]:
    return {"drivers": [target.driver(concurrency=4)],
            "observation": {"intervalSeconds": 1, "perSecond": 100}}


class Round:
    def __init__(self, host: Host, target: Target, dice: random.Random):
        self.host, self.target, self.dice = host, target, dice
        self.api = host.api.new_space()
        self.ledger = Ledger()
        self.names = [f"{self.api.space}-{number}" for number in range(NAMES)]
        self.up = threading.Event()
        self.over = False
        self.answers = 0
        self.clients: list[Future[None]] = []
        self.faults: Counter[str] = Counter()
        for name in self.names:
            target.script(name, apply=dice.choices(STEPS, k=100))

    def run(self, kills: int) -> None:
        self.up.set()
        with ThreadPoolExecutor(CLIENTS) as pool:
            self.clients = [pool.submit(Client(self, number, self.dice.random()).run)
                            for number in range(CLIENTS)]
            try:
                while kills and not self.failed():
                    goal = self.answers + self.dice.randrange(MOST_ANSWERS_PER_LIFE)
                    eventually(lambda: self.answers >= goal or self.failed())
                    kills -= self.disturb(most=kills)
            finally:
                self.over = True
                self.up.set()
            for client in self.clients:
                client.result()
        self.check()
        self.clean_up()
        self.check()

    def failed(self) -> bool:
        return any(client.done() for client in self.clients)

    def api_of(self, client: int) -> Api:
        return self.api

    def disturb(self, most: int) -> int:
        """Returns the number of faults that it caused."""
        twice = most > 1 and self.dice.random() < 0.1
        self.up.clear()
        self.host.kill()
        if twice:
            self.kill_while_starting()
        self.host.start()
        self.up.set()
        self.faults["kills"] += 1 + twice
        return 1 + twice

    def kill_while_starting(self) -> None:
        with ThreadPoolExecutor(1) as pool:
            start = pool.submit(self.host.start)
            process = eventually(lambda: self.host.process)
            time.sleep(self.dice.uniform(0, 0.04))
            process.kill()
            try:
                status = start.result().wait()
            except StartFailed as failure:
                status = failure.status
        assert status == -signal.SIGKILL, self.host.log

    def check(self) -> None:
        settle(self.api)  # before any replay, which could hide a Host that needs one
        for change in self.ledger.unanswered():
            self.ledger.send(self.api, change)
        settle(self.api)
        audit(self.ledger, self.api, self.host, self.target)

    def clean_up(self) -> None:
        """Deletes everything, so that an orphan has nowhere to hide."""
        self.target.release_all()
        while resources := self.api.resources():
            deletes = [self.ledger.send(self.api, Change.delete(r)) for r in resources]
            assert any(deletes), f"none of these can be deleted: {resources}"
            settle(self.api)


class Client:
    def __init__(self, round: Round, number: int, seed: float):
        self.round, self.ledger, self.number = round, round.ledger, number
        self.dice = random.Random(seed)

    @property
    def api(self) -> Api:
        return self.round.api_of(self.number)

    def run(self) -> None:
        change = None
        while self.round.up.wait() and not self.round.over:
            try:
                change = change or self.choose()
                self.ledger.send(self.api, change)
                self.round.answers += 1
                change = None
            except BROKEN_CONNECTION:
                if self.dice.random() < 0.5:
                    change = None  # walks away instead of replaying

    def choose(self) -> Change:
        if self.ledger.sent and self.dice.random() < 0.2:
            # One of the latest may still be on its way from another client.
            return self.dice.choice(self.ledger.sent[-self.dice.choice([3, 1000]):])
        resources = self.ledger.read(self.api)
        name = self.dice.choice(self.round.names)
        resource = next((r for r in resources if r["name"] == name), None)
        if not resource:
            return self.create(name, resources)
        if self.dice.random() < 0.35:
            return Change.delete(resource)
        spec = {**resource["spec"], "prefix" if resource["form"] == GREETING else "value":
                self.word()}
        if resource["form"] == WIDGET:
            spec = self.widget_spec(resources)
        return Change.update(resource, spec)

    def create(self, name: str, resources: list[Any]) -> Change:
        form = self.dice.choice([ENTRY, GREETING, GREETING, WIDGET])
        if form == WIDGET:
            return Change.create(self.api, WIDGET, self.widget_spec(resources), name=name)
        if form == GREETING and (source := self.pick(resources, ENTRY)):
            spec = {"source": source, "prefix": self.word(), "signed": self.dice.random() < 0.5}
            fields = {"privateInputs": {"signingKey": SIGNING_KEY}} if spec["signed"] else {}
            return Change.create(self.api, GREETING, spec, name=name, **fields)
        spec = {"key": f"key-{self.dice.randrange(NAMES)}", "value": self.word()}
        return Change.create(self.api, ENTRY, spec, name=name)

    def widget_spec(self, resources: list[Any]) -> dict[str, Any]:
        parent = self.dice.random() < 0.3 and self.pick(resources, WIDGET)
        return {"value": self.word(), **({"parent": parent} if parent else {})}

    def pick(self, resources: list[Any], form: str) -> Optional[dict[str, str]]:
        candidates = [resource for resource in resources if resource["form"] == form]
        return ref(self.dice.choice(candidates)) if candidates else None

    def word(self) -> str:
        return f"{self.dice.getrandbits(48):x}"


def torture(new_round: Callable[[random.Random], Round], default_kills: int) -> None:
    """Raises AssertionError at the first broken promise, or if the run proved nothing."""
    kills = int(os.environ.get("TAKO_TORTURE_KILLS", default_kills))
    seed = int(os.environ.get("TAKO_TORTURE_SEED", 1))
    print(f"\nseed {seed}")
    dice = random.Random(seed)
    totals: Counter[str] = Counter()
    for done in range(0, kills, KILLS_PER_ROUND):
        round = new_round(dice)
        round.run(min(KILLS_PER_ROUND, kills - done))
        totals.update(round.ledger.totals + round.faults)
        totals.update(f"driver {call['verb']} calls"
                      for name in round.names for call in round.target.calls(name))
    for what, count in sorted(totals.items()):
        print(f"{count:8} {what}")
    for proof_of_work in "Operations succeeded", "replays", "lost answers", "driver apply calls":
        assert totals[proof_of_work] > 0, f"no {proof_of_work}"
