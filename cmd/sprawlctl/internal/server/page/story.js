// A run's history, or what a search finds, as far as it has been read.

/** @import { Client } from "./api.js" */
/** @import { Edits, Entry, Log, Step, Summary } from "./types.js" */

const firstPage = 15;
const longestPage = 1000;
const editsKey = "edits-";

export class Story {
  /** @type {Map<string, Summary>} */ checkpoints = new Map();
  /** @type {Map<string, Step>} */ steps = new Map();
  /** @type {Map<string, Edits>} */ edits = new Map();
  /** @type {Set<string>} the checkpoints that steps followed */ prompts = new Set();
  /** @type {Log | undefined} the newest page */ newest;
  /** @type {{low: number, high: number}[]} the stretches of the ledger that have been read, newest first */ #read = [];

  /** @param {Client} client @param {{path?: string, text?: string, all?: string}} [filter] */
  constructor(client, filter = {}) {
    this.client = client;
    this.filter = filter;
    this.filtered = Object.values(filter).some(Boolean);
  }

  /** Reads the newest page, and reports whether anything is new. */
  async refresh() {
    const log = await this.client.log({ ...this.filter, limit: firstPage });
    const known = this.newest;
    if (JSON.stringify(log) === JSON.stringify(known)) return false;
    // A prune may have taken any of what was read.
    if (known && log.storage.checkpoints < known.storage.checkpoints) {
      for (const all of [this.checkpoints, this.steps, this.edits, this.prompts]) all.clear();
      this.#read = [];
    }
    for (const step of this.steps.values()) if (!step.outcome) this.steps.delete(step.step);
    this.newest = log;
    this.#add(log, 1 + Math.max(0, ...[...log.checkpoints, ...log.steps, ...log.edits].map((item) => item.seq)));
    return true;
  }

  /** Reads a page below a place in the ledger. Pages grow with what has been read. @param {number} before */
  async older(before) {
    const limit = Math.min(Math.max(2 * firstPage, 2 * this.steps.size, this.checkpoints.size), longestPage);
    this.#add(await this.client.log({ ...this.filter, limit, before }), before);
  }

  /** Reads the page around an entry, and none between that and the newest. @param {string} key */
  async reach(key) {
    if (this.entries().some((entry) => entry.key === key)) return;
    const id = key.replace(editsKey, "");
    const { seq } = await this.client.showStep(id).catch(() => this.client.show(id));
    await this.older(seq + firstPage);
  }

  /** @param {Log} log @param {number} high */
  #add(log, high) {
    for (const checkpoint of [...log.prompts, ...log.checkpoints]) this.checkpoints.set(checkpoint.id, checkpoint);
    for (const prompt of log.prompts) this.prompts.add(prompt.id);
    for (const step of log.steps) this.steps.set(step.step, step);
    for (const edits of log.edits) this.edits.set(edits.after, edits);
    const stretches = [...this.#read, { low: log.next ?? 0, high }].sort((a, b) => b.high - a.high);
    this.#read = [];
    for (const stretch of stretches) {
      const last = this.#read.at(-1);
      if (last && stretch.high >= last.low) last.low = Math.min(last.low, stretch.low);
      else this.#read.push(stretch);
    }
  }

  /** The places below which something is still unread, newest first. */
  gaps() {
    return this.#read.map(({ low }) => low).filter(Boolean);
  }

  /** In no order. An open step counts as the newest, and edits as older than the checkpoint that found them. @returns {Entry[]} */
  entries() {
    return [
      ...Array.from(this.steps.values(), (step) => ({ key: step.step, seq: step.outcome ? step.seq : 2 ** 52 + step.seq, time: step.started, step })),
      ...[...this.checkpoints.values()].filter((c) => !c.auto || c.names).map(markEntry),
      ...Array.from(this.edits.values(), (edits) => ({ key: editsKey + edits.after, seq: edits.seq - 0.25, time: edits.time, edits })),
    ];
  }
}

/** @param {Summary} mark @returns {Entry} */
export const markEntry = (mark) => ({ key: mark.id, seq: mark.seq, time: mark.time, mark });

/** @param {Story} story @param {Entry} entry */
export const promptOf = (story, { step }) => story.checkpoints.get(step?.prompt ?? "");

/** The checkpoint with the files as an entry left them. @param {Entry} entry */
export const stateOf = ({ key, step, edits }) => step?.after ?? step?.before ?? edits?.after ?? key;
