// The confusion matrix of the validation rows.

import { h } from "../dom.js";
import { count, percent, sum } from "../format.js";
import { card, note, scrolling } from "./parts.js";

export function confusionCard({ report: { classes, metrics } }) {
  const matrix = (metrics.validation ?? metrics.train).confusion_matrix;
  const heading = (scope) => (text) => h("th", { scope, title: text }, String(text));
  const rate = (right, all) => h("th", {}, percent(all ? right / all : null));
  const row = (counts, actual) => {
    const total = sum(counts);
    const cell = (value, predicted) =>
      h(
        "td",
        { "data-right": actual === predicted, style: { "--share": value && value / total } },
        count(value),
      );
    return h("tr", {}, heading("row")(classes[actual]), counts.map(cell), rate(counts[actual], total));
  };
  const precisions = matrix.map((counts, index) =>
    rate(counts[index], sum(matrix.map((other) => other[index]))),
  );
  return card(
    { id: "confusion", title: "Confusion matrix" },
    scrolling(
      "Confusion matrix",
      h(
        "table",
        { class: "matrix" },
        h("thead", {}, h("tr", {}, ["", ...classes, "Recall"].map(heading("col")))),
        h("tbody", {}, matrix.map(row)),
        h("tfoot", {}, h("tr", {}, heading("row")("Precision"), precisions, h("th", {}))),
      ),
    ),
    note(`${metrics.validation ? "Validation" : "Training"} rows: actual down, predicted across.`),
  );
}
