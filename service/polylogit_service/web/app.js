// Ties the page's parts together.

import { call, setKey } from "./api.js";
import { setUpData, trainWithProgress } from "./data.js";
import { $, download, reporting } from "./dom.js";
import { predictRow } from "./row.js";
import { Session } from "./session.js";
import { storedModels } from "./stored.js";

const origins = new Map(); // by model ID: the source and options of each model trained on this page
let session = null;
let wanted = null; // the model asked for last, since replies may come in any order

const stored = storedModels({
  onOpen: open,
  onDelete: (id) => id === session?.model.model_id && replaceSession(null),
});

async function train(source, options = {}) {
  const id = await trainWithProgress(source, options);
  if (!id) return;
  origins.set(id, [source, options]);
  await Promise.all([stored.load(), open(id)]);
}

async function open(id) {
  wanted = id;
  const [model, coefficients] = await Promise.all([
    call("GET", `models/${id}`),
    call("GET", `models/${id}/coefficients`),
  ]);
  const next = new Session(model, coefficients, ...(origins.get(id) ?? []));
  const boundary = await next.fetchBoundary();
  if (id !== wanted) return;
  replaceSession(next);
  next.open(boundary);
  $("boundary-title").scrollIntoView({ block: "nearest" }); // on a phone, the list of models is far below
}

function replaceSession(next) {
  if (session) session.isClosed = true;
  session = next;
  stored.mark(next?.model.model_id);
  $("results").hidden = !next;
  $("welcome").hidden = Boolean(next);
}

function askForKey() {
  if (!$("key-dialog").open) $("key-dialog").showModal();
}

setUpData(train);
$("keep").onclick = reporting(() => train(session.source, { ...session.tuning, ...session.decision }));
$("revert").onclick = reporting(() => open(session.model.model_id));
$("row-form").onsubmit = reporting(() => predictRow(session.model, session.decision));
$("row-form").oninput = () => session.showCommands();
$("save-rows").onclick = () => download(session.source.file, session.source.file.name);
for (const button of $("downloads").children) {
  const format = button.value;
  button.onclick = reporting(async () =>
    download(await session.fetchBoundary({ format }), `boundary.${format}`),
  );
}
$("problem-close").onclick = () => ($("problem").hidden = true);

$("key-open").onclick = askForKey;
addEventListener("keyneeded", askForKey);
$("key-form").onsubmit = reporting(async () => {
  setKey($("key").value.trim());
  $("key-dialog").close();
  await stored.load();
});

reporting(stored.load)();
