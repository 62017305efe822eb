// A live list, a page at a time. Cursors belong to one principal, so they stay out of the address.
import { get, hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live, refresh } from "../lib/live.js";
import { pageSize } from "../lib/session.js";

const PAGE_SIZE = 25;

/**
 * After a change of `filters`, call refresh().
 * @param {AbortSignal} signal
 * @param {string} path
 * @param {import("../lib/api.js").Query} filters
 * @param {(items: Json[]) => Child | Promise<Child>} render
 */
export function pagedList(signal, path, filters, render) {
  /** @type {string[]} Those that lead to this page. */
  let cursors = [];
  let filtered = "";

  /** @returns {Promise<Page<Json>>} */
  async function load() {
    if (filtered !== JSON.stringify(filters)) cursors = [];
    filtered = JSON.stringify(filters);
    const cursor = cursors.at(-1);
    try {
      const page = await get(path, { ...filters, limit: pageSize(PAGE_SIZE), cursor });
      if (page.items.length || !cursor) return page;
    } catch (error) {
      if (!hasCode(error, "cursor_expired")) throw error;
    }
    cursors = [];
    return load();
  }

  /** @type {(label: string, to: string[] | null) => Child} */
  const turn = (label, to) => h("button", {
    class: "button small", type: "button", "aria-disabled": !to && "true",
    onclick() {
      cursors = to ?? cursors;
      refresh();
    },
  }, label);

  return live(signal, 5000, async () => {
    const { items, nextCursor } = await load();
    const isFirst = cursors.length === 0;
    const content = await render(items);
    return h("div", "card", content, (nextCursor || !isFirst) && h("footer", "row spread",
      h("span", "muted", `Page ${cursors.length + 1}`),
      h("div", "row", turn("Previous", isFirst ? null : cursors.slice(0, -1)),
        turn("Next", nextCursor ? [...cursors, nextCursor] : null))));
  });
}
