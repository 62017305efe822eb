// An EdgeKVNamespace, as a member of `env`.

import {
  call, checkBytes, checkOptions, checkString, counted, isPlainObject, namedError,
} from "../host.js";
import {
  MAX_TEXT_LENGTH, checkKey, checkNoMore, listArguments, optionalInteger,
} from "../items.js";

/** @param {unknown} metadata */
function pairsOf(metadata) {
  if (metadata === undefined) return undefined;
  if (!isPlainObject(metadata)) throw new TypeError("metadata must be a plain object");
  const pairs = Object.entries(metadata);
  if (!pairs.flat().every((text) => checkString(text, "a value of metadata").isWellFormed())) {
    throw new TypeError("metadata has a lone surrogate");
  }
  if (JSON.stringify(pairs).length > MAX_TEXT_LENGTH) {
    throw namedError("metadata_too_large", "metadata is over 1024 bytes as JSON");
  }
  return pairs;
}

function brokeOff() {
  throw namedError("backend_unavailable", "the value broke off");
}

/** @param {import("../host.js").Inner} inner */
export default function (inner) {
  return {
    /**
     * @param {unknown} key
     * @param {unknown[]} extra
     */
    async get(key, ...extra) {
      checkNoMore(extra);
      const { response } = await call(inner, "get", { key: checkKey(key) });
      return response ? await counted(response.arrayBuffer()).catch(brokeOff) : null;
    },

    /**
     * @param {unknown} key
     * @param {unknown[]} extra
     */
    async getWithMetadata(key, ...extra) {
      checkNoMore(extra);
      const { result, response } = await call(inner, "getWithMetadata", { key: checkKey(key) });
      if (!response) return null;
      const value = await counted(response.arrayBuffer()).catch(brokeOff);
      return result.metadata ? { value, metadata: Object.fromEntries(result.metadata) } : { value };
    },

    /**
     * @param {unknown} key
     * @param {unknown} value
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async put(key, value, options, ...extra) {
      checkNoMore(extra);
      const given = checkOptions(options, "options", ["metadata", "expirationTtlSeconds"]);
      // fetch() would send a lone surrogate as three bytes that are not UTF-8.
      const payload = typeof value === "string" ? value.toWellFormed() : checkBytes(value, "value");
      await call(inner, "put", {
        expirationTtlSeconds: optionalInteger(given.expirationTtlSeconds, "expirationTtlSeconds"),
        key: checkKey(key),
        metadata: pairsOf(given.metadata),
      }, payload);
    },

    /**
     * @param {unknown} key
     * @param {unknown[]} extra
     */
    async delete(key, ...extra) {
      checkNoMore(extra);
      await call(inner, "delete", { key: checkKey(key) });
    },

    /**
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async list(options, ...extra) {
      checkNoMore(extra);
      const args = listArguments(options, ["prefix", "limit", "cursor"]);
      return (await call(inner, "list", args)).result;
    },
  };
}
