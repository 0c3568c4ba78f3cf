"""Matching text to a category's levels inside the graph.

ONNX cannot trim text, and changes its case only by the host's locale. So each level becomes a regular
expression (RE2) for the spellings that `cells.as_key` gives one key.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from polylogit.features.feature import CategoryFeature
from polylogit.formats.onnx.graph import Graph
from polylogit.table.cells import ALWAYS_MISSING, as_key, as_text, is_whole
from polylogit.table.faults import BOOLEAN_ALIASES, MISSING_KEY

_SPACES = r"[\t-\r\x1c-\x1f\x85\pZ]*"  # what str.strip() removes
_KEYS_PER_PATTERN = 500  # a pooled level may have more keys than RE2 compiles at once
# Letters that fold to several, which RE2's own case folding leaves out: ß and the dotted capital I.
_EXPANSIONS = {"ss": "ß", "i\u0307": "İ"}
_TOKEN = re.compile("|".join([*_EXPANSIONS, "."]), re.DOTALL)


def level_indexes(graph: Graph, cells: str, category: CategoryFeature, na_values: Sequence[str]) -> str:
    """Each cell's index among the levels, or one past the last where it is scored as the average level."""
    members, average = dict(category.members), len(category.levels)
    if category.type == "boolean":
        members |= {alias: members.get(key, average) for alias, key in BOOLEAN_ALIASES.items()}
    members |= dict.fromkeys([*ALWAYS_MISSING, *map(as_key, na_values)], members.get(MISSING_KEY, average))
    keys_by_level: dict[int, list[str]] = {}
    for key, level in members.items():
        keys_by_level.setdefault(level, []).append(key)
    indexes: str | np.int64 = np.int64(average)
    for level, keys in keys_by_level.items():
        for start in range(0, len(keys), _KEYS_PER_PATTERN):
            matches = graph(
                "RegexFullMatch", cells, pattern=_pattern(keys[start : start + _KEYS_PER_PATTERN])
            )
            indexes = graph("Where", matches, np.int64(level), indexes)
    return graph("Identity", indexes)


def _pattern(keys: Iterable[str]) -> str:
    return f"(?i){_SPACES}(?:{'|'.join(map(_spellings, keys))}){_SPACES}"


def _spellings(key: str) -> str:
    if is_whole(key):
        sign = "[+-]?" if key == "0" else "" if key.startswith("-") else r"\+?"
        return rf"{sign}{key}(?:\.0*)?"
    literal = "".join(map(_token, _TOKEN.findall(key)))
    return f"{literal}0*" if as_text(f"{key}0") == key else literal  # a fraction's trailing zeros


def _token(text: str) -> str:
    escaped = "".join(letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}" for letter in text)
    return f"(?:{escaped}|{_EXPANSIONS[text]})" if text in _EXPANSIONS else escaped
