"""CSV and Parquet files as core tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from polylogit.errors import Notice
from polylogit.model import Model
from polylogit.table.cells import DEFAULT_NA_VALUES
from polylogit.table.columns import Table
from polylogit_service.uploads.csv_file import read_csv
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.parquet_file import is_parquet, read_parquet
from polylogit_service.uploads.source import LocalFile, in_utf8

__all__ = ["Upload", "read_file"]


@dataclass(frozen=True)
class Upload:
    table: Table
    warnings: list[Notice]


def read_file(
    path: Path,
    *,
    kind: Literal["csv", "parquet"] | None = None,
    charset: str | None = None,
    header: bool | None = None,
    na_values: Sequence[str] = DEFAULT_NA_VALUES,
    text_columns: Iterable[str] = (),
    model: Model | None = None,
    verbatim: bool = False,
    max_unpacked_bytes: int = 2**31,
) -> Upload:
    """The file's rows. With no `kind`, its first bytes decide.

    `text_columns` are the columns that the request names as its target, as categorical or as excluded. With
    a `model`, its schema and missing-value markers apply. `verbatim` leaves a CSV file's cells as they are
    written.
    """
    hints = Hints.of(header, na_values, text_columns, model)
    if verbatim:
        hints = replace(hints, markers=frozenset([""]), verbatim=True)
    source = LocalFile(path)
    if kind == "parquet" or (kind is None and is_parquet(source)):
        return Upload(read_parquet(source, hints, max_unpacked_bytes), [])
    with in_utf8(source, charset) as text:
        return Upload(*read_csv(text, hints, max_unpacked_bytes))
