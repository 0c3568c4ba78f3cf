// A file that the user chose, and how to read it.

import { quoted } from "../format.js";
import { Refusal } from "../service/api.js";

/** Browsers refuse to read a file once it has changed on disk, so the page works on a copy. */
export async function sourceOf(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Refusal("unreadable", `${quoted(file.name)} cannot be read; choose a file, not a folder.`);
  });
  return { file: new File([bytes], file.name, { type: file.type }) };
}

export const hasChanged = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => false,
      () => true,
    );

export const isWorkbook = (file) => /\.(xls[xmb]?|ods)$/i.test(file.name);

/** Null on a page that is served over plain HTTP, where browsers offer no digests. */
export async function sha256Of(file) {
  const digest = await crypto.subtle?.digest("SHA-256", await file.arrayBuffer());
  return digest
    ? [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("")
    : null;
}
