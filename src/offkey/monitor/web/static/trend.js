// The trend's readout, and zooming by a drag across it. The monitor draws the chart: see trend.html.

import { visit } from "./live.js";

const SHORTEST_DRAG = 16; // pixels; anything less is a tap
const NEAR_A_MARK = 0.015; // of the chart's width, so that a thumb can hit a brief event
const area = () => document.getElementById("trend-area");
const readout = () => document.getElementById("readout");
let chosen = null; // the place that is being read, from 0 to 1
let dragFrom = null;

function placeOf({ clientX }) {
  const { left, width } = area().getBoundingClientRect();
  return Math.min(Math.max((clientX - left) / width, 0), 1);
}

function highlight(from, to) {
  const frame = document.documentElement.style; // not the chart's own style, which each refresh would undo
  frame.setProperty("--chosen-left", `${100 * Math.min(from, to)}%`);
  frame.setProperty("--chosen-width", `${100 * Math.abs(to - from)}%`);
  frame.setProperty("--chosen-shown", "block");
}

function eventLinks(place) {
  const covers = ({ style }) => {
    const [left, width] = [parseFloat(style.left) / 100, parseFloat(style.width) / 100];
    return place > left - NEAR_A_MARK && place < left + width + NEAR_A_MARK;
  };
  const worstFirst = [...area().querySelectorAll(".mark")].filter(covers).reverse();
  return worstFirst.slice(0, 2).map(({ dataset }) => {
    return Object.assign(document.createElement("a"), { href: `/events/${dataset.event}`, textContent: dataset.says });
  });
}

// Of the score nearest to `place`, or of the one so many steps further on.
function read(place, steps = 0) {
  const readings = JSON.parse(area().dataset.readings);
  const distances = readings.map(([at]) => Math.abs(at - place));
  const index = Math.min(Math.max(distances.indexOf(Math.min(...distances)) + steps, 0), readings.length - 1);
  const [at, text] = readings[index] ?? [place, "No scores in this time."];
  const words = Object.assign(document.createElement("span"), { textContent: text });
  readout().toggleAttribute("data-own", true);
  readout().replaceChildren(words, ...eventLinks(steps ? at : place));
  highlight(at, at);
  chosen = at;
}

function forget() {
  document.documentElement.style.removeProperty("--chosen-shown");
  readout()?.removeAttribute("data-own");
  chosen = null;
}

function zoom(places) {
  const [from, to] = [Number(area().dataset.from), Number(area().dataset.to)];
  const [first, last] = places.sort((a, b) => a - b).map((place) => Math.round(from + place * (to - from)));
  forget();
  visit(`?from=${first}&to=${last}`);
}

const isDrag = (event) => dragFrom && Math.abs(event.clientX - dragFrom.clientX) >= SHORTEST_DRAG;

addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !area()?.contains(event.target)) return;
  dragFrom = event;
  read(placeOf(event));
});
addEventListener("pointermove", (event) => {
  if (isDrag(event)) highlight(placeOf(dragFrom), placeOf(event));
  else if (area()?.contains(event.target)) read(placeOf(event));
});
addEventListener("pointerup", (event) => {
  if (isDrag(event)) zoom([placeOf(dragFrom), placeOf(event)]);
  dragFrom = null;
});
addEventListener("pointercancel", () => {
  if (dragFrom) forget(); // the finger scrolls the page instead
  dragFrom = null;
});
addEventListener("keydown", (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -20, PageUp: 20, Home: -Infinity, End: Infinity }[event.key];
  if (event.target !== area() || !steps || event.altKey) return;
  event.preventDefault();
  read(chosen ?? 1, chosen === null && steps === -1 ? Infinity : steps);
});
addEventListener("popstate", forget);
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-visit]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  forget();
  visit(link.href);
});
