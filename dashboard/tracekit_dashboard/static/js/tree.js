// A tree kept as a flat list of rows, each with its aria-level: selection, folding and keys.
const level = (row) => Number(row.ariaLevel);

export class Tree {
  /** `onChoose(row)` is called when the reader picks a row. */
  constructor(element, onChoose) {
    this.rows = [...element.children];
    this.selected = element.querySelector("[aria-selected=true]");
    this.onChoose = onChoose;
    this.selected?.scrollIntoView({ block: "center" });
    element.addEventListener("click", (event) => this.#click(event));
    document.addEventListener("keydown", (event) => {
      // Elsewhere on the page, the arrows still scroll.
      const ours = element.contains(event.target) || event.target === document.body;
      if (ours || (!event.key.startsWith("Arrow") && !event.target.matches("input, textarea"))) {
        this.#press(event);
      }
    });
  }

  #click(event) {
    const row = event.target.closest("[role=treeitem]");
    if (!row || hasModifier(event)) return;
    event.preventDefault();
    if (row.ariaExpanded && event.target.closest(".twisty")) {
      this.#setExpanded(row, row.ariaExpanded === "false");
      if (this.selected?.hidden) this.#choose(row);
    } else {
      this.#choose(row);
    }
  }

  #press(event) {
    if (hasModifier(event)) return;
    const row = this.selected ?? this.rows[0];
    const step = (by) => {
      const visible = this.rows.filter((row) => !row.hidden);
      this.#choose(visible[visible.indexOf(row) + by]);
    };
    switch (event.key) {
      case "ArrowDown":
      case "j":
        step(1);
        break;
      case "ArrowUp":
      case "k":
        step(-1);
        break;
      case "ArrowRight":
        if (row.ariaExpanded === "false") this.#setExpanded(row, true);
        else if (row.ariaExpanded) step(1);
        break;
      case "ArrowLeft":
        if (row.ariaExpanded === "true") this.#setExpanded(row, false);
        else this.#choose(this.#parent(row));
        break;
      default:
        return;
    }
    event.preventDefault();
  }

  #choose(row) {
    if (!row) return;
    Object.assign(this.selected ?? this.rows[0], { ariaSelected: "false", tabIndex: -1 });
    Object.assign(row, { ariaSelected: "true", tabIndex: 0 });
    this.selected = row;
    row.scrollIntoView({ block: "nearest" });
    row.focus({ preventScroll: true });
    this.onChoose(row);
  }

  #parent(row) {
    return this.rows.slice(0, this.rows.indexOf(row)).findLast((above) => level(above) < level(row));
  }

  #setExpanded(target, expanded) {
    target.ariaExpanded = String(expanded);
    let foldedAt = Infinity;
    for (const row of this.rows) {
      row.hidden = level(row) > foldedAt;
      if (!row.hidden) foldedAt = row.ariaExpanded === "false" ? level(row) : Infinity;
    }
  }
}

/** Such clicks and keys belong to the browser: a new tab, going back. */
export function hasModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
}
