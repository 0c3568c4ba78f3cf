"""The rows that have a class and a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import Notice
from polylogit.limits import Limits
from polylogit.options import Options
from polylogit.preparation.draws import draw_streamed
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Cells, Column, Matrix, Numbers, Table
from polylogit.table.labelled import Examples, read_weights, split_labels
from polylogit.table.labels import (
    UNLABELLED,
    classes_of,
    count_labels,
    label_cells,
    label_indexes,
    rows_by_class,
    unlabelled_notice,
)

SURVEY_ROWS = 100_000  # of a streamed table, to tell what its columns are


@dataclass(frozen=True, eq=False)
class Labelling:
    """The rows that have a class and a weight. `survey` is a sample if they are many and streamed."""

    classes: tuple[Cell, ...]
    blocks: Dataset[Examples]
    survey: Examples
    is_whole: bool  # whether the survey is all of them
    n_unlabelled: int
    warnings: list[Notice]


def label_rows(
    data: Dataset[Table], y: Column | None, target: str | None, options: Options, limits: Limits
) -> Labelling:
    labelled = data.map(partial(_labelled, y=y, target=target, options=options))
    counts, n_rows, n_textual = labelled.sum(partial(_tally, max_classes=limits.max_classes))
    textual = y is None and n_textual > 0
    classes, warnings = classes_of(counts, textual, options.na_values, limits.max_classes)
    class_rows = rows_by_class(counts, classes)
    examples = labelled.map(partial(_examples, classes=classes))
    if isinstance(examples, InMemory):
        survey = examples.block
    else:
        survey = draw_streamed(examples, class_rows, SURVEY_ROWS, options.seed)
    n_unlabelled = n_rows - int(class_rows.sum())
    return Labelling(
        classes,
        examples,
        survey,
        len(survey) == class_rows.sum(),
        n_unlabelled,
        warnings + unlabelled_notice(n_unlabelled),
    )


def _labelled(
    table: Table, y: Column | None, target: str | None, options: Options
) -> tuple[Table, Cells, Floats]:
    if isinstance(table.columns, Matrix):  # training works column by column
        table = replace(table, columns=[Numbers(column) for column in table.columns.transposed()])
    labels = label_cells(split_labels(table, y, target)[0], options.na_values)
    weights = read_weights(table, options.sample_weight)
    if not weights.all():  # a row of weight 0 is a row that is not there
        rows = np.flatnonzero(weights)
        return table.take(rows), labels.take(rows), weights[rows]
    return table, labels, weights


def _tally(block: tuple[Table, Cells, Floats], max_classes: int) -> Sums:
    table, labels, _ = block
    return Sums([count_labels(labels, max_classes), len(labels), int(table.textual)])


def _examples(block: tuple[Table, Cells, Floats], classes: Sequence[Cell]) -> Examples:
    table, cells, weights = block
    labels = label_indexes(cells, classes)
    return Examples(table, labels, weights).where(labels != UNLABELLED)
