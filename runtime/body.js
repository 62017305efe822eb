// Sending an object's or a part's body, whose length is declared before its first byte.

import { call, checkBytes, namedError } from "./host.js";

/** @typedef {import("./host.js").Inner} Inner */

const { FixedLengthStream } = /** @type {any} */ (globalThis);

const PIECE_BYTES = 256 << 10;

const ignore = () => {};

function wrongLength() {
  return namedError("invalid_body", "the body does not have contentLength bytes");
}

/**
 * The next chunk that is not empty, or null at the end.
 * @param {ReadableStreamDefaultReader<unknown>} reader
 * @param {number} left how many bytes are still to come
 */
async function nextChunk(reader, left) {
  for (;;) {
    const { done, value } = await reader.read().catch((cause) => {
      throw Object.assign(namedError("backend_unavailable", "the body's stream failed"), { cause });
    });
    if (done && left === 0) return null;
    if (done) throw wrongLength();
    if (!(value instanceof Uint8Array)) {
      throw namedError("invalid_body", "the body's stream must give Uint8Arrays");
    }
    if (value.byteLength > left) throw wrongLength();
    if (value.byteLength > 0) return value;
  }
}

/**
 * The stream's bytes in pieces of PIECE_BYTES, since each write has a cost. The Host stores a body
 * once it has the last piece. So that comes only after the stream has ended well, and a stream that
 * fails or runs over stores nothing.
 * @param {ReadableStreamDefaultReader<unknown>} reader
 * @param {number} left
 */
async function* piecesOf(reader, left) {
  const piece = new Uint8Array(Math.min(left, PIECE_BYTES));
  let filled = 0;
  for (let chunk; (chunk = await nextChunk(reader, left));) {
    left -= chunk.byteLength;
    while (filled + chunk.byteLength > piece.byteLength) {
      const room = piece.byteLength - filled;
      piece.set(chunk.subarray(0, room), filled);
      yield piece;
      chunk = chunk.subarray(room);
      filled = 0;
    }
    piece.set(chunk, filled);
    filled += chunk.byteLength;
  }
  yield piece.subarray(0, filled);
}

/**
 * A write ends once its bytes are copied, so a piece can be used again. It fails only if the call
 * has ended, and then the call says why.
 * @param {AsyncIterable<Uint8Array>} pieces
 * @param {WritableStreamDefaultWriter<Uint8Array>} writer
 */
async function pump(pieces, writer) {
  for await (const piece of pieces) {
    if (!await writer.write(piece).then(() => true, ignore)) return;
  }
  writer.close().catch(ignore);
}

/**
 * @param {Inner} inner
 * @param {string} method
 * @param {object} args
 * @param {ReadableStream<unknown>} stream
 * @param {number} length
 */
async function callWithStream(inner, method, args, stream, length) {
  const reader = stream.getReader();
  let writer;
  try {
    if (length === 0) {
      await nextChunk(reader, 0);
      return await call(inner, method, args, "");
    }
    const pipe = new FixedLengthStream(length);
    writer = pipe.writable.getWriter();
    const sent = call(inner, method, args, pipe.readable);
    return (await Promise.all([sent, pump(piecesOf(reader, length), writer)]))[0];
  } catch (error) {
    writer?.abort(error).catch(ignore);
    reader.cancel(error).catch(ignore);
    throw error;
  }
}

/**
 * `call()` with a body as the payload.
 * @param {Inner} inner
 * @param {string} method
 * @param {object} args
 * @param {unknown} body
 * @param {unknown} length the option contentLength
 */
export function callWithBody(inner, method, args, body, length) {
  if (length !== undefined && typeof length !== "number") {
    throw new TypeError("contentLength must be a number");
  }
  if (body instanceof ReadableStream) {
    if (length === undefined || !Number.isSafeInteger(length) || length < 0) {
      throw namedError("invalid_body", "a stream needs contentLength, a whole number of bytes");
    }
    return callWithStream(inner, method, args, body, length);
  }
  if (typeof body !== "string" && !(body instanceof ArrayBuffer)) {
    throw new TypeError("body must be a string, an ArrayBuffer (not a view) or a ReadableStream");
  }
  const bytes = checkBytes(body, "body");
  if (length !== undefined && length !== bytes.byteLength) throw wrongLength();
  return call(inner, method, args, bytes);
}
