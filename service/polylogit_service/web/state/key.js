// The API key. The page asks for it by itself once; after that, only when the user wants.

import { get, setKey } from "../service/api.js";
import { openFromAddress } from "./model.js";
import { askAgain } from "./replies.js";
import { set, state } from "./state.js";

export const lacksKey = (error) => ["unauthorized", "forbidden"].includes(error?.code);

export const isAskingForKey = () =>
  state.key.isAsking ?? [...state.replies.values()].some((slot) => lacksKey(slot.outcome?.error));

export const askForKey = () => set(state.key, { isAsking: true, problem: null });

export const stopAskingForKey = () => set(state.key, { isAsking: false });

/** Keeps the key only if the service takes it. */
export async function tryKey(key) {
  set(state.key, { isAsking: true, problem: null });
  try {
    await get("aliases", { key });
  } catch (error) {
    return set(state.key, { problem: error.code === "unauthorized" ? "This key is wrong." : error.message });
  }
  setKey(key);
  stopAskingForKey();
  set(state, { problems: {} });
  askAgain();
  openFromAddress();
}
