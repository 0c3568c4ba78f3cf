// The open model beside another stored one: by their reports and, given labelled rows, on the same rows.

import { h } from "../dom.js";
import { count, decimal, moment, number, percent } from "../format.js";
import { get } from "../service/api.js";
import { ask } from "../state/replies.js";
import { set } from "../state/state.js";
import { card, field, note, problem, select, table } from "./parts.js";

const FIGURES = {
  File: ({ data }) => data?.name ?? "–",
  Rows: ({ n_rows }) => count(n_rows),
  Terms: ({ n_terms }) => count(n_terms),
  "Log loss": ({ metrics }) => decimal(metrics?.validation?.log_loss),
  AUC: ({ metrics }) => decimal(metrics?.validation?.auc),
  Accuracy: ({ metrics }) => percent(metrics?.validation?.accuracy),
};

export function comparisonCard({ id, model, report, isRefitted }, models, batch) {
  const props = { id: "comparison", title: "Compare with another model" };
  const isRival = (other) => other.model_id !== id && String(other.classes) === String(report.classes);
  const name = ({ target, created_at, aliases }) =>
    [...aliases, target ?? "y", moment(created_at)].join(" · ");
  const choices = models.filter(isRival).map((other) => [other.model_id, name(other)]);
  if (choices.length === 0) return card(props, note("No other listed model has these classes."));
  const rival = choices.some(([other]) => other === model.rival) ? model.rival : ""; // it may be deleted
  const other = rival && ask("rival", rival, (settings) => get(`models/${rival}`, settings));
  const row = ([title, figure]) => [title, figure(report), figure(other.value)];
  return card(
    props,
    field(
      "The other model",
      select([["", "Choose one"], ...choices], rival, (rival) => set(model, { rival })),
    ),
    problem(other?.error),
    other?.value && [
      table({ class: "sides" }, ["Validation", "This one", "The other"], Object.entries(FIGURES).map(row)),
      !isRefitted && verdict(model.batch, batch && batch.compared),
    ],
  );
}

function verdict(source, compared) {
  if (!compared)
    return note("Each was validated on its own rows. Score a labelled file to compare on the same ones.");
  if (!compared.value) return problem(compared.error);
  const { log_loss_difference: difference, std_error } = compared.value.comparison;
  const isClear = Math.abs(difference) > 2 * (std_error ?? Infinity);
  const winner = isClear
    ? `${difference < 0 ? "this one" : "the other"} is better`
    : "neither is clearly better";
  return h(
    "p",
    { id: "verdict" },
    `On ${source.file.name}, `,
    h("strong", {}, winner),
    `: their log losses differ by ${number(Math.abs(difference), 2)} ± ${number(std_error, 2)}.`,
  );
}
