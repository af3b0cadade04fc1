// Keeps the list current. Rows change in place; they move only while nobody is using the list.
import { fetchPage, poll } from "./live.js";
import { localiseTimes } from "./time.js";

const rowsOf = (root) => new Map([...root.querySelectorAll("[data-trace]")].map((row) => [row.dataset.trace, row]));
const holdsSelection = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

function replaceIfChanged(old, fresh) {
  if (old.isEqualNode(fresh) || holdsSelection(old)) return;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const copy = fresh.cloneNode(true);
  old.replaceChildren(...copy.childNodes);
  if (!focused) return;
  const controls = [...old.querySelectorAll("a, .pick")];
  (controls.find((control) => control.href === focused.href && control.value === focused.value) ?? old.querySelector(".row-link"))?.focus({ preventScroll: true });
}

export function keepCurrent(results) {
  const arrivals = document.getElementById("arrivals");
  const indicator = document.getElementById("live");
  let latest;

  const inUse = () =>
    rowsOf(results).size > 0 &&
    (scrollY > 0 || results.querySelector("tbody:hover, :focus") || holdsSelection(results));

  function showLatest() {
    replaceIfChanged(results, latest);
    arrivals.hidden = true;
  }

  function merge() {
    const [shown, fresh] = [rowsOf(results), rowsOf(latest)];
    for (const [id, row] of shown) if (fresh.has(id)) replaceIfChanged(row, fresh.get(id));
    if (!inUse()) return showLatest();
    const added = [...fresh.keys()].filter((id) => !shown.has(id)).length;
    const count = added === fresh.size && latest.querySelector("[rel=next]") ? `${added}+` : added;
    arrivals.textContent = added ? `Show ${count} new trace${added === 1 ? "" : "s"}` : "Show changes";
    arrivals.hidden = [...shown.keys()].join() === [...fresh.keys()].join();
  }

  function showConnection(connected) {
    const label = connected ? "Live" : "Not connected";
    if (indicator.textContent !== label) indicator.textContent = label;
    indicator.classList.toggle("lost", !connected);
  }

  arrivals.addEventListener("click", () => {
    getSelection().removeAllRanges();
    showLatest();
    scrollTo(0, 0);
    results.querySelector(".row-link")?.focus();
  });

  poll(async () => {
    try {
      latest = (await fetchPage()).getElementById("results");
    } catch (error) {
      showConnection(false);
      throw error;
    }
    showConnection(true);
    localiseTimes(latest);
    merge();
  }, 1500);
}
