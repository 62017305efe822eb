// A handler's `ctx`.

import hooks from "node-internal:async_hooks";
import { namedError } from "./host.js";
import { logError, reportWork } from "./log.js";

/** @typedef {{waitUntil(promise: unknown): void}} Context */

const current = new hooks.AsyncLocalStorage();
let pending = 0;

// An isolate that ran out of memory is replaced, and its work is gone with it.
reportWork(false);

export class Invocation {
  #native;
  #holds = 1; // the handler, and each promise given to waitUntil

  /** @param {Context} native */
  constructor(native) {
    this.#native = native;
  }

  /** @param {(invocation: Invocation) => unknown} handle */
  run(handle) {
    return current.run(this, handle, this);
  }

  release() {
    this.#holds--;
  }

  /** @returns {Context} */
  newContext() {
    return { waitUntil: (promise) => this.#waitUntil(promise) };
  }

  /** @param {unknown} promise */
  #waitUntil(promise) {
    // The code that feeds a response's body outlasts the handler, and may still add work.
    if (this.#holds === 0 && (current.getStore() ?? this) !== this) {
      throw namedError("context_expired", "this ctx belongs to an invocation that has ended");
    }
    this.#native.waitUntil(this.#follow(promise));
  }

  /** @param {unknown} promise */
  async #follow(promise) {
    this.#holds++;
    if (pending++ === 0) reportWork(true);
    try {
      await promise;
    } catch (error) {
      logError("Uncaught in waitUntil:", error);
    } finally {
      this.release();
      if (--pending === 0) reportWork(false);
    }
  }
}
