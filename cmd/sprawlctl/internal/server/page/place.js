// The fragment of the address says all that the page shows, so that a link, a reload and Back keep the place.

/**
 * `at` is the key of an entry, "status" or "forks". `path`, `text` and `all` are those of the log.
 * With no `run`, the page follows each new one.
 * @typedef {{workspace?: string, run?: string, at?: string, path?: string, text?: string, all?: string, token?: string}} Place
 */

/** @returns {Place} */
export function here() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (place.path) place.path = place.path.replace(/\0(dc..)/g, (_, code) => String.fromCharCode(parseInt(code, 16)));
  return place;
}

/** @param {Place} place */
export function link({ workspace, run, path, text, all, at }) {
  // An address cannot hold the stand-in for a byte that is not UTF-8, and no path has a NUL.
  path = path?.replace(/[\udc80-\udcff]/gu, (c) => `\0${c.charCodeAt(0).toString(16)}`);
  const pairs = Object.entries({ workspace, run, path, text, all, at }).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#${new URLSearchParams(pairs)}`;
}

/** A link within a client's run. @param {{workspace: string, run: string}} client @param {Place} [place] */
export const linkIn = ({ workspace, run }, place) => link({ workspace, run, ...place });
