// Controls for a spec, from its Form's descriptor. They give back untouched what they were given,
// and whatever the schema leaves open, or the value does not fit, is edited as JSON.
import { fill, h } from "../lib/dom.js";
import {
  isObject, isReference, keysOf, member, objectOf, parseExactly, pathOf, pointerOf, same,
} from "../lib/json.js";
import { button, iconButton, labelled, select } from "./controls.js";
import { icon } from "./icons.js";
import { picker } from "./picker.js";

const MOST_ROWS = 256;

/**
 * @typedef {object} Editing
 * @property {Descriptor} descriptor
 * @property {string} space
 * @property {import("./values.js").Known} names
 * @property {boolean} exists whether its immutable fields are already fixed
 *
 * @typedef {object} Slot
 * @property {string} label
 * @property {Json} schema
 * @property {Json} value
 * @property {string[]} path with "*" for an element of an array
 * @property {boolean} required
 */

/** Text that cannot be read as a value. */
export class Unreadable extends Error {
  /**
   * @param {Element} control
   * @param {string} message
   */
  constructor(control, message) {
    super(message);
    this.control = control;
  }
}

/**
 * A schema, with what it refers to in its own document folded in.
 * @param {Json} schema
 * @param {Json} root
 * @returns {Json}
 */
function resolve(schema, root, depth = 0) {
  if (!isObject(schema)) return {};
  const { $ref, ...own } = schema;
  if (!$ref?.startsWith("#/") || depth > 16) return own;
  const target = pathOf(decodeURIComponent($ref.slice(1))).reduce(member, root);
  return { ...resolve(target, root, depth + 1), ...own };
}

/**
 * @param {Json} value
 * @param {string} [placeholder]
 * @returns {Field}
 */
function jsonField(value, placeholder = "A JSON value, such as \"text\" or {\"a\": 1}") {
  const input = h("textarea", { class: "code", rows: 1, spellcheck: "false", placeholder },
    JSON.stringify(value, null, 2));
  return {
    element: input,
    read() {
      try {
        return input.value.trim() ? parseExactly(input.value) : undefined;
      } catch (error) {
        throw new Unreadable(input, `Not valid JSON: ${/** @type {Error} */ (error).message}`);
      }
    },
  };
}

/** @param {Slot} slot */
function placeholderOf({ schema }) {
  const fallback = schema.default;
  if (fallback === undefined || fallback === "") return undefined;
  return typeof fallback === "string" ? fallback : JSON.stringify(fallback);
}

/**
 * @param {Slot} slot
 * @returns {Field}
 */
function textField(slot) {
  const { schema, value, required } = slot;
  const isLong = /[\r\n]/.test(value) || !(schema.maxLength <= 256 || schema.pattern);
  const attributes = { spellcheck: "false", autocapitalize: "off", autocomplete: "off",
    placeholder: placeholderOf(slot) };
  const input = isLong ? h("textarea", { ...attributes, rows: 1 }) : h("input", attributes);
  input.value = value ?? "";
  // The control turns CRLF into LF.
  const untouched = input.value;
  return {
    element: input,
    read() {
      if (value !== undefined && input.value === untouched) return value;
      if (!input.value && !required) return undefined;
      return value?.includes("\r\n") ? input.value.replaceAll("\n", "\r\n") : input.value;
    },
  };
}

/** @param {Slot} slot */
function rangeOf({ schema: { minimum, maximum } }) {
  if (maximum === undefined) return minimum === undefined ? undefined : `at least ${minimum}`;
  return minimum === undefined ? `at most ${maximum}` : `${minimum} to ${maximum}`;
}

/**
 * @param {Slot} slot
 * @returns {Field}
 */
function numberField(slot) {
  const placeholder = placeholderOf(slot) ?? rangeOf(slot);
  const input = h("input", { class: "short", value: slot.value, autocomplete: "off", placeholder });
  return {
    element: input,
    read() {
      const text = input.value.trim();
      try {
        return text ? parseExactly(text) : undefined;
      } catch {
        throw new Unreadable(input, "Must be a number of up to 15 digits, such as 42 or -0.5");
      }
    },
  };
}

/**
 * @param {Slot} slot
 * @param {Json[]} values
 * @returns {Field}
 */
function choiceField(slot, values) {
  const fallback = placeholderOf(slot);
  const unset = slot.required ? "Choose" : fallback ? `Default (${fallback})` : "Not set";
  /** @type {[string, string][]} */
  const options = values.map(
    (value, i) => [String(i), typeof value === "string" ? value : JSON.stringify(value)]);
  const chosen = values.findIndex((value) => same(value, slot.value));
  const input = select([["-1", unset], ...options], String(chosen), { class: "short" });
  return { element: input, read: () => values[Number(input.value)] };
}

/**
 * @param {Editing} editing
 * @param {Slot} slot
 * @returns {Field}
 */
function members(editing, { schema, value, path }) {
  const keys = keysOf(schema.properties, value);
  const fields = keys.map((key) => {
    const inner = field(editing, {
      label: key, schema: member(schema.properties, key), value: member(value, key),
      path: [...path, key], required: Boolean(schema.required?.includes(key)),
    });
    inner.element.dataset.pointer = pointerOf([key]);
    return inner;
  });
  return {
    element: h("div", "stack", fields.map(({ element }) => element)),
    read: () => objectOf(keys.map((key, i) => [key, fields[i].read()])),
  };
}

/**
 * Fields that can be added and removed: an array's elements, or the one of an optional object.
 * @param {string} label
 * @param {Json[]} values
 * @param {number} most
 * @param {(value: Json) => Field} make
 */
