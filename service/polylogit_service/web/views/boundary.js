// The boundary, with the sliders that change it and the slice that it is drawn on.

import { drawBoundary } from "../charts/boundary.js";
import { chart } from "../charts/chart.js";
import { legend } from "../charts/palette.js";
import { h } from "../dom.js";
import { quoted } from "../format.js";
import { typicalTexts } from "../state/rows.js";
import { fetchBoundary } from "../state/shown.js";
import { set } from "../state/state.js";
import { featureFields } from "./fields.js";
import {
  asChoices,
  card,
  field,
  note,
  notices,
  pictureButtons,
  problem,
  problemAt,
  select,
} from "./parts.js";
import { tuningControls } from "./tuning.js";

export function boundaryCard(shown) {
  const { slice, fitted, isRefitted } = shown;
  const save = async (format) => (await fetchBoundary(shown, { format })).boundary;
  return card(
    {
      id: "boundary",
      title: "Decision boundary",
      actions: slice && !isRefitted && pictureButtons("boundary", save),
    },
    problemAt("boundary"),
    slice ? picture(shown) : [note("This model has no numeric column to draw along."), problem(fitted.error)],
    tuningControls(shown),
    slice && sliceControls(shown),
    notices(fitted.latest?.boundary?.warnings),
  );
}

/** The plot keeps its size whatever it holds, so that the sliders under it stay put during a drag. */
function picture({ stored, fitted }) {
  const { boundary, points } = fitted.latest ?? {};
  const name = boundary && `Predicted class by ${boundary.features.join(" and ")}`;
  return h(
    "figure",
    { "aria-busy": fitted.isPending },
    boundary
      ? chart({ id: "plot", class: "plot", "aria-label": name }, drawBoundary, boundary, points)
      : h("div", { class: "plot empty" }, problem(fitted.error)),
    legend(stored.target, stored.classes),
  );
}

function sliceControls({ model, stored: { features }, fitted }) {
  const { axes, held } = model;
  if (features.length === axes.length) return null;
  const numbers = features.filter(({ type }) => type === "number").map(({ name }) => name);
  const others = features.filter(({ name }) => !axes.includes(name));
  const axisField = (name, index) => {
    // Choosing the other axis swaps the two.
    const choose = (chosen) =>
      set(model, { axes: axes.includes(chosen) ? axes.toReversed() : axes.with(index, chosen) });
    return field(name, select(asChoices(numbers), axes[index], choose));
  };
  const typical = typicalTexts(others);
  const moved = others.filter(({ name }) => held.get(name) !== typical.get(name));
  const summary = [
    ...moved.map(({ name }) => `${name} = ${held.get(name) || "missing"}`),
    ...(moved.length < others.length ? [moved.length ? "the rest typical" : "all typical"] : []),
  ];
  const boundary = fitted.value?.boundary;
  const isOneColour = boundary && new Set(boundary.labels.flat()).size === 1;
  return h(
    "div",
    { class: "slice" },
    numbers.length > 2 && h("div", { class: "pair" }, ["Horizontal axis", "Vertical axis"].map(axisField)),
    h(
      "details",
      {},
      h("summary", {}, "Held values ", h("small", {}, summary.join(", "))),
      featureFields("held", others, held, "onchange", (texts) => set(model, { held: texts })),
    ),
    isOneColour &&
      note(`All of this slice is predicted ${quoted(boundary.labels.flat()[0])}. Try other held values.`),
  );
}
