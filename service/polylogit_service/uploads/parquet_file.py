"""Parquet files as tables, in blocks of rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, Literal, TypeAlias

import numpy as np

from polylogit.errors import InvalidInput, quote
from polylogit.options import without_effect
from polylogit.table.cells import fold
from polylogit.table.columns import Column, Numbers, Table
from polylogit_service.uploads import engine
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.source import Source, path_of

BLOCK_CELLS = 2**21

_Kind: TypeAlias = Literal["float", "integer", "boolean", "text", "unread"]
_READ_PARQUET = "read_parquet($path, hive_partitioning = false)"
_OUTPUTS: dict[_Kind, str] = {
    "float": "{}::DOUBLE",
    "integer": "{}",
    "boolean": "{}",
    "text": "{}::VARCHAR",
    "unread": "NULL::DOUBLE",
}
_ROW_GROUPS = """
    SELECT any_value(row_group_num_rows), sum(total_uncompressed_size),
        min(start), max(start + total_compressed_size)
    FROM (
        SELECT *, least(nullif(dictionary_page_offset, 0), nullif(data_page_offset, 0)) AS start
        FROM parquet_metadata($path)
    )
    GROUP BY row_group_id ORDER BY row_group_id"""


@dataclass(frozen=True)
class RowGroup:
    rows: range
    span: tuple[int, int]  # in bytes
    unpacked_bytes: int


@dataclass(frozen=True)
class ParquetParser:
    header: Sequence[str]
    kinds: Sequence[_Kind]
    footer: tuple[int, int]

    def blocks(self, source: Source, groups: Sequence[RowGroup], first_row: int = 0) -> Iterator[Table]:
        """The rows of consecutive groups. `first_row` is the position of the file's first row."""
        rows = range(groups[0].rows.start, groups[-1].rows.stop)
        n_blocks = -(-len(rows) * len(self.kinds) // BLOCK_CELLS)
        step = -(-len(rows) // n_blocks)
        outputs = [_OUTPUTS[kind].format(f"c{index}") for index, kind in enumerate(self.kinds)]
        span = min(group.span[0] for group in groups), max(group.span[1] for group in groups)
        with source.on_disk(span, self.footer) as file, _damage_reported():
            for start in rows[::step]:
                stop = min(start + step, rows.stop)
                arrays = self._select(file, outputs, f"file_row_number BETWEEN {start} AND {stop - 1}")
                if len(arrays[0]) != stop - start:
                    raise engine.Rejected
                yield Table(
                    list(map(_column, arrays)), self.header, range(first_row + start, first_row + stop)
                )

    def text_bytes(self, source: Source) -> int:
        """Counted inside DuckDB, where a value that the file stores once is not yet copied for every row."""
        sums = [f"sum(strlen(c{i}::VARCHAR))::DOUBLE" for i, kind in enumerate(self.kinds) if kind == "text"]
        if not sums:
            return 0
        with source.on_disk((0, source.size)) as file, _damage_reported():
            totals = self._select(file, sums, "true")
        return int(sum(np.ma.filled(total, 0)[0] for total in totals))

    def _select(self, file: IO[bytes], outputs: Sequence[str], where: str) -> list[Any]:
        """The file's columns are renamed c0, c1, and so on, which keeps their names out of the SQL."""
        selected = ", ".join(f"{output} AS out{index}" for index, output in enumerate(outputs))
        names = ", ".join(f"c{index}" for index in range(len(self.kinds)))
        query = f"SELECT {selected} FROM {_READ_PARQUET} AS file({names}) WHERE {where}"
        return engine.fetch(query, {"path": path_of(file)})


def is_parquet(source: Source) -> bool:
    return source.read(0, min(4, source.size)) == b"PAR1"


def read_parquet(source: Source, hints: Hints, max_unpacked_bytes: int) -> Table:
    parser, groups = read_footer(source, hints)
    if not groups:
        raise engine.no_rows()
    cell_bytes = groups[-1].rows.stop * len(parser.kinds) * engine.CELL_BYTES
    engine.check_unpacked(max(cell_bytes, sum(group.unpacked_bytes for group in groups)), max_unpacked_bytes)
    engine.check_unpacked(cell_bytes + parser.text_bytes(source), max_unpacked_bytes)
    return engine.joined(parser.blocks(source, groups))


def read_footer(source: Source, hints: Hints) -> tuple[ParquetParser, list[RowGroup]]:
    """The file's columns, and those of its row groups that hold rows."""
    if hints.header is not None:
        raise without_effect("header", "on a Parquet file")
    size = source.size
    length = int.from_bytes(source.read(size - 8, size - 4), "little") if size > 8 else 0
    footer = max(0, size - 8 - length), size
    with source.on_disk(footer) as file, _damage_reported():
        names = _top_level(_query(file, "SELECT name, num_children FROM parquet_schema($path)"))
        engine.check_width(len(names))
        types = [row[1] for row in _query(file, f"DESCRIBE FROM {_READ_PARQUET}")]
        groups, start = [], 0
        for n_rows, unpacked_bytes, *span in _query(file, _ROW_GROUPS):
            if n_rows > 0 and None not in span:
                groups.append(RowGroup(range(start, start + n_rows), tuple(span), unpacked_bytes))
                start += n_rows
        if start != _query(file, "SELECT num_rows FROM parquet_file_metadata($path)")[0][0]:
            raise engine.Rejected
    # pandas stores a row index under this name. Left unnamed, it is recognised as one.
    header = ["" if name == "__index_level_0__" else name for name in names]
    kinds = [_kind(name, type_name, hints) for name, type_name in zip(names, types, strict=True)]
    return ParquetParser(header, kinds, footer), groups


def _query(file: IO[bytes], sql: str) -> list[Any]:
    with engine.cursor() as cursor:
        return list(cursor.execute(sql, {"path": path_of(file)}).fetchall())


def _top_level(schema: Sequence[tuple[str, int | None]]) -> list[str]:
    """The columns' names as the file spells them, where DuckDB would rename those that repeat."""
    names, nested = [], 0
    for name, n_children in schema[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += n_children or 0
    return names


def _kind(name: str, type_name: str, hints: Hints) -> _Kind:
    if type_name.endswith("]") or type_name.startswith(("STRUCT", "MAP", "BLOB", "VARIANT", "GEOMETRY")):
        if fold(name) in hints.features or (hints.training and fold(name) not in hints.text_columns):
            raise InvalidInput(
                "invalid_cell",
                f"Column {quote(name)} holds lists, records or bytes; exclude it, or store numbers or text.",
            )
        return "unread"
    if type_name.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return "float"
    if type_name.endswith(("INT", "INTEGER")):
        return "integer"
    return "boolean" if type_name == "BOOLEAN" else "text"


def _column(array: Any) -> Column:
    is_exact = array.dtype.kind in "iu" and np.abs(np.ma.filled(array, 0).astype(float)).max() < 2**53
    return Numbers(np.ma.filled(array.astype(float), np.nan)) if is_exact else engine.column_of(array)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except engine.Rejected:
        raise InvalidInput(
            "invalid_parquet",
            "The file is not Parquet, or is cut short, damaged or encrypted; write it again.",
        ) from None
