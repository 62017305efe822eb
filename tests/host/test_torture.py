"""Racing clients and random kills, checked against a model.

TAKO_TORTURE_KILLS and TAKO_TORTURE_SEED choose the run, and `pytest -s` shows its totals.
"""

import os

from lib.torture import torture

KILLS = int(os.environ.get("TAKO_TORTURE_KILLS", 20))
SEED = int(os.environ.get("TAKO_TORTURE_SEED", 1))


def test_no_acknowledged_change_is_lost_and_no_effect_repeats(new_host, target):
    host = new_host({"drivers": [target.driver(concurrency=4)],
                     "observation": {"intervalSeconds": 1, "perSecond": 100}})
    print(f"\nseed {SEED}")
    totals = torture(host, target, SEED, KILLS)
    for what, count in sorted(totals.items()):
        print(f"{count:8} {what}")

    for proof_of_work in "Operations succeeded", "replays", "lost answers", "driver apply calls":
        assert totals[proof_of_work] > 0
