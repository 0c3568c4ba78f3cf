// The sliders, and the choice to store or undo what they have made.

import { h } from "../dom.js";
import { number, quoted } from "../format.js";
import { jobFor, train } from "../state/jobs.js";
import { editModel, undoEdits } from "../state/model.js";
import { attempt } from "../state/state.js";
import { outcomesOf } from "../state/threshold.js";
import { basisEdits, degreeStops, isPiecewise, penaltyStops } from "../state/tuning.js";
import { jobsAt } from "./data.js";
import { button, note, problemAt, slider } from "./parts.js";

export function tuningControls(shown) {
  const { stored, origin, model } = shown;
  const { basis, degree, C = null, threshold, positive_class } = { ...stored.options, ...model.edits };
  const searched = basisEdits(stored, basis);
  const thresholds = outcomesOf(stored).map((outcome) => outcome.threshold);
  const control = (name, settings) =>
    slider({ id: name, onMove: (value) => editModel({ [name]: value }), ...settings });
  const refitting = () => [
    control("degree", {
      name: "Degree",
      stops: degreeStops(stored.features, searched),
      value: degree,
      text: isPiecewise(searched) && degree > 1 ? `up to ${degree}` : String(degree), // products must pay their way
      ends: isPiecewise(searched) ? ["curves alone", "with products"] : ["straight", "winding"],
    }),
    !isPiecewise(searched) &&
      control("C", {
        name: "Penalty",
        stops: penaltyStops(searched.C),
        value: C,
        text: C ? `C = ${number(C, 2)}` : "none",
        ends: ["none", "strong"],
      }),
  ];
  return h(
    "div",
    { class: "tuning" },
    h(
      "div",
      { class: "sliders" },
      origin && refitting(),
      thresholds.length > 0 &&
        control("threshold", {
          name: `Threshold for ${quoted(positive_class)}`,
          stops: thresholds,
          value: threshold,
          text: number(threshold, 12),
          ends: ["often", "seldom"],
        }),
    ),
    origin && isPiecewise(stored.options) && basisSwitch(stored, basis),
    !origin && note("A model keeps no rows. Choose its file again to see the points and change the degree."),
    shown.isEdited && previewBar(shown),
    jobsAt("store"),
    problemAt("store"),
  );
}

function basisSwitch(stored, basis) {
  const [text, other] = isPiecewise({ basis })
    ? ["This model is piecewise: a curve for each column, and products of a few pieces. ", "polynomial"]
    : ["This is one polynomial in all the columns. ", "piecewise"];
  const change = () => editModel(basisEdits(stored, other));
  return note(
    text,
    button(other === "piecewise" ? "Back to piecewise" : "Try a polynomial", change, { class: "link" }),
  );
}

function previewBar({ model, origin, options, fitted }) {
  const isReady = Boolean(origin && fitted.value) && !jobFor(origin.source, options);
  const store = () => isReady && attempt("store", () => train(origin.source, options, "store", model));
  return h(
    "div",
    { class: "preview-bar" },
    h("span", {}, fitted.isPending ? "Working it out…" : "These settings are not stored."),
    h(
      "span",
      { class: "actions" },
      button("Undo", undoEdits),
      origin && button("Store this model", store, { class: "primary", "aria-disabled": !isReady }),
    ),
  );
}
