// The shapes of arguments that the KV and bucket bindings share. Their limits are the Host's.

import { checkOptions, checkString, namedError } from "./host.js";

/** More than any argument may have, and little enough that all of a call's fit in its URL. */
export const MAX_TEXT_LENGTH = 2048;

/**
 * A string that can be sent. One that cannot is refused as the Host would refuse it: with the
 * Error of that name, or else a TypeError.
 * @param {unknown} value
 * @param {string} what
 * @param {string} [name]
 */
export function checkText(value, what, name) {
  const text = checkString(value, what);
  if (text.length <= MAX_TEXT_LENGTH && text.isWellFormed()) return text;
  const message = `${what} ${text.isWellFormed() ? "is too long" : "has a lone surrogate"}`;
  throw name ? namedError(name, message) : new TypeError(message);
}

/**
 * The same, or undefined.
 * @param {unknown} value
 * @param {string} what
 * @param {string} [name]
 */
export function optionalText(value, what, name) {
  return value === undefined ? undefined : checkText(value, what, name);
}

/**
 * @param {unknown} value
 * @param {string} what
 */
export function checkInteger(value, what) {
  if (!Number.isInteger(value)) throw new TypeError(`${what} must be a whole number`);
  return /** @type {number} */ (value);
}

/**
 * @param {unknown} value
 * @param {string} what
 */
export function optionalInteger(value, what) {
  return value === undefined ? undefined : checkInteger(value, what);
}

/** @param {unknown} key */
export function checkKey(key) {
  return checkText(key, "key", "invalid_key");
}

/** @param {unknown[]} extra the arguments past a method's last */
export function checkNoMore(extra) {
  if (extra.length) throw new TypeError("there are too many arguments");
}

/**
 * @param {unknown} options
 * @param {string[]} keys
 */
export function listArguments(options, keys) {
  const { prefix, delimiter, limit, cursor } = checkOptions(options, "options", keys);
  return {
    prefix: optionalText(prefix, "prefix"),
    delimiter: optionalText(delimiter, "delimiter"),
    limit: optionalInteger(limit, "limit"),
    cursor: optionalText(cursor, "cursor", "invalid_cursor"),
  };
}
