// Not a module: it must run before the first paint, or the other theme would flash.
{
  const KEY = "tracekit-theme";

  const show = (theme) => {
    document.documentElement.dataset.theme = theme;
    for (const button of document.querySelectorAll("[data-choose-theme]")) {
      button.setAttribute("aria-pressed", button.dataset.chooseTheme === theme);
    }
  };

  const showStored = () => {
    try {
      show(localStorage.getItem(KEY) ?? "system");
    } catch {
      show("system"); // storage is switched off
    }
  };

  showStored();
  for (const event of ["DOMContentLoaded", "pageshow", "storage"]) addEventListener(event, showStored);

  addEventListener("click", ({ target }) => {
    const theme = target.dataset?.chooseTheme;
    if (!theme) return;
    show(theme);
    try {
      localStorage.setItem(KEY, theme);
    } catch {
      // The choice then lasts for this page only.
    }
  });
}
