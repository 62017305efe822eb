// One kind of work for each path, /WORK/KEY. ../miniflare/worker.js does the same with its APIs.
const VALUE = "v".repeat(100);
const OBJECT = "o".repeat(4096);
const BATCH = Array(100).fill({ body: VALUE });
let sent = 0, handled = 0;

// Miniflare's queue fails once 10,000 messages wait.
async function room() {
  while (sent - handled > 4000) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** @type {Record<string, (env: any, key: string) => Promise<BodyInit | null> | string>} */
const works = {
  hello: () => "hello",
  "kv-get": (env, key) => env.KV.get(key),
  "kv-put": (env, key) => env.KV.put(key, VALUE).then(() => "stored"),
  async "sql-select"(env, key) {
    const { rows } = await env.DB.query("SELECT body FROM notes WHERE id = ?", [Number(key)]);
    return rows[0].body;
  },
  async "sql-insert"(env) {
    await env.DB.execute("INSERT INTO notes (body) VALUES (?)", [VALUE]);
    return "stored";
  },
  "object-get": async (env, key) => (await env.FILES.get(key)).body,
  "object-put": (env, key) => env.FILES.put(key, OBJECT).then(() => "stored"),
  async "queue-send"(env) {
    await room();
    await env.JOBS.send(VALUE);
    return String(sent += 1);
  },
  async "queue-batch"(env) {
    await room();
    await env.JOBS.sendBatch(BATCH);
    return String(sent += BATCH.length);
  },
  "queue-count": () => `${sent} ${handled}`,
};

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
    return new Response(await works[work](env, key));
  },
};
