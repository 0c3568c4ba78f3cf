// The page's requests as commands for a POSIX shell.

import { hasKey } from "./api.js";

const isPlain = (text) => /^[\w.,:/=+-]+$/.test(text);
const quoted = (text) => (isPlain(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

export function trainCommand(file, options) {
  // -F reads a file for a value that begins with @ or <, and cuts at a semicolon; --form-string does neither.
  const field = (text) => (isPlain(text) ? `-F ${text}` : `--form-string ${quoted(text)}`);
  const path = /^\w[\w.-]*$/.test(file.name)
    ? `file=@${file.name}`
    : quoted(`file=@"${file.name.replace(/["\\]/g, "\\$&")}"`);
  return command("train", [`-F ${path}`, ...Object.entries(options).map((pair) => field(pair.join("=")))]);
}

export const predictCommand = (request) => command("predict_proba", ["-d", quoted(JSON.stringify(request))]);

function command(route, words) {
  const key = hasKey() ? ' -H "Authorization: Bearer $POLYLOGIT_API_KEY"' : "";
  return `curl ${quoted(new URL(route, location).href)}${key} \\\n  ${words.join(" ")}`;
}
