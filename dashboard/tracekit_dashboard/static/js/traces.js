// The list of traces: moving through it by keyboard, and the search box.
import { isShortcut } from "./keys.js";
import { keepCurrent } from "./traces-live.js";
import { allowPicking } from "./traces-pick.js";

const STEPS = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };
const search = document.querySelector("main input[type=search]");
const results = document.getElementById("results");

function move(step) {
  const rows = [...document.querySelectorAll("[data-trace]")];
  const at = rows.indexOf(document.activeElement.closest("[data-trace]"));
  const row = at < 0 ? rows.find((row) => row.getBoundingClientRect().top > 0) : rows[at + step];
  row?.querySelector(".row-link").focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  const leavesSearch = event.target === search && event.key === "ArrowDown" && !event.isComposing;
  if (STEPS[event.key] && (isShortcut(event) || leavesSearch) && !event.target.closest(".menu[open]")) {
    event.preventDefault();
    move(STEPS[event.key]);
  }
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-term]")) return;
  search.value = `${search.value.trim()} ${target.textContent}`.trim();
  target.closest(".menu").open = false;
  search.focus();
});

// A page that Back restores would show the query that led away from it.
addEventListener("pageshow", ({ persisted }) => persisted && search.form.reset());

if (results) {
  keepCurrent(results);
  allowPicking(results);
}
