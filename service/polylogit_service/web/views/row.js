// Trying one row. Its answer follows the fields as they are typed.

import { colour } from "../charts/palette.js";
import { h } from "../dom.js";
import { cell, decimal, number, percent, quoted } from "../format.js";
import { rowAnswer } from "../state/rows.js";
import { set } from "../state/state.js";
import { featureFields } from "./fields.js";
import { bars, card, headline, note, notices, problem } from "./parts.js";

const MOST_CLASSES = 5;
const LEAST_REASON = 0.005;

export function rowCard(shown) {
  const { model, stored, isRefitted } = shown;
  const props = { id: "try", title: "Try a row" };
  if (isRefitted) return card(props, note("Store or undo the preview to try a row."));
  return card(
    props,
    h(
      "div",
      { class: "with-aside" },
      featureFields("row", stored.features, model.row, "oninput", (row) => set(model, { row })),
      h("div", { id: "answer", class: "stack", role: "status" }, answer(shown.report, rowAnswer(shown))),
    ),
  );
}

function answer({ classes, options }, { value, error }) {
  if (!value) return problem(error);
  const { prediction, probabilities, warnings } = value;
  const reasons = value.reasons.filter(({ contribution }) => Math.abs(contribution) >= LEAST_REASON);
  const { threshold = 0.5 } = options;
  const likeliest = probabilities
    .map((share, index) => ({ name: classes[index], share, text: percent(share), colour: colour(index) }))
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES);
  const reason = ({ feature, value, contribution }) => ({
    name: `${feature} = ${cell(value)}`,
    share: Math.abs(contribution) / Math.max(1, Math.abs(reasons[0].contribution)),
    text: decimal(Math.abs(contribution), 2),
    colour: colour(classes.indexOf(prediction)),
  });
  return [
    h(
      "div",
      {},
      headline(prediction, "predicted", threshold !== 0.5 && `threshold ${number(threshold, 12)}`),
      bars(likeliest),
    ),
    reasons.length > 0 &&
      h(
        "div",
        { id: "reasons" },
        note(`What pushes it toward ${quoted(prediction)}`),
        bars(reasons.map(reason)),
      ),
    notices(warnings),
  ];
}
