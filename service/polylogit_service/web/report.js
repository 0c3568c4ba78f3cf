// The model's figures: scores, warnings, importances and coefficients.

import { $, bars, html, note } from "./dom.js";
import { count, number, percent } from "./format.js";

const MOST_TERMS = 300;
const UNITS = {
  original: "In the data's own units.",
  bounded: "For inputs that were standardised and then squashed.",
  standardised: "For standardised inputs.",
};
const TERM_COLUMNS = {
  coefficient: "Coefficient",
  odds_ratio: "Odds ratio",
  std_error: "Std. error",
  p_value: "p",
};

export function showReport(model, coefficients) {
  showScores(model);
  showCoefficients(model, coefficients);
  const largest = model.importance[0]?.importance;
  const entry = ({ name, importance }) => ({ name, share: importance / largest, text: percent(importance) });
  $("importance").replaceChildren(bars(model.importance.map(entry)));
}

export function showWarnings({ warnings, dropped }, boundaryWarnings) {
  const messages = new Set([
    ...[...warnings, ...boundaryWarnings].map((warning) => warning.message),
    ...dropped.map(({ name, reason }) => `Column “${name}” was left out (${reason}).`),
  ]);
  $("warnings-card").hidden = messages.size === 0;
  $("warnings").replaceChildren(...[...messages].map((message) => html("li", {}, message)));
}

function showScores({ metrics: { validation, train, baseline }, n_rows, n_terms }) {
  const sources = [
    ["Validation", validation, "var(--accent)"],
    ["Training", train, "color-mix(in srgb, var(--accent) 40%, var(--card))"],
    ["Baseline", baseline, "var(--edge)"],
  ].filter(([, metrics]) => metrics);
  const comparison = (key, title, format, full, hint) => {
    const headline = [html("strong", {}, format(validation?.[key] ?? null)), title, html("small", {}, hint)];
    const entry = ([name, metrics, colour]) => ({
      name,
      colour,
      share: metrics[key] / full,
      text: format(metrics[key]),
    });
    return html("div", {}, html("p", { class: "headline" }, headline), bars(sources.map(entry)));
  };
  const worst = Math.max(...sources.map(([, metrics]) => metrics.log_loss));
  const error = validation?.std_error ? `± ${number(validation.std_error, 2)} ` : "";
  const method = validation ? `Validated by ${validation.method}` : "Not validated";
  $("scores").replaceChildren(
    comparison("accuracy", "accuracy", percent, 1, "higher is better"),
    comparison("log_loss", `${error}log loss`, (loss) => loss?.toFixed(3) ?? "–", worst, "lower is better"),
    note(
      `${count(n_rows)} rows, ${count(n_terms)} terms. ` +
        `${method}${validation?.used_for_selection ? ", which also chose the model" : ""}. ` +
        "The baseline always predicts the class shares.",
    ),
  );
}

function showCoefficients({ classes }, { terms, units }) {
  const shown = terms.slice(0, MOST_TERMS);
  const keys = Object.keys(TERM_COLUMNS).filter((key) => shown.some((term) => term[key] !== null));
  const ifMany = (cell) => (classes.length > 2 ? cell : []);
  const heading = (text) => html("th", { scope: "col" }, text);
  const headings = [heading("Term"), ifMany(heading("Class")), keys.map((key) => heading(TERM_COLUMNS[key]))];
  const row = (term) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", title: term.term }, term.term),
      ifMany(html("td", {}, term.class)),
      keys.map((key) => html("td", {}, number(term[key], 4))),
    );
  $("coefficients").replaceChildren(
    html(
      "table",
      { class: "terms" },
      html("thead", {}, html("tr", {}, ...headings)),
      html("tbody", {}, shown.map(row)),
    ),
  );
  $("coefficients-note").textContent = [
    classes.length === 2 ? `Log odds of “${terms[0].class}”.` : "",
    UNITS[units],
    terms.length > MOST_TERMS ? `The first ${MOST_TERMS} of ${count(terms.length)}.` : "",
  ].join(" ");
}
