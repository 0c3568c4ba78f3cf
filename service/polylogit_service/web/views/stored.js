// The list of stored models and their aliases.

import { h } from "../dom.js";
import { decimal, moment } from "../format.js";
import { openModel } from "../state/model.js";
import { set, state } from "../state/state.js";
import { deleteAlias, deleteModel, describe, listMore, setAlias } from "../state/stored.js";
import { button, card, field, form, note, problem, problemAt } from "./parts.js";

export const storedCard = ({ latest, error }, shown) =>
  card(
    { id: "stored", title: "Stored models" },
    problem(error) ?? problemAt("opening"),
    latest?.models.length === 0 && note("None yet."),
    h("ul", { class: "models" }, latest?.models.map(item)),
    latest?.hasMore && button("Show older models", listMore, { class: "link" }),
    shown && aliasForm(shown),
    problemAt("stored"),
  );

function item(model) {
  const { model_id: id, target, data, created_at, basis, degree, log_loss, auc, aliases } = model;
  const form = basis === "piecewise" ? "Piecewise" : `Degree ${degree}`;
  const remover = (what, text, remove, style) =>
    button(text, remove, { class: style, "aria-label": `Delete ${what}` });
  const chip = (name) => remover(`alias ${name}`, `${name} ×`, () => deleteAlias(name, model), "badge");
  const summary = created_at
    ? [
        h("span", {}, target ?? "y", data?.name && ` · ${data.name}`),
        h("small", {}, `${form} · log loss ${decimal(log_loss)} · AUC ${decimal(auc, 2)}`),
        h("small", {}, moment(created_at)),
      ]
    : [h("span", {}, "Cannot be read"), h("small", {}, id)];
  return h(
    "li",
    { key: id },
    button(summary, () => openModel(id), {
      class: "open",
      title: id,
      "aria-current": id === state.model?.id,
    }),
    remover(describe(model), "×", () => deleteModel(model), "quiet"),
    aliases.length > 0 && h("div", { class: "aliases" }, aliases.map(chip)),
  );
}

function aliasForm({ stored, isEdited }) {
  if (isEdited) return note("An alias names a stored model. Store or undo the preview to set one.");
  const { alias } = state.listing;
  const oninput = ({ target }) => set(state.listing, { alias: target.value });
  return form(
    { class: "inline" },
    () => setAlias(alias.trim(), stored),
    field(
      "Alias for the open model",
      h("input", { value: alias, required: true, placeholder: "production", oninput }),
    ),
    h("button", {}, "Set"),
  );
}
