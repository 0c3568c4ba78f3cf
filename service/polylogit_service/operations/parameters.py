"""Options that arrive as text, in a query string or a form, as the values that JSON would have held."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from polylogit.errors import InvalidInput, quote
from polylogit.table.cells import as_number, fold, is_whole

BODY_ONLY = frozenset({"X", "y"})

_TEXT = {"model_id", "target", "dataset", "sheet", "positive_class", "cursor"}
_TEXT_LISTS = {"features", "exclude", "categorical", "na_values", "columns"}
_BOOLEANS = {"true": True, "false": False}


def decode(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    return {name: _option(name, repeats) for name, repeats in texts.items()}


def given_twice(name: str) -> InvalidInput:
    return InvalidInput("duplicate_option", f"{quote(name)} is given more than once; keep one.")


def _option(name: str, texts: list[str]) -> Any:
    if name in BODY_ONLY:
        raise InvalidInput(
            "invalid_option", f"{name} belongs in a JSON body; with a file, name the labels by target."
        )
    if name in _TEXT_LISTS:
        return texts
    if name == "axis" or (name == "sample_weight" and len(texts) > 1):
        return [_value(text) for text in texts]
    if len(texts) > 1:
        raise given_twice(name)
    return texts[0] if name in _TEXT or name == "sample_weight" else _value(texts[0])


def _value(text: str) -> Any:
    """A boolean, a number or a map if the text spells one. Validation refuses what is of the wrong type."""
    if fold(text) in _BOOLEANS:
        return _BOOLEANS[fold(text)]
    if is_whole(text):
        return int(text.partition(".")[0])
    if (number := as_number(text)) is not None:
        return number
    if text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
