"""Each stated limit: what fits works, and what does not is refused."""

import json
import socket
import ssl
import time
from contextlib import ExitStack
from functools import partial

import pytest

from lib.api import ENTRY, unique
from lib.contract import V2
from lib.target import WIDGET
from lib.waiting import PATIENCE, eventually, together
from lib.wire import Wire, chunked, create_head, entry_body, exchange, head


@pytest.mark.parametrize("limit", [1000, 1 << 20])
def test_the_body_limit_is_exact_and_leaves_out_chunk_framing(new_host, limit):
    api = new_host({"limits": {"maxRequestBytes": limit}}).api

    def send(size):
        return [api.v2("POST", "/resources", entry_body(api, size), key=unique()),
                exchange(api, create_head(api, "Transfer-Encoding: chunked") +
                         chunked(entry_body(api, size), 100))]

    for answer in send(limit):
        api.wait(answer)
    with api.unchanged():
        for answer in send(limit + 1):
            answer.refused("request_too_large", str(limit))


def test_a_spec_near_the_body_limit_is_kept_whole(api):
    value = "x" * 1_000_000
    widget = api.make(WIDGET, {"value": value})
    assert widget["spec"]["value"] == widget["observed"]["value"] == value
    api.wait(api.delete(widget["uid"], 1))


@pytest.mark.parametrize("opening, closing", [("[", "]"), ('{"a":', "}")])
def test_nesting(api, opening, closing):
    def send(levels):
        value = opening * (levels - 2) + "1" + closing * (levels - 2)  # the envelope and spec count
        body = json.dumps(api.envelope(WIDGET, {"value": "@"})).replace('"@"', value)
        return api.v2("POST", "/resources", body.encode(), key=unique()), value

    answer, value = send(64)
    uid = api.wait(answer)["resourceUid"]
    assert api.get(uid)["spec"]["value"] == json.loads(value)
    with api.unchanged():
        for levels in (65, 100_000):
            send(levels)[0].refused("invalid_request", "64")
    api.wait(api.delete(uid, 1))


def test_request_line_and_headers(api):
    def send(size, target=V2 + "/resources?limit=1"):
        return exchange(api, head(api, "GET", target, "X-Padding: " + "p" * size))

    send(16_000).ok()
    send(16_400).refused("request_too_large", "16")
    send(0, V2 + "/resources?cursor=" + "c" * 16_400).refused("request_too_large", "16")
    many = [f"X-{n}: v" for n in range(100)]
    exchange(api, head(api, "GET", V2 + "/resources?limit=1", *many)).ok()


@pytest.mark.parametrize("target, lines", [("/healthz", ["X-Padding: " + "p" * 100_000]),
                                           ("/healthz?" + "p" * 100_000, [])],
                         ids=["header", "target"])
def test_far_past_the_header_limit(api, target, lines):
    try:
        assert exchange(api, head(api, "GET", target, *lines)).status == 431
    except (ConnectionError, ssl.SSLEOFError):
        pass  # closing with input unread resets the connection, which can overtake the answer
    assert api.request("GET", "/healthz").status == 200


def test_connections(new_host):
    api = new_host({"limits": {"maxConnections": 8}}).api
    probe = head(api, "GET", "/healthz")

    def one_more_is_served():
        try:
            with Wire(api, timeout=0.5) as wire:
                return wire.send(probe).response().status == 200
        except OSError:
            return False

    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(api)) for _ in range(8)]
        assert not one_more_is_served()
        assert [wire.send(probe).response().status for wire in wires] == [200] * 8
        wires[0].close()
        eventually(one_more_is_served)


def test_silent_connections_are_closed_and_active_ones_are_not(new_host):
    host = new_host({"limits": {"idleSeconds": 2}})
    api, probe = host.api, head(host.api, "GET", "/healthz")
    with ExitStack() as stack:
        no_handshake = stack.enter_context(socket.create_connection(("127.0.0.1", host.port),
                                                                    PATIENCE))
        active, *silent = [stack.enter_context(Wire(api)) for _ in range(5)]
        silent[0].send(probe).response()
        silent[1].send(probe[:20])
        silent[2].send(create_head(api, "Content-Length: 300") + b"{")
        end = time.monotonic() + 3
        while time.monotonic() < end:
            assert active.send(probe).response().status == 200
            time.sleep(0.1)
        assert [wire.rest() for wire in silent] == [b""] * 4
        while no_handshake.recv(100):  # at most a TLS alert; a timeout fails the test
            pass


def test_unfinished_operations_in_a_space(new_host, target):
    host = new_host({"drivers": [target.driver()], "limits": {"maxUnfinishedOperations": 3}})
    api = host.api
    idle = api.make(WIDGET, {})["uid"]
    names = [target.script(unique(), apply=["pause-before"], reconcile=["pause-before"])
             for _ in range(8)]
    creates = [partial(api.create, WIDGET, {}, unique(), name=name) for name in names]
    answers = together(*creates)
    accepted = [n for n, answer in enumerate(answers) if answer.code != "rate_limited"]
    assert len(accepted) == 3 and len(api.resources()) == 4

    for answer in (api.create(WIDGET, {}), api.update(idle, 1, {}), api.delete(idle, 1)):
        answer.refused("rate_limited", "maxUnfinishedOperations")
        assert int(answer.headers["Retry-After"]) > 0
    first = accepted[0]
    assert creates[first]().ok()["id"] == answers[first].ok()["id"]
    api.new_space().make(ENTRY, {"key": "k", "value": "another Space has its own count"})

    for n in accepted:
        target.wait_paused(names[n])
    host.restart(kill=True)
    api.delete(idle, 1).refused("rate_limited")
    for n in accepted:
        eventually(lambda: target.calls(names[n], "reconcile"))
        target.release(names[n])
        api.wait(answers[n])
    api.wait(api.delete(idle, 1))
