// One Worker: its address, its traffic, which Versions serve it, and its log.
import { Change, Problem, V2, get, hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { inSpace, toResource } from "../lib/links.js";
import { live, refresh } from "../lib/live.js";
import { kindOf, may } from "../lib/session.js";
import { timeOf } from "../lib/words.js";
import { ask, button, copyButton, toast } from "../parts/controls.js";
import {
  FULL_WEIGHT, VERSION, WORKER, loadApp, loadTraffic, trafficPlot,
} from "../parts/edge.js";
import { card, empty, facts, heading, outsideLink, table, when } from "../parts/layout.js";
import { logs } from "../parts/logs.js";
import { badge, isBusy, nameLink } from "../parts/status.js";

const FIRST_VERSIONS = 6;

/**
 * Each Version's weight as the Host has confirmed it, which a failed change leaves as it was.
 * @param {Resource | undefined} deployment
 * @returns {Map<string, number>}
 */
function weightsOf(deployment) {
  /** @type {{resourceUid: string, weight: number}[]} */
  const selected = deployment?.observed.selectedVersions ?? [];
  return new Map(selected.map(({ resourceUid, weight }) => [resourceUid, weight]));
}

/**
 * @param {Resource} deployment
 * @param {Resource} version
 * @param {string} verb
 */
function switchTo(deployment, version, verb) {
  const versions = [{ workerVersion: { resourceUid: version.uid }, weight: FULL_WEIGHT }];
  const change = new Change("update", deployment, { spec: { ...deployment.spec, versions } });
  ask(`Send all traffic to ${version.name}?`, {
    verb,
    async submit() {
      const { status, error } = await change.send().catch((error) => {
        if (!hasCode(error, "generation_conflict")) throw error;
        throw new Error("The Deployment has just changed. Cancel, and look at the Versions again");
      }).finally(refresh);
      if (status === "failed") throw new Error(error?.message);
      toast(`Sending all traffic to ${version.name}`);
    },
  }, h("p", "muted", "Requests that are under way finish where they are. "
    + "Stored data and migrations stay as they are now."));
}

/** @param {number} weight */
function share(weight) {
  const percent = `${weight * 100 / FULL_WEIGHT}%`;
  return h("span", "share", h("span", "", h("i", { style: `width: ${percent}` })), percent);
}

/**
 * @param {Resource[]} versions newest first
 * @param {Resource | undefined} deployment
 */
function versionTable(versions, deployment) {
  const weights = weightsOf(deployment);
  const newestServing = versions.find(({ uid }) => weights.has(uid))?.uid ?? "";
  const canSwitch = deployment && !isBusy(deployment) && may("write", deployment.space)
    && may("use", deployment.space);
  const rows = versions.map((version) => {
    const weight = weights.get(version.uid) ?? 0;
    const verb = version.uid < newestServing ? "Roll back" : "Promote";
    const isIdle = version.phase === "idle";
    return {
      key: version.uid,
      cells: [nameLink(version), when(timeOf(version.uid)), share(weight),
        isIdle ? canSwitch && weight < FULL_WEIGHT
          && button(verb, () => switchTo(deployment, version, verb), "small")
          : badge(version.phase)],
    };
  });
  return table(["Version|lead", "Created|minor", "Traffic|minor", "|end"], rows);
}

/** @param {Resource | undefined} deployment */
function serviceBadge(deployment) {
  if (!deployment) return h("span", "badge", "Not deployed");
  if (deployment.phase !== "idle") return badge(deployment.phase);
  return deployment.observed.ready ? h("span", "badge good", "Serving")
    : h("span", "badge warn", "Not ready");
}

/** @param {Visit} visit */
export async function appPage({ id, signal }) {
  /** @type {Resource} */
  const worker = await get(`${V2}/resources/${id}`);
  const { space } = worker;
  if (worker.form !== WORKER) throw new Problem(404, "not_found", `${worker.name} is not an app`);
  /** @type {import("../parts/values.js").Known} */
  const names = new Map();
  let shown = FIRST_VERSIONS;

  function showAll() {
    shown = Infinity;
    refresh();
  }

  const top = await live(signal, 2000, async () => {
    const [{ parts, addresses, versions, deployment }, traffic] = await Promise.all(
      [loadApp(id), loadTraffic(space)]);
    const weights = weightsOf(deployment);
    const listed = versions.filter(({ uid }, i) => i < shown || weights.has(uid));
    for (const version of versions) names.set(version.uid, version);
    return [
      heading({
        title: worker.name, badge: serviceBadge(deployment), back: ["Apps", inSpace(space, "apps")],
        about: addresses.length
          ? addresses.map((url) =>
            h("span", "row tight address", outsideLink(url), copyButton(url, "the address")))
          : "It has no address until it has a WorkerEndpoint.",
      }),
      h("div", "sided level",
        card("Requests", "Last hour", trafficPlot(traffic, id)),
        card("Made of", null, facts([worker, ...parts.filter(({ form }) => form !== VERSION)].map(
          (part) => [kindOf(part.form), nameLink(part)])))),
      card("Versions",
        deployment && may("write", space)
          && button("Split traffic", toResource(deployment, "/edit"), "small"),
        versions.length ? versionTable(listed, deployment)
          : empty("apps", "No Versions", [h("code", "", "tako deploy"), " makes one."]),
        listed.length < versions.length
          && h("footer", "", button(`Show all ${versions.length}`, showAll, "small"))),
    ];
  });
  return [top, await logs(id, names, signal)];
}
