// An ObjectBucket, as a member of `env`.

import { callWithBody } from "../body.js";
import { call, checkOptions, checkString } from "../host.js";
import {
  checkInteger, checkKey, checkNoMore, checkText, listArguments, optionalInteger, optionalText,
} from "../items.js";

/** @param {Record<string, unknown>} options */
function conditionOf({ ifMatch, ifNoneMatch }) {
  return {
    ifMatch: optionalText(ifMatch, "ifMatch"),
    ifNoneMatch: optionalText(ifNoneMatch, "ifNoneMatch"),
  };
}

/** @param {unknown} range */
function rangeOf(range) {
  if (range === undefined) return undefined;
  const { offset, length } = checkOptions(range, "range", ["offset", "length"]);
  return { offset: checkInteger(offset, "offset"), length: optionalInteger(length, "length") };
}

/**
 * @param {unknown} key
 * @param {unknown} uploadId
 */
function uploadOf(key, uploadId) {
  return { key: checkKey(key), uploadId: checkText(uploadId, "uploadId", "upload_not_found") };
}

/** @param {unknown} parts */
function partList(parts) {
  if (!Array.isArray(parts)) throw new TypeError("parts must be an array");
  return JSON.stringify(Array.from(parts, (part) => {
    const { partNumber, etag } = checkOptions(part, "a part", ["partNumber", "etag"]);
    return {
      partNumber: checkInteger(partNumber, "partNumber"),
      etag: checkString(etag, "etag").toWellFormed(),
    };
  }));
}

/** @param {import("../host.js").Inner} inner */
export default function (inner) {
  return {
    /**
     * @param {unknown} key
     * @param {unknown[]} extra
     */
    async head(key, ...extra) {
      checkNoMore(extra);
      return (await call(inner, "head", { key: checkKey(key) })).result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async get(key, options, ...extra) {
      checkNoMore(extra);
      const given = checkOptions(options, "options", ["ifMatch", "ifNoneMatch", "range"]);
      const args = { ...conditionOf(given), ...rangeOf(given.range), key: checkKey(key) };
      const { result, response } = await call(inner, "get", args);
      if (response) result.body = response.body;
      return result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} body
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async put(key, body, options, ...extra) {
      checkNoMore(extra);
      const given = checkOptions(options, "options",
        ["contentLength", "contentType", "ifMatch", "ifNoneMatch"]);
      const contentType = optionalText(given.contentType, "contentType");
      const args = { ...conditionOf(given), contentType, key: checkKey(key) };
      return (await callWithBody(inner, "put", args, body, given.contentLength)).result;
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
      const args = listArguments(options, ["prefix", "delimiter", "limit", "cursor"]);
      return (await call(inner, "list", args)).result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async createMultipartUpload(key, options, ...extra) {
      checkNoMore(extra);
      const { contentType } = checkOptions(options, "options", ["contentType"]);
      const args = { contentType: optionalText(contentType, "contentType"), key: checkKey(key) };
      return (await call(inner, "createMultipartUpload", args)).result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} uploadId
     * @param {unknown} partNumber
     * @param {unknown} body
     * @param {unknown} [options]
     * @param {unknown[]} extra
     */
    async uploadPart(key, uploadId, partNumber, body, options, ...extra) {
      checkNoMore(extra);
      const { contentLength } = checkOptions(options, "options", ["contentLength"]);
      const number = checkInteger(partNumber, "partNumber");
      const args = { ...uploadOf(key, uploadId), partNumber: number };
      return (await callWithBody(inner, "uploadPart", args, body, contentLength)).result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} uploadId
     * @param {unknown} parts
     * @param {unknown[]} extra
     */
    async completeMultipartUpload(key, uploadId, parts, ...extra) {
      checkNoMore(extra);
      const list = partList(parts);
      return (await call(inner, "completeMultipartUpload", uploadOf(key, uploadId), list)).result;
    },

    /**
     * @param {unknown} key
     * @param {unknown} uploadId
     * @param {unknown[]} extra
     */
    async abortMultipartUpload(key, uploadId, ...extra) {
      checkNoMore(extra);
      await call(inner, "abortMultipartUpload", uploadOf(key, uploadId));
    },
  };
}
