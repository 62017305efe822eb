main: src/index.js        # its relative imports come along
assets: public            # a request that matches no file goes to the code
kv: [VISITS]

# build: npm run build
# vars: {GREETING: hello}
# secrets: [API_KEY]      # values come from the environment of `tako deploy`
# sqlite: {DB: {migrations: migrations}}
# buckets: [FILES]
