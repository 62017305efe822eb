// A DurableWorkflow, as a member of `env`.

import { checkName, readDocument, readOptions, writeDocument } from "../document.js";
import { call } from "../host.js";

/** @typedef {import("../host.js").Inner} Inner */

/**
 * @param {Inner} inner
 * @param {string} id
 */
function instanceOf(inner, id) {
  return Object.freeze({
    id,

    async status() {
      const { result, response } = await call(inner, "status", { id });
      return response ? { ...result, output: await readDocument(response) } : result;
    },

    /** @param {unknown} input */
    async sendEvent(input) {
      const { type, payload } = readOptions(input, "the event", ["type", "payload"]);
      await call(inner, "sendEvent", { id, type: checkName(type, "type") },
        writeDocument(payload, "payload"));
    },

    async terminate() {
      await call(inner, "terminate", { id }, "");
    },
  });
}

/** @param {Inner} inner */
export default function (inner) {
  return {
    /** @param {unknown} input */
    async create(input = {}) {
      const { id, params } = readOptions(input, "the input", ["id", "params"]);
      const args = id === undefined ? {} : { id: checkName(id, "id") };
      const text = writeDocument(params, "params", "invalid_params");
      return instanceOf(inner, (await call(inner, "create", args, text)).result.id);
    },

    /** @param {unknown} id */
    async get(id) {
      return instanceOf(inner, (await call(inner, "get", { id: checkName(id, "id") })).result.id);
    },
  };
}
