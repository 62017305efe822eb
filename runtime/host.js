// Calls from a binding to the Host. src/apps/binding.h describes the protocol.

import hooks from "node-internal:async_hooks";

/**
 * What a binding is made from. Whatever `service` is asked reaches the Host under that binding's
 * name. `uid` is the bound Resource's, or "" for one of the Host's own services.
 * @typedef {{service: {fetch: typeof fetch}, uid: string}} Inner
 */

const ORIGIN = "http://tako.invalid/";

/** Holds the Invocation that started the running code. */
export const invocations = new hooks.AsyncLocalStorage();

/**
 * @param {string} name
 * @param {string} [message]
 */
export function namedError(name, message = name) {
  return Object.defineProperty(new Error(message), "name", { value: name });
}

/**
 * @param {string} method
 * @param {object} args
 */
export function methodUrl(method, args) {
  return `${ORIGIN}${method}?${encodeURIComponent(JSON.stringify(args))}`;
}

/** @param {Response} response */
function resultInHeader({ headers }) {
  const result = headers.get("Tako-Result");
  return result ? JSON.parse(decodeURIComponent(result)) : undefined;
}

/**
 * A wait for the Host, which the running code's invocation then outlasts.
 * @template T
 * @param {Promise<T>} promise
 */
export function counted(promise) {
  const invocation = /** @type {import("./context.js").Invocation=} */ (invocations.getStore());
  const end = () => invocation?.countCalls(-1);
  invocation?.countCalls(1);
  promise.then(end, end);
  return promise;
}

/**
 * Runs one of the binding's methods. `response` is there if the Host answered with bytes, and the
 * caller must then read or cancel its body.
 * @param {Inner} inner
 * @param {string} method
 * @param {object} args
 * @param {BodyInit | null} [payload]
 * @returns {Promise<{result: any, response?: Response}>}
 */
export async function call(inner, method, args, payload) {
  const url = methodUrl(method, args);
  const init = payload === undefined ? undefined : { method: "POST", body: payload };
  let response, answer;
  try {
    response = await counted(inner.service.fetch(url, init));
    if (response.status === 204) return { result: resultInHeader(response) };
    if (response.status === 203) return { result: resultInHeader(response), response };
    answer = await counted(response.json());
  } catch (cause) {
    throw Object.assign(namedError("backend_unavailable", `${method} got no answer`), { cause });
  }
  if (response.status === 200) return { result: answer };
  if (answer.name === "TypeError") throw new TypeError(answer.message);
  throw namedError(answer.name ?? "backend_unavailable", answer.message);
}

/**
 * Whether it was made by `{}` or `Object.create(null)`.
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isPlainObject(value) {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/**
 * Returns the value, or throws a TypeError that calls it `what`. So do the checks below.
 * @param {unknown} value
 * @param {string} what
 */
export function checkString(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string`);
  return value;
}

/**
 * A plain object with no key but these. Omitted, it is empty.
 * @param {unknown} value
 * @param {string} what
 * @param {string[]} keys
 * @returns {Record<string, any>}
 */
export function checkOptions(value, what, keys) {
  if (value === undefined) return {};
  if (!isPlainObject(value)) throw new TypeError(`${what} must be a plain object`);
  const unknown = Object.keys(value).find((key) => !keys.includes(key));
  if (unknown !== undefined) throw new TypeError(`${what} has the unknown key "${unknown}"`);
  return value;
}

/**
 * A string as UTF-8, or a view of an ArrayBuffer's or another view's bytes.
 * @param {unknown} value
 * @param {string} what
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function checkBytes(value, what) {
  if (typeof value === "string") return new TextEncoder().encode(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (!ArrayBuffer.isView(value)) {
    throw new TypeError(`${what} must be a string, an ArrayBuffer or a view of one`);
  }
  const buffer = /** @type {ArrayBuffer} */ (value.buffer);
  return new Uint8Array(buffer, value.byteOffset, value.byteLength);
}
