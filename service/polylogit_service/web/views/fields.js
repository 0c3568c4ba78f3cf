// A form field for each feature. Held values and the row to try both use them.

import { h } from "../dom.js";
import { levelsOf, MISSING_LEVEL } from "../state/rows.js";
import { asChoices, field, select } from "./parts.js";

const MOST_CHOICES = 300;

/** `onEdit` is given all the `texts` anew when a field fires `event`. */
export function featureFields(id, features, texts, event, onEdit) {
  const control = (feature) => {
    const value = texts.get(feature.name);
    const edit = (text) => onEdit(new Map(texts).set(feature.name, text));
    const levels = feature.levels && levelsOf(feature);
    return levels?.length <= MOST_CHOICES
      ? select([...asChoices(levels), ["", MISSING_LEVEL]], value, edit)
      : h("input", {
          value,
          placeholder: "missing",
          autocomplete: "off",
          [event]: ({ target }) => edit(target.value),
        });
  };
  const name = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
  const fields = features.map((feature) => field(name(feature), control(feature)));
  return h("div", { id, class: "fields" }, fields);
}
