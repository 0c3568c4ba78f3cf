// What the charts share: scales, axes, and a colour and marker for each class.

import { svg } from "./dom.js";
import { number } from "./format.js";

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const COLOURS = ["#0f80c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd1f", "#8a8a8a"];
const MARKERS = [
  (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  (r) => `m0 ${-1.3 * r}l${1.2 * r} ${2.1 * r}h${-2.4 * r}z`,
  (r) => `m${-0.9 * r} ${-0.9 * r}h${1.8 * r}v${1.8 * r}h${-1.8 * r}z`,
  (r) => `m0 ${-1.3 * r}l${1.3 * r} ${1.3 * r}l${-1.3 * r} ${1.3 * r}l${-1.3 * r} ${-1.3 * r}z`,
  (r) => `m0 ${1.3 * r}l${1.2 * r} ${-2.1 * r}h${-2.4 * r}z`,
];

export const colour = (index) => COLOURS[index % COLOURS.length];

/** Points of one class as a single path, which stays quick for thousands. */
export function markers(index, points, radius) {
  const shape = MARKERS[index % MARKERS.length](radius);
  const d = points.map(([x, y]) => `M${x} ${y}${shape}`).join("");
  return svg("path", { class: "points", fill: colour(index), d });
}

export const line = (points, attributes) => svg("polyline", { points: points.join(" "), ...attributes });

/** Runs `draw` now and whenever the container changes size, until the next call for that container. */
export function keepDrawn(container, draw) {
  container.observer?.disconnect();
  container.observer = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width > 100) container.replaceChildren(...draw()); // not while hidden or collapsed
  });
  container.observer.observe(container);
}

/**
 * Axes that fill the container. `x` and `y` are `{ title, low, high, ticks? }`.
 * Gives the SVG element, `at(x, y)` in pixels, and the box inside the axes.
 */
export function frame(container, x, y) {
  const { clientWidth: width, clientHeight: height } = container;
  const yTicks = y.ticks ?? ticks(y, height / 60);
  const left = 28 + 6.5 * Math.max(...yTicks.map((tick) => tickText(tick).length));
  const box = { left, top: 6, width: width - left - 8, height: height - 46 };
  const bottom = box.top + box.height;
  const at = (across, up) => [
    left + ((across - x.low) / (x.high - x.low)) * box.width,
    bottom - ((up - y.low) / (y.high - y.low)) * box.height,
  ];
  const text = (content, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, content);
  const root = svg(
    "svg",
    { width, height },
    svg("rect", { class: "frame", x: left, y: box.top, width: box.width, height: box.height }),
    (x.ticks ?? ticks(x, width / 90)).map((tick) =>
      text(tickText(tick), { x: at(tick, 0)[0], y: bottom + 16 }),
    ),
    yTicks.map((tick) => text(tickText(tick), { x: left - 7, y: at(0, tick)[1] + 4, "text-anchor": "end" })),
    text(shortened(x.title, box.width), { class: "title", x: left + box.width / 2, y: height - 5 }),
    text(shortened(y.title, box.height), { class: "title", x: -bottom / 2, y: 12, transform: "rotate(-90)" }),
  );
  return { root, at, box };
}

/** About `wanted` round numbers in the range. */
function ticks({ low, high }, wanted) {
  const rough = (high - low) / Math.max(wanted, 3);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.5 >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

const tickText = (tick) => number(tick, 12);

const shortened = (text, pixels) => (text.length * 7 > pixels ? `${text.slice(0, pixels / 7)}…` : text);
