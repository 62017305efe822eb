"""Requests through the gateway: routing, assets, streams and bad clients."""

import hashlib
import os
import random
import re
import ssl
from pathlib import Path

import pytest

from lib.apps import App, Site
from lib.waiting import eventually, together

LARGE = random.Random(1).randbytes(700_000)
FILES = {"index.html": "home", "dir/index.html": "dir", "a b.txt": "space", "é.txt": "accent",
         "%41.txt": "percent", "empty.txt": "", "large.bin": LARGE,
         "style.css": ("p{}", "text/css")}
CODE = """export default { async fetch(request) {
  const { pathname } = new URL(request.url);
  if (pathname === "/echo") return new Response(request.body);
  if (pathname === "/early") return new Response("no thanks", { status: 413 });
  if (pathname === "/seen")
    return Response.json({ url: request.url, ...Object.fromEntries(request.headers) }, { headers: [
      ["Set-Cookie", "a=1"], ["Set-Cookie", "b=2"], ["Tako-Error", "forged"]] });
  if (pathname === "/broken") return new Response(new ReadableStream({
    start(out) { out.enqueue(new Uint8Array(9)); setTimeout(() => out.error(new Error()), 50); },
  }));
  return new Response("code", { status: request.headers.has("miss") ? 404 : 200 });
} }"""
UNSEARCHABLE = ["/%zz", "/%ff", "/dir%2Findex.html", "/a%5Cb", "/a%00", "/a%7F", "/./index.html",
                "/dir/../index.html", "/dir/%2e%2e/index.html", "//index.html", "/dir//"]
ECHO_MIB = int(os.environ.get("TAKO_ECHO_MIB", 24))


@pytest.fixture(scope="module")
def app(shared_host):
    return App(shared_host.api.new_space()).deploy(CODE, files=FILES)


def exchange(site, text):
    """Everything that the gateway sends until it closes."""
    with site.socket() as connection:
        connection.sendall(text.replace("HOST", site.hostname).encode())
        return b"".join(iter(lambda: connection.recv(65536), b"")).decode()


def test_paths_match_the_manifest_exactly(app):
    hits = {"/": "home", "/index.html?x=/y": "home", "/dir/": "dir", "/a%20b.txt": "space",
            "/%C3%A9.txt": "accent", "/%2541.txt": "percent", "/%69ndex.html": "home",
            "/empty.txt": ""}
    misses = ["/dir", "/index", "/INDEX.HTML", "/e%CC%81.txt", "/%41.txt", *UNSEARCHABLE]
    for path, text in (hits | dict.fromkeys(misses, "code")).items():
        assert app.fetch(path).text == text, path
    assert app.fetch("/index.html", "POST").text == "code"


def test_the_order_of_assets_and_code(api):
    def answers(code, requests, **assets):
        app = App(api).deploy(code, files=FILES, assets=assets)
        return [(p := app.fetch(*request)).status == 200 and p.text for request in requests]

    spa, miss = {"notFoundHandling": "single_page_application"}, ("GET", None, {"miss": "1"})
    requests = [("/dir/",), ("/nope",), ("/a//b",), ("/dir/", "PUT")]
    assert answers(None, requests) == ["dir", False, False, False]
    assert answers(None, requests, **spa) == ["dir", "home", False, False]
    assert answers(CODE, requests, **spa) == ["dir", "home", "code", "code"]
    assert answers(CODE, [("/dir/",), ("/dir/", *miss), ("/nope", *miss),
                          ("/dir/", "PUT", *miss[1:])], runWorkerFirst=True) \
        == ["code", "dir", False, False]


def test_assets_have_validators_and_ranges(app):
    whole, head = app.fetch("/large.bin"), app.fetch("/large.bin", "HEAD")
    tag, size = whole.headers["ETag"], len(LARGE)
    assert (whole.body, head.body) == (LARGE, b"")
    assert [h for h in whole.headers.items() if h[0] != "Date"] \
        == [h for h in head.headers.items() if h[0] != "Date"]
    assert app.fetch("/style.css").headers["Content-Type"] == "text/css"
    for tags, status in (tag, 304), (f'"x", W/{tag}', 304), ("*", 304), ('"x"', 200):
        assert app.fetch("/large.bin", headers={"If-None-Match": tags}).status == status
    for text, start, end in [("0-0", 0, 1), ("5-", 5, size), ("-7", size - 7, size),
                             ("100-300000", 100, 300001), ("-9999999", 0, size),
                             ("699999-9999999", size - 1, size)]:
        part = app.fetch("/large.bin", headers={"Range": f"bytes={text}", "If-Range": tag})
        assert (part.status, part.headers["Content-Range"], part.body) \
            == (206, f"bytes {start}-{end - 1}/{size}", LARGE[start:end])
    for text, status in (f"{size}-", 416), ("-0", 416), ("5-1", 200), ("0-1,3-4", 200), ("-", 200):
        assert app.fetch("/large.bin", headers={"Range": f"bytes={text}"}).status == status, text
    assert app.fetch("/", headers={"Range": "bytes=1-2"}).text == "om"
    assert app.fetch("/", headers={"Range": "bytes=1-2", "If-Range": '"old"'}).text == "home"


