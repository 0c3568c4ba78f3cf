// Trying one row on a stored model.

import { call } from "./api.js";
import { colour } from "./chart.js";
import { $, bars, html, note } from "./dom.js";
import { readFields } from "./fields.js";
import { percent } from "./format.js";

const MOST_CLASSES = 8;

export const rowRequest = ({ model_id }) => ({ model_id, X: [Object.fromEntries(readFields($("row")))] });

export function resetAnswer({ model_id }) {
  $("predict").disabled = !model_id;
  $("answer").replaceChildren(...(model_id ? [] : [note("Store this preview to try a row on it.")]));
}

export async function predictRow(model, decision) {
  const [{ predictions }, { classes, probabilities, warnings }] = await Promise.all([
    call("POST", "predict", { ...rowRequest(model), ...decision }),
    call("POST", "predict_proba", rowRequest(model)),
  ]);
  const likeliest = probabilities[0]
    .map((share, index) => ({ name: classes[index], share, text: percent(share), colour: colour(index) }))
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES);
  $("answer").replaceChildren(
    html(
      "div",
      {},
      html("p", { class: "headline" }, html("strong", {}, predictions[0]), "predicted"),
      bars(likeliest),
    ),
    ...warnings.map((warning) => note(warning.message)),
  );
}
