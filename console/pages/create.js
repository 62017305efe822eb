// Choosing a Form, and making a Resource of it.
import { V2, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { inSpace } from "../lib/links.js";
import { session, versionOf } from "../lib/session.js";
import { NAME_RULE, choice, labelled, nameInput } from "../parts/controls.js";
import { editor } from "../parts/editor.js";
import { empty, heading, link, outsideLink } from "../parts/layout.js";
import { descriptorOf, requireWrite } from "../parts/resource.js";

/**
 * The first sentence of a Form's documentation, without its Markdown.
 * @param {Descriptor} descriptor
 */
function purposeOf({ documentation = "", schema }) {
  const paragraph = documentation.split(/\r?\n\s*\n/).find((text) => /^\s*[^\s#|]/.test(text));
  const start = (paragraph ?? schema.description ?? "").slice(0, 400);
  return start.replace(/\]\(.*?\)|[`*[]/g, "").split(/(?<=\.)\s/)[0];
}

/** @param {string} space */
function chooseForm(space) {
  const forms = [...session.forms.values()];
  const publisherOf = (/** @type {Descriptor} */ { url }) => url.split("/")[2];
  const tile = (/** @type {Descriptor} */ form) => h("li", "",
    h("a", { class: "card pad", href: inSpace(space, "new", { form: form.url }), title: form.url },
      h("span", "row spread", h("strong", "", form.kind), h("span", "hint", versionOf(form.url))),
      h("span", "muted", purposeOf(form))));
  const groups = [...new Set(forms.map(publisherOf))].map((publisher) => h("section", "",
    h("h2", "caption", publisher),
    h("ul", "tiles", forms.filter((form) => publisherOf(form) === publisher).map(tile))));
  return [
    heading({ title: "New Resource", about: "Choose its Form",
      back: ["Resources", inSpace(space, "resources")] }),
    forms.length ? groups
      : h("div", "card", empty("resources", "This Host serves no Forms",
        ["Its operator adds them with ", link("/docs/drivers", "drivers"), "."])),
  ];
}

/**
 * The choice is made for the user only if there is one, and it has no terms.
 * @param {Offering[]} offerings
 */
function offeringField(offerings) {
  const checked = offerings.length === 1 && !offerings[0].termsUrl;
  return h("fieldset", { class: "field choices", "data-pointer": "/offering" },
    h("legend", "", "Offering"), offerings.map(({ id, label, description, termsUrl }) =>
      choice({ type: "radio", name: "offering", value: id, required: true, checked }, label,
        [description, termsUrl && [" ", outsideLink(termsUrl, "Terms")]])));
}

/** @param {Visit} visit */
export async function createPage({ space, query }) {
  const form = query.get("form");
  requireWrite(space);
  if (!form) return chooseForm(space);
  const descriptor = descriptorOf(form);
  /** @type {Offering[]} */
  const offerings = session.hasOfferings ? await getAll(`${V2}/offerings`, { form, space }) : [];
  const name = labelled("Name", nameInput(), NAME_RULE, h("span", "tag", "immutable"));
  name.dataset.pointer = "/name";
  return [
    heading({ title: `New ${descriptor.kind}`, about: purposeOf(descriptor),
      back: ["Forms", inSpace(space, "new")] }),
    editor({
      editing: { descriptor, space, names: new Map(), exists: false },
      resource: null,
      spec: undefined,
      cancel: inSpace(space, "resources"),
      before: h("div", "card pad stack", name, offerings.length > 0 && offeringField(offerings)),
      envelope(data) {
        const chosen = offerings.find(({ id }) => id === data.get("offering"));
        const offering = chosen && { id: chosen.id, revision: chosen.revision };
        return { form, space, name: data.get("name"), offering };
      },
    }),
  ];
}
