"""Features from totals that add up over blocks of rows: means, deviations, ranges and levels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import CategoryFeature, Dropped, NumberFeature
from polylogit.features.recognition import Role
from polylogit.options import Options
from polylogit.table.blocks import Sums
from polylogit.table.cells import as_number, as_text, fold
from polylogit.table.columns import Cells, Numbers
from polylogit.table.faults import MISSING_KEY
from polylogit.table.labelled import Examples

_MAX_MAGNITUDE = 1e140  # squares of larger values, or of smaller differences than its inverse, leave float64
_MAX_LEVELS = 250
_RARE_ROWS = 10
_RARE_SHARE = 0.01
_MIN_MISSING_ROWS = 5


@dataclass(frozen=True)
class NumberSummary:
    """Of the values that are present. `squares` is their weighted sum of squared deviations."""

    weight: float
    mean: float
    squares: float
    low: float
    high: float
    missing_weight: float
    missing_rows: Floats  # by class

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return NumberSummary(
            weight,
            self.mean + gap * share,
            self.squares + other.squares + gap * gap * self.weight * share,
            min(self.low, other.low),
            max(self.high, other.high),
            self.missing_weight + other.missing_weight,
            self.missing_rows + other.missing_rows,
        )


def summarise(examples: Examples, n_classes: int) -> Sums:
    """Rows by class, weight by class, then a summary of each column."""
    labels, weights = examples.labels, examples.weights
    summaries = [
        _summarise_numbers(column.values, examples, n_classes)
        if isinstance(column, Numbers)
        else _summarise_levels(column, weights)
        for column in examples.table.columns
    ]
    return Sums([np.bincount(labels, None, n_classes), np.bincount(labels, weights, n_classes), *summaries])


def _summarise_numbers(values: Floats, examples: Examples, n_classes: int) -> NumberSummary:
    weights, missing_weight, missing_rows = examples.weights, 0.0, np.zeros(n_classes)
    if (is_missing := np.isnan(values)).any():
        missing_weight = float(weights[is_missing].sum())
        missing_rows += np.bincount(examples.labels[is_missing], None, n_classes)
        values, weights = values[~is_missing], weights[~is_missing]
    if not len(values):
        return NumberSummary(0.0, 0.0, 0.0, np.inf, -np.inf, missing_weight, missing_rows)
    weight, low, high = float(weights.sum()), float(values.min()), float(values.max())
    if max(-low, high) > _MAX_MAGNITUDE:
        return NumberSummary(weight, 0.0, 0.0, low, high, missing_weight, missing_rows)
    deviations = values - low  # summing from within the range keeps the digits of an off-centre column
    above_low = float(deviations @ weights) / weight
    deviations -= above_low
    deviations *= deviations
    squares = float(deviations @ weights)
    return NumberSummary(weight, low + above_low, squares, low, high, missing_weight, missing_rows)


def _summarise_levels(cells: Cells, weights: Floats) -> Sums:
    """Rows by spelling, and weight by spelling."""
    rows: Counter[str] = Counter()
    weight: Counter[str] = Counter()
    spellings = [MISSING_KEY, *map(as_text, cells.values)]
    for totals, by in ((rows, None), (weight, weights)):
        for spelling, total in zip(spellings, np.bincount(cells.codes + 1, by).tolist(), strict=False):
            totals[spelling] += total
    return Sums([+rows, +weight])


def number_feature(
    role: Role, summary: NumberSummary, sampled: Floats, class_rows: Floats, options: Options
) -> NumberFeature | Dropped:
    low, high = summary.low, summary.high
    if summary.weight == 0:
        return Dropped(role.name, "empty")
    if low == high and (options.fit_intercept or low == 0):  # with no intercept, a constant stands in for it
        return Dropped(role.name, "constant")
    if max(-low, high) > _MAX_MAGNITUDE or 0 < high - low < 1 / _MAX_MAGNITUDE:
        raise InvalidInput(
            "extreme_values",
            f"Column {quote(role.name)} runs from {low:g} to {high:g}, too extreme to compute with; "
            "correct or rescale it.",
        )
    total = summary.weight + summary.missing_weight
    present = np.sort(sampled[~np.isnan(sampled)])
    median = (
        (present[len(present) // 2] + present[(len(present) - 1) // 2]) / 2 if len(present) else summary.mean
    )
    missing_share = (
        summary.missing_weight / total if _tells_of_class(summary.missing_rows, class_rows) else 0.0
    )
    deviation = (summary.squares / total) ** 0.5  # of the column once it is filled in
    return NumberFeature(role.name, summary.mean, deviation, low, high, float(median), missing_share)


def _tells_of_class(missing_rows: Floats, class_rows: Floats) -> bool:
    """Whether being missing depends on the class: chi-squared is two deviations above its mean."""
    if missing_rows.sum() < _MIN_MISSING_ROWS:
        return False
    share = missing_rows.sum() / class_rows.sum()
    statistic = ((missing_rows - share * class_rows) ** 2 / (share * (1 - share) * class_rows)).sum()
    freedom = len(class_rows) - 1
    return bool(statistic > freedom + 2 * (2 * freedom) ** 0.5)


def category_feature(role: Role, summary: Sums, options: Options) -> CategoryFeature | Dropped:
    spelling_rows, spelling_weight = summary
    names: dict[str, str] = {}
    rows: Counter[str] = Counter()
    weight: Counter[str] = Counter()
    for spelling in sorted(spelling_rows, key=lambda text: (-spelling_rows[text], text)):
        key = fold(spelling)
        names.setdefault(key, key if role.type == "boolean" else spelling)
        rows[key] += spelling_rows[spelling]
        weight[key] += spelling_weight[spelling]
    if len(names) == 1:
        return Dropped(role.name, "empty" if MISSING_KEY in names else "constant")

    pooled = _rare_levels(rows)
    own = _in_order([key for key in names if key not in pooled])
    if not own:
        return Dropped(role.name, "every level is too rare to learn from")
    groups = [[key] for key in own] + [sorted(pooled)] * bool(pooled)
    total = weight.total()
    return CategoryFeature(
        role.name,
        levels=tuple([names[key] or "(missing)" for key in own] + ["(other)"] * bool(pooled)),
        shares=tuple(sum(weight[key] for key in group) / total for group in groups),
        members={key: index for index, group in enumerate(groups) for key in group},
        has_reference=options.penalty == "none" or len(groups) == 2,
        commonest=names[max((key for key in names if key != MISSING_KEY), key=weight.__getitem__)],
        type="boolean" if role.type == "boolean" else "category",
    )


def _rare_levels(rows: Counter[str]) -> set[str]:
    least = min(_RARE_ROWS, _RARE_SHARE * rows.total())
    ranked = sorted(rows, key=lambda key: (-rows[key], key))
    rare = {key for rank, key in enumerate(ranked) if rows[key] < least or rank >= _MAX_LEVELS}
    return rare if len(rare) > 1 else set()


def _in_order(keys: Sequence[str]) -> list[str]:
    """Numbers by value, then text, then the missing level."""

    def rank(key: str) -> tuple[bool, bool, float, str]:
        number = as_number(key)
        return key == MISSING_KEY, number is None, number or 0.0, key

    return sorted(keys, key=rank)
