"""From a raw table to what fitting needs: classes, features, and rows read by them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, LimitExceeded, Notice, quote
from polylogit.features.feature import Dropped, Feature, Layout, NumberFeature
from polylogit.features.reader import gather
from polylogit.features.recognition import STRAY_REMEDY, Role, infer_roles
from polylogit.features.summaries import category_feature, number_feature, summarise
from polylogit.limits import Limits
from polylogit.options import Options
from polylogit.preparation.draws import TestSplit, draw, draw_streamed
from polylogit.preparation.sample import Sample
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Cells, Column, Matrix, Numbers, Table
from polylogit.table.faults import read_levels, read_numbers
from polylogit.table.labelled import Batch, Examples, read_weights, split_labels
from polylogit.table.labels import (
    UNLABELLED,
    class_weights,
    classes_of,
    count_labels,
    decision_rule,
    label_indexes,
    rows_by_class,
)

SURVEY_ROWS = 100_000  # of a streamed table, to tell what its columns are
SAMPLE_ROWS = 20_000  # for the search, validation, medians and the solver's first guess


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in blocks, and as many of them as can be looked at together: all, if they are in memory."""

    blocks: Dataset[Batch]
    survey: Batch


@dataclass(frozen=True, eq=False)
class Prepared:
    classes: tuple[Cell, ...]
    features: tuple[Feature, ...]
    dropped: tuple[Dropped, ...]
    layout: Layout
    train: Rows
    test: Rows | None
    sample: Sample
    class_totals: Floats  # of the sample weights
    class_weights: Floats | None
    n_rows: int
    n_unlabelled: int
    warnings: tuple[Notice, ...]


def prepare(
    data: Dataset[Table], y: Column | None, target: str | None, options: Options, limits: Limits
) -> Prepared:
    labelled = data.map(partial(_labelled, y=y, target=target, options=options))
    counts, n_unlabelled, n_textual = labelled.sum(partial(_tally, max_classes=limits.max_classes))
    classes, warnings = classes_of(counts, y is None and n_textual > 0, limits.max_classes)
    decision_rule(classes, options.threshold, options.positive_class)  # refuses them before the work is done
    examples = labelled.map(partial(_examples, classes=classes))
    if isinstance(examples, InMemory):
        survey = examples.block
    else:
        survey = draw_streamed(examples, rows_by_class(counts, classes), SURVEY_ROWS, options.seed)

    layout, reserved = _layout(survey.table, target, options)
    if (
        options.features is None
        and len(layout.columns) - len(reserved) - len(options.exclude) > limits.max_terms
    ):
        raise LimitExceeded(
            "too_many_terms",
            f"The table has {len(layout.columns):,} columns, past the limit of {limits.max_terms:,} terms; "
            "choose some with features.",
        )
    roles, dropped = infer_roles(survey.table, options, reserved)
    train = _Surveyed(examples, survey).map(partial(_typed, roles=roles, na_values=options.na_values))
    test = None
    if options.test_size is not None:
        split = TestSplit.of(train.survey, options.test_size, options.seed)
        train, test = train.map(split.train), train.map(split.test)

    class_rows, class_totals, *summaries = train.blocks.sum(partial(summarise, n_classes=len(classes)))
    drawn = draw(train.survey, SAMPLE_ROWS, options.seed)
    features: dict[int, Feature] = {}
    for index, (role, summary, column) in enumerate(zip(roles, summaries, drawn.table.columns, strict=True)):
        if isinstance(column, Numbers):
            outcome: Feature | Dropped = number_feature(role, summary, column.values, class_rows, options)
        else:
            outcome = category_feature(role, summary, options)
        if isinstance(outcome, Dropped):
            dropped.append(outcome)
        else:
            features[index] = outcome
    if not features:
        raise _nothing_to_learn_from(dropped)

    rows = train.read(features)
    sampled = rows.survey if drawn is train.survey else _batch(drawn, features)
    sampled_table = replace(drawn.table, columns=[drawn.table.columns[index] for index in features])
    return Prepared(
        classes,
        tuple(features.values()),
        tuple(dropped),
        layout,
        rows,
        test.read(features) if test else None,
        Sample(sampled, sampled_table, class_rows, options.seed).unfolded(SAMPLE_ROWS),
        class_totals,
        class_weights(options.class_weight, classes, class_totals),
        int(class_rows.sum()),
        n_unlabelled,
        tuple(warnings),
    )


