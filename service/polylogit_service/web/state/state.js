// All that the page knows. Views read it; only `set` changes it, and the page is then drawn again.

import { whenDrawn } from "../dom.js";

export const state = {
  choosing: null, // the file chosen last, since a smaller one may be copied sooner
  table: null, // the chosen file and how its columns are to be used: table.js
  showsColumns: false,
  isDragging: false,
  jobs: [], // the trainings under way: jobs.js
  origins: new Map(), // by model ID, the `source` and `options` that trained it, where the page has the rows
  opening: null, // the ID of the model asked for last, until it has come
  model: null, // the open model, and all that the user has changed about it: model.js
  listing: { limit: 8, revision: 0, alias: "" }, // stored.js
  key: { isAsking: null, problem: null }, // key.js
  replies: new Map(), // replies.js
  problems: {}, // by its place on the page, why the last action there failed
  copied: null, // the command that is on the clipboard
};

let draw = null;
let isDue = false;

export function onChange(listener) {
  draw = listener;
  set(state, {});
}

/** Changes the state or a part of it. */
export function set(part, changes) {
  Object.assign(part, changes);
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** Runs an action, and keeps what goes wrong in it to be shown at `place`. */
export async function attempt(place, action) {
  set(state.problems, { [place]: null });
  try {
    await action();
  } catch (error) {
    set(state.problems, { [place]: error });
    whenDrawn(`${place}-problem`, (shown) => shown.scrollIntoView({ block: "nearest" }));
  }
}
