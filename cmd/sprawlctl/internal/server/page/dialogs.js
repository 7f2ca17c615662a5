// Everything that changes the workspace asks first, in the one dialog.

/** @import { Fork, Trip } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Story } from "./story.js" */
import { newKey } from "./api.js";
import { gaps } from "./detail.js";
import { el, failure, fill, find, pathOf, short, tag, visible } from "./dom.js";
import { missed } from "./missed.js";
import { say, word } from "./words.js";

/** @typedef {{from_present: boolean, files_only: boolean, discard: string[]}} Choices */

const dialog = find("dialog", HTMLDialogElement);
const actor = "web";

/**
 * Opens the dialog. It closes when submit succeeds, and otherwise shows why not.
 * @param {string} title @param {string} verb @param {() => Promise<void>} submit @param {Child[]} content
 */
function ask(title, verb, submit, ...content) {
  const trouble = el("div", "");
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, say().cancel);
  const confirm = el("button", { id: "confirm", className: "primary" }, verb);
  const fields = el("fieldset", "", el("div", "content", ...content), trouble, el("div", "buttons", cancel, confirm));
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    fill(trouble);
    fields.disabled = true;
    try {
      await submit();
      if (fields.isConnected) dialog.close();
    } catch (error) {
      fill(trouble, failure(error));
      fields.disabled = false;
      (fields.querySelector("input") ?? cancel).focus();
    }
  };
  // What is under way cannot be called off.
  dialog.oncancel = (event) => {
    if (fields.disabled) event.preventDefault();
  };
  fill(dialog, el("form", { onsubmit }, el("h2", { id: "dialog-title" }, title), fields));
  dialog.showModal();
  return confirm;
}

export class Dialogs {
  control = false;

  /** @param {Story} story @param {{done: (message: string) => void, forked: (fork: Fork) => void}} on */
  constructor(story, on) {
    this.story = story;
    this.on = on;
  }

  checkpoint() {
    const title = el("input", { id: "title", autocomplete: "off" });
    ask(say().checkpoint, say().save, async () => {
      await this.story.client.capture({ title: title.value, actor });
      this.on.done(say().saved);
    }, el("p", "aside", say().checkpointHelp), el("label", "", say().title, title));
  }

  /** @param {string} id */
  fork(id) {
    const name = el("input", { id: "name", required: true, pattern: "[a-z0-9._\\-]{1,64}", value: `fork-${id.slice(0, 6)}`, autocomplete: "off" });
    const progress = el("p", { className: "aside", role: "status" }, say().forkRule);
    const missing = el("div", "");
    const key = newKey();
    ask(say().forkHere, say().fork, async () => {
      fill(progress, say().forking);
      const body = { target_checkpoint_id: id, name: name.value, actor, confirm: true, operation_key: `${key}-${name.value}` };
      this.on.forked(await this.story.client.fork(body).finally(() => fill(progress, say().forkRule)));
    }, el("p", "", say().forkHelp(short(id))), missing, el("label", "", say().forkName, name), progress);
    name.select();
    this.story.client.show(id).then((c) => fill(missing, gaps(c.reasons, c.excluded)), (error) => fill(missing, failure(error)));
  }

  /**
   * Previews a travel, and on confirmation does exactly what the preview showed.
   * @param {string} kind @param {object} [target] @param {string} [about] what it is aimed at, if no step
   */
  travel(kind, target, about) {
    const { client } = this.story;
    /** @type {Choices} */ const choices = { from_present: false, files_only: false, discard: [] };
    const view = el("div", { ariaLive: "polite" }, el("p", "aside", say().loading));
    /** @type {object | undefined} */ let reviewed;
    let previews = 0;

    const preview = async () => {
      const mine = ++previews;
      confirm.disabled = true;
      try {
        const trip = await client.travel("preview", { kind, ...target, ...choices });
        if (mine !== previews) return;
        // An expected cursor would make the newer edits conflicts again; the digest still guards them.
        const expected = choices.from_present ? "" : trip.cursor;
        reviewed = { ...target, ...choices, expected_current_checkpoint_id: expected, reviewed_digest: trip.digest, operation_key: newKey() };
        const focused = view.contains(document.activeElement) && document.activeElement?.id;
        fill(view, missed(trip.hook_failures), el("p", "subject", trip.subject ? this.story.titleOf(trip.subject) : about), conflicts(trip, preview), ...ways(kind, trip, choices, preview), ...effects(trip, choices));
        if (focused) (document.getElementById(focused) ?? dialog).focus();
        confirm.disabled = trip.conflict_count > 0 || !this.control;
      } catch (error) {
        if (mine === previews) fill(view, failure(error));
      }
    };
    const confirm = ask(say().ask[kind], say().kinds[kind], async () => {
      try {
        await client.travel(kind, { ...reviewed, actor, confirm: true });
      } catch (error) {
        await preview();
        throw error;
      }
      this.on.done(say().done[kind]);
    }, view);
    preview();
  }
}

