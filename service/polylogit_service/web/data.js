// The data card: choosing a file and its target, and training on them with a progress bar.

import * as api from "./api.js";
import { markers } from "./chart.js";
import { $, html, reporting, svg } from "./dom.js";
import { examples } from "./examples.js";
import { count } from "./format.js";

let chosen = null;

/** `onTrain` is given the `{ file, target }` to train on. */
export function setUpData(onTrain) {
  $("examples").append(...examples.map(exampleButton));
  $("file").onchange = reporting(async ({ target: input }) => {
    const [file] = input.files;
    input.value = ""; // so that choosing the same file again, once it is edited, counts as a change
    await choose(file);
  });
  document.ondragover = document.ondragleave = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", event.type === "dragover");
  };
  document.ondrop = reporting(async (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    await choose(event.dataTransfer.files[0]);
  });
  $("train-form").onsubmit = reporting(() => onTrain({ file: chosen, target: $("target").value }));
}

/** Resolves to the stored model's ID, or to null if the user cancels or a training is under way already. */
export async function trainWithProgress({ file, target }, options) {
  if (!$("job").hidden) return null;
  const watch = ({ job_id, status, stage, progress }) => {
    $("progress").value = progress;
    $("stage").textContent = `${stage ?? status}…`;
    $("cancel").hidden = !job_id;
    $("cancel").onclick = reporting(() => api.call("DELETE", `jobs/${job_id}`));
  };
  watch({ stage: "uploading", progress: 0 });
  $("job").hidden = false;
  try {
    return await api.train(file, { target, ...options }, watch);
  } finally {
    $("job").hidden = true;
  }
}

async function choose(file, target = "") {
  if (!file) return;
  chosen = file;
  $("target").disabled = $("train").disabled = true;
  $("target").replaceChildren();
  $("file-name").textContent = file.name;
  $("file-facts").textContent = "Not read yet";
  examples.forEach((example, index) => ($("examples").children[index].ariaPressed = example.file === file));
  const { n_rows, columns } = await api.upload("columns", file);
  if (file !== chosen) return;
  const option = ({ name, distinct }) => new Option(`${name} (${count(distinct)} values)`, name);
  $("file-facts").textContent = `${count(n_rows)} rows, ${count(columns.length)} columns`;
  $("target").replaceChildren(new Option("Choose a column", ""), ...columns.map(option));
  $("target").value = target;
  $("target").disabled = $("train").disabled = false;
  $(target ? "train" : "target").focus();
}

function exampleButton({ title, target, rows, file }) {
  const classes = Map.groupBy(rows.slice(0, 170), ([, , label]) => label);
  const dots = [...classes].map(([label, points]) =>
    markers(
      label,
      points.map(([x, y]) => [20 * x, -20 * y]),
      2.4,
    ),
  );
  const onclick = reporting(() => choose(file, target));
  return html(
    "button",
    { onclick, "aria-pressed": false },
    svg("svg", { viewBox: "-44 -44 88 88" }, dots),
    title,
  );
}
