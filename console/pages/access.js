// A principal's permissions and tokens: one's own, or anyone's for an admin.
import { TAKO, get, getAll, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, inSpace } from "../lib/links.js";
import { live, refresh } from "../lib/live.js";
import { loadSession, session } from "../lib/session.js";
import { ask, button, copyButton, dialog, messageOf, toast } from "../parts/controls.js";
import { grantsEditor } from "../parts/grants.js";
import { icon } from "../parts/icons.js";
import { card, empty, heading, link, table, when } from "../parts/layout.js";

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
function tokens(name, signal) {
  const path = `${TAKO}/principals/${name}/tokens`;
  let issuing = false;

  /** @param {{token: string}} issued */
  const reveal = ({ token }) => dialog(`A new token for ${name}`, (close) => h("div", "stack",
    h("p", "muted", "Copy it now. The Host keeps only its hash, and cannot show it again."),
    h("div", "row tight well", h("code", "", token), copyButton(token, "the token")),
    h("div", "row", button("Done", close, "primary"))));

  async function issue() {
    if (issuing) return;
    issuing = true;
    await request("POST", path, {}).then(reveal, (error) => toast(messageOf(error)));
    issuing = false;
    refresh();
  }

  /** @param {string} id */
  const revoke = (id) => ask("Revoke this token?", {
    verb: "Revoke", look: "danger", submit: () => request("DELETE", `${path}/${id}`).then(refresh),
  }, h("p", "muted", "Whatever uses ", h("code", "", id), " is refused from this moment on."));

  return live(signal, 10_000, async () => {
    const rows = (await getAll(path)).map(({ id, createdAt }) => ({
      key: id,
      cells: [h("code", "", id), when(createdAt), button("Revoke", () => revoke(id), "small")],
    }));
    return card("Tokens", button([icon("plus"), "New token"], issue, "small"),
      rows.length ? table(["Id|lead", "Issued|minor", "|end"], rows)
        : empty("tokens", "No tokens", `${name} needs one to sign in or to call the API.`));
  });
}

/** @param {Visit} visit */
export async function accessPage({ signal }) {
  const me = await get(`${TAKO}/whoami`);
  if (JSON.stringify(me) !== JSON.stringify(session.me)) await loadSession();
  const { name, admin, grants } = session.me;
  const rows = Object.entries(grants).map(([space, permissions]) =>
    ({ key: space, cells: [link(inSpace(space), space), permissions.join(", ")] }));
  let permissions;
  if (admin) permissions = h("p", "pad", "You are an admin, and may do everything in every Space.");
  else if (rows.length) permissions = table(["Space|lead", "You may|end"], rows);
  else permissions = empty("lock", "No Spaces yet", "Ask an admin to grant you one.");
  return [heading({ title: "Your access", about: `Signed in as ${name}` }),
    h("div", "narrow stack", card("Permissions", null, permissions), await tokens(name, signal))];
}

/** @param {Visit} visit */
export async function principalPage({ id, signal }) {
  const path = `${TAKO}/principals/${id}`;
  const [principal, spaces] = await Promise.all([get(path), get(`${TAKO}/spaces`)]);
  const remove = () => ask(`Delete ${id}?`, {
    verb: "Delete",
    look: "danger",
    submit: () => request("DELETE", path).then(() => go("#/principals")),
  }, h("p", "muted", "Its tokens stop working at once. The Resources that it made stay."));
  return h("div", "narrow stack",
    heading({ title: id, about: "Principal", back: ["Principals", "#/principals"] },
      button("Delete", remove)),
    grantsEditor(principal, spaces), await tokens(id, signal));
}
