// Draws the whole page from the state, again after every change.

import { patchKeepingFocus } from "./dom.js";
import { resumeJobs } from "./state/jobs.js";
import { openFromAddress } from "./state/model.js";
import { askAgain, forgetUnasked } from "./state/replies.js";
import { onChange, set, state } from "./state/state.js";
import { refreshListing } from "./state/stored.js";
import { chooseFile } from "./state/table.js";
import { page } from "./views/page.js";

onChange(() => {
  patchKeepingFocus(document.getElementById("page"), page());
  forgetUnasked();
});

document.ondragover = document.ondragleave = (event) => {
  event.preventDefault();
  const isDragging = event.type === "dragover";
  if (isDragging !== state.isDragging) set(state, { isDragging });
};
document.ondrop = (event) => {
  const [file] = event.dataTransfer.files;
  if (file && !event.defaultPrevented) chooseFile(file); // unless a card has taken it
  event.preventDefault();
  set(state, { isDragging: false });
};
addEventListener("online", askAgain);
addEventListener("hashchange", openFromAddress);
document.onvisibilitychange = () => document.hidden || refreshListing(); // others may have changed the store

resumeJobs();
openFromAddress();
