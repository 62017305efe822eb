// Editing a Resource, also when somebody else has done so meanwhile.
import { TAKO, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { differences, merge } from "../lib/json.js";
import { toResource } from "../lib/links.js";
import { button } from "../parts/controls.js";
import { editor } from "../parts/editor.js";
import { card, heading, notice, when } from "../parts/layout.js";
import { descriptorOf, loadResource, requireWrite } from "../parts/resource.js";
import { secretFields } from "../parts/secrets.js";
import { diff } from "../parts/values.js";

/** @param {Visit} visit */
export async function editPage({ id }) {
  const { resource: first, names } = await loadResource(id);
  const { space } = first;
  requireWrite(space);
  const editing = { descriptor: descriptorOf(first.form), space, names, exists: true };
  const secrets = secretFields();
  const element = h("div", { tabindex: -1 });

  /**
   * @param {Resource} resource
   * @param {Json} spec
   */
  function edit(resource, spec) {
    fill(element, editor({
      editing, resource, spec, secrets,
      cancel: toResource(resource),
      conflict: (mine) => conflict(resource, mine),
    }));
    element.focus({ preventScroll: true });
  }

  /**
   * @param {Resource} base what the user started from
   * @param {Json} mine
   */
  async function conflict(base, mine) {
    const { resource: latest, graph } = await loadResource(id);
    /** @type {Operation} */
    const last = await get(`${TAKO}/operations/${latest.lastOperation}`);
    for (const node of graph.nodes) names.set(node.uid, node);
    const merged = merge(base.spec, mine, latest.spec);
    const overlap = differences(merge(base.spec, latest.spec, mine), merged);
    return h("div", "stack",
      h("div", { role: "alert" }, notice("warn", "It changed while you were editing",
        h("p", "", h("b", "", last.principal), ` made generation ${latest.generation} `,
          when(last.createdAt), `. Your edit of generation ${base.generation} was not saved.`),
        overlap.length > 0 && h("p", "", "You both changed ",
          h("code", "", overlap.map(({ path }) => path.join(".")).join(", ")),
          ". Keeping your changes replaces theirs there."))),
      card("Their changes", null, diff(base.spec, latest.spec, names)),
      card("Your changes", null, diff(base.spec, mine, names)),
      h("div", "row", button("Keep my changes", () => edit(latest, merged), "primary"),
        button("Start from theirs", () => edit(latest, latest.spec))));
  }

  edit(first, first.spec);
  return [
    heading({ title: `Edit ${first.name}`, about: editing.descriptor.kind,
      back: [first.name, toResource(first)] }),
    element,
  ];
}
