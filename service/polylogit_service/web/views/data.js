// The data card: choosing a file and its target, and training on them.

import { markers } from "../charts/palette.js";
import { h } from "../dom.js";
import { examples } from "../examples.js";
import { count, counted } from "../format.js";
import { cancelJob, jobFor, trainOnTable } from "../state/jobs.js";
import { state } from "../state/state.js";
import { chooseFile, chooseTarget, editTable, forgetFile, showColumns } from "../state/table.js";
import { button, card, field, fileInput, form, problem, problemAt, select } from "./parts.js";
import { readingControls } from "./reading.js";

export function dataCard(plan) {
  const { table } = state;
  const found = plan?.found;
  return card(
    { id: "data", title: "Data" },
    h(
      "label",
      { id: "drop", class: "drop", "data-dragging": state.isDragging },
      fileInput("file", chooseFile),
      h("strong", {}, table?.source.file.name ?? "Drop a table"),
      h("span", { id: "file-facts" }, found ? facts(found) : "CSV, Excel, Parquet or JSON"),
    ),
    found?.isPending && progress({ name: table.source.file.name, stage: "reading" }, forgetFile),
    problem(found?.error),
    found?.error && readingControls(table.source, (source) => editTable({ source }), found.error),
    h("div", { class: "examples", role: "group", "aria-label": "Examples" }, examples.map(exampleButton)),
    trainingForm(plan),
  );
}

export const jobsAt = (place) =>
  state.jobs.filter((job) => job.place === place).map((job) => progress(job, () => cancelJob(job)));

const facts = ({ value, error }) =>
  value ? `${counted(value.n_rows, "row")}, ${counted(value.columns.length, "column")}` : error && "Not read";

function trainingForm(plan) {
  const columns = plan?.found.value?.columns ?? [];
  const choices = columns.map(({ name, distinct }) => [name, `${name} (${counted(distinct, "value")})`]);
  const options = plan?.options;
  const isTraining = Boolean(options && jobFor(state.table.source, options));
  // Not `disabled`, which would take the focus from the button.
  const train = { id: "train", class: "primary", "aria-disabled": !options || isTraining };
  return form(
    { class: "stack" },
    () => options && trainOnTable(options),
    field("Column to predict", select(choices, options?.target, chooseTarget, { disabled: !options })),
    options && columnsSummary(plan.uses),
    h("div", { class: "stack" }, h("button", train, isTraining ? "Training…" : "Train"), jobsAt("data")),
    problemAt("data"),
  );
}

function columnsSummary({ value }) {
  const tally = (test) => value?.columns.filter(test).length;
  const [used, dropped] = ["feature", "dropped"].map((use) => tally((column) => column.use === use));
  const problems = tally((column) => column.problem);
  return button(
    [
      h("strong", {}, "Columns "),
      value && h("span", {}, `${count(used)} used`, dropped > 0 && `, ${count(dropped)} left out`),
      problems > 0 && h("span", { class: "badge caution" }, counted(problems, "problem")),
    ],
    () => showColumns(!state.showsColumns),
    { id: "columns-toggle", class: "toggle", "aria-expanded": state.showsColumns },
  );
}

function progress({ name, stage, progress, isCancelled, isCutOff }, cancel) {
  const status = isCutOff ? "no connection, trying again" : isCancelled ? "cancelling" : stage;
  return h(
    "div",
    { class: "job" },
    h("progress", { value: progress, "aria-label": name }),
    h("span", { role: "status" }, `${name}: ${status}…`),
    !isCancelled && button("Cancel", cancel, { class: "link" }),
  );
}

const thumbnails = examples.map(({ rows }) => {
  const classes = Map.groupBy(rows.slice(0, 170), ([, , label]) => label);
  const places = (points) => points.map(([x, y]) => [20 * x, -20 * y]);
  const dots = [...classes].map(([label, points]) => markers(label, places(points), 2.4));
  return h("svg", { viewBox: "-44 -44 88 88" }, dots);
});

const exampleButton = ({ title, target, file }, index) =>
  button([thumbnails[index], title], () => chooseFile(file, target), {
    "aria-pressed": state.table?.original === file,
  });
