// The open model, and what the page shows of it: the model itself, or a preview of the user's edits.

import { whenDrawn } from "../dom.js";
import { call, get, upload } from "../service/api.js";
import { ask } from "./replies.js";
import { rowOf, typicalTexts } from "./rows.js";
import { axisRanges, firstSlice } from "./slice.js";
import { isWorkbook } from "./source.js";
import { attempt, set, state } from "./state.js";
import { atThreshold } from "./threshold.js";
import { editedOptions, isPiecewise } from "./tuning.js";

const RESOLUTION = 120;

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
        problems: {},
      });
      matchRows();
      history.replaceState(null, "", `#${report.model_id}`);
      if (!previewed)
        whenDrawn("results", (results) => results.firstChild.scrollIntoView({ block: "nearest" }));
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

/**
 * What every card is drawn from. An edit is previewed by the request that would store it. `isRefitted` says
 * that more than the threshold differs, so that the stored model cannot predict in the preview's place.
 */
export function shownModel() {
  const { model } = state;
  const { id, edits, report: stored } = model;
  const origin = state.origins.get(id);
  const { threshold, ...tuning } = edits;
  const isEdited = Object.keys(edits).length > 0;
  const isRefitted = Object.keys(tuning).length > 0;
  // A searched polynomial's validation allows for the search, so storing it anew shifts the figures a little.
  const wouldShift = stored.candidates.length > 0 && !isPiecewise(stored.options);
  const isPreviewed = isRefitted || (isEdited && wouldShift && Boolean(origin));
  const decision = "threshold" in edits ? { threshold, positive_class: stored.options.positive_class } : {};
  const options = isEdited ? editedOptions(stored, edits) : origin?.options;
  const slice = sliceOf(model);
  const fitted = ask(`fit ${id}`, [origin?.source, isPreviewed && options, slice, decision], (settings) =>
    isPreviewed
      ? fetchPreview(origin.source, options, slice, settings)
      : fetchBoundary({ id, origin, slice, decision }, { resolution: RESOLUTION }, settings),
  );
  const coefficients = ask(`coefficients ${id}`, id, (settings) =>
    get(`models/${id}/coefficients`, settings),
  );
  const preview = isPreviewed ? fitted.latest?.preview : null;
  return {
    id,
    model,
    stored,
    origin,
    options,
    slice,
    decision,
    isEdited,
    isRefitted,
    fitted,
    preview,
    isWaiting: isPreviewed && fitted.isPending,
    report: atThreshold(preview ?? stored, threshold),
    coefficients: preview ? { value: preview.coefficients } : coefficients,
    effects: (preview ?? model).effects,
  };
}

/** Gives the open model its rows back, if it was trained on the very bytes of the chosen file. */
export function matchRows() {
  const { model, table, origins } = state;
  const { data, target, options } = model?.report ?? {};
  // A digest does not say which sheet of a workbook was read.
  if (
    !table?.sha256 ||
    table.sha256 !== data?.sha256 ||
    isWorkbook(table.source.file) ||
    origins.has(model.id)
  )
    return;
  set(state, { origins: origins.set(model.id, { source: table.source, options: { target, ...options } }) });
}

/** The stored model's boundary as it is shown, with `extra` options such as a picture's format. */
export async function fetchBoundary({ id, origin, slice, decision }, extra, settings) {
  if (!slice) return {};
  const options = { model_id: id, ...slice, ...decision, ...extra };
  const boundary = await (origin
    ? upload("boundary", origin.source, options, settings)
    : call("POST", "boundary", options, settings));
  return { boundary, points: boundary.points };
}

async function fetchPreview(source, options, slice, settings) {
  const boundary = slice && { ...slice, resolution: RESOLUTION };
  const preview = await upload("preview", source, { ...options, boundary }, settings);
  return { preview, boundary: slice && preview.boundary, points: preview.points };
}

function sliceOf({ report, effects, axes, held }) {
  const others = report.features.filter(({ name }) => !axes.includes(name));
  return axes.length ? { features: axes, axis: axisRanges(effects, axes), fixed: rowOf(others, held) } : null;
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
