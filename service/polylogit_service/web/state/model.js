// The open model, and the user's edits to it.

import { whenDrawn } from "../dom.js";
import { get } from "../service/api.js";
import { typicalTexts } from "./rows.js";
import { firstSlice } from "./slice.js";
import { isWorkbook } from "./source.js";
import { attempt, set, state } from "./state.js";

/** A stored preview takes over the axes, the held values and the rest from `previewed`. */
export const openModel = (id, previewed) =>
  attempt("opening", async () => {
    set(state, { opening: id });
    try {
      const report = await get(`models/${encodeURIComponent(id)}`);
      const effects = await get(`models/${report.model_id}/effects`);
      const view = previewed ?? (await firstView(report, effects));
      if (state.opening !== id) return;
      const showsColumns = state.showsColumns && state.origins.get(id)?.source !== state.table?.source;
      set(state, {
        model: { ...view, id: report.model_id, report, effects, edits: {} },
        showsColumns,
        problems: { data: state.problems.data }, // the others were about the model before
      });
      matchRows();
      history.replaceState(null, "", `#${report.model_id}`);
      if (!previewed) whenDrawn("results", bringIntoView);
    } catch (error) {
      if (state.opening === id) throw error;
    } finally {
      if (state.opening === id) set(state, { opening: null });
    }
  });

export function openFromAddress() {
  const id = location.hash.slice(1);
  if (id && id !== state.model?.id) openModel(id);
}

export function closeModel() {
  set(state, { model: null });
  history.replaceState(null, "", location.pathname + location.search);
}

/** An edit back to the stored model's value is no edit. */
export function editModel(changes) {
  const { model } = state;
  const edits = Object.entries({ ...model.edits, ...changes });
  const differs = ([name, value]) => value !== (model.report.options[name] ?? null);
  set(model, { edits: Object.fromEntries(edits.filter(differs)) });
}

export const undoEdits = () => set(state.model, { edits: {} });

/** Gives the open model its rows back, if it was trained on the very bytes of the chosen file. */
export function matchRows() {
  const { model, table, origins } = state;
  const { data, target, options } = model?.report ?? {};
  // A digest does not say which sheet of a workbook was read.
  const isSame = table?.sha256 && table.sha256 === data?.sha256 && !isWorkbook(table.source.file);
  if (!isSame || origins.has(model.id)) return;
  set(state, { origins: origins.set(model.id, { source: table.source, options: { target, ...options } }) });
}

/** On a phone the results begin below the data card, and far above the list of models. */
function bringIntoView(results) {
  const { top } = results.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) results.scrollIntoView();
}

async function firstView(report, effects) {
  const row = typicalTexts(report.features);
  const choices = {
    effectClass: null,
    nEffects: null,
    batch: null,
    rival: "",
    dialect: "duckdb",
    sqlTable: "",
  };
  return { ...(await firstSlice(report, effects, row)), row, ...choices };
}
