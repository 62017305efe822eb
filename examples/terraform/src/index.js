export default {
  /**
   * @param {Request} request
   * @param {any} env
   */
  async fetch(request, env) {
    const { rows } = await env.DB.execute("INSERT INTO visits (path) VALUES (?) RETURNING id", [
      new URL(request.url).pathname,
    ]);
    return new Response(`${env.GREETING}, visitor ${rows[0].id}\n`);
  },
};
