// Keeps each [data-live] part of the page up to date, and sends what its buttons ask for to the API.

const PAUSE = 2000;
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
let latestRequest = 0;
let pressed = false;
let toastTimer;

function isInUse(part) {
  const playing = [...part.querySelectorAll("audio")].some((audio) => !audio.paused);
  const selection = getSelection();
  return pressed || playing || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function replace(part, html) {
  const focusable = () => [...part.querySelectorAll("a, button, select")];
  const identity = (element) => element.href || element.dataset.url || element.id;
  const focused = focusable().find((element) => element === document.activeElement);
  part.innerHTML = html;
  served.set(part.id, html);
  if (focused) focusable().find((element) => identity(element) === identity(focused))?.focus({ preventScroll: true });
}

async function refresh() {
  const request = ++latestRequest;
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    if (response.status === 401) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (request !== latestRequest) return;
    document.title = fresh.title;
    for (const { id, innerHTML } of fresh.querySelectorAll("[data-live]")) {
      const part = document.getElementById(id);
      if (part && served.get(id) !== innerHTML && !isInUse(part)) replace(part, innerHTML);
    }
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

function say(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text[0].toUpperCase() + text.slice(1);
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), 8000);
}

async function act(button) {
  const { url, method = "POST", send, done, confirm: question } = button.dataset;
  if (question && !confirm(question)) return;
  const body = send && JSON.stringify({ [send]: document.getElementById(send).value });
  button.disabled = true;
  try {
    const response = await fetch(url, { method, body, headers: { "content-type": "application/json" } });
    if (!response.ok) say(`${(await response.json()).detail}.`);
    else if (done) say(done);
  } catch {
    say("The monitor did not answer.");
  }
  await refresh();
  button.disabled = false;
}

// A link that is replaced between press and release loses its click.
addEventListener("pointerdown", () => (pressed = true));
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressed = false));
addEventListener("click", (event) => event.target.matches("button[data-url]") && act(event.target));
addEventListener("play", ({ target }) => document.querySelectorAll("audio").forEach((each) => each === target || each.pause()), true);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

(async () => {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 10 * PAUSE : PAUSE));
    await refresh();
  }
})();
