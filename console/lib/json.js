// Comparing, merging and reading JSON values.

/** @param {Json} value */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * A member or an element, and never something inherited.
 * @param {Json} value
 * @param {string} key
 */
export function member(value, key) {
  return typeof value === "object" && value && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** @param {string[]} path */
export function pointerOf(path) {
  return path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** @param {string} pointer */
export function pathOf(pointer) {
  return pointer.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** @param {...Json} values */
export function keysOf(...values) {
  return [...new Set(values.flatMap((value) => Object.keys(value ?? {})))];
}

/**
 * An object of those members that are not undefined.
 * @param {[string, Json][]} entries
 */
export function objectOf(entries) {
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** @param {Json} value */
export function isReference(value) {
  return typeof member(value, "resourceUid") === "string" && Object.keys(value).length === 1;
}

/**
 * Where two values differ, as deep as both have the same shape. A reference counts as one value.
 * @param {Json} before
 * @param {Json} after
 * @param {string[]} path
 * @returns {{path: string[], before: Json, after: Json}[]}
 */
export function differences(before, after, path = []) {
  const alike = Array.isArray(before) ? Array.isArray(after) : isObject(before) && isObject(after);
  if (!alike) return before === after ? [] : [{ path, before, after }];
  const inner = keysOf(before, after).flatMap(
    (key) => differences(member(before, key), member(after, key), [...path, key]));
  return inner.length && isReference(before) ? [{ path, before, after }] : inner;
}

/**
 * @param {Json} a
 * @param {Json} b
 */
export function same(a, b) {
  return differences(a, b).length === 0;
}

/**
 * Both sets of changes to `base`. Where they meet, and anywhere in one array, `mine` wins.
 * @param {Json} base
 * @param {Json} mine
 * @param {Json} theirs
 * @returns {Json}
 */
export function merge(base, mine, theirs) {
  if (same(base, mine)) return theirs;
  if (!isObject(mine) || !isObject(theirs)) return mine;
  return objectOf(keysOf(theirs, mine).map(
    (key) => [key, merge(member(base, key), member(mine, key), member(theirs, key))]));
}

/**
 * The same text for every way of writing one decimal number.
 * @param {string} literal
 */
function canonicalNumber(literal) {
  const [mantissa, exponent = "0"] = literal.toLowerCase().replace("-", "").split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return first < 0 ? "0" : `${digits.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

/**
 * JSON.parse(), but refusing what it would change in silence: repeated keys and rounded numbers.
 * @param {string} text
 */
export function parseExactly(text) {
  const value = JSON.parse(text.trim());
  /** @type {Set<string>[]} */
  const objects = [];
  const tokens = /("(?:[^"\\]|\\.)*")\s*(:)?|[{}]|\d[\d.eE+-]*/g;
  for (const [token, string, colon] of text.matchAll(tokens)) {
    if (token === "{") objects.push(new Set());
    else if (token === "}") objects.pop();
    else if (colon) {
      const keys = objects[objects.length - 1];
      if (keys.has(JSON.parse(string))) throw new SyntaxError(`the key ${string} is repeated`);
      keys.add(JSON.parse(string));
    } else if (!string && canonicalNumber(token) !== canonicalNumber(String(Number(token)))) {
      throw new SyntaxError(`${token} would be rounded to ${Number(token)}`);
    }
  }
  return value;
}
