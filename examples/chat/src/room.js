// A room keeps nothing in memory. Its messages are in its own SQL store, and each visitor's name is
// attached to a socket, so neither eviction nor a new Version costs anything.
const HISTORY = 200;
const MAX_NAME = 24;
const MAX_TEXT = 2000;
const FORGET_AFTER = 7 * 24 * 3600 * 1000;

/** @param {ActorSocket} socket */
async function nameOf(socket) {
  return new TextDecoder().decode(await socket.getAttachment() ?? undefined);
}

export class Room {
  /** @param {ActorContext} context */
  constructor(context) {
    this.context = context;
  }

  async start() {
    await this.context.storage.execute(`CREATE TABLE IF NOT EXISTS messages
      (id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER, name TEXT, text TEXT)`);
  }

  /** @param {Request} request */
  async fetch(request) {
    const asked = new URL(request.url).searchParams.get("name") ?? "";
    const attachment = new TextEncoder().encode(asked.trim().slice(0, MAX_NAME) || "Guest");
    const { response, socket } = await this.context.sockets.accept(request, { attachment });
    const { rows } = await this.context.storage.query("SELECT * FROM messages ORDER BY id");

    await socket.send(JSON.stringify({ name: await nameOf(socket), history: rows }));
    // The list has a socket only once its client has the response.
    await this.#count([...await this.context.sockets.list(), socket]);
    return response;
  }

  /** @param {ActorSocket} socket @param {string | Uint8Array} text */
  async socketMessage(socket, text) {
    if (typeof text !== "string" || !text.trim() || text.length > MAX_TEXT) {
      return socket.close(4000, `A message must have 1 to ${MAX_TEXT} characters.`);
    }
    const { results } = await this.context.storage.transaction([
      {
        sql: "INSERT INTO messages (time, name, text) VALUES (?, ?, ?) RETURNING *",
        params: [Date.now(), await nameOf(socket), text],
      },
      { sql: "DELETE FROM messages WHERE id <= last_insert_rowid() - ?", params: [HISTORY] },
    ]);
    await this.#tell(await this.context.sockets.list(), { message: results[0].rows[0] });
    await this.context.alarm.set(Date.now() + FORGET_AFTER);
  }

  async socketClose() {
    await this.#count(await this.context.sockets.list());
  }

  socketError() {
    return this.socketClose();
  }

  /** A week has passed without a word. */
  async alarm() {
    await this.context.storage.execute("DELETE FROM messages");
  }

  /** @param {ActorSocket[]} sockets */
  #count(sockets) {
    return this.#tell(sockets, { people: sockets.length });
  }

  /**
   * A socket that is closing or far behind refuses, which must not fail the others.
   * @param {ActorSocket[]} sockets @param {object} news
   */
  #tell(sockets, news) {
    const text = JSON.stringify(news);
    return Promise.allSettled(sockets.map((socket) => socket.send(text)));
  }
}
