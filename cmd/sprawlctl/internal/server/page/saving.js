// The dialogs that save: a checkpoint, a name and a fork.

/** @import { Summary, View } from "./types.js" */
import { actor } from "./api.js";
import { ask, choice, stillOpen } from "./dialog.js";
import { aside, el, short, visible } from "./dom.js";
import { gaps } from "./gaps.js";
import { link } from "./place.js";
import { loading } from "./trouble.js";
import { say } from "./words.js";

/** @param {View} view */
export function askCheckpoint(view) {
  const { client } = view;
  const title = el("input", { id: "title", autocomplete: "off" });
  /** @param {string} operation_key */
  const prepare = (operation_key) => async () => {
    await client.capture({ title: title.value, actor, operation_key });
    view.wrote(client.run, true);
    return { message: say().saved };
  };
  ask(view, { action: "checkpoint", title: say().checkpoint, verb: say().save, prepare },
    aside(say().checkpointHelp), ...stillOpen(view, client.run), el("label", "", say().title, title));
}

/** @param {View} view @param {Summary} checkpoint */
export function askName(view, { id, names = [] }) {
  const { client } = view;
  const name = el("input", { id: "name", required: names.length === 0, pattern: "[\\w.\\-]+", autocomplete: "off" });
  const dropped = new Set();
  const prepare = () => async () => {
    if (name.value) await client.name({ name: name.value, checkpoint_id: id });
    for (const old of dropped) {
      await client.name({ name: old, remove: true });
      dropped.delete(old);
    }
    await view.story.older((view.story.checkpoints.get(id)?.seq ?? 0) + 1);
    view.wrote(client.run);
    return { message: say().named };
  };
  ask(view, { action: "name", title: say().giveName, verb: say().save, prepare }, aside(say().nameHelp), el("label", "", say().name, name),
    ...names.map((old) => choice(`drop-${old}`, say().dropName(old), false, (drop) => dropped[drop ? "add" : "delete"](old))));
}

/** @param {View} view @param {string} id */
export function askFork(view, id) {
  const { client } = view;
  const name = el("input", { id: "name", required: true, pattern: "[a-z0-9._\\-]{1,64}", value: `fork-${id.slice(0, 6)}`, autocomplete: "off" });
  /** @param {string} operation_key */
  const prepare = (operation_key) => async () => {
    const { dir, run } = await client.fork({ target_checkpoint_id: id, name: name.value, actor, confirm: true, operation_key });
    // Someone who has closed the dialog has gone on to other things.
    if (name.checkVisibility()) location.hash = link({ workspace: dir, run });
    return { message: say().forked(visible(dir)) };
  };
  const missing = loading(async () => [gaps([], (await client.show(id)).excluded)]);
  ask(view, { action: "fork", title: say().forkHere, verb: say().fork, prepare },
    el("p", "", say().forkHelp(short(id))), el("label", "", say().name, name), aside(say().forkRule), missing);
  name.select();
}
