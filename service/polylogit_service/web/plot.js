// The boundary: shading on a canvas, under SVG lines and points.

import { colour, frame, keepDrawn, line, markers } from "./chart.js";
import { $, html, svg } from "./dom.js";

const TURNS = 20;

export function showBoundary(boundary, points, target) {
  $("picture").hidden = !boundary;
  $("no-boundary").hidden = Boolean(boundary);
  if (!boundary) return;
  $("plot").ariaLabel = `Predicted class by ${boundary.features.join(" and ")}`;
  keepDrawn($("plot"), () => (boundary.y ? surface : curve)(boundary, points));
  const held = Object.entries(boundary.fixed).map(([name, value]) => `${name} = ${value ?? "missing"}`);
  $("held-summary").textContent = held.join(", ");
  const swatch = (index) => svg("svg", { viewBox: "-6 -6 12 12" }, markers(index, [[0, 0]], 4.5));
  const entries = boundary.classes.map((label, index) => html("span", {}, swatch(index), label));
  $("legend").replaceChildren(html("small", {}, target ?? "Class"), ...entries);
}

function surface(boundary, points) {
  const [across, up] = boundary.features;
  const { root, at, box } = frame($("plot"), axis(across, boundary.x), axis(up, boundary.y));
  root.append(
    ...dots(boundary, points, (row) => at(points.x[row], points.y[row])),
    ...boundary.contours.map((contour) =>
      line(
        contour.points.map((point) => at(...point)),
        { class: "contour" },
      ),
    ),
  );
  return [shading(boundary, boundary.labels, boundary.probabilities, box, 0.27), root];
}

function curve(boundary, points) {
  const { x, classes, probabilities, threshold } = boundary;
  const positive = classes.indexOf(boundary.positive_class);
  const isPair = threshold !== null;
  const title = isPair ? `Probability of “${classes[positive]}”` : "Probability";
  const up = { title, low: isPair ? -0.05 : -0.18, high: 1.05 };
  const { root, at, box } = frame($("plot"), axis(boundary.features[0], x), up);
  const trace = (index) =>
    line(
      x.map((value, i) => at(value, probabilities[i][index])),
      { class: "curve", stroke: colour(index) },
    );
  // Two classes' rows sit at 0 and 1; more classes get a strip each, under the curves.
  const height = (index) => (isPair ? Number(index === positive) : (-0.14 * (index + 1)) / classes.length);
  root.append(
    ...(isPair ? [positive] : [...classes.keys()]).map(trace),
    ...(isPair ? [line([at(x[0], threshold), at(x.at(-1), threshold)], { class: "guide" })] : []),
    ...boundary.crossings.map((value) => line([at(value, up.low), at(value, up.high)], { class: "contour" })),
    ...dots(boundary, points, (row, index) => at(points.x[row], height(index))),
  );
  return [shading(boundary, [boundary.labels], [probabilities], box, 0.1), root];
}

const axis = (title, values) => ({ title, low: values[0], high: values.at(-1) });

/** Classes take turns, a batch at a time, so that none hides another. Rare ones go last. */
function dots({ classes }, points, place) {
  if (!points) return [];
  const radius = Math.max(2, Math.min(3.6, $("plot").clientWidth / 7 / Math.sqrt(points.x.length)));
  const rows = Map.groupBy(points.labels.keys(), (row) => points.labels[row]);
  const groups = classes
    .map((label, index) => [index, (rows.get(label) ?? []).map((row) => place(row, index))])
    .sort((a, b) => b[1].length - a[1].length);
  const batch = Math.ceil(groups[0][1].length / TURNS);
  return Array.from({ length: TURNS }, (_, turn) => (TURNS - 1 - turn) * batch).flatMap((start) =>
    groups
      .filter(([, places]) => start < places.length)
      .map(([index, places]) => markers(index, places.slice(start, start + batch), radius)),
  );
}

/** A pixel for each grid point, in its class's colour and more opaque the surer the model is. */
function shading(boundary, labels, probabilities, box, depth) {
  const image = new ImageData(labels[0].length, labels.length);
  const indexes = new Map(boundary.classes.map((label, index) => [label, index]));
  const rgb = boundary.classes.map((_, index) =>
    colour(index)
      .match(/\w\w/g)
      .map((hex) => parseInt(hex, 16)),
  );
  const downwards = probabilities.toReversed().flat();
  labels
    .toReversed()
    .flat()
    .forEach((label, pixel) => {
      const opacity = 0.07 + depth * confidence(boundary, downwards[pixel]);
      image.data.set([...rgb[indexes.get(label)], 255 * opacity], 4 * pixel);
    });
  const style = Object.fromEntries(Object.entries(box).map(([side, pixels]) => [side, `${pixels}px`]));
  const canvas = html("canvas", { width: image.width, height: image.height, style });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** 0 on a boundary and 1 at certainty. */
function confidence({ classes, threshold, positive_class }, probabilities) {
  if (threshold === null) {
    const [first, second] = probabilities.toSorted((a, b) => b - a);
    return first - second;
  }
  const margin = probabilities[classes.indexOf(positive_class)] - threshold;
  return margin && margin / (margin > 0 ? 1 - threshold : -threshold);
}
