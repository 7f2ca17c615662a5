// Everything that changes the workspace asks first, in the one dialog.

/** @import { Child } from "./dom.js" */
/** @import { View } from "./types.js" */
import { aside, button, el, fill, find, toast, visible } from "./dom.js";
import { runTitle, titleOf } from "./titles.js";
import { explain, failure, passing } from "./trouble.js";
import { say } from "./words.js";

/**
 * What a write has done. A report keeps the dialog open.
 * @typedef {{message: string, report?: Child[]}} Outcome
 *
 * @typedef {object} Question
 * @property {string} action names it among the refusals
 * @property {string} title
 * @property {string} verb
 * @property {string} [run] where it acts, if not in the view's own
 * @property {(key: string) => () => Promise<Outcome>} prepare fixes the request, so that a repeat is the very same
 * @property {() => void} [refused]
 */

const dialog = find("dialog", HTMLDialogElement);

export const isAsking = () => dialog.open;
export const dismiss = () => dialog.close();

/** Unlike crypto.randomUUID, this works on a page that is not on localhost. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Opens the dialog, and returns a switch for its confirmation. @param {View} view @param {Question} question @param {Child[]} content */
export function ask(view, { action, title, verb, run = view.client.run, prepare, refused }, ...content) {
  const { control, runs } = view.runs;
  const known = runs.find(({ name }) => name === run);
  const where = [say().where(visible(view.client.workspace), run), known && runTitle(known) !== run && runTitle(known)].filter(Boolean).join(" · ");
  const heading = el("h2", { id: "dialog-title" }, title);
  const fields = el("fieldset", "content", ...content);
  const news = el("div", "", !control && el("p", "note", say().readOnlyHelp));
  const cancel = button(say().cancel, dismiss, { id: "cancel" });
  const confirm = el("button", { id: "confirm", className: "primary", disabled: !control }, verb);
  const form = el("form", "", heading, el("p", { id: "where", className: "aside clip" }, where), fields, news, el("div", "buttons", cancel, confirm));
  const isShown = () => form.isConnected && dialog.open;
  /** @type {(() => Promise<Outcome>) | undefined} kept until the server has said yes or no */ let attempt;

  /** @param {Outcome} outcome */
  const succeed = ({ message, report }) => {
    if (!report || !isShown()) toast(message);
    if (!isShown()) return;
    if (!report) return dismiss();
    fill(heading, message);
    fields.replaceWith(el("div", "content", ...report));
    fill(news);
    confirm.remove();
  };
  /** @param {unknown} error */
  const fail = (error) => {
    const unsure = passing(error);
    if (!isShown()) return toast(unsure ? say().unanswered : explain(error, action));
    confirm.disabled = false;
    fill(confirm, unsure ? say().retry : verb);
    fill(news, unsure ? el("p", { className: "note bad", role: "alert" }, `${say().unanswered} ${say().retryIsSafe}`) : failure(error, action));
    if (unsure) return;
    attempt = undefined;
    fields.disabled = false;
    fill(cancel, say().cancel);
    fields.querySelector("input")?.focus();
    refused?.();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt ??= prepare(newKey());
    fields.disabled = confirm.disabled = true;
    // A write cannot be called off, but nobody has to wait for it.
    fill(cancel, say().close);
    cancel.focus();
    fill(news, aside(say().working));
    attempt().then(succeed, fail);
  };
  fill(dialog, form);
  if (!dialog.open) dialog.showModal();
  (fields.querySelector("input") ?? cancel).focus();
  return (/** @type {boolean} */ ready) => void (confirm.disabled = !ready || !control);
}

/** @param {string} id @param {string} label @param {boolean | undefined} checked @param {(checked: boolean) => void} set */
export function choice(id, label, checked, set) {
  /** @type {HTMLInputElement} */ const input = el("input", { id, type: "checkbox", checked: Boolean(checked), onchange: () => set(input.checked) });
  return el("label", "choice", input, label);
}

/** A checkpoint or a travel may cut such a step short, or be refused for it. @param {View} view @param {string} run */
export function stillOpen({ own }, run) {
  const open = [...own.steps.values()].filter((step) => !step.outcome && step.run === run);
  return open.map((step) => el("p", "note partial", `${say().isOpen} ${titleOf(own, { step })}`));
}
