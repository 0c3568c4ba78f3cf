// The confusion matrix of the validation rows, and for two classes the slider that moves the threshold.

import { $, html } from "./dom.js";
import { count, percent } from "./format.js";

/** Shows the matrix at the reported threshold nearest to `threshold`. Moving the slider calls `onMove`. */
export function showConfusion(model, threshold, onMove) {
  const { validation, train } = model.metrics;
  const outcomes = validation?.thresholds ?? [];
  $("threshold-slider").hidden = outcomes.length === 0;
  if (outcomes.length === 0) {
    showMatrix(model.classes, (validation ?? train).confusion_matrix, validation ? "Validation" : "Training");
    return;
  }
  const positive = model.options.positive_class ?? model.classes[1];
  const distances = outcomes.map((outcome) => Math.abs(outcome.threshold - threshold));
  const slider = $("threshold");
  const show = () => {
    const outcome = outcomes[slider.value];
    $("threshold-value").value = slider.ariaValueText = outcome.threshold.toFixed(2);
    showMatrix(model.classes, outcome.confusion_matrix, "Validation");
  };
  $("threshold-label").textContent = `Threshold for “${positive}”`;
  slider.max = outcomes.length - 1;
  slider.value = distances.indexOf(Math.min(...distances));
  slider.oninput = () => {
    show();
    onMove({ threshold: outcomes[slider.value].threshold, positive_class: positive });
  };
  show();
}

function showMatrix(classes, matrix, source) {
  const sum = (values) => values.reduce((a, b) => a + b);
  const heading = (scope, text) => html("th", { scope, title: text }, text);
  const rate = (right, all) => html("th", {}, percent(all ? right / all : null));
  const row = (counts, actual) => {
    const total = sum(counts);
    const cell = (value, predicted) =>
      html(
        "td",
        { class: actual === predicted ? "right" : "", style: { "--share": value && value / total } },
        count(value),
      );
    return html("tr", {}, heading("row", classes[actual]), counts.map(cell), rate(counts[actual], total));
  };
  const precisions = matrix.map((counts, index) =>
    rate(counts[index], sum(matrix.map((other) => other[index]))),
  );
  const table = html(
    "table",
    { class: "matrix" },
    html("caption", { class: "note" }, `${source} rows: actual down, predicted across.`),
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        ["", ...classes, "Recall"].map((text) => heading("col", text)),
      ),
    ),
    html("tbody", {}, matrix.map(row)),
    html("tfoot", {}, html("tr", {}, heading("row", "Precision"), precisions, html("th", {}))),
  );
  $("confusion").replaceChildren(table);
}
