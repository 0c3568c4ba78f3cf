"""The products of inputs that the option `terms` lists."""

import math
from collections.abc import Sequence
from itertools import combinations, product

from polylogit.basis.term_reader import ListedTerm, TermReader
from polylogit.errors import LimitExceeded, quote
from polylogit.features.feature import Feature
from polylogit.features.term_spelling import bad_term
from polylogit.transforms.transform import Transform

_MOST_PRODUCTS = 200_000  # past any limit that a fit could meet, and quick to list


def chosen_terms(
    features: Sequence[Feature], texts: Sequence[str], references: dict[int, int], intercept: bool
) -> list[tuple[Transform, ...]]:
    """In the order of `texts`. `references` holds the reference level of each category that has one."""
    reader = TermReader(features)
    terms = [term for text in texts for term in reader.read(text)]
    spanned: set[tuple[tuple[Transform, ...], frozenset[int]]] = {((), frozenset())} if intercept else set()
    products: dict[ListedTerm, list[tuple[Transform, ...]]] = {}
    count = 0
    for term in sorted(terms, key=lambda term: len(term.categories)):
        if (term.fixed, frozenset(term.categories)) in spanned:
            raise bad_term(term.text, "is listed twice; keep one")
        for coding in _codings(term, spanned, references):
            levels = [
                [
                    each
                    for each in reader.inputs[place]
                    if is_full or each is not reader.inputs[place][references[place]]
                ]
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
    term: ListedTerm, spanned: set[tuple[tuple[Transform, ...], frozenset[int]]], references: dict[int, int]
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
