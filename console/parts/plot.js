// Counts over time, as columns with the bad part on top.
import { h } from "../lib/dom.js";
import { clock } from "../lib/words.js";

const compact = new Intl.NumberFormat("en", { notation: "compact" });

/**
 * The least round number that is even and at least `most`.
 * @param {number} most
 */
function ceiling(most) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const rounds = [2, 4, 6, 8, 10].map((step) => step * magnitude);
  return most === magnitude && most > 1 ? most : rounds.find((round) => round >= most) ?? most;
}

/**
 * @param {Bucket[]} buckets in order of time
 * @param {number} top
 * @param {(bucket: Bucket) => string} describe
 */
export function columns(buckets, top, describe) {
  /** @type {(kind: string, count: number) => Child} */
  const part = (kind, count) => count > 0
    && h("i", { class: kind, style: `height: ${100 * count / top}%` });
  return h("div", "columns", buckets.map((bucket) =>
    h("span", { title: `${clock(bucket.time)}  ${describe(bucket)}` },
      part("bad", bucket.bad), part("good", bucket.good))));
}

/** @param {Bucket[]} buckets */
export function peak(buckets) {
  return Math.max(...buckets.map(({ good, bad }) => good + bad));
}

/** @param {Bucket[]} buckets */
export function total(buckets) {
  return buckets.reduce((sum, { good, bad }) => ({ good: sum.good + good, bad: sum.bad + bad }),
    { good: 0, bad: 0 });
}

/**
 * @param {Bucket[]} buckets in order of time, without gaps
 * @param {[string, string]} words for the good and the bad
 */
export function plot(buckets, [goodWord, badWord]) {
  /** @param {{good: number, bad: number}} counts */
  const describe = ({ good, bad }) => `${good} ${goodWord}, ${bad} ${badWord}`;
  const sum = total(buckets);
  const top = ceiling(peak(buckets));
  const ticks = [0, 1, 2].map((third) => buckets[Math.floor(third * buckets.length / 3)]);
  const label = `Since ${clock(buckets[0].time)}: ${describe(sum)}; at most ${peak(buckets)} a bar`;
  return h("figure", "plot",
    h("figcaption", "row",
      h("span", "good", h("b", "", sum.good), ` ${goodWord}`),
      h("span", "bad", h("b", "", sum.bad), ` ${badWord}`)),
    h("div", { class: "axes", role: "img", "aria-label": label },
      h("div", "y", [top, top / 2, 0].map((count) => h("span", "", compact.format(count)))),
      columns(buckets, top, describe),
      h("div", "x", ticks.map(({ time }) => h("span", "", clock(time))), h("span", "", "now"))));
}
