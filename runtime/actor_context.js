// An Actor's `context`. It checks only shapes, and what JSON would change on the way.

import { sqlMethods } from "./bindings/sqlite.js";
import { checkOptions, checkString, namedError } from "./host.js";
import { reserve } from "./upgrade.js";

/** @typedef {() => import("./turn.js").Turn} TurnFinder Throws unless an event is under way. */

const MAX_MESSAGE_BYTES = 32 << 20;
const MAX_ATTACHMENT_BYTES = 16384;

/**
 * @param {unknown} value
 * @param {string} expected
 */
function copyBytes(value, expected) {
  if (value instanceof Uint8Array) return new Uint8Array(value);
  throw new TypeError(expected);
}

/** @param {unknown} value */
function copyAttachment(value) {
  if (value === null) return undefined;
  const bytes = copyBytes(value, "an attachment must be a Uint8Array or null");
  if (bytes.length <= MAX_ATTACHMENT_BYTES) return bytes;
  throw namedError("attachment_too_large", `an attachment may have ${MAX_ATTACHMENT_BYTES} bytes`);
}

export class ActorSocket {
  #turn;
  #id;

  /**
   * @param {TurnFinder} turn
   * @param {string} id
   */
  constructor(turn, id) {
    this.#turn = turn;
    this.#id = id;
  }

  get id() {
    return this.#id;
  }

  /** @param {unknown} data */
  async send(data) {
    const message = typeof data === "string"
      ? data.toWellFormed()
      : copyBytes(data, "a message must be a string or a Uint8Array");
    if (message.length > MAX_MESSAGE_BYTES) {
      throw namedError("message_too_large", `a message may have ${MAX_MESSAGE_BYTES} bytes`);
    }
    return this.#turn().send(this.#id, message);
  }

  /** @type {(code?: unknown, reason?: unknown) => Promise<void>} */
  async close(code = 1000, reason = "") {
    const fits = typeof reason === "string" && reason.length < 200 && reason.isWellFormed();
    await this.#turn().call("close", {
      socket: this.#id,
      code: typeof code === "number" ? code : null,
      reason: fits ? reason : null,
    });
  }

  async getAttachment() {
    const { response } = await this.#turn().call("getAttachment", { socket: this.#id });
    return response ? new Uint8Array(await response.arrayBuffer()) : null;
  }

  /** @param {unknown} bytes */
  async setAttachment(bytes) {
    await this.#turn().call("setAttachment", { socket: this.#id }, copyAttachment(bytes));
  }
}

/** @param {TurnFinder} turn */
function makeSockets(turn) {
  /** @type {(args: object) => Promise<ActorSocket[]>} */
  const list = async (args) => (await turn().call("list", args)).result
    .map((/** @type {string} */ id) => new ActorSocket(turn, id));

  return {
    /** @type {(request: unknown, options?: unknown) => Promise<object>} */
    async accept(request, options) {
      const { protocol, attachment } = checkOptions(options, "options", ["protocol", "attachment"]);
      if (!(request instanceof Request) || !request.headers.has("Upgrade")) {
        throw namedError("invalid_upgrade", "that is not a client's own WebSocket request");
      }
      if (protocol !== undefined && !(typeof protocol === "string" && protocol.isWellFormed())) {
        throw namedError("invalid_upgrade", "the protocol is not one that the client offered");
      }
      const bytes = copyAttachment(attachment ?? null);
      const { result } = await turn().call("accept", { protocol }, bytes);
      /** @type {HeadersInit} */
      const headers = protocol === undefined ? {} : { "Sec-WebSocket-Protocol": protocol };
      return {
        response: reserve({ said: result, tether: null }, headers),
        socket: new ActorSocket(turn, result),
      };
    },
    get: async (/** @type {unknown} */ id) =>
      (await list({ socket: checkString(id, "id").slice(0, 256).toWellFormed() }))[0] ?? null,
    list: () => list({}),
  };
}

/** @param {TurnFinder} turn */
function makeAlarm(turn) {
  return {
    async set(/** @type {unknown} */ atMillis) {
      await turn().call("setAlarm", { at: typeof atMillis === "number" ? atMillis : null });
    },
    get: async () => (await turn().call("getAlarm", {})).result,
    async clear() {
      await turn().call("setAlarm", {});
    },
  };
}

/**
 * @param {string} id
 * @param {TurnFinder} turn
 */
export function makeContext(id, turn) {
  return Object.freeze({
    id,
    storage: sqlMethods((method, args, text) => turn().call(method, args, text), "invalid_sql"),
    alarm: makeAlarm(turn),
    sockets: makeSockets(turn),
  });
}
