// Choosing the Resource that a reference points at, by its name.
import { TAKO, V2, get } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { kindOf, pageSize } from "../lib/session.js";
import { messageOf } from "./controls.js";
import { badge, stateOf } from "./status.js";

/**
 * The Summaries of a Space whose names hold `text`.
 * @param {string} space
 * @param {string} form
 * @param {string} text
 * @returns {Promise<Page<Summary>>}
 */
async function search(space, form, text) {
  /** @type {Page<Summary>} */
  const page = await get(`${TAKO}/spaces/${space}/resources`,
    { form, contains: text, limit: pageSize(8) });
  // No more typing would bring up a name that many others hold.
  if (text && page.nextCursor && !page.items.some(({ name }) => name === text)) {
    const exact = await get(`${V2}/resources`, { space, form, name: text }).catch(() => null);
    page.items.unshift(...exact?.items ?? []);
  }
  return page;
}

/**
 * A combobox. What is typed counts once it is a Resource's whole name; otherwise it is sent as a
 * UID, which is all that someone who may not list the Space can give.
 * @param {{space: string, form: string, uid?: string, names: import("./values.js").Known}} plan
 * @returns {Field}
 */
export function picker({ space, form, uid, names }) {
  const list = h("ul", { id: newId(), role: "listbox", "aria-label": kindOf(form) });
  const note = h("p", "hint");
  const menu = h("div", { class: "menu", hidden: true }, list, note);
  const input = h("input", {
    role: "combobox", "aria-controls": list.id, "aria-expanded": "false", autocomplete: "off",
    "aria-autocomplete": "list", spellcheck: "false", placeholder: `Choose a ${kindOf(form)}`,
    value: uid && (names.get(uid)?.name ?? uid),
  });
  /** @type {Summary[]} */
  let found = [];
  let active = -1;

  /** @param {boolean} open */
  function show(open) {
    menu.hidden = !open;
    list.hidden = found.length === 0;
    input.ariaExpanded = String(open);
    fill(list, found.map((resource, i) => h("li", {
      id: `${list.id}-${i}`, role: "option", "aria-selected": String(i === active),
      onclick: () => choose(resource),
    }, h("span", "", resource.name), stateOf(resource) !== "idle" && badge(stateOf(resource)))));
    input.setAttribute("aria-activedescendant", open && active >= 0 ? `${list.id}-${active}` : "");
  }

  /** @param {Summary} resource */
  function choose(resource) {
    uid = resource.uid;
    input.value = resource.name ?? "";
    menu.dispatchEvent(new Event("input", { bubbles: true }));
    show(false);
  }

  /** @param {string} text */
  async function suggest(text) {
    const typed = input.value;
    const page = await search(space, form, text).catch((error) => messageOf(error));
    if (input.value !== typed) return;
    found = typeof page === "string" ? [] : page.items;
    for (const resource of found) names.set(resource.uid, resource);
    if (typeof page === "string") fill(note, page);
    else if (found.length) fill(note, page.nextCursor && "Type to find others.");
    else fill(note, `No ${kindOf(form)} in ${space}${text && " has such a name"}.`);
    active = Math.min(active, found.length - 1);
    show(document.activeElement === input);
  }

  input.onclick = () => void suggest("");
  input.onblur = () => show(false);
  input.oninput = () => {
    uid = undefined;
    active = -1;
    suggest(input.value.trim());
  };
  // Or the input loses the focus, and the menu closes, before the click lands.
  menu.onmousedown = (event) => event.preventDefault();
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && menu.hidden) suggest("");
    else if (step) {
      active = Math.max(0, Math.min(found.length - 1, active + step));
      show(true);
    } else if (event.key === "Enter" && !menu.hidden && active >= 0) choose(found[active]);
    else if (event.key === "Escape") show(false);
    else return;
    event.preventDefault();
  };

  return {
    element: h("div", "picker", input, menu),
    read() {
      const text = input.value.trim();
      const named = [...names.values()].findLast((resource) => resource.name === text);
      return text ? { resourceUid: uid ?? named?.uid ?? text } : undefined;
    },
  };
}
