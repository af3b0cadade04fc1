// Behaviour that every page shares. Listeners are delegated, so they cover fragments too.
import { localiseTimes } from "./time.js";

async function copy(button) {
  const label = button.querySelector("span");
  button.dataset.label ??= label.textContent;
  try {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    label.textContent = "Copied";
  } catch {
    label.textContent = "The browser refused";
  }
  setTimeout(() => (label.textContent = button.dataset.label), 1500);
}

function toggleClamp(button) {
  const clamped = button.previousElementSibling.classList.toggle("clamped");
  button.setAttribute("aria-expanded", !clamped);
  button.textContent = clamped ? "Show more" : "Show less";
  if (clamped) button.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-copy]")) copy(button);
  if (button?.matches("[data-unclamp]")) toggleClamp(button);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

localiseTimes(document);
