// The Host's Spaces and principals, for admins.
import { Problem, TAKO, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, inSpace } from "../lib/links.js";
import { loadSession, session } from "../lib/session.js";
import { NAME_RULE, ask, button, labelled, nameInput, toast } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { empty, heading, link, table } from "../parts/layout.js";
import { pagedList } from "../parts/pager.js";

/** @param {string} name */
async function createSpace(name) {
  await request("PUT", `${TAKO}/spaces/${name}`, {});
  await loadSession();
  go(inSpace(name));
}

/** @param {string} name */
function deleteSpace(name) {
  ask(`Delete the Space ${name}?`, {
    verb: "Delete",
    look: "danger",
    async submit() {
      await request("DELETE", `${TAKO}/spaces/${name}`);
      await loadSession();
      toast(`Deleted ${name}`);
      go("#/spaces");
    },
  }, h("p", "muted", "Its grants and its Operations go with it. It must have no Resources."));
}

/** @param {string} name */
async function createPrincipal(name) {
  // Without `expected`, it would take the grants of one that exists.
  await request("PUT", `${TAKO}/principals/${name}`, { expected: {} });
  go(`#/principals/${name}`);
}

/**
 * @param {string} noun
 * @param {(name: string) => Promise<void>} create
 */
function newButton(noun, create) {
  return button([icon("plus"), `New ${noun}`], () => ask(`New ${noun}`,
    { verb: "Create", submit: (data) => create(String(data.get("name"))) },
    labelled("Name", nameInput(), NAME_RULE)), "primary");
}

/** @param {Visit} visit */
export async function spacesPage({ signal }) {
  if (!session.me.admin) throw new Problem(403, "forbidden", "Only an admin manages Spaces");
  return [
    heading({ title: "Spaces", about: "Each owns its Resources, and has its own permissions" },
      newButton("Space", createSpace)),
    await pagedList(signal, `${TAKO}/spaces`, {}, (items) => items.length
      ? table(["Name|lead", "|end"], items.map(({ name }) => ({
        key: name,
        cells: [link(inSpace(name), name), button("Delete", () => deleteSpace(name), "small")],
      })))
      : empty("spaces", "No Spaces", "Every Resource needs one.")),
  ];
}

/** @param {Principal} principal */
function accessOf({ admin, grants }) {
  if (admin) return h("span", "badge busy", "Admin");
  const all = Object.entries(grants);
  return h("div", "row",
    all.slice(0, 4).map(([space, permissions]) =>
      h("span", "tag", h("b", "", space), permissions.join(", "))),
    all.length > 4 && `and ${all.length - 4} more`, !all.length && "None yet");
}

/** @param {Visit} visit */
export async function principalsPage({ signal }) {
  return [
    heading({ title: "Principals", about: "The people and programs that hold tokens" },
      newButton("principal", createPrincipal)),
    await pagedList(signal, `${TAKO}/principals`, {}, (items) =>
      table(["Name|lead", "Access|minor"], items.map((principal) => ({
        key: principal.name,
        cells: [link(`#/principals/${principal.name}`, principal.name), accessOf(principal)],
      })))),
  ];
}
