// The timeline. Every row has the same height, so only those in view need exist.

/** @import { Row } from "./outline.js" */
/** @import { Story } from "./story.js" */
/** @import { Changes, Entry } from "./types.js" */
import { fill, find } from "./dom.js";
import { subjectOf } from "./files.js";
import { outline } from "./outline.js";
import { drawFiles, drawRow } from "./row.js";
import { passing, retryAfter } from "./trouble.js";
import { say } from "./words.js";

const rowHeight = 76; // as .row in style.css
const margin = 4; // rows drawn beyond each edge
const filesCounted = 50; // a row with more files shows no line counts

const box = find("#timeline", HTMLElement);
const canvas = find("#rows", HTMLElement);
const empty = find("#empty", HTMLElement);

export class List {
  /** @type {Row[]} */ #rows = [];
  /** @type {Map<string, Changes | undefined>} undefined once asked for */ #changes = new Map();
  /** @type {Map<Row, HTMLElement>} */ #drawn = new Map();
  /** @type {Set<string>} */ #unfolded = new Set();
  /** @type {string | undefined} the id of a row; until there is one, the newest entry is taken */ #selected;
  #timer = 0;
  #retry = 0;
  #reading = false;
  #fruitless = false; // the last older page added no row

  /**
   * @param {Story} story
   * @param {{select: (entry: Entry | undefined, by?: "click" | "key") => void, open: () => void, fail: (error: unknown) => void}} on
   */
  constructor(story, on) {
    this.story = story;
    this.on = on;
    box.onscroll = window.onresize = () => this.#draw();
    this.#layOut();
  }

  /** Empties the timeline, and stops whatever is still on its way from drawing over the next. */
  close() {
    this.closed = true;
    fill(canvas);
    canvas.style.height = "0";
    empty.hidden = true;
  }

