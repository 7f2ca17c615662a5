// Draws one row of the timeline.

/** @import { Row } from "./outline.js" */
/** @import { Story } from "./story.js" */
/** @import { Changes, Entry } from "./types.js" */
import { counts, el, tag, visible } from "./dom.js";
import { doubtsOf } from "./gaps.js";
import { promptOf, stateOf } from "./story.js";
import { oneLine, outcomeTag, placeOf, subagentTag, titleOf, withoutFiles } from "./titles.js";
import { briefTime, say } from "./words.js";

/** @param {Story} story @param {Row} row @param {Changes} [changes] if they have been read */
export function drawRow(story, { entry, fold, open, nested }, changes) {
  const indent = nested ? " nested" : "";
  if (fold) {
    return el("div", `row fold${indent}`, el("div", "line", `${open ? "▾" : "▸"} ${say().folded(fold.length)}`),
      el("div", "line", el("span", "clip", fold.slice(0, 8).map((idle) => titleOf(story, idle)).join(" · "))));
  }
  if (!entry) return el("div", "row fold gap", el("div", "line", say().older));

  const { step, mark } = entry;
  const checkpoint = story.checkpoints.get(stateOf(entry));
  const kind = mark ? "mark" : !step ? "edits" : step.target ? "travel" : "step";
  const current = stateOf(entry) === story.newest?.cursor && (mark || (step?.after && step.after !== step.before));
  const who = step ?? mark;
  const prompt = !nested && promptOf(story, entry);
  const facts = [mark && (story.prompts.has(mark.id) ? say().prompt : say().checkpoint), prompt && say().forPrompt(oneLine(prompt.title)),
    story.filtered && who?.run, who ? visible(who.actor) : say().byHand, visible(step?.receipt ?? ""), step?.attempt && say().attemptNumber(step.attempt), checkpoint && placeOf(checkpoint)];
  return el("div", `row ${kind}${indent}`,
    el("div", "line", el("span", step?.command && !step.title ? "title clip command" : "title clip", titleOf(story, entry)),
      ...(mark?.names ?? []).map((name) => tag(name)), !!current && tag(say().current, "accent"), outcomeTag(entry), el("time", "end", briefTime(entry.time))),
    !mark && drawFiles(entry, changes),
    el("div", "line", subagentTag(step), el("span", "clip", facts.filter(Boolean).join(" · ")),
      checkpoint?.grade === "unavailable" ? el("span", "end grade unavailable", say().states.unavailable)
        : !!step && doubtsOf(step).length > 0 && el("span", "end grade partial", say().states.partial)));
}

/** @param {Entry} entry @param {Changes} [found] */
export function drawFiles({ step, edits }, found) {
  if (step && !step.outcome) return el("div", "line", "…");
  const touched = (step ?? edits)?.touched;
  const paths = touched?.first.map(({ path }) => visible(path)).join(", ");
  const files = touched && (touched.count > 2 ? say().files(touched.count, paths ?? "") : paths);
  const git = step?.git && say().gitChange(visible(step.git));
  if (!files && !git) return el("div", "line", withoutFiles(step));
  const sum = (/** @type {"added" | "removed"} */ side) => found?.changes.reduce((total, change) => total + change[side], 0) ?? 0;
  return el("div", "line files", el("span", "clip", [git, files].filter(Boolean).join(" · ")),
    found?.unsaved?.some((change) => !change.rebuilt) && tag(say().notSaved, "partial"), !found?.more && el("span", "end", counts({ added: sum("added"), removed: sum("removed") })));
}
