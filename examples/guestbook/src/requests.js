/** An answer for the visitor, not a fault of ours. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {FormData} form @param {string} name @param {number} longest */
export function textField(form, name, longest) {
  const value = form.get(name);
  const text = typeof value === "string" ? value.replaceAll("\r\n", "\n").trim() : "";
  if (!text || text.length > longest) {
    throw new Refusal(400, `The ${name} must have 1 to ${longest} characters.`);
  }
  return text;
}

/** @param {string} text */
async function digest(text) {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return new Uint8Array(hash).join();
}

/**
 * Compares digests, so that the time it takes says nothing about the key.
 * @param {Request} request @param {string} key
 */
export async function requireAdmin(request, key) {
  const given = request.headers.get("Authorization") ?? "";
  if (await digest(given) !== await digest(`Bearer ${encodeURIComponent(key)}`)) {
    throw new Refusal(403, "That is not the admin key.");
  }
}
