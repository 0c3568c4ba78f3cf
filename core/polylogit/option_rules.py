"""How an option is declared: its default, its help text, and the values that it takes."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, get_args


@dataclass(frozen=True)
class Rule:
    """`expected` completes "It must be …". `bounds` are those of a number, for a schema to show."""

    holds: Callable[[Any], bool]
    expected: str
    bounds: tuple[float, float] | None = None


def option(default: Any, help: str, rule: Rule, *, means: object = None) -> Any:
    """A field of `Options`. `means` is what a default of None comes to."""
    return field(default=default, metadata={"help": help, "rule": rule, "means": means})


def is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]


def number(low: float, high: float) -> Rule:
    return Rule(lambda value: is_between(value, low, high), f"a number from {low:g} to {high:g}", (low, high))


def whole(low: int, high: float = math.inf) -> Rule:
    return Rule(
        lambda value: isinstance(value, Integral) and is_between(value, low, high),
        f"a whole number from {low}" + f" to {high:,}" * (high < math.inf),
    )


def one_of(choices: Any) -> Rule:
    names = get_args(choices)
    return Rule(lambda value: value in names, f"one of {', '.join(map(repr, names))}")


def or_word(word: str, rule: Rule) -> Rule:
    return Rule(lambda value: value == word or rule.holds(value), f"{word} or {rule.expected}")


def map_of(keys: str, values: Rule) -> Rule:
    return Rule(
        lambda value: isinstance(value, Mapping) and all(map(values.holds, value.values())),
        f"a map from {keys}, each to {values.expected}",
    )


def _are_texts(value: object) -> bool:
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    return is_list and all(isinstance(each, str) for each in value)  # type: ignore[attr-defined]


def _are_tags(value: object) -> bool:
    """A colon parts a name from its value where models are looked up by tag."""
    return (
        isinstance(value, Mapping)
        and len(value) <= 32
        and all(_is_short(name, 64) and name and ":" not in name for name in value)
        and all(_is_short(text, 256) for text in value.values())
    )


def _is_short(text: object, length: int) -> bool:
    return isinstance(text, str) and len(text) <= length and text.isprintable()


def checked_with_the_rows(expected: str) -> Rule:
    return Rule(lambda value: True, expected)


LEVEL = Rule(lambda value: isinstance(value, str | Real), "one of its levels")
SHARE = Rule(lambda value: is_between(value, 0, 1) and 0 < value < 1, "between 0 and 1")
SWITCH = Rule(lambda value: isinstance(value, bool), "true or false")
TAGS = Rule(
    _are_tags, "a map from up to 32 names (64 characters at most, no colon) to one-line texts (256 at most)"
)
TEXT = Rule(lambda value: isinstance(value, str), "a string")
TEXTS = Rule(_are_texts, "a list of strings")
SOME_TEXTS = Rule(lambda value: _are_texts(value) and len(value) > 0, "a list of at least one string")
