// Deleting a Resource: what stands in the way, and what will be lost.
import { Change, TAKO, hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, toResource } from "../lib/links.js";
import { kindOf, session } from "../lib/session.js";
import { button, form, messageOf, toast } from "../parts/controls.js";
import { lossOf } from "../parts/edge.js";
import { blockersOf, drawGraph } from "../parts/graph.js";
import { card, heading, notice, table } from "../parts/layout.js";
import { pagedList } from "../parts/pager.js";
import { follow, loadResource, requireWrite } from "../parts/resource.js";
import { nameLink } from "../parts/status.js";
import { diff } from "../parts/values.js";

/**
 * @param {Graph} graph
 * @param {AbortSignal} signal
 */
async function blocked(graph, signal) {
  /** @param {Resource[]} items */
  const blockers = (items) => table(["Blocked by|lead", "Form|minor", "|end"],
    items.map((item) => ({
      key: item.uid,
      cells: [nameLink(item), kindOf(item.form),
        button("Delete it first", toResource(item, "/delete"), "small")],
    })));
  return [
    notice("warn", "It cannot be deleted yet", h("p", "", "Other Resources refer to it, and a "
      + "delete never takes them along. Delete them first, or point them elsewhere.")),
    await pagedList(signal, `${TAKO}/resources/${graph.nodes[0].uid}/referrers`, {},
      (items) => items.length ? blockers(items) : h("p", "pad", "Nothing blocks it any more. ",
        button("Continue", () => go(location.hash), "small"))),
    card("References", null, drawGraph(graph)),
  ];
}

/**
 * @param {Resource} resource
 * @param {Graph} graph
 */
function losses({ form, output }, graph) {
  const inputs = Object.values(session.forms.get(form)?.privateInputs ?? {});
  const outputs = Object.keys(output);
  return card("What will be lost", null, h("div", "pad stack",
    h("ul", "bullets",
      h("li", "", lossOf(form) ?? `Whatever this ${kindOf(form)} owns, with any data in it.`),
      outputs.length > 0 && h("li", "", "Its outputs: ", h("code", "", outputs.join(", ")), "."),
      inputs.some(({ kept }) => kept) && h("li", "", "Any secrets that the Host keeps for it."),
      h("li", "", "Its UID. A new Resource with the same name is another Resource.")),
    h("p", "muted", "This cannot be undone.",
      graph.edges.length > 0 && " The Resources that it refers to stay.")));
}

/** @param {Visit} visit */
export async function deletePage({ id, signal }) {
  const { resource, graph, names } = await loadResource(id);
  const { name, space, spec } = resource;
  requireWrite(space);
  const top = heading(
    { title: `Delete ${name}`, about: kindOf(resource.form), back: [name, toResource(resource)] });
  if (blockersOf(graph).size) return [top, await blocked(graph, signal)];

  const change = new Change("delete", resource);
  try {
    await change.preview();
  } catch (error) {
    return [top, notice("warn", "It cannot be deleted yet", h("p", "", messageOf(error)))];
  }
  return [top, h("div", "narrow", form({
    verb: `Delete ${name}`,
    look: "danger",
    other: button("Cancel", toResource(resource)),
    submit: () => change.send().then((operation) => follow(operation, space, name), (error) => {
      if (!hasCode(error, "generation_conflict", "dependency_conflict")) throw error;
      toast(`Not deleted: ${name} or its referrers changed meanwhile. Look again.`);
      go(location.hash);
    }),
  }, losses(resource, graph),
  Object.keys(spec).length > 0 && card("Its spec", null, diff(spec, {}, names))))];
}
