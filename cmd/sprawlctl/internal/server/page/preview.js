// What a travel would do, and the choices that shape it.

/** @import { Child } from "./dom.js" */
/** @import { Draft } from "./travel.js" */
/** @import { Trip, Write } from "./types.js" */
import { choice } from "./dialog.js";
import { aside, el, folding, paged, pathOf, pathsOf, tag, tool, visible } from "./dom.js";
import { caveats, chips, gaps, isLeftAlone, isNews, leftBehind } from "./gaps.js";
import { drawPatch } from "./patch.js";
import { commandOf, oneLine } from "./titles.js";
import { loading } from "./trouble.js";
import { say, word } from "./words.js";

const writesAtOnce = 50;

/** Whether a travel finds its own paths, and so can be told to keep some or take only some. @param {Draft} draft */
export const canNarrow = ({ request }) => !["restore", "take-back", "recover"].includes(request.kind);

/** @param {Draft} draft @param {string[]} paths */
export const keepTool = (draft, paths) => tool(say().keep, () => draft.adjust({ keep: [...(draft.request.keep ?? []), ...paths] }));

/** @param {Draft} draft @param {string[]} paths */
export const onlyTool = (draft, paths) => tool(say().only, () => draft.adjust({ paths, keep: undefined }));

/** The options of this kind of travel, and what has been chosen so far. @param {Draft} draft @returns {Child[]} */
export function choices({ view, asked, request, adjust }) {
  const next = view.own.steps.get(view.own.newest?.undo ?? "");
  /** @param {"keep" | "paths" | "discard"} field */
  const chosen = (field) => request[field] && request[field] !== asked[field] && el("div", "note chosen",
    el("div", "item", el("h3", "", say().chosen[field]), tool(say().clear, () => adjust({ [field]: asked[field] }))), chips(request[field].map((path) => ({ path }))));
  return [
    request.kind === "undo" && (!next || Boolean(next.prompt)) && choice("turn", say().wholeTurn, request.turn, (turn) => adjust({ turn })),
    request.kind === "apply" && choice("from-start", say().fromStart, request.from_start, (from_start) => adjust({ from_start })),
    request.from_present && presentChoice(request.from_present, adjust),
    request.files_only && filesChoice(request.files_only, adjust),
    chosen("paths"), chosen("keep"), chosen("discard"),
  ];
}

/** @param {boolean} on @param {Draft["adjust"]} adjust */
export const presentChoice = (on, adjust) => choice("from-present", say().fromPresent, on, (from_present) => adjust({ from_present }));

/** @param {boolean} on @param {Draft["adjust"]} adjust */
export const filesChoice = (on, adjust) => choice("files-only", say().filesOnly, on, (files_only) => adjust({ files_only }));

/** @param {number} count @param {unknown[]} listed */
export const unlisted = (count, listed) => count > listed.length && aside(say().unlisted(count - listed.length));

/** @param {Draft} draft @param {Trip} trip @returns {Child[]} */
export function effects(draft, trip) {
  const blocked = trip.conflict_count > 0;
  // What is someone else's work comes first, so that no long list hides it.
  const others = trip.changes.filter((change) => change.by_hand || change.by_run);
  const writes = [...new Set([...others, ...trip.changes])];
  return [
    ...leftBehind(trip.left, (file) => isLeftAlone(file) && tool(say().kinds["take-back"], () => draft.takeBack(trip, [file.path]))),
    others.length > 0 && el("div", { id: "others", className: "note partial" }, el("p", "", say().othersWork(others.length)),
      tool(say().keepThose, () => draft.adjust({ keep: [...(draft.request.keep ?? []), ...others.flatMap(pathsOf)] }))),
    !!trip.passed && el("div", "note partial", el("p", "", say().passesOver(trip.passed.length)),
      ...trip.passed.map((step) => el("p", "", oneLine(step.title ?? commandOf(step).text) || step.step))),
    inGit(draft, trip),
    trip.change_count > 0 && el("h3", "", blocked ? say().wouldChange : say().willChange(trip.change_count)),
    trip.change_count === 0 && !blocked && !trip.git && el("p", "", say().nothingToDo),
    writes.length > 0 && paged(writes, (change) => write(draft, change, writes.length > 1), writesAtOnce, el("div", "list writes")),
    unlisted(trip.change_count, trip.changes),
    ...(trip.subject ? caveats(trip.subject) : []),
    gaps([], trip.left.filter((file) => !isNews(file))),
    unlisted(trip.left_count, trip.left),
    !blocked && trip.change_count > 0 && !draft.request.discard && aside(say().savedFirst),
  ];
}

/** What a travel does to git stands above its files, however many they are. @param {Draft} draft @param {Trip} trip */
function inGit(draft, { git = [], index, conflict_count }) {
  const moves = [...git.map((move) => visible(say().gitMove(move))), ...(index ? [say().index] : [])];
  return moves.length > 0 && el("div", { id: "git", className: "note" }, paged(moves, (move) => el("div", "line", tag("git"), el("span", "", move))),
    conflict_count === 0 && !draft.request.files_only && canNarrow(draft) && filesChoice(false, draft.adjust));
}

/** @param {Draft} draft @param {Write} change @param {boolean} several */
function write(draft, change, several) {
  const paths = pathsOf(change);
  const line = [
    tag(word(say().verbs, change.kind), `verb ${change.kind}`), pathOf(change),
    change.private && tag(say().private), change.merged && tag(say().merged), change.by_hand && tag(say().byHand, "partial"),
    !!change.by_run && tag(say().byRun(change.by_run), "partial"), change.breaks_link && el("span", "aside", say().breaksLink),
    several && canNarrow(draft) && change.path !== "." && el("span", "tools", keepTool(draft, paths), onlyTool(draft, paths)),
  ];
  if (change.folder || draft.request.kind === "recover") return el("div", "item", ...line);
  const request = { ...draft.request, paths, keep: undefined, patches: true };
  return folding(line, () => loading(async () => (await draft.preview(request)).patches?.map(drawPatch) ?? []));
}
