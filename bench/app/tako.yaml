name: bench
main: index.js
assets: public
kv: [KV]
sqlite: {DB: {migrations: migrations}}
buckets: [FILES]
queues: {JOBS: {consume: {maxBatchSize: 100}}}
