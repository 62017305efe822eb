// Parts of a page that follow the Host, by asking again while they are visible.
import { Problem } from "./api.js";
import { h, patch } from "./dom.js";

/** Has every live part ask now. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

document.addEventListener("visibilitychange", refresh);

/**
 * Calls `step` until the signal aborts, never twice at once. A slow Host is asked less often.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<void>} step
 */
export async function repeat(signal, milliseconds, step) {
  let wanted = false;
  let wake = () => {};
  addEventListener("refresh", () => {
    wanted = true;
    wake();
  }, { signal });
  for (let took = 0; ;) {
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, wanted ? 0 : Math.max(milliseconds, took * 5));
    });
    wanted = false;
    if (signal.aborted) return;
    if (document.hidden) continue;
    const began = performance.now();
    const error = await step().catch((thrown) => thrown);
    if (!signal.aborted) report(error);
    took = performance.now() - began;
  }
}

/** @param {unknown} error */
function report(error) {
  const offline = error instanceof Problem && error.uncertain;
  dispatchEvent(new CustomEvent("offline", { detail: offline }));
  if (error && !offline) dispatchEvent(new CustomEvent("refused", { detail: error }));
}

/**
 * An element that holds what `render` last gave. It is ready once the first has arrived.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<Child>} render
 */
export async function live(signal, milliseconds, render) {
  const element = h("div", "stack", await render());
  repeat(signal, milliseconds, async () => patch(element, h("div", "", await render())));
  return element;
}
