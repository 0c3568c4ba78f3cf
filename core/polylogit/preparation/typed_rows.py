"""Rows whose columns have their types: summed up into features, and then read by those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import Dropped, Feature, Role
from polylogit.features.numeric import NumericFeature
from polylogit.options import Options
from polylogit.preparation.holdout import Holdout
from polylogit.preparation.sample import Sample
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.columns import Numbers, Table
from polylogit.table.labelled import Examples
from polylogit.table.values import Batch, Values


@dataclass(frozen=True, eq=False)
class Subset:
    """Rows in blocks, and as many of them as can be looked at together: all, if they are in memory."""

    blocks: Dataset[Batch]
    survey: Batch

    @property
    def is_held(self) -> bool:
        return isinstance(self.blocks, InMemory)


@dataclass(frozen=True, eq=False)
class Surveyed:
    """Blocks and their survey, transformed in step. In memory they are one and the same."""

    blocks: Dataset[Examples]
    survey: Examples

    def map(self, transform: Callable[[Examples], Examples]) -> "Surveyed":
        blocks = self.blocks.map(transform)
        return Surveyed(blocks, blocks.block if isinstance(blocks, InMemory) else transform(self.survey))

    def read(self, features: Mapping[int, Feature]) -> Subset:
        blocks = self.blocks.map(partial(_batch, features=features))
        return Subset(blocks, blocks.block if isinstance(blocks, InMemory) else _batch(self.survey, features))


class Totals(NamedTuple):
    class_rows: Floats
    class_weights: Floats  # the sum of each class's sample weights
    n_fractional_weights: int
    columns: Sequence[Any]  # each role's summary


@dataclass(frozen=True, eq=False)
class TypedRows:
    """`drawn` is the sample of the training rows. `dropped` holds the columns that have no role."""

    roles: Sequence[Role]
    dropped: tuple[Dropped, ...]
    holdout: Holdout
    train: Surveyed
    test: Surveyed | None
    drawn: Examples
    n_classes: int

    @cached_property
    def totals(self) -> Totals:
        rows, weights, n_fractions, *columns = self.train.blocks.sum(
            partial(_summarise, self.roles, self.n_classes)
        )
        return Totals(rows, weights, n_fractions, columns)

    def features(self, options: Options) -> tuple[dict[int, Feature], tuple[Dropped, ...]]:
        parts = zip(self.roles, self.totals.columns, self.drawn.table.columns, strict=True)
        outcomes = [
            role.feature(summary, column, self.totals.class_rows, options) for role, summary, column in parts
        ]
        features = {index: each for index, each in enumerate(outcomes) if isinstance(each, Feature)}
        dropped = (*self.dropped, *(each for each in outcomes if isinstance(each, Dropped)))
        if not features:
            raise _nothing_to_learn_from(dropped)
        return features, dropped

    def read(
        self, features: Mapping[int, Feature], seed: int, sample_rows: int
    ) -> tuple[Subset, Subset | None, Sample]:
        """The training rows, the test rows and the sample."""
        train, drawn = self.train.read(features), self.drawn
        batch = train.survey if drawn is self.train.survey else _batch(drawn, features)
        table = replace(drawn.table, columns=[drawn.table.columns[index] for index in features])
        sample = Sample(batch, table, self.totals.class_rows, seed, self.holdout)
        return train, self.test.read(features) if self.test else None, sample.unfolded(sample_rows)


def with_types(
    examples: Examples, roles: Sequence[Role], holdout: Holdout, na_values: Sequence[str]
) -> Examples:
    """Just the columns that have a role."""
    table = examples.table
    columns = [role.typed(table.columns[role.index].without(na_values), table) for role in roles]
    return replace(examples, table=Table(columns, None, table.positions), keys=holdout.keys(table, na_values))


def _summarise(roles: Sequence[Role], n_classes: int, examples: Examples) -> Sums:
    """One block's part of the `Totals`."""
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
