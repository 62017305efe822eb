// One event of one Actor, and the calls that it makes on the Host.

import hooks from "node-internal:async_hooks";
import { call, namedError } from "./host.js";

/**
 * @typedef {import("./host.js").Inner} Inner
 * @typedef {{data: string | Uint8Array<ArrayBuffer>, sockets: string[], sent: Promise<any>}} Batch
 */

const MAX_BATCH = 256; // of sockets, whose IDs go in the URL

const turns = new hooks.AsyncLocalStorage();

/** The event that started the running code. It may have ended since. */
export function currentTurn() {
  return /** @type {Turn | undefined} */ (turns.getStore());
}

/** The ID of the Actor whose code is running, if any. */
export function runningActor() {
  return currentTurn()?.id;
}

export class Turn {
  #inner;
  #token;
  /** @type {Promise<unknown> | null} The last call, unless that has ended. */
  #last = null;
  /** @type {Batch | null} The last call, if that is a send which has not left. */
  #batch = null;

  /**
   * @param {Inner} inner
   * @param {string} id
   * @param {string} token
   */
  constructor(inner, id, token) {
    this.#inner = inner;
    this.#token = token;
    this.id = id;
  }

  /**
   * Runs the handler, and then waits for the calls that it has not awaited.
   * @template T
   * @param {() => T} handle
   */
  async run(handle) {
    try {
      return await turns.run(this, handle, undefined);
    } finally {
      while (this.#last) await this.#last;
    }
  }

  /**
   * Calls take effect in the order in which they were made.
   * @param {string} name
   * @param {object} args
   * @param {BodyInit} [payload]
   */
  call(name, args, payload) {
    return this.#enqueue(() => this.#callNow(name, args, payload));
  }

  /**
   * Sends of one text in a row share a call.
   * @param {string} socket
   * @param {string | Uint8Array<ArrayBuffer>} data
   */
  async send(socket, data) {
    let batch = this.#batch;
    if (batch?.data !== data || batch.sockets.length === MAX_BATCH) batch = this.#openBatch(data);
    const place = batch.sockets.push(socket) - 1;
    const fault = (await batch.sent).result[place];

    if (fault === "socket_closed") throw namedError(fault, "the socket is closing or has ended");
    if (fault) throw namedError(fault, "the socket's queue has no room for the message");
  }

  /** @param {string | Uint8Array<ArrayBuffer>} data */
  #openBatch(data) {
    /** @type {string[]} */
    const sockets = [];
    const sent = this.#enqueue(async () => {
      await null; // for the rest of a loop over sockets
      if (this.#batch?.sockets === sockets) this.#batch = null;
      return this.#callNow("send", { sockets, text: typeof data === "string" }, data);
    });
    return (this.#batch = { data, sockets, sent });
  }

  /**
   * @param {string} name
   * @param {object} args
   * @param {BodyInit} [payload]
   */
  #callNow(name, args, payload) {
    return call(this.#inner, "turn", { ...args, call: name, token: this.#token }, payload);
  }

  /**
   * @template T
   * @param {() => Promise<T>} start
   */
  #enqueue(start) {
    const result = this.#last ? this.#last.then(start) : start();
    const end = () => {
      if (this.#last === last) this.#last = null;
    };
    const last = result.then(end, end);
    this.#last = last;
    this.#batch = null;
    return result;
  }
}
