// Scoring a file: its predictions to download, its metrics if it has labels, and whether it has drifted.

import { download, h } from "../dom.js";
import { count, counted, decimal, percent, quoted } from "../format.js";
import { chooseBatch, predictionsFile } from "../state/batch.js";
import { set } from "../state/state.js";
import { button, card, fileInput, note, notices, problem, problemAt, table } from "./parts.js";
import { readingControls } from "./reading.js";

const MOST_DRIFTED = 8;

export function batchCard({ model, isRefitted }, replies) {
  const props = { id: "batch", title: "Score a file" };
  if (isRefitted) return card(props, note("Store or undo the preview to score a file."));
  const ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) chooseBatch(model, event.dataTransfer.files[0]);
  };
  return card(
    props,
    h(
      "label",
      { class: "drop", ondrop },
      fileInput("batch-file", (file) => chooseBatch(model, file)),
      h("strong", {}, model.batch?.file.name ?? "Drop new rows here"),
      h("span", {}, model.batch ? tally(replies.predicted) : "with or without their labels"),
    ),
    problemAt("batch"),
    replies && outcome(model, replies),
  );
}

function tally({ value, error }) {
  if (!value) return error ? "Not scored" : "Scoring…";
  const groups = [...Map.groupBy(value.predictions, (label) => label)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const commonest = groups.slice(0, 3).map(([label, rows]) => `${count(rows.length)} ${quoted(label)}`);
  return `${counted(value.predictions.length, "row")}: ${commonest.join(", ")}${groups.length > 3 ? "…" : ""}`;
}

function outcome(model, { predicted, likely, scored, drift }) {
  const error = predicted.error ?? likely.error;
  if (error) return [problem(error), readingControls(model.batch, (batch) => set(model, { batch }), error)];
  if (!predicted.value || !likely.value)
    return button("Cancel", () => set(model, { batch: null }), { class: "link" });
  const name = `${model.batch.file.name.replace(/\.\w+$/, "")}-predictions.csv`;
  const metrics = scored.value?.metrics;
  return [
    button("Download the predictions", () => download(predictionsFile(predicted.value, likely.value), name)),
    metrics &&
      h(
        "p",
        { id: "batch-scores" },
        `Against its labels: ${percent(metrics.accuracy)} accuracy, log loss ${decimal(metrics.log_loss)}, `,
        `AUC ${decimal(metrics.auc)}.`,
      ),
    problem(scored.error),
    drift.value && driftReport(drift.value),
    drift.error?.code === "no_profile" ? note(drift.error.message) : problem(drift.error),
    notices(likely.value.warnings),
  ];
}

function driftReport({ features, scores }) {
  const drifted = features.filter((feature) => feature.drifted);
  const row = ({ feature, psi, missing_share, unseen_share }) => [
    feature,
    decimal(psi, 2),
    percent(missing_share),
    percent(unseen_share),
  ];
  const columns = drifted.length ? counted(drifted.length, "column") : "no column";
  const verdict =
    drifted.length || scores.drifted
      ? `Drift from the training rows in ${columns}, ${scores.drifted ? "and in" : "but not in"} the scores.`
      : "No drift: these rows look like the training rows.";
  return h(
    "div",
    { id: "drift", class: drifted.length || scores.drifted ? "stack caution" : "stack" },
    h("p", {}, verdict),
    drifted.length > 0 &&
      table({}, ["Column", "PSI", "Missing", "Unseen"], drifted.slice(0, MOST_DRIFTED).map(row)),
  );
}
