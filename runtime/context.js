// A handler's `ctx`.

import { invocations, namedError } from "./host.js";
import { logError, reportWork } from "./log.js";

/** @typedef {{waitUntil(promise: unknown): void}} Context */

let pending = 0;

// An isolate that ran out of memory is replaced, and its work is gone with it.
reportWork(false);

export class Invocation {
  #native;
  #holds = 1; // the handler, and each promise given to waitUntil
  #calls = 0; // on the Host, under way
  #hasContext = false;
  #hasEnded = false;
  /** @type {((value?: unknown) => void) | null} Ends the wait for those calls. */
  #endWait = null;

  /** @param {Context} native */
  constructor(native) {
    this.#native = native;
  }

  /** @param {(invocation: Invocation) => unknown} handle */
  run(handle) {
    return invocations.run(this, handle, this);
  }

  /** The handler has ended. */
  release() {
    this.#holds--;
    this.#hasEnded = true;
    this.countCalls(0);
  }

  /**
   * workerd would drop a call that the handler has not awaited, so that gets a waitUntil.
   * @param {number} change
   */
  countCalls(change) {
    this.#calls += change;
    if (this.#calls === 0) {
      this.#endWait?.();
      this.#endWait = null;
    } else if (this.#hasEnded && this.#hasContext && !this.#endWait) {
      this.#native.waitUntil(this.#follow(new Promise((resolve) => (this.#endWait = resolve))));
    }
  }

  /** @returns {Context} */
  newContext() {
    this.#hasContext = true;
    return { waitUntil: (promise) => this.#waitUntil(promise) };
  }

  /** @param {unknown} promise */
  #waitUntil(promise) {
    // The code that feeds a response's body outlasts the handler, and may still add work.
    if (this.#holds === 0 && (invocations.getStore() ?? this) !== this) {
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
      this.#holds--;
      if (--pending === 0) reportWork(false);
    }
  }
}
