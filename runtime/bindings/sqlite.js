// A SQLiteDatabase's member of `env`. It refuses here only what JSON would change on the way.

import { call, checkOptions, checkString, isPlainObject, namedError } from "../host.js";

// Arguments of about this many characters fit in the URL, which spares the request a body.
const SHORT = 2000;

/**
 * @param {string} text
 * @param {string} invalid
 */
function checkText(text, invalid) {
  if (!text.isWellFormed()) throw namedError(invalid, "a string holds a lone surrogate");
  return text;
}

/**
 * @param {unknown} value
 * @param {string} invalid
 */
function checkValue(value, invalid) {
  if (value === null) return value;
  if (typeof value === "string") return checkText(value, invalid);
  if (typeof value === "number") {
    if (Number.isFinite(value)) return value;
    throw namedError("numeric_out_of_range", `${value} is not a finite number`);
  }
  if (isPlainObject(value)) {
    const { encoding, data } = checkOptions(value, "a BLOB", ["encoding", "data"]);
    if (encoding === "base64") {
      return { encoding, data: checkText(checkString(data, "data"), invalid) };
    }
  }
  throw new TypeError('a value must be null, a number, a string or {encoding: "base64", data}');
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {unknown[]}
 */
function checkArray(value, what) {
  if (!Array.isArray(value) || value.length > 100) {
    throw new TypeError(`${what} must be an array of at most 100`);
  }
  return Array.from(value);
}

/**
 * @param {string} invalid
 * @param {unknown} sql
 * @param {unknown} params
 */
function statement(invalid, sql, params = []) {
  const text = checkText(checkString(sql, "sql"), invalid);
  const values = checkArray(params, "params").map((value) => checkValue(value, invalid));
  return { sql: text, params: values };
}

/** @param {unknown[]} extra */
function checkNoMore(extra) {
  if (extra.length > 0) throw new TypeError("too many arguments; parameters go in one array");
}

/**
 * An Actor's storage has the same three.
 * @param {(method: string, args: object, payload?: string) => Promise<{result: any}>} run
 * @param {string} invalid The name of the error for text that SQL cannot hold.
 */
export function sqlMethods(run, invalid) {
  /**
   * @param {string} method
   * @param {object} args
   */
  async function send(method, args) {
    const text = JSON.stringify(args);
    const sent = text.length < SHORT ? run(method, args) : run(method, {}, text);
    return (await sent).result;
  }

  /** @param {string} method */
  function single(method) {
    /** @type {(sql: unknown, params?: unknown, ...extra: unknown[]) => Promise<unknown>} */
    return async (sql, params, ...extra) => {
      checkNoMore(extra);
      return send(method, statement(invalid, sql, params));
    };
  }

  return {
    execute: single("execute"),
    query: single("query"),
    /** @type {(list: unknown, ...extra: unknown[]) => Promise<unknown>} */
    transaction: async (list, ...extra) => {
      checkNoMore(extra);
      const statements = checkArray(list, "statements").map((item) => {
        const { sql, params } = checkOptions(item, "a statement", ["sql", "params"]);
        return statement(invalid, sql, params);
      });
      return send("transaction", { statements });
    },
  };
}

/** @param {import("../host.js").Inner} inner */
export default function (inner) {
  return sqlMethods((method, args, payload) => call(inner, method, args, payload), "sql_error");
}
