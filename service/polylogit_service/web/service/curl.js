// The page's requests as commands for a POSIX shell.

import { currentKey, formFields } from "./api.js";

const isPlain = (text) => /^[\w.,:/=+-]+$/.test(text);
const word = (text) => (isPlain(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

export function uploadCommand(route, { file, charset, ...reading }, options) {
  // -F reads a file for a value that begins with @ or <, and cuts at a semicolon; --form-string does neither.
  const field = (text) => (isPlain(text) ? `-F ${text}` : `--form-string ${word(text)}`);
  const type = charset ? `;type=text/csv;charset=${charset}` : "";
  const path =
    /^\w[\w.-]*$/.test(file.name) && !type
      ? `file=@${file.name}`
      : word(`file=@"${file.name.replace(/["\\]/g, "\\$&")}"${type}`);
  const fields = formFields({ ...reading, ...options }).map((pair) => field(pair.join("=")));
  return command(route, [`-F ${path}`, ...fields]);
}

export const jsonCommand = (route, request) => command(route, ["-d", word(JSON.stringify(request))]);

function command(route, words) {
  const key = currentKey() ? ' -H "Authorization: Bearer $POLYLOGIT_API_KEY"' : "";
  return `curl ${word(new URL(route, location).href)}${key} \\\n  ${words.join(" ")}`;
}
