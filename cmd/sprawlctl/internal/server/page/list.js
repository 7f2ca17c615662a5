// The timeline. Every row has the same height, so only those in view need exist.

/** @import { Changes } from "./api.js" */
/** @import { Entry, Row, Story } from "./story.js" */
import { counts, el, fill, find, tag, visible } from "./dom.js";
import { hasChanges, placeOf } from "./story.js";
import { briefTime, say, word } from "./words.js";

const rowHeight = 76; // as .row in style.css
const margin = 4; // rows drawn beyond each edge
const filesCounted = 50; // a row with more files shows no line counts

const box = find("#timeline", HTMLElement);
const canvas = find("#rows", HTMLElement);

export class List {
  /** @type {Row[]} */ #rows = [];
  /** @type {Map<string, Changes | undefined>} undefined once asked for */ #changes = new Map();
  /** @type {Map<Row, HTMLElement>} */ #drawn = new Map();
  #selected = "";
  #timer = 0;

  /**
   * @param {Story} story
   * @param {{select: (entry: Entry | undefined) => void, open: () => void, fail: (error: unknown) => void}} on
   */
  constructor(story, on) {
    this.story = story;
    this.on = on;
    box.onscroll = window.onresize = () => this.#draw();
    box.onkeydown = (event) => this.#key(event);
    this.update();
  }

  /** Stops whatever is still on its way from drawing over the next list. */
  close() {
    this.closed = true;
  }

  /** Takes in what the story has learnt, keeping the rows in view where they are. @param {boolean} [toNewest] */
  update(toNewest) {
    if (this.closed) return;
    const top = Math.floor(box.scrollTop / rowHeight);
    const anchor = box.scrollTop > 0 ? this.#rows[top]?.key : undefined;
    this.#rows = this.story.rows();
    canvas.style.height = `${this.#rows.length * rowHeight}px`;
    if (anchor && this.#indexOf(anchor) >= 0) box.scrollTop += (this.#indexOf(anchor) - top) * rowHeight;
    find("#empty", HTMLElement).hidden = this.#rows.length > 0 || !this.story.newest;
    const index = toNewest ? -1 : this.#indexOf(this.#selected);
    if (index < 0) this.#moveTo(this.#rows.findIndex((row) => !("folded" in row)));
    else this.#select(index);
  }

  /** @param {string} key */
  #indexOf(key) {
    return this.#rows.findIndex((row) => row.key === key);
  }

