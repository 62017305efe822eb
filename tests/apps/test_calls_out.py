"""What a Worker reaches beyond itself: other Workers, and servers through fetch()."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lib.apps import App, bind

CALLER = """export default { async fetch(request, env) {
  const url = decodeURIComponent(new URL(request.url).search.slice(1));
  const init = { method: request.method, body: request.body, headers: { "Tako-Binding": "SELF" } };
  try {
    return await (env.OTHER ? env.OTHER.fetch(url, init) : fetch(url, init));
  } catch (error) {
    return new Response(error.name, { status: 599 });
  }
} }"""
CALLEE = """export default { async fetch(request, env) {
  const { pathname } = new URL(request.url);
  if (pathname === "/throw") throw new Error("private");
  if (pathname === "/away") return Response.redirect("https://example.com/");
  if (pathname === "/echo") return new Response(request.body);
  if (pathname === "/busy")
    return new Response("", { status: 503, headers: { "Tako-Error": "x" } });
  if (pathname === "/again") return env.SELF.fetch(request).catch((e) => new Response(e.name));
  return new Response(request.url);
} }"""


def test_a_service_binding_routes_as_an_endpoint_does(api):
    callee = App(api)
    caller = App(api).deploy(CALLER, serviceBindings=bind(OTHER=callee.worker))

    def call(url, *rest):
        page = caller.fetch(f"/?{url}", *rest)
        return page.status, page.body

    assert call("https://any/") == (599, b"backend_unavailable")
    callee.deploy(CALLEE, files={"a.txt": "asset"}, serviceBindings=bind(SELF=callee.worker))
    assert call("http://any:1/x?y") == (200, b"http://any:1/x?y")
    assert call("https://any/a.txt") == (200, b"asset")
    assert call("https://any/echo", "PUT", b"z" * 3_000_000) == (200, b"z" * 3_000_000)
    connection = caller.site.connection()
    connection.putrequest("POST", "/?https://any/echo")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders(b"5\r\nfirst\r\n")
    assert connection.getresponse().read(5) == b"first"
    connection.close()
    assert call("https://any/away")[0] == 302
    assert call("https://any/busy")[0] == 503
    status, body = call("https://any/throw")
    assert status == 500 and b"private" not in body
    assert call("https://any/again") == (200, b"backend_unavailable")
    callee.deploy(files={"a.txt": "newer"})
    assert call("https://any/a.txt") == (200, b"newer")


class Origin(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.client_address[1], dict(self.headers)))
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", f"http://127.0.0.2:{self.server.server_port}/secret")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *args):
        pass


@pytest.fixture
def origins(shared_host):
    """Servers of our own: plain on two loopback addresses, and TLS as localhost."""
    plain = ThreadingHTTPServer(("127.0.0.1", 0), Origin)
    servers = [plain, ThreadingHTTPServer(("127.0.0.2", plain.server_port), Origin),
               ThreadingHTTPServer(("127.0.0.1", 0), Origin),
               ThreadingHTTPServer(("127.0.0.1", 0), Origin)]
    for server, leaf in zip(servers[2:], ("server.pem", "gateway.pem")):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(shared_host.data / "tls" / leaf)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    for server in servers:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.socket.close()


def test_fetch_reaches_no_private_address_by_default(api, origins):
    app, port = App(api).deploy(CALLER), origins[0].server_port
    for name in "127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]":
        assert app.fetch(f"/?http://{name}:{port}/").status == 599, name
    assert not origins[0].seen
    assert "workers.allowNetworks" in app.logs()[-1]["message"]


def test_fetch_reaches_what_the_operator_allows(new_host, shared_host, origins):
    plain, forbidden, secure, misnamed = origins
    workers = {"allowNetworks": ["127.0.0.1/32"]}
    host = new_host({"workers": workers})
    app = App(host.api).deploy(CALLER)
    for _ in range(2):
        assert app.fetch(f"/?http://localhost:{plain.server_port}/a?b").text == "ok"
    (path, first, headers), (_, second, _) = plain.seen
    assert (path, first, headers["Host"]) == ("/a?b", second, f"localhost:{plain.server_port}")
    assert not [name for name in headers if name.lower().startswith("tako-")]
    assert app.fetch(f"/?http://127.0.0.1:{plain.server_port}/away").status == 599
    assert app.fetch(f"/?https://localhost:{secure.server_port}/").status == 599
    workers["caFile"] = str(shared_host.ca)
    host.restart()
    assert app.fetch(f"/?https://localhost:{secure.server_port}/").text == "ok"
    assert app.fetch(f"/?https://localhost:{misnamed.server_port}/").status == 599
    assert (len(secure.seen), forbidden.seen, misnamed.seen) == (1, [], [])
