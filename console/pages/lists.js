// A Space's Resources and its Operations.
import { TAKO } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, inSpace, rememberQuery } from "../lib/links.js";
import { refresh } from "../lib/live.js";
import { formLabel, may, session } from "../lib/session.js";
import { timeOf } from "../lib/words.js";
import { button, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { empty, heading, table, when } from "../parts/layout.js";
import { activityTable } from "../parts/operations.js";
import { pagedList } from "../parts/pager.js";
import { STATES, badge, nameLink, stateOf } from "../parts/status.js";

const STATUSES = ["queued", "running", "waiting_input", "reconciling", "succeeded", "failed"];

/** @param {string} space */
export function newResourceButton(space) {
  return may("write", space)
    && button([icon("plus"), "New Resource"], inSpace(space, "new"), "primary");
}

/** @param {string} space */
export function noResources(space) {
  if (!may("write", space)) {
    return empty("resources", "No Resources yet", "They will appear here as others create them.");
  }
  return empty("resources", "No Resources yet",
    ["Create one here, or describe many in manifests and run ", h("code", "", "tako apply"), "."],
    button("Create the first", inSpace(space, "new")));
}

/**
 * Controls whose names are a list's filters, which it keeps in step with them.
 * @param {...(HTMLInputElement | HTMLSelectElement)} controls
 */
function filterBar(...controls) {
  const read = () => Object.fromEntries(controls.map(({ name, value }) => [name, value.trim()]));
  const filters = read();
  const element = h("search", {
    class: "filters",
    oninput() {
      rememberQuery(Object.assign(filters, read()));
      refresh();
    },
  }, controls);
  return { element, filters };
}

/**
 * @param {URLSearchParams} query
 * @param {string} name
 * @param {[string, string][]} options
 */
function filter(query, name, options) {
  return select([["", `Any ${name === "form" ? "Form" : name}`], ...options], query.get(name) ?? "",
    { name, "aria-label": `Filter by ${name}` });
}

/** @param {Summary[]} items */
function resourceTable(items) {
  return table(["Name|lead", "Form|minor", "Generation|wide", "Changed|minor", "State|end"],
    items.map((item) => ({
      key: item.uid,
      cells: [nameLink(item), formLabel(item.form), item.generation,
        when(timeOf(item.lastOperation)), badge(stateOf(item))],
    })));
}

/** @param {Visit} visit */
export async function resourcesPage({ space, query, signal }) {
  // A Form that is no longer served may still have Resources, which the overview links to.
  const forms = [...new Set([...session.forms.keys(), ...query.getAll("form")])];
  const { element, filters } = filterBar(
    h("input", {
      type: "search", name: "contains", value: query.get("contains"), maxlength: 128,
      "aria-label": "Search by name", placeholder: "Search by name", spellcheck: "false",
      autofocus: query.has("search"),
    }),
    filter(query, "form", forms.map((form) => [form, formLabel(form)])),
    filter(query, "state", [["error", "Error"], ["drifted", "Drifted"], ["busy", "Changing"]]));
  const list = await pagedList(signal, `${TAKO}/spaces/${space}/resources`, filters, (items) => {
    if (items.length) return resourceTable(items);
    if (!Object.values(filters).some(Boolean)) return noResources(space);
    return empty("search", "Nothing matches", "Try less of the name, or fewer filters.",
      button("Clear the filters", () => go(inSpace(space, "resources"))));
  });
  return [heading({ title: "Resources", about: `In ${space}, by name` }, newResourceButton(space)),
    element, list];
}

/** @param {Visit} visit */
export async function operationsPage({ space, query, signal }) {
  const { element, filters } = filterBar(
    filter(query, "status", STATUSES.map((status) => [status, STATES[status][0]])));
  const list = await pagedList(signal, `${TAKO}/spaces/${space}/activity`, filters, (items) => {
    if (items.length) return activityTable(items);
    return empty("operations", filters.status ? "None has this status" : "No recent Operations",
      "Each create, update and delete is an Operation. Finished ones expire after a while.");
  });
  return [heading({ title: "Operations", about: `In ${space}, newest first` }, element), list];
}
