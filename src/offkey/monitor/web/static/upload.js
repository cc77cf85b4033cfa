// Sends the chosen recording, and shows the verdict under the form.

import { causeOf } from "./dashboard.js";

const form = document.getElementById("upload");
const button = form.querySelector("button");
const verdict = document.getElementById("verdict");

function tell(text, className) {
  const textContent = text[0].toUpperCase() + text.slice(1);
  verdict.replaceChildren(Object.assign(document.createElement("p"), { textContent, className }));
}

async function check(file) {
  // The monitor would hang up in the middle of it, and a browser then shows no answer.
  if (file.size >= form.dataset.limit) return tell(`The file is larger than the limit, ${form.dataset.limit / 1e6} MB.`, "banner");
  tell("Listening to it …", "muted");
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
    if (response.ok) verdict.innerHTML = await response.text();
    else tell(await causeOf(response), "banner");
  } catch {
    tell("The monitor did not answer.", "banner");
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await check(form.elements.file.files[0]);
  button.ariaDisabled = null;
  if (form.contains(document.activeElement)) verdict.focus(); // which also brings it into view
});
form.addEventListener("change", () => verdict.replaceChildren()); // it was another file's
