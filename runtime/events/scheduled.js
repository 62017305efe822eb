// A match of a cron trigger.

const { Response } = globalThis;

/**
 * @param {Request} request
 * @param {import("../main.js").Scope} scope
 */
export default async function (request, { module, env, newContext }) {
  await module.default.scheduled(Object.freeze(await request.json()), env, newContext());
  return new Response(null, { status: 204 });
}
