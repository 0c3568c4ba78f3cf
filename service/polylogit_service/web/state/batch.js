// A file of new rows, scored by the open model: predictions, metrics if it has labels, and drift.

import { upload } from "../service/api.js";
import { ask } from "./replies.js";
import { sourceOf } from "./source.js";
import { attempt, set } from "./state.js";

const UNLABELLED = ["no_labels", "missing_column"];

export const chooseBatch = (model, file) =>
  attempt("batch", async () => set(model, { batch: await sourceOf(file) }));

/** `scored` has no value for a file without labels. `compared` sets the model against its rival. */
export function batchReplies({ id, model: { batch, rival }, decision }) {
  const send = (topic, route, options = {}) =>
    ask(`${topic} ${id}`, [batch, options], (settings) =>
      upload(route, batch, { model_id: id, ...options }, settings),
    );
  const scored = send("scored", "score", decision);
  const isLabelled = !UNLABELLED.includes(scored.error?.code);
  return {
    predicted: send("predicted", "predict", decision),
    likely: send("likely", "predict_proba"),
    drift: send("drift", "drift"),
    scored: isLabelled ? scored : {},
    compared: isLabelled && rival && send("compared", "score", { against: rival }),
  };
}

/** A line for each row, in the file's order. The byte order mark tells spreadsheets that it is UTF-8. */
export function predictionsFile({ predictions }, { classes, probabilities }) {
  const heading = ["row", "prediction", ...classes.map((label) => `p_${label}`)];
  const rows = predictions.map((prediction, row) => [row + 1, prediction, ...probabilities[row]]);
  const lines = [heading, ...rows].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" });
}

/** A leading apostrophe makes a spreadsheet show text instead of running it. */
function csvCell(value) {
  if (typeof value !== "string") return value;
  const isFormula = /^\s*[=+\-@]/.test(value) && Number.isNaN(Number(value));
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}
