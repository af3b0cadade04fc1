// Rating, downloading and deleting a trace, through the JSON API.
const bar = () => document.querySelector(".actions");
const pressed = () => bar().querySelector("[aria-pressed=true]")?.dataset.thumb;

/** Whether it worked. If not, the open dialog or else the bar says why. */
async function send(method, url, body) {
  const alert = (bar().querySelector("dialog[open]") ?? bar()).querySelector("[role=alert]");
  alert.textContent = "";
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
    if (response.ok) return true;
    alert.textContent = (await response.json()).error;
  } catch {
    alert.textContent = "Nothing was changed: the dashboard did not answer.";
  }
  return false;
}

async function rate(value, note) {
  if (!(await send("POST", bar().dataset.scores, { name: "feedback", value, comment: note }))) return false;
  for (const thumb of bar().querySelectorAll("[data-thumb]")) {
    thumb.setAttribute("aria-pressed", Number(thumb.dataset.thumb) === value);
  }
  const label = bar().querySelector(".note-label");
  bar().dataset.note = label.parentElement.title = note;
  label.textContent = note || "Note";
  return true;
}

function open(id) {
  const dialog = document.getElementById(id);
  if (id === "note-dialog") {
    const form = dialog.querySelector("form");
    form.reset();
    form.elements.note.value = bar().dataset.note;
    form.elements.verdict.value = pressed();
  }
  dialog.showModal();
}

function pressThumb(value) {
  const { note } = bar().dataset;
  if (value !== pressed()) rate(Number(value), note);
  else if (note) open("note-dialog"); // taking the thumb back would lose the note
  else rate(null, "");
}

document.addEventListener("click", ({ target }) => {
  const control = target.closest(".actions :is(button, a)");
  if (control?.dataset.thumb) pressThumb(control.dataset.thumb);
  if (control?.dataset.open) open(control.dataset.open);
  if (control?.matches("[data-close]")) control.closest("dialog").close();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".actions form")) return;
  event.preventDefault();
  if (form.dataset.action === "delete") {
    if (await send("DELETE", bar().dataset.trace)) location.replace(bar().dataset.list);
  } else if (await rate(Number(form.elements.verdict.value), form.elements.note.value.trim())) {
    form.closest("dialog").close();
  }
});

// The page's shortcuts must not act behind a dialog.
addEventListener("keydown", (event) => event.target.closest?.(".actions dialog") && event.stopPropagation(), true);
