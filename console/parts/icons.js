import { svg } from "../lib/dom.js";

const PATHS = {
  overview: "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z",
  resources: "M10 2.5 17 6v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8",
  apps: "M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15M2.5 10h15"
    + "M10 2.5c-4 4-4 11 0 15 4-4 4-11 0-15",
  operations: "M2 10h4l2.5-6 3 12L14 10h4",
  spaces: "M10 3l7.5 4L10 11 2.5 7zM2.5 12l7.5 4 7.5-4",
  principals: "M10 3a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 10 3M3.5 17c1-6 12-6 13 0",
  tokens: "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7M9 11l8-8M14 6l2.5 2.5",
  theme: "M10 3a7 7 0 1 0 7 8 5.5 5.5 0 0 1-7-8",
  leave: "M8 3H4v14h4M8 10h9M13.5 6.5 17 10l-3.5 3.5",
  manual: "M10 5C8 3.5 5 3.5 3 4v11.5c2-.5 5-.5 7 1 2-1.5 5-1.5 7-1V4c-2-.5-5-.5-7 1v11",
  menu: "M3 5h14M3 10h14M3 15h14",
  plus: "M10 4v12M4 10h12",
  cross: "M5 5l10 10M15 5 5 15",
  check: "M4 10.5l4 4 8-9",
  copy: "M7 7h10v10H7zM4 13H3V3h10v1",
  search: "M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3M13.5 13.5 17 17",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }));
}
