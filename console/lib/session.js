// Who is signed in, and what this Host offers them.
import { TAKO, get, getAll } from "./api.js";

export const session = {
  /** @type {Principal} */
  me: { name: "", admin: false, grants: {} },
  /** @type {string[]} */
  spaces: [],
  /** @type {Map<string, Descriptor>} */
  forms: new Map(),
  hasOfferings: false,
  maxPageSize: 1,
};

export async function loadSession() {
  const [me, spaces, forms, discovery] = await Promise.all([
    get(`${TAKO}/whoami`), getAll(`${TAKO}/spaces`), getAll(`${TAKO}/forms`),
    get("/.well-known/takoform/v2"),
  ]);
  session.me = me;
  session.spaces = spaces.map((space) => space.name);
  session.forms = new Map(forms.map((form) => [form.url, form]));
  session.hasOfferings = discovery.capabilities.offerings;
  session.maxPageSize = discovery.limits.maxPageSize;
}

/**
 * For showing only the buttons that can work. The Host decides.
 * @param {"read" | "write" | "use"} permission
 * @param {string} space
 */
export function may(permission, space) {
  const { admin, grants } = session.me;
  return admin || (Object.hasOwn(grants, space) && grants[space].includes(permission));
}

/** @param {number} wanted */
export function pageSize(wanted) {
  return Math.min(wanted, session.maxPageSize);
}

/**
 * A Form's kind, or its URL if it is not served now.
 * @param {string} form
 */
export function kindOf(form) {
  return session.forms.get(form)?.kind ?? form;
}

/**
 * The end of a Form's URL, where by custom its version is.
 * @param {string} form
 */
export function versionOf(form) {
  return form.split("/").findLast(Boolean);
}

/**
 * The kind, with as much more as tells it from the Host's other Forms.
 * @param {string} form
 */
export function formLabel(form) {
  const kind = kindOf(form);
  const namesakes = [...session.forms.keys()].filter((url) => url !== form && kindOf(url) === kind);
  if (!namesakes.length) return kind;
  return `${kind} ${namesakes.map(versionOf).includes(versionOf(form)) ? form : versionOf(form)}`;
}
