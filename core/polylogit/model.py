"""A trained model. It never changes, and holds no training row."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np

from polylogit.arrays import Floats, Ints, chunks
from polylogit.basis.basis import Encoder, Values
from polylogit.basis.polynomial import Polynomial
from polylogit.errors import DataWarning, Notice
from polylogit.features.feature import Dropped, Feature, Layout
from polylogit.features.reader import Reader, Reading
from polylogit.glm.families import sigmoid, softmax
from polylogit.options import Options
from polylogit.report import Report
from polylogit.table.cells import Cell, as_text
from polylogit.table.columns import Column, Table
from polylogit.table.conversion import as_table
from polylogit.table.labelled import split_labels
from polylogit.table.labels import decision_rule, label_indexes

REWEIGHTED = Notice(
    "reweighted",
    "The model was fitted with class weights, so its probabilities are reweighted: "
    "they are not the classes' real frequencies.",
)


@dataclass(frozen=True, eq=False)
class Model:
    """score = theta[:, 0] + theta[:, 1:] @ ((terms - term_offset) / term_scale)

    `theta` has one row for two classes, giving the log odds of the positive class, and otherwise one row a
    class, giving softmax scores. `term_mean` is each term's mean in training.
    """

    classes: tuple[Cell, ...]
    features: tuple[Feature, ...]
    dropped: tuple[Dropped, ...]
    layout: Layout
    options: Options
    theta: Floats
    term_offset: Floats
    term_scale: Floats
    term_mean: Floats
    n_rows: int
    n_unlabelled: int
    converged: bool
    iterations: int
    warnings: tuple[Notice, ...]
    report: Report | None = None

    def predict(self, X: Any, threshold: float | None = None, positive_class: Cell | None = None) -> Any:
        """An array with the label of each row of X."""
        probabilities = self.probabilities(self._read_aloud(X))
        return np.array(self.classes)[self.decide(probabilities, threshold, positive_class)]

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes` (columns) for each row of X."""
        return self.probabilities(self._read_aloud(X))

    def _read_aloud(self, X: Any) -> Reading:
        reading = self.reader.read(as_table(X))
        for notice in reading.warnings:
            warn(notice.message, DataWarning, stacklevel=3)
        return reading

    def read(self, table: Table, target: str | None = None) -> Reading:
        """The table's values for the model's features, with what a reply should warn of."""
        if target is not None and table.header is None and len(table.columns) == len(self.features) + 1:
            (place,) = table.find([target], "the target")
            table = replace(
                table, columns=[column for index, column in enumerate(table.columns) if index != place]
            )
        reading = self.reader.read(table)
        if self.options.class_weight is not None:
            reading.warnings.append(REWEIGHTED)
        return reading

    def read_labels(self, table: Table, y: Column | None, target: str | None) -> Ints:
        """Each row's class index, or -1 where it has no label. The target defaults to that of training."""
        column, _ = split_labels(table, y, self.layout.target if y is None and target is None else target)
        return label_indexes(column.without(self.options.na_values).as_cells(), self.classes)

    def probabilities(self, reading: Reading) -> Floats:
        """Of shape (rows, classes). Memory beyond the result does not grow with the rows."""
        values = reading.values
        runs = chunks(len(values), self._width)
        if len(runs) == 1:
            return np.ascontiguousarray(self.link(self.scores(values)).T)
        result = np.empty((len(values), len(self.classes)))
        for rows in runs:
            result[rows] = self.link(self.scores(values.take(rows))).T
        return result

    def scores(self, values: Values) -> Floats:
        """Of shape (rows of theta, rows), for few enough rows to work on at once."""
        intercept, factored = self._folded
        polynomial = self.polynomial
        scores = polynomial.evaluate(factored, self.encoder.terms(values, polynomial, polynomial.n_lower))
        scores += intercept
        return scores

    def link(self, scores: Floats) -> Floats:
        """Probabilities of shape (classes, rows)."""
        return sigmoid(scores * self.class_signs) if len(scores) == 1 else softmax(scores)

    def decide(
        self, probabilities: Floats, threshold: float | None = None, positive_class: Cell | None = None
    ) -> Ints:
        """The index of each row's predicted class."""
        positive, threshold = self.decision_rule(threshold, positive_class)
        if len(self.classes) > 2:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)

    def decision_rule(
        self, threshold: float | None = None, positive_class: Cell | None = None
    ) -> tuple[int, float]:
        """The positive class's index and its threshold: the model's own unless others are given."""
        if threshold is None and positive_class is None:
            return self._own_rule
        named = self.options.positive_class if positive_class is None else positive_class
        positive, given = decision_rule(self.classes, threshold, named)
        if threshold is not None:
            return positive, given
        own_positive, own = self._own_rule
        return positive, own if positive == own_positive else 1 - own

    def resolved_options(self) -> dict[str, Any]:
        """Every choice that had an effect, as plain values. With the same rows they refit this model."""
        resolved = {field.name: getattr(self.options, field.name) for field in fields(Options)}
        if len(self.classes) == 2:
            positive, resolved["threshold"] = self._own_rule
            resolved["positive_class"] = self.classes[positive]
        if self.options.penalty == "none":
            del resolved["C"]
        if isinstance(weights := self.options.class_weight, Mapping):
            resolved["class_weight"] = {as_text(name): weight for name, weight in weights.items()}
        for name in ("features", "exclude", "categorical"):
            resolved[name] = list(resolved[name] or ()) or None
        resolved["na_values"] = list(self.options.na_values)
        return {name: value for name, value in resolved.items() if value is not None}

    @property
    def n_terms(self) -> int:
        return len(self.term_scale)

    @property
    def scored_classes(self) -> tuple[Cell, ...]:
        """The class that each row of `theta` is for."""
        return (self.classes[self._own_rule[0]],) if len(self.classes) == 2 else self.classes

    @cached_property
    def class_signs(self) -> Floats:
        """What turns the one score of a two-class model into the log odds of each class."""
        return np.where(np.arange(2) == self._own_rule[0], 1.0, -1.0)[:, None]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.features, self.options.scaling or "standard", self.options.fit_intercept)

    @cached_property
    def polynomial(self) -> Polynomial:
        return self.encoder.polynomial(int(self.options.degree), bool(self.options.category_products))

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.encoder, self.layout, self.options.na_values, self.polynomial.highest_degree)

    @cached_property
    def weights(self) -> Floats:
        """`theta` with the term scaler folded in: the intercept, then the weight of each unscaled term."""
        slopes = self.theta[:, 1:] / self.term_scale
        return np.column_stack([self.theta[:, 0] - slopes @ self.term_offset, slopes])

    @cached_property
    def _folded(self) -> tuple[Floats, tuple[Floats, Floats | None]]:
        return self.weights[:, :1], self.polynomial.factor(self.weights[:, 1:])

    @cached_property
    def _width(self) -> int:
        return self.polynomial.width(len(self.theta))

    @cached_property
    def _own_rule(self) -> tuple[int, float]:
        return decision_rule(self.classes, self.options.threshold, self.options.positive_class)
