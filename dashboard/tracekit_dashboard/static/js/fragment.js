import { localiseTimes } from "./time.js";

const pending = new WeakMap();

/** Fill an element with HTML from the server. Of overlapping loads, the last one wins. */
export async function loadFragment(element, url) {
  pending.get(element)?.abort();
  const controller = new AbortController();
  pending.set(element, controller);
  element.setAttribute("aria-busy", true);
  try {
    const response = await fetch(url, { signal: controller.signal });
    if (response.status === 401) return location.reload(); // which leads to the sign-in page
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    element.innerHTML = await response.text();
    localiseTimes(element);
  } catch (error) {
    if (controller.signal.aborted) return;
    element.replaceChildren(failureNotice(error));
  }
  element.removeAttribute("aria-busy");
  element.scrollTop = 0;
}

function failureNotice(error) {
  const notice = document.createElement("p");
  notice.className = "blank";
  notice.role = "alert";
  notice.textContent = `Could not load this (${error.message}). Check that the dashboard is still running, then reload.`;
  return notice;
}
