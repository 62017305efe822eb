// Requests to the Host that served the console, with the user's token.

export const V2 = "/apis/forms.takoform.com/v2";
export const TAKO = "/apis/tako/v1";

const TOKEN = "tako.token";
const RETRY_PAUSES = [300, 1200];
const PATIENCE = 30_000;

/** A refusal by the Host. Status 0 means that no answer came. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} message
   */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Whether the Host may have acted on the request all the same. */
  get uncertain() {
    return this.status === 0 || this.status >= 500;
  }
}

/**
 * @param {unknown} error
 * @param {...string} codes
 */
export function hasCode(error, ...codes) {
  return error instanceof Problem && codes.includes(error.code);
}

export function storedToken() {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

/**
 * @param {string} token
 * @param {boolean} lasting whether it outlives the tab
 */
export function storeToken(token, lasting) {
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, token);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Json} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<Json>}
 */
export async function request(method, path, body, headers) {
  let response, document;
  try {
    response = await fetch(path, {
      method,
      body: JSON.stringify(body),
      headers: {
        Authorization: `Bearer ${storedToken()}`,
        ...(body && { "Content-Type": "application/json" }),
        ...headers,
      },
      // Or the browser makes a request wait for another one of the same URL.
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE),
    });
    document = await response.json();
  } catch {
    throw new Problem(0, "unreachable", "The Host did not answer.");
  }
  if (response.ok) return document;
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  throw new Problem(response.status, document.code, document.detail ?? response.statusText);
}

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * @param {string} path
 * @param {Query} query its empty members are left out
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query).filter(([, value]) => value);
  const text = pairs.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return text.length ? `${path}?${text.join("&")}` : path;
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function get(path, query = {}) {
  return request("GET", withQuery(path, query));
}

/**
 * Every item of a list.
 * @param {string} path
 * @param {Query} query
 */
export async function getAll(path, query = {}) {
  /** @type {Json[]} */
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...query, cursor });
    items.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

/** One change to a Resource. However often it is sent, it has one Idempotency-Key. */
export class Change {
  #key = crypto.randomUUID();

  /**
   * @param {Operation["action"]} action
   * @param {Resource | null} resource as the user saw it; null for a create
   * @param {Json} [input]
   */
  constructor(action, resource, input) {
    this.action = action;
    this.resource = resource;
    this.input = input;
  }

  /** Throws what the Host would refuse it with. */
  async preview() {
    const { errors } = await request("POST", `${V2}/previews`, {
      action: this.action,
      uid: this.resource?.uid,
      expectedGeneration: this.resource?.generation,
      input: this.input,
    });
    if (errors.length) throw new Problem(422, errors[0].code, errors[0].message);
  }

  /** @returns {Promise<Operation>} */
  async send() {
    for (const pause of RETRY_PAUSES) {
      try {
        return await this.#sendOnce();
      } catch (error) {
        if (!(error instanceof Problem && error.uncertain)) throw error;
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
    return this.#sendOnce();
  }

  #sendOnce() {
    const headers = { "Idempotency-Key": this.#key };
    if (!this.resource) return request("POST", `${V2}/resources`, this.input, headers);
    const { uid, generation } = this.resource;
    return request(this.action === "delete" ? "DELETE" : "PUT", `${V2}/resources/${uid}`,
      this.input, { ...headers, "Takoform-Expected-Generation": String(generation) });
  }
}