  /** @param {number} index */
  #select(index) {
    const row = this.#rows[index];
    this.#selected = row?.key ?? "";
    if (!row || !("folded" in row)) this.on.select(row);
    this.#draw();
  }

  /** @param {number} wanted */
  #moveTo(wanted) {
    const index = Math.max(0, Math.min(wanted, this.#rows.length - 1));
    box.scrollTop = Math.min(Math.max(box.scrollTop, (index + 1) * rowHeight - box.clientHeight), index * rowHeight);
    this.#select(index);
  }

  /** @param {Row | undefined} row */
  #activate(row) {
    if (row && "folded" in row) {
      this.story.toggle(row);
      this.update();
    } else if (row) this.on.open();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const index = this.#indexOf(this.#selected);
    const page = Math.floor(box.clientHeight / rowHeight);
    const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (move) this.#moveTo(index + move);
    else if (event.key === "Enter" || event.key === " ") this.#activate(this.#rows[index]);
    else return;
    event.preventDefault();
  }

  #draw() {
    if (this.closed) return;
    const first = Math.max(0, Math.floor(box.scrollTop / rowHeight) - margin);
    const inView = this.#rows.slice(first, first + Math.ceil(box.clientHeight / rowHeight) + 2 * margin);
    // A row that stays is not made again, or a click that began on it would be lost.
    this.#drawn = new Map(inView.map((row, i) => [row, this.#drawn.get(row) ?? this.#row(row, first + i)]));
    const elements = [...this.#drawn.values()];
    for (const old of [...canvas.children]) if (!elements.some((element) => element === old)) old.remove();
    elements.forEach((element, i) => {
      if (canvas.children[i] !== element) canvas.insertBefore(element, canvas.children[i] ?? null);
      element.ariaSelected = String(inView[i].key === this.#selected);
    });
    box.setAttribute("aria-activedescendant", `row-${this.#selected}`);
    // Rows that only scroll past are not worth a diff.
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#countLines(), 60);
    if (first + inView.length >= this.#rows.length) this.story.older().then((read) => read && this.update(), this.on.fail);
  }

  async #countLines() {
    const drawn = this.#drawn;
    for (const row of drawn.keys()) {
      if (this.closed || drawn !== this.#drawn) return;
      if ("folded" in row || !hasChanges(row) || this.#changes.has(row.key)) continue;
      this.#changes.set(row.key, undefined);
      // Without them the row still has its number of changes, and the details tell the error.
      this.#changes.set(row.key, await this.story.client.changes(row.at, row.from, filesCounted).catch(() => undefined));
      for (const [shown, element] of this.#drawn) {
        if (shown.key === row.key) element.querySelector(".files")?.replaceWith(this.#files(row));
      }
    }
  }

  /** @param {Row} row @param {number} index */
  #row(row, index) {
    const element = el("div", {
      id: `row-${row.key}`,
      role: "option",
      ariaPosInSet: String(index + 1),
      ariaSetSize: String(this.story.next ? -1 : this.#rows.length),
      onclick: () => {
        this.#select(index);
        this.#activate(row);
      },
    });
    element.style.top = `${index * rowHeight}px`;
    if ("folded" in row) {
      element.className = "row fold";
      fill(element, el("div", "line", `${row.open ? "▾" : "▸"} ${say().folded(row.folded.length)}`),
        el("div", "line", el("span", "clip", row.folded.slice(0, 8).map(({ item }) => this.story.titleOf(item)).join(" · "))));
      return element;
    }
    const { item, step } = row;
    const checkpoint = this.story.checkpoints.get(row.at);
    const facts = [visible(item.actor), visible(step?.receipt ?? ""), step?.attempt && say().attemptNumber(step.attempt), checkpoint && placeOf(checkpoint)];
    const current = row.at === this.story.newest?.cursor && row.at !== row.from;
    element.className = `row ${step?.target ? "travel" : step ? "step" : "mark"}`;
    fill(element,
      el("div", "line", el("span", step?.command && !step.title ? "title clip command" : "title clip", this.story.titleOf(item)),
        current && tag(say().current, "accent"), outcomeTag(row), el("time", "end", briefTime(row.time))),
      this.#files(row),
      el("div", "line", el("span", "clip", facts.filter(Boolean).join(" · ")), el("span", `end grade ${item.grade}`, word(say().states, item.grade))));
    return element;
  }

  /** @param {Entry} entry */
  #files(entry) {
    const found = this.#changes.get(entry.key);
    if (entry.step && !entry.step.outcome) return el("div", "line", "…");
    if (entry.item.changed === 0) return el("div", "line", say().noChanges);
    if (entry.step?.git && !found?.changes.length) return el("div", "line files", el("span", { className: "clip", lang: "en" }, visible(entry.step.git)));
    // The count also takes in the index, and paths that were not saved.
    if (!found?.changes.length) return el("div", "line files", say().changed(entry.item.changed));
    const names = found.changes.map(({ path }) => visible(path.slice(path.lastIndexOf("/") + 1))).join(", ");
    const number = found.more ? entry.item.changed : found.changes.length;
    const sum = (/** @type {"added" | "removed"} */ side) => found.changes.reduce((total, change) => total + change[side], 0);
    return el("div", "line files", el("span", "clip", number > 2 ? `${say().files(number)}: ${names}` : names),
      !found.more && el("span", "end", counts({ added: sum("added"), removed: sum("removed") })));
  }
}

/** Says how a step ended, unless it simply completed. @param {Entry} entry */
export function outcomeTag({ step }) {
  if (!step || step.outcome === "completed") return undefined;
  if (!step.outcome) return tag(say().running, "accent");
  return tag(step.exit ? say().exit(step.exit) : word(say().states, step.outcome), "bad");
}
