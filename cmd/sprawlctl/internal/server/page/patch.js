// One file's patch: its lines, and in words whatever lines do not show.

/** @import { Part } from "./marks.js" */
/** @import { Patch } from "./types.js" */
import { allVisible, aside, el, paged, tool, visible } from "./dom.js";
import { compare } from "./marks.js";
import { say } from "./words.js";

const linesAtOnce = 600;
const longestLine = 2000; // a longer one shows only this much around each change:
const context = 80;
const partnersTried = 4;

/**
 * A line of a hunk, or its heading. A removed one has the added lines that may have taken its place.
 * @typedef {{sign: string, text: string, old?: number, now?: number, partners?: {lines: Line[], next: number}, parts?: Part[]}} Line
 */

/** @param {Patch} patch */
export function drawPatch(patch) {
  const lines = parse(patch.patch);
  return el("div", "", ...notes(patch, lines).map(aside), lines.length > 0 && paged(lines, drawLine, linesAtOnce, el("div", "patch")));
}

/** @param {string} patch in git's format */
function parse(patch) {
  /** @type {Line[]} */ const lines = [];
  let partners = { lines: /** @type {Line[]} */ ([]), next: 0 };
  let [old, now] = [NaN, NaN];
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    const [sign, text] = [line[0], line.slice(1)];
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [old, now] = [Number(hunk[1]), Number(hunk[2])];
    // A link that became a file has a second header, whose first line ends the hunk.
    else if (line.startsWith("diff ")) old = now = NaN;
    if (Number.isNaN(old)) continue;
    if (hunk || sign === " " || (sign === "-" && partners.lines.length > 0)) partners = { lines: [], next: 0 };
    if (sign === " ") lines.push({ sign, text, old: old++, now: now++ });
    else if (sign === "-") lines.push({ sign, text, old: old++, partners });
    else if (sign === "+") partners.lines.push(lines[lines.push({ sign, text, now: now++ }) - 1]);
    else lines.push({ sign: "", text: hunk ? line : say().noNewline });
  }
  return lines;
}

/** @param {Patch} patch @param {Line[]} lines */
function notes({ patch, kind, binary, private: hidden }, lines) {
  const words = say();
  const [oldMode, newMode] = [/^old mode (\d+)/m, /^new mode (\d+)/m].map((header) => header.exec(patch)?.[1]);
  const [old, now] = ["+", "-"].map((other) => lines.filter(({ sign }) => sign && sign !== other).map(({ text }) => `${text}\n`).join(""));
  const onlyEndings = old !== now && old.replaceAll("\r\n", "\n") === now.replaceAll("\r\n", "\n");
  const empty = lines.length === 0 && !binary && !hidden;
  return [
    kind === "renamed" && words.moved,
    oldMode && newMode ? words.modeChange(oldMode.slice(3), newMode.slice(3)) : kind === "mode" && words.permissions,
    /^(new|deleted) file mode 120000/m.test(patch) && words.link,
    hidden ? words.privateHelp : binary && words.binary,
    empty && { added: words.emptyAdded, deleted: words.emptyDeleted, modified: words.sameText }[kind],
    patch.includes("\ufffd") && words.notUTF8,
    onlyEndings && words.endings(now.length > old.length ? "LF → CRLF" : "CRLF → LF"),
  ].filter((note) => typeof note === "string");
}

/** Marks a removed line and the first of the next few added ones that is like it. @param {Line} line */
function pair(line) {
  const { partners } = line;
  if (!partners) return;
  for (const [i, partner] of partners.lines.slice(partners.next, partners.next + partnersTried).entries()) {
    const parts = compare(line.text, partner.text);
    if (!parts) continue;
    [line.parts, partner.parts] = parts;
    partners.next += i + 1;
    return;
  }
}

/** @param {Line} line */
function drawLine(line) {
  const { sign, text } = line;
  if (!sign) return el("div", "hunk", visible(text));
  pair(line);
  const parts = line.parts ?? [{ text, changed: false }];
  return el("div", sign === "+" ? "add" : sign === "-" ? "remove" : "",
    el("span", "number", String(line.old ?? "")), el("span", "number", String(line.now ?? "")), el("span", "sign", sign),
    el("span", "text", ...parts.map((part, i) => drawPart(part, i === parts.length - 1, text.length > longestLine))));
}

/** A line's CR, a tab or a character of no width, shows only if that is what changed. @param {Part} part @param {boolean} last @param {boolean} shorten */
function drawPart({ text, changed }, last, shorten) {
  if (last) text = text.replace(/\r$/, changed ? "␍" : "");
  if (changed && !text.trim()) text = text.replaceAll("\t", "→\t");
  const [name, spell] = changed ? /** @type {const} */ (["mark", allVisible]) : /** @type {const} */ (["span", visible]);
  const whole = () => el(name, "", spell(text));
  if (!shorten || text.length <= 3 * context) return whole();
  /** @type {HTMLElement} */
  const cut = el(name, "", spell(text.slice(0, context)),
    tool(say().characters(text.length - 2 * context), () => cut.replaceWith(whole())), spell(text.slice(-context)));
  return cut;
}
