"""Messages from send to acknowledgement, beside Miniflare, which keeps them only in memory."""

import time
from collections.abc import Iterator

import apps
import load
from server import Client, Void
from table import Figure, Measure, Row

PATIENCE_SECONDS = 120


def _backlog(client: Client) -> tuple[int, int]:
    """How many have been handled, and how many more have been sent."""
    sent, handled = map(int, client.text("GET", "/queue-count").split())
    return handled, sent - handled


def _rates(server: apps.Server, work: str, runs: int, seconds: int) -> Iterator[Figure]:
    """The clock runs on until the last message that was sent has been handled."""
    with server() as client:
        for warm in [False] + [True] * runs:
            before, _ = _backlog(client)
            run = load.send(client, [client.request("GET", f"/{work}")], seconds if warm else 1,
                            connections=apps.CONNECTIONS)
            while (counts := _backlog(client))[1] > 0:
                if time.monotonic() > run.began + PATIENCE_SECONDS:
                    raise Void(f"{counts[1]} messages were not handled")
                time.sleep(0.01)
            if warm:
                yield Figure((counts[0] - before) / (time.monotonic() - run.began), "/s")


def rows(runs: int, seconds: int) -> list[Row]:
    def row(work: str, text: str) -> Row:
        return Row(text, Measure(f"app-{work}", lambda: _rates(apps.tako, work, runs, seconds)), 2,
                   Measure("miniflare", lambda: _rates(apps.miniflare, work, runs, seconds),
                           "miniflare"))

    return [row("queue-send", "100-byte messages, sent one by one and handled"),
            row("queue-batch", "the same, sent 100 at a time")]
