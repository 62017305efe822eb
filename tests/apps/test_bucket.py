"""ObjectBucket's binding, through workerd. TAKO_BUCKET_MIB sets the size of the large object."""

import hashlib
import os
import random
import re
import time
from pathlib import Path

import pytest
from lib.api import unique
from lib.apps import BUCKET
from lib.data import await_sweep, blobs, call, open_lab, query
from lib.waiting import eventually

MIB = 1 << 20

UPLOAD = """
    const {uploadId} = await data.createMultipartUpload(k, {contentType: "a/b"});
    const part = (n, body) => data.uploadPart(k, uploadId, n, body);
    const complete = (...parts) => data.completeMultipartUpload(k, uploadId, parts);
    const five = (letter, more = 0) => letter.repeat(5 * MiB + more);
"""

BEHAVIOUR = {
    "absent": ("""return [await data.head(k), await data.get(k), await data.delete(k),
                          await data.get(k, {ifMatch: "a", range: {offset: 5}})]""",
               [None, None, "undefined", None]),
    "shapes": (
        """const began = Date.now(), put = await data.put(k, "é😀", {contentType: "a/\\r\\né"});
           const head = await data.head(k), got = await data.get(k);
           const [listed] = (await data.list({prefix: k})).objects;
           return [Object.keys(put), put.size, Object.keys(head), head.contentType,
                   Math.abs(head.uploadedAtMillis - began) < 600000, Object.keys(listed),
                   Object.keys(got), got.partial, got.contentType, got.size, await read(got),
                   [head, got, listed].every(({etag}) => etag === put.etag)]""",
        [["etag", "size"], 6, ["etag", "size", "contentType", "uploadedAtMillis"], "a/\r\né", True,
         ["key", "etag", "size", "uploadedAtMillis"],
         ["etag", "size", "contentType", "partial", "body"], False, "a/\r\né", 6, "é😀", True]),
    "put replaces all": (
        """await data.put(k, "x".repeat(100000), {contentType: "a/b"});
           await data.put(k, utf8("new").buffer, {contentLength: 3});
           const got = await data.get(k);
           return ["contentType" in got, await read(got)]""", [False, "new"]),
    "empty": ("""await data.put(k, streamOf(utf8("")), {contentLength: 0});
                 const got = await data.get(k);
                 return [got.body instanceof ReadableStream, got.size, await read(got),
                         await fails(data.get(k, {range: {offset: 0}}))]""",
              [True, 0, "", "range_not_satisfiable"]),
    "streams": ("""await data.put(k, streamOf(utf8("ab"), utf8(""), utf8("xcd").subarray(1)),
                                  {contentLength: 4});
                   await other.put(k, (await data.get(k)).body, {contentLength: 4});
                   return read(await other.get(k))""", "abcd"),
    "a lone surrogate": ("await data.put(k, '\\ud800'); return read(await data.get(k))", "\ufffd"),
    "copies": ("""const bytes = utf8("abc"), put = data.put(k, bytes.buffer);
                  bytes.fill(48);
                  await put;
                  return read(await data.get(k))""", "abc"),
    "an ETag follows the bytes": (
        """const etags = [], big = "x".repeat(70000);
           for (const body of ["a", "b", "a", big + "a", big + "b", big + "a"]) {
             etags.push((await data.put(k, body)).etag);
           }
           return etags.map((etag) => etags.indexOf(etag))""", [0, 1, 0, 3, 4, 3]),
    "delete": ("""await data.put(k, "v");
                  await other.delete(k);
                  const kept = await data.head(k);
                  await data.delete(k);
                  return [kept.size, await data.head(k), await data.list({prefix: k})]""",
               [1, None, {"objects": [], "truncated": False}]),
    "ranges": (
        """const seen = [];
           for (const size of [10, 70000]) {
             await data.put(k, "0123456789".repeat(size / 10));
             for (const range of [{offset: 2, length: 3}, {offset: size - 1},
                                  {offset: size - 2, length: 5368709120}]) {
               const got = await data.get(k, {range});
               seen.push([await read(got), got.range.offset % 10, got.range.length, got.partial,
                          got.size === size]);
             }
             const whole = await data.get(k, {range: {offset: 0}});
             await whole.body.cancel();
             seen.push(whole.partial, await fails(data.get(k, {range: {offset: size}})));
           }
           return seen""",
        [["234", 2, 3, True, True], ["9", 9, 1, True, True], ["89", 8, 2, True, True], False,
         "range_not_satisfiable"] * 2),
    "conditions on get": (
        """const {etag} = await data.put(k, "");
           return Promise.all([{ifMatch: etag}, {ifMatch: "*"}, {ifNoneMatch: "😀".repeat(256)},
                               {ifMatch: "a"}, {ifNoneMatch: etag}, {ifNoneMatch: "*"},
                               {ifMatch: "a", range: {offset: 5368709120}}]
             .map((options) => fails(data.get(k, options))))""",
        ["no error"] * 3 + ["precondition_failed"] * 4),
    "conditions on put": (
        """const absent = await fails(data.put(k, "0", {ifMatch: "*"}));
           const {etag} = await data.put(k, "1", {ifNoneMatch: "*"});
           await data.put(k, "2", {ifMatch: etag});
           return [absent, await fails(data.put(k, "3", {ifMatch: etag})),
                   await fails(data.put(k, "4".repeat(70000), {ifNoneMatch: "*"})),
                   await read(await data.get(k))]""", ["precondition_failed"] * 3 + ["2"]),
    "one of many conditional puts wins": (
        """const winners = [];
           for (const size of [1, 70000]) {
             const {etag} = await data.put(k, "first");
             const ends = await Promise.all([..."abcdefgh"].map(
               (letter) => fails(data.put(k, letter.repeat(size), {ifMatch: etag}))));
             const stored = (await read(await data.get(k)))[0];
             const won = [..."abcdefgh"].filter((_, i) => ends[i] === "no error");
             winners.push(won.join() === stored);
           }
           return winners""", [True, True]),
    "a condition is checked when the body ends": (
        """let finish;
           const body = new ReadableStream({start(controller) {
             controller.enqueue(new Uint8Array(70000));
             finish = () => { controller.enqueue(new Uint8Array(1)); controller.close(); };
           }});
           const slow = fails(data.put(k, body, {contentLength: 70001, ifNoneMatch: "*"}));
           const unseen = await data.head(k);
           await data.put(k, "quick");
           finish();
           return [unseen, await slow, await read(await data.get(k))]""",
        [None, "precondition_failed", "quick"]),
    "a refused stream is cancelled": (
        """let cancelled = false;
           const body = new ReadableStream({cancel: () => new Promise(() => cancelled = true)});
           return [await fails(data.put(k, body, {contentLength: 314572801})), cancelled]""",
        ["value_too_large", True]),
    "at each limit": (
        """const key = "é".repeat(489) + "a";
           await data.put(key, "", {contentType: "😀".repeat(256)});
           const {uploadId} = await data.createMultipartUpload(key);
           const part = await data.uploadPart(key, uploadId, 10000, "");
           const {size} = await data.completeMultipartUpload(key, uploadId, [part]);
           const page = await data.list({prefix: key, delimiter: "😀".repeat(16), limit: 1000});
           return [size, await read(await data.get(key)), page.objects.length, page.prefixes]""",
        [0, "", 1, []]),
    "pages of 100": (
        """await Promise.all(Array.from({length: 101}, (_, i) => data.put(k + i, "")));
           const {objects, truncated, cursor} = await data.list({prefix: k});
           const last = await data.list({prefix: k, cursor});
           return [objects.length, truncated, last.objects.length, Object.keys(last),
                   last.truncated, await fails(data.list({prefix: k, cursor, delimiter: "/"}))]""",
        [100, True, 1, ["objects", "truncated"], False, "invalid_cursor"]),
    "multipart": (
        UPLOAD + """
        await data.put(k, "old");
        const [last, first] = await Promise.all([
          data.uploadPart(k, uploadId, 9, streamOf(utf8("end")), {contentLength: 3}),
          part(1, five("a")), part(3, "replaced"), part(2, "left out")]);
        const middle = await part(3, five("b"));
        const {objects} = await data.list({prefix: k});
        const during = [await read(await data.get(k)), objects.length];
        const done = await complete(first, middle, last), head = await data.head(k);
        const at = async (offset) => read(await data.get(k, {range: {offset, length: 4}}));
        return [Object.keys(last), last.partNumber, during, done.size - 10 * MiB, head.contentType,
                head.etag === done.etag, await at(5 * MiB - 2), await at(10 * MiB - 1),
                await at(10 * MiB), await fails(complete(first, middle, last))]""",
        [["etag", "partNumber"], 9, ["old", 1], 3, "a/b", True, "aabb", "bend", "end",
         "upload_not_found"]),
    "refused completions": (
        UPLOAD + """
        await data.put(k, "old");
        const [a, short, long, end] = await Promise.all([
          part(1, five("a")), part(2, five("b", -1)), part(3, five("c", 1)), part(4, "old end")]);
        const newEnd = await part(4, "end");
        const names = await Promise.all([
          complete(short, newEnd), complete(a, long, newEnd), complete(a, end),
          complete(a, {...newEnd, partNumber: 5}), complete({...a, etag: "a".repeat(2 * MiB)}),
          complete(...Array.from({length: 10000}, (_, i) => ({...a, partNumber: i + 1}))),
        ].map(fails));
        return [names, await read(await data.get(k)), (await complete(a, long)).size - 10 * MiB]""",
        [["invalid_part"] * 6, "old", 1]),
    "abort": (
        UPLOAD + """
        await data.put(k, "old");
        const one = await part(1, "a");
        const strangers = await Promise.all([
          data.uploadPart(k + 1, uploadId, 1, ""), other.abortMultipartUpload(k, uploadId),
          data.completeMultipartUpload(k + 1, uploadId, [one])].map(fails));
        return [await data.abortMultipartUpload(k, uploadId), ...strangers,
                await fails(part(1, "")), await fails(complete(one)),
                await fails(data.abortMultipartUpload(k, uploadId)),
                await read(await data.get(k))]""",
        ["undefined", *["upload_not_found"] * 6, "old"]),
}

