// The Host's requests for Actors: /actor?KIND,ID,CLASS,TOKEN,ARGUMENTS. The Host sends one at a
// time for each ID, and hangs up to cancel it. See src/apps/actors/event.c.

import { ActorSocket, makeContext } from "../actor_context.js";
import { namedError } from "../host.js";
import { Turn, currentTurn } from "../turn.js";

/** @typedef {import("../main.js").Scope} Scope */

/** @type {Map<string, LiveActor>} */
const actors = new Map();

// A message keeps a byte order mark at its start.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

class LiveActor {
  /** @type {Turn | null} */
  turn = null;
  /** @type {any} */
  instance;
  /** @type {any} */
  #prototype;

  findTurn = () => {
    if (this.turn && (currentTurn() ?? this.turn) === this.turn) return this.turn;
    throw namedError("context_expired", "the Actor's event has ended");
  };

  /**
   * @param {any} Class
   * @param {string} id
   * @param {object} env
   * @param {{signal: AbortSignal}} turn
   */
  async start(Class, id, env, turn) {
    this.#prototype = Class.prototype;
    const instance = new Class(makeContext(id, this.findTurn), env);
    await this.#prototype.start?.call(instance, turn);
    this.instance = instance;
  }

  /**
   * The prototype's method, whatever the instance has put in its place.
   * @param {string} name
   * @param {unknown[]} args
   */
  invoke(name, ...args) {
    return Reflect.apply(this.#prototype[name], this.instance, args);
  }
}

/**
 * @param {Request} request
 * @param {{url: string, upgrade: boolean}} args
 */
function callersRequest(request, { url, upgrade }) {
  const copy = new Request(url, request);
  if (upgrade) copy.headers.set("Upgrade", "websocket");
  return copy;
}

/**
 * What a socket's callback gets after the socket.
 * @param {Request} request
 * @param {{event?: object, text?: boolean}} args
 */
async function detailOf(request, { event, text }) {
  if (event) return event;
  const bytes = new Uint8Array(await request.arrayBuffer());
  return text ? decoder.decode(bytes) : bytes;
}

/**
 * @param {Request} request
 * @param {Scope} scope
 */
export default async function (request, { module, env, host }) {
  const { url } = request;
  const [kind, id, className, token, encoded] = url.slice(url.indexOf("?") + 1).split(",");
  const args = encoded && JSON.parse(decodeURIComponent(encoded));
  let actor = actors.get(id);

  if (actor && (kind === "retire" || kind === "start")) {
    actor.turn = null;
    actors.delete(id);
    actor = undefined;
  }
  if (kind === "retire") return new Response(null, { status: 204 });
  if (!actor) actors.set(id, (actor = new LiveActor()));

  const live = actor;
  const turn = { signal: request.signal };
  const response = await (live.turn = new Turn(host("turn"), id, token)).run(async () => {
    // Not only for `start`: an isolate that runs out of memory is replaced, with all its Actors.
    if (!live.instance) await live.start(module[className], id, env, turn);
    if (kind === "fetch") return live.invoke(kind, callersRequest(request, args), turn);
    if (kind === "alarm") await live.invoke(kind, turn);
    if (args) {
      const socket = new ActorSocket(live.findTurn, args.socket);
      await live.invoke(kind, socket, await detailOf(request, args), turn);
    }
  });
  return kind === "fetch" ? response : new Response(null, { status: 204 });
}
