// Creating and editing go the same way: fill in, have the Host check it, review, send.
import { Change, hasCode } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { member, objectOf, pathOf, same } from "../lib/json.js";
import { button, form } from "./controls.js";
import { clearFaults, showFault } from "./faults.js";
import { Unreadable, specField } from "./fields.js";
import { card, facts } from "./layout.js";
import { follow } from "./resource.js";
import { secretFields } from "./secrets.js";
import { diff } from "./values.js";

/**
 * @typedef {object} Plan
 * @property {import("./fields.js").Editing} editing
 * @property {Resource | null} resource null for a create
 * @property {Json} spec what the fields start with
 * @property {string} cancel where to go instead
 * @property {Child} [before] more fields
 * @property {(data: FormData) => Json} [envelope] what those add to the request
 * @property {(spec: Json) => Promise<Child>} [conflict] shown if the Resource has moved on
 * @property {ReturnType<typeof secretFields>} [secrets] to carry over from another editor
 */

/**
 * @param {import("./fields.js").Editing} editing
 * @param {Json} spec which may list the names of more
 * @returns {import("./secrets.js").Secret[]}
 */
function secretsOf({ descriptor, exists }, spec) {
  return Object.entries(descriptor.privateInputs ?? {}).flatMap(([key, input]) => {
    const names = input.names ? [pathOf(input.names).reduce(member, spec)].flat() : [key];
    return names.filter((name) => name && typeof name === "string").map((name) => ({
      name,
      required: input.required && !exists,
      hint: exists && input.kept ? "Leave it empty to keep the one that the Host has."
        : "Sent once. The Host never shows it again.",
    }));
  });
}

/**
 * @param {Plan} plan
 * @param {Json} input
 */
function summary({ resource, editing }, { name, offering, spec, privateInputs }) {
  const changes = diff(resource?.spec ?? {}, spec, editing.names);
  return [
    card("Review", null, facts([
      ["Name", resource?.name ?? name],
      ["Space", editing.space],
      offering && ["Offering", offering.id],
      !!resource && ["Generation", `${resource.generation} → ${resource.generation + 1}`],
      privateInputs && ["Secrets sent", Object.keys(privateInputs).join(", ")],
    ])),
    card(resource ? "Changes" : "Spec", null, changes),
  ];
}

/** @param {Plan} plan */
export function editor(plan) {
  const { editing, resource, secrets = secretFields() } = plan;
  const spec = specField(editing, plan.spec);
  const element = h("div", { class: "narrow", tabindex: -1 });
  /** @type {Change | undefined} */
  let change;

  /** @param {Child} step */
  function show(step) {
    fill(element, step);
    element.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  /** @param {unknown} error */
  async function explain(error) {
    if (!plan.conflict || !hasCode(error, "generation_conflict")) throw error;
    show(await plan.conflict(spec.read()));
  }

  /** @param {Change} reviewed */
  function review(reviewed) {
    return form({
      verb: resource ? "Save" : "Create",
      other: button("Back", () => show(fields)),
      submit: () => reviewed.send().then(
        (operation) => follow(operation, editing.space, resource?.name ?? reviewed.input.name),
        explain),
    }, summary(plan, reviewed.input));
  }

  /** @param {FormData} data */
  async function check(data) {
    const input = objectOf(Object.entries(
      { ...plan.envelope?.(data), spec: spec.read(), privateInputs: secrets.read() }));
    // Coming back to the same request keeps its key, in case it was already sent.
    if (!change || !same(change.input, input)) {
      const fresh = new Change(resource ? "update" : "create", resource, input);
      await fresh.preview();
      change = fresh;
    }
    show(review(change));
  }

  const mode = button("Edit as JSON", () => {
    clearFaults(element);
    try {
      fill(mode, spec.toggle() ? "Edit as fields" : "Edit as JSON");
    } catch (error) {
      showFault(element, error);
    }
  }, "small");

  const secretsCard = card("Secrets", null, h("div", "pad", secrets.element));

  /** @param {Json} value of the spec */
  function offerSecrets(value) {
    secrets.offer(secretsOf(editing, value));
    secretsCard.hidden = !secrets.element.firstChild;
  }

  offerSecrets(plan.spec);
  spec.element.oninput = () => {
    try {
      offerSecrets(spec.read());
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
    }
  };

  const fields = form({
    verb: "Review",
    other: button("Cancel", plan.cancel),
    submit(data) {
      clearFaults(element);
      return check(data).catch(explain).catch((error) => showFault(element, error));
    },
  }, plan.before, card("Spec", mode, h("div", "pad", spec.element)), secretsCard);
  fill(element, fields);
  return element;
}