/** @param {number} count @param {unknown[]} listed */
const rest = (count, listed) => count > listed.length && el("li", "aside", say().more(count - listed.length));

/** @param {Trip} trip @param {() => void} recheck */
function conflicts(trip, recheck) {
  const kinds = new Set(trip.conflicts.map(({ kind }) => kind));
  return trip.conflict_count > 0 && el("div", { id: "conflicts", className: "note bad" },
    el("h3", "", say().conflicts(trip.conflict_count)),
    ...Array.from(kinds, (kind) => el("div", "", el("p", "", word(say().obstacles, kind)),
      el("ul", "", ...trip.conflicts.filter((c) => c.kind === kind).map((c) => el("li", "", !!c.path && pathOf(c), el("span", { className: "aside", lang: "en" }, visible(c.detail))))))),
    el("ul", "", rest(trip.conflict_count, trip.conflicts)),
    el("button", { id: "recheck", type: "button", onclick: recheck }, say().recheck));
}

/** The choices that get past the conflicts at hand. @param {string} kind @param {Trip} trip @param {Choices} choices @param {() => void} changed */
function ways(kind, trip, choices, changed) {
  /** @param {string} id @param {string} label @param {boolean} checked @param {() => void} flip */
  const choice = (id, label, checked, flip) => el("label", "choice", el("input", { id, type: "checkbox", checked, onchange: () => (flip(), changed()) }), label);
  /** @param {string[]} kinds */
  const found = (...kinds) => trip.conflicts.filter((c) => kinds.includes(c.kind));
  const { from_present, files_only, discard } = choices;
  const unsavable = new Set([...discard, ...found("unrecoverable").map(({ path }) => path)]);
  return [
    (from_present || (kind === "rewind" && found("external_change").length > 0)) &&
      choice("from-present", say().fromPresent, from_present, () => (choices.from_present = !choices.from_present)),
    (files_only || found("dirty_index", "commit_drift", "branch_drift", "operation_drift", "published", "checked_out", "name_clash", "not_saved", "unreadable").length > 0) &&
      choice("files-only", say().filesOnly, files_only, () => (choices.files_only = !choices.files_only)),
    ...[...unsavable].sort().map((path, i) => choice(`discard-${i}`, say().discard(visible(path)), discard.includes(path), () => {
      choices.discard = choices.discard.includes(path) ? choices.discard.filter((other) => other !== path) : [...choices.discard, path];
    })),
  ];
}

/** @param {Trip} trip @param {Choices} choices */
function effects(trip, choices) {
  const blocked = trip.conflict_count > 0;
  const left = trip.left.filter((file) => !file.rebuilt).map((file) => el("li", "", pathOf(file),
    file.detail ? el("span", { lang: "en" }, visible(file.detail)) : word(say().reasons, file.reason), file.lost && ` ${say().lost}`));
  // Paths that stay are listed one by one, so only the step's own reasons remain to be told.
  const caveats = (trip.subject?.reasons ?? []).filter((reason) => !reason.startsWith("excluded_"));
  return [
    trip.change_count > 0 && el("h3", "", blocked ? say().wouldChange : say().willChange(trip.change_count)),
    trip.change_count === 0 && !blocked && !trip.git && el("p", "", say().nothingToDo),
    el("ul", "writes", ...trip.changes.map((change) => el("li", "", tag(word(say().verbs, change.kind), change.kind), pathOf(change), change.private && tag(say().private), change.breaks_link && el("span", "", say().breaksLink))), rest(trip.change_count, trip.changes)),
    trip.index && el("p", "", say().index),
    trip.git && el("ul", { id: "git", className: "writes", lang: "en" }, ...trip.git.map((move) => el("li", "", tag("git"), el("span", "", visible(move.text))))),
    left.length > 0 && el("div", "note partial", el("h3", "", say().left), el("ul", "", ...left, rest(trip.left_count, trip.left))),
    gaps(caveats, trip.left.filter((file) => file.rebuilt)),
    !blocked && choices.discard.length === 0 && el("p", "aside", say().savedFirst),
  ];
}
