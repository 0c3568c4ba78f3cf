"""The columns whose effect must only rise or only fall."""

from collections.abc import Sequence

import numpy as np

from polylogit.arrays import Ints, Mask
from polylogit.basis.basis import Basis
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit.features.feature import Dropped, Feature
from polylogit.features.naming import find_features
from polylogit.options import Options
from polylogit.table.decision import DecisionRule
from polylogit.transforms.indicator import Indicator
from polylogit.transforms.ramp import Ramp


def monotone_features(
    features: Sequence[Feature], options: Options, dropped: Sequence[Dropped] = ()
) -> list[int]:
    if not options.monotone:
        return []
    return find_features(features, list(map(str, options.monotone)), "monotone", ("number",), dropped)


def directions(features: Sequence[Feature], options: Options, rule: DecisionRule) -> Ints:
    """For each feature, 1 if the log odds of the second class may only rise, -1 if only fall, or else 0."""
    found = np.zeros(len(features), int)
    if options.monotone:
        is_second = rule.positive == 1
        signs = [1 if (word == "increasing") == is_second else -1 for word in options.monotone.values()]
        found[monotone_features(features, options)] = signs
    return found


def term_signs(basis: Basis, by_feature: Ints) -> Ints:
    """The sign that each term's weight must keep, or 0, in a polynomial or among chosen terms.

    A monotone input may be multiplied by indicators, which are never negative, and by nothing else.
    """
    signs = np.zeros(basis.n_terms, int)
    companions: dict[int, set[int]] = {}
    for place, term in enumerate(basis.terms.factors if by_feature.any() else ()):
        inputs = [basis.inputs[index] for index in term]
        held = next(
            (each for each in inputs if by_feature[each.feature] and not isinstance(each, Indicator)), None
        )
        if held is None:
            continue
        inputs.remove(held)
        others, name = {each.feature for each in inputs}, basis.features[held.feature].name
        if not all(isinstance(each, Indicator) and not each.offset for each in inputs) or (
            companions.setdefault(held.feature, others) != others
        ):
            raise InvalidInput(
                "invalid_term",
                f"The term {quote(basis.term_names[place])} could turn the effect of {quote(name)}, which is "
                "monotone; list that column once, alone or times a category, or leave terms out.",
            )
        falls = isinstance(held, Ramp) and held.end < held.start
        signs[place] = by_feature[held.feature] * (-1 if falls else 1)
    return signs


def monotone_notices(basis: Basis, options: Options, held: Mask) -> list[Notice]:
    """What `monotone` has cost a polynomial. `held` marks the terms that it keeps at 0."""
    notices = []
    if held.any():
        names = listing([basis.term_names[place] for place in np.flatnonzero(held)])
        message = f"The data go against monotone for {names}, whose effect is therefore held flat."
        notices.append(Notice("monotone_binds", message))
    if options.monotone and options.degree != 1 and not options.terms:
        message = (
            f"To stay monotone in a polynomial, the effect of {listing(list(options.monotone))} is in no "
            "power or product; basis piecewise lets it bend."
        )
        notices.append(Notice("monotone_is_straight", message))
    return notices
