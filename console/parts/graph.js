// References, drawn from left to right: each arrow goes from a Resource to one that it uses.
import { h, svg } from "../lib/dom.js";
import { toResource } from "../lib/links.js";
import { kindOf } from "../lib/session.js";
import { STATES, stateOf } from "./status.js";

const WIDTH = 188, HEIGHT = 52, ACROSS = WIDTH + 56, DOWN = HEIGHT + 14;
/** How much of its width a drawing keeps where room is short. */
const SQUEEZE = 0.7;

/**
 * Each node's column, counted from the first node's by the longest chain between the two.
 * @param {Graph} graph
 */
function columnsOf({ nodes, edges }) {
  const column = new Map([[nodes[0].uid, 0]]);
  // References have no cycles, so no chain is longer than there are nodes.
  for (let pass = 0; pass < nodes.length; pass++) {
    for (const { from, to } of edges) {
      const [left, right] = [column.get(from), column.get(to)];
      if (right !== undefined && right <= 0) column.set(from, Math.min(left ?? 0, right - 1));
      if (left !== undefined && left >= 0) column.set(to, Math.max(right ?? 0, left + 1));
    }
  }
  return column;
}

/** @typedef {{x: number, y: number}} Point */

/**
 * Places the columns from the middle outwards, each node level with its placed neighbours.
 * @param {Graph} graph
 */
function layOut(graph) {
  const column = columnsOf(graph);
  const numbers = [...new Set(column.values())].sort((a, b) => Math.abs(a) - Math.abs(b));
  const groups = numbers.map((n) => [...column.keys()].filter((uid) => column.get(uid) === n));
  const tallest = Math.max(...groups.map((group) => group.length));
  /** @type {Record<string, Point>} */
  const places = {};
  /** @param {string} uid */
  const level = (uid) => {
    const near = graph.edges.flatMap(
      ({ from, to }) => (from === uid && places[to]) || (to === uid && places[from]) || []);
    return near.reduce((sum, { y }) => sum + y, 0) / (near.length || 1);
  };
  groups.forEach((group, i) => group.sort((a, b) => level(a) - level(b)).forEach((uid, row) => {
    places[uid] = {
      x: (numbers[i] - Math.min(...numbers)) * ACROSS,
      y: (row + (tallest - group.length) / 2) * DOWN,
    };
  }));
  const [width, height] = [(numbers.length - 1) * ACROSS + WIDTH, (tallest - 1) * DOWN + HEIGHT];
  return { places, width, height };
}

/**
 * A curve that ends in an arrowhead. One that skips a column runs in the gap below its node.
 * @param {Point} from
 * @param {Point} to
 */
function arrow(from, to) {
  const gap = ACROSS - WIDTH;
  const [x, y, endX, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  /** @type {(x1: number, y1: number, x2: number, y2: number) => string} */
  const curve = (x1, y1, x2, y2) => `C${x1 + gap / 2} ${y1} ${x2 - gap / 2} ${y2} ${x2} ${y2}`;
  const lane = y + DOWN / 2;
  const line = to.x - from.x > ACROSS
    ? `${curve(x, y, x + gap, lane)}H${to.x - gap}${curve(to.x - gap, lane, endX, endY)}`
    : curve(x, y, endX, endY);
  return `M${x} ${y}${line}m-5-4 5 4-5 4`;
}

/**
 * The Resources that refer to the graph's subject, and so block its deletion.
 * @param {Graph} graph
 */
export function blockersOf({ nodes, edges }) {
  return new Set(edges.filter(({ to }) => to === nodes[0].uid).map(({ from }) => from));
}

/** @param {Graph} graph */
export function drawGraph(graph) {
  const { places, width, height } = layOut(graph);
  const [subject] = graph.nodes;
  const blockers = blockersOf(graph);
  const arrows = graph.edges.map(({ from, to }) => svg("path", {
    class: to === subject.uid && "blocks", d: arrow(places[from], places[to]),
  }));
  const boxes = graph.nodes.toSorted((a, b) => places[a.uid].x - places[b.uid].x).map((node) => {
    const { x, y } = places[node.uid];
    const [state, tone] = STATES[stateOf(node)];
    const blocks = blockers.has(node.uid);
    return h("a", {
      class: `node ${tone}`, href: toResource(node), "data-key": node.uid,
      title: `${node.name}: ${state}${blocks ? ", blocks deletion" : ""}`,
      "aria-current": node === subject && "true",
      style: `left: ${100 * x / width}%; width: ${100 * WIDTH / width}%; top: ${y}px;`
        + `height: ${HEIGHT}px`,
    }, h("strong", "", node.name), h("span", "muted", kindOf(node.form)));
  });
  const drawing = svg("svg", {
    height, viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true",
  }, arrows);
  const style = `max-width: ${width}px; min-width: ${width * SQUEEZE}px`;
  const frame = h("div", "graph", h("div", { style }, drawing, boxes));
  // If it must scroll, it starts with the subject in the middle.
  new ResizeObserver(() => {
    const middle = (places[subject.uid].x + WIDTH / 2) / width;
    frame.scrollLeft = middle * frame.scrollWidth - frame.clientWidth / 2;
  }).observe(frame);
  return [frame, (blockers.size > 0 || !graph.complete) && h("footer", "row muted",
    blockers.size > 0 && h("span", "legend", "Refers to it, and so blocks deleting it"),
    !graph.complete && h("span", "", "There are more than fit here."))];
}
