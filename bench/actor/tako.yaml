name: actors
main: index.js
actors: {COUNTERS: Counter}
