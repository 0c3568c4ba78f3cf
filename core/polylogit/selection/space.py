"""The models that the options and the limits leave open."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from polylogit.basis.basis import Encoder
from polylogit.errors import InvalidInput, LimitExceeded, quote
from polylogit.glm.problem import Basis, Form, Shrinkage
from polylogit.limits import Limits
from polylogit.options import DEFAULT_LEARNING_RATE, PENALTY_OPTIONS, Options, Solver, without_effect
from polylogit.preparation.pipeline import Prepared
from polylogit.table.blocks import InMemory
from polylogit.table.cells import fold
from polylogit.table.columns import Table

_MAX_TERM = 1e140  # its square must fit float64
_MOST_TUNED_COLUMNS = 300
_OUTLYING_DEVIATIONS = 5


@dataclass(frozen=True)
class Choice:
    form: Form
    shrinkage: Shrinkage

    @property
    def values(self) -> dict[str, Any]:
        return vars(self.form) | vars(self.shrinkage)

    def but(self, **changes: Any) -> "Choice":
        form = {name: value for name, value in changes.items() if hasattr(self.form, name)}
        shrinkage = {name: value for name, value in changes.items() if name not in form}
        return Choice(replace(self.form, **form), replace(self.shrinkage, **shrinkage))


@dataclass(frozen=True, eq=False)
class Space:
    prepared: Prepared
    options: Options
    limits: Limits
    _bases: dict[Form, Basis] = field(default_factory=dict, init=False)

    def basis(self, form: Form) -> Basis:
        if form not in self._bases:
            encoder = Encoder(self.prepared.features, form.scaling, self.options.fit_intercept)
            self._bases[form] = Basis(encoder, encoder.polynomial(form.degree, form.category_products))
        return self._bases[form]

    @cached_property
    def start(self) -> Choice:
        """What the options fix, and the plainest choice for the rest. Refuses what cannot be fitted."""
        options = self.options
        is_searched = options.degree == "auto"
        degree = 1 if options.degree == "auto" else options.degree
        shrinks = is_searched and options.penalty != "none"
        # Where the two score alike, one outlier on the wrong side can still cost standard scaling dearly.
        scaling = options.scaling or ("bounded" if is_searched and self._has_outliers() else "standard")
        choice = Choice(
            Form(degree, scaling, bool(options.category_products)),
            Shrinkage(
                math.inf if options.penalty == "none" else 1.0 if options.C == "auto" else options.C,
                options.degree_penalty or 1.0,
                options.interaction_penalty or 1.0,
                self._given_column_penalties(),
                shrinks if options.shrink_rare_levels is None else options.shrink_rare_levels,
            ),
        )
        if refusal := self.refusal(choice.form):
            raise refusal
        most_general = replace(choice.form, degree=2 if is_searched else degree)
        if is_searched and options.category_products is None:
            most_general = replace(most_general, category_products=True)
        for name, when in self._without_effect(most_general).items():
            if getattr(options, name) not in (None, False, 1) or getattr(options, name) is True:
                raise without_effect(name, when)
        return choice

    def is_open(self, name: str, form: Form) -> bool:
        """Whether the search may vary an option, and that would change a model of this form."""
        options, n_features = self.options, len(self.prepared.features)
        if options.penalty == "none" and name in PENALTY_OPTIONS:
            return False
        if name in ("C", "degree"):
            return bool(getattr(options, name) == "auto")
        # Penalties for all columns could undo a C that was given.
        if name == "column_penalties" and (options.C != "auto" or not 1 < n_features <= _MOST_TUNED_COLUMNS):
            return False
        if name == "scaling" and all(feature.type != "number" for feature in self.prepared.features):
            return False
        return (
            options.degree == "auto"
            and getattr(options, name) is None
            and name not in self._without_effect(form)
        )

    @cached_property
    def tunes_columns(self) -> bool:
        return self.is_open("column_penalties", self.start.form)

    def plainest(self, choice: Choice) -> Choice:
        """The same model, with the options that cannot change it as they were at the start."""
        return choice.but(**{name: self.start.values[name] for name in self._without_effect(choice.form)})

    def resolved(self, choice: Choice, solver: Solver) -> Options:
        """The options that fit this choice with no search."""
        options = self.options
        chosen: dict[str, Any] = choice.values | dict.fromkeys(self._without_effect(choice.form))
        if solver == "gradient_descent":
            chosen["learning_rate"] = options.learning_rate or DEFAULT_LEARNING_RATE
        if factors := choice.shrinkage.column_penalties:
            chosen["column_penalties"] = dict(zip(self._names, factors, strict=True))
        if options.penalty == "none":
            chosen |= dict.fromkeys(PENALTY_OPTIONS) | {"C": "auto"}
        weight_column = options.sample_weight if isinstance(options.sample_weight, str) else None
        return replace(options, solver=solver, sample_weight=weight_column, **chosen)

    @cached_property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.prepared.features]

    def _has_outliers(self) -> bool:
        return any(
            max(each.high - each.mean, each.mean - each.low) > _OUTLYING_DEVIATIONS * each.deviation
            for each in self.prepared.features
            if each.type == "number"
        )

    def _given_column_penalties(self) -> tuple[float, ...] | None:
        if (given := self.options.column_penalties) is None:
            return None
        unused = {fold(name) for name in self.prepared.layout.columns} - set(map(fold, self._names))
        for name in given:
            if fold(str(name)) in unused:
                raise without_effect(f"{quote(name)} in column_penalties", "as that column is not a feature")
        places = Table([], self._names, range(0)).find(given, "in column_penalties")
        if len(set(places)) < len(places):
            raise InvalidInput("invalid_option", "column_penalties names a column twice; keep one.")
        factors = dict(zip(places, given.values(), strict=True))
        return tuple(factors.get(place, 1.0) for place in range(len(self._names)))

    def _without_effect(self, form: Form) -> dict[str, str]:
        """The options that cannot change a model of this form, each with the reason."""
        features = self.prepared.features
        n_numbers = sum(feature.type == "number" for feature in features)
        n_multiplied = len(features) if form.category_products else n_numbers
        reasons = {}
        if n_numbers == len(features) or len(features) == 1:
            reasons["category_products"] = "without a category and another column"
        if n_multiplied < 2:
            reasons["interaction_penalty"] = "without two columns to multiply"
        if n_numbers == 0 and n_multiplied < 2:
            reasons["degree_penalty"] = "without columns to multiply"
        if form.scaling == "none" or all(f.type == "number" and not f.missing_share for f in features):
            reasons["shrink_rare_levels"] = "without scaled categories"
        if form.degree == 1:
            reasons |= dict.fromkeys(
                ("category_products", "interaction_penalty", "degree_penalty"), "at degree 1"
            )
        return reasons

    def refusal(self, form: Form) -> InvalidInput | None:
        """Why a form cannot be fitted, with the highest degree that can."""
        if refusal := self.limits.degree_refusal(form.degree):
            return refusal
        if (problem := self._obstacle(form)) is None:
            return None
        lower = range(form.degree - 1, 0, -1)
        highest = next(
            (degree for degree in lower if self._obstacle(replace(form, degree=degree)) is None), None
        )
        remedy = (
            f"the highest degree that fits is {highest}" if highest else "use fewer columns, classes or rows"
        )
        return LimitExceeded(problem[0], f"{problem[1]}; {remedy}.")

    def _obstacle(self, form: Form) -> tuple[str, str] | None:
        limits, prepared = self.limits, self.prepared
        basis = self.basis(form)
        n_terms = basis.polynomial.n_terms
        n_rows = prepared.n_rows if isinstance(prepared.train.blocks, InMemory) else 0
        for count, limit, what in (
            (n_terms, limits.max_terms, "terms"),
            (n_terms * len(prepared.classes), limits.max_coefficients, "terms × classes"),
            (n_terms * n_rows, limits.max_cells, "rows × terms"),
        ):
            if count > limit:
                return (
                    "too_many_terms",
                    f"Degree {form.degree} makes {count:,} {what}, past the limit of {limit:,}",
                )
        encoder = basis.encoder
        for number, offset, scale in zip(encoder.numbers, encoder.offset, encoder.scale, strict=False):
            largest = max(offset - number.low, number.high - offset) / scale
            if form.scaling != "bounded" and largest > _MAX_TERM ** (1 / form.degree):
                return (
                    "extreme_values",
                    f"Powers of column {quote(number.name)} overflow at degree {form.degree}",
                )
        return None
