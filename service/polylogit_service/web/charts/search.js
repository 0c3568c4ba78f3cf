// The search's curve: every candidate's log loss by degree, and for each basis a line through the best of each degree.

import { dot, frame, line } from "./chart.js";

/** `preview` is the model that the sliders made, if any. It is placed among the search's candidates. */
export function drawSearch(size, { candidates, metrics }, preview) {
  const validation = preview?.metrics.validation;
  const previewed = validation && { degree: preview.options.degree, log_loss: validation.log_loss };
  const byBasis = Map.groupBy(candidates, (candidate) => candidate.basis);
  const shown = previewed ? [...candidates, previewed] : candidates;
  const top = Math.max(...shown.map((candidate) => candidate.degree));
  const degrees = Array.from({ length: top }, (_, index) => index + 1).filter(
    (degree) => top <= 10 || degree % 5 === 0,
  );
  const losses = shown.map((candidate) => candidate.log_loss);
  // A wildly overfitted candidate would flatten the rest, so it is pinned to the top edge.
  const [least, most] = [Math.min(...losses), Math.min(Math.max(...losses), 1.5 * metrics.baseline.log_loss)];
  const pad = 0.1 * Math.max(most - least, 0.01);
  const { at, around } = frame(
    size,
    { title: "Degree", low: 0.5, high: top + 0.5, ticks: degrees },
    { title: "Log loss", low: least - pad, high: Math.max(least, most) + pad },
  );
  const place = ({ degree, log_loss }) => at(degree, Math.min(log_loss, Math.max(least, most) + pad));
  return around(
    candidates.map((candidate) => dot(place(candidate), 2.5, { class: `candidate ${candidate.basis}` })),
    [...byBasis].map(([basis, own]) => line(bestOfEachDegree(own).map(place), { class: `trace ${basis}` })),
    dot(place(candidates.find((candidate) => candidate.chosen)), 6, { class: "chosen" }),
    previewed && dot(place(previewed), 5, { class: "previewed" }),
  );
}

const bestOfEachDegree = (candidates) =>
  [...Map.groupBy(candidates, (candidate) => candidate.degree).values()]
    .map((group) => group.reduce((a, b) => (b.log_loss < a.log_loss ? b : a)))
    .sort((a, b) => a.degree - b.degree);
