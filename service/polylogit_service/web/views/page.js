// The whole page.

import { h } from "../dom.js";
import { askForKey, isAskingForKey, stopAskingForKey, tryKey } from "../state/key.js";
import { shownModel } from "../state/shown.js";
import { state } from "../state/state.js";
import { storedModels } from "../state/stored.js";
import { tablePlan } from "../state/table.js";
import { columnsCard } from "./columns.js";
import { dataCard } from "./data.js";
import { button, field, form, note } from "./parts.js";
import { results } from "./results.js";
import { storedCard } from "./stored.js";

export function page() {
  const plan = state.table && tablePlan();
  const shown = state.model && shownModel();
  const listing = storedModels();
  const columns = state.showsColumns && plan?.found.value && columnsCard(plan);
  const models = listing.latest?.models ?? [];
  return [
    masthead(),
    h(
      "main",
      {},
      dataCard(plan),
      h("div", { class: "work" }, columns, shown ? results(shown, models) : !columns && welcome()),
      storedCard(listing, shown),
    ),
    isAskingForKey() && keyDialog(),
  ];
}

const masthead = () =>
  h(
    "header",
    { class: "masthead" },
    h("img", { src: "web/icon.svg", alt: "", width: 28, height: 28 }),
    h("h1", {}, "polylogit"),
    h("p", {}, "Polynomial logistic regression"),
    h(
      "nav",
      {},
      h("a", { class: "button quiet", href: "docs" }, "API docs"),
      button("API key", askForKey, { class: "quiet" }),
    ),
  );

const WELCOME_PICTURE = {
  upper: "M0 0h260v38C170 20 176 128 110 112S50 60 0 96z",
  lower: "M0 150h260V38C170 20 176 128 110 112S50 60 0 96z",
  contour: "M260 38C170 20 176 128 110 112S50 60 0 96",
  "upper dots": "M28 52h0m34-20h0m18 36h0m30-26h0m12 44h0m26-24h0m12-36h0m40-6h0",
  "lower dots": "M22 118h0m34-14h0m22 26h0m66 2h0m34-28h0m24-30h0m16 46h0m20-54h0",
};

const welcome = () =>
  h(
    "section",
    { id: "welcome", class: "card welcome" },
    h(
      "svg",
      { viewBox: "0 0 260 150", "aria-hidden": true },
      Object.entries(WELCOME_PICTURE).map(([name, d]) => h("path", { class: name, d })),
    ),
    h("h2", {}, "From a table to a model you can read"),
    h(
      "p",
      {},
      "Drop a file or pick an example, and press Train. polylogit finds the model, draws what each column does, ",
      "and says how far to trust it.",
    ),
  );

function keyDialog() {
  const close = () => document.getElementById("key-dialog").close(); // which hands the focus back
  const drawn = (dialog) => dialog.open || dialog.showModal();
  return h(
    "dialog",
    { id: "key-dialog", class: "card", "aria-labelledby": "key-title", onclose: stopAskingForKey, drawn },
    form(
      { class: "stack" },
      ({ elements }) => tryKey(elements.key.value.trim()),
      h("h2", { id: "key-title" }, "API key"),
      note("A service started with a key answers only those who have it. This tab keeps it until closed."),
      field("Key", h("input", { name: "key", type: "password", autocomplete: "off", pattern: "[ -~]*" })),
      state.key.problem && h("p", { class: "problem", role: "alert" }, state.key.problem),
      h(
        "div",
        { class: "actions" },
        button("Close", close),
        h("button", { class: "primary" }, "Use this key"),
      ),
    ),
  );
}
