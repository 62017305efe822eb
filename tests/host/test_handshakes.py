"""Clients that stop in the middle of a TLS handshake."""

import os
import socket
import ssl
import time
from pathlib import Path

import pytest

from lib.waiting import PATIENCE


def client_hello():
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname="localhost")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def stall(host, sent):
    connection = socket.create_connection(("127.0.0.1", host.port), PATIENCE)
    connection.sendall(client_hello()[:sent])
    return connection


def processor_seconds(host):
    fields = Path(f"/proc/{host.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("sent", [3, None], ids=["part-of-hello", "whole-hello"])
def test_the_host_sleeps_until_it_gives_up_on_them(new_host, sent):
    host = new_host({"limits": {"idleSeconds": 2}})
    assert host.api.resources() == []
    before, began = processor_seconds(host), time.monotonic()
    with stall(host, sent) as connection:
        while connection.recv(4096):  # a timeout fails the test
            pass
    assert processor_seconds(host) - before < (time.monotonic() - began) / 5


def test_they_do_not_hold_up_a_stop(new_host):
    host = new_host({"limits": {"idleSeconds": 3600}})
    with stall(host, None) as connection:
        assert connection.recv(4096)
        host.stop()
