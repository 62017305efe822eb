// Operations: a Resource's timeline, a Space's activity, and getting a stuck one moving.
import { TAKO, V2, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { kindOf, may, session } from "../lib/session.js";
import { duration } from "../lib/words.js";
import { ask, button, choice, toast } from "./controls.js";
import { table, when } from "./layout.js";
import { secretFields } from "./secrets.js";
import { STATES, badge, isStuck, nameLink, troubleOf } from "./status.js";

const ACTIONS = { create: "Create", update: "Update", delete: "Delete" };

/** @type {Record<string, string>} */
const EFFECTS = { none: "It changed nothing.", partial: "Part of it took effect." };

const VERDICTS = [
  { label: "It took effect", hint: "Record it as succeeded.", body: { outcome: "succeeded" } },
  { label: "It changed nothing", hint: "Record it as failed.",
    body: { outcome: "failed", effect: "none" } },
  { label: "Part of it took effect", hint: "Record it as failed. An update or a delete cleans up.",
    body: { outcome: "failed", effect: "partial" } },
  { label: "It is safe to send again", hint: "The Host repeats the call.",
    body: { outcome: "retry" } },
];

/**
 * @param {Operation} operation
 * @param {string | null} name of its Resource
 */
function settle(operation, name) {
  const waiting = operation.status === "waiting_input";
  const verdicts = VERDICTS.filter(({ body }) => !waiting || body.outcome === "failed");
  ask(`Settle the ${operation.action} of ${name}`, {
    verb: "Settle",
    async submit(data) {
      const { body } = verdicts[Number(data.get("verdict"))];
      await request("POST", `${TAKO}/operations/${operation.id}/resolve`, body);
      toast("Settled");
      refresh();
    },
  },
  h("p", "muted", waiting
    ? "It is waiting for secrets. If nobody can supply them, it can only be given up."
    : "The Host cannot tell what happened, and will take your word. Look at the target first."),
  h("fieldset", "choices", h("legend", "", "What became of it?"),
    verdicts.map(({ label, hint }, value) =>
      choice({ type: "radio", name: "verdict", value, required: true }, label, hint))));
}

/** @param {Operation} operation */
function replenish({ id, inputRequired }) {
  const secrets = secretFields();
  secrets.offer((inputRequired?.names ?? []).map((name) => ({ name, required: true })));
  ask("Supply the secrets again", {
    verb: "Resume",
    async submit() {
      await request("PUT", `${V2}/operations/${id}/private-inputs`,
        { privateInputs: secrets.read() });
      refresh();
    },
  }, h("p", "muted", "They must be the values that you first sent."), secrets.element);
}

/**
 * The buttons with which this user can move a stuck Operation.
 * @param {Summary} summary
 */
export function remedies({ operation, name }) {
  if (!operation || !isStuck(operation)) return null;
  const isOwn = operation.principal === session.me.name && may("write", operation.space);
  return [
    operation.inputRequired && isOwn
      && button("Supply secrets", () => replenish(operation), "small"),
    session.me.admin && button("Settle", () => settle(operation, name), "small"),
  ];
}

/** @param {Operation} operation */
function event(operation) {
  const { status, createdAt, updatedAt, error, resolvedBy } = operation;
  const took = Date.parse(updatedAt) - Date.parse(createdAt);
  const finished = status === "succeeded" || status === "failed";
  const trouble = troubleOf(operation);
  return h("li", { class: STATES[status]?.[1], "data-key": operation.id },
    h("div", "row spread",
      h("span", "", h("strong", "", ACTIONS[operation.action]), " by ", operation.principal),
      badge(status)),
    h("p", "hint", `Generation ${operation.generation} · `, when(createdAt),
      finished && took > 0 && ` · took ${duration(took)}`,
      resolvedBy && ` · settled by ${resolvedBy}`),
    trouble && h("p", "trouble", trouble, " ", status === "failed" && EFFECTS[operation.effect],
      " ", error && h("code", "muted", error.code)));
}

/** @param {Operation[]} operations newest first */
export function timeline(operations) {
  return h("ol", "timeline", operations.map(event));
}

/** @param {Required<Summary>[]} items of a Space's activity */
export function activityTable(items) {
  return table(["Resource|lead", "Action|minor", "Asked by|wide", "When|minor", "Status|end"],
    items.map(({ operation, ...resource }) => ({
      key: operation.id,
      cells: [
        [nameLink(resource), " ", h("span", "hint wide", kindOf(resource.form))],
        ACTIONS[operation.action], operation.principal, when(operation.createdAt),
        badge(operation.status),
      ],
    })));
}
