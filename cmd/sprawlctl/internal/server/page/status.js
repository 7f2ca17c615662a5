// What is and is not protected now, and the way back from what was deleted outside any step.

/** @import { Child } from "./dom.js" */
/** @import { Status, View } from "./types.js" */
import { aside, el, live, pathOf, tool, visible } from "./dom.js";
import { fileList } from "./files.js";
import { chips, gaps } from "./gaps.js";
import { link } from "./place.js";
import { placeOf, titleOf } from "./titles.js";
import { takeBackTool, travel } from "./travel.js";
import { loading, original } from "./trouble.js";
import { say, word } from "./words.js";

/** @param {View} view @returns {Child[]} */
export function drawStatus(view) {
  return [el("h2", "", say().status), live(() => loading(async () => parts(view, await view.client.status())))];
}

/** @param {View} view @param {string} [folder] by default the whole workspace */
export const recover = (view, folder) => travel(view, { kind: "recover", paths: folder ? [folder] : undefined }, { about: visible(folder || view.client.workspace) });

/** @param {View} view @param {Status} status @returns {Child[]} */
function parts(view, status) {
  const { client } = view;
  const { last, excluded, repositories } = status;
  const hidden = excluded.filter((x) => x.private);
  return [
    ...alarms(status),
    aside(placeOf(status) || say().plainFolder),
    ...status.open_steps.map((step) => el("p", "", step.live ? say().isOpen : say().cutShort, " ",
      el("a", { href: link({ workspace: client.workspace, run: step.run, at: step.step }) }, titleOf(view.story, { step })))),
    repositories.length > 0 && el("div", "note", el("h3", "", say().repositories), ...repositories.map(({ folder, reason = "" }) => el("div", "item",
      pathOf({ path: folder ? `${folder}/.git` : ".git" }), el("span", "aside", word(say().copies, reason)), reason === "deleted" && tool(say().kinds.recover, () => recover(view, folder))))),
    !status.vault.on ? el("p", "note partial", say().vaultOff) : hidden.length > 0 && el("div", { id: "private", className: "note" }, el("h3", "", say().inVault), chips(hidden)),
    gaps([], excluded.filter((x) => x.reason !== "nested_history")),
    !!last && recoverForm(view, status),
    el("h3", "", say().notSavedYet),
    fileList(client, client.between(last), (change) => [!!last && takeBackTool(view, last, change)], say().allSaved),
  ];
}

/** @param {Status} status */
function alarms({ vault, guards, half_made_fork, hidden_stores, storage }) {
  /** @param {string} text @param {string} [detail] */
  const alarm = (text, detail) => el("div", "note bad", el("p", "", text), !!detail && original(detail));
  return [
    !!vault.trouble && alarm(say().vaultTrouble, vault.trouble),
    !!vault.lost && alarm(say().vaultLost, vault.lost),
    ...guards.map(({ target, torn, active }) => torn && !active && alarm(say().torn(visible(target)))),
    half_made_fork && alarm(`${say().cutShort} ${visible(half_made_fork.dir || half_made_fork.branch)}`),
    hidden_stores > 0 && alarm(say().hiddenStores),
    storage.near_limit && alarm(say().nearLimit),
  ];
}

/** A folder whose loss a checkpoint has already saved is in no list, so any can be named. @param {View} view @param {Status} status */
function recoverForm(view, { changes }) {
  const value = changes.find(({ kind, path }) => kind === "deleted" && path.includes("/"))?.path.replace(/\/[^/]*$/, "") ?? "";
  const folder = el("input", { id: "folder", value, required: true, autocomplete: "off" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    recover(view, folder.value.replace(/\/+$/, ""));
  };
  return el("form", { className: "line wrap", onsubmit }, el("label", "line", say().deletedFolder, folder), el("button", "", say().kinds.recover));
}
