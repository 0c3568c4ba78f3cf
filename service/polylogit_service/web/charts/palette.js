// A colour and a marker for each class.

import { h } from "../dom.js";

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const COLOURS = ["#0f80c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd1f", "#8a8a8a"];
const MARKERS = [
  (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  (r) => `m0 ${-1.3 * r}l${1.2 * r} ${2.1 * r}h${-2.4 * r}z`,
  (r) => `m${-0.9 * r} ${-0.9 * r}h${1.8 * r}v${1.8 * r}h${-1.8 * r}z`,
  (r) => `m0 ${-1.3 * r}l${1.3 * r} ${1.3 * r}l${-1.3 * r} ${1.3 * r}l${-1.3 * r} ${-1.3 * r}z`,
  (r) => `m0 ${1.3 * r}l${1.2 * r} ${-2.1 * r}h${-2.4 * r}z`,
];

/** Past this many classes, colours are too close to tell apart, so plots also name classes in place. */
export const DISTINCT_COLOURS = COLOURS.length;

/** Further hues are a golden angle apart, so none repeats. */
export const colour = (index) =>
  COLOURS[index] ??
  `hsl(${Math.round(265 + 137.5 * (index - COLOURS.length)) % 360} 58% ${index % 2 ? 36 : 48}%)`;

/** Points of one class as a single path, which stays quick for thousands. */
export function markers(index, points, radius) {
  const shape = MARKERS[index % MARKERS.length](radius);
  const d = points.map(([x, y]) => `M${x} ${y}${shape}`).join("");
  return h("path", { class: "points", fill: colour(index), d });
}

export function legend(title, classes) {
  const swatch = (index) => h("svg", { viewBox: "-6 -6 12 12" }, markers(index, [[0, 0]], 4.5));
  const entries = classes.map((label, index) => h("span", {}, swatch(index), String(label)));
  return h("div", { class: "legend" }, h("small", {}, title ?? "Class"), entries);
}
