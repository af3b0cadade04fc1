// Marks search words without touching the markup. Browsers without the Highlight API mark nothing.
const MOST_MARKS = 2000;

/** Returns the ranges that were marked. */
export function highlight(roots, words) {
  const ranges = [];
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
  const pattern = new RegExp(escaped.join("|"), "giu");
  for (const root of words.length ? roots : []) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && ranges.length < MOST_MARKS) {
      for (const { 0: text, index } of walker.currentNode.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(walker.currentNode, index);
        range.setEnd(walker.currentNode, index + text.length);
        if (ranges.push(range) >= MOST_MARKS) break;
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  return ranges;
}

/** Brings a mark inside `root` into view, unfolding only if no mark is in the open. */
export function revealMark(root, ranges) {
  const holders = ranges.map((range) => range.startContainer.parentElement).filter((holder) => root.contains(holder));
  const holder = holders.find((element) => !element.closest("details:not([open]), .clamped")) ?? holders[0];
  for (let above = holder; above && above !== root; above = above.parentElement) {
    if (above.matches("details")) above.open = true;
    if (above.matches(".clamped")) above.nextElementSibling.click();
  }
  holder?.scrollIntoView({ block: "nearest" });
}
