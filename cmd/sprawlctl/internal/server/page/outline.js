// Lays a story out in rows: newest first, but with each prompt above its steps.

/** @import { Story } from "./story.js" */
/** @import { Entry } from "./types.js" */
import { markEntry, promptOf } from "./story.js";

/**
 * A Row is an entry, a fold of steps that changed nothing, or a gap that is still to be read.
 * It is nested if a prompt above has led to it.
 * @typedef {{id: string, entry?: Entry, fold?: Entry[], open?: boolean, gap?: number, nested?: boolean}} Row
 */

/** @param {Story} story @param {Set<string>} unfolded the keys of steps whose fold is open @returns {Row[]} */
export function outline(story, unfolded) {
  /** @type {{seq: number, entry?: Entry, gap?: number}[]} */
  const items = [...story.entries().map((entry) => ({ seq: entry.seq, entry })), ...story.gaps().map((gap) => ({ seq: gap - 0.5, gap }))];
  /** @type {Row[]} */ const rows = [];
  const late = lateAmong(items.sort((a, b) => b.seq - a.seq));
  const headed = new Set();
  let heading = "";
  for (const { entry, gap } of items) {
    if (!entry) {
      rows.push({ id: `gap-${gap}`, gap });
      heading = "";
      continue;
    }
    if (headed.has(entry.key)) continue;
    const prompt = late.has(entry) ? undefined : promptOf(story, entry);
    if (prompt && prompt.id !== heading) {
      rows.push({ id: headed.has(prompt.id) ? `${prompt.id}-${entry.key}` : prompt.id, entry: markEntry(prompt) });
      headed.add(prompt.id);
    }
    if (prompt || (entry.mark && !entry.mark.auto)) heading = prompt?.id ?? "";
    const nested = Boolean(prompt);
    const last = rows.at(-1);
    if (story.filter.text || !isIdle(entry)) rows.push({ id: entry.key, entry, nested });
    else if (last?.fold && last.nested === nested) last.fold.push(entry);
    else rows.push({ id: "", fold: [entry], nested });
  }
  return rows.flatMap((row) => {
    if (!row.fold) return [row];
    const open = row.fold.some(({ key }) => unfolded.has(key));
    const inside = open ? row.fold.map((entry) => ({ id: entry.key, entry, nested: row.nested })) : [];
    return [{ ...row, id: `fold-${row.fold.at(-1)?.key}`, open }, ...inside];
  });
}

/**
 * The steps that a subagent made after its run's next prompt. Each would split that prompt's steps with another heading.
 * @param {{entry?: Entry}[]} items newest first
 */
function lateAmong(items) {
  const [lastPrompts, late] = [new Map(), new Set()];
  for (const { entry } of items.toReversed()) {
    const { mark, step } = entry ?? {};
    if (mark && !mark.auto) lastPrompts.set(mark.run, mark.id);
    if (step?.subagent && lastPrompts.get(step.run) !== step.prompt) late.add(entry);
  }
  return late;
}

/** A failure is news even if it changed nothing, and so is a travel. @param {Entry} entry */
const isIdle = ({ step }) => step?.outcome === "completed" && !step.changed && !step.touched && !step.target;
