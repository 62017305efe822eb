"""ModuleWorker's rules for what a module may import, and what it gets."""

import json
import os
import subprocess
from functools import partial

import pytest

from lib.apps import App
from lib.host import ROOT
from lib.sandboxes import refusal, routes
from lib.waiting import together

# (module (func (export "f") (result i32) i32.const 42))
WASM = bytes.fromhex("0061736d010000000105016000017f03020100070501016600000a06010400412a0b")
DEFAULT = "\nexport default { fetch() {} };"
NAMED = ["root.js", "lib/near.js", "lib/deep/far.js", "lib/a%20b.js", "lib/a b.js", "lib/é😀.js",
         "lib/node:fs", "cloudflare:workers", "__proto__", "lib/pack/index.js"]
FILES = {**{path: (f"export default {json.dumps(path)}", "application/javascript+module")
            for path in NAMED}, "lib/code.js.map": "{}"}

# What each names from lib/, statically or not.
FOUND = {
    "./near.js": "lib/near.js", "../root.js": "root.js", "/root.js": "root.js",
    "./deep/far.js": "lib/deep/far.js", "./deep/.././near.js": "lib/near.js",
    "/lib/../root.js": "root.js", "./absent/../near.js": "lib/near.js",
    "./a%20b.js": "lib/a%20b.js", "./a b.js": "lib/a b.js", "./é😀.js": "lib/é😀.js",
    "./node:fs": "lib/node:fs", "/cloudflare:workers": "cloudflare:workers",
    "/__proto__": "__proto__",
}
NOT_FOUND = ["near.js", "./near", "./NEAR.js", "./pack", "./pack/", ".//near.js", "//root.js",
             "../../root.js", "/../root.js", ".\\near.js", "./near.js?a", "./near.js#a",
             "./%6eear.js", "./near.js\0", "", "/", "..", "node:process", "cloudflare:workers",
             "cloudflare:sockets", "tako:main.js", "/tako:main.js", "/#main", "/#loader",
             "/toString", "https://modules.invalid/a.js", "data:text/javascript,1"]


@pytest.fixture(scope="module")
def app(shared_host):
    statics = "".join(f"export {{ default as s{i} }} from {json.dumps(specifier)};\n"
                      for i, specifier in enumerate(FOUND))
    main = routes(
        """import * as text from "./a.txt"; import * as bytes from "./a.bin";
        import * as wasm from "./a.wasm"; import * as statics from "./lib/statics.js";
        import { load } from "./lib/load.js"; import { seen, count, bump } from "./cycle/a.js";
        const early = await import("./root.js");""",
        types="""return {keys: [text, bytes, wasm].map(Object.keys), text: text.default,
            bytes: bytes.default instanceof ArrayBuffer && [...new Uint8Array(bytes.default)],
            wasm: new WebAssembly.Instance(wasm.default).exports.f()}""",
        statics="return {...statics}",
        load="return Promise.all((await request.json()).map(load))",
        same="return [early === await import('/root.js'), text === await import(`./a.${'txt'}`)]",
        cycle="bump(); return [seen, count]",
        words=r"""return [String.raw`import("x")`, /import\("x"\)/.source, "export * from 'y'",
            { import: 1 }.import, { import(a) { return a; } }.import(2), typeof import.meta]""",
    )
    return App(shared_host.api.new_space()).deploy({
        "main.js": main, **FILES, "a.txt": '\ufeffé"\\\0\r\n', "a.bin": bytes(range(256)),
        "a.wasm": WASM, "lib/statics.js": "\ufeff#!/usr/bin/env node\r\n" + statics,
        "lib/load.js": "export const load = (s) => import(s).then((m) => m.default, (e) => e.name)",
        "cycle/a.js": "import {order} from './b.js'; export const seen = [...order, 'a'];"
                      "export let count = 0; export function bump() { count++ }",
        "cycle/b.js": "import {bump} from './a.js'; export const order = ['b', typeof bump];"})


def test_each_media_type_gives_its_default_export(app):
    assert app.fetch("/types").json() == {"keys": [["default"]] * 3, "text": 'é"\\\0\r\n',
                                          "bytes": list(range(256)), "wasm": 42}


def test_static_imports_resolve_by_posix_segments(app):
    assert app.fetch("/statics").json() == {f"s{i}": path for i, path in enumerate(FOUND.values())}


