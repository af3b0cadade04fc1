// The empty page gives way to the list when the first trace arrives.
import { fetchPage, poll } from "./live.js";

poll(async () => {
  if ((await fetchPage()).getElementById("results")) location.reload();
}, 1000);
