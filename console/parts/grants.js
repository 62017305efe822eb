// Editing a principal's permissions, without undoing what somebody else changes meanwhile.
import { TAKO, get, hasCode, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { keysOf, member } from "../lib/json.js";
import { go } from "../lib/links.js";
import { session } from "../lib/session.js";
import { choice, form, toast } from "./controls.js";
import { card, notice, table } from "./layout.js";
import { diff } from "./values.js";

const PERMISSIONS = ["read", "write", "use"];
const OTHER = "Another Space"; // no Space has a blank in its name

/** @typedef {Omit<Principal, "name">} Rights */

/**
 * @param {string} space
 * @param {string[]} held
 */
function permissionChoices(space, held = []) {
  return h("div", "row", PERMISSIONS.map((permission) => choice({
    type: "checkbox", name: `in ${space}`, value: permission,
    "aria-label": `${permission} in ${space}`, checked: held.includes(permission),
  }, permission)));
}

/**
 * @param {Rights} rights
 * @param {Page<{name: string}>} first the Spaces to offer; any other is typed
 * @param {(wanted: Rights) => Promise<void>} save
 */
function grantsForm({ admin, grants }, first, save) {
  const spaces = [...new Set([...Object.keys(grants), ...first.items.map((space) => space.name)])];
  /** @type {{key: string, cells: Child[]}[]} */
  const rows = spaces.map((space) =>
    ({ key: space, cells: [space, permissionChoices(space, member(grants, space))] }));
  const other = h("input", { "aria-label": OTHER, placeholder: OTHER, spellcheck: "false" });
  if (first.nextCursor) rows.unshift({ key: OTHER, cells: [other, permissionChoices(OTHER)] });
  return form({
    verb: "Save permissions",
    submit(data) {
      const typed = other.value.trim();
      if (data.has(`in ${OTHER}`) !== Boolean(typed)) {
        throw new Error(`${OTHER} needs both a name and a permission.`);
      }
      const granted = [...spaces, OTHER].filter((space) => data.has(`in ${space}`));
      return save({
        admin: data.has("admin"),
        grants: Object.fromEntries(granted.map(
          (space) => [space === OTHER ? typed : space, data.getAll(`in ${space}`).map(String)])),
      });
    },
  }, card("Permissions", null,
    h("div", "pad", choice({ type: "checkbox", name: "admin", checked: admin }, "Admin",
      "May do everything, in every Space.")),
    table(["Space|lead", "May|end"], rows),
    h("footer", "hint", "None implies another. To refer to a Resource from a spec takes ",
      h("b", "", "use"), ".")));
}

/**
 * `theirs`, with each box that the user has changed since `base`.
 * @param {Rights} base
 * @param {Rights} mine
 * @param {Rights} theirs
 * @returns {Rights}
 */
function carriedOver(base, mine, theirs) {
  /** @param {(rights: Rights) => boolean} box */
  const ticked = (box) => box(box(mine) === box(base) ? theirs : mine);
  const grants = keysOf(theirs.grants, mine.grants).map((space) => [space, PERMISSIONS.filter(
    (permission) => ticked((rights) => member(rights.grants, space)?.includes(permission) ?? false),
  )]);
  return { admin: ticked(({ admin }) => admin), grants: Object.fromEntries(grants) };
}

/**
 * @param {Rights} before
 * @param {Rights} after
 */
function theirChanges(before, after) {
  const [was, is] = [before, after].map(({ admin, grants }) => ({
    admin,
    ...Object.fromEntries(
      Object.entries(grants).map(([space, held]) => [`in ${space}`, held.join(", ")])),
  }));
  return [
    h("div", { role: "alert" }, notice("warn", "It changed while you were editing",
      h("p", "", "Nothing was saved. The boxes now show their changes with yours on top: "
        + "check them, and save again."))),
    card("Their changes", null, diff(was, is, new Map())),
  ];
}

/**
 * @param {Principal} principal
 * @param {Page<{name: string}>} spaces the first page of them
 */
export function grantsEditor(principal, spaces) {
  const { name } = principal;
  const path = `${TAKO}/principals/${name}`;
  const element = h("div", { class: "stack", tabindex: -1 });

  /**
   * @param {Principal} base as the Host last gave it
   * @param {Rights} rights
   * @param {Child} [warning]
   */
  function edit(base, rights, warning) {
    fill(element, warning, grantsForm(rights, spaces, (wanted) => save(base, wanted)));
    element.focus({ preventScroll: true });
    if (warning) scrollTo(0, 0);
  }

  /**
   * @param {Principal} base
   * @param {Rights} wanted
   */
  async function save(base, wanted) {
    try {
      const saved = await request("PUT", path, { ...wanted, expected: base });
      toast(`Saved ${name}`);
      if (name === session.me.name) go("#/access");
      else edit(saved, saved);
    } catch (error) {
      if (!hasCode(error, "generation_conflict")) throw error;
      const latest = await get(path);
      edit(latest, carriedOver(base, wanted, latest), theirChanges(base, latest));
    }
  }

  edit(principal, principal);
  return element;
}