def test_dynamic_imports_follow_the_same_rules(app):
    cases = {**FOUND, **dict.fromkeys(NOT_FOUND, "module_not_found"),
             "./code.js.map": "unsupported_media_type"}
    assert dict(zip(cases, app.fetch("/load", "POST", json.dumps([*cases])).json())) == cases
    assert app.fetch("/same").json() == [True, True]


def test_cycles_have_live_bindings(app):
    assert app.fetch("/cycle").json() == [["b", "function", "a"], 1]


def test_the_word_import_is_left_alone_where_it_imports_nothing(app):
    assert app.fetch("/words").json() == ['import("x")', r'import\("x"\)', "export * from 'y'",
                                          1, 2, "object"]


def test_a_static_mismatch_is_refused_with_its_place(api):
    app = App(api)

    def attempt(specifier):
        name, message = refusal(app, {"lib/main.js": f"\r\n  import {json.dumps(specifier)};",
                                      "lib/near.js": "", "root.js": "", "lib/pack/index.js": ""})
        assert name == "module_not_found", specifier
        assert message.startswith("lib/main.js:2:10: cannot import"), message

    together(*[partial(attempt, specifier) for specifier in NOT_FOUND])


@pytest.mark.parametrize("files, code, start", [
    ({"a.js": "export * from './a.map'", "a.map": "{}"}, "unsupported_media_type", "a.js:1:15: "),
    ({"a.js": DEFAULT, "unused.js": "import 'hono'"}, "module_not_found", "unused.js:1:8: "),
    ({"a.js": "import './b/c.js'", "b/c.js": "\n\nlet x = ;"}, "invalid_module", "b/c.js:3:"),
    ({"a.js": "import('./b.js')" + DEFAULT, "b.js": "\n)"}, "invalid_module", "b.js:2"),
    ({"a.js": "\nconst p = import('./a.js'); function f() { null.x } f()"}, "invalid_module",
     "a.js:2:49: TypeError"),
    ({"a.js": "import {b} from './b.txt'", "b.txt": ""}, "invalid_module", "a.js:1:"),
    ({"a.js": "await new Promise(() => {})"}, "invalid_module", "a.js: "),
    ({"a.js": DEFAULT, "b.txt": b"ok\n\xff"}, "invalid_module", "b.txt:2:1: this is not UTF-8"),
    ({"a.js": b"// \xc0\x80"}, "invalid_module", "a.js:1:4: this is not UTF-8"),
    ({"a.js": DEFAULT, "b.wasm": "export default 1"}, "invalid_module", "b.wasm: "),
    ({"a.js": DEFAULT, "b.wasm": WASM[:-2]}, "invalid_module", "b.wasm: CompileError"),
])
def test_a_broken_module_is_refused_with_its_place(api, files, code, start):
    name, message = refusal(App(api), files)
    assert name == code and message.startswith(start), message


@pytest.mark.parametrize("source", [
    "const x = {} / await import('node:process') / 1;",
    "let y\n/'/; await import('node:process'); //'",
    "let y\n/'/; export * from 'node:process'; //'",
    "const z = 1.5.\nreturn / await import('node:process') / 1;",
    "await import('node:process')\n{}",
    "// \u2028 await import('node:process');",
    "await [...[import\u00a0/**/('node:process')]][0];",
    "await eval(\"import('node:process')\");",
    "await Function(\"return import('node:process')\")();",
])
def test_code_that_misleads_a_tokenizer_still_imports_nothing_from_outside(api, source):
    name, message = refusal(App(api), source + DEFAULT)
    assert name == "invalid_module"
    assert any(cause in message for cause in ("escaped", "module_not_found", "EvalError")), message


@pytest.mark.parametrize("options", [[], ["--minify"]])
def test_esbuilds_output_runs_with_its_chunks(api, tmp_path, options):
    (tmp_path / "index.js").write_text("""import { Hono } from "hono";
        const app = new Hono().get("/:name", async (c) => (await import("./page.js")).page(c));
        export default { fetch: app.fetch };""")
    (tmp_path / "page.js").write_text("""import { html } from "hono/html";
        export const page = (c) => c.html(html`<p>${c.req.param("name")}</p>`);""")
    modules = ROOT / "node_modules"
    subprocess.run([modules / ".bin/esbuild", "index.js", "--bundle", "--splitting", "--format=esm",
                    "--outdir=out", "--sourcemap", "--log-level=error", *options],
                   cwd=tmp_path, check=True, env={"NODE_PATH": modules, "PATH": os.environ["PATH"]})
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    app = App(api).deploy({"index.js": files.pop("index.js"), **files})
    assert app.fetch("/%3Cb%3E").text == "<p>&lt;b&gt;</p>"