BAD_BODIES = [
    "'é', {contentLength: 1}", "new ArrayBuffer(2), {contentLength: 3}", "'', {contentLength: -1}",
    "streamOf()", "streamOf(), {}",
    *(f"streamOf(utf8('ab')), {{contentLength: {length}}}"
      for length in ["0", "1", "3", "-1", "1.5", "NaN", "2 ** 53", "5368709121"]),
    "streamOf(utf8('ab'), utf8('c')), {contentLength: 2}", "streamOf('ab'), {contentLength: 2}",
    "streamOf(new Uint8Array(MiB)), {contentLength: MiB + 1}",
    "streamOf(new Uint8Array(MiB), utf8('c')), {contentLength: MiB}",
    "streamOf(utf8('ab')), {contentLength: 2 ** 53 - 1}"]
PARTS = "data.completeMultipartUpload(k, uploadId, %s)"

REFUSALS = {
    "invalid_key": [
        f"data.{method}({key}{rest})" for key in ["''", "'é'.repeat(490)", "'\\udc00'"]
        for method, rest in [
            ("head", ""), ("get", ""), ("put", ", ''"), ("delete", ""),
            ("createMultipartUpload", ""), ("uploadPart", ", uploadId, 1, ''"),
            ("completeMultipartUpload", ", uploadId, [one]"),
            ("abortMultipartUpload", ", uploadId")]],
    "invalid_body": [f"data.{start}, {body})" for body in BAD_BODIES
                     for start in ["put(k", "uploadPart(k, uploadId, 1"]],
    "value_too_large": ["data.put(k, new ReadableStream(), {contentLength: 5368709120})"],
    "backend_unavailable": [
        f"data.{start}, streamOf(new Uint8Array({size}), new Error()), {{contentLength: {length}}})"
        for start in ["put(k", "uploadPart(k, uploadId, 1"]
        for size, length in [(0, 0), (1, 1), (1, 2), ("MiB", "MiB")]],
    "invalid_cursor": [f"data.list({{cursor: {cursor}}})"
                       for cursor in ["''", "'x'", "'A'.repeat(4097)"]],
    "upload_not_found": [f"data.abortMultipartUpload(k, {upload})"
                         for upload in ["''", "uploadId.toUpperCase()", "'a'.repeat(1e6)"]],
    "TypeError": [
        "data.head()", "data.head(k, {})", "data.get(1)", "data.get(k, {}, 1)", "data.delete(k, 1)",
        "data.put(k)", "data.put(k, null)", "data.put(k, utf8('a'))", "data.put(k, new Blob([]))",
        "data.put(k, '', {}, 1)", "data.list({}, 1)", "data.createMultipartUpload(k, {}, 1)",
        "data.createMultipartUpload(k, {ifMatch: 'a'})",
        "data.createMultipartUpload(k, {contentType: ''})", "data.uploadPart(k, 1, 1, '')",
        "data.uploadPart(k, uploadId, 1, '', {contentType: 'a'})",
        "data.uploadPart(k, uploadId, 1, '', {}, 1)", "data.abortMultipartUpload(k)",
        "data.abortMultipartUpload(k, uploadId, 1)", PARTS % "[one], 1",
        *(f"data.uploadPart(k, uploadId, {number}, '')" for number in ["0", "10001", "1.5", "'1'"]),
        *(PARTS % parts for parts in [
            "one", "[]", "[null]", "[, one]", "[one, one]", "[{...one, partNumber: 2}, one]",
            "[{partNumber: 1}]", "[{etag: one.etag}]", "[{...one, size: 1}]", "[{...one, etag: 1}]",
            "[{...one, partNumber: 0}]", "[{...one, partNumber: 10001}]"]),
        *(f"data.get(k, {options})" for options in [
            "null", "{onlyIf: {}}", "{ifMatch: 'a', ifNoneMatch: 'b'}", "{ifMatch: ''}",
            "{ifMatch: 1}", "{ifNoneMatch: 'a'.repeat(257)}", "{range: {}}", "{range: null}",
            "{range: {length: 1}}", "{range: {offset: -1}}", "{range: {offset: 0.5}}",
            "{range: {offset: 5368709121}}", "{range: {offset: 0, length: 0}}",
            "{range: {offset: 0, length: 5368709121}}", "{range: {offset: 0, suffix: 1}}"]),
        *(f"data.put(k, '', {options})" for options in [
            "[]", "{range: {}}", "{ifNoneMatch: 'a'}", "{ifMatch: 'a', ifNoneMatch: '*'}",
            "{contentType: ''}", "{contentType: 'a'.repeat(257)}", "{contentLength: '0'}",
            "{contentLength: null}"]),
        *(f"data.list({options})" for options in [
            "null", "{startAfter: 'a'}", "{limit: 0}", "{limit: 1001}", "{delimiter: ''}",
            "{delimiter: 'a'.repeat(17)}", "{prefix: 'é'.repeat(490)}", "{cursor: 1}"])],
}


