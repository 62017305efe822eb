// A Space at a glance, with what needs attention first.
import { TAKO, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { inSpace, rememberQuery } from "../lib/links.js";
import { live, refresh } from "../lib/live.js";
import { formLabel, kindOf, may, pageSize } from "../lib/session.js";
import { counted } from "../lib/words.js";
import { button } from "../parts/controls.js";
import { WORKER, hasApps, loadTraffic, trafficPlot } from "../parts/edge.js";
import { icon } from "../parts/icons.js";
import { card, empty, heading, link } from "../parts/layout.js";
import { activityTable, remedies } from "../parts/operations.js";
import { plot } from "../parts/plot.js";
import { STATES, attentionOf, badge, nameLink } from "../parts/status.js";
import { newResourceButton, noResources } from "./lists.js";

/**
 * @typedef {object} Overview
 * @property {{form: string, count: number}[]} forms
 * @property {Record<string, number>} attention
 * @property {Record<string, {time: string, succeeded: number, failed: number}[]>} operations
 */

/** In the order shown: a state, the route and the page that list it, and their filter. */
const TROUBLES = [
  { state: "error", route: "resources", page: "resources", filter: "state" },
  { state: "reconciling", route: "activity", page: "operations", filter: "status" },
  { state: "waiting_input", route: "activity", page: "operations", filter: "status" },
  { state: "drifted", route: "resources", page: "resources", filter: "state" },
];

/**
 * @param {string} state
 * @param {Summary} summary
 */
function trouble(state, summary) {
  return h("li", { "data-key": summary.uid }, badge(state),
    h("div", "",
      h("div", "name", h("strong", "", nameLink(summary)), " ",
        h("span", "hint", kindOf(summary.form))),
      h("p", "muted clipped", attentionOf(summary))),
    h("div", "row", remedies(summary)));
}

/**
 * @param {string} space
 * @param {Overview["attention"]} counts
 */
async function attention(space, counts) {
  const present = TROUBLES.filter(({ state }) => counts[state] > 0);
  if (!present.length) {
    return h("p", "card row calm", icon("check"), h("strong", "", "Nothing needs attention."),
      h("span", "muted", "No errors, no stuck Operations and no drift."));
  }
  const rows = await Promise.all(present.map(async ({ state, route, page, filter }) => {
    const query = { [filter]: state };
    /** @type {Page<Summary>} */
    const { items } = await get(`${TAKO}/spaces/${space}/${route}`,
      { ...query, limit: pageSize(3) });
    const more = counts[state] - items.length;
    return [items.map((summary) => trouble(state, summary)), more > 0 && h("li", "more",
      link(inSpace(space, page, query), more, ` more: ${STATES[state][0].toLowerCase()}`))];
  }));
  const sum = present.reduce((sum, { state }) => sum + counts[state], 0);
  return card("Needs attention", counted(sum, "Resource"), h("ul", "troubles", rows));
}

/**
 * @param {string} space
 * @param {Overview["forms"]} forms
 */
function inventory(space, forms) {
  const sum = forms.reduce((sum, { count }) => sum + count, 0);
  return card("Resources", link(inSpace(space, "resources"), "All ", sum),
    h("ul", "inventory", forms.toSorted((a, b) => b.count - a.count).map(({ form, count }) =>
      h("li", "", link(inSpace(space, "resources", { form }),
        h("span", "", formLabel(form)), h("span", "muted", count))))));
}

/** @param {Visit} visit */
export async function overviewPage({ space, query, signal }) {
  const top = heading({ title: space, about: "Overview" }, newResourceButton(space));
  if (!may("read", space)) {
    return [top, h("div", "card", empty("lock", "You may not read this Space",
      "An admin can grant you the read permission."))];
  }
  let range = query.get("range") === "hours" ? "hours" : "minutes";

  /** @type {(label: string, wanted: string) => Child} */
  const rangeButton = (label, wanted) => {
    const element = button(label, () => {
      range = wanted;
      rememberQuery({ range });
      refresh();
    }, "quiet");
    element.ariaPressed = String(range === wanted);
    return element;
  };

  return [top, await live(signal, 5000, async () => {
    /** @type {[Overview, Page<Required<Summary>>, import("../parts/edge.js").Use[]]} */
    const [overview, recent, traffic] = await Promise.all([
      get(`${TAKO}/spaces/${space}/overview`),
      get(`${TAKO}/spaces/${space}/activity`, { limit: pageSize(7) }),
      hasApps() ? loadTraffic(space) : [],
    ]);
    if (!overview.forms.length) return h("div", "card", noResources(space));
    const buckets = overview.operations[range].map(
      ({ time, succeeded, failed }) => ({ time, good: succeeded, bad: failed }));
    return [
      await attention(space, overview.attention),
      h("div", "halves",
        card("Operations",
          h("div", "segments", rangeButton("Hour", "minutes"), rangeButton("Day", "hours")),
          plot(buckets, ["succeeded", "failed"])),
        overview.forms.some(({ form }) => form === WORKER)
          && card("App requests", "Last hour", trafficPlot(traffic))),
      h("div", "sided",
        card("Recent activity", link(inSpace(space, "operations"), "All Operations"),
          recent.items.length ? activityTable(recent.items)
            : h("p", "pad muted", "Nothing has changed lately.")),
        inventory(space, overview.forms)),
    ];
  })];
}
