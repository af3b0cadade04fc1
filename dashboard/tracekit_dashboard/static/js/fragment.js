import { localiseTimes } from "./time.js";

const pending = new WeakMap();

/** Fill an element with HTML from the server. Of overlapping loads, the last one wins.
 * `inPlace` is for a newer version of the same thing: it keeps the scroll, folds and focus. */
export async function loadFragment(element, url, { inPlace = false } = {}) {
  pending.get(element)?.abort();
  const controller = new AbortController();
  pending.set(element, controller);
  if (!inPlace) element.setAttribute("aria-busy", true);
  try {
    const response = await fetch(url, { signal: controller.signal });
    if (response.status === 401) return location.reload(); // which leads to the sign-in page
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const html = await response.text();
    const restore = inPlace && rememberPlace(element);
    element.innerHTML = html;
    if (restore) restore();
    localiseTimes(element);
  } catch (error) {
    if (controller.signal.aborted) return;
    element.replaceChildren(failureNotice(error));
  }
  element.removeAttribute("aria-busy");
  if (!inPlace) element.scrollTop = 0;
}

function rememberPlace(element) {
  const all = (selector) => [...element.querySelectorAll(selector)];
  const { scrollTop } = element;
  const opened = all("details[open] > summary").map((summary) => summary.textContent);
  const clamps = all("[data-unclamp]").map((button) => button.ariaExpanded === "true");
  const focused = all("a, button, summary").indexOf(document.activeElement);
  return () => {
    for (const summary of all("summary")) summary.parentElement.open = opened.includes(summary.textContent);
    all("[data-unclamp]").forEach((button, at) => clamps[at] && button.click());
    all("a, button, summary")[focused]?.focus({ preventScroll: true });
    element.scrollTop = scrollTop;
  };
}

function failureNotice(error) {
  const notice = document.createElement("p");
  notice.className = "blank";
  notice.role = "alert";
  notice.textContent = `Could not load this (${error.message}). Check that the dashboard is still running, then reload.`;
  return notice;
}
