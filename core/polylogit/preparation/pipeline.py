"""From a raw table to what fitting needs: classes, features, and rows read by them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, LimitExceeded, Notice, quote
from polylogit.features.feature import Dropped, Feature, Layout, Role
from polylogit.features.numeric import NumericFeature
from polylogit.features.recognition import infer_roles
from polylogit.limits import Limits
from polylogit.options import Options
from polylogit.preparation import completeness
from polylogit.preparation.draws import draw
from polylogit.preparation.holdout import Holdout
from polylogit.preparation.labelling import label_rows
from polylogit.preparation.sample import Sample
from polylogit.preparation.splitting import split_for_test
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Numbers, Table
from polylogit.table.decision import DecisionRule
from polylogit.table.faults import refusal
from polylogit.table.labelled import Examples
from polylogit.table.labels import (
    class_weights,
)
from polylogit.table.values import Batch, Values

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
    test_method: str | None
    sample: Sample
    class_totals: Floats  # of the sample weights
    class_weights: Floats | None
    n_rows: int
    n_unlabelled: int
    n_incomplete: int
    is_imputed: bool
    has_whole_weights: bool
    warnings: tuple[Notice, ...]
    columns: "_Columns"

    def settled(self, options: Options) -> Options:
        """The options with what the rows decided filled in, and without the rows' own weights."""
        decided: dict[str, Any] = {"missing": "drop" if options.drops_incomplete_rows else "impute"}
        if len(self.classes) == 2:
            decided |= {"threshold": self.rule.threshold, "positive_class": self.classes[self.rule.positive]}
        if group := self.sample.holdout.group:
            decided["group"] = group.name
        weight_column = options.sample_weight if isinstance(options.sample_weight, str) else None
        return replace(options, sample_weight=weight_column, **decided)

    def under(self, options: Options) -> "Prepared":
        """The same rows with the features of other options, which may pool other levels."""
        features, dropped = self.columns.features(options)
        if tuple(features.values()) == self.features:
            return self
        train, test, sample = self.columns.read(features, options.seed)
        return replace(
            self, features=tuple(features.values()), dropped=dropped, train=train, test=test, sample=sample
        )


