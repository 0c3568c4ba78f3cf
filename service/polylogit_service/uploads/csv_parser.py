"""One piece of a CSV file as a table, by rules that are settled once for the whole file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from polylogit.table.columns import Table
from polylogit_service.uploads import engine, records
from polylogit_service.uploads.column_rules import Rule, rules_for
from polylogit_service.uploads.heading import Heading
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.notation import Mark, respelled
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
            scan = _Scan(self, file, len(rows.text))
            arrays = self._read_plain(scan, rows.text) or self._read_cell_by_cell(scan)
            if len(arrays[0]) == rows.count:
                positions = range(first_row, first_row + rows.count)
                return Table(list(map(engine.column_of, arrays)), self.header, positions, textual=True)
        raise records.fault(rows, self.separator, len(self.rules))

    def _read_plain(self, scan: "_Scan", text: bytes) -> list[Any] | None:
        """The quick way, for when every cell of the numeric columns is a plain number or a marker."""
        if not (_has_false_numbers(text) or any(rule.mark == "," for rule in self.rules)):
            with suppress(engine.Rejected):
                return scan.typed(["VARCHAR" if rule.is_text else "DOUBLE" for rule in self.rules])
        return None

    def _read_cell_by_cell(self, scan: "_Scan") -> list[Any]:
        """A column in which some cell is no number is read again, as text."""
        rules = dict(enumerate(self.rules))
        numbers = scan.each({index: _number(rule.mark) for index, rule in rules.items() if not rule.is_text})
        numbers = {index: array for index, array in numbers.items() if not np.ma.is_masked(array)}
        texts = scan.each({index: _text(rule.mark) for index, rule in rules.items() if index not in numbers})
        return [numbers[index] if index in numbers else texts[index] for index in rules]


@dataclass(frozen=True)
class _Scan:
    """Queries on one piece."""

    parser: CsvParser
    file: IO[bytes]
    size: int

    def typed(self, types: Sequence[str]) -> list[Any]:
        return self._run(f"FROM {_READ_CSV}", types)

    def each(self, expressions: dict[int, str]) -> dict[int, Any]:
        """For each column, the value of its expression of `cell`.

        Columns that share one are unnested together, as thousands of expressions take minutes to plan.
        """
        arrays: dict[int, Any] = {}
        for expression in set(expressions.values()):
            indexes = [index for index in expressions if expressions[index] == expression]
            cells = f"SELECT unnest([{', '.join(f'c{index}' for index in indexes)}]) AS cell FROM {_READ_CSV}"
            (values,) = self._run(f"SELECT {expression} FROM ({cells})", ["VARCHAR"] * len(self.parser.rules))
            arrays |= {index: values[at :: len(indexes)].copy() for at, index in enumerate(indexes)}
        return arrays

    def _run(self, query: str, types: Sequence[str]) -> list[Any]:
        parameters = {
            "path": path_of(self.file),
            "columns": {f"c{index}": name for index, name in enumerate(types)},
            "separator": self.parser.separator,
            "markers": self.parser.markers,
            "size": self.size + 16,
        }
        return engine.fetch(query, parameters)


def _text(mark: Mark | None) -> str:
    return respelled("cell", mark) if mark == "," else "cell"


def _number(mark: Mark | None) -> str:
    """SQL that gives NaN for a missing cell and NULL for one that is no number. Cheap tries come first."""
    plain = "CASE WHEN NOT contains(cell, '.') THEN replace(cell, ',', '.') END" if mark == "," else "cell"
    return f"""CASE WHEN cell IS NULL OR NOT (contains(cell, '_') OR contains(cell, '+-')) THEN coalesce(
        TRY_CAST({plain} AS DOUBLE),
        CASE WHEN cell IS NULL OR list_contains($markers, trim(cell)) THEN 'NaN'::DOUBLE END,
        TRY_CAST({"cell" if mark is None else respelled("cell", mark)} AS DOUBLE)
    ) END"""


def _has_false_numbers(text: bytes) -> bool:
    """DuckDB would take 1_0 for 10 and +-1 for -1. Looking for a single byte first is much quicker."""
    return (b"+" in text and b"+-" in text) or (b"_" in text and re.search(rb"_\d", text) is not None)
