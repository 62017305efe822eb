// The console's addresses. They live in the fragment, and hold nothing but names and filters.
import { withQuery } from "./api.js";

/**
 * @param {string} space
 * @param {string} page
 * @param {import("./api.js").Query} query
 */
export function inSpace(space, page = "", query = {}) {
  return withQuery(`#/spaces/${space}${page && "/"}${page}`, query);
}

/**
 * @param {{space: string, uid: string}} resource
 * @param {"" | "/edit" | "/delete"} action
 */
export function toResource({ space, uid }, action = "") {
  return inSpace(space, `resources/${uid}${action}`);
}

/** @param {string} address */
export function go(address) {
  if (location.hash === address) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}

/**
 * Keeps a page's filters in its address, without loading it again.
 * @param {import("./api.js").Query} query
 */
export function rememberQuery(query) {
  history.replaceState(null, "", withQuery(location.hash.split("?")[0], query));
}
