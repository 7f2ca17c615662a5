// The files that something changed, each with its patch and its own actions.

/** @import { Client } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Story } from "./story.js" */
/** @import { Change, Entry, Subject } from "./types.js" */
import { aside, counts, el, folding, pathOf, tag, toast, tool } from "./dom.js";
import { unsaved } from "./gaps.js";
import { drawPatch } from "./patch.js";
import { linkIn } from "./place.js";
import { explain, loading } from "./trouble.js";
import { say, word } from "./words.js";

const filesAtOnce = 200;
const filesOpened = 6;
const mostLinesOpened = 1000;

/** What an entry changed. In the history of a path, only that. @param {Story} story @param {Entry} entry @returns {Subject} */
export function subjectOf({ client, filter }, { key, step, edits }) {
  const whole = edits ? client.between(edits.before, edits.after) : client.work(key);
  if (!filter.path) return whole;
  const touched = (step ?? edits)?.touched;
  const only = touched?.count === 1 ? touched.first[0] : undefined;
  return { ...whole, path: only?.path ?? filter.path, renamed_from: only?.from };
}

/** @param {Client} client @param {Subject} subject @param {(change: Change) => Child[]} tools @param {string} [none] */
export function fileList(client, subject, tools, none = say().noChanges) {
  /** @param {number} offset @returns {HTMLElement} */
  const page = (offset) => loading(async () => {
    const { changes, more, unsaved: lost } = await client.changes(subject, filesAtOnce, offset);
    /** @type {HTMLElement} */ const next = tool(say().moreFiles, () => next.replaceWith(page(offset + changes.length)));
    return [
      unsaved(lost),
      changes.length === 0 && !lost && aside(none),
      ...changes.map((change, i) => file(client, subject, change, tools(change), offset + i < filesOpened)),
      el("div", "buttons", more && next, offset === 0 && changes.length > 0 && tool(say().download, () => download(client, subject))),
    ];
  });
  return page(0);
}

/** @param {Client} client @param {Subject} subject @param {Change} change @param {Child[]} tools @param {boolean} open */
function file(client, subject, change, tools, open) {
  const history = el("a", { className: "tool", href: linkIn(client, { path: change.path }) }, say().history);
  const heading = [pathOf(change), tag(word(say().verbs, change.kind), change.kind), change.private && tag(say().private), counts(change), el("span", "tools", ...tools, history)];
  const patch = async () => [drawPatch(await client.diff({ ...subject, path: change.path, renamed_from: change.from }))];
  return el("div", "file", folding(heading, () => loading(patch), open && change.added + change.removed <= mostLinesOpened));
}

/** A plain link cannot carry the token. @param {Client} client @param {Subject} subject */
async function download(client, subject) {
  try {
    const { blob, withheld } = await client.patch(subject);
    const href = URL.createObjectURL(blob);
    if (withheld > 0) toast(say().withheld(withheld));
    el("a", { href, download: "changes.patch" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    toast(explain(error));
  }
}
