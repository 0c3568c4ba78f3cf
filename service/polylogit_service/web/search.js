// The search's curve: every candidate's log loss by degree, and a line through the best of each degree.

import { frame, keepDrawn, line } from "./chart.js";
import { $, svg } from "./dom.js";

/** `preview` is the model that the sliders made, if any. It is placed among the search's candidates. */
export function showSearch({ candidates, metrics }, preview) {
  const chosen = candidates.find((candidate) => candidate.chosen);
  $("search").hidden = !chosen;
  if (!chosen) {
    $("search-note").textContent = "Degree and penalty were given, so nothing was searched.";
    return;
  }
  $("search-note").textContent =
    `Degree ${chosen.degree} was chosen among ${candidates.length} candidates.` +
    (preview ? " The ring is the preview." : "");
  const validation = preview?.metrics.validation;
  const previewed = validation && { degree: preview.options.degree, log_loss: validation.log_loss };
  keepDrawn($("search"), () => [chart(candidates, chosen, previewed, metrics.baseline.log_loss)]);
}

function chart(candidates, chosen, previewed, baseline) {
  const best = [...Map.groupBy(candidates, (candidate) => candidate.degree).values()]
    .map((group) => group.reduce((a, b) => (b.log_loss < a.log_loss ? b : a)))
    .sort((a, b) => a.degree - b.degree);
  const shown = previewed ? [...candidates, previewed] : candidates;
  const top = Math.max(...shown.map((candidate) => candidate.degree));
  const degrees = Array.from({ length: top }, (_, index) => index + 1);
  const losses = shown.map((candidate) => candidate.log_loss);
  // A wildly overfitted candidate would flatten the rest, so it is pinned to the top edge.
  const [least, most] = [Math.min(...losses), Math.min(Math.max(...losses), 1.5 * baseline)];
  const pad = 0.1 * Math.max(most - least, 0.01);
  const { root, at } = frame(
    $("search"),
    {
      title: "Degree",
      low: 0.5,
      high: top + 0.5,
      ticks: degrees.filter((degree) => top < 13 || degree % 3 === 0),
    },
    { title: "Log loss", low: least - pad, high: Math.max(least, most) + pad },
  );
  const place = ({ degree, log_loss }) => at(degree, Math.min(log_loss, most + pad));
  const dot = (candidate, name, r) => {
    const [cx, cy] = place(candidate);
    return svg("circle", { class: name, cx, cy, r });
  };
  root.append(
    ...candidates.map((candidate) => dot(candidate, "candidate", 2.5)),
    line(best.map(place), { class: "best" }),
    dot(chosen, "chosen", 6),
    previewed ? dot(previewed, "previewed", 5) : "",
  );
  return root;
}
