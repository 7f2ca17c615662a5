// The pane beside the timeline. It shows an entry, the status or the forks.

/** @import { Child } from "./dom.js" */
/** @import { Entry, View } from "./types.js" */
import { drawEntry, turnOf } from "./detail.js";
import { button, el, find, redraw } from "./dom.js";
import { drawForks } from "./forks.js";
import { drawStatus } from "./status.js";
import { say } from "./words.js";

export const pane = find("#detail", HTMLElement);
const narrow = matchMedia("(max-width: 720px)"); // as in style.css

/** @type {Record<string, typeof drawStatus>} what the address can name instead of an entry */
const panels = { status: drawStatus, forks: drawForks };

export const isPanel = (at = "") => Object.hasOwn(panels, at);

/** Whether the pane has the keys or, on a narrow screen, the timeline's place. */
export const isOpen = () => document.body.classList.contains("detailed");

export function openPane() {
  document.body.classList.add("detailed");
  pane.focus();
}

export function closePane() {
  document.body.classList.remove("detailed");
  find("#timeline", HTMLElement).focus();
}

/** On a wide screen the pane is in view already, and the keys stay with the timeline. */
export const revealPane = () => (narrow.matches ? openPane() : closePane());

/** @param {string} key @param {unknown} look @param {() => Child[]} draw */
function show(key, look, draw) {
  if (pane.dataset.key !== key) pane.scrollTop = 0;
  pane.dataset.key = key;
  redraw(pane, [key, look], () => [button(say().back, closePane, { id: "back", className: "quiet" }), ...draw()]);
}

/** @param {string} [message] */
export const clearPane = (message) => show("", message, () => [!!message && el("p", "note", message)]);

/** @param {View} view @param {Entry} entry */
export function showEntry(view, entry) {
  show(entry.key, [entry, entry.mark && turnOf(view, entry)[0], view.story.prompts.has(entry.key)], () => drawEntry(view, entry));
}

/** @param {View} view @param {string} name */
export const showPanel = (view, name) => show(name, undefined, () => panels[name](view));
