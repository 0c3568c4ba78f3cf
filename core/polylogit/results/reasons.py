"""The columns that push each row hardest toward its predicted class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.features.number import NumberFeature
from polylogit.fitted import FittedModel
from polylogit.table.cells import Cell
from polylogit.table.columns import Table
from polylogit.table.values import Values


@dataclass(frozen=True)
class Reason:
    """`value` is the row's own, and `contribution` the column's part of the score, as in an explanation."""

    feature: str
    value: Cell | None
    contribution: float


@dataclass(frozen=True, eq=False)
class Reasoning:
    """Rows as sent and as read, with their `contributions` and the indexes of their `predicted` classes."""

    model: FittedModel
    table: Table
    values: Values
    contributions: Floats
    predicted: Ints

    def reasons(self, top: int, rows: range) -> list[list[Reason]]:
        """At most `top` for each row. A column that pushes the other way is no reason."""
        part, model = slice(rows.start, rows.stop), self.model
        predicted, contributions = self.predicted[part], self.contributions[part]
        if len(model.classes) == 2:
            amounts = contributions[:, 0]
            pushes: Floats = amounts * model.class_signs[predicted]
        else:
            amounts = pushes = contributions[np.arange(len(rows)), predicted]
        ranked = (-pushes).argsort(axis=1, kind="stable")[:, :top]
        places, ranks = (pushes[np.arange(len(rows))[:, None], ranked] > 0).nonzero()
        features = ranked[places, ranks]
        cells = {index: self._cells(index, part) for index in set(features.tolist())}
        found: list[list[Reason]] = [[] for _ in rows]
        names = [feature.name for feature in model.features]
        for row, index, amount in zip(
            places.tolist(), features.tolist(), amounts[places, features].tolist(), strict=True
        ):
            found[row].append(Reason(names[index], cells[index][row], amount))
        return found

    def _cells(self, index: int, rows: slice) -> list[Cell | None]:
        """Numbers as they were read, and anything else as it was sent."""
        model = self.model
        if isinstance(model.features[index], NumberFeature):
            numbers = self.values.numbers[model.basis.rows.places[index], rows].tolist()
            return [number if number == number else None for number in numbers]
        column = self.table.columns[self._columns[index]].take(np.arange(rows.start, rows.stop))
        cells = column.without(model.layout.na_values).as_cells()
        return [cells.values[code] if code >= 0 else None for code in cells.codes.tolist()]

    @cached_property
    def _columns(self) -> list[int]:
        return list(self.model.reader.match(self.table))
