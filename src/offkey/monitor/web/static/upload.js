// Sends the chosen recordings, and shows the answer in the element after their form.

import { causeOf } from "./dashboard.js";

function tell(answer, text, className) {
  const textContent = text[0].toUpperCase() + text.slice(1);
  answer.replaceChildren(Object.assign(document.createElement("p"), { textContent, className }));
}

async function send(form, answer) {
  const files = [...form.elements.file.files];
  // The monitor would hang up in the middle of it, and a browser then shows no answer.
  if (files.reduce((sum, file) => sum + file.size, 0) >= form.dataset.limit) {
    const what = files.length > 1 ? "These files together are" : "The file is";
    return tell(answer, `${what} larger than the limit, ${form.dataset.limit / 1e6} MB.`, "banner");
  }
  tell(answer, "Listening to it …", "muted");
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
    if (response.ok) answer.innerHTML = await response.text();
    else tell(answer, await causeOf(response), "banner");
  } catch {
    tell(answer, "The monitor did not answer.", "banner");
  }
}

for (const form of document.querySelectorAll("form.upload")) {
  const button = form.querySelector("button");
  const answer = form.nextElementSibling;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await send(form, answer);
    button.ariaDisabled = null;
    if (form.contains(document.activeElement)) answer.focus(); // which also brings it into view
  });
  form.addEventListener("change", () => answer.replaceChildren()); // it was another file's
}
