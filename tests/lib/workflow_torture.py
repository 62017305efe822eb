"""Workflows across random SIGKILLs of the Hosts that share a store."""

import http.client
import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Callable, Optional

from .data import call
from .host import Host
from .waiting import eventually
from .workflows import Bodies, Instance, Lab

KILLS = int(os.environ.get("TAKO_TORTURE_KILLS", "4"))
SEED = int(os.environ.get("TAKO_TORTURE_SEED", "1"))
AT_ONCE = 4
STEPS = 12

# A context notes each result that it is given. An effect that runs after such a note ran again.
BODIES = Bodies(order=f"""
  const nonces = [];
  for (let i = 0; i < {STEPS}; i++) {{
    const {{keys}} = await env.KV.list({{prefix: `${{id}}/given/${{i}}/`}});
    const {{nonce}} = await step.do(`do ${{i}}`, async () => {{
      await mark(keys.length ? "again" : "effect");
      await pause(5);
      return {{nonce: crypto.randomUUID()}};
    }});
    await env.KV.put(`${{id}}/given/${{i}}/${{nonce}}`, "");
    nonces.push(nonce);
    if (i === 3) await fails(step.do("retried", boom, {{maxAttempts: 2}}));
  }}
  return {{nonces, event: await step.waitForEvent("w", {{type: "go", timeoutSeconds: 9999}})}};""")


class Torture:
    def __init__(self, hosts: list[Host]):
        self.hosts = hosts
        self.lab = Lab(hosts[0], BODIES)
        self.apis = [self.lab.api.but(origin=host.origin, tls=host.api.tls) for host in hosts]
        self.finished: list[Instance] = []
        self.stopping = threading.Event()

    def insist(self, id: str, ask: Callable[[Instance], Any], fine: str = "") -> Any:
        """Asks any Host until one answers with success, or with the error `fine`."""
        def once() -> Optional[Any]:
            with suppress(OSError, http.client.HTTPException):
                answer = ask(Instance(self.lab, id, random.choice(self.apis)))
                if answer.status != 503:
                    assert answer.status == 200 or fine and fine in answer.json["detail"], answer
                    return answer
            return None

        return eventually(once, id)

    def drive(self, driver: int) -> None:
        for number in itertools.count():
            if self.stopping.is_set():
                return
            id = f"order:{driver}.{number}"
            self.insist(id, lambda instance: instance.call("create"), "instance_exists")
            self.insist(id, lambda instance: instance.send("go", {"for": id}), "instance_terminal")
            eventually(lambda: self.insist(id, lambda instance: instance.call("status")).json[
                "result"]["status"] in ("complete", "errored"), id, 180)
            self.finished.append(Instance(self.lab, id))

    def run(self) -> None:
        dice = random.Random(SEED)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            drivers = [pool.submit(self.drive, driver) for driver in range(AT_ONCE)]
            try:
                for _ in range(KILLS):
                    time.sleep(dice.uniform(0.05, 0.5))
                    dice.choice(self.hosts).restart(kill=True)
            finally:
                self.stopping.set()
            for driver in drivers:
                driver.result()

    def verify(self) -> None:
        totals: Counter[str] = Counter()
        for instance in self.finished:
            output = instance.output()
            given = call(self.lab.api, self.lab.kv, "list", prefix=f"{instance.id}/given/").ok()
            assert {key["name"] for key in given["result"]["keys"]} == {
                f"{instance.id}/given/{i}/{nonce}" for i, nonce in enumerate(output["nonces"])}
            assert output["event"] == {"for": instance.id}
            assert instance.marks("again") == 0
            assert Counter(step.get("attempts") for step in instance.inspect()["steps"]) == {
                1: STEPS, 2: 1, None: 1}
            totals.update(instances=1, steps=STEPS, cut_short=instance.marks("effect") - STEPS)
        assert totals["instances"] >= AT_ONCE
        print(f"{KILLS} kills: {dict(totals)}")


def survive_kills(hosts: list[Host]) -> None:
    """No acknowledged instance or event is lost, and no recorded step runs again."""
    torture = Torture(hosts)
    torture.run()
    torture.verify()