@dataclass(frozen=True, eq=False)
class _Surveyed:
    """Blocks and their survey, transformed in step. In memory they are one and the same."""

    blocks: Dataset[Examples]
    survey: Examples

    def map(self, transform: Callable[[Examples], Examples]) -> "_Surveyed":
        blocks = self.blocks.map(transform)
        return _Surveyed(blocks, blocks.block if isinstance(blocks, InMemory) else transform(self.survey))

    def read(self, features: Mapping[int, Feature]) -> Rows:
        blocks = self.blocks.map(partial(_batch, features=features))
        return Rows(blocks, blocks.block if isinstance(blocks, InMemory) else _batch(self.survey, features))


def _labelled(
    table: Table, y: Column | None, target: str | None, options: Options
) -> tuple[Table, Cells, Floats]:
    if isinstance(table.columns, Matrix):  # training works column by column
        table = replace(table, columns=[Numbers(column) for column in table.columns.transposed()])
    labels = split_labels(table, y, target)[0].without(options.na_values).as_cells()
    weights = read_weights(table, options.sample_weight)
    if not weights.all():  # a row of weight 0 is a row that is not there
        rows = np.flatnonzero(weights)
        return table.take(rows), labels.take(rows), weights[rows]
    return table, labels, weights


def _tally(block: tuple[Table, Cells, Floats], max_classes: int) -> Sums:
    table, labels, _ = block
    return Sums(
        [count_labels(labels, max_classes), int(np.count_nonzero(labels.codes < 0)), int(table.textual)]
    )


def _examples(block: tuple[Table, Cells, Floats], classes: Sequence[Cell]) -> Examples:
    table, cells, weights = block
    labels = label_indexes(cells, classes)
    return Examples(table, labels, weights).where(labels != UNLABELLED)


def _layout(table: Table, target: str | None, options: Options) -> tuple[Layout, list[int]]:
    """The table's layout, and the places of the target and the weights."""
    reserved = table.find([name for name in (target, options.sample_weight) if isinstance(name, str)], "")
    if len(set(reserved)) < len(reserved):
        raise InvalidInput(
            "invalid_option", "sample_weight names the target; give the weights a column of their own."
        )
    names = table.names
    return Layout(
        tuple(names), table.header is not None, None if target is None else names[reserved[0]]
    ), reserved


def _typed(examples: Examples, roles: Sequence[Role], na_values: Sequence[str]) -> Examples:
    """Just the columns that have a role: numbers as Numbers, the others as Cells."""
    table = examples.table
    columns: list[Column] = []
    for role in roles:
        column = table.columns[role.index].without(na_values)
        is_number = role.type == "number"
        columns.append(
            Numbers(read_numbers(column, role.name, table, STRAY_REMEDY)) if is_number else column.as_cells()
        )
    return Examples(Table(columns, None, table.positions), examples.labels, examples.weights)


def _batch(examples: Examples, features: Mapping[int, Feature]) -> Batch:
    numbers, levels = [], []
    for index, feature in features.items():
        column = examples.table.columns[index]
        if isinstance(feature, NumberFeature):
            numbers.append(cast(Numbers, column).values)
        else:
            levels.append(read_levels(column.as_cells(), feature))
    return Batch(gather(numbers, levels, len(examples)), examples.labels, examples.weights)


def _nothing_to_learn_from(dropped: Sequence[Dropped]) -> InvalidInput:
    reasons = "".join(f", {quote(column.name)} is left out ({column.reason})" for column in dropped[:3])
    return InvalidInput("no_features", f"There is no column to learn from{reasons}; add one that varies.")
