"""Finding what a user named, or else the nearest name there is."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import Dropped, Feature
from polylogit.table.cells import as_key

_LONGEST_COMPARED = 100  # comparing two texts takes time by the square of their length


class NameIndex:
    """Case and outer spaces count only where they tell two names apart."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: place for place, name in enumerate(names)}

    def place(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._by_key.get(as_key(name))

    def nearest(self, name: str) -> str:
        places = {key[:_LONGEST_COMPARED]: place for key, place in self._by_key.items()}
        return self._names[places[get_close_matches(as_key(name)[:_LONGEST_COMPARED], places, 1, 0)[0]]]

    @cached_property
    def stars(self) -> list[int]:
        return [name.count("*") for name in self._names]

    @cached_property
    def most_stars(self) -> int:
        return max(self.stars)

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {as_key(name): place for name, place in reversed(self._exact.items())}


def find_features(
    features: Sequence[Feature],
    wanted: Sequence[str],
    option: str,
    types: tuple[str, ...] = (),
    dropped: Sequence[Dropped] = (),
) -> list[int]:
    """The places of the features that an option names. If there are `types`, each must be of one."""
    names = NameIndex([feature.name for feature in features])
    valid = [feature.name for feature in features if feature.type in types or not types]
    places = []
    for name in wanted:
        if (place := names.place(name)) is not None and features[place].name in valid:
            places.append(place)
            continue
        cause = "is not a feature" if place is None else f"is a {features[place].type}, not a {types[0]}"
        if (left_out := NameIndex([each.name for each in dropped]).place(name)) is not None:
            cause = f"is left out of the model ({dropped[left_out].reason})"
        remedy = (
            f"the nearest valid name is {quote(NameIndex(valid).nearest(name))}" if valid else "leave it out"
        )
        raise InvalidInput("unknown_feature", f"In the option {option}, {quote(name)} {cause}; {remedy}.")
    if len(set(places)) < len(places):
        twice = next(place for place in places if places.count(place) > 1)
        raise InvalidInput("invalid_option", f"{option} names {quote(features[twice].name)} twice; keep one.")
    return places