def refusing(calls):
    return UPLOAD + f"""
        await data.put(k, "old");
        const one = await part(1, "part");
        const names = await Promise.all([{", ".join(calls)}].map(fails));
        const kept = await read(await data.get(k));
        await complete(one);
        return [names, kept, await read(await data.get(k))]"""


PUT_ALL = "await Promise.all(given.keys.map((key) => data.put(k + key, '')))"
LIST_ALL = """const pages = [];
    for (let page = {truncated: true}; page.truncated;) {
      page = await data.list({...given.options, prefix: k + given.prefix, cursor: page.cursor});
      pages.push([page.objects.map(({key}) => key), page.prefixes].map(
        (keys) => keys.map((key) => key.slice(k.length))));
    }
    return pages"""
CREATE = "return (await data.createMultipartUpload(k)).uploadId"
PART = """return data.uploadPart(k, given.id, given.number, request.body,
                                 {contentLength: Number(request.headers.get("Content-Length"))})"""
PUT = """return data.put(k, request.body,
                         {contentLength: Number(request.headers.get("Content-Length"))})"""
COMPLETE = "return data.completeMultipartUpload(k, given.id, given.parts)"
GET = "return new Response((await data.get(k)).body)"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    yield from open_lab(tmp_path_factory.mktemp("host"), BUCKET, [
        *(script for script, _ in BEHAVIOUR.values()), *map(refusing, REFUSALS.values()),
        PUT_ALL, LIST_ALL, CREATE, PART, PUT, COMPLETE, GET])


