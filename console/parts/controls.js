// Buttons, forms, dialogs and the messages that they leave.
import { Problem } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { sentence } from "../lib/words.js";
import { icon } from "./icons.js";
import { notice } from "./layout.js";

/** @typedef {"" | "primary" | "danger" | "small" | "quiet"} Look */

/**
 * @param {Child} label
 * @param {string | (() => unknown)} action an address makes it a link
 * @param {Look} look
 */
export function button(label, action, look = "") {
  const kind = `button ${look}`;
  return typeof action === "string"
    ? h("a", { class: kind, href: action }, label)
    : h("button", { class: kind, type: "button", onclick: () => void action() }, label);
}

/**
 * @param {import("./icons.js").Icon} picture
 * @param {string} label
 * @param {() => unknown} action
 */
export function iconButton(picture, label, action) {
  const element = button(icon(picture), action, "quiet");
  element.title = element.ariaLabel = label;
  return element;
}

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
export function toast(text) {
  const element = h("p", "", text);
  fill(toasts, element);
  setTimeout(() => element.remove(), 4000);
}

/**
 * @param {string} text
 * @param {string} what
 */
export function copyButton(text, what) {
  return iconButton("copy", `Copy ${what}`, () => navigator.clipboard.writeText(text).then(
    () => toast(`Copied ${what}`), () => toast("The browser did not allow copying")));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 * @param {Child} [tags] beside the label
 */
export function labelled(label, control, hint, tags) {
  const input = control.querySelector("input, select, textarea") ?? control;
  const id = newId();
  input.id = id;
  if (hint) input.setAttribute("aria-describedby", `${id}-hint`);
  return h("div", "field", h("div", "row", h("label", { for: id }, label), tags), control,
    hint && h("p", { class: "hint", id: `${id}-hint` }, hint));
}

/**
 * @param {[string, string][]} options each a value and its label
 * @param {string} chosen
 * @param {import("../lib/dom.js").Attributes} attributes
 */
export function select(options, chosen, attributes = {}) {
  return h("select", attributes, options.map(
    ([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/**
 * A radio button or a checkbox, with its words.
 * @param {import("../lib/dom.js").Attributes} attributes
 * @param {string} label
 * @param {Child} [hint]
 */
export function choice(attributes, label, hint) {
  return h("label", "choice", h("input", attributes),
    h("span", "", label, hint && h("span", "hint", hint)));
}

/** @param {string} [value] */
export function nameInput(value) {
  return h("input", {
    name: "name", value, required: true, maxlength: 128, autocomplete: "off", autocapitalize: "off",
    spellcheck: "false", pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*", title: NAME_RULE,
  });
}

export const NAME_RULE = "Letters, digits, dots, dashes and underscores, "
  + "starting with a letter or a digit.";

/** @param {unknown} error */
export function messageOf(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

/**
 * A form that runs `submit` once at a time, and shows what it throws.
 * @param {{verb: string, look?: Look, other?: Child, submit: (data: FormData) => unknown}} plan
 * @param {...Child} content
 */
export function form({ verb, look = "primary", other, submit }, ...content) {
  const failure = h("div", { role: "alert" });
  const send = h("button", `button ${look}`, verb);
  // The second half of a double click may land on the button of the next step.
  send.onclick = (event) => event.detail < 2;
  const element = h("form", "stack", content, failure, h("div", "row", send, other));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (send.ariaDisabled) return;
    send.ariaDisabled = "true";
    fill(failure);
    try {
      await submit(new FormData(element));
    } catch (error) {
      const uncertain = error instanceof Problem && error.uncertain;
      fill(failure, notice("bad", uncertain ? "No clear answer" : "That did not work",
        h("p", "", messageOf(error), uncertain && " Try again.")));
    }
    send.ariaDisabled = null;
  };
  return element;
}

/**
 * @param {string} title
 * @param {(close: () => void) => Child} content
 */
export function dialog(title, content) {
  const id = newId();
  const element = h("dialog", { "aria-labelledby": id });
  element.onclose = () => element.remove();
  fill(element, h("h2", { id }, title), content(() => element.close()));
  document.body.append(element);
  element.showModal();
}

/**
 * A form in a dialog, which closes once `submit` has succeeded.
 * @param {string} title
 * @param {{verb: string, look?: Look, submit: (data: FormData) => unknown}} plan
 * @param {...Child} content
 */
export function ask(title, plan, ...content) {
  dialog(title, (close) => form({
    ...plan,
    other: button("Cancel", close),
    async submit(data) {
      await plan.submit(data);
      close();
    },
  }, content));
}
