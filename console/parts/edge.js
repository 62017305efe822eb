// What the console knows of the Edge Forms beyond their descriptors.
import { TAKO, get, getAll } from "../lib/api.js";
import { session } from "../lib/session.js";
import { plot } from "./plot.js";

const ROOT = "https://edge.forms.takoform.com/forms/";
export const WORKER = `${ROOT}ModuleWorker/0.3.0/`;
export const VERSION = `${ROOT}WorkerVersion/0.5.0/`;
const DEPLOYMENT = `${ROOT}WorkerDeployment/0.4.0/`;
export const QUEUE = `${ROOT}AtLeastOnceQueue/0.2.0/`;
export const FULL_WEIGHT = 10_000;

const MINUTE = 60_000;

/** @type {Record<string, string>} */
const LOSSES = {
  ActorNamespace: "Every Actor in it, with its stored data and its alarms.",
  AtLeastOnceQueue: "Every message that is still in the queue.",
  DurableWorkflow: "Every instance of the Workflow, with its history.",
  EdgeKVNamespace: "Every key and value in the namespace.",
  ModuleWorker: "The app's identity.",
  ObjectBucket: "Every object in the bucket.",
  QueueConsumer: "Delivery to the Worker. Messages stay in the queue until they expire.",
  SQLiteDatabase: "The database, with all of its tables and rows.",
  SQLiteMigrationApplication: "Only this record. The database keeps its tables, rows and ledger.",
  SQLiteMigrationSet: "Its SQL files. No database changes.",
  StaticAssetBundle: "Its files.",
  WorkerBundle: "Its code.",
  WorkerCronTrigger: "The schedule. A run that is already due still takes place.",
  WorkerCustomDomain: "The app's route on this domain.",
  WorkerDeployment: "All service: the app answers nothing until it has another Deployment.",
  WorkerEndpoint: "The app's address.",
  WorkerVersion: "This Version, which nobody can roll back to afterwards.",
};

export function hasApps() {
  return session.forms.has(WORKER);
}

/**
 * @param {string} form
 * @returns {string} "" unless it is an Edge Form
 */
function edgeKind(form) {
  return form.startsWith(ROOT) ? form.slice(ROOT.length).split("/")[0] : "";
}

/**
 * What goes with a Resource of this Form, if that is known.
 * @param {string} form
 * @returns {string | undefined}
 */
export function lossOf(form) {
  return LOSSES[edgeKind(form)];
}

/**
 * The parts of a Worker. Versions of other Workers refer to it too, to call it.
 * @param {string} uid
 */
export async function loadApp(uid) {
  /** @type {[Resource[], {port: number}]} */
  const [referrers, { port }] = await Promise.all(
    [getAll(`${TAKO}/resources/${uid}/referrers`), get(`${TAKO}/gateway`)]);
  const parts = referrers.filter(({ spec }) => spec.worker?.resourceUid === uid);
  const addresses = parts.flatMap(({ output }) => {
    if (typeof output.url !== "string") return [];
    return port === 443 ? output.url : output.url.replace(/\/$/, `:${port}/`);
  });
  return {
    parts,
    addresses,
    versions: parts.filter(({ form }) => form === VERSION).reverse(),
    deployment: parts.find(({ form }) => form === DEPLOYMENT),
  };
}

/** @typedef {{worker: string, minutes: {time: string, requests: number, errors: number}[]}} Use */

/**
 * @param {string} space
 * @returns {Promise<Use[]>}
 */
export async function loadTraffic(space) {
  return (await get(`${TAKO}/spaces/${space}/traffic`)).items;
}

/**
 * Each of the last 60 minutes, summed over the Workers or for the one given.
 * @param {Use[]} traffic
 * @param {string} [worker]
 */
export function lastHour(traffic, worker) {
  const minutes = traffic.flatMap((use) => !worker || use.worker === worker ? use.minutes : []);
  const minuteOf = (/** @type {string} */ time) => Math.floor(Date.parse(time) / MINUTE);
  // The Host's clock may be ahead of this one.
  const first = minutes.reduce((last, { time }) => Math.max(last, minuteOf(time)),
    Math.floor(Date.now() / MINUTE)) - 59;
  const buckets = Array.from({ length: 60 },
    (_, i) => ({ time: new Date((first + i) * MINUTE).toISOString(), good: 0, bad: 0 }));
  for (const { time, requests, errors } of minutes) {
    const bucket = buckets[minuteOf(time) - first];
    if (!bucket) continue;
    bucket.good += requests - errors;
    bucket.bad += errors;
  }
  return buckets;
}

/**
 * @param {Use[]} traffic
 * @param {string} [worker]
 */
export function trafficPlot(traffic, worker) {
  return plot(lastHour(traffic, worker), ["served", "failed"]);
}
