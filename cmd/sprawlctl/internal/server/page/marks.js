// Finds the words in which two lines differ.

/** @typedef {{text: string, changed: boolean}} Part */

const mostEdits = 400;
/** A word is cut at 40 letters, so that a change inside a very long one can be found. Chinese has no spaces. */
const word = /(?:(?!\p{sc=Han})[\p{L}\p{N}_]){1,40}|[ \t]+|./gsu;

/** Returns the parts of each line, unless they have too little in common. @param {string} old @param {string} now */
export function compare(old, now) {
  const words = [old, now].map((line) => line.match(word) ?? /** @type {string[]} */ ([]));
  const changed = edits(words[0], words[1]);
  const [a, b] = words.map((line, side) => join(line, (i) => changed(side, i)));
  const kept = a.reduce((n, part) => n + (part.changed ? 0 : part.text.trim().length), 0);
  return kept >= Math.min((old.trim().length + now.trim().length) / 5, 200) ? [a, b] : undefined;
}

/**
 * Myers's search for the fewest edits. If they are too many, all from the first counts as changed.
 * @param {string[]} a @param {string[]} b @returns {(side: number, index: number) => boolean}
 */
function edits(a, b) {
  /** @typedef {{x: number, side?: number, index?: number, before?: Way}} Way */
  /** @type {Record<number, Way>} the furthest on each diagonal */ const ways = { 1: { x: 0 } };
  for (let d = 0; d <= mostEdits; d++) {
    for (let k = -d; k <= d; k += 2) {
      const inserts = k === -d || (k !== d && ways[k - 1].x < ways[k + 1].x);
      const before = ways[inserts ? k + 1 : k - 1];
      let x = inserts ? before.x : before.x + 1;
      const index = inserts ? x - k - 1 : x - 1;
      while (x < a.length && a[x] === b[x - k]) x++;
      ways[k] = { x, side: Number(inserts), index, before };
      if (x < a.length || x - k < b.length) continue;
      const found = [new Set(), new Set()];
      for (let way = ways[k]; way.before; way = way.before) found[way.side ?? 0].add(way.index);
      return (side, i) => found[side].has(i);
    }
  }
  const first = a.findIndex((text, i) => text !== b[i]);
  return (_, i) => i >= (first < 0 ? a.length : first);
}

/** @param {string[]} words @param {(index: number) => boolean} isChanged */
function join(words, isChanged) {
  /** @type {Part[]} */ const parts = [];
  words.forEach((text, i) => {
    // A space between two changed words goes with them.
    const changed = isChanged(i) || (text === " " && i > 0 && isChanged(i - 1) && isChanged(i + 1));
    const last = parts.at(-1);
    if (last?.changed === changed) last.text += text;
    else parts.push({ text, changed });
  });
  return parts;
}
