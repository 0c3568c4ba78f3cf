// What the page shows of the open model: the model itself, or a preview of the user's edits.

import { call, get, upload } from "../service/api.js";
import { ask } from "./replies.js";
import { rowOf } from "./rows.js";
import { axisRanges } from "./slice.js";
import { state } from "./state.js";
import { atThreshold } from "./threshold.js";
import { editedOptions, isPiecewise } from "./tuning.js";

const RESOLUTION = 120;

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
