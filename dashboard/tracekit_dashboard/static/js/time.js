// Rewrites the server's UTC times in the reader's zone and language.
const format = (options) => new Intl.DateTimeFormat(undefined, options);
const FORMS = {
  full: format({ dateStyle: "medium", timeStyle: "medium" }),
  date: format({ dateStyle: "medium" }),
  clock: format({ timeStyle: "medium" }),
};
const WITH_ZONE = format({ dateStyle: "full", timeStyle: "long" });

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[data-form]")) {
    const moment = new Date(time.dateTime);
    time.textContent = FORMS[time.dataset.form].format(moment);
    time.title = WITH_ZONE.format(moment);
  }
}
