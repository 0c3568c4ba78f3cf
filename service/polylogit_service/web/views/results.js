// The open model: its name, and its cards in the order that suits its width.

import { h } from "../dom.js";
import { counted, moment, number } from "../format.js";
import { batchReplies } from "../state/batch.js";
import { isPiecewise } from "../state/tuning.js";
import { batchCard } from "./batch.js";
import { boundaryCard } from "./boundary.js";
import { comparisonCard } from "./comparison.js";
import { confusionCard } from "./confusion.js";
import { effectsCard, pairsCard } from "./effects.js";
import { commandsCard, exportsCard } from "./exports.js";
import { note } from "./parts.js";
import {
  calibrationCard,
  coefficientsCard,
  rocCard,
  scoresCard,
  searchCard,
  warningsCard,
} from "./report.js";
import { rowCard } from "./row.js";

const MOST_CLASSES_ASIDE = 4;

export function results(shown, models) {
  const batch = shown.model.batch && !shown.isRefitted && batchReplies(shown);
  return h(
    "div",
    { id: "results", "aria-busy": shown.isWaiting },
    heading(shown, models),
    reportCards(shown),
    rowCard(shown),
    abreast(batchCard(shown, batch), comparisonCard(shown, models, batch)),
    withAside(commandsCard(shown), exportsCard(shown)),
  );
}

/** A boundary shows all of a model of one or two numbers, but only a slice of a wider one, whose effects lead. */
function reportCards(shown) {
  const { features, classes, metrics } = shown.stored;
  if (!metrics)
    return [
      note("This model was stored without a report."),
      effectsCard(shown),
      withAside(boundaryCard(shown), coefficientsCard(shown)),
    ];
  const [effects, boundary, scores, warnings] = [effectsCard, boundaryCard, scoresCard, warningsCard].map(
    (card) => card(shown),
  );
  const [confusion, search, roc] = [confusionCard, searchCard, rocCard].map((card) => card(shown));
  const [calibration, coefficients, pairs] = [calibrationCard, coefficientsCard, pairsCard].map((card) =>
    card(shown),
  );
  const [small, large] = classes.length > MOST_CLASSES_ASIDE ? [null, confusion] : [confusion, null];
  if (features.length === shown.model.axes.length) {
    return [
      withAside(boundary, scores, search),
      warnings,
      large,
      abreast(small, roc, calibration),
      withAside(effects, coefficients),
    ];
  }
  const rest = [small, roc, calibration, search].filter(Boolean);
  return [
    withAside(effects, scores, warnings, pairs),
    withAside(boundary, rest.slice(0, 2)),
    large,
    abreast(rest.slice(2), coefficients),
  ];
}

const abreast = (...cards) => h("div", { class: "abreast" }, cards);

const withAside = (main, ...aside) =>
  h("div", { class: "with-aside" }, main, h("div", { class: "aside" }, aside));

function heading({ id, stored, report, origin, preview }, models) {
  const file = origin?.source.file.name ?? stored.data?.name;
  const isStored = !preview && report.options.threshold === stored.options.threshold;
  const { degree, threshold = 0.5 } = report.options;
  const basis = isPiecewise(report.options) ? "piecewise, " : "";
  const settings = `${basis}degree ${degree}${threshold === 0.5 ? "" : `, threshold ${number(threshold, 12)}`}`;
  const aliases = (isStored && models.find((model) => model.model_id === id)?.aliases) || [];
  return h(
    "header",
    { class: "heading" },
    h("h2", { id: "model-name" }, stored.target ?? "y", file && h("span", {}, ` from ${file}`)),
    h(
      "span",
      { id: "badge", class: isStored ? "badge" : "badge caution", role: "status" },
      `${isStored ? "Stored" : "Preview, not stored"} · ${settings}`,
    ),
    aliases.map((name) => h("span", { class: "badge" }, name)),
    h("small", {}, counted(report.n_rows, "row"), isStored && ` · ${moment(stored.created_at)}`),
  );
}