  /** Takes in what the story has learnt. The rows in view stay where they are, and the selection on its entry. */
  update() {
    if (this.closed) return;
    const top = Math.floor(box.scrollTop / rowHeight);
    const anchor = box.scrollTop > 0 ? this.#rows[top]?.id : undefined;
    this.#layOut();
    if (this.#indexOf(anchor) >= 0) box.scrollTop += (this.#indexOf(anchor) - top) * rowHeight;
    if (this.#selected === undefined) this.show();
    else this.#select(this.#indexOf(this.#selected));
  }

  /** Selects an entry, by default the newest, and reports whether it is there. @param {string} [key] */
  show(key) {
    if (this.closed) return false;
    this.#selected = key;
    this.#layOut();
    const seqs = this.#rows.map(({ entry }) => entry?.seq ?? -1);
    const index = key ? this.#indexOf(key) : seqs.indexOf(seqs.reduce((a, b) => Math.max(a, b), 0));
    if (!key) box.scrollTop = 0;
    if (index >= 0) this.#reveal(index);
    this.#select(index);
    return index >= 0;
  }

  /** Moves the selection, or acts on it, and reports whether the key is one for that. @param {string} key */
  press(key) {
    const index = this.#indexOf(this.#selected);
    const page = Math.floor(box.clientHeight / rowHeight);
    const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[key];
    if (move) {
      const next = Math.max(0, Math.min(index + move, this.#rows.length - 1));
      this.#reveal(next);
      this.#select(next, "key");
    } else if (key !== "Enter" && key !== " ") return false;
    else if (this.#rows[index]?.entry) this.on.open();
    else this.#unfold(this.#rows[index]);
    return true;
  }

  #layOut() {
    // A step that has ended with no change must not take the selection into a closed fold.
    if (this.#selected) this.#unfolded.add(this.#selected);
    this.#rows = outline(this.story, this.#unfolded);
    canvas.style.height = `${this.#rows.length * rowHeight}px`;
    const { newest, filter, filtered } = this.story;
    empty.hidden = this.#rows.length > 0 || (!newest && !filter.text);
    empty.textContent = !newest ? say().searching : filtered ? say().nothingFound : say().empty;
  }

  /** @param {string | undefined} id */
  #indexOf(id) {
    return this.#rows.findIndex((row) => row.id === id);
  }

  /** @param {number} index @param {"click" | "key"} [by] */
  #select(index, by) {
    this.#selected = this.#rows[index]?.id ?? this.#selected;
    this.on.select(this.#rows[index]?.entry, by);
    this.#draw();
  }

  /** @param {number} index */
  #reveal(index) {
    box.scrollTop = Math.min(Math.max(box.scrollTop, (index + 1) * rowHeight - box.clientHeight), index * rowHeight);
  }

  /** @param {Row | undefined} row */
  #unfold(row) {
    if (row?.gap) this.#read(row.gap);
    if (!row?.fold) return;
    for (const { key } of row.fold) this.#unfolded[row.open ? "delete" : "add"](key);
    this.update();
  }

  /** @param {number} gap */
  async #read(gap) {
    if (this.#reading) return;
    this.#reading = true;
    try {
      await this.story.older(gap);
    } catch (error) {
      if (!this.closed) this.on.fail(error);
      return this.#drawLater();
    } finally {
      this.#reading = false;
    }
    const index = this.#indexOf(`gap-${gap}`);
    const rows = outline(this.story, this.#unfolded);
    this.#fruitless = rows.length <= this.#rows.length;
    if (this.#selected === `gap-${gap}`) this.#selected = (rows[index] ?? rows.at(-1))?.id;
    this.update();
  }

  /** Drawing asks again for whatever the rows in view still lack. */
  #drawLater() {
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.#draw(), retryAfter);
  }

  #draw() {
    if (this.closed) return;
    const top = Math.floor(box.scrollTop / rowHeight);
    const bottom = Math.ceil((box.scrollTop + box.clientHeight) / rowHeight);
    const first = Math.max(0, top - margin);
    const near = this.#rows.slice(first, bottom + margin);
    // A row that stays is not made again, or a click that began on it would be lost.
    this.#drawn = new Map(near.map((row, i) => [row, this.#drawn.get(row) ?? this.#row(row, first + i)]));
    const elements = [...this.#drawn.values()];
    for (const old of [...canvas.children]) if (!elements.some((element) => element === old)) old.remove();
    elements.forEach((element, i) => {
      if (canvas.children[i] !== element) canvas.insertBefore(element, canvas.children[i] ?? null);
      element.ariaSelected = String(near[i].id === this.#selected);
    });
    box.setAttribute("aria-activedescendant", `row-${this.#selected}`);
    // Rows that only scroll past are not worth a diff.
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#countLines(this.#rows.slice(top, bottom)), 60);
    // A long stretch of idle steps is one row, and reading on by itself would never stop.
    const gap = this.#rows.at(-1)?.gap;
    if (gap && bottom >= this.#rows.length && !this.#fruitless) this.#read(gap);
  }

  /** @param {Row[]} rows */
  async #countLines(rows) {
    const drawn = this.#drawn;
    for (const { entry } of rows) {
      if (this.closed || drawn !== this.#drawn) return;
      if (!entry || !(entry.step ?? entry.edits)?.touched || this.#changes.has(entry.key)) continue;
      this.#changes.set(entry.key, undefined);
      // Without them the row still has its files, and the details tell the error.
      const found = await this.story.client.changes(subjectOf(this.story, entry), filesCounted).catch((error) => {
        if (!passing(error)) return undefined;
        this.#changes.delete(entry.key);
        this.#drawLater();
      });
      if (!found) continue;
      this.#changes.set(entry.key, found);
      for (const [shown, element] of this.#drawn) {
        if (shown.id === entry.key) element.querySelector(".files")?.replaceWith(drawFiles(entry, found));
      }
    }
  }

  /** @param {Row} row @param {number} index */
  #row(row, index) {
    const element = Object.assign(drawRow(this.story, row, this.#changes.get(row.id)), {
      id: `row-${row.id}`,
      role: "option",
      ariaPosInSet: String(index + 1),
      ariaSetSize: String(this.story.gaps().length > 0 ? -1 : this.#rows.length),
      onclick: () => {
        this.#select(index, "click");
        this.#unfold(row);
      },
    });
    element.style.top = `${index * rowHeight}px`;
    return element;
  }
}
