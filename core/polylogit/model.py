"""A model as Python programs use it: on arrays, frames and lists, and in files."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import DataWarning
from polylogit.features.reader import Reading
from polylogit.fitted import FittedModel
from polylogit.formats import model_file
from polylogit.table.cells import Cell
from polylogit.table.conversion import as_table


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(FittedModel):
    def predict(self, X: Any, threshold: float | None = None, positive_class: Cell | None = None) -> Any:
        """An array with the label of each row of X."""
        probabilities = self.probabilities(self._read_and_warn(X))
        return np.array(self.classes)[self.decide(probabilities, threshold, positive_class)]

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes` (columns) for each row of X."""
        return self.probabilities(self._read_and_warn(X))

    def resolved_options(self) -> dict[str, Any]:
        """Every choice that had an effect, as plain values. With the same rows they refit this model."""
        return deepcopy(dict(self.options))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the same file as a server's store holds."""
        Path(path).write_bytes(model_file.encode(self, datetime.now(UTC)))

    def _read_and_warn(self, X: Any) -> Reading:
        reading = self.reader.read(as_table(X))
        for notice in reading.warnings:
            warn(notice.message, DataWarning, stacklevel=3)
        return reading


def load(path: str | PathLike[str]) -> Model:
    """Reads a file that `Model.save` or a server wrote, in this release or an earlier one."""
    return model_file.decode(Path(path).read_bytes(), Model, str(path))[0]
