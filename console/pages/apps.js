// A Space's Workers, each with its last hour.
import { TAKO } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { inSpace } from "../lib/links.js";
import { counted } from "../lib/words.js";
import { WORKER, lastHour, loadTraffic } from "../parts/edge.js";
import { empty, heading, link, table } from "../parts/layout.js";
import { pagedList } from "../parts/pager.js";
import { columns, peak, total } from "../parts/plot.js";

/**
 * @param {Summary} worker
 * @param {import("../parts/edge.js").Use[]} traffic
 */
function row({ uid, space, name }, traffic) {
  const buckets = lastHour(traffic, uid);
  const { good, bad } = total(buckets);
  return {
    key: uid,
    cells: [link(inSpace(space, `apps/${uid}`), name), counted(good + bad, "request"),
      counted(bad, "error"), h("div", { class: "spark", "aria-hidden": "true" },
        columns(buckets, peak(buckets), (bucket) => counted(bucket.good + bucket.bad, "request")))],
  };
}

/** @param {Visit} visit */
export async function appsPage({ space, signal }) {
  /** @param {Summary[]} workers */
  async function render(workers) {
    if (!workers.length) {
      return empty("apps", "No apps yet", ["In a folder with a ", h("code", "", "tako.yaml"),
        ", run ", h("code", "", "tako deploy ."), " and it appears here."]);
    }
    const traffic = await loadTraffic(space);
    return table(["Name|lead", "Requests|minor", "Errors|minor", "By the minute|end"],
      workers.map((worker) => row(worker, traffic)));
  }

  return [
    heading({ title: "Apps", about: `The Workers in ${space}, and their last hour` }),
    await pagedList(signal, `${TAKO}/spaces/${space}/resources`, { form: WORKER }, render),
  ];
}
