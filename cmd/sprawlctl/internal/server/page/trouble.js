// Failures in the page's own words, and loads that try again.

/** @import { Child } from "./dom.js" */
import { Refusal, Silence } from "./api.js";
import { aside, el, fill, tool, visible } from "./dom.js";
import { say, word } from "./words.js";

export const retryAfter = 2000;

/** Whether the same request may fare better later. @param {unknown} error */
export const passing = (error) => error instanceof Silence || (error instanceof Refusal && error.status === 503);

/** @param {unknown} error @param {string} [action] what was tried, which gives a code a closer meaning */
export function explain(error, action = "") {
  if (error instanceof Silence) return say().offline;
  if (error instanceof Refusal) return error.status === 401 ? say().wrongToken : (say().refusals[`${action} ${error.code}`] ?? word(say().codes, error.code));
  reportError(error);
  return say().codes.E_OTHER;
}

/** The server's own words, which are English. Another language has them folded away. @param {string} text */
export function original(text) {
  const words = el("p", { className: "aside", lang: "en" }, visible(text));
  return say().locale === "en" ? words : el("details", "aside", el("summary", "", say().original), words);
}

/** The server's hint is left out, since it is for programs. @param {unknown} error @param {string} [action] @param {Child[]} ways */
export function failure(error, action, ...ways) {
  return el("div", { className: "note bad", role: "alert" }, el("p", "", explain(error, action)), error instanceof Refusal && original(error.message), ...ways);
}

/** An element that load fills. A failure offers to try again, and a passing one does so unasked. @param {() => Promise<Child[]>} load */
export function loading(load) {
  const box = el("div", "stack", aside(say().loading));
  let timer = 0;
  const attempt = async () => {
    clearTimeout(timer);
    if (!box.isConnected) return;
    try {
      fill(box, ...(await load()));
    } catch (error) {
      fill(box, failure(error, "", tool(say().retry, attempt)));
      if (passing(error)) timer = setTimeout(attempt, retryAfter);
    }
  };
  // A held arrow key passes many entries that nobody reads.
  setTimeout(attempt, 40);
  return box;
}
