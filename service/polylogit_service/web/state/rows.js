// A row is kept as it was typed: a Map from each feature's name to a text, which is empty for a missing value.

import { call } from "../service/api.js";
import { ask } from "./replies.js";

export const MISSING_LEVEL = "(missing)";
const POOLED_LEVEL = "(other)";
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?$/i;
const REASONS = 4;

export const typicalTexts = (features) =>
  new Map(features.map((feature) => [feature.name, typicalText(feature)]));

/** The row as the service takes it. What is not a plain number is sent as written, for the service to read. */
export const rowOf = (features, texts) =>
  Object.fromEntries(
    features.map(({ name, type }) => {
      const text = texts.get(name) ?? "";
      return [name, type === "number" && PLAIN_NUMBER.test(text.trim()) ? Number(text) : text || null];
    }),
  );

export function levelsOf({ type, levels, commonest }) {
  if (type === "boolean") return ["false", "true"];
  return [...new Set([...levels, commonest])].filter(
    (level) => ![POOLED_LEVEL, MISSING_LEVEL].includes(level),
  );
}

/** With no more digits than tell a value from its neighbours: a median may be 0.30000000000000004. */
export function numberText(value, { low, high }, digits = 5) {
  const leading = Math.max(0, Math.ceil(Math.log10(Math.abs(value) / (high - low) || 1)));
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(Math.min(15, digits + leading))));
}

export const rowRequest = ({ id, stored, model }) => ({
  model_id: id,
  X: [rowOf(stored.features, model.row)],
});

/** The stored model's prediction, probabilities and reasons for the row to try. */
export function rowAnswer(shown) {
  const request = rowRequest(shown);
  return ask(`row ${shown.id}`, [request, shown.decision], async (settings) => {
    const [{ probabilities, warnings }, { predictions, reasons }] = await Promise.all([
      call("POST", "predict_proba", request, settings),
      call("POST", "explain", { ...request, ...shown.decision, top: REASONS }, settings),
    ]);
    return { prediction: predictions[0], probabilities: probabilities[0], reasons: reasons[0], warnings };
  });
}

function typicalText(feature) {
  if (feature.type === "number") return numberText(feature.median, feature);
  if (feature.type === "date") return feature.typical;
  if (feature.missing_share > 0.5) return "";
  return levelsOf(feature).includes(feature.commonest) ? feature.commonest : "";
}
