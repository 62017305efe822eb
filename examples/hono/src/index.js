import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { html } from "hono/html";
import { logger } from "hono/logger";

/** @type {Hono<{Bindings: {DB: SQLiteDatabase}}>} */
const app = new Hono();

app.use(logger()); // to `tako logs links`

app.get("/", async (c) => {
  const { rows } = await c.env.DB.query("SELECT * FROM links ORDER BY rowid DESC LIMIT 50");
  return c.html(html`<!doctype html>
    <html lang="en">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="color-scheme" content="light dark">
    <title>Short links</title>
    <body style="font: 1rem/1.8 system-ui; max-width: 40rem; margin: 4rem auto; padding: 0 1rem">
    <h1>Short links</h1>
    <form method="post">
      <label>Address <input name="url" type="url" size="40" required></label>
      <button>Shorten</button>
    </form>
    <ul>${rows.map(({ code, url, visits }) =>
    html`<li><a href="/${code}">/${code}</a> leads to ${url} (visits: ${visits})</li>`)}</ul>`);
});

app.post("/", bodyLimit({ maxSize: 8192 }), async (c) => {
  const url = URL.parse(String((await c.req.parseBody()).url));
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    return c.text("Give an http or https address.", 400);
  }
  const code = crypto.randomUUID().slice(-10);
  await c.env.DB.execute("INSERT INTO links (code, url) VALUES (?, ?)", [code, url.href]);
  return c.redirect("/", 303);
});

app.get("/:code", async (c) => {
  const { rows } = await c.env.DB.execute(
    "UPDATE links SET visits = visits + 1 WHERE code = ? RETURNING url",
    [c.req.param("code")],
  );
  return rows.length ? c.redirect(String(rows[0].url)) : c.notFound();
});

// A Worker's default export is a plain object, which `app` itself is not.
export default { fetch: app.fetch };
