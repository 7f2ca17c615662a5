// What is in a travel's way. The ways on come first, since the list may be long.

/** @import { Child } from "./dom.js" */
/** @import { Draft } from "./travel.js" */
/** @import { Conflict, Trip } from "./types.js" */
import { button, el, paged, pathOf, short, tool } from "./dom.js";
import { linkIn } from "./place.js";
import { canNarrow, filesChoice, keepTool, onlyTool, presentChoice, unlisted } from "./preview.js";
import { titleOf } from "./titles.js";
import { original } from "./trouble.js";
import { say, word } from "./words.js";

const inGit = ["dirty_index", "commit_drift", "branch_drift", "operation_drift", "published", "checked_out", "name_clash", "not_saved", "unreadable"];

/** @param {Draft} draft @param {Trip} trip */
export function conflicts(draft, trip) {
  const kinds = new Set(trip.conflicts.map(({ kind }) => kind));
  return trip.conflict_count > 0 && el("div", { id: "conflicts", className: "note bad" },
    el("h3", "", say().conflicts(trip.conflict_count)),
    ...ways(draft, trip, kinds),
    ...Array.from(kinds, (kind) => el("div", "", el("p", "obstacle", word(say().obstacles, kind)),
      paged(trip.conflicts.filter((c) => c.kind === kind), (c) => conflict(draft, trip, c)))),
    unlisted(trip.conflict_count, trip.conflicts));
}

/** @param {Draft} draft @param {Trip} trip @param {Set<string>} kinds @returns {Child[]} */
function ways(draft, trip, kinds) {
  const { request, adjust } = draft;
  const paths = pathsIn(trip);
  const changed = pathsIn(trip, "external_change");
  const unsavable = pathsIn(trip, "unrecoverable");
  const whole = trip.conflicts.length === trip.conflict_count && !trip.widened;
  const reverses = request.kind === "undo" || request.kind === "revert";
  return [
    !request.from_present && request.kind === "rewind" && changed.length > 0 && presentChoice(false, adjust),
    !request.files_only && inGit.some((kind) => kinds.has(kind)) && filesChoice(false, adjust),
    el("div", "buttons",
      canNarrow(draft) && paths.length > 0 && button(say().keepAll, () => adjust(keepingAll(draft, trip))),
      request.kind !== "rewind" && changed.length > 0 && whole && button(say().takeBackAll, () => draft.takeBack(trip, changed)),
      reverses && !request.paths && changed.length > 0 && button(say().rewindInstead, () => draft.instead({ kind: "rewind", target_checkpoint_id: trip.target, from_present: true })),
      request.kind !== "restore" && unsavable.length > 0 && button(say().discardAll(unsavable.length), () => discard(draft, unsavable)),
      kinds.has("unreadable") && button(say().recoverInStatus, () => (location.hash = linkIn(draft.view.client, { at: "status" }))),
      button(say().recheck, () => adjust(), { id: "recheck" })),
  ];
}

/** @param {Trip} trip @param {string} [kind] */
const pathsIn = (trip, kind) => trip.conflicts.filter((c) => c.path && (!kind || c.kind === kind)).map(({ path }) => path);

/** @param {Draft} draft @param {string[]} paths */
const discard = (draft, paths) => draft.adjust({ discard: [...(draft.request.discard ?? []), ...paths] });

/** A preview lists only so many conflicts, so it is asked until it has no new one. @param {Draft} draft @param {Trip} trip */
async function keepingAll(draft, trip) {
  const keep = new Set(draft.request.keep);
  for (;;) {
    const had = keep.size;
    for (const path of pathsIn(trip)) keep.add(path);
    if (keep.size === had || trip.conflicts.length === trip.conflict_count) return { keep: [...keep] };
    trip = await draft.preview({ ...draft.request, keep: [...keep] });
  }
}

/** @param {Draft} draft @param {Trip} trip @param {Conflict} conflict */
function conflict(draft, trip, { path, kind, detail, step }) {
  if (!path) return original(detail);
  const { story } = draft.view;
  const known = story.steps.get(step ?? "");
  const changed = kind === "external_change";
  const who = step ? say().byStep(known ? titleOf(story, { step: known }) : short(step)) : canNarrow(draft) && say().byHand;
  return el("div", "item", pathOf({ path }), changed ? el("span", "aside", who) : original(detail), el("span", "tools",
    canNarrow(draft) && keepTool(draft, [path]),
    // Naming a path settles whose it is, if two steps claim it.
    canNarrow(draft) && !!step && !draft.request.paths && onlyTool(draft, [path]),
    changed && tool(say().kinds["take-back"], () => draft.takeBack(trip, [path])),
    kind === "unrecoverable" && draft.request.kind !== "restore" && tool(say().discard, () => discard(draft, [path]))));
}
