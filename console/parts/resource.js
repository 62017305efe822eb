// What the pages about one Resource share.
import { Problem, TAKO, V2, get } from "../lib/api.js";
import { go, inSpace, toResource } from "../lib/links.js";
import { may, session } from "../lib/session.js";
import { toast } from "./controls.js";
import { known } from "./values.js";

/** @param {string} uid */
export async function loadResource(uid) {
  /** @type {[Resource, Graph]} */
  const [resource, graph] = await Promise.all(
    [get(`${V2}/resources/${uid}`), get(`${TAKO}/resources/${uid}/graph`)]);
  return { resource, graph, summary: graph.nodes[0], names: known(graph.nodes) };
}

/** @param {string} space */
export function requireWrite(space) {
  if (!may("write", space)) throw new Problem(403, "forbidden", `You may not write in ${space}`);
}

/** @param {string} form */
export function descriptorOf(form) {
  const descriptor = session.forms.get(form);
  if (!descriptor) throw new Problem(404, "not_found", `This Host does not serve ${form} now`);
  return descriptor;
}

/**
 * Goes to where an accepted change can be followed.
 * @param {Operation} operation
 * @param {string} space
 * @param {string} name
 */
export function follow({ action, status, resourceUid }, space, name) {
  const done = status === "succeeded";
  const past = { create: "Created", update: "Saved", delete: "Deleted" }[action];
  if (done) toast(`${past} ${name}`);
  else toast(`The ${action} of ${name} ${status === "failed" ? "failed" : "is under way"}`);
  if (!may("read", space)) go(inSpace(space));
  else if (done && action === "delete") go(inSpace(space, "resources"));
  else go(toResource({ space, uid: resourceUid }));
}
