// A Worker's log, as it is written.
import { TAKO, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { repeat } from "../lib/live.js";
import { clock } from "../lib/words.js";
import { button } from "./controls.js";
import { card } from "./layout.js";

const KEPT_LINES = 1000;

/** @typedef {{time: string, level: string, version: string, message: string}} Line */

/**
 * @param {string} worker its UID
 * @param {import("./values.js").Known} names
 * @param {AbortSignal} signal
 */
export async function logs(worker, names, signal) {
  const lines = h("div", { class: "log", role: "log", tabindex: 0, "aria-label": "Log lines" });
  let after = 0;
  let paused = false;

  /** @param {Line} line */
  const show = ({ time, level, version, message }) => h("p", { "data-level": level },
    h("time", { datetime: time }, clock(time, 8)), h("span", "severity", level),
    h("span", "message", message), h("small", "wide", names.get(version)?.name));

  async function poll() {
    if (paused) return;
    const { items, next } = await get(`${TAKO}/resources/${worker}/logs`, { after });
    // It follows the end only for someone who has not scrolled away.
    const follows = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8;
    after = next;
    lines.append(...items.slice(-KEPT_LINES).map(show));
    while (lines.children.length > KEPT_LINES) lines.children[0].remove();
    if (follows) requestAnimationFrame(() => lines.scrollTo(0, lines.scrollHeight));
  }

  const pause = button("Pause", () => {
    paused = !paused;
    fill(pause, paused ? "Resume" : "Pause");
  }, "small");
  await poll();
  repeat(signal, 1000, poll);
  return card("Live log", pause, lines,
    h("p", "pad muted unless-lines", "What the app writes to its console appears here."));
}
