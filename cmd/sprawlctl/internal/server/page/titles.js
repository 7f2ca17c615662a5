// What entries, commands and runs are called.

/** @import { Story } from "./story.js" */
/** @import { Entry, Run, Step, Summary } from "./types.js" */
import { short, tag, visible } from "./dom.js";
import { say, word } from "./words.js";

const longestTitle = 160;

/** @param {Story} story @param {{step?: Step, mark?: Summary}} entry @returns {string} */
export function titleOf(story, { step, mark }) {
  if (mark) return oneLine(mark.title) || say().checkpoint;
  if (!step) return say().outside;
  if (step.title || step.command) return oneLine(step.title ?? commandOf(step).text);
  const kind = word(say().kinds, step.kind);
  if (!step.target) return kind;
  const subject = story.steps.get(step.target);
  const target = subject && !subject.target ? titleOf(story, { step: subject }) : oneLine(story.checkpoints.get(step.target)?.title ?? "");
  return `${kind} · ${target || short(step.target)}`;
}

/** @param {string} text */
export function oneLine(text) {
  const whole = text.trim();
  const start = Array.from(whole.slice(0, 2 * longestTitle).split(/\r?\n/, 1)[0]).slice(0, longestTitle).join("");
  return visible(start) + (start === whole ? "" : " …");
}

/** A command as it was typed. An agent's is one word already, and so is a shell's script. @param {Step} step */
export function commandOf({ command = [] }) {
  const [program, flag, script] = command;
  if (command.length === 3 && /(^|\/)(ba|da|z)?sh$/.test(program) && /^-\w*c$/.test(flag)) return { shell: `${program} ${flag}`, text: script };
  return { text: command.length === 1 ? program : command.map(quote).join(" ") };
}

/** Shows where one argument ends and the next begins. @param {string} argument */
function quote(argument) {
  if (/^[^\s'"]+$/.test(argument)) return argument;
  return /'/.test(argument) && !/["$`\\]/.test(argument) ? `"${argument}"` : `'${argument.replaceAll("'", "'\\''")}'`;
}

/** A conversation is known by its first prompt. @param {Run} run */
export const runTitle = ({ name, title }) => (name !== "main" && title ? oneLine(title) : name);

/** @param {{branch: string, head: string}} checkpoint */
export function placeOf({ branch, head }) {
  if (!branch && !head) return "";
  return `${visible(branch.replace(/^refs\/heads\//, "")) || say().detached}${head && ` @ ${head.slice(0, 7)}`}`;
}

/** @param {Step} [step] */
export const subagentTag = (step) => !!step?.subagent && Object.assign(tag(visible(step.subagent), "subagent clip"), { title: say().subagent });

/** What a step did if it changed no file. Its count of changes also takes in folders and git. @param {Step} [step] */
export const withoutFiles = (step) => (step?.git ? say().onlyGit(visible(say().gitChange(step.git))) : step?.changed ? say().noFiles : say().noChanges);

/** Says how a step ended, unless it simply completed. @param {Entry} entry */
export function outcomeTag({ step }) {
  if (!step || step.outcome === "completed") return undefined;
  if (!step.outcome) return tag(say().running, "accent");
  return tag(step.exit ? say().exit(step.exit) : word(say().states, step.outcome), "bad");
}
