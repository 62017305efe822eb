// Files in public/ are served before this code is asked, so it only has the API.
import { Refusal, requireAdmin, textField } from "./requests.js";

/**
 * @typedef {object} Env
 * @property {string} TITLE
 * @property {string} ADMIN_KEY
 * @property {KVNamespace} SETTINGS
 * @property {SQLiteDatabase} DB
 * @property {ObjectBucket} PHOTOS
 * @typedef {(request: Request, env: Env, id: string) => Promise<Response>} Handler
 */

// Not SVG, which can hold scripts.
const PHOTO_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];
const MAX_FORM_BYTES = 5 << 20;

/** @type {Handler} */
async function readBook(_request, env) {
  const [notice, { rows }] = await Promise.all([
    env.SETTINGS.get("notice"),
    env.DB.query("SELECT * FROM notes ORDER BY id DESC LIMIT 100"),
  ]);
  return Response.json({
    title: env.TITLE,
    notice: notice && new TextDecoder().decode(notice),
    notes: rows,
  });
}

/** @param {Request} request */
async function readForm(request) {
  if (Number(request.headers.get("Content-Length") ?? Infinity) > MAX_FORM_BYTES) {
    throw new Refusal(413, "A note with its picture may be 5 MB.");
  }
  return request.formData().catch(() => {
    throw new Refusal(400, "That is not a form.");
  });
}

/** @type {Handler} */
async function addNote(request, env) {
  const form = await readForm(request);
  const [name, message] = [textField(form, "name", 60), textField(form, "message", 500)];
  const file = form.get("photo");
  let photo = null;

  if (file instanceof File && file.size > 0) {
    if (!PHOTO_TYPES.includes(file.type)) {
      throw new Refusal(415, "A picture must be a PNG, JPEG, WebP or GIF.");
    }
    photo = crypto.randomUUID();
    await env.PHOTOS.put(photo, await file.arrayBuffer(), { contentType: file.type });
  }
  const { rows } = await env.DB.execute(
    "INSERT INTO notes (name, message, photo) VALUES (?, ?, ?) RETURNING *",
    [name, message, photo],
  );
  return Response.json(rows[0], { status: 201 });
}

/** @type {Handler} */
async function removeNote(request, env, id) {
  await requireAdmin(request, env.ADMIN_KEY);
  const { rows } = await env.DB.execute("DELETE FROM notes WHERE id = ? RETURNING photo", [id]);
  if (rows[0]?.photo) {
    await env.PHOTOS.delete(String(rows[0].photo));
  }
  return new Response(null, { status: 204 });
}

/** @type {Handler} */
async function setNotice(request, env) {
  await requireAdmin(request, env.ADMIN_KEY);
  await env.SETTINGS.put("notice", textField(await readForm(request), "notice", 200));
  return new Response(null, { status: 204 });
}

/** @type {Handler} */
async function readPhoto(_request, env, key) {
  const photo = await env.PHOTOS.get(key);
  if (!photo) {
    throw new Refusal(404, "There is no such picture.");
  }
  return new Response(photo.body, {
    headers: {
      "Content-Type": photo.contentType ?? "application/octet-stream",
      "Cache-Control": "max-age=31536000, immutable",
      "X-Content-Type-Options": "nosniff",
    },
  });
}

/** @type {[RegExp, Handler][]} */
const ROUTES = [
  [/^GET \/api\/book$/, readBook],
  [/^POST \/api\/notes$/, addNote],
  [/^DELETE \/api\/notes\/(\d+)$/, removeNote],
  [/^PUT \/api\/notice$/, setNotice],
  [/^GET \/photos\/([\da-f-]{36})$/, readPhoto],
];

export default {
  /** @param {Request} request @param {Env} env */
  async fetch(request, env) {
    const line = `${request.method} ${new URL(request.url).pathname}`;
    try {
      for (const [pattern, handler] of ROUTES) {
        const match = pattern.exec(line);
        if (match) {
          return await handler(request, env, match[1]);
        }
      }
      throw new Refusal(404, "There is no such page.");
    } catch (error) {
      if (error instanceof Refusal) {
        return new Response(error.message, { status: error.status });
      }
      throw error; // the visitor gets a 500, and `tako logs guestbook` the cause
    }
  },
};
