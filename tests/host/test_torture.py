"""Racing clients and random kills, checked against a model."""

from functools import partial

from lib.torture import Round, busy_config, torture


def test_no_acknowledged_change_is_lost_and_no_effect_repeats(new_host, target):
    torture(partial(Round, new_host(busy_config(target)), target), default_kills=20)