function repeated(label, values, most, make) {
  const rows = h("div", "stack");
  /** @type {Field[]} */
  let fields = [];
  const add = button([icon("plus"), "Add"], () => {
    const inner = append(undefined);
    /** @type {HTMLElement | null} */ (inner.querySelector("input, select, textarea"))?.focus();
  }, "small");
  add.ariaLabel = `Add to ${label}`;

  /** @param {Json} value */
  function append(value) {
    const inner = make(value);
    const row = h("div", "element", inner.element);
    row.append(iconButton("cross", `Remove from ${label}`, () => {
      fields = fields.filter((other) => other !== inner);
      row.remove();
      add.hidden = false;
      add.focus();
      rows.dispatchEvent(new Event("input", { bubbles: true }));
    }));
    fields.push(inner);
    rows.append(row);
    add.hidden = fields.length >= most;
    return row;
  }

  values.forEach(append);
  return { rows, add, fields: () => fields };
}

/**
 * @param {Editing} editing
 * @param {Slot} slot
 * @returns {Field & {add?: HTMLElement}}
 */
function objectField(editing, slot) {
  if (slot.required) return members(editing, slot);
  const { rows, add, fields } = repeated(slot.label, slot.value ? [slot.value] : [], 1,
    (value) => members(editing, { ...slot, value }));
  return { element: rows, add, read: () => fields()[0]?.read() };
}

/**
 * @param {Editing} editing
 * @param {Slot} slot
 * @returns {Field & {add: HTMLElement}}
 */
function arrayField(editing, { label, schema, value, path, required }) {
  const first = required && schema.minItems > 0 ? [undefined] : [];
  const { rows, add, fields } = repeated(label, value ?? first, schema.maxItems ?? Infinity,
    (inner) => field(editing, {
      label: `An element of ${label}`, schema: schema.items, value: inner, path: [...path, "*"],
      required: true,
    }));
  return {
    element: rows,
    add,
    read() {
      const values = fields().map((inner, i) => {
        // Only now is it known which element the Host's messages will mean.
        inner.element.dataset.pointer = `/${i}`;
        const read = inner.read();
        if (read === undefined) throw new Unreadable(inner.element, "Fill this in, or remove it");
        return read;
      });
      return values.length || required || value?.length === 0 ? values : undefined;
    },
  };
}

/** @param {Slot} slot */
function fitsObject({ schema, value }) {
  const isClosed = schema.additionalProperties === false;
  return (isClosed || schema.properties) && (value === undefined || isObject(value));
}

/**
 * The control for one value, unless it takes several.
 * @param {Editing} editing
 * @param {Slot} slot
 */
function single({ descriptor, space, names }, slot) {
  const { schema, value } = slot;
  const absent = value === undefined;
  const form = descriptor.references?.find(({ path }) => path === pointerOf(slot.path))?.form;
  const values = "const" in schema ? [schema.const]
    : schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  const isNumeric = schema.type === "integer" || schema.type === "number";

  if (form && (absent || isReference(value))) {
    return picker({ space, form, names, uid: value?.resourceUid });
  }
  if (values && (absent || values.some((/** @type {Json} */ one) => same(one, value)))) {
    return choiceField(slot, values);
  }
  if (schema.type === "string" && (absent || typeof value === "string")) return textField(slot);
  if (isNumeric && (absent || typeof value === "number")) return numberField(slot);
  const fitsList = schema.items && (absent || (Array.isArray(value) && value.length <= MOST_ROWS));
  if (fitsObject(slot) || fitsList) return null;
  return jsonField(value, schema.type === "object" ? "{\"name\": \"value\"}" : undefined);
}

/**
 * @param {Editing} editing
 * @param {Slot} given
 * @returns {Field}
 */
function field(editing, given) {
  const slot = { ...given, schema: resolve(given.schema, editing.descriptor.schema) };
  const { label, schema, path, required } = slot;
  const isFixed = Boolean(editing.descriptor.immutable?.includes(pointerOf(path)));
  const isLocked = isFixed && editing.exists;
  const tags = [
    !required && h("span", "tag", "optional"),
    isFixed && h("span", "tag", "immutable"),
  ];
  const control = single(editing, slot);
  if (control) {
    const element = labelled(label, control.element, schema.description, tags);
    element.querySelector("input, select, textarea")?.toggleAttribute("disabled", isLocked);
    return { element, read: control.read };
  }
  const group = fitsObject(slot) ? objectField(editing, slot) : arrayField(editing, slot);
  const element = h("fieldset", { class: "field", disabled: isLocked },
    h("legend", "", h("span", "row", h("span", "label", label), tags)), group.add,
    schema.description && h("p", "hint", schema.description), group.element);
  return { element, read: group.read };
}

/**
 * A whole spec, as fields or as JSON.
 * @param {Editing} editing
 * @param {Json} spec
 * @returns {Field & {toggle: () => boolean}} `toggle` returns whether it is JSON from now on
 */
export function specField(editing, spec) {
  const schema = resolve(editing.descriptor.schema, editing.descriptor.schema);
  const element = h("div", { "data-pointer": "/spec" });
  let isJson = false;

  /** @param {Json} value */
  function show(value) {
    const slot = { label: "spec", schema, value, path: [], required: true };
    isJson ||= !fitsObject(slot);
    const inner = isJson ? jsonField(value ?? {}) : members(editing, slot);
    fill(element, isJson ? labelled("spec", inner.element) : inner.element,
      !isJson && !inner.element.firstChild && h("p", "muted", "This Form has nothing to set."));
    return inner;
  }

  let current = show(spec);
  return {
    element,
    read: () => current.read() ?? {},
    toggle() {
      const value = current.read();
      isJson = !isJson;
      current = show(value);
      return isJson;
    },
  };
}
