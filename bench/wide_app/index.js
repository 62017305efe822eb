// A POST names what to call: on `env` at /, and on that Actor's context at /actor/NAME.

/**
 * The body is a list, in which a string takes a member and a list calls the last one taken.
 * @param {any} value
 * @param {Request} request
 */
async function evaluate(value, request) {
  let owner;
  for (const step of await request.json()) {
    [owner, value] = [value, await (Array.isArray(step) ? value.apply(owner, step) : value[step])];
  }
  if (value instanceof ArrayBuffer) value = { body: value };
  if (value?.body) value = await new Response(value.body).text();
  return Response.json({ result: value ?? null });
}

export class Nap {
  /** @param {any} _event @param {any} step */
  async run(_event, step) {
    await step.do("before", () => ({}));
    await step.sleep("nap", 86400);
  }
}

export class Keeper {
  /** @param {any} context */
  constructor(context) {
    this.context = context;
  }

  /** @param {Request} request */
  async fetch(request) {
    if (request.method === "POST") return evaluate(this.context, request);
    return (await this.context.sockets.accept(request)).response;
  }

  /** @param {any} socket @param {string} data */
  async socketMessage(socket, data) {
    await socket.setAttachment(await socket.getAttachment());
    await socket.send(data);
  }

  alarm() {}
  socketClose() {}
  socketError() {}
}

export default {
  /** @param {Request} request @param {any} env */
  fetch(request, env) {
    const name = request.url.split("/actor/")[1];
    if (name) return env.ACTORS.get(env.ACTORS.idFromName(name)).fetch(request);
    return request.method === "POST" ? evaluate(env, request) : new Response("hello");
  },
};
