"""EdgeKVNamespace's binding, through workerd."""

import random

import pytest
from lib.api import unique
from lib.apps import KV
from lib.data import await_sweep, blobs, call, open_lab, query, value_of
from lib.queues import now
from lib.waiting import eventually

ENTRIES = "Object.fromEntries(Array.from({length: %d}, (_, i) => [i, '']))"

BEHAVIOUR = {
    "absent": ("return [await data.get(k), await data.getWithMetadata(k), await data.delete(k)]",
               [None, None, "undefined"]),
    "text is UTF-8": (
        "return [await data.put(k, 'é😀\\0\\ud800'), await data.get(k)]",
        ["undefined", "bytes é😀\0\ufffd"]),
    "empty value": ("await data.put(k, ''); return data.getWithMetadata(k)", {"value": "bytes "}),
    "every byte": ("""await data.put(k, Uint8Array.from({length: 256}, (_, i) => i).buffer);
                      return [...new Uint8Array(await data.get(k))]""", list(range(256))),
    "views": ("""const all = utf8("abcdef").buffer, got = [];
                 for (const view of [new Uint16Array(all, 2, 1), new DataView(all, 1, 3)]) {
                   await data.put(k, view);
                   got.push(await data.get(k));
                 }
                 return got""", ["bytes cd", "bytes bcd"]),
    "copies": ("""const bytes = utf8("abc"), put = data.put(k, bytes);
                  bytes.fill(48);
                  await put;
                  new Uint8Array(await data.get(k)).fill(49);
                  return [await data.get(k), text(bytes)]""", ["bytes abc", "000"]),
    "put replaces metadata": (
        """await data.put(k, "1", {metadata: {a: "b"}, expirationTtlSeconds: 60});
           const first = await data.getWithMetadata(k);
           await data.put(k, "2", {metadata: undefined});
           const second = await data.getWithMetadata(k);
           await data.put(k, "3", {metadata: {}});
           return [first, second, await data.getWithMetadata(k)]""",
        [{"value": "bytes 1", "metadata": {"a": "b"}}, {"value": "bytes 2"},
         {"value": "bytes 3", "metadata": {}}]),
    "any name in metadata": (
        """await data.put(k, "", {metadata: {"": "a", "\\0": "\\0", ["__proto__"]: "é\\r\\n%"}});
           return (await data.getWithMetadata(k)).metadata""",
        {"": "a", "\0": "\0", "__proto__": "é\r\n%"}),
    "delete": ("await data.put(k, 'v'); await data.delete(k); return data.get(k)", None),
    "namespaces are apart": (
        """await data.put(k, "v");
           await other.delete(k);
           return [await other.get(k), (await other.list({prefix: k})).keys, await data.get(k)]""",
        [None, [], "bytes v"]),
    "the Host checks what a patched shim sends": (
        """const {stringify} = JSON, names = [];
           for (const forged of [{key: "a".repeat(468)}, {key: k, uid: "another"}, {key: 1}]) {
             JSON.stringify = () => stringify(forged);
             const got = data.get(k);
             JSON.stringify = stringify;
             names.push(await fails(got));
           }
           return names""",
        ["invalid_key", "TypeError", "TypeError"]),
    "at each limit": (
        f"""await data.put("é".repeat(233) + "a", "", {{expirationTtlSeconds: 315360000}});
            await data.put(k, "", {{metadata: {ENTRIES % 64}}});
            await data.put(k, "", {{metadata: {{["é".repeat(128)]: ""}}}});
            await data.put(k, "", {{metadata: {{a: "é".repeat(500), b: "\\n\\x01a"}}}});
            return data.list({{prefix: "z".repeat(467), limit: 1000}})""",
        {"keys": [], "listComplete": True}),
    "largest value": (
        """const bytes = new Uint8Array(26214400).fill(7);
           bytes[26214399] = 9;
           await data.put(k, bytes, {metadata: {a: "b"}});
           const {value, metadata} = await data.getWithMetadata(k);
           await data.delete(k);
           return [value.byteLength, new Uint8Array(value).indexOf(9), metadata]""",
        [26214400, 26214399, {"a": "b"}]),
    "pages of 100": (
        """await Promise.all(Array.from({length: 101}, (_, i) => data.put(k + i, "")));
           const first = await data.list({prefix: k});
           const last = await data.list({prefix: k, cursor: first.cursor});
           const exact = await data.list({prefix: k, limit: 101});
           return [first.keys.length, first.listComplete, last.keys.length, last.listComplete,
                   "cursor" in last, exact.listComplete]""", [100, False, 1, True, False, True]),
    "a cursor is for one list": (
        """await Promise.all([data.put(k + 1, ""), data.put(k + 2, "")]);
           const {cursor} = await data.list({prefix: k, limit: 1});
           return Promise.all([data.list({prefix: k + 1, cursor}), data.list({cursor}),
                               other.list({prefix: k, cursor}),
                               data.list({prefix: k, cursor: cursor + "A"})].map(fails))""",
        ["invalid_cursor"] * 4),
}

