// Building and updating elements. Text only ever becomes text nodes, and the page's
// Content-Security-Policy forbids every way of turning it into markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes */
/** @typedef {(event: any) => unknown} Handler */

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (typeof child === "number") return child.toLocaleString("en");
    return child || [];
  });
}

/**
 * @param {Element} element
 * @param {...Child} children what it holds from now on
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of flatten(children)) element.append(child);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  // The policy allows styles through the object model only.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  const entries = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(entries)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value === true) setAttribute(element, name, "");
    else if (value !== false && value !== null && value !== undefined) {
      setAttribute(element, name, String(value));
    }
  }
  fill(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} attributes a string is the class
 * @param {...Child} children
 */
export function h(tag, attributes = "", ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes | string} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  old.onclick = fresh.onclick;
  patch(old, fresh);
}

/**
 * Gives `old` the content of `fresh` in place, so that focus, selection and scrolling survive.
 * An element with another `data-key` is replaced, so a focused button never changes its subject.
 * @param {Node} old
 * @param {Node} fresh
 */
export function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  const present = [...old.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((want, i) => {
    const have = present[i];
    const [a, b] = /** @type {HTMLElement[]} */ ([have, want]);
    if (!have) old.appendChild(want);
    else if (a.nodeName !== b.nodeName || a.dataset?.key !== b.dataset?.key) have.replaceWith(want);
    else if (have instanceof Element) patchElement(a, b);
    else if (have.nodeValue !== want.nodeValue) have.nodeValue = want.nodeValue;
  });
}

let ids = 0;

export function newId() {
  return `id-${++ids}`;
}
