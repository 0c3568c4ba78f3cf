// How well the validation rows are ranked, and whether their probabilities come true.

import { number, sum } from "../format.js";
import { outcomesOf } from "../state/threshold.js";
import { dot, frame, line } from "./chart.js";

const shares = (title, high = 1) => ({ title, low: 0, high, text: (tick) => `${number(100 * tick, 6)}%` });

const across = (title, high) => ({ ...shares(title, high), margin: 14 }); // room for “100%”

/** The ROC curve, through each threshold of the report, with a dot at the one in force. */
export function drawRoc(size, report) {
  const positive = report.classes.indexOf(report.options.positive_class);
  const { at, around } = frame(size, across("False positive rate"), shares("True positive rate"));
  const place = ({ confusion_matrix: matrix }) =>
    at(...[1 - positive, positive].map((actual) => matrix[actual][positive] / (sum(matrix[actual]) || 1)));
  return around(
    line([at(0, 0), at(1, 1)], { class: "guide" }),
    line([at(1, 1), ...outcomesOf(report).map(place), at(0, 0)], { class: "trace" }),
    dot(place(report.metrics.validation), 6, { class: "chosen" }),
  );
}

/** Each bin's observed share against its mean prediction. The axes end where a rare class's bins do. */
export function drawCalibration(size, bins) {
  const high = Math.min(1, 1.1 * Math.max(1e-6, ...bins.flatMap((bin) => [bin.predicted, bin.observed])));
  const { at, around } = frame(size, across("Predicted", high), shares("Observed", high));
  const places = bins.map((bin) => at(bin.predicted, bin.observed));
  return around(
    line([at(0, 0), at(high, high)], { class: "guide" }),
    line(places, { class: "trace" }),
    places.map((place) => dot(place, 4, { class: "chosen" })),
  );
}
