// A moved threshold shows at once, and without rows, since the report holds the counts at many thresholds.

import { sum } from "../format.js";

/** Each `{ threshold, confusion_matrix }` that the report knows, its own included, in rising order. */
export function outcomesOf({ metrics, options: { threshold } }) {
  const validation = metrics?.validation;
  if (!validation?.thresholds.length) return [];
  const others = validation.thresholds.filter((outcome) => outcome.threshold !== threshold);
  const own = { threshold, confusion_matrix: validation.confusion_matrix };
  return [...others, own].sort((a, b) => a.threshold - b.threshold);
}

/** The report with another of its thresholds in force. The training rows' accuracy is then unknown. */
export function atThreshold(report, threshold) {
  const outcome = outcomesOf(report).find((each) => each.threshold === threshold);
  if (!outcome || threshold === report.options.threshold) return report;
  const { train, validation, baseline } = report.metrics;
  const matrix = outcome.confusion_matrix;
  const totals = baseline.confusion_matrix.map(sum);
  const positives = totals[report.classes.indexOf(report.options.positive_class)] / sum(totals);
  const metrics = {
    train: { ...train, accuracy: null },
    validation: { ...validation, ...outcome, accuracy: (matrix[0][0] + matrix[1][1]) / sum(matrix.flat()) },
    baseline: { ...baseline, accuracy: positives >= threshold ? positives : 1 - positives },
  };
  return { ...report, metrics, options: { ...report.options, threshold } };
}
