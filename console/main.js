// From an address to a page.
import { Problem, forgetToken, hasCode, storedToken } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { go, inSpace } from "./lib/links.js";
import { loadSession, session } from "./lib/session.js";
import { accessPage, principalPage } from "./pages/access.js";
import { principalsPage, spacesPage } from "./pages/admin.js";
import { appPage } from "./pages/app.js";
import { appsPage } from "./pages/apps.js";
import { createPage } from "./pages/create.js";
import { deletePage } from "./pages/delete.js";
import { editPage } from "./pages/edit.js";
import { operationsPage, resourcesPage } from "./pages/lists.js";
import { overviewPage } from "./pages/overview.js";
import { resourcePage } from "./pages/resource.js";
import { signInPage } from "./pages/sign-in.js";
import { button, messageOf, toasts } from "./parts/controls.js";
import { empty, heading } from "./parts/layout.js";
import { applyTheme, sidebar } from "./parts/shell.js";

const LAST_SPACE = "tako.space";

/** @type {[string, string, (visit: Visit) => Promise<Child>][]} A path, its section, its page. */
const ROUTES = [
  ["/spaces/:space", "overview", overviewPage],
  ["/spaces/:space/resources", "resources", resourcesPage],
  ["/spaces/:space/new", "resources", createPage],
  ["/spaces/:space/resources/:id", "resources", resourcePage],
  ["/spaces/:space/resources/:id/edit", "resources", editPage],
  ["/spaces/:space/resources/:id/delete", "resources", deletePage],
  ["/spaces/:space/apps", "apps", appsPage],
  ["/spaces/:space/apps/:id", "apps", appPage],
  ["/spaces/:space/operations", "operations", operationsPage],
  ["/spaces", "spaces", spacesPage],
  ["/principals", "principals", principalsPage],
  ["/principals/:id", "principals", principalPage],
  ["/access", "tokens", accessPage],
];

/** @type {Record<string, string>} */
const TITLES = { not_found: "Not found", gone: "Deleted", forbidden: "No access" };

const main = h("main", { class: "stack", tabindex: -1 });
const offline = h("p", { class: "offline", role: "status" });
let leaving = new AbortController();

/** @returns {Promise<Child>} */
async function unknownPage() {
  throw new Problem(404, "not_found", "The console has no page at this address");
}

/** Only names match, so whatever a path gives is safe in a request's. */
function findRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  for (const [pattern, section, page] of ROUTES) {
    const match = path.match(`^${pattern.replace(/:(\w+)/g, "(?<$1>[A-Za-z0-9][\\w.-]*)")}/?$`);
    if (!match) continue;
    const { space = "", id = "" } = match.groups ?? {};
    return { section, page, space, id, query: new URLSearchParams(query) };
  }
  return { section: "", page: unknownPage, space: "", id: "", query: new URLSearchParams() };
}

/** The Space that the user was last in, or the likeliest. "" if they have none. */
function homeSpace() {
  const wanted = [localStorage.getItem(LAST_SPACE) ?? "", "default", ...session.spaces];
  return wanted.find((name) => session.spaces.includes(name)) ?? "";
}

/** @param {unknown} error */
function problemPage(error) {
  const title = error instanceof Problem && TITLES[error.code];
  return [
    heading({ title: title || "This page did not load" }),
    h("div", "card", empty(hasCode(error, "forbidden") ? "lock" : "search", messageOf(error),
      title ? "Check the address, or ask an admin what you may see." : "It may be restarting.",
      title ? button("Go to the overview", "#/") : button("Try again", show))),
  ];
}

/**
 * @param {Child} page
 * @param {Child} navigation none before signing in
 */
function present(page, navigation) {
  const skip = button("Skip to the page", () => main.focus());
  skip.classList.add("skip");
  fill(main, page);
  fill(document.body, navigation && [skip, navigation], main, offline, toasts);
  const title = main.querySelector("h1");
  document.title = `${title?.textContent} · Tako`;
  scrollTo(0, 0);
  (/** @type {HTMLElement | null} */ (main.querySelector("[autofocus]")) ?? title)?.focus();
}

/** @param {string} [reason] */
function askForToken(reason) {
  leaving.abort();
  session.me.name = "";
  present(signInPage(show, reason), null);
}

async function show() {
  leaving.abort();
  const { signal } = leaving = new AbortController();
  if (!storedToken()) return askForToken();
  let page;
  let route = findRoute();
  try {
    if (!session.me.name || (route.space && !session.spaces.includes(route.space))) {
      await loadSession();
    }
    if (location.hash.length <= 2) {
      history.replaceState(null, "", homeSpace() ? inSpace(homeSpace()) : "#/access");
      route = findRoute();
    }
    if (session.spaces.includes(route.space)) localStorage.setItem(LAST_SPACE, route.space);
    else if (route.space) {
      throw new Problem(404, "not_found", `There is no Space ${route.space} that you may enter`);
    }
    page = await route.page({ ...route, signal });
  } catch (error) {
    page = problemPage(error);
  }
  if (signal.aborted) return;
  present(page, session.me.name && sidebar(homeSpace(), route.section));
  performance.mark("usable");
}

addEventListener("hashchange", show);
addEventListener("unauthenticated", () => {
  // Before signing in, it is only a token being tried.
  if (!storedToken() && !session.me.name) return;
  forgetToken();
  askForToken("The Host no longer accepts your token.");
});
addEventListener("offline", (event) => {
  const { detail } = /** @type {CustomEvent} */ (event);
  const text = detail ? "The Host does not answer. This is the last that it said." : "";
  if (offline.textContent !== text) fill(offline, text);
});
addEventListener("refused", (event) => {
  leaving.abort();
  fill(main, problemPage(/** @type {CustomEvent} */ (event).detail));
});
addEventListener("keydown", (event) => {
  const isTyping = /** @type {Element} */ (event.target).closest("input, select, textarea, dialog");
  if (event.key !== "/" || isTyping || !session.me.name || !homeSpace()) return;
  event.preventDefault();
  /** @type {HTMLElement | null} */
  const search = main.querySelector("[type=search]");
  if (search) search.focus();
  else go(`${inSpace(homeSpace(), "resources")}?search`);
});

applyTheme();
show();
