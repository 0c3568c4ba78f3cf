// What the service says about the state. A view asks while it is drawn, and gets a reply only to the very
// question that it asked, so no reply can be shown beside other inputs than its own.

import { set, state } from "./state.js";

const PATIENCE_MILLISECONDS = 1000;
const fileNumbers = new WeakMap();
let nFiles = 0;

/**
 * Gives `{ value, error, isPending, latest }`, where `latest` may answer an earlier question.
 * `send(settings)` makes the request. A topic has one request in flight, so a drag does not flood the service.
 */
export function ask(topic, question, send) {
  if (!state.replies.has(topic)) state.replies.set(topic, {});
  const slot = state.replies.get(topic);
  const key = keyOf(question);
  slot.isAsked = true;
  if (slot.key === key) return { ...slot.outcome, isPending: false, latest: slot.latest };
  if (!slot.flight) start(slot, key, send);
  const { flight } = slot;
  if (flight.key !== key) flight.timer ??= setTimeout(() => flight.controller.abort(), PATIENCE_MILLISECONDS);
  return { isPending: true, latest: slot.latest };
}

/** Drops the topics that the page no longer shows. */
export function forgetUnasked() {
  for (const [topic, slot] of state.replies) {
    if (!slot.isAsked) {
      slot.flight?.controller.abort();
      state.replies.delete(topic);
    }
    slot.isAsked = false;
  }
}

/** Repeats the requests that failed or are still out, as after a new key or a lost connection. */
export function askAgain() {
  for (const slot of state.replies.values()) {
    slot.flight?.controller.abort();
    if (slot.outcome?.error) set(slot, { key: null, outcome: null });
  }
}

export const keyOf = (question) =>
  JSON.stringify(question, (_, value) => {
    if (!(value instanceof Blob)) return value;
    if (!fileNumbers.has(value)) fileNumbers.set(value, (nFiles += 1));
    return fileNumbers.get(value);
  });

async function start(slot, key, send) {
  const controller = new AbortController();
  slot.flight = { key, controller };
  const outcome = await send({ signal: controller.signal }).then(
    (value) => ({ value }),
    (error) => ({ error }),
  );
  clearTimeout(slot.flight.timer);
  set(slot, { flight: null, ...(!controller.signal.aborted && { key, outcome, latest: outcome.value }) });
}
