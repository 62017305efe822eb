// What state a Resource or an Operation is in, in a word and in a sentence.
import { h } from "../lib/dom.js";
import { toResource } from "../lib/links.js";
import { sentence } from "../lib/words.js";

/** @type {Record<string, [string, "good" | "bad" | "warn" | "busy"]>} */
export const STATES = {
  idle: ["Idle", "good"],
  pending: ["Pending", "busy"],
  deleting: ["Deleting", "busy"],
  error: ["Error", "bad"],
  drifted: ["Drifted", "warn"],
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  waiting_input: ["Waiting for input", "warn"],
  reconciling: ["Reconciling", "warn"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
};

/** @param {string} state */
export function badge(state) {
  const [label, tone] = STATES[state] ?? [state, ""];
  return h("span", `badge ${tone}`, label);
}

/** @param {Operation | undefined} operation */
export function isStuck(operation) {
  return operation?.status === "reconciling" || operation?.status === "waiting_input";
}

/** @param {Named} resource */
export function isBusy({ phase }) {
  return phase === "pending" || phase === "deleting";
}

/**
 * The phase, or what is more pressing.
 * @param {Summary} summary
 */
export function stateOf({ phase, drifted, operation }) {
  if (operation && isStuck(operation)) return operation.status;
  return drifted ? "drifted" : phase;
}

/**
 * Why an Operation has not succeeded, or "".
 * @param {Operation} operation
 */
export function troubleOf({ status, error, inputRequired }) {
  if (inputRequired) return `It needs these secrets again: ${inputRequired.names.join(", ")}.`;
  if (error) return sentence(error.message);
  return status === "reconciling" ? "The Host is finding out whether it took effect." : "";
}

/**
 * Why a Resource needs attention, or "".
 * @param {Summary} summary
 */
export function attentionOf({ phase, drifted, operation }) {
  if (drifted) return "What the Host last observed no longer matches the spec.";
  if (operation) return troubleOf(operation);
  return phase === "error" ? "Its last Operation failed, and has expired since." : "";
}

/** @param {Named & {formerName?: string}} resource */
export function nameLink(resource) {
  if (resource.name) {
    return h("a", { href: toResource(resource), title: resource.name }, resource.name);
  }
  return h("span", { class: "muted", title: resource.uid },
    resource.formerName ? `${resource.formerName} (deleted)` : "a deleted Resource");
}
