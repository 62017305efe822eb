// import() within a bundle. src/wire/specifier.c follows the same rules for static imports.

import { namedError } from "./host.js";

/**
 * The path that a specifier names, if it is allowed.
 * @param {string} specifier
 * @param {string} importer
 */
function resolve(specifier, importer) {
  if (!/^\.{0,2}\//.test(specifier) || /[\\?#]/.test(specifier)) return undefined;
  const fromRoot = specifier.startsWith("/");
  const path = fromRoot ? [] : importer.split("/").slice(0, -1);

  for (const segment of specifier.slice(fromRoot ? 1 : 0).split("/")) {
    if (segment === "" || (segment === ".." && path.pop() === undefined)) return undefined;
    if (segment !== "." && segment !== "..") path.push(segment);
  }
  return path.join("/");
}

/** @param {Record<string, (() => Promise<object>) | null>} files A source map is null. */
export function loader(files) {
  return async (/** @type {unknown} */ specifier, /** @type {string} */ importer) => {
    const text = `${specifier}`;
    const load = files[resolve(text, importer) ?? ""];
    if (load) return load();

    const start = `${importer} cannot import ${JSON.stringify(text)}`;
    throw load === null
      ? namedError("unsupported_media_type", `${start}: it is a source map`)
      : namedError("module_not_found", `${start}: that is no file of the bundle`);
  };
}
