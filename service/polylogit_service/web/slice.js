// For a model with more features than axes: which two to draw, and where to hold the rest.

import { $ } from "./dom.js";
import { readFields, showFields } from "./fields.js";

/** `onChange` is given the `features` and `fixed` of the boundary that the user now wants. */
export function showSlice({ features }, boundary, onChange) {
  $("slice").hidden = !boundary || features.length === boundary.features.length;
  if ($("slice").hidden) return;
  const numbers = features.filter((feature) => feature.type === "number");
  const selects = [$("axis-x"), $("axis-y")].slice(0, boundary.features.length);
  let axes = boundary.features;
  const showHeld = (values) =>
    showFields(
      $("held"),
      features.filter(({ name }) => !axes.includes(name)),
      values,
    );
  const showAxes = () => selects.forEach((select, index) => (select.value = axes[index]));

  $("axes").hidden = numbers.length < 3;
  for (const select of selects) select.replaceChildren(...numbers.map(({ name }) => new Option(name, name)));
  showAxes();
  showHeld(new Map(Object.entries(boundary.fixed)));

  $("slice").onsubmit = (event) => event.preventDefault();
  $("slice").onchange = ({ target }) => {
    if (selects.includes(target)) {
      const chosen = selects.map((select) => select.value);
      axes = chosen[0] === chosen[1] ? axes.toReversed() : chosen; // choosing the other axis swaps the two
      showAxes();
      showHeld(readFields($("held")));
    }
    onChange({ features: axes, fixed: Object.fromEntries(readFields($("held"))) });
  };
}
