"""The products of inputs that the option `terms` lists."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from polylogit.errors import LimitExceeded, quote
from polylogit.features.feature import Feature
from polylogit.features.naming import NameIndex
from polylogit.features.numeric import NumericFeature
from polylogit.features.term_spelling import Factor, bad_term, factors_of
from polylogit.transforms.indicator import Indicator, IsLevel
from polylogit.transforms.transform import Transform

_MOST_PRODUCTS = 200_000  # past any limit that a fit could meet, and quick to list


@dataclass(frozen=True)
class _Term:
    """`fixed` are inputs that it names, repeated for powers, and `categories` the features that it names."""

    text: str
    fixed: tuple[Transform, ...]
    categories: tuple[int, ...]


def chosen_terms(
    features: Sequence[Feature], texts: Sequence[str], references: dict[int, int], intercept: bool
) -> list[tuple[Transform, ...]]:
    """In the order of `texts`. `references` holds the reference level of each category that has one."""
    reader = _TermReader(features)
    terms = [term for text in texts for term in reader.read(text)]
    spanned: set[tuple[tuple[Transform, ...], frozenset[int]]] = {((), frozenset())} if intercept else set()
    products: dict[_Term, list[tuple[Transform, ...]]] = {}
    count = 0
    for term in sorted(terms, key=lambda term: len(term.categories)):
        if (term.fixed, frozenset(term.categories)) in spanned:
            raise bad_term(term.text, "is listed twice; keep one")
        for coding in _codings(term, spanned, references):
            levels = [
                [each for each in reader.inputs[place] if is_full or each != reader.level(place, references)]
                for place, is_full in coding.items()
            ]
            if (count := count + math.prod(map(len, levels))) > _MOST_PRODUCTS:
                raise LimitExceeded(
                    "too_many_terms",
                    f"With {quote(term.text)}, terms stands for over {_MOST_PRODUCTS:,} terms; list fewer.",
                )
            products.setdefault(term, []).extend((*term.fixed, *each) for each in product(*levels))
    found: dict[frozenset[tuple[Transform, int]], tuple[Transform, ...]] = {}
    for term in terms:
        for inputs in products[term]:
            if (
                found.setdefault(frozenset((each, inputs.count(each)) for each in inputs), inputs)
                is not inputs
            ):
                raise bad_term(term.text, "repeats a part of another term; keep one")
    return list(found.values())


def _codings(
    term: _Term, spanned: set[tuple[tuple[Transform, ...], frozenset[int]]], references: dict[int, int]
) -> list[dict[int, bool]]:
    """Products of the term's categories, each with all its levels (True) or without its reference (False).

    This is the rule of statistical formulas (patsy's): a category keeps its reference level in a term only
    where the model lacks the same term without that category. `spanned` is what earlier terms cover.
    """
    contrasted = [place for place in term.categories if place in references]
    whole = {place: True for place in term.categories if place not in references}
    if 2 ** len(contrasted) > _MOST_PRODUCTS**0.5:
        raise bad_term(term.text, "multiplies too many categories; split it")
    codings: list[dict[int, bool]] = []
    for size in range(len(contrasted) + 1):
        for subset in combinations(contrasted, size):
            if (key := (term.fixed, frozenset([*subset, *whole]))) not in spanned:
                spanned.add(key)
                codings.append(dict.fromkeys(subset, False) | whole)
    while pair := next((pair for pair in combinations(codings, 2) if _absorbs(*pair)), None):
        shorter, longer = pair
        longer |= dict.fromkeys(longer.keys() - shorter.keys(), True)
        codings.remove(shorter)
    return codings


def _absorbs(shorter: dict[int, bool], longer: dict[int, bool]) -> bool:
    return len(longer) == len(shorter) + 1 and shorter.items() <= longer.items()


class _TermReader:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._columns = NameIndex([feature.name for feature in features])
        self.inputs = [
            (replace(each, marks_missing=True) if isinstance(each, NumericFeature) else each).inputs(index)
            for index, each in enumerate(features)
        ]
        self._spelt = [
            [each.name(feature) for each in inputs]
            for feature, inputs in zip(features, self.inputs, strict=True)
        ]
        self._names = list(map(NameIndex, self._spelt))

    def level(self, place: int, references: dict[int, int]) -> Transform:
        return self.inputs[place][references[place]]

    def read(self, text: str) -> list[_Term]:
        """Several terms where a factor such as `month(day)` stands for several inputs."""
        choices: list[list[Transform]] = []
        categories, marked = [], []
        for factor in factors_of(text, self._columns):
            inputs = self.inputs[factor.place]
            if isinstance(inputs[0], IsLevel) and self._columns.place(factor.text) == factor.place:
                categories.append(factor.place)
            else:
                choices += [inputs := self._named(text, factor)] * factor.power
            marked += [factor.place] * factor.power * isinstance(inputs[0], Indicator)
            if marked.count(factor.place) > 1:
                name = quote(self._features[factor.place].name)
                raise bad_term(
                    text, f"multiplies the levels of {name} by themselves; name it once, with no power"
                )
        return [
            _Term(text, tuple(sorted(fixed, key=repr)), tuple(sorted(categories)))
            for fixed in product(*choices)
        ]

    def _named(self, text: str, factor: Factor) -> list[Transform]:
        inputs, spelt, names = self.inputs[factor.place], self._spelt[factor.place], self._names[factor.place]
        for guess in (factor.text, re.sub(r"\s*=\s*", "=", factor.text)):
            if (place := names.place(guess)) is not None:
                return [inputs[place]]
        if family := [
            each for each, name in zip(inputs, spelt, strict=True) if name.startswith(f"{factor.text}=")
        ]:
            return family
        nearest = quote(names.nearest(factor.text))
        raise bad_term(text, f"names {quote(factor.text)}, which the data lack; the nearest is {nearest}")
