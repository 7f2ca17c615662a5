// The selected entry: what it is, what it changed, and what it does not cover.

/** @import { Change, Checkpoint, Client, Exclusion } from "./api.js" */
/** @import { Entry } from "./story.js" */
/** @import { Dialogs } from "./dialogs.js" */
import { counts, el, failure, fill, find, pathOf, short, tag, visible } from "./dom.js";
import { outcomeTag } from "./list.js";
import { drawPatch } from "./patch.js";
import { hasChanges, placeOf } from "./story.js";
import { fullTime, say, word } from "./words.js";

const filesListed = 500;
const filesOpened = 6;
const pathsPerReason = 12;

const pane = find("#detail", HTMLElement);
/** @type {{dialogs: Dialogs, look: string} | undefined} */ let shown;
let timer = 0;

/** On a narrow screen the details take the timeline's place. */
export function openDetail() {
  document.body.classList.add("detailed");
  pane.focus();
}

export function closeDetail() {
  document.body.classList.remove("detailed");
  find("#timeline", HTMLElement).focus();
}

/** @param {Entry | undefined} entry @param {Dialogs} dialogs */
export function showDetail(entry, dialogs) {
  // A poll must not close the diffs that the reader has opened.
  const look = JSON.stringify([entry, dialogs.control, say().locale]);
  if (shown?.dialogs === dialogs && shown.look === look) return;
  shown = { dialogs, look };
  clearTimeout(timer);
  if (!entry) return fill(pane);

  const { item } = entry;
  const { story } = dialogs;
  const body = el("div", "", el("p", "aside", say().loading));
  fill(pane,
    el("button", { id: "back", className: "quiet", onclick: closeDetail }, say().back),
    el("h2", "", story.titleOf(item)),
    el("p", "line", el("time", "", fullTime(entry.time)), tag(word(say().states, item.grade), item.grade), outcomeTag(entry)),
    actions(entry, dialogs), body);
  pane.scrollTop = 0;
  // A held arrow key passes many entries that nobody reads.
  timer = setTimeout(() => load(entry, story.client).then((parts) => fill(body, ...parts), (error) => fill(body, failure(error))), 40);
}

/** @param {Entry} entry @param {Dialogs} dialogs */
function actions({ item, step, at }, dialogs) {
  const disabled = item.grade === "unavailable";
  /** @param {string} label @param {() => void} onclick */
  const button = (label, onclick) => el("button", { onclick, disabled }, label);
  const title = dialogs.story.titleOf(item);
  /** @param {string} label @param {string} id */
  const rewind = (label, id) => button(label, () => dialogs.travel("rewind", { target_checkpoint_id: id }, `${label} · ${title}`));
  const ended = !step || Boolean(step.after);
  return el("div", "buttons",
    !!step?.changed && button(say().revert, () => dialogs.travel("revert", { target_step_id: step.step })),
    step && rewind(say().rewindBefore, step.before),
    ended && rewind(say().rewindHere, at),
    ended && el("button", { onclick: () => dialogs.fork(at), disabled: disabled || !dialogs.control }, say().forkHere));
}

/** @param {Entry} entry @param {Client} client */
async function load(entry, client) {
  const { step } = entry;
  const [checkpoint, result] = await Promise.all([client.show(entry.at), step?.after ? client.showStep(step.step) : undefined]);
  if (checkpoint.grade === "unavailable") return [facts(entry, checkpoint), el("p", "note bad", say().unavailable)];
  const { changes, more } = hasChanges(entry) ? await client.changes(entry.at, entry.from, filesListed) : { changes: [], more: false };
  return [
    facts(entry, checkpoint),
    gaps(entry.item.reasons, [...checkpoint.excluded, ...(result?.unsaved ?? [])]),
    el("h3", "", say().changes),
    changes.length === 0 && el("p", "aside", step && !step.outcome ? say().stillRunning : say().noChanges),
    ...changes.map((change, i) => file(change, i < filesOpened, () => client.diff(entry.at, entry.from, change.path))),
    more && el("p", "aside", say().cutShort),
  ];
}

/** @param {Entry} entry @param {Checkpoint} checkpoint */
function facts({ item, step }, checkpoint) {
  const words = say();
  const pairs = [
    [words.actor, [item.actor, checkpoint.model].filter(Boolean).join(" · ")],
    [words.branch, placeOf(checkpoint)],
    [words.checkpoint, short(checkpoint.id)],
    [words.step, step?.step],
    [words.receipt, step?.receipt],
    [words.attempt, step?.attempt?.toString()],
    [words.kinds.command, step?.title && step.command?.join(" ")],
    ["git", step?.git],
    [words.scope, item.scope?.join(", ")],
  ];
  return el("dl", "", ...pairs.map(([name, value]) => !!value && el("div", "", el("dt", "", name), el("dd", "", visible(value)))));
}

/** What is not covered, by reason. @param {string[]} reasons @param {Exclusion[]} excluded */
export function gaps(reasons, excluded) {
  const byReason = new Map(reasons.map((reason) => [reason, /** @type {Map<string, Exclusion>} */ (new Map())]));
  for (const path of excluded.filter((x) => !x.private)) {
    const reason = path.rebuilt ? "excluded_generated" : path.reason;
    byReason.set(reason, (byReason.get(reason) ?? new Map()).set(path.path, path));
  }
  if (byReason.size === 0) return undefined;
  const items = Array.from(byReason, ([reason, paths]) => el("li", "", word(say().reasons, reason), " ",
    ...[...paths.values()].slice(0, pathsPerReason).map(pathOf), paths.size > pathsPerReason && say().more(paths.size - pathsPerReason)));
  return el("div", reasons.length ? "note partial" : "note", el("h3", "", say().notCovered), el("ul", "", ...items));
}

/** A file whose diff is fetched when it is first opened. @param {Change} change @param {boolean} open @param {() => Promise<{patch: string}>} diff */
function file(change, open, diff) {
  const body = el("div", "", el("p", "aside", change.private ? say().privateHelp : change.binary ? say().binary : say().sameText));
  const details = el("details", { className: "file", open },
    el("summary", "", pathOf(change), tag(word(say().verbs, change.kind), change.kind), change.private && tag(say().private), counts(change)), body);
  if (change.added + change.removed > 0) {
    fill(body, el("p", "aside", say().loading));
    details.addEventListener("toggle", () => diff().then(({ patch }) => fill(body, drawPatch(patch)), (error) => fill(body, failure(error))), { once: true });
  }
  return details;
}
