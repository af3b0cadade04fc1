// The spans of a trace in tree order, and which of them are rows given the folds and the switch.
export class Outline {
  folded = new Set();
  showsPlumbing = false;
  /** Plumbing that has a row all the same, because the reader was sent to it. */
  #revealed = new Set();

  load({ columns, rows, findings, failurePath }) {
    const failing = new Set(failurePath);
    const above = [];
    this.spans = rows.map((cells) => {
      const span = {};
      columns.forEach((column, at) => (span[column] = cells[at]));
      span.parent = above[span.depth - 1];
      span.failing = failing.has(span.id);
      span.findings = Object.hasOwn(findings, span.id) ? findings[span.id] : [];
      above[span.depth] = span;
      return span;
    });
    this.byId = new Map(this.spans.map((span) => [span.id, span]));
    this.arrange();
  }

  hides(span) {
    return span.plumbing && !this.showsPlumbing && !this.#revealed.has(span.id);
  }

  /** Gives each span its `level`, the `owner` whose row it is under, and its `index` or -1. */
  arrange() {
    this.rows = [];
    for (const span of this.spans) {
      const { parent } = span;
      const owner = parent && this.hides(parent) ? parent.owner : parent;
      Object.assign(span, { owner, level: owner ? owner.level + 1 : 0, children: 0, index: -1 });
      if (this.hides(span)) continue;
      if (owner) span.position = ++owner.children;
      if (!owner || (owner.index >= 0 && !this.folded.has(owner.id))) span.index = this.rows.push(span) - 1;
    }
  }

  /** Makes sure that the span has a row. */
  reveal(span) {
    if (span.index >= 0) return;
    if (this.hides(span)) this.#revealed.add(span.id);
    for (let above = span.parent; above; above = above.parent) this.folded.delete(above.id);
    this.arrange();
  }

  showPlumbing(shown) {
    this.showsPlumbing = shown;
    this.#revealed.clear();
    this.arrange();
  }

  toggle(span) {
    if (!this.folded.delete(span.id)) this.folded.add(span.id);
    this.arrange();
  }
}
