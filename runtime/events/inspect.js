// Describes the main module's exports. It reads only descriptors, so none of their code runs.

import util from "node-internal:util";
import { isPlainObject } from "../host.js";

const HANDLERS = ["fetch", "scheduled", "queue"];
const ACTOR_METHODS = ["fetch", "alarm", "socketMessage", "socketClose", "socketError"];

/**
 * @param {unknown} value
 * @returns {value is object}
 */
function isInspectable(value) {
  return Object(value) === value && !util.isProxy(value);
}

/** @param {PropertyDescriptor | undefined} descriptor */
function isMethod(descriptor) {
  return typeof descriptor?.value === "function";
}

/**
 * The prototype of what `new value()` would make, if that is allowed.
 * @param {any} value
 */
function prototypeOfClass(value) {
  const own = isInspectable(value) && Object.getOwnPropertyDescriptor(value, "prototype");
  if (!own || !own.value) return undefined;
  try {
    Reflect.construct(Object, [], /** @type {Function} */ (value));
    return own.value;
  } catch {
    return undefined;
  }
}

/**
 * @param {unknown} prototype
 * @param {string} name
 */
function findMember(prototype, name) {
  for (; isInspectable(prototype); prototype = Object.getPrototypeOf(prototype)) {
    const descriptor = Object.getOwnPropertyDescriptor(prototype, name);
    if (descriptor && prototype !== Object.prototype) return descriptor;
  }
  return undefined;
}

/** @param {unknown} prototype */
function isActor(prototype) {
  const start = findMember(prototype, "start");
  return ACTOR_METHODS.every((name) => isMethod(findMember(prototype, name))) &&
    (!start || isMethod(start));
}

/** @param {unknown} prototype */
function isWorkflow(prototype) {
  return isMethod(findMember(prototype, "run"));
}

/**
 * Which of those methods each exported class has, to explain why one is of neither kind.
 * @param {Record<string, unknown>} module
 */
function methodsOfClasses(module) {
  return Object.fromEntries(Object.keys(module).flatMap((name) => {
    const prototype = name !== "default" && prototypeOfClass(module[name]);
    const has = (/** @type {string} */ method) => isMethod(findMember(prototype, method));
    return prototype ? [[name, [...ACTOR_METHODS, "run"].filter(has)]] : [];
  }));
}

/**
 * @param {Request} _request
 * @param {import("../main.js").Scope} scope
 */
export default function (_request, { module }) {
  const exported = module.default;
  const classes = (/** @type {(prototype: unknown) => boolean} */ fits) =>
    Object.keys(module)
      .filter((name) => name !== "default" && fits(prototypeOfClass(module[name])));

  return Response.json({
    hasDefault: "default" in module,
    handlers: isInspectable(exported) && isPlainObject(exported)
      ? HANDLERS.filter((name) => isMethod(Object.getOwnPropertyDescriptor(exported, name)))
      : null,
    classes: { actors: classes(isActor), workflows: classes(isWorkflow) },
    methods: methodsOfClasses(module),
  });
}
