// Taking the model elsewhere: as files, and as commands that do what the page shows.

import { download, h } from "../dom.js";
import { get } from "../service/api.js";
import { jsonCommand, uploadCommand } from "../service/curl.js";
import { rowRequest } from "../state/rows.js";
import { attempt, set, state } from "../state/state.js";
import { asChoices, button, card, note, problemAt, select } from "./parts.js";

const DIALECTS = "bigquery clickhouse databricks duckdb mysql postgres redshift snowflake sqlite trino".split(
  " ",
);
const DEFAULT_TABLE = "data";

export function exportsCard({ id, model, isEdited }) {
  const props = { id: "exports", title: "Export" };
  if (isEdited) return card(props, note("Store or undo the preview to export a model."));
  const entry = (name, query, purpose) => {
    const path = `models/${id}/export?${new URLSearchParams(query)}`;
    const save = async () => download(await get(path, { asBlob: true }), `${id}.${query.format}`);
    return [button(name, () => attempt("exports", save), { "aria-label": `Export as ${name}` }), purpose];
  };
  const chooseDialect = (dialect) => set(model, { dialect });
  const oninput = ({ target }) => set(model, { sqlTable: target.value });
  return card(
    props,
    h(
      "div",
      { class: "formats" },
      entry("ONNX", { format: "onnx" }, note("Runs without this service.")),
      entry(
        "SQL",
        { format: "sql", dialect: model.dialect, table: model.sqlTable || DEFAULT_TABLE },
        h(
          "div",
          { class: "pair" },
          select(asChoices(DIALECTS), model.dialect, chooseDialect, { "aria-label": "SQL dialect" }),
          h("input", {
            "aria-label": "SQL table",
            placeholder: `from ${DEFAULT_TABLE}`,
            value: model.sqlTable,
            oninput,
          }),
        ),
      ),
      entry("JSON", { format: "json" }, note("For another polylogit.")),
    ),
    problemAt("exports"),
  );
}

export function commandsCard(shown) {
  const { origin, options, decision, isRefitted } = shown;
  const saveFile = () => download(origin.source.file, origin.source.file.name);
  return card(
    {
      id: "commands",
      title: "The same from a shell",
      actions: origin && button("Download the file", saveFile, { class: "quiet" }),
    },
    origin && command("train", uploadCommand("train", origin.source, options)),
    !isRefitted && command("predict", jsonCommand("predict", { ...rowRequest(shown), ...decision })),
    problemAt("commands"),
  );
}

function command(name, text) {
  const id = `${name}-command`;
  const copy = async () => {
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else {
      // Browsers keep that from pages that are served over plain HTTP.
      getSelection().selectAllChildren(document.getElementById(id));
      document.execCommand("copy");
    }
    set(state, { copied: text });
  };
  return h(
    "div",
    { key: name, class: "command" },
    h("pre", { id, tabindex: 0 }, text),
    button(state.copied === text ? "Copied" : "Copy", () => attempt("commands", copy), {
      "aria-label": `Copy the command to ${name}`,
    }),
  );
}
