// The trace page. The address says which span and view are shown; the panel follows it.
import { loadFragment } from "./fragment.js";
import { hasModifier, Tree } from "./tree.js";

const panel = document.querySelector(".panel");

// Replacing the history entry keeps the list one step back, however many spans were read.
function show(url) {
  history.replaceState(null, "", url);
  return loadFragment(panel, panel.dataset.source + url.search);
}

new Tree(document.querySelector("[role=tree]"), (row) => {
  const url = new URL(location);
  url.searchParams.set("span", row.dataset.span);
  show(url);
});

panel.addEventListener("click", async (event) => {
  const tab = event.target.closest(".tabs a");
  if (!tab || hasModifier(event)) return;
  event.preventDefault();
  await show(new URL(tab.href));
  panel.querySelector(".tabs [aria-current]")?.focus();
});
