// The repository's forks: what each has changed, and applying or removing it.

/** @import { Child } from "./dom.js" */
/** @import { Fork, View } from "./types.js" */
import { actor } from "./api.js";
import { ask, choice } from "./dialog.js";
import { aside, button, el, folding, live, pathsOf, tag, tool, visible } from "./dom.js";
import { fileList } from "./files.js";
import { chips, gaps } from "./gaps.js";
import { link } from "./place.js";
import { travel } from "./travel.js";
import { loading, original } from "./trouble.js";
import { say, word } from "./words.js";

/** @param {View} view @returns {Child[]} */
export function drawForks(view) {
  const [served] = view.runs.workspaces;
  const read = async () => {
    const { forks } = await view.client.forks();
    return [
      view.client.workspace !== served && el("a", { href: link({ workspace: served, at: "forks" }) }, say().applyThere(visible(served))),
      forks.length === 0 && view.client.workspace === served && aside(say().noForks),
      ...forks.reverse().map((fork, i) => drawFork(view, fork, i === 0)),
    ];
  };
  return [el("h2", "", say().forks), live(() => loading(read))];
}

/** @param {View} view @param {Fork} fork @param {boolean} open */
function drawFork(view, fork, open) {
  const { client } = view;
  const name = visible(fork.dir || fork.branch);
  const removed = fork.state === "removed";
  // A later fork may have taken the name of one that was removed.
  const dir = removed ? "" : fork.dir;
  /** @param {string[]} [paths] */
  const apply = (paths) => travel(view, { kind: "apply", paths, ...(dir ? { fork: dir } : { target_checkpoint_id: fork.latest }) }, { about: name });
  const files = () => fileList(client, client.workOf({ ...fork, dir }), (change) => [tool(say().kinds.apply, () => apply(pathsOf(change)))]);
  return el("section", "fork stack",
    el("div", "line", el("h3", "", name), tag(word(say().forkStates, fork.state))),
    aside(`${visible(fork.branch)} · ${say().forkCounts(fork.changed, fork.pending)}`),
    el("div", "buttons",
      button(say().applyHere, () => apply()),
      !!dir && fork.state !== "missing" && button(say().open, () => (location.hash = link({ workspace: dir }))),
      !!dir && button(say().remove, () => askRemove(view, dir))),
    folding([el("h3", "", say().changes)], files, open && !removed));
}

/** @param {View} view @param {string} fork */
function askRemove(view, fork) {
  const { client } = view;
  let force = false;
  /** @param {string} operation_key */
  const prepare = (operation_key) => async () => {
    await client.removeFork({ fork, force, actor, confirm: true, operation_key });
    view.wrote(client.run);
    return { message: say().removed };
  };
  const preview = loading(async () => {
    const { pending, unsaved, rebuilt = [], branch_kept } = await client.removeFork({ fork });
    allow(unsaved.length === 0);
    return [
      pending > 0 && el("p", "note partial", say().notApplied(pending)),
      !!branch_kept && el("div", "note", el("p", "", say().branchStays), original(branch_kept)),
      unsaved.length > 0 && el("div", "note bad", choice("force", say().force, false, (on) => allow((force = on))), chips(unsaved)),
      gaps([], rebuilt),
    ];
  });
  const allow = ask(view, { action: "remove", title: say().askRemove(visible(fork)), verb: say().remove, prepare }, el("p", "", say().removeHelp), view.runs.control && preview);
  allow(false);
}
