// Keeps each [data-live] part of the page up to date.

import { patch } from "./patch.js";

const PAUSE = 2000; // milliseconds
const LONGEST_PAUSE = 20000;
const REST = 5; // times as long as a refresh took, so that open pages leave a busy monitor room for scoring
const CONTROLS = "a[href], button, input, select, summary, textarea, [tabindex='0']";
let latestRequest = 0;
let pressed = false;

// Where the focused control goes away, the one that takes its place gets the focus, or else the part itself.
function update(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement;
  const place = [...part.querySelectorAll(CONTROLS)].indexOf(focused);
  fresh.tabIndex = -1;
  patch(part, fresh);
  if (!focused || document.activeElement === focused) return;
  const controls = [...part.querySelectorAll(CONTROLS)];
  for (const heir of [focused, ...controls.slice(Math.max(place, 0)), ...controls.reverse(), part]) {
    heir.focus({ preventScroll: true });
    if (document.activeElement === heir) return;
  }
}

export async function refresh() {
  const request = ++latestRequest;
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    if (response.status === 401 || response.status === 404) return location.reload(); // which then says why
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (request !== latestRequest || pressed) return;
    document.title = page.title;
    for (const fresh of page.querySelectorAll("[data-live]")) {
      const part = document.getElementById(fresh.id);
      if (part) update(part, fresh);
    }
    offline.hidden = true;
    dispatchEvent(new Event("refreshed"));
  } catch {
    offline.hidden = false;
  }
}

// Show the same page with another query, and keep the reader's place in it.
export function visit(address) {
  history.pushState(null, "", address);
  return refresh();
}

// Nothing may move between the press and the release of a finger.
addEventListener("pointerdown", ({ button, target }) => (pressed = button === 0 && !target.closest("select, audio")));
for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, () => (pressed = false));
addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

(async () => {
  for (let took = 0; ; ) {
    const pause = document.hidden ? LONGEST_PAUSE : Math.min(Math.max(PAUSE, REST * took), LONGEST_PAUSE);
    await new Promise((resolve) => setTimeout(resolve, pause));
    const began = performance.now();
    await refresh();
    took = performance.now() - began;
  }
})();
