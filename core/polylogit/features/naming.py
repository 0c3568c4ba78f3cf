"""Finding what a user named, or else the nearest name there is."""

from collections.abc import Sequence
from difflib import get_close_matches

from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import Feature
from polylogit.table.cells import as_key

_LONGEST_COMPARED = 100  # comparing two texts takes time by the square of their length


def place_of(name: str, names: Sequence[str]) -> int | None:
    """Case and outer spaces count only where they tell two names apart."""
    if name in names:
        return names.index(name)
    key = as_key(name)
    return next((place for place, each in enumerate(names) if as_key(each) == key), None)


def nearest(name: str, names: Sequence[str]) -> str:
    by_key = {as_key(each)[:_LONGEST_COMPARED]: each for each in names}
    return by_key[get_close_matches(as_key(name)[:_LONGEST_COMPARED], by_key, 1, 0)[0]]


def find_feature(features: Sequence[Feature], name: str, option: str) -> int:
    names = [feature.name for feature in features]
    if (place := place_of(name, names)) is None:
        raise InvalidInput(
            "unknown_feature",
            f"{quote(name)} (in {option}) is not a feature of the model; the nearest is "
            f"{quote(nearest(name, names))}.",
        )
    return place
