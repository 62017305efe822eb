"""What a Host must do on an old copy of its store, however that was made."""

from typing import Callable

from .changes import ACTIONS, calls_of, check_widget_done, occupy, widget_change
from .host import Host
from .target import Target


def store_id(host: Host) -> str:
    return str(host.api.ext("GET", "/whoami").ok()["host"])


def check_going_back(host: Host, target: Target, copy: Callable[[], object],
                     put_back: Callable[[], object]) -> None:
    """The Host has one slot. It serves before and after each of the two steps."""
    api, first_id = host.api, store_id(host)
    changes = [widget_change(api, action) for action in ACTIONS]
    running = occupy(api, target)
    ops = {change: api.wait(change.send(api), "queued") for change in changes}
    copy()
    assert store_id(host) == first_id
    target.release(running)
    for op in ops.values():
        api.wait(op)

    put_back()
    for change, op in ops.items():
        check_widget_done(api, target, change, op)
        calls = calls_of(target, change.name, op)
        assert [call["verb"] for call in calls] == ["apply", "reconcile"]
        assert calls[0]["operation"]["fence"] + 2 ** 32 < calls[1]["operation"]["fence"]
    second_id = store_id(host)
    assert first_id != second_id == store_id(host.restart())
