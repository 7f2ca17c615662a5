// Ties the page together: keeps it in step with the address and the server, and hands out the keys.

/** @import { Place } from "./place.js" */
/** @import { Entry, Runs, View } from "./types.js" */
import { Client, Refusal, Silence, hasToken, signIn } from "./api.js";
import { dismiss, isAsking } from "./dialog.js";
import { el, find, redraw, refresh, toast } from "./dom.js";
import { buttons, clearFrame, drawFrame, workspaces } from "./frame.js";
import { List } from "./list.js";
import { clearPane, closePane, isOpen, isPanel, openPane, pane, revealPane, showEntry, showPanel } from "./pane.js";
import { here, link, linkIn } from "./place.js";
import { askCheckpoint } from "./saving.js";
import { Story } from "./story.js";
import { runTitle } from "./titles.js";
import { travel } from "./travel.js";
import { explain, original } from "./trouble.js";
import { say, switchLanguage, translate } from "./words.js";

const pollInterval = 1500;
const patience = 6000; // after which a server that has not answered is said to hang

const main = find("main", HTMLElement);
const trouble = find("#trouble", HTMLElement);
const signInForm = find("#sign-in", HTMLFormElement);
const token = find("#token", HTMLInputElement);
const keepToken = find("#keep-token", HTMLButtonElement);
const search = find("#text", HTMLInputElement);

/**
 * @typedef {object} Shown what only this file needs of a view
 * @property {List} list
 * @property {string} address its link, less the selection
 * @property {string[]} known the runs that there were at first
 * @property {boolean} seeking the list is yet to go where the address says
 * @property {string} [searched] the state of the runs at the last search
 * @property {string} day on which the rows were drawn
 */

/** @type {View & Shown | undefined} */ let view;
let moves = 0; // of the address, so that an answer for an earlier one is dropped
let queue = Promise.resolve();

/** @param {Place} place */
const addressOf = (place) => link({ ...place, at: "" });

/** Brings the page up to date. Calls take turns, so that an old answer never lands on a newer one. */
function sync() {
  queue = queue.then(async () => {
    const move = moves;
    const timer = setTimeout(() => fail(new Silence()), patience);
    await load(() => move === moves, () => clearTimeout(timer)).catch((error) => move === moves && fail(error));
    clearTimeout(timer);
  });
  return queue;
}

/** @param {() => boolean} current @param {() => void} answered called once all that should be quick has come */
async function load(current, answered) {
  if (!hasToken()) return showSignIn(true);
  const runs = await new Client(here().workspace ?? "", "").runs();
  if (!current()) return;
  const latest = runs.runs[0];
  if (view && !here().run && !isAsking() && latest && latest.name !== view.client.run && !view.known.includes(latest.name)) {
    leave();
    toast(say().following(runTitle(latest)));
  }
  const shown = (view ??= enter(runs));
  const { own, story, list } = shown;
  const day = new Date().toDateString();
  let changed = (await own.refresh()) || day !== shown.day;
  if (!current() || !own.newest) return;
  answered();
  Object.assign(shown, { runs, day });
  drawFrame(shown, own.newest, here(), () => showSignIn(true));
  // A search may read all of history, so it is repeated only if something has moved.
  const state = JSON.stringify([runs, own.newest]);
  if (story !== own && state !== shown.searched) {
    changed = (await story.refresh()) || changed;
    shown.searched = state;
    if (!current()) return;
  }
  if (shown.seeking) await seek(shown, current);
  else if (changed) list.update();
  trouble.hidden = true;
}

/** Selects what the address names. @param {View & Shown} shown @param {() => boolean} current */
async function seek(shown, current) {
  const { at } = here();
  if (at && !isPanel(at)) {
    await shown.story.reach(at).catch((error) => {
      if (!(error instanceof Refusal) || error.status === 401) throw error;
    });
  }
  if (!current()) return;
  shown.seeking = false;
  const found = shown.list.show(at);
  if (at && !found && !isPanel(at)) clearPane(say().noSuchEntry);
  if (at) revealPane();
  else if (isOpen() || document.activeElement === document.body) closePane();
}

/** @param {Runs} runs @returns {View & Shown} */
function enter(runs) {
  const place = here();
  const { path, text, all } = place;
  const client = new Client(runs.workspace, place.run || runs.runs[0]?.name || "main");
  const own = new Story(client);
  const story = path || text || all ? new Story(client, { path, text, all }) : own;
  const list = new List(story, { select, open: openPane, fail });
  search.value = text ?? "";
  return { client, story, own, list, runs, wrote, address: addressOf(place), known: runs.runs.map(({ name }) => name), seeking: true, day: "" };

  /** @param {string} run @param {boolean} [toNewest] */
  function wrote(run, toNewest) {
    if (view?.client !== client) return;
    if (toNewest) {
      history.pushState(null, "", run === client.run ? addressOf(here()) : linkIn(client, { run }));
      return moved();
    }
    refresh();
    list.update();
    sync();
  }
}

