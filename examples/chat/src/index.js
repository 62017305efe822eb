// Files in public/ are served before this code is asked, so it only leads sockets to their rooms.
export { Room } from "./room.js";

export default {
  /** @param {Request} request @param {{ROOMS: ActorNamespace}} env */
  fetch(request, env) {
    const url = new URL(request.url);
    const room = /^\/rooms\/([\w-]{1,40})$/.exec(url.pathname)?.[1];

    if (!room) {
      return new Response("There is no such page.", { status: 404 });
    }
    if (request.headers.get("Upgrade")?.toLowerCase() !== "websocket") {
      return new Response("A room takes WebSockets.", { status: 426 });
    }
    // A browser lets a page of any site open a WebSocket.
    if ((request.headers.get("Origin") ?? url.origin) !== url.origin) {
      return new Response("That page belongs to another site.", { status: 403 });
    }
    return env.ROOMS.get(env.ROOMS.idFromName(room)).fetch(request);
  },
};
