// The list of stored models and their aliases.

import { call } from "./api.js";
import { $, html, reporting } from "./dom.js";
import { percent } from "./format.js";

const PAGE = 8;
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** `onOpen` and `onDelete` are given a model's ID. */
export function storedModels({ onOpen, onDelete }) {
  let models = [];
  let aliases = [];
  let cursor = null;
  let current = null;

  async function load(after) {
    const query = new URLSearchParams({ limit: PAGE, ...(after && { cursor: after }) });
    const [page, named] = await Promise.all([call("GET", `models?${query}`), call("GET", "aliases")]);
    [models, aliases, cursor] = [
      after ? [...models, ...page.models] : page.models,
      named.aliases,
      page.next_cursor,
    ];
    // A model with an alias is in use, so it is listed however old it is.
    const ids = new Set([...models, ...aliases].map((entry) => entry.model_id));
    $("models").replaceChildren(
      ...(ids.size ? [...ids].map(item) : [html("li", { class: "note" }, "None yet.")]),
    );
    $("more").hidden = !cursor;
    mark(current);
  }

  function mark(id) {
    current = id;
    $("alias-form").hidden = !id;
    for (const button of $("models").querySelectorAll(".open")) button.ariaCurrent = button.value === id;
  }

  function item(id) {
    const { created_at, target, degree, accuracy } = models.find((model) => model.model_id === id) ?? {};
    const chip = ({ name }) => remover(`alias ${name}`, `aliases/${name}`, "badge", `${name} ×`);
    return html(
      "li",
      {},
      html(
        "button",
        { class: "open", value: id, title: id, onclick: reporting(() => onOpen(id)) },
        html("span", {}, degree ? `${target ?? "y"} · degree ${degree} · ${percent(accuracy)}` : ""),
        html("code", {}, id),
        html("small", {}, created_at ? DATE.format(new Date(created_at)) : ""),
      ),
      remover(`model ${id}`, `models/${id}`, "quiet", "×", () => onDelete(id)),
      html("div", { class: "aliases" }, aliases.filter((alias) => alias.model_id === id).map(chip)),
    );
  }

  function remover(what, path, style, text, afterwards) {
    const onclick = reporting(async () => {
      if (!confirm(`Delete ${what}?`)) return;
      await call("DELETE", path);
      afterwards?.();
      await load();
    });
    return html("button", { class: style, "aria-label": `Delete ${what}`, onclick }, text);
  }

  $("more").onclick = reporting(() => load(cursor));
  $("alias-form").onsubmit = reporting(async () => {
    const name = $("alias").value.trim();
    const isTaken = aliases.some((alias) => alias.name === name && alias.model_id !== current);
    if (isTaken && !confirm(`${name} names another model, which clients may be using. Move it to this one?`))
      return;
    await call("PUT", `aliases/${encodeURIComponent(name)}`, { model_id: current });
    $("alias-form").reset();
    await load();
  });

  return { load: () => load(), mark };
}
