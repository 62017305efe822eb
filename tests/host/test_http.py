"""HTTP itself, on raw connections: what must be refused, and what must work."""

import gzip
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.api import unique
from lib.contract import DISCOVERY, V2, check_problem
from lib.wire import Wire, chunked, create_head, entry_body, exchange, head

MIB = 1 << 20


def test_an_encoded_nul_or_slash_does_not_reach_a_resource(api):
    entry = api.entry()
    uid = entry["uid"]
    with api.unchanged():
        for path in (f"/resources/{uid}%00", f"/resources/{uid}%00.json", f"/resources%2F{uid}",
                     f"/resources%00/{uid}", f"/resources/x%2F..%2F{uid}"):
            assert api.v2("GET", path).status in (400, 404)
            assert api.v2("DELETE", path, key=unique(), generation=1).status in (400, 404)
    for query in (f"name={entry['name']}%00x", f"name%00x={entry['name']}"):
        api.v2("GET", f"/resources?{query}").refused("invalid_request")


def test_a_query_is_decoded_exactly_once(api):
    entry = api.entry(name="a")
    assert api.v2("GET", f"/resources?space={api.space}&n%61me=%61").ok()["items"] == [entry]
    api.v2("GET", "/resources?name=%2561").refused("invalid_request", "name")


def test_a_target_in_absolute_form_is_served(api):
    entry = api.entry()
    request = head(api, "GET", f"{api.origin}{V2}/resources/{entry['uid']}")
    assert exchange(api, request).ok() == entry


@pytest.mark.parametrize("lines", [
    ["Content-Length: 300", "Content-Length: 0"],
    ["Content-Length: 0", "Content-Length: 300"],
    ["Content-Length: 300, 0"],
    ["Content-Length: -300"],
    ["Content-Length: 300", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding: chunked", "Content-Length: 0"],
    ["Transfer-Encoding: chunked", "Transfer-Encoding: identity"],
    ["Transfer-Encoding: gzip"],
    ["Content-Length : 300"],
    ["Transfer-Encoding : chunked"],
], ids=";".join)
def test_an_unclear_length_is_refused_and_ends_the_connection(api, lines):
    body = entry_body(api, 300)
    if "Transfer-Encoding: chunked" in lines:
        body = chunked(body, 300)
    following = create_head(api, "Content-Length: 300") + entry_body(api, 300)
    with api.unchanged(), Wire(api) as wire:
        assert wire.send(create_head(api, *lines) + body + following).response().status == 400
        assert b"HTTP/1.1 2" not in wire.rest()


@pytest.mark.parametrize("line", [f"Idempotency-Key: {'k' * 16}", "Authorization: Bearer other",
                                  "Takoform-Expected-Generation: 2"])
def test_a_header_that_decides_something_may_come_only_once(api, line):
    request = head(api, "DELETE", f"{V2}/resources/{api.entry()['uid']}",
                   f"Idempotency-Key: {unique()}", "Takoform-Expected-Generation: 1", line)
    with api.unchanged():
        assert exchange(api, request).code in ("invalid_request", "unauthenticated")


def test_header_names_have_no_case_and_values_no_padding(api):
    request = head(api, "DELETE", f"{V2}/resources/{api.entry()['uid']}",
                   f"idempotency-key:{unique()} ", "TAKOFORM-EXPECTED-GENERATION: \t1 \t")
    assert exchange(api, request).ok()["status"] == "succeeded"


@pytest.mark.parametrize("token, size, code", [("wrong", MIB, "unauthenticated"),
                                               (None, 4 * MIB, "request_too_large")])
def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(api, token, size, code):
    sender, body = api.but(token=token or api.token), entry_body(api, size)
    with api.unchanged():
        for request in (create_head(sender, f"Content-Length: {size}") + body,
                        create_head(sender, "Transfer-Encoding: chunked") + chunked(body, 50000)):
            answer = exchange(api, request)
            check_problem(answer)
            answer.refused(code)


def test_an_enormous_length_is_refused_without_waiting_for_the_body(api):
    exchange(api, create_head(api, f"Content-Length: {1 << 40}")).refused("request_too_large")


def test_an_endless_body_is_cut_off(api):
    chunk = b"%x\r\n%s\r\n" % (MIB, b" " * MIB)
    # Python 3.13 would report a failed write again, at its thread's next read of any connection.
    with Wire(api) as wire, ThreadPoolExecutor(1) as apart, pytest.raises(OSError) as broken:
        wire.send(create_head(api, "Transfer-Encoding: chunked"))
        list(apart.map(wire.send, [chunk] * 256))
    assert broken.type is not TimeoutError


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_chunked_body_works(api, size):
    request = create_head(api, "Transfer-Encoding: chunked") + chunked(entry_body(api), size)
    api.wait(exchange(api, request))


def test_a_request_that_comes_a_byte_at_a_time_works(api):
    with Wire(api) as wire:
        for byte in create_head(api, "Content-Length: 300") + entry_body(api, 300):
            wire.send(bytes([byte]))
        api.wait(wire.response())


def test_expect_gets_leave_to_send(api):
    with Wire(api) as wire:
        wire.send(create_head(api, "Content-Length: 300", "Expect: 100-continue"))
        assert wire.response().status == 100
        api.wait(wire.send(entry_body(api, 300)).response())


def test_expect_spares_a_body_that_is_too_large(api):
    request = create_head(api, f"Content-Length: {MIB + 1}", "Expect: 100-continue")
    exchange(api, request).refused("request_too_large")


def test_a_compressed_body_is_refused_by_name(api):
    body = gzip.compress(entry_body(api))
    request = create_head(api, f"Content-Length: {len(body)}", "Content-Encoding: gzip") + body
    exchange(api, request).refused("unsupported_media_type", "Content-Encoding")


def test_a_body_that_is_cut_short_changes_nothing(api):
    with api.unchanged():
        with Wire(api) as wire:
            wire.send(create_head(api, "Content-Length: 301") + entry_body(api, 300))
        with Wire(api) as wire:
            wire.send(create_head(api, "Transfer-Encoding: chunked"))
            wire.send(chunked(entry_body(api), 1000).removesuffix(b"0\r\n\r\n") + b"zz\r\n")
            assert b"HTTP/1.1 2" not in wire.rest()


def test_clients_that_hang_up_after_sending_do_no_harm(api):
    for _ in range(20):
        with Wire(api) as wire:
            wire.send(create_head(api, "Content-Length: 300") + entry_body(api, 300))
    api.entry()
    assert {resource["phase"] for resource in api.resources()} == {"idle"}


def test_pipelined_requests_are_answered_in_order(api):
    listing = head(api, "GET", f"{V2}/resources?space={api.space}")
    requests = [create_head(api, "Content-Length: 300") + entry_body(api, 300) + listing
                for _ in range(3)]
    with Wire(api) as wire:
        wire.send(b"".join(requests))
        for count in (1, 2, 3):
            assert wire.response().ok()["action"] == "create"
            assert len(wire.response().ok()["items"]) == count


def test_records_that_come_in_one_packet_are_all_read(api):
    request = create_head(api, "Content-Length: 300") + entry_body(api, 300)
    with Wire(api) as wire:
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, True)
        for at in range(0, len(request), 3):
            wire.send(request[at:at + 3])
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, False)
        assert wire.response().ok()["status"] == "succeeded"


