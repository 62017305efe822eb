import { TAKO, hasCode, request, storeToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { choice, form, labelled } from "../parts/controls.js";
import { link, notice } from "../parts/layout.js";
import { brand } from "../parts/shell.js";

/** @param {string} token */
async function check(token) {
  const refusal = new Error("The Host does not know this token");
  if (!/^[!-~]+$/.test(token)) throw refusal;
  await request("GET", `${TAKO}/whoami`, undefined, { Authorization: `Bearer ${token}` })
    .catch((error) => Promise.reject(hasCode(error, "unauthenticated") ? refusal : error));
}

/**
 * @param {() => Promise<void>} enter shows the page that the address names
 * @param {string} [reason] why the user is back here
 */
export function signInPage(enter, reason) {
  // It has no name, so that no submission can ever put it into a URL.
  const input = h("input", {
    type: "password", required: true, autofocus: true, autocomplete: "current-password",
    placeholder: "tako_…",
  });
  return h("div", "sign-in stack", brand(), h("div", "card pad stack",
    h("h1", "", "Sign in"),
    reason && notice("warn", reason),
    form({
      verb: "Sign in",
      async submit(data) {
        const token = input.value.trim();
        await check(token);
        storeToken(token, data.has("lasting"));
        await enter();
      },
    },
    labelled("Token", input,
      ["A new Host writes its first to ", h("code", "", "admin.token"), " in its data folder."]),
    choice({ type: "checkbox", name: "lasting" }, "Stay signed in on this device"))),
  h("p", "hint", link("/docs/access", "About tokens and access")));
}
