// A travel is previewed, adjusted until nothing is in its way, and then done exactly as it was shown.

/** @import { Touch, Travel, Trip, View } from "./types.js" */
import { Client, actor } from "./api.js";
import { conflicts } from "./conflicts.js";
import { ask, stillOpen } from "./dialog.js";
import { aside, el, fill, pathsOf, tool } from "./dom.js";
import { isNews, leftBehind } from "./gaps.js";
import { missed } from "./missed.js";
import { choices, effects } from "./preview.js";
import { subagentTag, titleOf } from "./titles.js";
import { failure } from "./trouble.js";
import { say } from "./words.js";

/**
 * A Draft is a travel that is being looked at, with what the reader can do about it.
 * @typedef {object} Draft
 * @property {View} view
 * @property {Travel} asked as it was first asked for
 * @property {Travel} request
 * @property {(request: Travel) => Promise<Trip>} preview
 * @property {(change?: Partial<Travel> | Promise<Partial<Travel>>) => void} adjust changes the request, and previews again
 * @property {(request: Travel) => void} instead starts another travel in its place
 * @property {(trip: Trip, paths: string[]) => void} takeBack starts a take-back of what the trip would have written
 */

/**
 * @param {View} view @param {Travel} asked
 * @param {{run?: string, about?: string, aim?: () => Promise<string>}} [options] `about` stands in for a step's title, and `aim` finds the checkpoint
 */
export function travel(view, asked, { run = view.client.run, about, aim } = {}) {
  const { kind } = asked;
  const client = new Client(view.client.workspace, run);
  const box = el("div", { className: "stack", ariaLive: "polite" }, aside(say().loading));
  /** @type {object | undefined} */ let reviewed;
  let previews = 0;

  /** @type {Draft} */
  const draft = {
    view,
    asked,
    request: { ...asked },
    preview: (request) => client.travel("preview", request),
    instead: (request) => travel(view, request, { run }),
    takeBack: (trip, paths) => travel(view, { kind: "take-back", paths }, { run, aim: () => sourceOf(client, trip, paths) }),
    async adjust(change) {
      const mine = ++previews;
      const focused = box.contains(document.activeElement) && document.activeElement?.id;
      allow(false);
      try {
        Object.assign(draft.request, await change);
        if (aim) draft.request.target_checkpoint_id ??= await aim();
        const trip = await draft.preview(draft.request);
        if (mine !== previews) return;
        // An expected cursor would make the newer edits conflicts again; the digest still guards them.
        const expected = draft.request.from_present ? "" : trip.cursor;
        reviewed = { ...draft.request, kind: undefined, expected_current_checkpoint_id: expected, reviewed_digest: trip.digest };
        const subject = trip.subject || trip.prompt ? titleOf(view.story, { step: trip.subject, mark: trip.prompt }) : about;
        fill(box, missed(trip.hook_failures), !!subject && el("p", "subject", subject, " ", subagentTag(trip.subject)),
          ...stillOpen(view, run), ...choices(draft), conflicts(draft, trip), ...effects(draft, trip));
        allow(trip.conflict_count === 0);
      } catch (error) {
        if (mine === previews) fill(box, ...choices(draft), failure(error, kind, tool(say().retry, () => draft.adjust())));
      }
      if (box.isConnected && (focused || document.activeElement === document.body)) (document.getElementById(focused || "") ?? document.getElementById("cancel"))?.focus();
    },
  };
  /** @param {string} operation_key */
  const prepare = (operation_key) => {
    const body = { ...reviewed, actor, confirm: true, operation_key };
    return async () => {
      const trip = await client.travel(kind, body);
      // Whoever takes back one file of a list may want the next.
      view.wrote(run, !asked.paths);
      return outcomeOf(trip);
    };
  };
  const allow = ask(view, { action: "travel", title: say().ask[kind], verb: say().kinds[kind], run, prepare, refused: () => draft.adjust() }, box);
  draft.adjust();
}

/** @param {Trip} trip */
function outcomeOf(trip) {
  const wrote = trip.change_count > 0 || trip.index || trip.git;
  const message = wrote ? say().done[trip.kind] : say().nothingWritten;
  if (!trip.left.some(isNews)) return { message };
  return { message: wrote ? say().inPart(message) : message, report: leftBehind(trip.left) };
}

/** Makes files as the first of the checkpoints that covers them has them. @param {View} view @param {string[]} ids @param {string[]} paths @param {string} [kind] */
export function takeBack(view, ids, paths, kind = "take-back") {
  travel(view, { kind, paths }, { aim: () => covering(view.client, ids, paths) });
}

/** Takes back a change that came after a checkpoint. A restore overwrites nothing. @param {View} view @param {string} id @param {Touch} change */
export function takeBackTool(view, id, change) {
  const kind = change.kind === "deleted" ? "restore" : "take-back";
  return tool(say().kinds[kind], () => takeBack(view, [id], pathsOf(change), kind));
}

/** The checkpoint whose files a trip would write. A fork's have to be saved first. @param {Client} client @param {Trip} trip @param {string[]} paths */
async function sourceOf(client, { fork, target, widened = [] }, paths) {
  return fork ? (await new Client(fork, "main").capture({ actor })).id : covering(client, [target, ...widened], paths);
}

/** A checkpoint of some paths knows the rest only as an earlier one saw them. @param {Client} client @param {string[]} ids @param {string[]} paths */
async function covering(client, ids, paths) {
  /** @param {{scope: string[]}} checkpoint */
  const covers = ({ scope }) => scope.length === 0 || paths.every((path) => scope.some((part) => `${path}/`.startsWith(`${part}/`)));
  const named = await Promise.all(ids.map((id) => client.show(id)));
  let found = named.find(covers)?.id;
  for (let before = named[0].seq; !found && before; ) {
    const log = await client.log({ all: "true", limit: 200, before });
    found = log.checkpoints.find(covers)?.id;
    before = log.next ?? 0;
  }
  return found ?? ids[0];
}
