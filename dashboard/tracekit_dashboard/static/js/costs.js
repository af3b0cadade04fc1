// The server cuts time into days, so it must know the reader's zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `tracekit_zone=${encodeURIComponent(zone)}`;
const isSet = () => document.cookie.split("; ").includes(cookie);

if (zone !== document.querySelector("[data-zone]").dataset.zone && !isSet()) {
  document.cookie = `${cookie}; max-age=31536000; samesite=lax`;
  if (isSet()) location.reload();
}
