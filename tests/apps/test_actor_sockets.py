"""The WebSockets that the Host keeps for Actors."""

import json
import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

import pytest

from lib.actors import Stage, table
from lib.api import unique
from lib.apps import App, bind
from lib.host import Host
from lib.queues import metric
from lib.waiting import eventually, together
from lib.websocket import (BINARY, CLOSE, CONTINUATION, PING, PONG, TEXT, WebSocket, close_frame,
                           frame)

LIMIT = 32 << 20
RESERVED = {
    "sockets.accept(request, {protocol: 'c'})": "invalid_upgrade",
    "sockets.accept(request, {protocol: 'A'})": "invalid_upgrade",
    "sockets.accept(request, {protocol: 'a, b'})": "invalid_upgrade",
    "sockets.accept(request, {protocol: 1})": "invalid_upgrade",
    "sockets.accept(new Request('https://a/'))": "invalid_upgrade",
    "sockets.accept(request, {attachment: new Uint8Array(16385)})": "attachment_too_large",
    "Object.keys(self.made = await sockets.accept(request))": ["response", "socket"],
    "sockets.accept(request)": "invalid_upgrade",
    "[self.made.response.status, self.made.response.body]": [101, None],
    "new Response(null, self.made.response).status": 101,
    "self.made.response.clone()": "TypeError",
    "new Response(null, self.made.response).clone()": "TypeError",
    "structuredClone(self.made.response)": "DataCloneError",
    "new Response(null, {status: 101, headers: self.made.response.headers})": "RangeError",
    "new Response(null, {status: 101, webSocket: self.made.response.webSocket})": "RangeError",
    "new Response(null, {status: 101, webSocket: new WebSocketPair()[0]})": "ReferenceError",
    "[await sockets.list(), await sockets.get(self.made.socket.id)]": [[], None],
    "self.made.socket.send('never sent')": None,
}
LIVE = {
    "(await sockets.get(socket.id)).id === socket.id": True,
    "turn.signal instanceof AbortSignal": True,
    "sockets.get('none')": None,
    "socket.send(1)": "TypeError",
    f"socket.send(new Uint8Array({LIMIT + 1}))": "message_too_large",
    f"socket.send('é'.repeat({LIMIT // 2 + 1}))": "message_too_large",
    "[...await socket.getAttachment()]": [7],
    "(b => (socket.setAttachment(b), b.fill(1), socket.getAttachment()))(new Uint8Array(16384))"
    ".then(b => [b.length, b[0]])": [16384, 0],
    "socket.setAttachment(new Uint8Array(16385))": "attachment_too_large",
    "(await socket.getAttachment()).length": 16384,
    "socket.setAttachment(new Uint8Array()).then(() => socket.getAttachment()).then(b => b.length)":
        0,
    "socket.setAttachment(null).then(() => socket.getAttachment())": None,
    **{f"socket.close({bad})": "invalid_close" for bad in
       ("1001", "2999", "5000", "3000.5", "'1000'", "1000, 'é'.repeat(62)", "1000, 1")},
}
PLAYS = table("reserved", "sockets, request, self", RESERVED) + \
    table("live", "sockets, socket, turn", LIVE) + """
const ended = async ({ socket, sockets, event, turn }) => note(socket.id, {
  ...event,
  signal: turn.signal instanceof AbortSignal,
  attachment: [...await socket.getAttachment()],
  listed: !!await sockets.get(socket.id) || (await sockets.list()).some((s) => s.id === socket.id),
  calls: await Promise.all([socket.send(""), socket.close(), socket.setAttachment(null)]
    .map((call) => outcome(() => call))),
});
hooks.end = async (scene) => {
  await ended(scene);
  if (scene.self.spiteful) throw new Error("out of spite");
};
const join = (stub, request) => stub("outer").fetch("https://a/b/join", request);
const altered = (name, value) => async ({ stub, request }) => {
  const upgrade = await join(stub, request);
  const alias = new Response(upgrade.body, upgrade);
  value ? alias.headers.set(name, value) : alias.headers.delete(name);
  return alias;
};
let kept;
Object.assign(acts, {
  async join({ id, sockets, request }) {
    const protocol = request.headers.has("Sec-WebSocket-Protocol") ? "b" : undefined;
    const made = await outcome(() =>
      sockets.accept(request, { protocol, attachment: new Uint8Array([7]) }));
    made.socket?.send(made.socket.id);
    note("made", { id, socket: made.socket?.id });
    return made.response ?? made;
  },
  list: async ({ sockets }) => (await sockets.list()).map((socket) => socket.id),
  me: async ({ socket, env }) => [socket.id, [...await socket.getAttachment()], env.VERSION],
  async tell({ sockets, argument }) {
    const all = await sockets.list();
    for (const word of argument.split(",")) all.forEach((socket) => socket.send(word));
  },
  async close({ socket, sockets, argument }) {
    await socket.close(...JSON.parse(argument));
    note("closing" + socket.id,
      [!!await sockets.get(socket.id), await outcome(() => socket.send(""))]);
  },
  async flood({ sockets }) {
    const [socket] = await sockets.list();
    let sent = 0;
    while (await outcome(() => socket.send(new Uint8Array(8 << 20))) === null) sent++;
    return [sent, await outcome(() => socket.send(new Uint8Array(8 << 20)))];
  },
  async overlaps({ self }) {
    const others = self.running ?? 0;
    self.running = others + 1;
    await sleep(5);
    self.running--;
    return others;
  },
  throws() { throw new Error("no"); },
  hangs: forever,
  spite: ({ self }) => self.spiteful = true,

  cookie: altered("Set-Cookie", "a=1"),
  protocol: altered("Sec-WebSocket-Protocol", "a"),
  noProtocol: altered("Sec-WebSocket-Protocol", ""),
  acceptKey: altered("Sec-WebSocket-Accept", "x"),
  extension: altered("Sec-WebSocket-Extensions", "permessage-deflate"),
  upgrade: altered("Upgrade", "h2c"),
  connection: altered("Connection", "close"),
  keeps: async ({ stub, request }) => { kept = await join(stub, request); },
  reuses: () => kept,
  forges: ({ argument }) => new Response(null, { headers: { "Tako-Socket": argument } }),
  failsAfter: ({ stub, request }) => join(stub, request).then(acts.throws),
  waitsAfter: ({ stub, request }) => join(stub, request).then(forever),
  passes: ({ env, request }) =>
    env.ACTORS.get(env.ACTORS.idFromName("outer")).fetch("https://a/b/join", request),
});
"""
ENDED = {"signal": True, "attachment": [7], "listed": False, "calls": ["socket_closed"] * 3}
OFFER = {"Sec-WebSocket-Protocol": "a, b"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"), {"workers": {"memoryMiB": 512}})
    yield host.start()
    host.close()


@pytest.fixture(scope="module")
def stage(host):
    return Stage(host.api, PLAYS)


def join(stage, name=None, **options):
    client = stage.connect(name or unique(), **options)
    assert client.status == 101, client.body
    client.id = client.receive()
    return client


def closed(code, reason, clean):
    return {"code": code, "reason": reason, "wasClean": clean, **ENDED}


def await_sockets(host, count):
    eventually(lambda: f"tako_actor_sockets {count}\n".encode()
               in host.api.request("GET", "/metrics").body, f"{count} sockets")


def test_a_reservation_that_is_not_returned_is_discarded(stage, host):
    await_sockets(host, 0)
    assert json.loads(stage.connect("a", "reserved", headers=OFFER).body) == RESERVED
    statuses = {"keeps": 200, "reuses": 502, "failsAfter": 500, "protocol": 502, "noProtocol": 502,
                "acceptKey": 502, "extension": 502, "upgrade": 502, "connection": 502}
    for act, status in statuses.items():
        assert stage.connect("-", act, headers=OFFER).status == status, act
    await_sockets(host, 0)
    waiting = stage.connect("-", "waitsAfter", wait=False)
    await_sockets(host, 1)
    assert stage.act("outer", "list") == []
    said = json.dumps({"namespace": stage.namespace["uid"], **stage.notes("made")[-1]})
    assert stage.connect("-", "forges?" + quote(said)).status == 502
    assert stage.fetch("/-/forges?" + quote(said)).status == 502
    waiting.drop()
    await_sockets(host, 0)


def test_an_alias_may_add_headers(stage):
    client = join(stage, "-", act="cookie", headers=OFFER)
    assert sorted(client.headers) == ["Connection", "Sec-WebSocket-Accept",
                                      "Sec-WebSocket-Protocol", "Set-Cookie", "Upgrade"]
    assert (client.headers["Set-Cookie"], client.headers["Sec-WebSocket-Protocol"]) == ("a=1", "b")


def test_only_a_clients_own_handshake_may_be_accepted(stage):
    front = App(stage.api).deploy("""export default { fetch: (request, { BACK }) =>
        BACK.fetch(request.url, { headers: { Upgrade: "websocket", "Tako-Ticket": "x" } }) };""",
                                  serviceBindings=bind(BACK=stage.worker))
    for page in [stage.fetch("/a/join"), stage.fetch("/a/join", headers={"Upgrade": "websocket"}),
                 stage.fetch("/a/join", headers={"Upgrade": "websocket", "Tako-Ticket": "x"}),
                 stage.connect("a", headers={"Sec-WebSocket-Version": "8"}),
                 stage.connect("a", headers={"Sec-WebSocket-Key": "short"}),
                 stage.connect("a", "passes"), WebSocket(front.site, "/a/join")]:
        assert (page.status, page.body) == (200, b'"invalid_upgrade"')


def test_a_sockets_methods(stage):
    assert join(stage).ask("live") == LIVE


def test_messages_in_any_pieces(stage):
    client, chance = join(stage), random.Random(6)
    for size in [0, 1, 125, 126, 4096, 4097, 65535, 65536, 300_000]:
        for message in (chance.randbytes(size), "\ufeff" + "é€😀\0"[size % 4] * (size // 4)):
            data = message if isinstance(message, bytes) else message.encode()
            cuts = [0, *sorted(chance.randint(0, len(data)) for _ in range(chance.randint(0, 3)))]
            kinds = [BINARY if data is message else TEXT] + [CONTINUATION] * len(cuts)
            frames = [frame(kind, data[start:end], end is None)
                      for kind, start, end in zip(kinds, cuts, [*cuts[1:], None])]
            wire = frame(PING, b"?").join(frames)
            cut = chance.randint(0, min(len(wire), 12))
            client.socket.sendall(wire[:cut])
            client.socket.sendall(wire[cut:])
            assert [client.next_frame() for _ in frames[1:]] == [(PONG, b"?")] * len(frames[1:])
            assert client.receive() == message


def test_the_limits_of_messages_and_of_the_queue(stage):
    name = unique()
    client = join(stage, name)
    client.send(bytes(LIMIT))
    assert client.receive() == bytes(LIMIT)
    sent, fault = stage.act(name, "flood")
    assert sent >= 3 and fault == "transport_overloaded"
    assert [len(client.receive()) for _ in range(sent)] == [8 << 20] * sent
    assert client.ask("version") == 1


def test_a_room(stage):
    name = unique()
    clients = [join(stage, name) for _ in range(4)]
    assert stage.act(name, "list") == sorted({client.id for client in clients})
    assert stage.act(unique(), "list") == []
    clients[0].send("tell?a,a,b,a")
    assert [[client.receive() for _ in range(4)] for client in clients] == [list("aaba")] * 4


def test_callbacks_and_requests_of_one_id_take_turns(stage):
    name = unique()
    asks = [partial(join(stage, name).ask, "overlaps") for _ in range(6)]
    assert together(*asks, *[partial(stage.act, name, "overlaps")] * 3) == [0] * 9


@pytest.mark.skipif(not os.environ.get("TAKO_FULL_SIZE"), reason="it takes most of a minute")
def test_an_actor_may_have_ten_thousand_sockets(new_host):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    stage = Stage(new_host().api, PLAYS)
    clients = [join(stage, "a")]
    with ThreadPoolExecutor(4) as pool:
        clients += pool.map(lambda _: join(stage, "a"), range(9999))
    assert stage.connect("a").body == b'"transport_overloaded"'
    assert len(stage.act("a", "list")) == 10000 and join(stage, "b")
    clients[0].drop()
    stage.notes(clients[0].id, 1)
    assert join(stage, "a").id not in {client.id for client in clients}
    for client in clients:
        client.drop()


@pytest.mark.parametrize("wire, code, reason, clean", [
    (close_frame(4000, "é"), 4000, "é", True),
    (frame(CLOSE), 1005, "", True),
    (frame(TEXT, b"throws") + frame(TEXT, b"dropped") + close_frame(1011), 1011, "", True),
    (frame(TEXT, b"\xff"), 1007, "", False),
    (frame(BINARY, b"a", False) + b"\x80\xff" + LIMIT.to_bytes(8, "big") + bytes(5),
     1009, "", False),
    *((wire, 1002, "", False) for wire in [
        frame(TEXT, masked=False), frame(3), frame(11), frame(0x41), frame(CONTINUATION),
        frame(TEXT, final=False) + frame(TEXT), frame(PING, final=False), frame(PING, bytes(126)),
        close_frame(1005), frame(CLOSE, b"a"), frame(CLOSE, b"\x03\xe8\xff")]),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_closing_from_the_wire(stage, wire, code, reason, clean):
    client = join(stage)
    client.socket.sendall(wire)
    assert client.closing() == (code if code != 1005 else 0, "")
    client.drop()
    assert stage.notes(client.id, 1) == [closed(code, reason, clean)]


@pytest.mark.parametrize("given, code, reason",
                         [([], 1000, ""), ([3000], 3000, ""), ([4999, "a" * 123], 4999, "a" * 123)])
def test_closing_by_the_actor(stage, given, code, reason):
    client = join(stage)
    client.send("close?" + json.dumps(given))
    assert client.closing() == (code, reason)
    client.socket.sendall(close_frame(code, reason))
    assert client.next_frame() is None
    assert stage.notes("closing" + client.id) == [[True, "socket_closed"]]
    assert stage.notes(client.id, 1) == [closed(code, reason, True)]


def test_a_lost_connection(stage):
    client = join(stage)
    client.drop()
    assert stage.notes(client.id, 1) == [{"code": "transport_error", **ENDED}]


def test_a_terminal_callback_that_throws_is_the_only_one(stage, host):
    closer, lost = join(stage), join(stage)
    assert closer.ask("spite") and lost.ask("spite")
    others = metric(host, "actor_sockets") - 2
    closer.socket.sendall(close_frame(4000))
    lost.drop()
    eventually(lambda: metric(host, "actor_sockets") <= others, "the Host to forget both")
    assert stage.notes(closer.id, 1) == [closed(4000, "", True)]
    assert stage.notes(lost.id, 1) == [{"code": "transport_error", **ENDED}]
    eventually(lambda: sum("of spite" in entry["message"] for entry in stage.logs()) == 2)


def test_a_reconnect_gets_a_new_id(stage):
    name, ids = unique(), []
    for _ in range(3):
        client = join(stage, name)
        assert client.id not in ids and stage.act(name, "list") == [client.id]
        ids.append(client.id)
        client.drop()
        stage.notes(client.id, 1)


def test_a_socket_outlives_contexts_versions_and_deployments(new_host):
    host = new_host({"actors": {"idleSeconds": 0.1, "callbackSeconds": 1, "maxSockets": 2,
                                "socketMiB": 1}})
    stage = Stage(host.api, PLAYS)
    client, slow = join(stage, "a"), join(stage, "b")
    assert stage.connect("a").body == b'"transport_overloaded"'
    slow.send("hangs")
    assert slow.closing() == (1011, "")
    slow.drop()
    await_sockets(host, 1)
    large = join(stage, "b")
    assert stage.act("b", "flood") == [0, "transport_overloaded"]
    large.send(bytes(2 << 20))
    assert large.closing() == (1013, "")
    large.drop()
    await_sockets(host, 1)
    eventually(lambda: stage.observed()["activeActorCount"] == 0)
    assert client.ask("me") == [client.id, [7], 1]
    first = stage.version
    stage.redeploy()
    assert client.ask("me") == [client.id, [7], 2]
    stage.remove(first)
    stage.undeploy()
    client.send("me")
    stage.redeploy()
    assert json.loads(client.receive()) == [client.id, [7], 3]
    host.stop()
    assert client.closing() == (1012, "")
