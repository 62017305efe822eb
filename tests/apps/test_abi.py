"""ModuleWorker's main module, handlers, `ctx` and `env`."""

import gzip

import pytest

from lib.apps import KV, App, bind
from lib.data import value_of
from lib.sandboxes import ask, logged, refusal, routes
from lib.waiting import eventually

GLOBALS = """Request Response Headers URL URLSearchParams ReadableStream TextEncoder TextDecoder
    AbortController AbortSignal crypto fetch console setTimeout clearTimeout setInterval
    clearInterval""".split()
VARS = {"text": 'a"\\\n\u0000é😀', "a.b-c": {"list": [1, 2.5, None, True]}, "values": 0, "names": []}
SECRET = 'hunter2"\\\n\u0001é'

CODE = routes(
    "let kept, finish;",
    env="return {keys: Reflect.ownKeys(env), values: env, plain: Object.getPrototypeOf(env) "
        "=== Object.prototype, binding: Reflect.ownKeys(env.$other)}",
    globals="return (await request.json()).filter((name) => !(name in globalThis))",
    request="return {url: request.url, method: request.method, cf: request.cf ?? null, "
            "header: request.headers.get('x-note'), ctx: Reflect.ownKeys(ctx)}",
    echo="return new Response(request.body)",
    later="ctx.waitUntil(new Promise((resolve) => { finish = resolve; setInterval(() => {}, 1e6) })"
          ".then(() => console.log('finished later')))",
    finish="finish()",
    reject="ctx.waitUntil(Promise.reject(new Error('rejected later'))); return 'fine'",
    keep="kept = ctx",
    expired="try { kept.waitUntil(Promise.resolve()) } catch (error) { return error.name }",
    streaming="""return new Response(new ReadableStream({async pull(controller) {
        await scheduler.wait(5);
        ctx.waitUntil(scheduler.wait(5).then(() => console.log('after the stream')));
        controller.enqueue(new TextEncoder().encode('streamed'));
        controller.close();
    }}))""",
    zipped="return new Response('text', {headers: {'Content-Encoding': 'gzip'}})",
    manual="return new Response(request.body, {headers: {'Content-Encoding': 'gzip'}, "
           "encodeBody: 'manual'})",
    size="return (await request.arrayBuffer()).byteLength",
)


@pytest.fixture(scope="module")
def app(shared_host):
    api = shared_host.api.new_space()
    other = App(api).deploy(files={"index.html": "other"})
    return App(api).deploy(CODE, vars=VARS, secrets={"TOKEN": SECRET},
                           serviceBindings=bind(**{"$other": other.worker,
                                                   "__proto__": other.worker}))


def test_env_has_exactly_what_is_declared(app):
    env = app.fetch("/env").json()
    assert sorted(env["keys"]) == sorted([*VARS, "TOKEN", "$other", "__proto__"])
    assert env["values"] == {**VARS, "TOKEN": SECRET, "$other": {}, "__proto__": {}}
    assert env["plain"] and env["binding"] == ["fetch"]


def test_the_promised_globals_exist(app):
    assert app.fetch("/globals", "POST", str(GLOBALS).replace("'", '"')).json() == []


def test_a_handler_gets_the_request_and_nothing_of_the_host(app):
    assert app.fetch("/request?a=%20", "PUT", headers={"X-Note": "hi"}).json() == {
        "url": f"{app.site.url}/request?a=%20", "method": "PUT", "header": "hi", "cf": None,
        "ctx": ["waitUntil"]}


def test_bodies_stream_both_ways(app):
    connection = app.site.connection()
    connection.putrequest("POST", "/echo")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders(b"5\r\nfirst\r\n")
    answer = connection.getresponse()
    assert answer.read(5) == b"first"
    connection.send(b"4\r\nlast\r\n0\r\n\r\n")
    assert answer.read() == b"last"
    connection.close()


def test_wait_until_outlasts_the_response(app):
    assert app.fetch("/later").status == 200
    assert not any("finished later" in entry["message"] for entry in app.logs())
    app.fetch("/finish")
    logged(app, "finished later")


def test_a_call_that_nothing_awaits_is_finished_and_its_failure_logged(api):
    kv = api.make(KV, {})
    app = App(api).deploy(routes(
        one="env.KV.put('one', '1')",
        chain="env.KV.get('one').then(() => env.KV.get('one')).then(() => env.KV.put('last', '1'))",
        fails="env.KV.list({cursor: 'made up'})"), kvBindings=bind(KV=kv))
    for path, key in (("/one", "one"), ("/chain", "last")):
        assert app.fetch(path).status == 200
        eventually(lambda: value_of(api, kv, key), key)
    app.fetch("/fails")
    assert "cursor" in logged(app, "Unhandled rejection")["message"]


