// JSON values, and the differences between two.
import { h } from "../lib/dom.js";
import { differences, isReference } from "../lib/json.js";
import { toResource } from "../lib/links.js";
import { link, outsideLink, table } from "./layout.js";

const LONG = 600, MANY = 200;

/** @typedef {Map<string, Named>} Known the Resources that can be shown by name, by UID */

/** @param {Named[]} resources */
export function known(resources) {
  return new Map(resources.map((resource) => [resource.uid, resource]));
}

/** @param {string} text */
function folded(text) {
  if (text.length <= LONG) return text;
  return h("details", "", h("summary", "", `${text.slice(0, 60)}…`), text);
}

/**
 * Lets a name that is too long for its line break after a dot, and not within a word.
 * @param {string} name
 */
function breakable(name) {
  return name.split(/(?<=\.)/).map((part, i) => [i > 0 && h("wbr", ""), part]);
}

/**
 * A short form of nested values: a line for each member, with references by name.
 * @param {Json} value
 * @param {Known} names
 * @returns {Child}
 */
function nested(value, names) {
  const entries = Object.entries(value);
  if (entries.length > MANY) return h("span", "value", folded(JSON.stringify(value)));
  const isArray = Array.isArray(value);
  const list = h(isArray ? "ol" : "ul", "nested", entries.map(([key, inner]) =>
    h("li", "", h("span", "key", isArray ? "–" : `${key}:`), shown(inner, names, key))));
  return entries.length > 20
    ? h("details", "", h("summary", "", `${entries.length} items`), list) : list;
}

/**
 * @param {Json} value
 * @param {Known} names
 * @param {string} key one such as `activeDeploymentUid` makes a plain string a reference
 */
export function shown(value, names, key = "") {
  if (value === undefined) return h("span", { class: "muted absent", title: "Not present" }, "—");
  const resource = names.get(isReference(value) ? value.resourceUid : key.endsWith("Uid") && value);
  if (resource?.name) return link(toResource(resource), breakable(resource.name));
  if (typeof value === "string" && value) return h("span", "value", folded(value));
  if (value && Object.keys(value).length) return nested(value, names);
  return h("span", "value literal", JSON.stringify(value));
}

/**
 * A Form's outputs, whose addresses can be followed.
 * @param {Json} value
 * @param {Known} names
 */
export function shownOutput(value, names) {
  return typeof value === "string" && value.startsWith("https://")
    ? h("span", "value", outsideLink(value)) : shown(value, names);
}

/**
 * @param {Json} before
 * @param {Json} after
 * @param {Known} names
 */
export function diff(before, after, names) {
  const rows = differences(before, after).map((change) => ({
    key: change.path.join("/"),
    cells: [
      h("code", "", change.path.join(".")),
      h("div", "diff",
        change.before !== undefined
          && h("del", "", h("span", "unseen", "Was "), shown(change.before, names)),
        change.after !== undefined
          && h("ins", "", h("span", "unseen", "Becomes "), shown(change.after, names))),
    ],
  }));
  if (!rows.length) return h("p", "pad muted", "Nothing in the spec is different.");
  return table(["Field|term", "Change|full"], rows);
}
