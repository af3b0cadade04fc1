// Calls `update` every `interval` milliseconds while the tab is visible, one call at a time,
// until it returns false. Slow calls and failures (a stopped server) are repeated less often.
// Returns a function that stops it.
const LONGEST_WAIT = 30_000;

export function poll(update, interval = 2000) {
  let timer;
  let failures = 0;
  let busy = false;
  let stopped = false;

  async function tick() {
    clearTimeout(timer);
    if (busy || stopped || document.hidden) return;
    busy = true;
    const began = performance.now();
    try {
      if ((await update()) === false) stop();
      failures = 0;
    } catch {
      failures += 1;
    }
    busy = false;
    const wait = Math.max(interval * 2 ** failures, (performance.now() - began) * 5);
    timer = setTimeout(tick, Math.min(wait, LONGEST_WAIT));
  }

  function stop() {
    stopped = true;
    document.removeEventListener("visibilitychange", tick);
  }

  document.addEventListener("visibilitychange", tick);
  timer = setTimeout(tick, interval);
  return stop;
}

/** This page as the server would send it now. */
export async function fetchPage() {
  const response = await fetch(location.href, { cache: "no-store" });
  if (response.status === 401 || response.redirected) location.reload(); // to sign in again
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
