// What stands between workerd and a Version's code. It shares an isolate with that code, so it is
// no boundary: the Host checks whatever comes from here.
//
// To add a kind of event, add runtime/events/NAME.js. Its default export,
//
//   function (request, { module, env, newContext, host }): Response | Promise<Response>
//
// answers the Host's POST /NAME on ENTRANCE_EVENT. `Scope`, below, describes the second argument.
// A throw is logged, and answered with 500. Those files are evaluated before the Version's code is,
// and each file of runtime/ is evaluated once, so they can share state with bindings.

import { Invocation } from "./context.js";
import * as events from "./events.js";
import { logError } from "./log.js";
import { forHost, withHandshake } from "./upgrade.js";

export { loader } from "./modules.js";

/**
 * @typedef {import("./host.js").Inner} Inner
 * @typedef {import("./context.js").Context} Context
 *
 * @typedef {object} Scope
 * @property {Record<string, any>} module The exports of the Version's main module.
 * @property {Record<string, unknown>} env
 * @property {() => Context} newContext Makes a `ctx`, which lasts until the event has ended.
 * @property {(kind: string) => Inner} host For call() on a row of host_kinds[], without its "@".
 */

/**
 * workerd's own `env`, as src/apps/sandbox/config.c writes it: `values` are the variables and the
 * secrets, the binding `names[N]` is at N, and the Host's services are at "@KIND".
 * @typedef {{values: object, names: string[]} & Record<string, any>} Raw
 */

const { Response } = globalThis;

/** @param {Raw} raw */
function makeEnv(raw) {
  return { ...raw.values, ...Object.fromEntries(raw.names.map((name, i) => [name, raw[i]])) };
}

/**
 * Runs a handler, and makes a 500 of whatever is not a Response.
 * @param {Context} native
 * @param {(invocation: Invocation) => unknown} handle
 */
async function answer(native, handle) {
  const invocation = new Invocation(native);
  try {
    const response = await invocation.run(handle);
    if (response instanceof Response) return forHost(response);
    logError("The handler's result is not a Response:", response);
  } catch (error) {
    logError("Uncaught", error);
  } finally {
    invocation.release();
  }
  return new Response("Internal Server Error\n", { status: 500 });
}

/**
 * The two entrypoints that workerd serves.
 * @param {Record<string, any>} module
 * @returns {Record<string, {fetch(request: Request, raw: Raw, native: Context): unknown}>}
 */
export function entrances(module) {
  /** @type {Record<string, unknown>} */
  let env;

  return {
    fetch: {
      fetch: (asked, raw, native) => withHandshake(asked, (request) =>
        answer(native, (invocation) =>
          module.default.fetch(request, (env ??= makeEnv(raw)), invocation.newContext()))),
    },
    event: {
      fetch: (request, raw, native) => answer(native, (invocation) => {
        const name = request.url.split(/[/?]/, 4)[3];
        return /** @type {Record<string, Function>} */ (events)[name](request, {
          module,
          env: (env ??= makeEnv(raw)),
          newContext: () => invocation.newContext(),
          host: (/** @type {string} */ kind) => ({ service: raw[`@${kind}`], uid: "" }),
        });
      }),
    },
  };
}
