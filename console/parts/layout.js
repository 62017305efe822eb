// The pieces that every page is laid out with.
import { h } from "../lib/dom.js";
import { ago } from "../lib/words.js";
import { icon } from "./icons.js";

/**
 * @param {{title: string, badge?: Child, about?: Child, back?: [string, string]}} page
 * @param {...Child} actions
 */
export function heading({ title, badge, about, back }, ...actions) {
  return h("header", "heading",
    h("div", "",
      back && h("a", { class: "back", href: back[1] }, back[0]),
      h("div", "row", h("h1", { tabindex: -1 }, title), badge),
      about && h("p", "muted", about)),
    h("div", "row", actions));
}

/**
 * @param {string} title
 * @param {Child} aside beside the title
 * @param {...Child} content
 */
export function card(title, aside, ...content) {
  return h("section", { class: "card", "data-key": title },
    h("header", "", h("h2", "", title), aside && h("div", "row muted", aside)), content);
}

/**
 * @param {import("./icons.js").Icon} picture
 * @param {string} title
 * @param {Child} advice
 * @param {...Child} actions
 */
export function empty(picture, title, advice, ...actions) {
  return h("div", "empty", icon(picture), h("strong", "", title), h("p", "muted", advice), actions);
}

/**
 * @param {"bad" | "warn"} tone
 * @param {string} title
 * @param {...Child} content
 */
export function notice(tone, title, ...content) {
  return h("div", `notice ${tone}`, h("strong", "", title), content);
}

/**
 * At a phone's width each row wraps, and columns of the class `wide` are left out.
 * @param {string[]} columns each a title, and after a "|" its cells' class
 * @param {{key: string, cells: Child[]}[]} rows
 */
export function table(columns, rows) {
  const parts = columns.map((column) => column.split("|"));
  return h("table", "",
    h("thead", "", h("tr", "", parts.map(([title, kind]) =>
      h("th", { scope: "col", class: kind }, title || h("span", "unseen", "Actions"))))),
    h("tbody", "", rows.map(({ key, cells }) =>
      h("tr", { "data-key": key }, cells.map((cell, i) =>
        h("td", { class: parts[i][1], "data-title": parts[i][0] }, cell))))));
}

/** @param {([string, Child] | false | undefined)[]} pairs */
export function facts(pairs) {
  return h("dl", "facts", pairs.map(
    (pair) => pair && h("div", "", h("dt", "", pair[0]), h("dd", "", pair[1]))));
}

/** @param {string} time */
export function when(time) {
  const date = new Date(time);
  return h("time", { datetime: time, title: date.toString() }, ago(date));
}

/**
 * @param {string} address
 * @param {...Child} content
 */
export function link(address, ...content) {
  return h("a", { href: address }, content);
}

/**
 * A link that leaves the console, or plain text unless it is an https URL.
 * @param {string} url
 * @param {Child} label
 */
export function outsideLink(url, label = url) {
  if (!/^https:\/\/\S+$/.test(url)) return label;
  return h("a", { href: url, target: "_blank", rel: "noreferrer" }, label);
}
