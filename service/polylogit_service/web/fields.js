// A form field for each feature, filled with a typical value. Held values and the row to try both use them.

import { html } from "./dom.js";

const POOLED = "(other)";
const MISSING = "(missing)";

/** `values` is a Map from feature names to values that replace the typical ones. */
export function showFields(container, features, values = new Map()) {
  const field = (feature) => {
    const input = feature.type === "number" ? numberInput() : levelSelect(feature);
    const value = values.has(feature.name) ? values.get(feature.name) : (feature.median ?? feature.commonest);
    input.dataset.feature = feature.name;
    input.value = typeof value === "number" ? Number(value.toPrecision(14)) : (value ?? "");
    return html("label", {}, feature.name, input);
  };
  container.replaceChildren(...features.map(field));
}

/** A Map from feature names to values, with null for an empty field. */
export function readFields(container) {
  const read = (input) =>
    input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value;
  return new Map(
    [...container.querySelectorAll("[data-feature]")].map((input) => [input.dataset.feature, read(input)]),
  );
}

const numberInput = () => html("input", { type: "number", step: "any", placeholder: "missing" });

function levelSelect({ type, levels, commonest }) {
  const isNamed = (level) => ![POOLED, MISSING].includes(level);
  const named = type === "boolean" ? ["false", "true"] : [...new Set([...levels, commonest])].filter(isNamed);
  return html(
    "select",
    {},
    named.map((level) => new Option(level, level)),
    new Option(MISSING, ""),
  );
}
