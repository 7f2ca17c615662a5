// The client of the HTTP API.

/** @import { Changes, Checkpoint, Fork, Log, Patch, Removal, Runs, Status, Step, Subject, Trip } from "./types.js" */
import { clickEnded } from "./click.js";

/** A poll that takes longer is given up, so that the next can start. */
const longestPoll = 60_000;

/** Who the history says has acted. */
export const actor = "web";

/** A failure that the server explained. */
export class Refusal extends Error {
  /** @param {number} status @param {{code: string, message: string}} error */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.code = error.code;
  }
}

/** No answer came, so a write may or may not have happened. */
export class Silence extends Error {}

/** Keeps a token for this tab only. @param {string} text a token, or a link that has one */
export function signIn(text) {
  const token = /[#&]token=([^&\s]+)/.exec(text)?.[1] ?? text;
  // What no header can carry would make fetch throw instead of being refused.
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Percent-encodes a name, in which a lone surrogate stands for a byte that is not UTF-8. @param {string} text */
function encode(text) {
  return Array.from(text, (c) => (/[\udc80-\udcff]/u.test(c) ? `%${(c.charCodeAt(0) & 0xff).toString(16)}` : encodeURIComponent(c))).join("");
}

/** @typedef {Record<string, string | number | undefined>} Query */

/** The API as one run of one workspace sees it. An empty workspace is the served one. */
export class Client {
  /** @param {string} workspace @param {string} run */
  constructor(workspace, run) {
    this.workspace = workspace;
    this.run = run;
    this.base = `runs/${encode(run)}`;
    this.checkpoints = `${this.base}/workspace-checkpoints`;
  }

  /** @param {string} route @param {Query} [query] @param {object} [body] @param {AbortSignal} [signal] */
  async #call(route, query, body, signal) {
    const pairs = Object.entries({ workspace: this.workspace, ...query }).filter(([, value]) => value);
    const url = `api/v1/${route}?${pairs.map(([name, value]) => `${name}=${encode(String(value))}`).join("&")}`;
    const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
    let response, reply;
    try {
      response = await fetch(url, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal });
      const { headers: told } = response;
      reply = told.get("Content-Type") === "text/x-diff" ? { blob: await response.blob(), withheld: Number(told.get("Sprawl-Withheld")) } : await response.json();
    } catch (cause) {
      throw new Silence("no answer", { cause });
    }
    await clickEnded();
    if (!response.ok) throw new Refusal(response.status, reply.error);
    return reply;
  }

  /** @returns {Promise<Runs>} */
  runs() {
    return this.#call("runs", {}, undefined, AbortSignal.timeout(longestPoll));
  }

  /** @param {Query} query @returns {Promise<Log>} */
  log(query) {
    return this.#call(this.checkpoints, query, undefined, AbortSignal.timeout(longestPoll));
  }

  /** @returns {Promise<Status>} */
  status() {
    return this.#call(`${this.base}/status`);
  }

  /** @param {string} id @returns {Promise<Checkpoint>} */
  show(id) {
    return this.#call(`${this.checkpoints}/${encode(id)}`);
  }

  /** @param {string} id @returns {Promise<Step>} */
  showStep(id) {
    return this.#call(`${this.base}/steps/${encode(id)}`);
  }

  /** What a step or a prompt changed. @param {string} id @returns {Subject} */
  work(id) {
    return { route: `${this.base}/steps/${id}` };
  }

  /** @param {string} from @param {string} [to] by default the files as they are now @returns {Subject} */
  between(from, to) {
    return { route: to ? `${this.checkpoints}/${to}` : `${this.base}/present`, from };
  }

  /** What a fork has changed. One that lies elsewhere has only its checkpoints. @param {Fork} fork @returns {Subject} */
  workOf({ dir, source, latest }) {
    return dir ? { route: `forks/${encode(dir)}` } : this.between(source, latest);
  }

  /** @param {Subject} subject @param {number} limit @param {number} [offset] @returns {Promise<Changes>} */
  changes({ route, ...query }, limit, offset) {
    return this.#call(`${route}/changes`, { ...query, limit, offset });
  }

  /** @param {Subject} subject with a path @returns {Promise<Patch>} */
  diff({ route, ...query }) {
    return this.#call(`${route}/diff`, query);
  }

  /** @param {Subject} subject @returns {Promise<{blob: Blob, withheld: number}>} */
  patch({ route, ...query }) {
    return this.#call(`${route}/patch`, query);
  }

  /** @param {object} body @returns {Promise<Checkpoint>} */
  capture(body) {
    return this.#call(this.checkpoints, {}, body);
  }

  /** @param {object} body @returns {Promise<unknown>} */
  name(body) {
    return this.#call("names", {}, body);
  }

  /** @param {string} verb "preview", or a kind of travel @param {object} body @returns {Promise<Trip>} */
  travel(verb, body) {
    return this.#call(`${this.checkpoints}/${verb}`, {}, body);
  }

  /** @param {object} body @returns {Promise<Fork>} */
  fork(body) {
    return this.#call(`${this.checkpoints}/fork`, {}, body);
  }

  /** @returns {Promise<{forks: Fork[]}>} */
  forks() {
    return this.#call("forks");
  }

  /** @param {object} body @returns {Promise<Removal>} */
  removeFork(body) {
    return this.#call("forks/remove", {}, body);
  }
}
