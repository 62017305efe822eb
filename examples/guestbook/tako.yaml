name: guestbook
main: src/index.js
assets: public
vars: {TITLE: Guestbook}
secrets: [ADMIN_KEY]                    # lets its holder take a note down
kv: [SETTINGS]                          # the notice at the top
sqlite: {DB: {migrations: migrations}}  # the notes
buckets: [PHOTOS]                       # their pictures
