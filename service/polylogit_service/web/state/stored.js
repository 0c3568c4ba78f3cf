// The stored models and their aliases.

import { moment, quoted } from "../format.js";
import { call, get } from "../service/api.js";
import { closeModel } from "./model.js";
import { ask } from "./replies.js";
import { attempt, set, state } from "./state.js";

const MOST_LISTED = 1000;

export const refreshListing = () => set(state.listing, { revision: state.listing.revision + 1 });

export const listMore = () => set(state.listing, { limit: Math.min(3 * state.listing.limit, MOST_LISTED) });

/** `{ models, hasMore }`. A model with an alias is in use, so it is listed however old it is. */
export function storedModels() {
  const { limit, revision } = state.listing;
  return ask("models", [limit, revision], async (settings) => {
    const [page, { aliases }] = await Promise.all([
      get(`models?limit=${limit}`, settings),
      get("aliases", settings),
    ]);
    const listed = new Set(page.models.map((model) => model.model_id));
    const older = [...new Set(aliases.map((alias) => alias.model_id)).difference(listed)].sort();
    const models = [...page.models, ...(await Promise.all(older.map(fetchSummary)))];
    const hasMore = Boolean(page.next_cursor) && limit < MOST_LISTED;
    return { models: models.map((model) => withAliases(model, aliases)), hasMore };
  });
}

/** IDs all begin alike, so people are told a model's target, date and aliases. */
export function describe({ model_id, target, created_at, aliases = [] }) {
  if (!created_at) return `the unreadable model …${model_id.slice(-6)}`;
  const known = aliases.length ? ` (${aliases.join(", ")})` : "";
  return `the model of ${quoted(target ?? "y")} from ${moment(created_at)}${known}`;
}

export const deleteModel = (model) =>
  change(async () => {
    if (!confirm(`Delete ${describe(model)}?`)) return;
    await call("DELETE", `models/${model.model_id}`);
    if (state.model?.id === model.model_id) closeModel();
  });

export const deleteAlias = (name, model) =>
  change(async () => {
    if (confirm(`Delete the alias ${quoted(name)} of ${describe(model)}? Clients may be using it.`)) {
      await call("DELETE", aliasPath(name));
    }
  });

/** Asks the service who has the alias now: it may have been set since the list was drawn. */
export const setAlias = (name, report) =>
  change(async () => {
    const { aliases } = await get("aliases");
    const holder = aliases.find((alias) => alias.name === name)?.model_id;
    if (holder && holder !== report.model_id) {
      const [from, to] = [await fetchSummary(holder), report].map((model) =>
        describe(withAliases(model, aliases)),
      );
      if (!confirm(`${quoted(name)} names ${from}, which clients may be using. Move it to ${to}?`)) return;
    }
    await call("PUT", aliasPath(name), { model_id: report.model_id });
    set(state.listing, { alias: "" });
  });

const change = (action) => attempt("stored", action).then(refreshListing);

const aliasPath = (name) => `aliases/${encodeURIComponent(name)}`;

const withAliases = (model, aliases) => ({
  ...model,
  aliases: aliases.filter((alias) => alias.model_id === model.model_id).map((alias) => alias.name),
});

/** What a page of /models would say of the model. */
const fetchSummary = (model_id) =>
  get(`models/${model_id}`).then(
    (report) => ({ ...report.metrics?.validation, ...report.options, ...report }),
    () => ({ model_id }),
  );
