// Sends what a button[data-url] asks for to the API. Its other attributes:
//   data-method   POST by default
//   data-confirm  a question to ask first
//   data-body     JSON to send
//   data-send     the ids of fields, or of elements around fields, whose values are added to that
//   data-done     what to say afterwards
//   data-go       the page to open afterwards
// A field with data-remember keeps its value across pages, and one with data-clear is emptied once it has been sent.

import { refresh } from "./live.js";

const DOUBLE_TAP = 700; // milliseconds after a press, in which another is taken for a slip
let toastTimer;

export function say(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text[0].toUpperCase() + text.slice(1);
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), 8000);
}

// A proxy's own refusal is no JSON.
export async function causeOf(refusal) {
  const { detail } = await refusal.json().catch(() => ({}));
  return `${detail ?? `the request was refused on its way to the monitor, with status ${refusal.status}`}.`;
}

function fieldsIn(ids) {
  const selector = "input, select, textarea";
  const named = ids.split(" ").map((id) => document.getElementById(id)).filter(Boolean);
  return named.flatMap((each) => (each.matches(selector) ? [each] : [...each.querySelectorAll(selector)]));
}

// Empty fields are left out. Checkboxes with values give a list, and one without gives true or false.
function valuesOf(fields) {
  const values = {};
  for (const field of fields) {
    const key = field.name || field.id;
    if (field.type !== "checkbox") {
      if (field.value.trim() && (field.type !== "radio" || field.checked)) values[key] = field.value;
    } else if (field.hasAttribute("value")) {
      values[key] ??= [];
      if (field.checked) values[key].push(field.value);
    } else {
      values[key] = field.checked;
    }
  }
  return values;
}

async function act(button) {
  const { url, method = "POST", body, send, done, go, confirm: question } = button.dataset;
  if (question && !confirm(question)) return;
  const fields = send ? fieldsIn(send) : [];
  const json = (body || send) && JSON.stringify({ ...JSON.parse(body || "{}"), ...valuesOf(fields) });
  try {
    const response = await fetch(url, { method, body: json, headers: { "content-type": "application/json" } });
    if (!response.ok) {
      say(await causeOf(response));
    } else if (go) {
      return location.assign(go);
    } else {
      for (const field of fields) if ("clear" in field.dataset) field.value = "";
      if (done) say(done);
    }
  } catch {
    say("The monitor did not answer.");
  }
  await refresh();
}

addEventListener("click", async ({ target }) => {
  const button = target.closest("button[data-url]");
  if (!button || button.ariaDisabled === "true" || document.body.classList.contains("acting")) return;
  document.body.classList.add("acting");
  await Promise.allSettled([act(button), new Promise((resolve) => setTimeout(resolve, DOUBLE_TAP))]);
  document.body.classList.remove("acting");
});

const storageKey = (field) => `offkey ${field.name || field.id}`;

function recall() {
  for (const field of document.querySelectorAll("[data-remember]")) {
    field.value ||= localStorage.getItem(storageKey(field)) ?? "";
  }
}

addEventListener("input", ({ target }) => "remember" in target.dataset && localStorage.setItem(storageKey(target), target.value));
addEventListener("refreshed", recall);
addEventListener("play", ({ target }) => document.querySelectorAll("audio").forEach((each) => each === target || each.pause()), true);
recall();
