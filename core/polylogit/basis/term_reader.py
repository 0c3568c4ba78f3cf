"""From a term's text to the transforms that it names. Any term of /coefficients can be read back."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import Feature
from polylogit.features.naming import NameIndex
from polylogit.features.numeric import NumericFeature
from polylogit.features.term_spelling import Factor, bad_term, factors_of
from polylogit.table.columns import Cells, Table
from polylogit.transforms.indicator import Indicator, IsLevel, IsMissing
from polylogit.transforms.negation import IsNotLevel, IsPresent
from polylogit.transforms.ramp import Ramp
from polylogit.transforms.transform import Transform

_RAMP = re.compile(r"ramp\(.+,([^,]+),([^,]+)\)", re.DOTALL)
_MOST_CHOICES = 10_000


@dataclass(frozen=True)
class ListedTerm:
    """`fixed` are inputs that it names, repeated for powers, and `categories` the features that it names."""

    text: str
    fixed: tuple[Transform, ...]
    categories: tuple[int, ...]


class TermReader:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._columns = NameIndex([feature.name for feature in features])
        self.inputs = [
            (replace(each, marks_missing=True) if isinstance(each, NumericFeature) else each).inputs(index)
            for index, each in enumerate(features)
        ]

    def read(self, text: str) -> list[ListedTerm]:
        """Several terms where a factor such as `month(day)` stands for several inputs."""
        choices: list[list[Transform]] = []
        categories, factors = [], factors_of(text, self._columns)
        for factor in factors:
            inputs, power = self.inputs[factor.place], factor.power
            if isinstance(inputs[0], IsLevel) and self._columns.place(factor.text) == factor.place:
                categories.append(factor.place)
                power = sum(each.power for each in factors if each.place == factor.place)
            else:
                choices += [inputs := self._named(text, factor)] * power
            if power > 1 and isinstance(inputs[0], Indicator):
                name = quote(self._features[factor.place].name)
                raise bad_term(
                    text, f"multiplies the levels of {name} by themselves; name it once, with no power"
                )
        if math.prod(map(len, choices)) > _MOST_CHOICES:
            raise bad_term(text, "multiplies too many cycles; split it")
        return [
            ListedTerm(text, tuple(sorted(fixed, key=repr)), tuple(sorted(categories)))
            for fixed in product(*choices)
        ]

    def _named(self, text: str, factor: Factor) -> list[Transform]:
        by_name, names = self._spellings[factor.place]
        for guess in (factor.text, re.sub(r"\s*(!?=)\s*", r"\1", factor.text, count=1)):
            if (place := names.place(guess)) is not None:
                return [list(by_name.values())[place]]
        if factor.text.startswith("ramp("):
            return [self._ramp(text, factor)]
        if family := [each for name, each in by_name.items() if name.startswith(f"{factor.text}=")]:
            return family
        nearest = quote(names.nearest(factor.text))
        raise bad_term(text, f"names {quote(factor.text)}, which the data lack; the nearest is {nearest}")

    def _ramp(self, text: str, factor: Factor) -> Ramp:
        feature = self._features[factor.place]
        if (knots := _RAMP.fullmatch(factor.text)) and isinstance(feature, NumericFeature):
            cells = Cells(np.arange(2), [knot.strip() for knot in knots.groups()])
            with suppress(InvalidInput):
                start, end = feature.read(cells, Table([cells], [feature.name], range(2))).tolist()
                if 0 < abs(end - start) < math.inf:
                    return Ramp(feature=factor.place, start=start, end=end)
        raise bad_term(text, "needs a number or date and two different values of it, like ramp(age, 30, 45)")

    @cached_property
    def _spellings(self) -> list[tuple[dict[str, Transform], NameIndex]]:
        named = (
            {each.name(feature): each for each in (*inputs, *filter(None, map(_negated, inputs)))}
            for feature, inputs in zip(self._features, self.inputs, strict=True)
        )
        return [(by_name, NameIndex(list(by_name))) for by_name in named]


def _negated(indicator: Transform) -> Transform | None:
    if isinstance(indicator, IsLevel):
        return IsNotLevel(feature=indicator.feature, level=indicator.level, share=1 - indicator.share)
    if isinstance(indicator, IsMissing):
        return IsPresent(feature=indicator.feature, share=1 - indicator.share)
    return None
