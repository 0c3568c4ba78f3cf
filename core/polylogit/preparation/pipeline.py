"""From a raw table to what fitting needs: classes, features, and rows read by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, LimitExceeded, Notice, quote
from polylogit.features.feature import Dropped, Feature, Layout, Role
from polylogit.features.recognition import Findings, infer_roles
from polylogit.limits import Limits
from polylogit.options import Options
from polylogit.preparation import completeness
from polylogit.preparation.draws import draw
from polylogit.preparation.holdout import Holdout
from polylogit.preparation.labelling import label_rows
from polylogit.preparation.sample import Sample
from polylogit.preparation.splitting import split_for_test
from polylogit.preparation.typed_rows import Subset, Surveyed, TypedRows, with_types
from polylogit.table.blocks import Dataset
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Table
from polylogit.table.decision import DecisionRule
from polylogit.table.faults import refusal
from polylogit.table.labelled import Examples
from polylogit.table.labels import class_weights

SAMPLE_ROWS = 20_000  # for the search, validation, medians and the solver's first guess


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
    typed: TypedRows

    @property
    def fitted_totals(self) -> Floats:
        """Each class's weight in the objective: `class_totals` under the class weights."""
        return self.class_totals if self.class_weights is None else self.class_totals * self.class_weights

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
        features, dropped = self.typed.features(options)
        if tuple(features.values()) == self.features:
            return self
        train, test, sample = self.typed.read(features, options.seed, SAMPLE_ROWS)
        return replace(
            self, features=tuple(features.values()), dropped=dropped, train=train, test=test, sample=sample
        )


def prepare(
    data: Dataset[Table], y: Column | None, target: str | None, options: Options, limits: Limits
) -> Prepared:
    labelled = label_rows(data, y, target, options, limits)
    classes, rule = (
        labelled.classes,
        DecisionRule.of(labelled.classes, options.threshold, options.positive_class),
    )
    layout, found = _recognise(labelled.survey, target, options, limits)
    holdout = Holdout(found.group, found.time)
    rows = Surveyed(labelled.blocks, labelled.survey).map(
        partial(with_types, roles=found.roles, holdout=holdout, na_values=options.na_values)
    )
    rows, n_incomplete, warnings = _complete(rows, found.roles, classes, options)
    if holdout.group and options.group is None:
        warnings.append(holdout.group_notice())
    test = test_method = None
    if options.test_size is not None:
        split = split_for_test(holdout, rows.survey, options.test_size, options.seed, labelled.is_whole)
        rows, test, test_method = rows.map(split.train), rows.map(split.test), split.description

    drawn = draw(rows.survey, SAMPLE_ROWS, options.seed)
    typed = TypedRows(found.roles, tuple(found.dropped.values()), holdout, rows, test, drawn, len(classes))
    class_rows, class_totals, n_fractional_weights, _ = typed.totals
    if not class_rows.all():
        raise InvalidInput(
            "invalid_option",
            f"test_size leaves no row of {quote(classes[class_rows.argmin()])} to train on; lower it.",
        )
    features, dropped = typed.features(options)
    train, tested, sample = typed.read(features, options.seed, SAMPLE_ROWS)
    has_gaps = any(each.missing_share for each in features.values())
    return Prepared(
        classes=classes,
        rule=rule,
        features=tuple(features.values()),
        dropped=dropped,
        layout=layout,
        train=train,
        test=tested,
        test_method=test_method,
        sample=sample,
        class_totals=class_totals,
        class_weights=class_weights(options.class_weight, classes, class_totals),
        n_rows=int(class_rows.sum()),
        n_unlabelled=labelled.n_unlabelled,
        n_incomplete=n_incomplete,
        is_imputed=has_gaps and not options.drops_incomplete_rows,
        has_whole_weights=not n_fractional_weights,
        warnings=(*labelled.warnings, *found.warnings.values(), *warnings),
        typed=typed,
    )


def _recognise(
    survey: Examples, target: str | None, options: Options, limits: Limits
) -> tuple[Layout, Findings]:
    """Refuses a table that is too wide, or that has bad cells."""
    table, names = survey.table, survey.table.names
    reserved = table.find([name for name in (target, options.sample_weight) if isinstance(name, str)], "")
    if len(set(reserved)) < len(reserved):
        raise InvalidInput(
            "invalid_option", "sample_weight names the target; give the weights a column of their own."
        )
    n_candidates = len(names) - len(reserved) - len(options.exclude)
    if not (options.features or options.terms) and n_candidates > limits.max_terms:
        raise LimitExceeded(
            "too_many_terms",
            f"The table has {len(names):,} columns, past the limit of {limits.max_terms:,} terms; "
            "choose some with features.",
        )
    found = infer_roles(survey, options, reserved)
    if found.faults:
        raise refusal(list(found.faults.values()), options.na_values)
    named_target = None if target is None else names[reserved[0]]
    return Layout(tuple(names), table.header is not None, named_target, tuple(options.na_values)), found


def _complete(
    rows: Surveyed, roles: Sequence[Role], classes: Sequence[Cell], options: Options
) -> tuple[Surveyed, int, list[Notice]]:
    """The rows that `missing` keeps, and the number of the others."""
    if not options.drops_incomplete_rows:
        return rows, 0, []
    needed = completeness.needed_columns(rows.survey.table, roles)
    n_incomplete, warnings = completeness.count_incomplete(rows.blocks, needed, classes)
    return rows.map(partial(completeness.complete_rows, needed)), n_incomplete, warnings
