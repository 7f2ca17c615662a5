// A run's history as far as it has been read, and the rows that tell it.

/** @import { Client, Log, Step, Summary } from "./api.js" */
import { short, visible } from "./dom.js";
import { say, word } from "./words.js";

/**
 * An Entry is a step or a checkpoint. Its files are those of `at`, and its changes count from `from`.
 * @typedef {{key: string, seq: number, time: string, at: string, from?: string, item: Step | Summary, step?: Step}} Entry
 * @typedef {{key: string, folded: Entry[], open: boolean}} Fold
 * @typedef {Entry | Fold} Row
 */

const newestPage = 100;
const olderPage = 1000;

export class Story {
  /** @type {Map<string, Summary>} */ checkpoints = new Map();
  /** @type {Map<string, Step>} */ steps = new Map();
  /** @type {Set<string>} the keys of steps whose fold is open */ unfolded = new Set();
  /** @type {Log | undefined} the newest page */ newest;
  /** @type {number | undefined} where the next older page starts */ next;
  #loading = false;

  /** @param {Client} client */
  constructor(client) {
    this.client = client;
  }

  /** Reads the newest page, and reports whether anything is new. */
  async refresh() {
    const log = await this.client.log(newestPage);
    const known = this.newest;
    if (JSON.stringify(log) === JSON.stringify(known)) return false;
    // After a prune, or more news than a page holds, what was read no longer joins on.
    if (!known || log.storage.checkpoints < known.storage.checkpoints || (log.next ?? 0) > topOf(known)) {
      this.checkpoints.clear();
      this.steps.clear();
      this.next = log.next;
    }
    this.newest = log;
    this.#add(log);
    return true;
  }

  /** Reads one more page, and reports whether it did. */
  async older() {
    const before = this.next;
    if (!before || this.#loading) return false;
    this.#loading = true;
    try {
      const log = await this.client.log(olderPage, before);
      if (this.next === before) {
        this.next = log.next;
        this.#add(log);
      }
      return true;
    } finally {
      this.#loading = false;
    }
  }

  /** @param {Log} log */
  #add(log) {
    for (const checkpoint of log.checkpoints) this.checkpoints.set(checkpoint.id, checkpoint);
    for (const step of log.steps) this.steps.set(step.step, step);
  }

  /** An automatic checkpoint is an entry only if it holds changes that no step accounts for. */
  #entries() {
    /** @type {Entry[]} */ const entries = [];
    const results = new Set();
    for (const step of this.steps.values()) {
      entries.push({ key: step.step, seq: step.seq, time: step.started, at: step.after ?? step.before, from: step.before, item: step, step });
      if (step.after !== step.before) results.add(step.after);
    }
    for (const c of this.checkpoints.values()) {
      if (!c.auto || (c.changed > 0 && !results.has(c.id))) entries.push({ key: c.id, seq: c.seq, time: c.time, at: c.id, item: c });
    }
    return entries.sort((a, b) => b.seq - a.seq);
  }

  /** Newest first, with each stretch of steps that changed nothing behind one row. */
  rows() {
    /** @type {Row[]} */ const rows = [];
    for (const entry of this.#entries()) {
      const last = rows.at(-1);
      if (!entry.step?.outcome || entry.step.changed > 0) rows.push(entry);
      else if (last && "folded" in last) last.folded.push(entry);
      else rows.push({ key: "", folded: [entry], open: false });
    }
    return rows.flatMap((row) => {
      if (!("folded" in row)) return [row];
      row.key = `fold-${row.folded.at(-1)?.key}`;
      row.open = row.folded.some((entry) => this.unfolded.has(entry.key));
      return row.open ? [row, ...row.folded] : [row];
    });
  }

  /** @param {Fold} fold */
  toggle(fold) {
    for (const { key } of fold.folded) this.unfolded[fold.open ? "delete" : "add"](key);
  }

  /** @param {Step | Summary} item @returns {string} */
  titleOf(item) {
    if ("id" in item) return visible(item.title) || (item.auto ? say().outside : say().checkpoint);
    if (item.title || item.command) return visible(item.title ?? item.command?.map(quote).join(" ") ?? "");
    const kind = word(say().kinds, item.kind);
    if (!item.target) return kind;
    const subject = this.steps.get(item.target);
    const target = subject && !subject.target ? this.titleOf(subject) : visible(this.checkpoints.get(item.target)?.title ?? "");
    return `${kind} · ${target || short(item.target)}`;
  }
}

/** @param {Log} log */
const topOf = (log) => Math.max(0, ...[...log.checkpoints, ...log.steps].map((item) => item.seq));

/** Shows where one argument ends and the next begins. @param {string} argument */
const quote = (argument) => (/^[^\s'"]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`);

/** @param {Summary} checkpoint */
export function placeOf({ branch, head }) {
  return `${visible(branch.replace(/^refs\/heads\//, "")) || say().detached}${head && ` @ ${head.slice(0, 7)}`}`;
}

/** Whether an entry has a diff to ask for. @param {Entry} entry */
export const hasChanges = (entry) => entry.item.changed > 0 && entry.at !== entry.from && entry.item.grade !== "unavailable";
