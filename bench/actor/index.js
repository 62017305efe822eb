// /actor/NAME adds one to that counter, or joins it. ../miniflare/worker.js has the same counter.
export class Counter {
  /** @param {any} context */
  constructor(context) {
    this.context = context;
  }

  start() {
    return this.context.storage.execute("CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS n");
  }

  /** @param {Request} request */
  async fetch(request) {
    const { sockets, storage } = this.context;
    if (request.headers.has("Upgrade")) return (await sockets.accept(request)).response;
    const { rows } = await storage.execute("UPDATE counter SET n = n + 1 RETURNING n");
    return new Response(String(rows[0].n));
  }

  /** @param {any} socket @param {string} data */
  socketMessage(socket, data) {
    return socket.send(data);
  }

  alarm() {}
  socketClose() {}
  socketError() {}
}

export default {
  /** @param {Request} request @param {any} env */
  fetch: (request, { COUNTERS }) => COUNTERS.get(COUNTERS.idFromName(request.url)).fetch(request),
};