def test_a_client_that_reads_late_gets_every_answer_whole(api):
    """They are more than the kernel holds, so some are sent in parts."""
    entry = api.entry("v" * 4000)
    path = f"{V2}/resources/{entry['uid']}"
    expected = exchange(api, head(api, "GET", path)).body
    with Wire(api) as wire:
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
        wire.send(head(api, "GET", path) * 700)
        time.sleep(0.3)
        assert all(wire.response().body == expected for _ in range(700))


def test_a_connection_outlives_changes_and_refusals(api):
    connection = api.connection()
    connection.connect()
    socket = connection.sock
    api.entry()
    api.v2("POST", "/resources", b"{", key=unique()).refused("invalid_request")
    api.v2("GET", "/missing").refused("not_found")
    assert api.connection().sock is socket


def test_head_is_get_without_the_body(api):
    uid = api.entry()["uid"]
    for path in (DISCOVERY, "/healthz", f"{V2}/resources/{uid}", f"{V2}/resources/missing"):
        headed, got = api.request("HEAD", path), api.request("GET", path)
        assert headed.status == got.status
        assert headed.headers["Content-Type"] == got.headers["Content-Type"]
        assert headed.headers["Content-Length"] == str(len(got.body))


@pytest.mark.parametrize("request_", [b"\1\xff\r\n\r\n", b"GET\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n",
                                      b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n"])
def test_what_is_not_http_ends_only_its_own_connection(api, request_):
    with Wire(api) as wire:
        assert b"HTTP/1.1 2" not in wire.send(request_).rest()
    assert api.request("GET", "/healthz").status == 200


def test_raw_bytes_in_a_target_never_break_the_answer(api):
    for target in (V2 + '/resources/\xff"', V2 + "/resources?\xff\\=\xc3", "/docs/\xfe"):
        check_problem(exchange(api, head(api, "GET", target)))
