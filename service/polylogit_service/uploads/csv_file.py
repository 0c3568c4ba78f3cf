"""A whole CSV file as one table, with warnings for the lines that are not rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polylogit.arrays import Ints
from polylogit.data.table import Cells, Column, Numbers, Table
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit_service.uploads import engine, records
from polylogit_service.uploads.csv_parser import CsvParser
from polylogit_service.uploads.heading import Heading, read_heading
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.source import Source


def read_csv(source: Source, hints: Hints, max_unpacked_bytes: int) -> tuple[Table, list[Notice]]:
    heading = read_heading(source, hints)
    check_splits(heading, hints)
    parser = CsvParser.of(heading, hints)
    blank_lines: list[Ints] = []
    blank_after: list[Ints] = []

    def blocks() -> Iterator[Table]:
        n_rows = n_cells = 0
        for piece, raw in records.cut(source, heading.data_start, heading.data_line, heading.separator):
            rows = parser.tidy(raw, piece.first_line)
            n_cells += rows.count * heading.width + 2 * len(rows.blank_lines)
            engine.check_unpacked(n_cells * engine.CELL_BYTES, max_unpacked_bytes)
            blank_lines.append(rows.blank_lines)
            blank_after.append(rows.blank_after + n_rows)
            if rows.count:
                yield parser.parse(rows, n_rows)
            n_rows += rows.count

    table = engine.joined(blocks())
    lines, after = np.concatenate(blank_lines), np.concatenate(blank_after)
    warnings = [_titles_skipped(heading.title_lines)] if heading.title_lines else []
    if heading.width == 1:
        column = _with_missing(table.columns[0], after[after < len(table)])
        table = replace(table, columns=[column], positions=range(len(column)))
    elif not hints.training and len(between := lines[(after > 0) & (after < len(table))]):
        warnings.append(_blanks_skipped(between))
    return table, warnings


def check_splits(heading: Heading, hints: Hints) -> None:
    """Training takes a target and a feature at least."""
    if hints.training and heading.width == 1 and heading.sample:
        raise InvalidInput(
            "one_column",
            f"The file has one column, with cells such as {quote(heading.sample[0][0])}; "
            "separate its columns with commas, semicolons, tabs or bars.",
        )


def _with_missing(column: Column, before: Ints) -> Column:
    if isinstance(column, Numbers):
        return Numbers(np.insert(column.values, before, np.nan))
    return Cells(np.insert(column.codes, before, -1), column.values)


def _titles_skipped(lines: Sequence[int]) -> Notice:
    return Notice("title_lines", f"Text above the table was left out (line {listing(lines)}).")


def _blanks_skipped(lines: Ints) -> Notice:
    shown = listing(lines[:10].tolist(), 10) + (f" and {len(lines) - 10:,} more" if len(lines) > 10 else "")
    return Notice(
        "blank_lines", f"Blank lines between data rows are not rows and have no entry (line {shown})."
    )
