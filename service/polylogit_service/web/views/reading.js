// How to read a file, where the service cannot tell or has guessed otherwise.

import { h } from "../dom.js";
import { isWorkbook } from "../state/source.js";
import { asChoices, field, select } from "./parts.js";

const FIRST_LINES = [
  [undefined, "Automatic"],
  [true, "Column names"],
  [false, "A row of data"],
];
const CHARSETS = ["utf-16", "windows-1252", "windows-1250", "windows-1251", "shift_jis", "gb18030", "euc-kr"];

/** Given the `error` that reading ended in, only the controls that bear on it or are in use. */
export function readingControls(source, onChange, error) {
  const edit = (name) => (value) => onChange({ ...source, [name]: value });
  const bears = (name, code) => source[name] !== undefined || error?.code === code;
  const onchange = ({ target }) => edit("sheet")(target.value.trim() || undefined);
  return [
    (!error || bears("header", "ambiguous_header")) &&
      field("First line", select(FIRST_LINES, source.header, edit("header"))),
    bears("charset", "invalid_encoding") &&
      field(
        "Encoding",
        select([[undefined, "utf-8"], ...asChoices(CHARSETS)], source.charset, edit("charset")),
      ),
    isWorkbook(source.file) &&
      field(
        "Sheet",
        h("input", { value: source.sheet ?? "", placeholder: "The first with a table", onchange }),
      ),
  ];
}
