// An AtLeastOnceQueue, as a member of `env`.

import { call, checkBytes, checkOptions, namedError } from "../host.js";
import { checkNoMore, optionalInteger } from "../items.js";

// The Host has these limits too. Here they save copying and sending what it would refuse.
const MAX_BODY_BYTES = 127000;
const MAX_BATCH = 100;

/**
 * Runs the checks of a call's arguments. The Form has no name for their errors but invalid_body.
 * @template T
 * @param {() => T} check
 */
function checked(check) {
  try {
    return check();
  } catch (error) {
    throw error instanceof TypeError ? namedError("invalid_body", error.message) : error;
  }
}

/** @param {unknown} body */
function bytesOf(body) {
  const bytes = checkBytes(body, "body");
  if (bytes.length <= MAX_BODY_BYTES) return bytes;
  throw namedError("message_too_large", `a body may have ${MAX_BODY_BYTES} bytes`);
}

/** @param {Record<string, unknown>} given */
function delayOf(given) {
  return { delaySeconds: optionalInteger(given.delaySeconds, "delaySeconds") };
}

/** @param {unknown} entries */
function messagesOf(entries) {
  if (!Array.isArray(entries)) throw new TypeError("messages must be an array");
  if (entries.length > MAX_BATCH) {
    throw namedError("batch_too_large", `a batch is 1 to ${MAX_BATCH} messages`);
  }
  return Array.from(entries, (entry) => {
    const given = checkOptions(entry, "a message", ["body", "delaySeconds"]);
    return { bytes: bytesOf(given.body), ...delayOf(given) };
  });
}

/** @param {import("../host.js").Inner} inner */
export default function (inner) {
  return {
    /**
     * @param {unknown} body
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async send(body, options, ...extra) {
      const { args, payload } = checked(() => {
        checkNoMore(extra);
        return {
          args: delayOf(checkOptions(options, "options", ["delaySeconds"])),
          // fetch() encodes a string faster, but would send a lone surrogate as it is.
          payload: typeof body === "string" ? body.toWellFormed() : bytesOf(body),
        };
      });
      return (await call(inner, "send", args, payload)).result;
    },

    /**
     * @param {unknown} entries
     * @param {unknown[]} extra
     */
    async sendBatch(entries, ...extra) {
      const given = checked(() => {
        checkNoMore(extra);
        return messagesOf(entries);
      });
      const payload = new Uint8Array(given.reduce((sum, { bytes }) => sum + bytes.length, 0));
      let offset = 0;
      const messages = given.map(({ bytes, delaySeconds }) => {
        payload.set(bytes, offset);
        offset += bytes.length;
        return { length: bytes.length, delaySeconds };
      });
      return (await call(inner, "sendBatch", { messages }, payload)).result;
    },
  };
}
