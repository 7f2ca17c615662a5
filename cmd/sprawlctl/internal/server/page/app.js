// Ties the page together. The fragment of the address says which workspace and run are shown.

/** @import { HookFailure, Runs, Usage } from "./api.js" */
import { Client, Refusal, hasToken, signIn } from "./api.js";
import { closeDetail, openDetail, showDetail } from "./detail.js";
import { Dialogs } from "./dialogs.js";
import { el, explain, fill, find, visible } from "./dom.js";
import { List } from "./list.js";
import { missed } from "./missed.js";
import { Story } from "./story.js";
import { briefTime, say, size, switchLanguage, translate } from "./words.js";

const pollInterval = 1500;

const main = find("main", HTMLElement);
const trouble = find("#trouble", HTMLElement);
const missedNote = find("#missed", HTMLElement);
const signInForm = find("#sign-in", HTMLFormElement);
const workspaces = find("#workspace", HTMLSelectElement);
const buttons = { u: find("#undo", HTMLButtonElement), r: find("#redo", HTMLButtonElement), c: find("#checkpoint", HTMLButtonElement) };

/** @type {{story: Story, list: List, dialogs: Dialogs} | undefined} */ let view;
let drawnRuns = "";
let drawnMissed = "";
let toastTimer = 0;
let queue = Promise.resolve();

/** @param {string} workspace @param {string} [run] */
const link = (workspace, run = "") => `#${new URLSearchParams({ workspace, run })}`;

/** @param {string} message */
function toast(message) {
  const element = find("#toast", HTMLElement);
  fill(element, message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 4000);
}

/** @param {unknown} error */
function fail(error) {
  if (error instanceof Refusal && error.status === 401) {
    signIn("");
    showSignIn(true);
  }
  fill(trouble, explain(error), error instanceof Refusal && error.status === 404 && el("a", { href: "#" }, say().back));
  trouble.hidden = false;
}

/** @param {boolean} shown */
function showSignIn(shown) {
  signInForm.hidden = !shown;
  main.hidden = missedNote.hidden = workspaces.hidden = find("#actions", HTMLElement).hidden = shown;
  if (shown) find("#token", HTMLElement).focus();
}

/** Brings the page up to date. Calls take turns, so that an old answer never lands on a newer one. @param {boolean} [toNewest] */
function sync(toNewest) {
  queue = queue.then(() => load(toNewest)).catch(fail);
  return queue;
}

/** @param {boolean} [toNewest] */
async function load(toNewest) {
  const place = new URLSearchParams(location.hash.slice(1));
  const token = place.get("token");
  if (token) {
    signIn(token);
    place.delete("token");
    history.replaceState(null, "", `#${place}`);
  }
  if (!hasToken()) return signInForm.hidden ? showSignIn(true) : undefined;

  const workspace = place.get("workspace") ?? "";
  const runs = await new Client(workspace, "").runs();
  showSignIn(false);
  const staying = view?.story.client.workspace === workspace ? view.story.client.run : undefined;
  const run = place.get("run") || staying || runs.runs[0]?.name || "main";
  if (!view || run !== staying) view = enter(new Client(workspace, run));
  const { story, list, dialogs } = view;
  const granted = dialogs.control !== runs.control;
  dialogs.control = runs.control;
  drawRuns(runs, run);
  if ((await story.refresh()) || granted || toNewest) list.update(toNewest);
  drawMissed(story.newest?.hook_failures ?? []);
  if (story.newest) drawStorage(story.newest.storage);
  // An open step can be undone too, though it is on no stack yet.
  buttons.u.disabled = !story.newest?.undo && !story.newest?.steps.some((step) => !step.outcome);
  buttons.r.disabled = !story.newest?.redo;
  buttons.c.disabled = !runs.control;
  find("#read-only", HTMLElement).hidden = runs.control;
  trouble.hidden = true;
}

/** @param {Client} client */
function enter(client) {
  view?.list.close();
  const story = new Story(client);
  const dialogs = new Dialogs(story, {
    done(message) {
      toast(message);
      sync(true);
    },
    forked(fork) {
      toast(say().forked(visible(fork.dir)));
      location.hash = link(fork.dir, fork.run);
    },
  });
  const list = new List(story, { select: (entry) => showDetail(entry, dialogs), open: openDetail, fail });
  closeDetail();
  return { story, list, dialogs };
}

/** @param {Runs} runs @param {string} current */
function drawRuns(runs, current) {
  const look = JSON.stringify([runs, current, say().locale]);
  if (look === drawnRuns) return;
  drawnRuns = look;
  document.title = `${current} · ${visible(runs.workspace)} · sprawl`;
  if (workspaces.length !== runs.workspaces.length || workspaces.value !== runs.workspace) {
    fill(workspaces, ...runs.workspaces.map((name) => el("option", { value: name, selected: name === runs.workspace }, visible(name))));
  }
  const focused = document.activeElement?.id;
  fill(find("#runs", HTMLElement), ...runs.runs.map((run) =>
    el("a", { id: `run-${run.name}`, href: link(runs.workspace, run.name), ariaCurrent: String(run.name === current) },
      el("strong", "clip", run.name), el("span", "clip aside", `${visible(run.actor)} · ${briefTime(run.active)}`))));
  if (focused?.startsWith("run-")) document.getElementById(focused)?.focus();
}

/** A screen reader would read out every redrawing. @param {HookFailure[]} failures */
function drawMissed(failures) {
  const look = JSON.stringify([failures, say().locale]);
  if (look !== drawnMissed) fill(missedNote, missed(failures));
  drawnMissed = look;
}

/** @param {Usage} usage */
function drawStorage({ used, quota, checkpoints, near_limit }) {
  const share = `${size(used)} / ${size(quota)}`;
  fill(find("#storage", HTMLElement), el("p", "", say().checkpoints(checkpoints)), el("progress", { max: quota, value: used, ariaLabel: share }),
    el("p", "", share), near_limit && el("p", "note partial", say().nearLimit));
}

async function poll() {
  if (!document.hidden) await sync();
  setTimeout(poll, pollInterval);
}

buttons.u.onclick = () => view?.dialogs.travel("undo");
buttons.r.onclick = () => view?.dialogs.travel("redo");
buttons.c.onclick = () => view?.dialogs.checkpoint();
workspaces.onchange = () => (location.hash = link(workspaces.value));
window.onhashchange = () => sync();
find("#language", HTMLElement).onclick = () => {
  switchLanguage();
  translate();
  view?.list.update();
  sync();
};
signInForm.onsubmit = (event) => {
  event.preventDefault();
  signIn(find("#token", HTMLInputElement).value);
  signInForm.reset();
  sync();
};
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || main.hidden || document.querySelector("dialog[open], select:focus")) return;
  const key = event.key.toLowerCase();
  if (key === "escape") closeDetail();
  else if (key === "u" || key === "r" || key === "c") {
    event.preventDefault();
    buttons[key].click();
  }
};

translate();
poll();
