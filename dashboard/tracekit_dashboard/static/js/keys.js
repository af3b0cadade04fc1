/** Whether a key press is meant for the page, and not for a field or for the browser. */
export function isShortcut(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not(.pick), textarea, select"));
}
