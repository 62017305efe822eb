# A link shortener on Hono. Packages from npm reach a Worker through a bundler.
name: links
build: npm install --no-audit --no-fund && npm run build
main: dist/index.js
sqlite: {DB: {migrations: migrations}}
