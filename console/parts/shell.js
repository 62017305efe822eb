// What surrounds every page: the navigation, the Space, the user and the theme.
import { forgetToken } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { go, inSpace } from "../lib/links.js";
import { session } from "../lib/session.js";
import { iconButton, select } from "./controls.js";
import { hasApps } from "./edge.js";
import { icon } from "./icons.js";

const THEME = "tako.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, wanted);
  applyTheme();
}

function signOut() {
  forgetToken();
  location.reload();
}

export function brand() {
  return h("span", "brand",
    h("img", { src: new URL("../icon.svg", import.meta.url).href, alt: "" }), "Tako");
}

/**
 * The others are listed once it is used, since every page has it and there may be thousands.
 * @param {string} space
 */
function spaceSelect(space) {
  function listAll() {
    if (element.length > 1) return;
    fill(element, [...select(session.spaces.map((name) => [name, name]), space).options]);
    element.value = space;
  }
  const element = select([[space, space]], space,
    { onfocus: listAll, onpointerdown: listAll, onchange: () => go(inSpace(element.value)) });
  return element;
}

/**
 * @param {string} space the one whose pages are listed; "" if the user has none
 * @param {string} section that of the page shown
 */
export function sidebar(space, section) {
  /** @type {(name: import("./icons.js").Icon, label: string, href: string) => Child} */
  const item = (name, label, href) =>
    h("a", { href, "aria-current": name === section && "page" }, icon(name), label);
  const menu = iconButton("menu", "Menu", () => {
    menu.ariaExpanded = String(element.classList.toggle("open"));
  });
  menu.ariaExpanded = "false";
  const element = h("header", "sidebar",
    h("div", "row spread top", h("a", { href: "#/" }, brand()), menu),
    space && h("label", "space", h("span", "caption", "Space"), spaceSelect(space)),
    h("nav", { "aria-label": "Console" },
      space && [
        item("overview", "Overview", inSpace(space)),
        item("resources", "Resources", inSpace(space, "resources")),
        hasApps() && item("apps", "Apps", inSpace(space, "apps")),
        item("operations", "Operations", inSpace(space, "operations")),
      ],
      h("span", "caption", "Host"),
      session.me.admin && [
        item("spaces", "Spaces", "#/spaces"),
        item("principals", "Principals", "#/principals"),
      ],
      item("tokens", "Your access", "#/access"),
      item("manual", "Manual", "/docs/console")),
    h("div", "row user",
      h("span", "who", h("strong", "", session.me.name),
        h("span", "hint", session.me.admin ? "Admin" : "Member")),
      iconButton("theme", "Switch theme", switchTheme), iconButton("leave", "Sign out", signOut)));
  return element;
}
