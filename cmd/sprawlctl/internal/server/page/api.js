// The client of the HTTP API. The types are the parts of openapi.json that the page reads.

/**
 * @typedef {{name: string, cursor: string, actor: string, active: string}} Run
 * @typedef {{runs: Run[], workspace: string, workspaces: string[], control: boolean}} Runs
 * @typedef {{path: string, reason: string, folder?: boolean, private?: boolean, rebuilt?: boolean}} Exclusion
 * @typedef {{id: string, title: string, actor: string, model?: string, time: string, seq: number, auto: boolean,
 *   head: string, branch: string, scope: string[], grade: string, reasons: string[], changed: number}} Summary
 * @typedef {Summary & {excluded: Exclusion[]}} Checkpoint
 * @typedef {{step: string, kind: string, actor: string, title?: string, command?: string[], receipt?: string,
 *   attempt?: number, scope?: string[], target?: string, before: string, after?: string, started: string,
 *   outcome?: string, exit?: number, git?: string, grade: string, reasons: string[], changed: number, seq: number}} Step
 * @typedef {{used: number, quota: number, checkpoints: number, near_limit: boolean}} Usage
 * @typedef {{host: string, message: string, hint: string, count: number, last?: string}} HookFailure
 * @typedef {{hook_failures: HookFailure[], cursor: string, checkpoints: Summary[], steps: Step[], undo?: string, redo?: string, next?: number, storage: Usage}} Log
 * @typedef {{path: string, kind: string, from?: string, added: number, removed: number, binary: boolean, private?: boolean}} Change
 * @typedef {{changes: Change[], more: boolean}} Changes
 * @typedef {{path: string, kind: string, detail: string}} Conflict
 * @typedef {{hook_failures: HookFailure[], changes: {path: string, kind: string, from?: string, folder?: boolean, breaks_link?: boolean, private?: boolean}[], change_count: number,
 *   conflicts: Conflict[], conflict_count: number, left: {path: string, reason: string, lost: boolean, detail?: string, rebuilt?: boolean}[],
 *   left_count: number, index: boolean, git?: {text: string}[], digest: string, cursor: string, target: string, subject?: Step, step?: string}} Trip
 * @typedef {{dir: string, run: string, left: Exclusion[]}} Fork
 */

/** A failure that the server explained, as opposed to one of the network. */
export class Refusal extends Error {
  /** @param {number} status @param {{message: string, hint: string}} error */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.hint = error.hint;
  }
}

/** Keeps a token for this tab only. @param {string} token */
export function signIn(token) {
  // What no header can carry would make fetch throw instead of being refused.
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Unlike crypto.randomUUID, this works on a page that is not on localhost. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Percent-encodes a name, in which a lone surrogate stands for a byte that is not UTF-8. @param {string} text */
function encode(text) {
  return Array.from(text, (c) => (/[\udc80-\udcff]/u.test(c) ? `%${(c.charCodeAt(0) & 0xff).toString(16)}` : encodeURIComponent(c))).join("");
}

/** The API as one run of one workspace sees it. An empty workspace is the served one. */
export class Client {
  /** @param {string} workspace @param {string} run */
  constructor(workspace, run) {
    this.workspace = workspace;
    this.run = run;
    this.base = `runs/${encode(run)}/workspace-checkpoints`;
  }

  /** @param {string} path @param {Record<string, string | number | undefined>} query @param {object} [body] */
  async #call(path, query, body) {
    const pairs = Object.entries({ workspace: this.workspace, ...query }).filter(([, value]) => value);
    const response = await fetch(`api/v1/${path}?${pairs.map(([name, value]) => `${name}=${encode(String(value))}`).join("&")}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const reply = await response.json();
    if (!response.ok) throw new Refusal(response.status, reply.error);
    return reply;
  }

  /** @returns {Promise<Runs>} */
  runs() {
    return this.#call("runs", {});
  }

  /** @param {number} limit @param {number} [before] @returns {Promise<Log>} */
  log(limit, before) {
    return this.#call(this.base, { limit, before });
  }

  /** @param {string} id @returns {Promise<Checkpoint>} */
  show(id) {
    return this.#call(`${this.base}/${id}`, {});
  }

  /** @param {string} id @returns {Promise<{unsaved: Exclusion[]}>} */
  showStep(id) {
    return this.#call(`runs/${encode(this.run)}/steps/${id}`, {});
  }

  /** @param {string} id @param {string | undefined} from @param {number} limit @returns {Promise<Changes>} */
  changes(id, from, limit) {
    return this.#call(`${this.base}/${id}/changes`, { from, limit });
  }

  /** @param {string} id @param {string | undefined} from @param {string} path @returns {Promise<{patch: string}>} */
  diff(id, from, path) {
    return this.#call(`${this.base}/${id}/diff`, { from, path });
  }

  /** @param {object} body @returns {Promise<Checkpoint>} */
  capture(body) {
    return this.#call(this.base, {}, body);
  }

  /** @param {string} verb "preview", or a kind of travel @param {object} body @returns {Promise<Trip>} */
  travel(verb, body) {
    return this.#call(`${this.base}/${verb}`, {}, body);
  }

  /** @param {object} body @returns {Promise<Fork>} */
  fork(body) {
    return this.#call(`${this.base}/fork`, {}, body);
  }
}
