// A Workflow's documents and options, read by their descriptors so that no getter or toJSON runs.
// src/apps/workflows/document.c checks the text again.

import util from "node-internal:util";
import { counted, isPlainObject, namedError } from "./host.js";

const MAX_BYTES = 1 << 20;
const MAX_PROPERTIES = 1024;
const MAX_DEPTH = 256;
const MAX_NAME_CHARACTERS = 256;

/**
 * An instance's ID, a step's name or an event's type.
 * @param {unknown} value
 * @param {string} what
 */
export function checkName(value, what) {
  if (typeof value === "string" && value && value.length <= 2 * MAX_NAME_CHARACTERS &&
    value.isWellFormed() && [...value].length <= MAX_NAME_CHARACTERS) return value;
  throw new TypeError(`${what} must be a string of 1 to ${MAX_NAME_CHARACTERS} characters`);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isRecord(value) {
  return !util.isProxy(value) && !Array.isArray(value) && isPlainObject(value);
}

/**
 * The descriptor of an own, enumerable property that holds a value.
 * @param {object} object
 * @param {PropertyKey} key
 */
function dataProperty(object, key) {
  const descriptor = typeof key !== "symbol" && Object.getOwnPropertyDescriptor(object, key);
  return descriptor && descriptor.enumerable && Object.hasOwn(descriptor, "value") && descriptor;
}

/**
 * A copy of a plain object that has no key but these.
 * @param {unknown} value
 * @param {string} what
 * @param {string[]} keys
 * @returns {Record<string, unknown>}
 */
export function readOptions(value, what, keys) {
  if (!isRecord(value)) throw new TypeError(`${what} must be a plain object`);
  const options = Object.create(null);
  for (const key of Reflect.ownKeys(value)) {
    const property = dataProperty(value, key);
    if (!keys.includes(/** @type {string} */ (key))) {
      throw new TypeError(`${what} has the unknown key "${String(key)}"`);
    }
    if (!property) throw new TypeError(`${what}.${String(key)} must be a plain value`);
    options[key] = property.value;
  }
  return options;
}

class Writer {
  text = "";
  /** @type {(string | number)[]} */
  #path;
  /** @type {Set<object>} */
  #parents = new Set();
  #errorName;

  /**
   * @param {string} what
   * @param {string} [errorName]
   */
  constructor(what, errorName) {
    this.#path = [what];
    this.#errorName = errorName;
  }

  /** @param {string} problem */
  refusal(problem) {
    const message = `${this.#path.join(".").slice(0, 200)} ${problem}`;
    return this.#errorName ? namedError(this.#errorName, message) : new TypeError(message);
  }

  /** @param {number} bytes a lower bound, so that a shared object cannot be written without end */
  checkSize(bytes) {
    if (bytes > MAX_BYTES) {
      throw namedError("document_too_large", `${this.#path[0]} is over ${MAX_BYTES} bytes as JSON`);
    }
  }

  /** @param {unknown} value */
  write(value) {
    if (typeof value === "string") {
      this.checkSize(value.length);
      if (!value.isWellFormed()) throw this.refusal("has a lone surrogate");
      this.text += JSON.stringify(value);
    } else if (value === null || typeof value === "boolean" || Number.isFinite(value)) {
      this.text += value;
    } else if (typeof value === "object") {
      this.#writeNested(value);
    } else {
      const kind = typeof value === "number" || value === undefined ? value : `a ${typeof value}`;
      throw this.refusal(`is ${kind}, which JSON cannot hold`);
    }
    this.checkSize(this.text.length);
  }

  /** @param {object} value */
  #writeNested(value) {
    if (this.#parents.has(value)) throw this.refusal("contains itself");
    if (this.#parents.size === MAX_DEPTH) throw this.refusal(`is over ${MAX_DEPTH} levels deep`);
    this.#parents.add(value);
    if (isRecord(value)) {
      this.#writeObject(value);
    } else if (!util.isProxy(value) && Array.isArray(value) &&
      Object.getPrototypeOf(value) === Array.prototype) {
      this.#writeArray(value);
    } else {
      throw this.refusal("is neither a plain object nor an array");
    }
    this.#parents.delete(value);
  }

  /** @param {object} object */
  #writeObject(object) {
    const keys = Reflect.ownKeys(object);
    if (keys.length > MAX_PROPERTIES) throw this.refusal(`has over ${MAX_PROPERTIES} properties`);
    this.text += "{";
    keys.forEach((key, i) => {
      if (typeof key === "symbol") throw this.refusal("has a symbol as a key");
      this.text += i ? "," : "";
      this.write(key);
      this.text += ":";
      this.#writeMember(object, key);
    });
    this.text += "}";
  }

  /** @param {unknown[]} array */
  #writeArray(array) {
    this.text += "[";
    for (let i = 0; i < array.length; i++) {
      this.text += i ? "," : "";
      this.#writeMember(array, i);
    }
    this.text += "]";
    if (Reflect.ownKeys(array).length > array.length + 1) {
      throw this.refusal("has a property besides its elements");
    }
  }

  /**
   * @param {object} parent
   * @param {string | number} key
   */
  #writeMember(parent, key) {
    const property = dataProperty(parent, key);
    this.#path.push(key);
    if (!property) throw this.refusal("is an accessor, a hole, or not enumerable");
    this.write(property.value);
    this.#path.pop();
  }
}

/**
 * A document's JSON, or "" for none.
 * @param {unknown} value
 * @param {string} what
 * @param {string} [errorName] for one that breaks the rules; otherwise that is a TypeError
 */
export function writeDocument(value, what, errorName) {
  if (value === undefined) return "";
  const writer = new Writer(what, errorName);
  if (!isRecord(value)) throw writer.refusal("must be a plain object");
  writer.write(value);
  writer.checkSize(new TextEncoder().encode(writer.text).length);
  return writer.text;
}

/**
 * The document that a call was answered with, if any.
 * @param {Response} [response]
 * @returns {Promise<object | undefined>}
 */
export async function readDocument(response) {
  return response && await counted(response.json()).catch(() => {
    throw namedError("backend_unavailable", "the document broke off");
  });
}
