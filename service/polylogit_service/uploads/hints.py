"""What the request and the model say about a file before it is opened."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from polylogit.features.feature import Feature
from polylogit.model import Model
from polylogit.table.cells import ALWAYS_MISSING, fold


@dataclass(frozen=True)
class Hints:
    """Names are folded. `features` and `layouts` are empty in training."""

    header: bool | None
    markers: frozenset[str]  # the spellings of a missing value
    text_columns: frozenset[str]
    features: Mapping[str, Feature]
    layouts: Sequence[Sequence[str]]  # what the columns of unnamed rows may be
    verbatim: bool = False  # every column is text, as written

    @classmethod
    def of(
        cls, header: bool | None, na_values: Sequence[str], text_columns: Iterable[str], model: Model | None
    ) -> "Hints":
        text = frozenset(map(fold, text_columns))
        if model is None:
            return cls(header, _spellings(na_values), text, {}, [])
        target = {fold(model.layout.target)} if model.layout.target else set()
        layouts = [[fold(feature.name) for feature in model.features]]
        if not model.layout.named:
            columns = [fold(name) for name in model.layout.columns]
            layouts += [columns, [name for name in columns if name not in target]]
        features = dict(zip(layouts[0], model.features, strict=True))
        return cls(header, _spellings(model.options.na_values), text | target, features, layouts)

    @property
    def training(self) -> bool:
        return not self.features

    def is_missing(self, cell: str) -> bool:
        return fold(cell) in self.markers


def _spellings(na_values: Sequence[str]) -> frozenset[str]:
    given = [marker.strip() for marker in na_values]
    return frozenset([*ALWAYS_MISSING, *given, *map(fold, given)])
