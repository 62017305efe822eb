// usage: node serve.mjs WORKER SCHEMA
// Serves the Worker on a free port, which it prints, with its data in the working folder.
import { readFileSync } from "node:fs";
import process from "node:process";

import { Miniflare } from "miniflare";

const [worker, schema] = process.argv.slice(2).map((path) => readFileSync(path, "utf8"));
const miniflare = new Miniflare({
  cf: false, // or it downloads a file
  host: "127.0.0.1",
  port: 0,
  modules: true,
  script: worker,
  compatibilityDate: "2026-04-01",
  kvNamespaces: ["KV"],
  d1Databases: ["DB"],
  r2Buckets: ["FILES"],
  queueProducers: ["JOBS"],
  queueConsumers: { JOBS: { maxBatchSize: 100, maxBatchTimeout: 0 } },
  durableObjects: { COUNTERS: { className: "Counter", useSQLite: true } },
  durableObjectsPersist: "objects",
  kvPersist: "kv",
  d1Persist: "d1",
  r2Persist: "r2",
});

await (await miniflare.getD1Database("DB")).exec(schema);
console.log((await miniflare.ready).port);
