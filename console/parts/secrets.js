// Fields for private inputs. Their values stay in the controls until they are sent.
import { fill, h } from "../lib/dom.js";
import { objectOf, pointerOf } from "../lib/json.js";
import { labelled } from "./controls.js";
import { icon } from "./icons.js";

/** @typedef {{name: string, required?: boolean, hint?: string}} Secret */

/**
 * @param {Secret} secret
 * @returns {Field}
 */
function secretField({ name, required, hint }) {
  /** @type {HTMLInputElement | HTMLTextAreaElement} */
  let input = h("input", { type: "password", required, autocomplete: "new-password" });
  // A password field drops line breaks, which a key in PEM needs.
  input.onpaste = (event) => {
    const text = event.clipboardData?.getData("text") ?? "";
    if (!text.trim().includes("\n")) return;
    event.preventDefault();
    const lines = h("textarea", { class: "masked", id: input.id, required, spellcheck: "false" });
    lines.value = text;
    input.replaceWith(lines);
    input = lines;
    lines.focus();
  };
  const element = labelled(name, input, hint,
    [h("span", "tag", icon("lock"), "secret"), !required && h("span", "tag", "optional")]);
  element.dataset.pointer = pointerOf(["privateInputs", name]);
  return { element, read: () => input.value || undefined };
}

/** A set of fields that can change, and keeps what was typed into those that stay. */
export function secretFields() {
  const element = h("div", "stack");
  /** @type {Map<string, Field>} */
  let fields = new Map();
  return {
    element,
    /** @param {Secret[]} secrets */
    offer(secrets) {
      if (String(secrets.map(({ name }) => name)) === String([...fields.keys()])) return;
      fields = new Map(secrets.map(
        (secret) => [secret.name, fields.get(secret.name) ?? secretField(secret)]));
      fill(element, [...fields.values()].map((field) => field.element));
    },
    /** Undefined if all are empty. */
    read() {
      const values = objectOf([...fields].map(([name, field]) => [name, field.read()]));
      return Object.keys(values).length ? values : undefined;
    },
  };
}
