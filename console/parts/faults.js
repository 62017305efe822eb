// Putting a refusal beside the field that it is about.
import { Problem } from "../lib/api.js";
import { h, newId } from "../lib/dom.js";
import { sentence } from "../lib/words.js";
import { Unreadable } from "./fields.js";

/**
 * An element's JSON Pointer in the request: its own `data-pointer`, after those around it.
 * @param {Element | null | undefined} element
 * @returns {string}
 */
function pointerAt(element) {
  const part = element?.closest("[data-pointer]");
  return part ? pointerAt(part.parentElement) + part.getAttribute("data-pointer") : "";
}

/**
 * The innermost field that the Host's message starts by naming, and the message for it.
 * @param {Element} root
 * @param {string} message
 */
function locate(root, message) {
  const field = [...root.querySelectorAll(".field[data-pointer]")].findLast((element) => {
    const pointer = pointerAt(element);
    return message.startsWith(pointer) && " :/".includes(message[pointer.length]);
  });
  const rest = message.slice(pointerAt(field).length).replace(/^(\/resourceUid|:)? /, "");
  return field && { field, text: rest[0].toUpperCase() + rest.slice(1) };
}

/** @param {Element} root */
export function clearFaults(root) {
  for (const fault of root.querySelectorAll(".fault")) fault.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-errormessage");
  }
}

/**
 * Shows the error beside its field, and moves the focus there. Throws it again if it has none.
 * @param {Element} root
 * @param {unknown} error
 */
export function showFault(root, error) {
  const place = error instanceof Unreadable
    ? { field: error.control.closest(".field"), text: error.message }
    : error instanceof Problem && locate(root, error.message);
  if (!place || !place.field) throw error;
  const fault = h("p", { class: "fault", id: newId(), role: "alert" }, sentence(place.text));
  /** @type {HTMLElement | null} */
  const input = place.field.querySelector("input, select, textarea, button");
  place.field.append(fault);
  input?.setAttribute("aria-invalid", "true");
  input?.setAttribute("aria-errormessage", fault.id);
  input?.focus();
  fault.scrollIntoView({ block: "nearest" });
}
