// One Resource: what was asked for, what is there, and how it came to be.
import { TAKO, get, hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keysOf, member } from "../lib/json.js";
import { inSpace, toResource } from "../lib/links.js";
import { live, refresh } from "../lib/live.js";
import { kindOf, may, pageSize } from "../lib/session.js";
import { timeOf } from "../lib/words.js";
import { button, copyButton } from "../parts/controls.js";
import { WORKER } from "../parts/edge.js";
import { drawGraph } from "../parts/graph.js";
import { card, empty, facts, heading, notice, outsideLink, table, when } from "../parts/layout.js";
import { remedies, timeline } from "../parts/operations.js";
import { backlog } from "../parts/queue.js";
import { loadResource } from "../parts/resource.js";
import { attentionOf, badge, isBusy, stateOf } from "../parts/status.js";
import { shown, shownOutput } from "../parts/values.js";

/** @typedef {import("../parts/values.js").Known} Known */

/** @type {Record<string, [string, string]>} */
const ADVICE = {
  error: ["The last Operation failed", "Save it again to repair it, or delete it to clean up."],
  drifted: ["It has drifted", "Save it again, even unchanged, to apply the spec anew."],
  reconciling: ["The outcome is not known yet", "The Host keeps asking. An admin can settle it."],
  waiting_input: ["It is waiting for input", "Only whoever asked for the change can supply them."],
};

/** @param {Summary} summary */
function warning(summary) {
  const state = stateOf(summary);
  if (!ADVICE[state]) return null;
  const [title, advice] = ADVICE[state];
  return notice(state === "error" ? "bad" : "warn", title,
    h("p", "", attentionOf(summary), " ", advice), h("div", "row", remedies(summary)));
}

/**
 * @param {Resource} resource
 * @param {Known} names
 */
function comparison({ spec, observed, observedAt }, names) {
  const rows = keysOf(spec, observed).map((key) => {
    const [wanted, seen] = [member(spec, key), member(observed, key)];
    // As for drift, an observed list or object may rightly hold more than was asked for.
    const isSimple = seen === null || !["object", "undefined"].includes(typeof seen);
    const differs = isSimple && wanted !== undefined && wanted !== seen;
    return {
      key,
      cells: [[h("code", "", key), " ", differs && h("span", "badge warn", "Differs")],
        shown(wanted, names), shown(seen, names, key)],
    };
  });
  return card("Spec and observation", observedAt ? h("span", "", "Observed ", when(observedAt))
    : "Not observed yet",
  rows.length ? table(["Field|term", "Spec|half", "Observed|half"], rows)
    : h("p", "pad muted", "Both are empty."));
}

/**
 * @param {Resource} resource
 * @param {Known} names
 */
function outputs({ output }, names) {
  const rows = Object.entries(output).map(([key, value]) => ({
    key,
    cells: [h("code", "", key), shownOutput(value, names),
      copyButton(typeof value === "string" ? value : JSON.stringify(value), key)],
  }));
  return rows.length > 0 && card("Outputs", null, table(["Name|term", "Value|full", "|end"], rows));
}

/** @param {Resource} resource */
function details({ uid, form, generation, observedGeneration, offering }) {
  const isBehind = observedGeneration !== generation;
  const segments = form.replace("https://", "").split(/(?<=\/)/);
  return card("Details", null, facts([
    ["Generation", generation],
    ["Confirmed generation", [observedGeneration || "None yet", " ",
      isBehind && observedGeneration > 0 && h("span", "badge warn", "Behind")]],
    offering && ["Offering", offering.id],
    ["Created", when(timeOf(uid))],
    ["UID", h("span", "row tight", h("code", "", uid), copyButton(uid, "the UID"))],
    ["Form", outsideLink(form, segments.map((segment) => [segment, h("wbr")]))],
  ]));
}

/** @param {Resource} resource */
function actions(resource) {
  return [
    resource.form === WORKER && button("App page", inSpace(resource.space, `apps/${resource.uid}`)),
    may("write", resource.space) && !isBusy(resource) && [
      button("Delete", toResource(resource, "/delete")),
      button("Edit", toResource(resource, "/edit"), "primary"),
    ],
  ];
}

/** @param {Visit} visit */
export async function resourcePage({ space, id, signal }) {
  /** @type {[string, string]} */
  const back = ["Resources", inSpace(space, "resources")];
  let title = "Deleted Resource";
  let wanted = 8;

  async function history() {
    /** @type {Operation[]} */
    const items = [];
    let cursor = null;
    do {
      const page = await get(`${TAKO}/operations`,
        { resource: id, cursor, limit: pageSize(wanted - items.length) });
      items.push(...page.items);
      cursor = page.nextCursor;
    } while (cursor && items.length < wanted);
    return card("Timeline", null,
      items.length ? timeline(items) : h("p", "pad muted", "Its Operations have expired."),
      cursor && h("footer", "", button("Show earlier", () => {
        wanted *= 4;
        refresh();
      }, "small")));
  }

  return live(signal, 1500, async () => {
    const [loaded, events] = await Promise.all([
      loadResource(id).catch((error) => hasCode(error, "gone") ? null : Promise.reject(error)),
      history(),
    ]);
    if (!loaded) {
      return [heading({ title, back }), h("div", "sided", h("div", "card", empty("check",
        "This Resource was deleted", "Its name is free again, and its UID is never reused.")),
      events)];
    }
    const { resource, graph, summary, names } = loaded;
    title = resource.name;
    return [
      heading({ title, back, badge: badge(stateOf(summary)), about: kindOf(resource.form) },
        actions(resource)),
      h("div", { role: "status" }, warning(summary)),
      h("div", "sided",
        h("div", "stack", await backlog(resource), comparison(resource, names),
          outputs(resource, names),
          card("References", null, graph.edges.length ? drawGraph(graph)
            : h("p", "pad muted", "It refers to nothing, and nothing refers to it."))),
        h("div", "stack", events, details(resource))),
    ];
  });
}
