// What the hooks have missed. It is told first, since the rest may have gaps.

/** @import { HookFailure } from "./types.js" */
import { el, visible } from "./dom.js";
import { original } from "./trouble.js";
import { fullTime, say } from "./words.js";

/** @param {HookFailure[]} failures */
export function missed(failures) {
  return failures.length > 0 && el("div", "note bad missed", el("h3", "", say().hooksFailed), el("ul", "", ...failures.map(item)), el("p", "", say().hooksHelp));
}

/** @param {HookFailure} failure */
function item({ host, count, last, message, hint }) {
  const when = last && `${say().times(count)}, ${say().lastAt(fullTime(last))}`;
  const about = [visible(host), count === 0 ? say().cannotStart : when].filter(Boolean).join(" · ");
  return el("li", "", el("p", "", about), original([message, hint].filter(Boolean).join(" — ")));
}