def test_headers_pass_but_for_the_connections_and_the_hosts(app):
    page = app.fetch("/seen?a=%2F|", headers={
        "X-Mine": "1", "Tako-Binding": "KV", "Connection": "X-Hop", "X-Hop": "1",
        "X-Forwarded-For": "192.0.2.1"})
    seen = page.json()
    assert seen["url"] == f"{app.site.url}/seen?a=%2F|"
    assert (seen["x-mine"], seen["x-forwarded-for"]) == ("1", "192.0.2.1, 127.0.0.1")
    assert not {"tako-binding", "x-hop", "connection"} & set(seen)
    assert page.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert "Tako-Error" not in page.headers


def test_bad_requests_are_refused_and_good_ones_pipelined(app):
    close = "Connection: close\r\n\r\n"
    for request, statuses in {
        f"GET / HTTP/1.1\r\nHost: HOST\r\n\r\nHEAD /x HTTP/1.1\r\nHost: HOST.\r\n{close}":
            [200, 200],
        "GET https://HOST/x HTTP/1.0\r\nHost: HOST\r\n\r\n": [200],
        f"PUT /echo HTTP/1.1\r\nHost: HOST\r\nExpect: 100-continue\r\n"
        f"Content-Length: 1\r\n{close}x": [100, 200],
        f"GET / HTTP/1.1\r\nHost: other.apps.localhost\r\n{close}": [404],
        f"GET / HTTP/1.1\r\n{close}": [400],
        f"GET / HTTP/1.1\r\nHost: HOST\r\nHost: HOST\r\n{close}": [400],
        f"GET / HTTP/1.1\r\nHost: HOST:1@evil\r\n{close}": [400],
        f"GET https://evil/ HTTP/1.1\r\nHost: HOST\r\n{close}": [400],
        "PUT / HTTP/1.1\r\nHost: HOST\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n":
            [400],
        "GET / HTTP/1.1\r\n" + "A: b\r\n" * 257 + "\r\n": [431],
    }.items():
        found = re.findall(r"HTTP/1\.1 (\d+)", exchange(app.site, request))
        assert list(map(int, found)) == statuses, request


def test_bodies_stream_both_ways_at_once(app):
    with app.site.socket() as connection:
        connection.sendall(f"PUT /echo HTTP/1.1\r\nHost: {app.site.hostname}\r\n"
                           "Transfer-Encoding: chunked\r\n\r\n".encode())
        for word in b"first", b"again":
            connection.sendall(b"5\r\n" + word + b"\r\n")
            received = b""
            while word not in received:
                received += connection.recv(4096) or pytest.fail(received)


def test_a_client_that_reads_only_after_sending_gets_its_echo(new_host):
    host = new_host()
    app, block = App(host.api).deploy(CODE), random.Random(2).randbytes(1 << 20)
    page = app.fetch("/echo", "PUT", iter([block] * ECHO_MIB))
    assert hashlib.sha256(page.body).digest() == hashlib.sha256(block * ECHO_MIB).digest()
    print(re.search(r"VmHWM.*", Path(f"/proc/{host.process.pid}/status").read_text())[0])


def test_an_early_answer_reaches_a_client_that_is_still_sending(app):
    for page in together(*[lambda: app.fetch("/early", "PUT", LARGE * 8)] * 3):
        assert (page.status, page.text) == (413, "no thanks")
    assert app.fetch("/echo", "PUT", b"next").text == "next"


def test_a_body_that_breaks_off_does_not_look_whole(app):
    with pytest.raises(Exception, match="IncompleteRead|EOF"):
        app.fetch("/broken")


def test_old_tls_and_other_names_are_refused(app):
    old = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    old.set_ciphers("ALL:@SECLEVEL=0")
    with pytest.warns(DeprecationWarning):
        old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    site = Site(app.api, app.site.hostname)
    site.tls = old
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        site.socket()
    with pytest.raises(ssl.SSLCertVerificationError):
        Site(app.api, "localhost").socket()


def test_silent_and_surplus_connections_are_closed(new_host):
    host = new_host({"gateway": {"maxConnections": 2}, "limits": {"idleSeconds": 1}})
    site = App(host.api).deploy(files=FILES).site
    with site.socket() as silent, site.socket() as partial:
        partial.sendall(b"GET / HTTP/1.1\r\n")
        with pytest.raises(OSError):
            site.socket()
        assert silent.recv(1) == partial.recv(1) == b""
    assert site.fetch().text == "home"


def test_stopping_lets_a_request_finish(new_host):
    host = new_host()
    app = App(host.api).deploy("""export default { async fetch() {
      console.log("begun");
      await new Promise((done) => setTimeout(done, 500));
      return new Response("done");
    } }""")
    site = app.site
    with site.socket():
        page, _ = together(site.fetch, lambda: eventually(app.logs) and host.stop())
    assert (page.text, page.headers["Connection"]) == ("done", "close")


def test_traffic_is_counted_for_readers_of_the_space(api):
    app = App(api).deploy("export default { fetch() { throw new Error(); } }", files=FILES)
    assert [app.fetch(path).status for path in ("/", "/", "/x")] == [200, 200, 500]
    [item] = api.user("read").ext("GET", f"/spaces/{api.space}/traffic").ok()["items"]
    assert item["worker"] == app.worker["uid"]
    assert [sum(m[key] for m in item["minutes"]) for key in ("requests", "errors")] == [3, 1]
    assert api.user("write").ext("GET", f"/spaces/{api.space}/traffic").status == 403