/** Takes away all that could act on a workspace or run that the address no longer names. */
function leave() {
  view?.list.close();
  view = undefined;
  clearFrame(here().workspace);
  clearPane();
}

/** An entry that the reader chose goes in the address, which then stays with its run. @param {Entry | undefined} entry @param {"click" | "key"} [by] */
function select(entry, by) {
  if (!view) return;
  if (by && (entry || isPanel(here().at))) {
    const address = linkIn(view.client, { ...view.story.filter, at: entry?.key });
    if (address !== location.hash) history[by === "click" ? "pushState" : "replaceState"](null, "", address);
    view.address = addressOf(here());
    if (view.own.newest) drawFrame(view, view.own.newest, here(), () => showSignIn(true));
  }
  const { at = "" } = here();
  if (isPanel(at)) showPanel(view, at);
  else if (entry) showEntry(view, entry);
  else clearPane();
  if (entry && by === "click") revealPane();
}

function moved() {
  const place = here();
  if (place.token) {
    history.replaceState(null, "", link(place));
    return useToken(place.token);
  }
  moves++;
  if (view?.address === addressOf(place)) view.seeking = true;
  else leave();
  sync();
}

/** @param {string} text */
function useToken(text) {
  signIn(text);
  showSignIn(false);
  leave();
  moved();
}

/** @param {unknown} error */
function fail(error) {
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 401) {
    signIn("");
    showSignIn(true);
  }
  // It is gone, or was never there.
  if (status === 404) {
    dismiss();
    leave();
  }
  const detail = error instanceof Refusal && status !== 401 && error.message;
  redraw(trouble, [status, detail], () => [explain(error, "open"), !!detail && original(detail), (status === 404 || status === 400) && el("a", { href: "#" }, say().home)]);
  trouble.hidden = false;
}

/** @param {boolean} shown */
function showSignIn(shown) {
  keepToken.hidden = !hasToken();
  if (shown === !signInForm.hidden) return;
  signInForm.hidden = !shown;
  main.hidden = workspaces.hidden = find("#actions", HTMLElement).hidden = find("#news", HTMLElement).hidden = shown;
  if (!shown) return;
  dismiss();
  token.focus();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || main.hidden || isAsking() || !(target instanceof Element)) return;
  const letter = key.toLowerCase();
  if (key === "Escape") closePane();
  else if (target.matches("input, select")) return;
  else if (letter === "u" || letter === "r" || letter === "c") buttons[letter].click();
  else if (key === "/") search.focus();
  // Enter gives the pane the keys that scroll. A mere click in it leaves the arrows to the timeline.
  else if (pane.contains(target) && !(isOpen() ? /^[jk]$/ : /^([jk]|Arrow.*)$/).test(key)) return;
  else if ((key === "Enter" || key === " ") && target.matches("a, button, summary")) return;
  else if (!view?.list.press(key)) return;
  event.preventDefault();
}

async function poll() {
  if (!document.hidden) await sync();
  setTimeout(poll, pollInterval);
}

buttons.u.onclick = () => view && travel(view, { kind: "undo" });
buttons.r.onclick = () => view && travel(view, { kind: "redo" });
buttons.c.onclick = () => view && askCheckpoint(view);
workspaces.onchange = () => (location.hash = link({ workspace: workspaces.value }));
window.onhashchange = () => {
  dismiss();
  moved();
};
document.onkeydown = press;
document.onvisibilitychange = () => document.hidden || sync();
find("#language", HTMLElement).onclick = () => {
  switchLanguage();
  translate();
  view?.list.update();
  sync();
};
// A link to where the page is already changes no address.
find("#panels", HTMLElement).onclick = ({ target }) => {
  if (!(target instanceof HTMLAnchorElement) || target.hash !== location.hash) return;
  refresh();
  revealPane();
};
find("#search", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  if (view) location.hash = linkIn(view.client, { text: search.value.trim() });
  closePane();
};
keepToken.onclick = () => showSignIn(false);
signInForm.onsubmit = (event) => {
  event.preventDefault();
  useToken(token.value);
  signInForm.reset();
};

translate();
moved();
setTimeout(poll, pollInterval);
