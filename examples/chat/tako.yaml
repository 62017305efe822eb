name: chat
main: src/index.js
assets: public
actors: {ROOMS: Room}  # one for each room: its history, and everyone's socket