@pytest.mark.parametrize("case", BEHAVIOUR)
def test_behaviour(lab, case):
    script, expected = BEHAVIOUR[case]
    assert lab.run(script) == expected


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_rejects_with_its_name_and_changes_nothing(lab, name):
    calls = REFUSALS[name]
    names, *kept = lab.run(refusing(calls))
    assert dict(zip(calls, names)) == dict.fromkeys(calls, name)
    assert kept == ["old", "part"]


def test_lists_agree_with_a_model(lab):
    chance, k = random.Random(5), unique()
    letters = ["\0", "a", "/", "/", "é", "\uffff", "\U0010ffff"]
    keys = {"".join(chance.choices(letters, k=chance.randrange(6))) for _ in range(120)}
    lab.run(PUT_ALL, k=k, keys=list(keys))
    for _ in range(20):
        prefix = "".join(chance.choices(letters, k=chance.randrange(2)))
        delimiter = "".join(chance.choices(letters, k=chance.randint(1, 2)))
        limit = chance.choice([1, 3, 20, 1000])
        rows = sorted({(prefix + start + found, bool(found))
                       for key in keys if key.startswith(prefix)
                       for start, found, _ in [key[len(prefix):].partition(delimiter)]})
        assert lab.run(LIST_ALL, k=k, prefix=prefix,
                       options={"delimiter": delimiter, "limit": limit}) == [
            [[key for key, grouped in rows[at:at + limit] if grouped == wanted]
             for wanted in (False, True)] for at in range(0, len(rows) or 1, limit)]


