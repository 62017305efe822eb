// A batch for the `queue` handler. src/apps/queues/batch.c describes the protocol.

import { call, namedError } from "../host.js";

/**
 * @typedef {{retry: boolean, message?: number, delay?: number}} Step
 * @typedef {{step: Step, resolve(): void, reject(error: unknown): void}} Pending
 */

const { Response } = globalThis;
const { freeze } = Object;
const decoder = new TextDecoder();
const MAX_DELAY_SECONDS = 43200;
const MAX_STEPS = 200; // that fit in one call's URL

/** Sends settlements in the order they were made, and those made together in one commit. */
class Settler {
  #host;
  #batch;
  /** @type {Pending[]} */
  #pending = [];
  /** @type {Promise<void> | undefined} */
  #sending;
  ended = false;
  /** A retry may not have reached the Host, so the rest must not be acknowledged. */
  inDoubt = false;

  /**
   * @param {import("../host.js").Inner} host
   * @param {string} batch
   */
  constructor(host, batch) {
    this.#host = host;
    this.#batch = batch;
  }

  /**
   * @param {() => Step} makeStep
   * @returns {Promise<void>}
   */
  settle(makeStep) {
    return new Promise((resolve, reject) => {
      if (this.ended) throw namedError("unknown_batch", "the delivery of this batch has ended");
      this.#pending.push({ step: makeStep(), resolve, reject });
      this.#sending ??= Promise.resolve().then(() => this.#sendAll());
    });
  }

  /** What the handler settled counts even if it did not wait for that. */
  async end() {
    this.ended = true;
    await this.#sending;
  }

  async #sendAll() {
    while (this.#pending.length) await this.#send(this.#pending.splice(0, MAX_STEPS));
    this.#sending = undefined;
  }

  /** @param {Pending[]} group */
  async #send(group) {
    const steps = group.map(({ step }) => step);
    try {
      const { result } = await call(this.#host, "settle", { batch: this.#batch, steps });
      group.forEach(({ resolve, reject }, i) => result[i]
        ? resolve() : reject(namedError("already_settled", "this message is settled already")));
    } catch (error) {
      this.inDoubt ||= "cause" in Object(error) && steps.some(({ retry }) => retry);
      for (const { reject } of group) reject(error);
    }
  }
}

/** @param {any} delay */
function checkDelay(delay) {
  if (delay === undefined || Number.isInteger(delay) && delay >= 0 && delay <= MAX_DELAY_SECONDS) {
    return delay;
  }
  throw new TypeError(`delaySeconds must be a whole number from 0 to ${MAX_DELAY_SECONDS}`);
}

/** @param {Uint8Array} bytes */
function parse(bytes) {
  let offset = bytes.indexOf(10) + 1;
  /** @type {{batchId: string, queue: string, messages: [string, number, number, number][]}} */
  const head = JSON.parse(decoder.decode(bytes.subarray(0, offset)));
  const messages = head.messages.map(([id, timestampMillis, attempts, length]) =>
    freeze({ id, timestampMillis, body: bytes.slice(offset, offset += length), attempts }));
  return { ...head, messages: freeze(messages) };
}

/**
 * @param {ReturnType<typeof parse>} data
 * @param {Settler} settler
 */
function makeBatch(data, settler) {
  /** @param {unknown} id */
  function indexOf(id) {
    const index = data.messages.findIndex((message) => message.id === id);
    if (index < 0) throw namedError("unknown_message", "this batch has no message with that ID");
    return index;
  }

  return freeze({
    ...data,
    acknowledge: (/** @type {unknown} */ id) =>
      settler.settle(() => ({ retry: false, message: indexOf(id) })),
    retry: (/** @type {unknown} */ id, /** @type {unknown} */ delay) =>
      settler.settle(() => ({ retry: true, message: indexOf(id), delay: checkDelay(delay) })),
    acknowledgeAll: () => settler.settle(() => ({ retry: false })),
    retryAll: (/** @type {unknown} */ delay) =>
      settler.settle(() => ({ retry: true, delay: checkDelay(delay) })),
  });
}

/**
 * @param {Request} request
 * @param {import("../main.js").Scope} scope
 */
export default async function (request, { module, env, newContext, host }) {
  const data = parse(new Uint8Array(await request.arrayBuffer()));
  const settler = new Settler(host("batch"), data.batchId);
  try {
    await module.default.queue(makeBatch(data, settler), env, newContext());
  } finally {
    await settler.end();
  }
  return new Response(null, { status: settler.inDoubt ? 500 : 204 });
}
