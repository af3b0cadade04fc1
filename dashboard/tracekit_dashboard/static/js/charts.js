// A chart's values on hover and focus. Each chart is one stop for Tab, and arrows move within it.
const GAP = 8;

function element(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

function enliven(chart) {
  const columns = [...chart.querySelectorAll("svg a")];
  const readout = chart.appendChild(element("div", "", "readout"));
  readout.ariaHidden = "true"; // each column's label says the same
  const hide = () => (readout.hidden = true);
  const makeStop = (stop) => columns.forEach((column) => (column.tabIndex = column === stop ? 0 : -1));

  function show(column) {
    const cells = JSON.parse(column.dataset.readings).flatMap(([name, figure]) => [
      element("span", name, "faint"),
      element("span", figure, "number"),
    ]);
    readout.replaceChildren(element("b", column.dataset.title), ...cells);
    readout.hidden = false;
    const frame = chart.getBoundingClientRect();
    const reach = column.querySelector(".reach").getBoundingClientRect();
    const fitsAfter = reach.right + GAP + readout.offsetWidth < frame.right;
    const left = fitsAfter ? reach.right + GAP : reach.left - GAP - readout.offsetWidth;
    readout.style.left = `${Math.max(left - frame.left, GAP)}px`;
  }

  columns.forEach((column, index) => {
    column.addEventListener("pointerenter", () => show(column));
    column.addEventListener("pointerleave", hide);
    column.addEventListener("blur", hide);
    column.addEventListener("focus", () => {
      makeStop(column);
      show(column);
    });
    column.addEventListener("keydown", (event) => {
      const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: columns.length - 1 };
      if (event.key === "Escape") hide();
      if (!(event.key in moves) || event.altKey || event.metaKey) return;
      event.preventDefault();
      columns[moves[event.key]]?.focus();
    });
  });
  makeStop(columns[0]);
  hide();
}

document.querySelectorAll(".chart").forEach(enliven);
