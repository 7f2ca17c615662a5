// Building blocks. Strings only ever become text nodes, never markup.

import { Refusal } from "./api.js";
import { say } from "./words.js";

/** @typedef {Node | string | false | undefined} Child */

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

/** @template {Element} T @param {string} selector @param {new () => T} type */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** Spells out the characters that could hide or reorder text. Tabs stay. @param {string} text */
export function visible(text) {
  return text.replace(/(?!\t)[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {string} id */
export const short = (id) => id.slice(0, 8);

/** @param {{path: string, from?: string, folder?: boolean}} file */
export const pathOf = ({ path, from, folder }) => el("code", "path", visible(`${from ? `${from} → ` : ""}${path}${folder ? "/" : ""}`));

/** @param {string} text @param {string} [tone] */
export const tag = (text, tone = "") => el("span", `tag ${tone}`, text);

/** @param {{added: number, removed: number}} lines */
export function counts({ added, removed }) {
  return el("span", "counts", added > 0 && el("span", "plus", `+${added}`), removed > 0 && el("span", "minus", `−${removed}`));
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Refusal)) return say().offline;
  return error.status === 401 ? say().wrongToken : [error.message, error.hint].filter(Boolean).join(" — ");
}

/** @param {unknown} error */
export const failure = (error) => el("p", { className: "note bad", role: "alert" }, explain(error));
