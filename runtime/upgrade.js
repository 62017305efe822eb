// Reservations: the 101 responses that stand for a socket of the Host's. See
// src/apps/actors/upgrade.c.
//
// workerd allows a 101 only with a WebSocket, copies that to `new Response(body, response)`, and
// refuses to clone it. So an unused WebSocket is the brand, and nobody else can make or see one.

import hooks from "node-internal:async_hooks";

/**
 * @typedef {object} Reservation
 * @property {string} said What the Host is told, in SOCKET_HEADER.
 * @property {ReadableStream | null} tether The reservation lasts while this is unread.
 *
 * @typedef {object} Handshake A client's, as the Worker's `fetch` got it.
 * @property {string} ticket
 * @property {string} protocols
 * @property {Set<ReadableStream>} tethers
 */

export const SOCKET_HEADER = "Tako-Socket";
const TICKET_HEADER = "Tako-Ticket";

const { Request, Response } = globalThis;
const { prototype } = Response;
const { WebSocketPair } = /** @type {any} */ (globalThis);
const webSocketOf = /** @type {(this: Response) => object | null} */ (
  Object.getOwnPropertyDescriptor(prototype, "webSocket")?.get);

/** @type {WeakMap<object, Reservation>} */
const reservations = new WeakMap();
const handshakes = new hooks.AsyncLocalStorage();

delete Object.getPrototypeOf(globalThis).WebSocketPair;
Object.defineProperty(prototype, "webSocket", {
  get() {
    const socket = webSocketOf.call(this);
    return socket && reservations.has(socket) ? null : socket;
  },
});

/**
 * @param {Reservation} reservation
 * @param {HeadersInit} headers
 * @returns {Response}
 */
export function reserve(reservation, headers) {
  const webSocket = new WebSocketPair()[0];
  reservations.set(webSocket, reservation);
  return new Response(null, /** @type {ResponseInit} */ ({ status: 101, webSocket, headers }));
}

/**
 * @param {Headers} headers
 * @param {string} name
 * @param {string} value
 */
function contradicts(headers, name, value) {
  return (headers.get(name) ?? value).toLowerCase() !== value;
}

/**
 * A handler's response as the Host takes it.
 * @param {Response} response
 * @returns {Response}
 */
export function forHost(response) {
  if (response.status !== 101) return response;
  const reservation = reservations.get(webSocketOf.call(response) ?? response);
  const headers = new Headers(response.headers);

  // workerd would not send these two as they are.
  if (!reservation || contradicts(headers, "Upgrade", "websocket") ||
    contradicts(headers, "Connection", "upgrade")) {
    return new Response("502 Bad Gateway: that 101 is not a reservation as the Host made it\n", {
      status: 502,
    });
  }
  headers.set(SOCKET_HEADER, reservation.said);
  headers.delete("Upgrade");
  headers.delete("Connection");
  if (!reservation.tether) return new Response(null, { status: 204, headers });
  currentHandshake()?.tethers.delete(reservation.tether);
  return new Response(endingQuietly(reservation.tether), { headers });
}

/**
 * A body that breaks takes the response's head with it, and the Host needs that to say what failed.
 * @param {ReadableStream} tether
 */
function endingQuietly(tether) {
  const reader = tether.getReader();
  return new ReadableStream({
    async pull(controller) {
      const piece = await reader.read().catch(() => null);
      if (piece?.value) controller.enqueue(piece.value);
      else controller.close();
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

/** The one that the running code is answering, if any. */
export function currentHandshake() {
  return /** @type {Handshake | undefined} */ (handshakes.getStore());
}

/**
 * Runs the Worker's `fetch`, and then lets go of the reservations that it has not returned.
 * @param {Request} request
 * @param {(request: Request) => Promise<Response>} answer
 */
export function withHandshake(request, answer) {
  const ticket = request.headers.get(TICKET_HEADER);
  if (ticket === null) return answer(request);

  const headers = new Headers(request.headers);
  const protocols = headers.get("Sec-WebSocket-Protocol") ?? "";
  /** @type {Handshake} */
  const handshake = { ticket, protocols, tethers: new Set() };
  headers.delete(TICKET_HEADER);
  return handshakes.run(handshake, answer, new Request(request, { headers })).finally(() => {
    handshake.ticket = "";
    for (const tether of handshake.tethers) tether.cancel().catch(() => {});
  });
}
