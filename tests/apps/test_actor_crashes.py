"""Counters and alarms across SIGKILLs. TAKO_ACTOR_KILLS is how many there are."""

import http.client
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from lib.actors import Stage
from lib.apps import Site
from lib.cluster import Cluster
from lib.database import Database
from lib.waiting import eventually

KILLS = int(os.environ.get("TAKO_ACTOR_KILLS", "3"))
CLIENTS = 6

# `add` loses an increment if two events ever overlap. `ring` uses a new Actor each time.
PLAYS = """
const count = async (storage) => (await storage.query("SELECT n FROM c")).rows[0].n;
const add = async ({ storage }) =>
  void await storage.execute("UPDATE c SET n = ?", [await count(storage) + 1]);
hooks.start = ({ storage }) => storage.execute("CREATE TABLE IF NOT EXISTS c AS SELECT 0 AS n");
hooks.alarm = async (scene) => { await sleep(20); await add(scene); };
acts.add = add;
acts.count = ({ storage }) => count(storage);
acts.ring = ({ alarm }) => alarm.set(Date.now() + Math.floor(Math.random() * 200));
"""


def torture(hosts, kills=KILLS, seed=6):
    """The Hosts are the nodes of one, and are running. Each gets requests, and may be killed."""
    stage = Stage(hosts[0].api, PLAYS)
    sites = [Site(host.api, stage.site.hostname) for host in hosts]
    counted, unsure, alarms = Counter(), Counter(), []
    lock, stop = threading.Lock(), threading.Event()

    def succeeds(site, target):
        try:
            return site.fetch(target).status == 200
        except ConnectionRefusedError:
            stop.wait(0.02)
            return None
        except (OSError, http.client.HTTPException):
            return False

    def client(number):
        chance = random.Random(seed * 100 + number)
        while not stop.is_set():
            name = f"alarm-{chance.random()}" if number == 0 else f"counter-{chance.randrange(3)}"
            done = succeeds(chance.choice(sites), f"/{name}/{'add' if number else 'ring'}")
            with lock:
                if number:
                    counted[name] += done is True
                    unsure[name] += done is False
                elif done:
                    alarms.append(name)

    def progress():
        with lock:
            return sum(counted.values()), len(alarms)

    chance = random.Random(seed)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(CLIENTS)]
        try:
            for _ in range(kills):
                goals = [done + chance.randint(1, most) for done, most in zip(progress(), (60, 6))]
                eventually(lambda: all(done >= goal for done, goal in zip(progress(), goals)))
                chance.choice(hosts).restart(kill=True)
        finally:
            stop.set()
    for each in clients:
        each.result()

    def count(name):
        return eventually(lambda: (page := stage.fetch(f"/{name}/count")).status == 200 and page
                          ).json()

    for name in counted:
        assert counted[name] <= count(name) <= counted[name] + unsure[name], name
    for name in alarms:
        eventually(lambda: count(name) >= 1, f"the alarm of {name}")
    print(f"{kills} kills, {sum(counted.values())} increments with {sum(unsure.values())} more"
          f" in doubt, {len(alarms)} alarms")


def test_on_one_node(new_host):
    torture([new_host()])


def test_on_three_nodes(tmp_path):
    with Cluster(tmp_path, Database(), lease=30) as cluster:
        torture(cluster.start().nodes)
