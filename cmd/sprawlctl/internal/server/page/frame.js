// What stands around the timeline: the header, the notices, the runs and the search.

/** @import { Child } from "./dom.js" */
/** @import { Place } from "./place.js" */
/** @import { Log, View } from "./types.js" */
import { button, el, find, pathOf, redraw, visible } from "./dom.js";
import { missed } from "./missed.js";
import { link, linkIn } from "./place.js";
import { recover } from "./status.js";
import { runTitle } from "./titles.js";
import { briefTime, say, size } from "./words.js";

export const workspaces = find("#workspace", HTMLSelectElement);
export const buttons = { u: find("#undo", HTMLButtonElement), r: find("#redo", HTMLButtonElement), c: find("#checkpoint", HTMLButtonElement) };
const parts = Object.fromEntries(["notices", "missed", "panels", "runs", "storage", "filter"].map((id) => [id, find(`#${id}`, HTMLElement)]));

/** Until a workspace has answered, the page names it and offers nothing to do. @param {string} [workspace] */
export function clearFrame(workspace) {
  for (const action of Object.values(buttons)) action.disabled = true;
  for (const part of Object.values(parts)) redraw(part, undefined, () => []);
  const names = Array.from(workspaces.options, ({ value }) => value);
  drawWorkspaces(names, workspace || names[0]);
}

/** @param {string[]} names @param {string} [current] */
function drawWorkspaces(names, current) {
  const all = [...new Set(current ? [...names, current] : names)];
  redraw(workspaces, [all, current], () => all.map((value) => el("option", { value, selected: value === current }, visible(value))));
}

/** @param {View} view @param {Log} log the run's newest page @param {Place} place @param {() => void} signInAgain */
export function drawFrame(view, log, place, signInAgain) {
  const { runs, control, missing, workspace } = view.runs;
  const { client } = view;
  const own = runs.find(({ name }) => name === client.run);
  document.title = `${own ? runTitle(own) : client.run} · ${visible(workspace)} · sprawl`;
  drawWorkspaces(view.runs.workspaces, workspace);
  // An open step can be undone too, though it is on no stack yet.
  offer(buttons.u, !log.undo && log.steps.every((step) => step.outcome) && say().refusals["undo E_NOT_FOUND"]);
  offer(buttons.r, !log.redo && say().refusals["redo E_NOT_FOUND"]);
  offer(buttons.c, !control && say().readOnlyHelp);

  const newer = runs[0]?.name === client.run ? undefined : runs[0];
  redraw(parts.notices, [control, missing, newer?.name, newer?.title], () => [
    missing && el("div", { id: "missing", className: "notice bad" }, say().folderGone, button(say().kinds.recover, () => recover(view))),
    !control && el("div", { id: "read-only", className: "notice" }, say().readOnlyHelp, button(say().signIn, signInAgain)),
    newer && el("div", { id: "newer", className: "notice" }, el("span", "clip", say().newerWork(runTitle(newer))), el("a", { href: link({ workspace }) }, say().follow)),
  ]);
  redraw(parts.missed, log.hook_failures, () => [missed(log.hook_failures)]);
  redraw(parts.panels, [place.at === "status", place.at === "forks", place.all], () => [
    navLink("status", linkIn(client, { at: "status" }), place.at === "status", say().status),
    navLink("forks", linkIn(client, { at: "forks" }), place.at === "forks", say().forks),
    navLink("all", linkIn(client, { all: "true" }), Boolean(place.all), say().allRuns),
  ]);
  redraw(parts.runs, runs, () => runs.map((run) => {
    const about = [runTitle(run) === run.name ? visible(run.actor) : run.name, briefTime(run.active)];
    return navLink(`run-${run.name}`, link({ workspace, run: run.name }), run.name === client.run,
      el("strong", { className: "clip", title: runTitle(run) }, runTitle(run)), el("span", "line aside", el("span", "clip", about[0]), el("span", "end", about[1])));
  }));
  const { used, quota, checkpoints, near_limit } = log.storage;
  const share = `${size(used)} / ${size(quota)}`;
  redraw(parts.storage, log.storage, () => [el("p", "", say().checkpoints(checkpoints)), el("progress", { max: quota, value: used, ariaLabel: share }),
    el("p", "", share), near_limit && el("p", "note partial", say().nearLimit)]);
  redraw(parts.filter, view.story.filter, () => view.story.filtered ? [
    el("span", "clip", place.path ? say().historyOf : place.text ? say().foundInAll : say().allRuns, " ", !!place.path && pathOf({ path: place.path })),
    el("a", { className: "end", href: linkIn(client) }, say().clear),
  ] : []);
}

/** @param {HTMLButtonElement} action @param {string | false} obstacle */
function offer(action, obstacle) {
  action.disabled = Boolean(obstacle);
  action.title = obstacle || "";
}

/** @param {string} id @param {string} href @param {boolean} current @param {Child[]} content */
const navLink = (id, href, current, ...content) => el("a", { id, href, ariaCurrent: String(current) }, ...content);
