// Keeps the page current while it waits for an experiment, unless the reader is at work in it.
import { fetchPage, poll } from "./live.js";
import { localiseTimes } from "./time.js";

const main = () => document.querySelector("main");
const isInUse = () =>
  main().querySelector(":checked, [open], :focus-visible, :active") || !getSelection().isCollapsed;

if (main().hasAttribute("data-live")) {
  poll(async () => {
    const fresh = (await fetchPage()).querySelector("main");
    if (isInUse()) return true;
    localiseTimes(fresh);
    if (!fresh.isEqualNode(main())) main().replaceWith(fresh);
    return fresh.hasAttribute("data-live");
  });
}