def send_parts(lab, k, pieces):
    upload = lab.run(CREATE, k=k)
    return upload, [
        lab.app.fetch(lab.target(PART, k=k, id=upload, number=number), "POST", piece).json()
        for number, piece in enumerate(pieces, 1)]


def test_the_largest_single_put(lab):
    """TAKO_FULL_SIZE=1 makes it the Form's limit, of which one byte more is refused above."""
    k, pieces = unique(), 300 if os.environ.get("TAKO_FULL_SIZE") else 6
    piece = random.Random(2).randbytes(MIB)
    assert lab.app.fetch(lab.target(PUT, k=k), "POST", iter([piece] * pieces),
                         {"Content-Length": pieces * MIB}).json()["size"] == pieces * MIB
    connection = lab.app.site.connection()
    connection.request("GET", lab.target(GET, k=k))
    answer = connection.getresponse()
    assert [got == piece for got in iter(lambda: answer.read(MIB), b"")] == [True] * pieces
    connection.close()
    call(lab.api, lab.resource, "delete", key=k).ok()


def test_a_large_object_streams_both_ways_and_a_read_outlives_it(lab):
    size = int(os.environ.get("TAKO_BUCKET_MIB", 40)) * MIB
    k, chance, sent, got = unique(), random.Random(1), hashlib.sha256(), hashlib.sha256()

    def pieces():
        for _ in range(8):
            piece = chance.randbytes(MIB) * (size // 8 // MIB)
            sent.update(piece)
            yield piece

    before, began = await_sweep(lab.host), time.monotonic()
    upload, parts = send_parts(lab, k, pieces())
    own = blobs(lab.host) - before
    assert lab.run(COMPLETE, k=k, id=upload, parts=parts)["size"] == size
    assert blobs(lab.host) - before == own and len(own) == 8
    print(f"in: {time.monotonic() - began:.1f} s")

    connection = lab.app.site.connection()
    connection.request("GET", lab.target(GET, k=k))
    answer = connection.getresponse()
    call(lab.api, lab.resource, "put", b"new", key=k).ok()
    # Once a blob that was let go later has been swept, only the read keeps the object's.
    call(lab.api, lab.resource, "put", bytes(70000), key=k + "later").ok()
    later = blobs(lab.host) - before - own
    call(lab.api, lab.resource, "delete", key=k + "later").ok()
    eventually(lambda: not later & blobs(lab.host), "the sweep")
    assert own <= blobs(lab.host)

    began = time.monotonic()
    while piece := answer.read(MIB):
        got.update(piece)
    connection.close()
    print(f"out: {time.monotonic() - began:.1f} s")
    assert got.digest() == sent.digest()
    assert await_sweep(lab.host) == before
    if "TAKO_BUCKET_MIB" in os.environ:
        status = Path(f"/proc/{lab.host.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
        print(f"takod's peak: {peak} MiB")
        assert peak < 150


def test_an_object_may_have_5_gib_and_no_more(lab):
    k = unique()
    upload, parts = send_parts(lab, k, [b"a", b"b"])
    claim = f"UPDATE parts SET size = 2684354560 + %s WHERE content = '{upload}'"
    query(lab.host, claim % "number - 1")
    assert lab.run(COMPLETE, k=k, id=upload, parts=parts).startswith("threw value_too_large")
    query(lab.host, claim % "0")
    assert lab.run(COMPLETE, k=k, id=upload, parts=parts)["size"] == 5368709120


def test_a_lost_blob_is_an_error_and_not_a_short_object(lab):
    k, before = unique(), blobs(lab.host)
    call(lab.api, lab.resource, "put", bytes(1 * MIB), key=k).ok()
    [name] = blobs(lab.host) - before
    [path] = lab.host.data.glob(f"blobs/parts/**/{name}")
    os.truncate(path, MIB - 1)
    call(lab.api, lab.resource, "get", key=k).refused("temporarily_unavailable")
    path.unlink()
    assert lab.run(GET, k=k).startswith("threw backend_unavailable")
    call(lab.api, lab.resource, "delete", key=k).ok()
