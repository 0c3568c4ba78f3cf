"""How probabilities become a predicted class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.errors import InvalidInput, listing, without_effect
from polylogit.table.cells import Cell, as_key
from polylogit.table.labels import find_class

# Pairs whose second member is plainly the positive class.
_CONVENTIONAL = {("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")}


@dataclass(frozen=True)
class DecisionRule:
    """Of two classes, the one at `positive` is predicted from `threshold` up. Of more, the likeliest is.

    `is_settled` says that the positive class was named or is plain, so that a threshold alone is unambiguous.
    """

    positive: int
    threshold: float
    is_settled: bool

    @classmethod
    def of(cls, classes: Sequence[Cell], threshold: float | None, positive: Cell | None) -> "DecisionRule":
        default = cls(len(classes) - 1, 0.5, tuple(map(as_key, classes)) in _CONVENTIONAL)
        return default.overridden(classes, threshold, positive)

    def overridden(
        self, classes: Sequence[Cell], threshold: float | None, positive: Cell | None
    ) -> "DecisionRule":
        """Naming the other class with no threshold keeps the same boundary."""
        if threshold is None and positive is None:
            return self
        if len(classes) > 2:
            given = "positive_class" if threshold is None else "threshold"
            raise without_effect(given, "with more than two classes")
        if threshold is not None and not 0 <= threshold <= 1:
            raise InvalidInput("invalid_option", f"threshold must be a number from 0 to 1, not {threshold}.")
        if positive is None and threshold != 0.5 and not self.is_settled:
            raise InvalidInput(
                "positive_class_needed",
                f"threshold could apply to either of {listing(classes)}; name one as positive_class.",
            )
        index = self.positive if positive is None else find_class(classes, positive, "positive_class")
        if threshold is None:
            threshold = self.threshold if index == self.positive else 1 - self.threshold
        return DecisionRule(index, threshold, self.is_settled or positive is not None)

    def decide(self, probabilities: Floats) -> Ints:
        """Each row's class index, from probabilities of shape (rows, classes)."""
        if probabilities.shape[1] > 2:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)

    def orient(self, for_last: Floats) -> Floats:
        """Solvers score the last of two classes; a model scores the positive one."""
        return -for_last if self.positive == 0 else for_last
