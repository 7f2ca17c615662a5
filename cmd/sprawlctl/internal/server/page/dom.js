// Building blocks. Strings only ever become text nodes, never markup.

import { say } from "./words.js";

/** @typedef {Node | string | false | undefined} Child */

const listedAtOnce = 12;

/** @type {WeakMap<Element, string>} */ const looks = new WeakMap();
let toastTimer = 0;

/**
 * Makes an element. Props are its DOM properties, such as className and onclick.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string | Partial<HTMLElementTagNameMap[K]>} props a string is the class @param {Child[]} children
 */
export function el(tag, props, ...children) {
  const element = Object.assign(document.createElement(tag), typeof props === "string" ? { className: props } : props);
  fill(element, ...children);
  return /** @type {HTMLElementTagNameMap[K]} */ (element);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * Fills an element only if what it shows has changed, since a redrawing loses the reader's place and is read out again.
 * @param {Element} element @param {unknown} look @param {() => Child[]} draw
 */
export function redraw(element, look, draw) {
  const next = JSON.stringify([look, say().locale, new Date().toDateString()]);
  if (looks.get(element) === next) return;
  looks.set(element, next);
  const focused = element.contains(document.activeElement) && document.activeElement?.id;
  fill(element, ...draw());
  if (focused) document.getElementById(focused)?.focus();
}

/** @template {Element} T @param {string} selector @param {new () => T} type */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** Spells out the characters that could hide or reorder text. Tabs stay. @param {string} text */
export const visible = (text) => text.replace(/(?!\t)[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, codeOf);

/** Spells out those too that take no room, such as a byte order mark. @param {string} text */
export const allVisible = (text) => visible(text).replace(/\p{Default_Ignorable_Code_Point}/gu, codeOf);

/** @param {string} character */
const codeOf = (character) => character.split("").map((half) => `\\u${half.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** @param {string} id */
export const short = (id) => id.slice(0, 8);

/** @param {{path: string, from?: string, folder?: boolean}} file */
export const pathOf = ({ path, from, folder }) => el("code", "path", visible(`${from ? `${from} → ` : ""}${path}${folder ? "/" : ""}`));

/** Both ends of a rename. @param {{path: string, from?: string}} file */
export const pathsOf = ({ path, from }) => (from ? [path, from] : [path]);

/** @param {string} text @param {string} [tone] */
export const tag = (text, tone = "") => el("span", `tag ${tone}`, text);

/** @param {{added: number, removed: number}} lines */
export function counts({ added, removed }) {
  return el("span", "counts", added > 0 && el("span", "plus", `+${added}`), removed > 0 && el("span", "minus", `−${removed}`));
}

/** @param {string} label @param {() => void} onclick @param {Partial<HTMLButtonElement>} [props] */
export const button = (label, onclick, props) => el("button", { type: "button", onclick, ...props }, label);

/** A small button, for one file or line. @param {string} label @param {() => void} onclick */
export const tool = (label, onclick) => button(label, onclick, { className: "tool" });

/** @param {string} text */
export const aside = (text) => el("p", "aside", text);

/**
 * Draws the first items of a list, and a button for more.
 * @template T @param {T[]} items @param {(item: T) => HTMLElement} draw @param {number} [first] @param {Element} [box]
 */
export function paged(items, draw, first = listedAtOnce, box = el("div", "list")) {
  let shown = 0;
  const more = button("", () => extend(Math.max(shown, 200)), { className: "tool more" });
  /** @param {number} n */
  const extend = (n) => {
    more.before(...items.slice(shown, shown + n).map(draw));
    shown += n;
    more.textContent = say().more(items.length - shown);
    if (shown >= items.length) more.remove();
  };
  box.append(more);
  extend(first);
  return box;
}

/** A heading over content that is drawn when it is first opened. @param {Child[]} heading @param {() => Child} draw @param {boolean} [open] */
export function folding(heading, draw, open = false) {
  const details = el("details", { open }, el("summary", "", ...heading));
  details.addEventListener("toggle", () => details.append(el("div", "", draw())), { once: true });
  return details;
}

/** Content that tells of the files as they are now. It is drawn again by {@link refresh}, and not with each poll. @param {() => Child} draw */
export function live(draw) {
  const content = el("div", "", draw());
  return el("div", "live", tool(say().recheck, () => fill(content, draw())), content);
}

export function refresh() {
  for (const again of document.querySelectorAll(".live > .tool")) if (again instanceof HTMLElement) again.click();
}

/** @param {string} message */
export function toast(message) {
  const element = find("#toast", HTMLElement);
  fill(element, message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 5000);
}
