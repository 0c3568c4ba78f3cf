"""From a raw table to what fitting needs: classes, features, and rows read by them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, LimitExceeded, Notice, quote
from polylogit.features.feature import Dropped, Feature, Layout, Role
from polylogit.features.numeric import NumericFeature
from polylogit.features.recognition import infer_roles
from polylogit.limits import Limits
from polylogit.options import Options
from polylogit.preparation.draws import TestSplit, draw, draw_streamed
from polylogit.preparation.sample import Sample
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Cells, Column, Matrix, Numbers, Table
from polylogit.table.decision import DecisionRule
from polylogit.table.faults import refusal
from polylogit.table.labelled import Examples, read_weights, split_labels
from polylogit.table.labels import (
    UNLABELLED,
    class_weights,
    classes_of,
    count_labels,
    label_cells,
    label_indexes,
    rows_by_class,
)
from polylogit.table.values import Batch, Values

SURVEY_ROWS = 100_000  # of a streamed table, to tell what its columns are
SAMPLE_ROWS = 20_000  # for the search, validation, medians and the solver's first guess


@dataclass(frozen=True, eq=False)
class Subset:
    """Rows in blocks, and as many of them as can be looked at together: all, if they are in memory."""

    blocks: Dataset[Batch]
    survey: Batch

    @property
    def is_held(self) -> bool:
        return isinstance(self.blocks, InMemory)


@dataclass(frozen=True, eq=False)
class Prepared:
    classes: tuple[Cell, ...]
    rule: DecisionRule
    features: tuple[Feature, ...]
    dropped: tuple[Dropped, ...]
    layout: Layout
    train: Subset
    test: Subset | None
    sample: Sample
    class_totals: Floats  # of the sample weights
    class_weights: Floats | None
    n_rows: int
    n_unlabelled: int
    warnings: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class Labelling:
    """The rows that have a class and a weight. `survey` is all of them, or a sample if they are streamed."""

    classes: tuple[Cell, ...]
    blocks: Dataset[Examples]
    survey: Examples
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
    return Labelling(classes, examples, survey, n_rows - int(class_rows.sum()), warnings)


def prepare(
    data: Dataset[Table], y: Column | None, target: str | None, options: Options, limits: Limits
) -> Prepared:
    labelled = label_rows(data, y, target, options, limits)
    classes, examples, survey = labelled.classes, labelled.blocks, labelled.survey
    rule = DecisionRule.of(classes, options.threshold, options.positive_class)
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
    found = infer_roles(survey, options, reserved)
    if found.faults:
        raise refusal(list(found.faults.values()), options.na_values)
    roles, dropped = found.roles, list(found.dropped.values())
    train = _Surveyed(examples, survey).map(partial(_typed, roles=roles, na_values=options.na_values))
    test = None
    if options.test_size is not None:
        split = TestSplit.of(train.survey, options.test_size, options.seed)
        train, test = train.map(split.train), train.map(split.test)

    class_rows, class_totals, *summaries = train.blocks.sum(
        partial(_summarise, roles=roles, n_classes=len(classes))
    )
    drawn = draw(train.survey, SAMPLE_ROWS, options.seed)
    features: dict[int, Feature] = {}
    for index, (role, summary, column) in enumerate(zip(roles, summaries, drawn.table.columns, strict=True)):
        outcome = role.feature(summary, column, class_rows, options)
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
        rule,
        tuple(features.values()),
        tuple(dropped),
        layout,
        rows,
        test.read(features) if test else None,
        Sample(sampled, sampled_table, class_rows, options.seed).unfolded(SAMPLE_ROWS),
        class_totals,
        class_weights(options.class_weight, classes, class_totals),
        int(class_rows.sum()),
        labelled.n_unlabelled,
        (*labelled.warnings, *found.warnings.values()),
    )


@dataclass(frozen=True, eq=False)
class _Surveyed:
    """Blocks and their survey, transformed in step. In memory they are one and the same."""

    blocks: Dataset[Examples]
    survey: Examples

    def map(self, transform: Callable[[Examples], Examples]) -> "_Surveyed":
        blocks = self.blocks.map(transform)
        return _Surveyed(blocks, blocks.block if isinstance(blocks, InMemory) else transform(self.survey))

    def read(self, features: Mapping[int, Feature]) -> Subset:
        blocks = self.blocks.map(partial(_batch, features=features))
        return Subset(blocks, blocks.block if isinstance(blocks, InMemory) else _batch(self.survey, features))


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


def _layout(table: Table, target: str | None, options: Options) -> tuple[Layout, list[int]]:
    """The table's layout, and the places of the target and the weights."""
    reserved = table.find([name for name in (target, options.sample_weight) if isinstance(name, str)], "")
    if len(set(reserved)) < len(reserved):
        raise InvalidInput(
            "invalid_option", "sample_weight names the target; give the weights a column of their own."
        )
    names = table.names
    named_target = None if target is None else names[reserved[0]]
    return Layout(tuple(names), table.header is not None, named_target, tuple(options.na_values)), reserved


def _typed(examples: Examples, roles: Sequence[Role], na_values: Sequence[str]) -> Examples:
    """Just the columns that have a role."""
    table = examples.table
    columns = [role.typed(table.columns[role.index].without(na_values), table) for role in roles]
    return replace(examples, table=Table(columns, None, table.positions))


def _summarise(examples: Examples, roles: Sequence[Role], n_classes: int) -> Sums:
    """Rows by class, weight by class, then a summary of each column."""
    totals = [np.bincount(examples.labels, weights, n_classes) for weights in (None, examples.weights)]
    columns = zip(roles, examples.table.columns, strict=True)
    return Sums([*totals, *(role.summarise(column, examples, n_classes) for role, column in columns)])


def _batch(examples: Examples, features: Mapping[int, Feature]) -> Batch:
    table, numbers, levels = examples.table, [], []
    for index, feature in features.items():
        if isinstance(feature, NumericFeature):
            numbers.append(cast(Numbers, table.columns[index]).values)
        else:
            levels.append(feature.read(table.columns[index], table))
    return Batch(Values.of(numbers, levels, len(examples)), examples.labels, examples.weights)


def _nothing_to_learn_from(dropped: Sequence[Dropped]) -> InvalidInput:
    reasons = "".join(f", {quote(column.name)} is left out ({column.reason})" for column in dropped[:3])
    return InvalidInput("no_features", f"There is no column to learn from{reasons}; add one that varies.")
