// The work of ../app/index.js, with Cloudflare's KV, D1 and R2.
const VALUE = "v".repeat(100);
const OBJECT = "o".repeat(4096);
const BATCH = Array(100).fill({ body: VALUE, contentType: "text" });
let sent = 0, handled = 0;

// Miniflare's queue fails once 10,000 messages wait.
async function room() {
  while (sent - handled > 4000) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** @type {Record<string, (env: any, key: string) => Promise<BodyInit | null> | string>} */
const works = {
  hello: () => "hello",
  "kv-get": (env, key) => env.KV.get(key, "arrayBuffer"),
  "kv-put": (env, key) => env.KV.put(key, VALUE).then(() => "stored"),
  "sql-select": (env, key) =>
    env.DB.prepare("SELECT body FROM notes WHERE id = ?").bind(Number(key)).first("body"),
  async "sql-insert"(env) {
    await env.DB.prepare("INSERT INTO notes (body) VALUES (?)").bind(VALUE).run();
    return "stored";
  },
  "object-get": async (env, key) => (await env.FILES.get(key)).body,
  "object-put": (env, key) => env.FILES.put(key, OBJECT).then(() => "stored"),
  async "queue-send"(env) {
    await room();
    await env.JOBS.send(VALUE, { contentType: "text" });
    return String(sent += 1);
  },
  async "queue-batch"(env) {
    await room();
    await env.JOBS.sendBatch(BATCH);
    return String(sent += BATCH.length);
  },
  "queue-count": () => `${sent} ${handled}`,
};

// The Counter of ../actor/index.js. A response waits until the write is durable.
export class Counter {
  /** @param {any} state */
  constructor(state) {
    this.sql = state.storage.sql;
    this.sql.exec("CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS n");
  }

  fetch() {
    return new Response(String(this.sql.exec("UPDATE counter SET n = n + 1 RETURNING n").one().n));
  }
}

export default {
  /** @param {{messages: unknown[]}} batch */
  queue(batch) {
    handled += batch.messages.length;
  },

  /**
   * @param {Request} request
   * @param {any} env
   */
  async fetch(request, env) {
    const [work, key] = request.url.split("/").slice(3);
    if (work === "actor") return env.COUNTERS.get(env.COUNTERS.idFromName(key)).fetch(request);
    return new Response(await works[work](env, key));
  },
};
