// The Worker of lib/actors.py. /NAME/ACT?ARGUMENT runs an act of plays.js in the Actor of that
// name, and /-/ACT?ARGUMENT runs one in the Worker's own `fetch`. What it returns is the response,
// or else goes out as JSON. So do a socket's text messages, ACT?ARGUMENT.
import { acts, hooks } from "./plays.js";

async function play(line, scene) {
  const [act, argument = ""] = line.split("?");
  return acts[act]({ ...scene, argument: decodeURIComponent(argument) });
}

async function respond(request, scene) {
  const result = await play(request.url.split("/").slice(4).join("/"), { ...scene, request });
  return result instanceof Response ? result : Response.json(result ?? null);
}

// An Actor's methods may be inherited.
class Base {
  constructor(context, env) {
    this.scene = { ...context, context, env, self: this };
    hooks.make?.(this.scene);
  }

  start(turn) {
    return hooks.start?.({ ...this.scene, turn });
  }

  alarm(turn) {
    return hooks.alarm({ ...this.scene, turn });
  }
}

export class Player extends Base {
  fetch(request, turn) {
    if (request.url.endsWith("/unanswered")) return "no Response";
    return respond(request, { ...this.scene, turn });
  }

  async socketMessage(socket, data, turn) {
    if (typeof data !== "string" || !(data.split("?")[0] in acts)) return socket.send(data);
    const result = await play(data, { ...this.scene, socket, turn });
    if (result !== undefined) await socket.send(JSON.stringify(result));
  }

  socketClose(socket, event, turn) {
    return hooks.end?.({ ...this.scene, socket, event, turn });
  }

  socketError(socket, event, turn) {
    return hooks.end?.({ ...this.scene, socket, event, turn });
  }
}

export default {
  async fetch(request, env) {
    const stub = (name) => env.ACTORS.get(env.ACTORS.idFromName(name));
    const name = request.url.split("/")[3];
    if (name === "-") return respond(request, { env, stub });
    return stub(name).fetch(request).catch((error) => Response.json(error.name, { status: 599 }));
  },
};