def prepare(
    data: Dataset[Table], y: Column | None, target: str | None, options: Options, limits: Limits
) -> Prepared:
    labelled = label_rows(data, y, target, options, limits)
    classes, examples, survey = labelled.classes, labelled.blocks, labelled.survey
    rule = DecisionRule.of(classes, options.threshold, options.positive_class)
    layout, reserved = _layout(survey.table, target, options)
    if (
        not (options.features or options.terms)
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
    holdout = Holdout(found.group, found.time)
    typed = partial(_typed, roles=roles, holdout=holdout, na_values=options.na_values)
    train, n_incomplete = _Surveyed(examples, survey).map(typed), 0
    warnings: list[Notice] = []
    if options.drops_incomplete_rows:
        needed = completeness.needed_columns(train.survey.table, roles)
        n_incomplete, warnings = completeness.count_incomplete(train.blocks, needed, classes)
        train = train.map(partial(completeness.complete_rows, needed))
    if holdout.group and options.group is None:
        warnings.append(holdout.group_notice())
    test = test_method = None
    if options.test_size is not None:
        split = split_for_test(holdout, train.survey, options.test_size, options.seed, labelled.is_whole)
        train, test, test_method = train.map(split.train), train.map(split.test), split.description

    class_rows, class_totals, n_fractions, *summaries = train.blocks.sum(
        partial(_summarise, roles=roles, n_classes=len(classes))
    )
    if not class_rows.all():
        raise InvalidInput(
            "invalid_option",
            f"test_size leaves no row of {quote(classes[class_rows.argmin()])} to train on; lower it.",
        )
    drawn = draw(train.survey, SAMPLE_ROWS, options.seed)
    columns = _Columns(roles, summaries, tuple(dropped), train, test, drawn, class_rows, holdout)
    features, unused = columns.features(options)
    rows, test_rows, sample = columns.read(features, options.seed)
    return Prepared(
        classes=classes,
        rule=rule,
        features=tuple(features.values()),
        dropped=unused,
        layout=layout,
        train=rows,
        test=test_rows,
        test_method=test_method,
        sample=sample,
        class_totals=class_totals,
        class_weights=class_weights(options.class_weight, classes, class_totals),
        n_rows=int(class_rows.sum()),
        n_unlabelled=labelled.n_unlabelled,
        n_incomplete=n_incomplete,
        is_imputed=not options.drops_incomplete_rows
        and any(each.missing_share for each in features.values()),
        has_whole_weights=not n_fractions,
        warnings=(*labelled.warnings, *found.warnings.values(), *warnings),
        columns=columns,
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


@dataclass(frozen=True, eq=False)
class _Columns:
    """The typed columns and their summaries, which are all that it takes to make features and read rows."""

    roles: Sequence[Role]
    summaries: Sequence[Any]
    dropped: tuple[Dropped, ...]
    train: _Surveyed
    test: _Surveyed | None
    drawn: Examples
    class_rows: Floats
    holdout: Holdout

    def features(self, options: Options) -> tuple[dict[int, Feature], tuple[Dropped, ...]]:
        parts = zip(self.roles, self.summaries, self.drawn.table.columns, strict=True)
        outcomes = [
            role.feature(summary, column, self.class_rows, options) for role, summary, column in parts
        ]
        features = {index: each for index, each in enumerate(outcomes) if isinstance(each, Feature)}
        dropped = (*self.dropped, *(each for each in outcomes if isinstance(each, Dropped)))
        if not features:
            raise _nothing_to_learn_from(dropped)
        return features, dropped

    def read(self, features: Mapping[int, Feature], seed: int) -> tuple[Subset, Subset | None, Sample]:
        """The training rows, the test rows and the sample."""
        train, drawn = self.train.read(features), self.drawn
        batch = train.survey if drawn is self.train.survey else _batch(drawn, features)
        table = replace(drawn.table, columns=[drawn.table.columns[index] for index in features])
        sample = Sample(batch, table, self.class_rows, seed, self.holdout).unfolded(SAMPLE_ROWS)
        return train, self.test.read(features) if self.test else None, sample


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


def _typed(examples: Examples, roles: Sequence[Role], holdout: Holdout, na_values: Sequence[str]) -> Examples:
    """Just the columns that have a role."""
    table = examples.table
    columns = [role.typed(table.columns[role.index].without(na_values), table) for role in roles]
    return replace(examples, table=Table(columns, None, table.positions), keys=holdout.keys(table, na_values))


def _summarise(examples: Examples, roles: Sequence[Role], n_classes: int) -> Sums:
    """Rows by class, weight by class, how many weights are not whole, then a summary of each column."""
    totals = [np.bincount(examples.labels, weights, n_classes) for weights in (None, examples.weights)]
    columns = zip(roles, examples.table.columns, strict=True)
    n_fractions = np.count_nonzero(examples.weights != np.floor(examples.weights))
    return Sums(
        [*totals, n_fractions, *(role.summarise(column, examples, n_classes) for role, column in columns)]
    )


def _batch(examples: Examples, features: Mapping[int, Feature]) -> Batch:
    table, numbers, levels = examples.table, [], []
    for index, feature in features.items():
        if isinstance(feature, NumericFeature):
            numbers.append(cast(Numbers, table.columns[index]).values)
        else:
            levels.append(feature.read(table.columns[index], table))
    return Batch(Values.of(numbers, levels, len(examples)), examples.labels, examples.weights, examples.keys)


def _nothing_to_learn_from(dropped: Sequence[Dropped]) -> InvalidInput:
    reasons = "".join(f", {quote(column.name)} is left out ({column.reason})" for column in dropped[:3])
    return InvalidInput("no_features", f"There is no column to learn from{reasons}; add one that varies.")
