name: shop
main: index.js
kv: [KV]
buckets: [FILES]
queues: {JOBS: {}}
sqlite: {DB: {migrations: migrations}}
services: {SELF: shop}
workflows: {FLOW: Nap}
actors: {ACTORS: Keeper}
