// Where the sliders for degree and penalty can stand, and the options that their positions come to.

const HIGHEST_DEGREE = 20;
const MOST_TERMS = 2000; // beyond this a preview is too slow to follow a drag
const PRODUCT_OPTIONS = ["degree_penalty", "interaction_penalty", "category_products"];
const PENALTY_OPTIONS = [
  "C",
  "degree_penalty",
  "interaction_penalty",
  "column_penalties",
  "shrink_rare_levels",
];

/** All that the search chose, with the edits, less what the service would refuse as having no effect. */
export function editedOptions({ target, options: stored }, edits) {
  const options = { target, ...stored, ...edits };
  options.penalty = options.C ? "l2" : "none";
  const idle = [
    ...(options.degree === 1 ? PRODUCT_OPTIONS : []),
    ...(options.C ? [] : PENALTY_OPTIONS),
    ...(Object.keys(edits).some((name) => name !== "threshold") ? ["solver"] : []), // it suits one size
  ];
  return Object.fromEntries(Object.entries(options).filter(([name]) => !idle.includes(name)));
}

export function degreeStops({ features, options }) {
  const nNumbers = features.filter(({ type }) => type === "number").length;
  const terms = (degree) => (degree === 0 ? 1 : (terms(degree - 1) * (nNumbers + degree)) / degree);
  const isOffered = (degree) =>
    degree <= Math.max(options.degree, 2) ||
    (nNumbers && degree <= HIGHEST_DEGREE && terms(degree) <= MOST_TERMS);
  const stops = [];
  while (isOffered(stops.length + 1)) stops.push(stops.length + 1);
  return stops;
}

/** Values of C from no penalty (null) to a strong one, four to a decade. The model's own is one of them. */
export function penaltyStops({ options: { C } }) {
  const round = Array.from({ length: 41 }, (_, step) => Number((10 ** (6 - step / 4)).toPrecision(2)));
  const others = round.filter((stop) => !C || Math.abs(Math.log10(stop / C)) > 0.12);
  return [null, ...[...others, ...(C ? [C] : [])].sort((a, b) => b - a)];
}
