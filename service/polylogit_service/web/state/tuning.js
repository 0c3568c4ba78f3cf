// Where the sliders for degree and penalty can stand, and the options that their positions come to.

const HIGHEST_DEGREE = 20;
const HIGHEST_PIECEWISE_DEGREE = 5;
const MOST_TERMS = 2000; // beyond this a preview is too slow to follow a drag
const PRODUCT_OPTIONS = ["degree_penalty", "interaction_penalty", "category_products"];
const PENALTY_OPTIONS = [
  "C",
  "degree_penalty",
  "interaction_penalty",
  "column_penalties",
  "shrink_rare_levels",
];

export const isPiecewise = ({ basis }) => basis === "piecewise";

/** The edits that change a piecewise model's basis: to the search's best polynomial, or back. */
export function basisEdits({ candidates, options }, basis) {
  const polynomials = candidates.filter((candidate) => !isPiecewise(candidate));
  const [best = { degree: 1, C: 1 }] = polynomials.sort((a, b) => a.log_loss - b.log_loss);
  const { degree, C = null, scaling = null } = basis === options.basis ? options : best;
  return { basis, degree, C, scaling };
}

/** All that the search chose, with the edits, less what the service would refuse as having no effect. */
export function editedOptions({ target, options: stored }, edits) {
  const options = { target, ...stored, ...edits };
  if (!isPiecewise(options)) options.penalty = options.C ? "l2" : "none";
  const idle = [
    ...(options.degree === 1 ? PRODUCT_OPTIONS : []),
    ...(options.C ? [] : PENALTY_OPTIONS),
    ...(Object.keys(edits).some((name) => name !== "threshold") ? ["solver"] : []), // it suits one size
  ];
  return Object.fromEntries(Object.entries(options).filter(([name]) => !idle.includes(name)));
}

/** `searched` are the settings that the sliders start from, whose degree is always among the stops. */
export function degreeStops(features, searched) {
  if (isPiecewise(searched)) return upTo(Math.max(searched.degree, HIGHEST_PIECEWISE_DEGREE));
  const nNumbers = features.filter(({ type }) => type === "number").length;
  const terms = (degree) => (degree === 0 ? 1 : (terms(degree - 1) * (nNumbers + degree)) / degree);
  const affordable = upTo(HIGHEST_DEGREE).filter((degree) => nNumbers && terms(degree) <= MOST_TERMS);
  return upTo(Math.max(searched.degree, 2, ...affordable));
}

const upTo = (highest) => Array.from({ length: highest }, (_, index) => index + 1);

/** Values of C from no penalty (null) to a strong one, four to a decade. The searched `C` is one of them. */
export function penaltyStops(C) {
  const round = Array.from({ length: 41 }, (_, step) => Number((10 ** (6 - step / 4)).toPrecision(2)));
  const others = round.filter((stop) => !C || Math.abs(Math.log10(stop / C)) > 0.12);
  return [null, ...[...others, ...(C ? [C] : [])].sort((a, b) => b - a)];
}
