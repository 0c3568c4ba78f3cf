"""How well scores match labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polylogit.arrays import Floats, Ints, Mask
from polylogit.errors import InvalidInput, Notice
from polylogit.fitted import FittedModel
from polylogit.report import ClassMetrics, Metrics
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Table
from polylogit.table.labelled import read_weights
from polylogit.table.labels import UNLABELLED
from polylogit.table.values import Batch


def score(
    model: FittedModel,
    table: Table,
    *,
    y: Column | None = None,
    target: str | None = None,
    threshold: float | None = None,
    positive_class: Cell | None = None,
    sample_weight: str | Sequence[float] | None = None,
) -> tuple[Metrics, list[Notice]]:
    """A model's metrics on labelled rows. Rows with no label are left out."""
    labels = model.read_labels(table, y, target)
    reading = model.read(table, target)
    batch = Batch(reading.values, labels, read_weights(table, sample_weight))
    warnings = reading.warnings
    if unlabelled := np.count_nonzero(labels == UNLABELLED):
        batch = batch.take(labels != UNLABELLED)
        warnings.append(Notice("unlabelled_rows", f"Rows left out for having no label: {unlabelled:,}."))
    if not batch.weights.any():
        raise InvalidInput("no_labels", "No row has a label and a weight above 0; check the target column.")
    scored = Scored(model, model.scores(batch.values), batch.labels, batch.weights)
    return scored.metrics(threshold, positive_class), warnings


@dataclass(frozen=True, eq=False)
class Scored:
    """Labelled rows with scores of the kind that `model` gives."""

    model: FittedModel
    scores: Floats
    labels: Ints
    weights: Floats

    @classmethod
    def of(cls, model: FittedModel, batch: Batch) -> "Scored":
        return cls(model, model.scores(batch.values), batch.labels, batch.weights)

    def metrics(self, threshold: float | None = None, positive_class: Cell | None = None) -> Metrics:
        return _metrics(self.model.classes, self.totals(threshold, positive_class), self.auc())

    def totals(self, threshold: float | None = None, positive_class: Cell | None = None) -> Sums:
        """Rows, summed loss and the confusion matrix, which add up over blocks."""
        predicted = self.model.decide(self.model.link(self.scores).T, threshold, positive_class)
        return Sums([len(self.labels), float(self.losses() @ self.weights), self.confusion(predicted)])

    def confusion(self, predicted: Ints) -> Floats:
        size = len(self.model.classes)
        return np.asarray(
            np.bincount(self.labels * size + predicted, self.weights, size**2).reshape(size, size)
        )

    def losses(self) -> Floats:
        return -self._log_probabilities()[self.labels, np.arange(len(self.labels))]

    def auc(self) -> float | None:
        """With 3 or more classes, the mean over the classes present of each against the rest."""
        if len(self.scores) == 1:
            return _auc(self.scores[0], self.labels == self.model.rule.positive, self.weights)
        areas = [
            _auc(row, self.labels == label, self.weights)
            for label, row in enumerate(self._log_probabilities())
        ]
        defined = [area for area in areas if area is not None]
        return float(np.mean(defined)) if defined else None

    def _log_probabilities(self) -> Floats:
        if len(self.scores) == 1:
            return -np.logaddexp(0, -self.scores * self.model.class_signs)
        shifted = self.scores - self.scores.max(axis=0)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def dataset_metrics(model: FittedModel, blocks: Dataset[Batch], survey: Batch) -> Metrics:
    """Over all blocks, except that AUC, which is no sum, comes from the survey."""
    surveyed = Scored.of(model, survey)
    totals = surveyed.totals() if isinstance(blocks, InMemory) else blocks.sum(partial(_block_totals, model))
    return _metrics(model.classes, totals, surveyed.auc())


def _block_totals(model: FittedModel, batch: Batch) -> Sums:
    return Scored.of(model, batch).totals()


def baseline_metrics(model: FittedModel, class_totals: Floats) -> Metrics:
    """Of always answering with the class shares."""
    shares = class_totals / class_totals.sum()
    confusion = np.zeros((len(shares), len(shares)))
    confusion[:, model.decide(shares[None])[0]] = class_totals
    return _metrics(model.classes, Sums([model.n_rows, -class_totals @ np.log(shares), confusion]), 0.5)


def _metrics(classes: Sequence[Cell], totals: Sums, auc: float | None) -> Metrics:
    n_rows, loss, confusion = totals
    hits, predicted, actual = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
    per_class = [
        ClassMetrics(
            label, _ratio(hits[index], predicted[index]), _ratio(hits[index], actual[index]), support
        )
        for index, (label, support) in enumerate(zip(classes, _counts(actual), strict=True))
    ]
    total = actual.sum()
    return Metrics(
        n_rows, float(hits.sum() / total), float(loss / total), auc, tuple(per_class), plain(confusion)
    )


def plain(confusion: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(_counts, confusion))


def _counts(weights: Floats) -> tuple[float, ...]:
    """Whole numbers where they are whole, as they are with no weights."""
    return tuple(
        int(weight) if weight.is_integer() and weight < 2**53 else weight for weight in weights.tolist()
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _auc(scores: Floats, is_positive: Mask, weights: Floats) -> float | None:
    """The chance that a positive row outranks a negative one, with ties counted as half."""
    _, ranks = np.unique(scores, return_inverse=True)
    positive, negative = np.bincount(ranks, weights * is_positive), np.bincount(ranks, weights * ~is_positive)
    return _ratio(float(positive @ (np.cumsum(negative) - negative / 2)), positive.sum() * negative.sum())
