// The chosen file, and how the user wants its columns used.

import { whenDrawn } from "../dom.js";
import { upload } from "../service/api.js";
import { matchRows } from "./model.js";
import { ask } from "./replies.js";
import { sha256Of, sourceOf } from "./source.js";
import { attempt, set, state } from "./state.js";

export const DEFAULT_MARKERS = "NA, N/A, ?";
const TARGET_NAMES =
  /^(y|target|label|class|outcome|result|species|diagnosis|default)$|^churn|^surviv|^fraud/i;
const MOST_CLASSES = 30;

/** `original` is the file on disk. Choosing it again, once it is edited, keeps the settings. */
export const chooseFile = (original, target = null) =>
  attempt("data", async () => {
    set(state, { choosing: original });
    const source = await sourceOf(original);
    const sha256 = await sha256Of(source.file);
    if (state.choosing !== original) return;
    const fresh = { target, uses: new Map(), monotone: new Map(), markers: DEFAULT_MARKERS };
    const kept = state.table?.original.name === original.name ? state.table : fresh;
    set(state, {
      table: { ...kept, original, sha256, source: { ...kept.source, ...source } },
      showsColumns: !target,
    });
    matchRows();
    whenDrawn("train", (button) => button.focus({ preventScroll: true }));
  });

export const forgetFile = () => set(state, { table: null });

export function editTable(changes) {
  set(state.problems, { data: null });
  set(state.table, changes);
}

export const chooseTarget = (target) => editTable({ target, positive: null, monotone: new Map() });

export const editColumn = (setting, name, value) =>
  editTable({ [setting]: new Map(state.table[setting]).set(name, value) });

export function showColumns(showsColumns) {
  set(state, { showsColumns });
  whenDrawn("columns-title", (title) => title.focus());
}

/** The file's columns (`found`), the `options` that would train on it, and the `uses` that those lead to. */
export function tablePlan() {
  const { table } = state;
  const found = ask("columns", table.source, (settings) => upload("columns", table.source, {}, settings));
  if (!found.value) return { found };
  const options = trainingOptions(table, found.value.columns);
  const uses = ask("uses", [table.source, options], (settings) =>
    upload("columns", table.source, options, settings),
  );
  return { found, options, uses };
}

function trainingOptions({ target, uses, monotone, markers, group, time, positive }, columns) {
  const all = columns.map((column) => column.name);
  if (!all.includes(target)) target = likelyTarget(columns);
  const names = all.filter((name) => name !== target);
  const unlessEmpty = (list) => (list.length ? list : null);
  const usedAs = (use) => unlessEmpty(names.filter((name) => uses.get(name) === use && name !== group));
  const steered = unlessEmpty(
    names.filter((name) => monotone.get(name) && !uses.get(name) && name !== group),
  );
  const options = {
    target,
    exclude: usedAs("exclude"),
    categorical: usedAs("categorical"),
    na_values: markers === DEFAULT_MARKERS ? null : markers.split(",").map(unquoted),
    group: group === "none" || names.includes(group) ? group : null,
    time: names.includes(time) ? time : null,
    positive_class: positive ?? null,
    monotone: steered && Object.fromEntries(steered.map((name) => [name, monotone.get(name)])),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== null));
}

/** Messages spell markers in quotes, and people copy them so. */
const unquoted = (marker) => marker.trim().replace(/^'(.*)'$/, "$1");

/** A first guess, so that most files need only a press of Train. */
function likelyTarget(columns) {
  const possible = columns.filter(({ distinct }) => distinct > 1 && distinct <= MOST_CLASSES);
  const guess =
    possible.findLast(({ name }) => TARGET_NAMES.test(name)) ??
    possible.find((column) => column === columns.at(-1)) ??
    possible.find((column) => column === columns[0]) ??
    possible.findLast(({ distinct }) => distinct === 2);
  return (guess ?? columns.at(-1)).name;
}
