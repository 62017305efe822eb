export default {
  async fetch(request, env) {
    if (new URL(request.url).pathname !== "/api/visit") {
      return new Response("Not found\n", { status: 404 });
    }
    const last = await env.VISITS.get("last");
    await env.VISITS.put("last", new Date().toISOString());
    return Response.json({ last: last && new TextDecoder().decode(last) });
  },
};
