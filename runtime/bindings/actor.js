// An ActorNamespace's member of `env`.

import nodeCrypto from "node-internal:crypto";
import { checkString, methodUrl, namedError } from "../host.js";
import { runningActor } from "../turn.js";
import { SOCKET_HEADER, currentHandshake, reserve } from "../upgrade.js";

/** @typedef {import("../host.js").Inner} Inner */

const ID_BYTES = 24;
const MAX_NAME = 2048;
const MAX_KNOWN_NAMES = 1024;
const MAX_KNOWN_LENGTH = 256;

/** @param {Uint8Array} bytes */
function hex(bytes) {
  return /** @type {any} */ (bytes).toHex();
}

/** @param {string} text */
function digest(text) {
  const hash = new nodeCrypto.HashHandle("sha256", 32);
  hash.update(new TextEncoder().encode(text));
  return hash.digest().subarray(0, ID_BYTES);
}

/**
 * @param {unknown} name
 * @returns {name is string}
 */
function isName(name) {
  return typeof name === "string" && name !== "" && name.isWellFormed() &&
    (name.length <= MAX_NAME || (name.length <= 2 * MAX_NAME && [...name].length <= MAX_NAME));
}

function requestAborted() {
  return namedError("request_aborted", "the request to the Actor was cancelled");
}

/**
 * The same bytes, with a name for each way in which they can break off.
 * @param {Response} response
 * @param {AbortSignal} signal
 */
function watchBody({ body, headers }, signal) {
  const reader = /** @type {ReadableStream} */ (body).getReader();
  const length = headers.has("Content-Encoding") ? null : headers.get("Content-Length");

  return new ReadableStream(/** @type {UnderlyingDefaultSource} */ ({
    expectedLength: length === null ? undefined : Number(length),
    async pull(controller) {
      const { done, value } = await reader.read().catch(() => {
        if (signal.aborted) throw requestAborted();
        throw namedError("response_aborted", "the Actor's response broke off");
      });
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  }), { highWaterMark: 0 });
}

/**
 * @param {Inner} inner
 * @param {string} id
 * @param {Request} request
 */
async function send(inner, id, request) {
  const upgrade = request.headers.get("Upgrade");
  const handshake = upgrade?.toLowerCase() === "websocket" ? currentHandshake() : undefined;
  /** @type {Record<string, string>} */
  const args = { id, url: request.url };

  if (handshake?.ticket && request.method === "GET") {
    Object.assign(args, { ticket: handshake.ticket, protocols: handshake.protocols });
  }
  if (upgrade !== null) request.headers.delete("Upgrade"); // or workerd would shake hands itself
  try {
    return await inner.service.fetch(methodUrl("fetch", args), request);
  } catch {
    if (request.signal.aborted) throw requestAborted();
    return null;
  }
}

/**
 * @param {Inner} inner
 * @param {string} id
 * @param {Request} request
 */
async function deliver(inner, id, request) {
  if (runningActor() === id) {
    throw namedError("backend_unavailable", "an Actor cannot wait for an event of its own");
  }
  const answer = await send(inner, id, request);
  if (!answer || answer.headers.has("Tako-Error")) {
    throw namedError("backend_unavailable", "the Actor's event could not start");
  }

  const socket = answer.headers.get(SOCKET_HEADER);
  if (socket !== null) {
    const said = JSON.stringify({ namespace: inner.uid, id, socket });
    const response = reserve({ said, tether: answer.body }, answer.headers);
    response.headers.delete(SOCKET_HEADER);
    response.headers.delete("Transfer-Encoding");
    currentHandshake()?.tethers.add(/** @type {ReadableStream} */ (answer.body));
    return response;
  }
  if (!answer.headers.has("Tako-Streamed")) return new Response(answer.body, answer);
  const response = new Response(watchBody(answer, request.signal), answer);
  response.headers.delete("Tako-Streamed");
  return response;
}

/**
 * One that follows no redirect, and whose Upgrade header may be removed. Copying takes time, and a
 * handler's own request is usually fit as it is.
 * @param {Request | string} input
 * @param {RequestInit} [init]
 */
function requestOf(input, init) {
  const request = input instanceof Request && !init ? input : new Request(input, init);
  if (request.redirect === "manual" && !request.headers.has("Upgrade")) return request;
  return new Request(request, { redirect: "manual" });
}

/** @param {Inner} inner */
export default function (inner) {
  // src/apps/actors/actor.c checks this shape. The first letter keeps the two kinds apart.
  const tag = inner.uid.slice(-8);
  const shape = new RegExp(`^[nu][0-9a-f]{${2 * ID_BYTES}}${tag}$`);
  /** @type {Map<string, string>} Recent names. A hash takes several native objects to make. */
  const known = new Map();

  /** @param {string} name */
  function derive(name) {
    const id = `n${hex(digest(`${inner.uid}/${name}`))}${tag}`;
    if (known.size === MAX_KNOWN_NAMES) known.clear();
    // A copy, since a piece of a long string would keep all of that in memory.
    if (name.length <= MAX_KNOWN_LENGTH) known.set(JSON.parse(JSON.stringify(name)), id);
    return id;
  }

  return {
    /** @param {unknown} name */
    idFromName(name) {
      if (isName(name)) return known.get(name) ?? derive(name);
      throw namedError("invalid_name", `a name must have 1 to ${MAX_NAME} Unicode characters`);
    },

    newUniqueId: () => `u${hex(crypto.getRandomValues(new Uint8Array(ID_BYTES)))}${tag}`,

    /** @param {string} id */
    get(id) {
      if (!shape.test(checkString(id, "id"))) {
        throw new TypeError("id must come from this namespace's idFromName() or newUniqueId()");
      }
      return {
        /** @type {(input: Request | string, init?: RequestInit) => Promise<Response>} */
        fetch: async (input, init) => deliver(inner, id, requestOf(input, init)),
      };
    },
  };
}
