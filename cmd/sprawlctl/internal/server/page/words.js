// The page's language, and what depends on it.

import { en } from "./en.js";
import { zh } from "./zh.js";

let language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const say = () => (language === "zh" ? zh : en);

/** Words a code from the server. One that the page does not know stays as it is. @param {Record<string, string>} table @param {string} code */
export const word = (table, code) => (Object.hasOwn(table, code) ? table[code] : code);

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
}

/** Fills in the words of index.html. */
export function translate() {
  const words = new Map(Object.entries(say()));
  document.documentElement.lang = say().locale;
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = String(words.get(element.getAttribute("data-word") ?? ""));
  for (const element of document.querySelectorAll("[data-label]")) {
    element.ariaLabel = String(words.get(element.getAttribute("data-label") ?? ""));
    if (element instanceof HTMLInputElement) element.placeholder = element.ariaLabel;
  }
}

/** The time of day, or the date if that is not today. @param {string} time */
export function briefTime(time) {
  const date = new Date(time);
  const now = new Date();
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString(say().locale, { hourCycle: "h23" });
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString(say().locale, { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/** @param {string} time */
export const fullTime = (time) => new Date(time).toLocaleString(say().locale, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