def test_a_rejection_in_wait_until_is_only_logged(app):
    assert app.fetch("/reject").json() == "fine"
    assert logged(app, "rejected later")["level"] == "error"


def test_a_context_lasts_while_its_body_streams_and_then_expires(app):
    assert app.fetch("/streaming").text == "streamed"
    logged(app, "after the stream")
    app.fetch("/keep")
    assert app.fetch("/expired").json() == "context_expired"


def test_content_encoding_compresses_unless_the_body_is_said_to_be_encoded(app):
    zipped = gzip.compress(b"text" * 100)
    assert gzip.decompress(app.fetch("/zipped").body) == b"text"
    assert app.fetch("/manual", "POST", zipped).body == zipped
    assert app.fetch("/size", "POST", zipped, {"Content-Encoding": "gzip"}).json() == len(zipped)
    assert "Content-Encoding" not in app.fetch("/env", headers={"Accept-Encoding": "gzip"}).headers


def test_a_throw_or_another_result_is_a_bare_500(api):
    app = App(api).deploy("""export default { __proto__: null, note: "own", fetch(request) {
        switch (new URL(request.url).search) {
          case "?throw": throw new Error("confidential");
          case "?reject": return Promise.reject("confidential");
          case "?string": return "confidential";
          case "?lookalike": return { status: 200, body: "confidential" };
          case "?error": return Response.error();
          case "?hang": return new Promise(() => {});
          case "?this": return new Response(this.note);
        }
    } }""")
    for case in "throw", "reject", "string", "lookalike", "error", "hang", "nothing":
        page = app.fetch(f"/?{case}")
        assert (page.status, page.text.strip()) == (500, "Internal Server Error"), case
    assert app.fetch("/?this").text == "own"
    assert "index.js:3:" in logged(app, "Uncaught Error: confidential")["message"]
    logged(app, "is not a Response")


@pytest.mark.parametrize("code, handlers, cause", [
    ("export const fetch = () => {}", ["fetch"], "no default export"),
    ("export const a = 1", [], "no default export"),
    ("export default () => {}", [], "plain object"),
    ("export default new (class { fetch = () => {} })()", ["fetch"], "plain object"),
    ("export default new Proxy({ fetch() {} }, {})", ["fetch"], "plain object"),
    ("export default { fetch() {} }", ["fetch", "queue"], "the handler queue"),
    ("export default { fetch: 1 }", ["fetch"], "the handler fetch"),
    ("export default { get fetch() { return () => {} } }", ["fetch"], "the handler fetch"),
    ("export default { fetch() {}, scheduled() {} }", ["fetch"], "the function scheduled"),
])
def test_the_default_export_must_have_exactly_the_declared_handlers(api, code, handlers, cause):
    name, message = refusal(App(api), code, handlers=handlers)
    assert name == "invalid_exports" and message.startswith("index.js: ") and cause in message


def test_a_version_without_fetch_never_has_it_called(api):
    app = App(api).deploy("export default { scheduled() {}, queue() {} }",
                          handlers=["queue", "scheduled"], files={"index.html": "page"})
    assert (app.fetch("/").text, app.fetch("/else").status) == ("page", 404)


def test_classes_are_recognized_without_running_their_code(shared_host, api):
    app = App(api).deploy(routes("""let ran = false;
        const note = () => { ran = true; return () => {}; };
        class Base { fetch() {} alarm() {} socketMessage() {} socketClose() {} }
        export class Actor extends Base { constructor() { super(); note(); } socketError() {} }
        export class Both extends Actor { start() {} run() {} }
        export class Partial extends Base { socketError = () => {}; }
        export class Getter extends Actor { get start() { return note(); } get run() { note(); } }
        export function Old() { note(); }
        Old.prototype.run = () => {};
        export function* generator() {}
        generator.prototype.run = () => {};
        export const Proxied = new Proxy(Both, { getOwnPropertyDescriptor: note, get: note });
        export const lookalike = { prototype: Both.prototype };""", ran="return ran"))
    before = set(shared_host.data.glob("sockets/*.1"))
    app.fetch()
    [entrance] = set(shared_host.data.glob("sockets/*.1")) - before
    assert ask(entrance, "POST", "/inspect")[1]["classes"] == {
        "actors": ["Actor", "Both"], "workflows": ["Both", "Old"]}
    assert app.fetch("/ran").json() is False