REFUSALS = {
    "invalid_key": [
        f"data.{method}({key}{rest})"
        for method, rest in [("get", ""), ("getWithMetadata", ""), ("put", ", ''"), ("delete", "")]
        for key in ["''", "'é'.repeat(234)", "'a'.repeat(1e6)", "'\\ud800'"]],
    "value_too_large": ["data.put(k, new ArrayBuffer(26214401))",
                        "data.put(k, 'é'.repeat(13107201))"],
    "metadata_too_large": [f"data.put(k, '', {{metadata: {metadata}}})" for metadata in [
        ENTRIES % 65, "{['é'.repeat(128) + 'a']: ''}", "{a: 'é'.repeat(500), b: '\\n\\x01aa'}",
        "{a: 'a'.repeat(8193)}", "{a: 'a'.repeat(1e6)}"]],
    "invalid_cursor": [f"data.list({{cursor: {cursor}}})"
                       for cursor in ["''", "'x'", "'A'.repeat(24)", "'A'.repeat(4097)"]],
    "TypeError": [
        "data.get()", "data.get(1)", "data.get(k, 'text')", "data.get(k, undefined)",
        "data.getWithMetadata(null)", "data.getWithMetadata(k, {})", "data.delete([k])",
        "data.delete(k, 1)", "data.put(k)", "data.put(k, 1)", "data.put(k, {})",
        "data.put(k, streamOf())", "data.put(k, '', {}, 1)", "data.list({}, 1)",
        *(f"data.put(k, '', {options})" for options in [
            "null", "[]", "new Map()", "{expirationTtl: 60}", "{metadata: null}", "{metadata: []}",
            "{metadata: 'a'}", "{metadata: {a: 1}}", "{metadata: {a: undefined}}",
            "{metadata: {a: '\\ud800'}}", *(f"{{expirationTtlSeconds: {ttl}}}" for ttl in [
                "59", "315360001", "60.5", "'60'", "NaN", "-60", "1e300", "null"])]),
        *(f"data.list({options})" for options in [
            "null", "'a'", "{delimiter: '/'}", "{limit: 0}", "{limit: 1001}", "{limit: '1'}",
            "{prefix: 1}", "{prefix: 'é'.repeat(234)}", "{cursor: 1}", "{cursor: null}"])],
}


def refusing(calls):
    return f"return [await Promise.all([{', '.join(calls)}].map(fails)), await data.get(k)]"


PUT_ALL = "await Promise.all(given.keys.map((key) => data.put(k + key, key)))"
LIST_ALL = """const names = [];
    for (let page = {}; !page.listComplete;) {
      page = await data.list({prefix: k + given.prefix, limit: given.limit, cursor: page.cursor});
      names.push(...page.keys.map(({name}) => name.slice(k.length)));
    }
    return names"""
PUT = "await data.put(k, 'v'.repeat(given.size), given.options)"
SIZE = "return (await data.get(k))?.byteLength ?? null"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    yield from open_lab(tmp_path_factory.mktemp("host"), KV, [
        *(script for script, _ in BEHAVIOUR.values()), *map(refusing, REFUSALS.values()),
        PUT_ALL, LIST_ALL, PUT, SIZE])


@pytest.mark.parametrize("case", BEHAVIOUR)
def test_behaviour(lab, case):
    script, expected = BEHAVIOUR[case]
    assert lab.run(script) == expected


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_rejects_with_its_name_and_stores_nothing(lab, name):
    calls = REFUSALS[name]
    names, stored = lab.run(refusing(calls))
    assert dict(zip(calls, names)) == dict.fromkeys(calls, name)
    assert stored is None


def test_any_keys_are_listed_in_the_order_of_their_bytes(lab):
    chance, k = random.Random(5), unique()
    letters = ["\0", "a", "/", "%", "+", " ", "'", "\n", "é", "\uffff", "😀", "\U0010ffff"]
    keys = {"".join(chance.choices(letters, k=chance.randrange(4))) for _ in range(80)}
    lab.run(PUT_ALL, k=k, keys=list(keys))
    for prefix in ["", *letters]:
        assert lab.run(LIST_ALL, k=k, prefix=prefix, limit=chance.randint(1, 9)) == sorted(
            (key for key in keys if key.startswith(prefix)), key=str.encode)


def test_entries_outlive_a_kill_and_expired_ones_are_removed(lab):
    k, ttl = unique(), {"expirationTtlSeconds": 315360000}
    sizes = {"row": 65536, "blob": 65537}
    before = await_sweep(lab.host)
    for name, size in sizes.items():
        for fate in ["kept", "expired"]:
            lab.run(PUT, k=k + fate + name, size=size, options=ttl)
        lab.run(PUT, k=k + "kept" + name, size=size)
    query(lab.host, "UPDATE items SET expires = 1 WHERE expires > 0 AND size > 0")
    lab.run(PUT, size=0)

    assert lab.run(LIST_ALL, k=k, prefix="", limit=10) == ["keptblob", "keptrow"]
    assert [lab.run(SIZE, k=k + "expired" + name) for name in sizes] == [None, None]
    lab.host.restart(kill=True)
    assert {name: lab.run(SIZE, k=k + "kept" + name) for name in sizes} == sizes
    eventually(lambda: query(lab.host, "SELECT count(*) FROM items WHERE expires = 1") == ["0"])
    assert len(await_sweep(lab.host) - before) == 1 == len(blobs(lab.host) - before)


def test_a_ttl_counts_seconds_from_the_put(lab):
    k, began = unique(), now()
    lab.run(PUT, k=k, size=0, options={"expirationTtlSeconds": 6000})
    assert query(lab.host, f"SELECT count(*) FROM items WHERE expires - 6000000 BETWEEN {began}"
                           f" AND {now()}") == ["1"]


def test_the_api_reaches_what_a_worker_stored(lab):
    k = unique()
    lab.run(PUT, k=k, size=3)
    assert value_of(lab.api, lab.resource, k) == b"vvv"
    call(lab.api, lab.resource, "put", b"", key=k).ok()
    assert lab.run(SIZE, k=k) == 0


def test_a_bound_namespace_cannot_be_deleted(lab):
    k = unique()
    lab.run(PUT, k=k, size=1)
    lab.api.delete(lab.resource["uid"], 1).refused("dependency_conflict")
    assert lab.run(SIZE, k=k) == 1
