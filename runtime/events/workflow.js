// One execution context of a Workflow. src/apps/workflows/steps.c describes its calls to the Host,
// which ends the process once it has heard how the context ends.

import { checkName, readDocument, readOptions, writeDocument } from "../document.js";
import { call, namedError } from "../host.js";
import { logError } from "../log.js";

const MISMATCH = "step_definition_mismatch";
const STAND_IN = Symbol.for("tako.standIn"); // see docs/forms/durable-workflow.md
const POLICY_KEYS = ["maxAttempts", "initialDelaySeconds", "backoff", "maxDelaySeconds"];
const MAX_TEXT_LENGTH = 2048; // more than the Host keeps, and little enough for a URL

/** @type {Promise<never>} */
const never = new Promise(() => {});

/** @param {unknown} thrown */
function describe(thrown) {
  try {
    return String(thrown).slice(0, MAX_TEXT_LENGTH).toWellFormed();
  } catch {
    return "a value that cannot be shown";
  }
}

/**
 * Settings as they can be sent. The Host checks them, and refuses what has become null here.
 * @param {Record<string, unknown>} settings
 */
function sendable(settings) {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key,
    typeof value === "string" ? describe(value)
      : typeof value === "number" || value === undefined ? value : null]));
}

/**
 * @param {unknown} effect
 * @param {unknown} policy
 */
function settingsOfDo(effect, policy = { maxAttempts: 1 }) {
  if (typeof effect !== "function") throw new TypeError("effect must be a function");
  return { kind: "do", ...sendable(readOptions(policy, "retryPolicy", POLICY_KEYS)) };
}

/** @param {unknown} options */
function settingsOfWait(options) {
  const { type, timeoutSeconds } = readOptions(options, "options", ["type", "timeoutSeconds"]);
  return { kind: "waitForEvent", type: checkName(type, "type"), ...sendable({ timeoutSeconds }) };
}

class Context {
  #host;
  #label;
  #crash;
  #isInStep = false;
  #hasEnded = false;
  /** @type {WeakSet<any>} */
  #stepFailures = new WeakSet();

  /**
   * @param {import("../host.js").Inner} host
   * @param {string} label for the log
   * @param {(cause: unknown) => void} crash
   */
  constructor(host, label, crash) {
    this.#host = host;
    this.#label = label;
    this.#crash = crash;
  }

  /**
   * @param {string} how
   * @param {string} [message]
   * @param {string} [output]
   */
  #end(how, message, output = "") {
    if (!this.#hasEnded) call(this.#host, "end", { how, message }, output).catch(this.#crash);
    this.#hasEnded = true;
    return never;
  }

  /**
   * The application can catch a refusal of its arguments, and no other trouble with the Host.
   * @param {string} method
   * @param {object} args
   * @param {string} [payload]
   * @returns {Promise<{result: any, document?: object}>}
   */
  async #ask(method, args, payload = "") {
    try {
      const { result, response } = await call(this.#host, method, args, payload);
      const document = await readDocument(response);
      return this.#hasEnded ? never : { result, document };
    } catch (error) {
      if (method === "begin" && error instanceof TypeError && !this.#hasEnded) throw error;
      this.#hasEnded = true;
      this.#crash(error);
      return never;
    }
  }

  /**
   * A step that has completed is replayed whatever its arguments, so the Host is asked even if they
   * are wrong. Without a kind it refuses any other.
   * @param {string} name
   * @param {() => object} readSettings
   */
  async #begin(name, readSettings) {
    let settings;
    try {
      settings = readSettings();
    } catch (problem) {
      return this.#ask("begin", { name }).catch(() => Promise.reject(problem));
    }
    return this.#ask("begin", { name, ...settings });
  }

  /**
   * @param {string} name
   * @param {any} effect
   */
  async #attempt(name, effect) {
    let text;
    try {
      text = writeDocument(await effect(), "the result");
    } catch (error) {
      if (this.#hasEnded) return never;
      logError("%s", `${this.#label}: an attempt at ${JSON.stringify(name)} failed:`, error);
      return this.#ask("settle", { message: describe(error) });
    }
    if (this.#hasEnded) return never;
    const { result } = await this.#ask("settle", {}, text);
    return { result, document: text ? JSON.parse(text) : undefined }; // as a replay will see it
  }

  /**
   * @param {unknown} given its name
   * @param {() => object} readSettings
   * @param {unknown} [effect]
   */
  async #step(given, readSettings, effect) {
    const name = checkName(given, "a step's name");
    if (this.#isInStep || this.#hasEnded) {
      return this.#end(MISMATCH, `${JSON.stringify(name)} began before the last step had settled`);
    }
    this.#isInStep = true;
    try {
      let answer = await this.#begin(name, readSettings);
      if (answer.result.next === "effect") answer = await this.#attempt(name, effect);
      if (answer.result.next === "pause") await this.#end("pause");
      if (!answer.result.error) return answer.document;

      const error = namedError(answer.result.error, answer.result.message);
      if (error.name === "step_failed") this.#stepFailures.add(error);
      throw error;
    } finally {
      this.#isInStep = false;
    }
  }

  /** @param {(step: object) => unknown} run */
  async run(run) {
    const step = Object.freeze({
      /** @type {(name: unknown, effect: unknown, policy?: unknown) => Promise<unknown>} */
      do: (name, effect, policy) => this.#step(name, () => settingsOfDo(effect, policy), effect),
      /** @type {(name: unknown, seconds: unknown) => Promise<void>} */
      sleep: async (name, seconds) => {
        await this.#step(name, () => ({ kind: "sleep", ...sendable({ seconds }) }));
      },
      /** @type {(name: unknown, options: unknown) => Promise<unknown>} */
      waitForEvent: (name, options) => this.#step(name, () => settingsOfWait(options)),
    });
    let how = "return", message, output;
    try {
      output = writeDocument(await run(step), "the output");
    } catch (error) {
      how = this.#stepFailures.has(error) ? "step_failed" : "run_threw";
      message = describe(error);
      if (how === "run_threw") logError("%s", `${this.#label}: uncaught`, error);
    }
    if (this.#isInStep) this.#end(MISMATCH, "run() settled before its step had");
    else this.#end(how, message, output);
  }
}

/**
 * @param {Request} request
 * @param {import("../main.js").Scope} scope
 */
export default async function (request, { module, env, host }) {
  const { className, event } = await request.json();
  const label = `Workflow ${className} ${JSON.stringify(event.instanceId)}`;

  if (module[className]?.[STAND_IN] === true) {
    return call(host("steps"), "end", { how: "stand_in" }, "");
  }
  return new Promise((_, crash) => {
    new Context(host("steps"), label, crash)
      .run((step) => new module[className](env).run(event, step)).catch(crash);
  });
}
