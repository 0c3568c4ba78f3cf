// The sliders for degree and penalty. The penalty's scale is −log₁₀ C, so that right means stronger.

import { $ } from "./dom.js";
import { number } from "./format.js";

const HIGHEST_DEGREE = 16;
const MOST_TERMS = 700; // beyond this a preview is too slow to follow a drag

/** Sets the sliders to the model's choices. Moving one gives `onMove` the options of a preview. */
export function showTuning({ features, options }, onMove) {
  let { degree, C = 1e6 } = options;
  const label = () => {
    $("degree-value").value = degree;
    $("penalty-value").value = $("penalty").ariaValueText = `C = ${number(C, 2)}`;
  };
  $("degree").max = Math.max(degree, highestDegree(features.filter(({ type }) => type === "number").length));
  $("degree").value = degree;
  $("penalty").value = -Math.log10(C);
  label();
  $("tuning").oninput = ({ target }) => {
    if (target === $("degree")) degree = target.valueAsNumber;
    else C = 10 ** -target.valueAsNumber;
    C = Number(C.toPrecision(2));
    label();
    onMove({ degree, C, scaling: options.scaling });
  };
}

function highestDegree(nNumbers) {
  const terms = (degree) => (degree === 0 ? 1 : (terms(degree - 1) * (nNumbers + degree)) / degree);
  let degree = 2;
  while (degree < HIGHEST_DEGREE && terms(degree + 1) <= MOST_TERMS) degree += 1;
  return degree;
}
