// One file's unified diff, with line numbers.

import { el, visible } from "./dom.js";
import { say } from "./words.js";

const linesAtOnce = 600;
const longestLine = 2000;

/** @param {string} patch in git's format */
export function drawPatch(patch) {
  const all = patch.replace(/\n$/, "").split("\n");
  const start = all.findIndex((line) => line.startsWith("@@"));
  if (start < 0) return el("p", "aside", say().sameText);
  const lines = all.slice(start);
  const view = el("div", "patch");
  let old = 0;
  let now = 0;

  /** @param {string} line */
  const draw = (line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [old, now] = [Number(hunk[1]), Number(hunk[2])];
    // A link that became a file has a second header, whose first line ends the hunk.
    else if (line.startsWith("diff ")) old = now = NaN;
    const sign = line[0];
    if (!" +-".includes(sign) || Number.isNaN(old)) return el("div", "hunk", line);
    const text = line.slice(1, longestLine).replace(/\r$/, "") + (line.length > longestLine ? "…" : "");
    return el("div", sign === "+" ? "add" : sign === "-" ? "remove" : "",
      el("span", "number", sign === "+" ? "" : String(old++)), el("span", "number", sign === "-" ? "" : String(now++)),
      el("span", "sign", sign), el("span", "text", visible(text)));
  };
  const more = el("button", { className: "quiet", onclick: () => extend() });
  const extend = () => {
    more.before(...lines.splice(0, linesAtOnce).map(draw));
    if (lines.length) more.textContent = say().moreLines(lines.length);
    else more.remove();
  };
  view.append(more);
  extend();
  return view;
}
