"""A short table that is still the lists it arrived as. Making columns would cost more than scoring it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from polylogit.table.columns import Column, Table

ToColumns: TypeAlias = Callable[[Iterable[Sequence[Any]]], list[Column]]


class NotPlain(Exception):
    """A cell needs its column: to be refused, warned of, or settled by the other rows."""


class RowLists(Sequence[Column]):
    """Rows of equal width, whose cells are numbers, text, booleans or None.

    `to_columns` is given the cells by column, when a column is first asked for.
    """

    __slots__ = ("_columns", "_to_columns", "rows")

    def __init__(self, rows: Sequence[Sequence[Any]], to_columns: ToColumns) -> None:
        self.rows = rows
        self._to_columns = to_columns
        self._columns: list[Column] | None = None

    def __len__(self) -> int:
        return len(self.rows[0])

    def __getitem__(self, place: Any) -> Any:
        if self._columns is None:
            self._columns = self._to_columns(zip(*self.rows, strict=True))
        return self._columns[place]


def pooled(parts: Iterable[RowLists], header: Sequence[str] | None) -> Table:
    """Unrelated callers' rows as one table. Asking it for a column raises NotPlain.

    So a model either reads each of its cells alone or reads none, and no caller's cell can affect another's.
    """
    rows = [row for part in parts for row in part.rows]
    return Table(RowLists(rows, _refuse), header, range(len(rows)))


def _refuse(_: object) -> list[Column]:
    raise NotPlain
