// The selected entry: what it is, what can be done with it, and what it changed.

/** @import { Child } from "./dom.js" */
/** @import { Change, Entry, Summary, View } from "./types.js" */
import { aside, button, el, folding, live, pathsOf, short, tag, tool, visible } from "./dom.js";
import { fileList, subjectOf } from "./files.js";
import { caveats, gaps } from "./gaps.js";
import { link, linkIn } from "./place.js";
import { askFork, askName } from "./saving.js";
import { promptOf, stateOf } from "./story.js";
import { commandOf, oneLine, outcomeTag, placeOf, titleOf, withoutFiles } from "./titles.js";
import { takeBack, takeBackTool, travel } from "./travel.js";
import { loading } from "./trouble.js";
import { fullTime, say } from "./words.js";

/** The steps that a prompt is known to have led to. @param {View} view @param {Entry} entry */
export const turnOf = ({ story }, { key }) => [...story.steps.values()].filter((step) => step.prompt === key && step.changed > 0).map(({ step }) => step);

/** @param {View} view @param {Entry} entry @returns {Child[]} */
export function drawEntry(view, entry) {
  const { step, mark } = entry;
  const checkpoint = view.story.checkpoints.get(stateOf(entry));
  const gone = checkpoint?.grade === "unavailable";
  const own = step || mark ? link({ workspace: view.client.workspace, run: (step ?? mark)?.run, at: entry.key }) : linkIn(view.client, { ...view.story.filter, at: entry.key });
  return [
    el("h2", step?.command && !step.title ? "command" : "", titleOf(view.story, entry)),
    el("p", "line when", el("a", { href: own, title: say().ownLink }, el("time", "", fullTime(entry.time))), outcomeTag(entry), ...(mark?.names ?? []).map((name) => tag(name))),
    !gone && actions(view, entry),
    ...wholeTexts(entry),
    facts(entry, checkpoint, promptOf(view.story, entry)),
    ...(step ? caveats(step) : []),
    ...(gone ? [el("p", "note bad", say().unavailable)] : mark ? ofCheckpoint(view, entry, mark) : ofChange(view, entry)),
  ];
}

/** A checkpoint of main is where a person saved, unless steps followed it. @param {View} view @param {Summary} mark */
const isPrompt = ({ story }, mark) => !mark.auto && (story.prompts.has(mark.id) || (story.filtered && mark.run !== "main"));

/** @param {View} view @param {Entry} entry */
function actions(view, entry) {
  const { step, mark, key } = entry;
  const words = say();
  const run = (step ?? mark)?.run;
  const about = titleOf(view.story, entry);
  /** @param {string} label @param {string} id */
  const rewind = (label, id) => button(label, () => travel(view, { kind: "rewind", target_checkpoint_id: id }, { run, about: `${label} · ${about}` }));
  /** @param {string} label */
  const revert = (label) => button(label, () => travel(view, { kind: "revert", target_step_id: key }, { run }));
  const ended = !step || Boolean(step.after);
  return el("div", "buttons",
    mark && isPrompt(view, mark) ? revert(words.revertPrompt) : !!step?.changed && revert(words.revert),
    step && rewind(words.rewindBefore, step.before),
    ended && rewind(words.rewindHere, stateOf(entry)),
    ended && button(words.forkHere, () => askFork(view, stateOf(entry))),
    mark && button(words.giveName, () => askName(view, mark)));
}

/** All of a title and of a command, where the heading has only some or none of it. @param {Entry} entry */
function wholeTexts({ step, mark }) {
  const [title, command] = [(step ?? mark)?.title ?? "", step ? commandOf(step).text : ""];
  const cut = [oneLine(title) !== title && title, (title || oneLine(command) !== command) && command];
  return cut.map((text) => !!text && el("pre", { tabIndex: 0 }, text.split("\n").map(visible).join("\n")));
}

/** @param {Entry} entry @param {Summary} [checkpoint] @param {Summary} [prompt] */
function facts(entry, checkpoint, prompt) {
  const { step, mark } = entry;
  const words = say();
  const who = step ?? mark;
  const pairs = [
    [words.actor, who && [who.actor, who.model ?? checkpoint?.model].filter(Boolean).join(" · ")],
    [words.subagent, step?.subagent],
    [words.prompt, step?.subagent && prompt?.title],
    [words.branch, checkpoint && placeOf(checkpoint)],
    [words.checkpoint, short(stateOf(entry))],
    [words.step, step?.step],
    [words.receipt, step?.receipt],
    [words.attempt, step?.attempt?.toString()],
    [words.shell, step && commandOf(step).shell],
    ["git", step?.git && words.gitChange(step.git)],
    [words.scope, who?.scope?.join(", ")],
  ];
  return el("dl", "", ...pairs.map(([name, value]) => !!value && el("div", "", el("dt", "", name), el("dd", "", visible(value)))));
}

/** @param {View} view @param {Entry} entry @param {Change} change */
function revertTool(view, { key, step, mark }, change) {
  return tool(say().revertFile, () => travel(view, { kind: "revert", target_step_id: key, paths: pathsOf(change) }, { run: (step ?? mark)?.run }));
}

/** @param {View} view @param {Entry} entry a step, or edits @returns {Child[]} */
function ofChange(view, entry) {
  const { step, edits } = entry;
  const { before = "", after } = step ?? edits ?? {};
  /** @param {Change} change */
  const tools = (change) => [
    step?.after ? revertTool(view, entry, change) : takeBackTool(view, before, change),
    !!after && change.kind !== "deleted" && tool(say().thisVersion, () => takeBack(view, [after], [change.path])),
  ];
  const files = () => fileList(view.client, subjectOf(view.story, entry), tools, withoutFiles(step));
  if (step && !step.outcome) return [el("h3", "", say().changesSoFar), live(files)];
  return after ? [edits && aside(say().outsideHelp), el("h3", "", say().changes), files()] : [];
}

/** What a checkpoint found is not its maker's doing, and has a row of its own. @param {View} view @param {Entry} entry @param {Summary} mark @returns {Child[]} */
function ofCheckpoint(view, entry, mark) {
  const { client } = view;
  const prompt = isPrompt(view, mark);
  const since = () => live(() => fileList(client, client.between(mark.id), (change) => [takeBackTool(view, mark.id, change)]));
  const leftOut = () => loading(async () => [gaps([], (await client.show(mark.id)).excluded) || aside(say().nothingLeftOut)]);
  return [
    prompt && el("h3", "", say().turnChanges),
    prompt && fileList(client, subjectOf(view.story, entry), (change) => [revertTool(view, entry, change)]),
    folding([el("h3", "", say().changedSince)], since, !prompt),
    folding([el("h3", "", say().leftOut)], leftOut),
  ];
}
