"""Which level of a category has no indicator, so that the others are measured against it."""

from collections.abc import Sequence
from typing import cast

from polylogit.errors import InvalidInput, quote
from polylogit.features.category import CategoryFeature
from polylogit.features.feature import Dropped, Feature
from polylogit.features.naming import NameIndex, find_features
from polylogit.options import Options
from polylogit.table.cells import as_text


def given_references(
    features: Sequence[Feature], options: Options, dropped: Sequence[Dropped] = ()
) -> dict[int, int]:
    """By a feature's index, the level that `reference` names."""
    if not options.reference:
        return {}
    places = find_features(
        features, list(map(str, options.reference)), "reference", ("category", "boolean"), dropped
    )
    references = {}
    for place, value in zip(places, map(as_text, options.reference.values()), strict=True):
        category = cast(CategoryFeature, features[place])
        levels = NameIndex(category.levels)
        if (level := levels.place(value)) is None:
            raise InvalidInput(
                "unknown_level",
                f"In the option reference, {quote(value)} is not a level of {quote(category.name)}; the "
                f"nearest is {quote(levels.nearest(value))}.",
            )
        references[place] = level
    return references


def references(features: Sequence[Feature], options: Options) -> dict[int, int]:
    """A penalty shares an effect out among all levels. With none, or two levels, one is the reference."""
    firsts = {
        place: 0
        for place, feature in enumerate(features)
        if isinstance(feature, CategoryFeature) and (options.penalty == "none" or len(feature.levels) == 2)
    }
    return firsts | given_references(features, options)
