// What the runtime prints. src/apps/sandbox/output.c reads it.

const { debug, error } = console;

export const logError = error;

/**
 * Says whether there is work beyond the Host's requests. It is written before the response that
 * follows it, so the Host never takes a busy process for an idle one.
 * @param {boolean} working
 */
export function reportWork(working) {
  debug(working ? "\x01working" : "\x01resting");
}

addEventListener("unhandledrejection", (event) => {
  logError("Unhandled rejection:", /** @type {PromiseRejectionEvent} */ (event).reason);
});
