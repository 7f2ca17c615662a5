// What is not covered, and what did not come back.

/** @import { Child } from "./dom.js" */
/** @import { Changes, Exclusion, Left, Step } from "./types.js" */
import { el, paged, pathOf, tag, visible } from "./dom.js";
import { original } from "./trouble.js";
import { say, word } from "./words.js";

/** A step's own reasons. The rest are the whole workspace's, or true of every command. @param {Step} step */
export const doubtsOf = (step) => step.reasons.filter((reason) => ["overlapped_another_step", "may_include_edits_by_others", "after_not_captured"].includes(reason));

/** @param {Step} step @returns {Child[]} */
export function caveats(step) {
  const outside = "effects_outside_workspace_not_covered";
  return [gaps(doubtsOf(step), []), step.reasons.includes(outside) && el("p", "aside", say().reasons[outside])];
}

/** @param {{reason: string, rebuilt?: boolean}} path */
const reasonOf = ({ reason, rebuilt }) => (rebuilt ? "excluded_generated" : reason);

/** Paths by the reason for which they are not saved. @param {string[]} reasons @param {Exclusion[]} excluded */
export function gaps(reasons, excluded) {
  const byReason = new Map(reasons.map((reason) => [reason, /** @type {Exclusion[]} */ ([])]));
  for (const path of excluded.filter((x) => !x.private)) {
    if (!byReason.has(reasonOf(path))) byReason.set(reasonOf(path), []);
    byReason.get(reasonOf(path))?.push(path);
  }
  return byReason.size > 0 && el("div", reasons.length ? "note partial" : "note", el("h3", "", say().notCovered),
    ...Array.from(byReason, ([reason, paths]) => el("div", "", el("p", "", word(say().reasons, reason)), paths.length > 0 && chips(paths))));
}

/** @param {{path: string, folder?: boolean}[]} paths */
export const chips = (paths) => paged(paths, pathOf, undefined, el("div", "chips"));

/** What a step did to paths that no checkpoint holds. @param {Changes["unsaved"]} changes */
export function unsaved(changes) {
  return changes && el("div", { id: "unsaved", className: "note partial" }, el("h3", "", say().unsavedChanges),
    paged(changes, (change) => el("div", "item", tag(word(say().verbs, change.kind), change.kind), pathOf(change), el("span", "aside", word(say().reasons, reasonOf(change))))));
}

/** Rebuilt output that stays is no loss. @param {Left} file */
export const isNews = ({ rebuilt, lost }) => lost || !rebuilt;

/** The paths that a travel does not write. @param {Left[]} left @param {(file: Left) => Child} [way] */
export function leftBehind(left, way) {
  /** @param {string} heading @param {string} tone @param {Left[]} files */
  const part = (heading, tone, files) => files.length > 0 && el("div", `note left ${tone}`, el("h3", "", heading),
    paged(files, (file) => el("div", "item", pathOf(file), whyLeft(file), way?.(file))));
  const named = left.filter(isNews);
  return [part(say().lost, "bad", named.filter((file) => file.lost)), part(say().left, "partial", named.filter((file) => !file.lost))];
}

/** Whether a file was saved, and is left only because it has changed since or is in use. @param {Left} file */
export const isLeftAlone = ({ lost, detail, was, reason }) => Boolean(detail) && !lost && !was && !["nested_history", "excluded_worktree", "unseen"].includes(reason);

/** @param {Left} file */
function whyLeft(file) {
  if (file.was) return el("span", "aside", say().seemsRenamed(visible(file.was)));
  if (isLeftAlone(file)) return el("span", "aside", say().leftAlone);
  return file.detail ? original(file.detail) : el("span", "aside", word(say().reasons, reasonOf(file)));
}
