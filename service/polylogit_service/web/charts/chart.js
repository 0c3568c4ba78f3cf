// What the charts share: a box that redraws at its size, axes and lines.

import { h, patch } from "../dom.js";
import { tickText } from "../format.js";

const LETTER_PIXELS = 6.5;
const drawings = new WeakMap();
const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) redraw(target);
    else sizes.unobserve(target);
  }
});

/** A picture that `draw(size, ...inputs)` fills, again only when its size or one of the inputs changes. */
export function chart(props, draw, ...inputs) {
  const manage = (node) => {
    const before = drawings.get(node);
    drawings.set(node, [draw, ...inputs]);
    if (!before) sizes.observe(node);
    else if (drawings.get(node).some((each, index) => each !== before[index])) redraw(node);
  };
  return h("div", { role: "img", ...props, manage });
}

function redraw(node) {
  const [draw, ...inputs] = drawings.get(node);
  if (node.clientWidth > 100)
    patch(node, draw({ width: node.clientWidth, height: node.clientHeight }, ...inputs));
}

/**
 * Axes that fill `size`. `x` and `y` are `{ low, high }` and may have a `title`, `ticks`, a `text(tick)` and
 * a `warp(value)` for a scale that is not linear; either may set the `margin` at its side.
 * Gives `at(x, y)` in pixels, the `box` inside the axes, and `around(...marks)`, the whole SVG.
 */
export function frame({ width, height }, x, y) {
  const [xText, yText] = [x, y].map((axis) => axis.text ?? tickText);
  const yTicks = y.ticks ?? roundTicks(y, height / 60);
  const longest = Math.max(...yTicks.map((tick) => yText(tick).length));
  const left = y.margin ?? (y.title ? 28 : 10) + LETTER_PIXELS * longest;
  const box = { left, top: 6, width: width - left - (x.margin ?? 8), height: height - (x.title ? 46 : 26) };
  const bottom = box.top + box.height;
  const at = (across, up) => [left + share(x, across) * box.width, bottom - share(y, up) * box.height];
  const xLabels = (x.ticks ?? roundTicks(x, width / 80)).map((tick) => [xText(tick), at(tick, y.low)[0]]);
  const axes = [
    h("rect", { class: "frame", x: left, y: box.top, width: box.width, height: box.height }),
    spacedOut(xLabels, width).map(([content, across]) => text(content, { x: across, y: bottom + 15 })),
    yTicks.map((tick) => text(yText(tick), { x: left - 7, y: at(x.low, tick)[1] + 4, "text-anchor": "end" })),
    x.title &&
      text(shortened(x.title, box.width), { class: "title", x: left + box.width / 2, y: height - 5 }),
    y.title &&
      text(shortened(y.title, box.height), {
        class: "title",
        x: -bottom / 2,
        y: 12,
        transform: "rotate(-90)",
      }),
  ];
  return { at, box, around: (...marks) => h("svg", { width, height }, axes, marks) };
}

export const line = (points, props) => h("polyline", { points: points.join(" "), ...props });

export const dot = ([cx, cy], r, props) => h("circle", { cx, cy, r, ...props });

export const text = (content, props) => h("text", { "text-anchor": "middle", ...props }, content);

export const shortened = (words, pixels) =>
  words.length * LETTER_PIXELS > pixels ? `${words.slice(0, pixels / LETTER_PIXELS - 1)}…` : words;

/** About `wanted` round numbers in the range. */
export function roundTicks({ low, high }, wanted) {
  const rough = (high - low) / Math.max(wanted, 3);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.5 >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

const share = ({ low, high, warp = (value) => value }, value) =>
  (warp(value) - warp(low)) / (warp(high) - warp(low));

/** The `[text, place]` labels that neither touch the one before nor run off the edge. */
function spacedOut(labels, width) {
  let taken = 0;
  return labels.filter(([content, place]) => {
    const half = (content.length * LETTER_PIXELS) / 2;
    if (place - half < taken || place + half > width + 2) return false;
    taken = place + half + 6;
    return true;
  });
}
