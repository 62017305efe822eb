// An order pipeline. A queue takes the orders, a Workflow sees each through, and a cron adds up.
//
//   POST /orders              {"item": "teapot", "cents": 1800}; answers with its id
//   GET  /orders/ID           its state: reserved, shipped or cancelled
//   POST /orders/ID/payment   lets it ship
//   GET  /sales               the totals of each day

/**
 * @typedef {{DB: SQLiteDatabase, PLACED: Queue, FULFILMENT: Workflow}} Env
 * @typedef {{item: string, cents: number}} Order
 */

const DAY_SECONDS = 86400;

/**
 * @param {unknown} error
 * @param {string} name
 */
const isNamed = (error, name) => error instanceof Error && error.name === name;

export class Fulfilment {
  /** @param {Env} env */
  constructor(env) {
    this.env = env;
  }

  /**
   * @param {{instanceId: string, params: Order}} event
   * @param {WorkflowStep} step
   */
  async run({ instanceId: id, params: { item, cents } }, step) {
    // A step may run twice, so each writes the whole row.
    const enter = (/** @type {string} */ state) => step.do(state, async () => {
      await this.env.DB.execute("INSERT OR REPLACE INTO orders VALUES (?, ?, ?, ?, ?)",
        [id, item, cents, state, Date.now()]);
      return { state };
    }, { maxAttempts: 5, initialDelaySeconds: 1, backoff: "exponential" });

    await enter("reserved");
    try {
      await step.waitForEvent("payment", { type: "paid", timeoutSeconds: DAY_SECONDS });
    } catch (error) {
      if (isNamed(error, "wait_timeout")) return enter("cancelled");
      throw error;
    }
    return enter("shipped");
  }
}

/**
 * A message may come twice. Its id is the Workflow's, so the order is fulfilled once.
 * @param {QueueMessage} message
 * @param {Env} env
 */
async function begin({ id, body }, env) {
  const { item, cents } = JSON.parse(new TextDecoder().decode(body));
  if (typeof item !== "string" || !Number.isSafeInteger(cents) || cents < 0) {
    throw new Error("an order needs an item and its price in cents");
  }
  await env.FULFILMENT.create({ id, params: { item, cents } }).catch((error) => {
    if (!isNamed(error, "instance_exists")) throw error;
  });
}

/**
 * @param {Request} request
 * @param {Env} env
 */
async function answer(request, env) {
  const [, root, id, action] = new URL(request.url).pathname.split("/");
  switch ([request.method, root, id && "ID", action].filter(Boolean).join(" ")) {
    case "POST orders":
      return Response.json({ id: await env.PLACED.send(await request.text()) }, { status: 202 });
    case "POST orders ID payment":
      await (await env.FULFILMENT.get(id)).sendEvent({ type: "paid" });
      return new Response(null, { status: 202 });
    case "GET orders ID": {
      const { rows } = await env.DB.query("SELECT * FROM orders WHERE id = ?", [id]);
      return rows.length ? Response.json(rows[0]) : undefined;
    }
    case "GET sales":
      return Response.json((await env.DB.query("SELECT * FROM sales ORDER BY day")).rows);
  }
}

/** @type {Record<string, number>} */
const STATUSES = { unknown_instance: 404, instance_terminal: 409, message_too_large: 413 };

export default {
  /**
   * @param {Request} request
   * @param {Env} env
   */
  async fetch(request, env) {
    const response = await answer(request, env).catch((error) => {
      if (!(error.name in STATUSES)) throw error;
      return new Response(`${error.message}\n`, { status: STATUSES[error.name] });
    });
    return response ?? new Response("Not found\n", { status: 404 });
  },

  /**
   * @param {QueueBatch} batch
   * @param {Env} env
   */
  async queue(batch, env) {
    await Promise.all(batch.messages.map((message) => begin(message, env).catch((error) => {
      console.warn(`order ${message.id}, attempt ${message.attempts}: ${error.message}`);
      return batch.retry(message.id);
    })));
  },

  /**
   * A run may be skipped or repeated, so each counts the last week afresh.
   * @param {{scheduledTime: number}} event
   * @param {Env} env
   */
  async scheduled({ scheduledTime }, env) {
    const day = DAY_SECONDS * 1000;
    await env.DB.execute(`
      INSERT OR REPLACE INTO sales
      SELECT date(changed / 1000, 'unixepoch'), count(*), sum(cents) FROM orders
      WHERE state = 'shipped' AND changed >= ? GROUP BY 1`,
    [(Math.floor(scheduledTime / day) - 7) * day]);
  },
};
