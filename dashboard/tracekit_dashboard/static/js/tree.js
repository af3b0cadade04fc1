// Draws the rows of an outline that are in view, and handles selection, folding and keys.
import { fillRow, newRow } from "./tree-row.js";

const ROW_HEIGHT = 30; // as in tree.css
const SPARE_ROWS = 12;
const CHARACTER_WIDTH = 8; // of a bold figure in a wide font

export class Tree {
  #drawn = new Map();
  selectedId = null;
  matches = new Set();

  /** `onChoose(id)` is called when the reader picks a row. */
  constructor(scroller, outline, onChoose) {
    Object.assign(this, { scroller, outline, onChoose, list: scroller.querySelector("[role=tree]") });
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => this.draw()).observe(scroller);
    this.list.addEventListener("click", (event) => this.#click(event));
    document.addEventListener("keydown", (event) => {
      if (scroller.hidden || hasModifier(event) || isTyping(event)) return;
      // Elsewhere on the page, the arrows still scroll.
      const ours = scroller.contains(event.target) || event.target === document.body;
      if (ours || event.key.length === 1) this.#press(event);
    });
  }

  get selected() {
    return this.outline.byId.get(this.selectedId);
  }

  draw() {
    const { rows, folded, longest } = this.outline;
    this.#setHeight();
    // Each row is a grid of its own, so the columns cannot size themselves.
    for (const column in longest) this.scroller.style.setProperty(`--${column}-width`, `${longest[column] * CHARACTER_WIDTH}px`);
    const first = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const last = first + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT);
    const wanted = new Set(rows.slice(Math.max(first - SPARE_ROWS, 0), last + SPARE_ROWS));
    // A screen reader needs the selected row, however far away it is.
    const active = this.selected?.index >= 0 ? this.selected : null;
    if (active) wanted.add(active);
    for (const [id, row] of this.#drawn) {
      if (wanted.has(this.outline.byId.get(id))) continue;
      if (row === document.activeElement) this.list.focus({ preventScroll: true });
      row.remove();
      this.#drawn.delete(id);
    }
    let next = this.list.firstElementChild;
    for (const span of [...wanted].sort((a, b) => a.index - b.index)) {
      const row = this.#drawn.get(span.id) ?? newRow(span);
      this.#drawn.set(span.id, row);
      fillRow(row, span, { selected: span === active, folded: folded.has(span.id), matches: this.matches.has(span.id) });
      if (row === next) next = row.nextElementSibling;
      else this.list.insertBefore(row, next);
    }
    if (active) this.list.setAttribute("aria-activedescendant", this.#drawn.get(active.id).id);
    else this.list.removeAttribute("aria-activedescendant");
  }

  /** Runs `change`, which may add or remove rows, without moving the rows being read. */
  holdingPlace(change) {
    const { scrollTop } = this.scroller;
    const before = this.outline.rows[Math.floor(scrollTop / ROW_HEIGHT)];
    const index = before?.index;
    change();
    if (this.selected) this.outline.reveal(this.selected);
    let after = this.outline.byId.get(before?.id);
    while (after?.index < 0) after = after.owner;
    this.draw();
    if (after && after.index !== index) this.scroller.scrollTop = scrollTop + (after.index - index) * ROW_HEIGHT;
  }

  select(id, block = "nearest") {
    this.selectedId = id;
    if (this.selected) this.outline.reveal(this.selected);
    this.#setHeight();
    if (this.selected) this.#scrollTo(this.selected, block);
    this.draw();
  }

  #setHeight() {
    this.list.style.height = `${this.outline.rows.length * ROW_HEIGHT}px`;
  }

  /** Worked out, so that rows are drawn only where the scroll ends. The heading is one row high. */
  #scrollTo({ index }, block) {
    const { scrollTop, clientHeight } = this.scroller;
    const [atBottom, atTop] = [(index + 2) * ROW_HEIGHT - clientHeight, index * ROW_HEIGHT];
    this.scroller.scrollTop = block === "center" ? (atBottom + atTop) / 2 : Math.min(Math.max(scrollTop, atBottom), atTop);
  }

  #click(event) {
    const span = this.outline.byId.get(event.target.closest("[role=treeitem]")?.dataset.span);
    if (!span || hasModifier(event)) return;
    event.preventDefault();
    if (span.children && event.target.closest(".twisty")) this.#toggle(span);
    else this.onChoose(span.id);
    this.list.focus({ preventScroll: true });
  }

  #press(event) {
    const { rows, folded } = this.outline;
    const span = this.selected ?? rows[0];
    const isOpen = span.children && !folded.has(span.id);
    const choose = (row) => row && this.onChoose(row.id);
    switch (event.key) {
      case "ArrowDown":
      case "j":
        choose(rows[span.index + 1]);
        break;
      case "ArrowUp":
      case "k":
        choose(rows[span.index - 1]);
        break;
      case "Home":
        choose(rows[0]);
        break;
      case "End":
        choose(rows.at(-1));
        break;
      case "ArrowRight":
        if (isOpen) choose(rows[span.index + 1]);
        else if (span.children) this.#toggle(span);
        break;
      case "ArrowLeft":
        if (isOpen) this.#toggle(span);
        else choose(span.owner);
        break;
      default:
        return;
    }
    event.preventDefault();
    this.list.focus({ preventScroll: true });
  }

  #toggle(span) {
    this.outline.toggle(span);
    if (this.selected?.index < 0) this.onChoose(span.id);
    this.draw();
  }
}

/** Such clicks and keys belong to the browser: a new tab, going back. */
export function hasModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
}

export function isTyping({ target }) {
  return Boolean(target.closest("input:not([type=checkbox]), textarea, select, dialog, [popover]"));
}
