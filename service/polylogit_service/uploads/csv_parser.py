"""One piece of a CSV file as a table, by rules that are settled once for the whole file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from polylogit.table import Table
from polylogit_service.uploads import engine, records
from polylogit_service.uploads.column_rules import Rule, rules_for
from polylogit_service.uploads.heading import Heading
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.notation import respelled
from polylogit_service.uploads.records import Records
from polylogit_service.uploads.source import path_of

_READ_CSV = """read_csv($path, columns = $columns, delim = $separator, nullstr = $markers, quote = '"',
    escape = '"', new_line = '\\n', header = false, auto_detect = false, parallel = false,
    max_line_size = $size, buffer_size = $size)"""


@dataclass(frozen=True)
class CsvParser:
    separator: str
    header: Sequence[str] | None
    rules: Sequence[Rule]
    markers: Sequence[str]

    @classmethod
    def of(cls, heading: Heading, hints: Hints) -> "CsvParser":
        # DuckDB refuses markers that hold CSV's own characters. The core still finds those cells.
        markers = [marker for marker in hints.markers if set(marker).isdisjoint(heading.separator + '"\r\n')]
        return cls(heading.separator, heading.header, rules_for(heading, hints), sorted(markers))

    def tidy(self, raw: bytes, first_line: int) -> Records:
        return records.tidy(raw, first_line, self.separator, len(self.rules))

    def parse(self, rows: Records, first_row: int) -> Table:
        with TemporaryFile() as file, suppress(engine.Rejected):
            file.write(rows.text)
            arrays = self._read_plain(file, rows.text) or self._read_cell_by_cell(file, rows.text)
            if len(arrays[0]) == rows.count:
                positions = range(first_row, first_row + rows.count)
                return Table(list(map(engine.column_of, arrays)), self.header, positions, textual=True)
        raise records.fault(rows, self.separator, len(self.rules))

    def _read_plain(self, file: IO[bytes], text: bytes) -> list[Any] | None:
        """The quick way, for when every cell of the numeric columns is a plain number or a marker."""
        if _has_false_numbers(text) or any(rule.mark == "," for rule in self.rules):
            return None
        outputs = [self._text(i) if rule.is_text else f"c{i}" for i, rule in enumerate(self.rules)]
        with suppress(engine.Rejected):
            return self._select(file, text, outputs, number_type="DOUBLE")
        return None

    def _read_cell_by_cell(self, file: IO[bytes], text: bytes) -> list[Any]:
        """A column in which some cell is no number is read again, as text."""
        outputs = [self._text(i) if rule.is_text else self._number(i) for i, rule in enumerate(self.rules)]
        arrays = self._select(file, text, outputs)
        mixed = [i for i, rule in enumerate(self.rules) if not rule.is_text and np.ma.is_masked(arrays[i])]
        if mixed:
            for index, array in zip(
                mixed, self._select(file, text, list(map(self._text, mixed))), strict=True
            ):
                arrays[index] = array
        return arrays

    def _text(self, index: int) -> str:
        mark = self.rules[index].mark
        return f"c{index}" if mark is None else respelled(f"c{index}", mark)

    def _number(self, index: int) -> str:
        """SQL that gives NaN for a missing cell and NULL for one that is no number."""
        cell = f"c{index}"
        value = f"TRY_CAST({self._text(index)} AS DOUBLE)"
        if self.rules[index].mark != ",":
            value = f"coalesce(TRY_CAST({cell} AS DOUBLE), {value})"  # spares most cells the respelling
        return f"""CASE WHEN {cell} IS NULL OR list_contains($markers, trim({cell})) THEN 'NaN'::DOUBLE
            WHEN NOT (contains({cell}, '_') OR contains({cell}, '+-')) THEN {value} END"""

    def _select(
        self, file: IO[bytes], text: bytes, outputs: Sequence[str], number_type: str = "VARCHAR"
    ) -> list[Any]:
        parameters = {
            "path": path_of(file),
            "columns": {f"c{i}": "VARCHAR" if r.is_text else number_type for i, r in enumerate(self.rules)},
            "separator": self.separator,
            "markers": self.markers,
            "size": len(text) + 16,
        }
        return engine.select(outputs, _READ_CSV, parameters)


def _has_false_numbers(text: bytes) -> bool:
    """DuckDB would take 1_0 for 10 and +-1 for -1. Looking for a single byte first is much quicker."""
    return (b"+" in text and b"+-" in text) or (b"_" in text and re.search(rb"_\d", text) is not None)
