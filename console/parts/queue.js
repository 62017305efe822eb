// What waits in a queue, and in the queue that takes its dead letters.
import { TAKO, V2, get, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { may } from "../lib/session.js";
import { counted } from "../lib/words.js";
import { QUEUE } from "./edge.js";
import { card, facts, when } from "./layout.js";
import { nameLink } from "./status.js";

/** @param {string} uid */
async function statusOf(uid) {
  return (await request("POST", `${TAKO}/resources/${uid}/calls/status`, { arguments: {} })).result;
}

/**
 * @param {Resource} consumer
 * @returns {Promise<[string, Child] | null>}
 */
async function deadLetters({ spec }) {
  const uid = spec.deadLetterQueue?.resourceUid;
  if (!uid) return null;
  const [queue, { ready, delayed, inFlight }] = await Promise.all(
    [get(`${V2}/resources/${uid}`), statusOf(uid)]);
  const count = counted(ready + delayed + inFlight, "message");
  return ["Dead letters", h("p", "", count, " in ", nameLink(queue))];
}

/** @param {Resource} queue */
async function messages(queue) {
  const status = await statusOf(queue.uid);
  const consumer = status.consumerUid && await get(`${V2}/resources/${status.consumerUid}`);
  const oldest = status.oldestTimestampMillis;
  return card("Messages", null, facts([
    ["Ready", status.ready],
    ["Delayed", status.delayed],
    ["In flight", status.inFlight],
    oldest && ["Oldest", when(new Date(oldest).toISOString())],
    ["Consumer", consumer
      ? h("p", "", nameLink(consumer), !status.delivering && ", not delivering") : "None"],
    consumer && await deadLetters(consumer),
  ]));
}

/**
 * Nothing, unless it is a queue that is there and that the user may look into.
 * @param {Resource} resource
 */
export async function backlog(resource) {
  if (resource.form !== QUEUE || !may("use", resource.space)) return null;
  return messages(resource).catch(() => null);
}
