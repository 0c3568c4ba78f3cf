"""The choices a user can make about training, and the rules that they must keep."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

from polylogit.errors import InvalidInput, quote
from polylogit.table.cells import DEFAULT_NA_VALUES, Cell

Scaling: TypeAlias = Literal["standard", "bounded", "terms", "none"]
Penalty: TypeAlias = Literal["l2", "none"]
Solver: TypeAlias = Literal["auto", "newton", "lbfgs", "gradient_descent"]

DEFAULT_LEARNING_RATE = 0.1
PENALTY_OPTIONS = ("C", "degree_penalty", "interaction_penalty", "column_penalties", "shrink_rare_levels")


@dataclass(frozen=True)
class Options:
    """None leaves a choice to its default or, where `degree` is auto, to the search."""

    degree: int | Literal["auto"] = "auto"
    C: float | Literal["auto"] = "auto"
    penalty: Penalty = "l2"
    scaling: Scaling | None = None
    degree_penalty: float | None = None
    interaction_penalty: float | None = None
    column_penalties: Mapping[str, float] | None = None
    category_products: bool | None = None
    shrink_rare_levels: bool | None = None
    solver: Solver = "auto"
    learning_rate: float | None = None
    max_iter: int = 1000
    tol: float = 1e-8
    fit_intercept: bool = True
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    sample_weight: str | Sequence[float] | None = None
    threshold: float | None = None
    positive_class: Cell | None = None
    test_size: float | None = None
    seed: int = 0
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    na_values: Sequence[str] = DEFAULT_NA_VALUES

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Options from names that may be misspelt, and from numpy's or pandas' values."""
        for name in given.keys() - _DEFAULTS.keys():
            raise InvalidInput("unknown_option", f"There is no option {quote(name)}; check its spelling.")
        return cls(
            **{name: value if name == "sample_weight" else _plain(value) for name, value in given.items()}
        )

    def __post_init__(self) -> None:
        self._check_values()
        self._check_effects()

    def _check_values(self) -> None:
        for name, (holds, expected) in _RULES.items():
            if (value := getattr(self, name)) is not _DEFAULTS[name] and not holds(value):
                raise InvalidInput("invalid_option", f"{name} must be {expected}, not {quote(value)}.")

    def _check_effects(self) -> None:
        if self.solver != "gradient_descent" and self.learning_rate is not None:
            raise without_effect("learning_rate", "unless solver is gradient_descent")
        if self.penalty == "none":
            for name in PENALTY_OPTIONS:
                if getattr(self, name) not in (None, "auto"):
                    raise without_effect(name, "when penalty is none")
        if self.degree == 1:
            for name in ("degree_penalty", "interaction_penalty", "category_products"):
                if getattr(self, name) is not None:
                    raise without_effect(name, "at degree 1")


_DEFAULTS = {field.name: field.default for field in fields(Options)}


def without_effect(name: str, when: str) -> InvalidInput:
    return InvalidInput("option_without_effect", f"{name} has no effect {when}; leave it out.")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _are_texts(value: object) -> bool:
    return (
        isinstance(value, Collection)
        and not isinstance(value, str)
        and all(isinstance(v, str) for v in value)
    )


def _between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]


def _whole(value: object, low: int) -> bool:
    return isinstance(value, Integral) and _between(value, low, math.inf)


def _are_weights(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(_between(weight, 1e-12, 1e12) for weight in value.values())
    return value == "balanced"


_Rule: TypeAlias = tuple[Callable[[Any], bool], str]


def _number(low: float, high: float) -> _Rule:
    return lambda value: _between(value, low, high), f"a number from {low:g} to {high:g}"


def _one_of(choices: Any) -> _Rule:
    return lambda value: value in get_args(choices), f"one of {', '.join(map(repr, get_args(choices)))}"


def _or_auto(rule: _Rule) -> _Rule:
    return lambda value: value == "auto" or rule[0](value), f"auto or {rule[1]}"


_SWITCH: _Rule = (lambda value: isinstance(value, bool), "true or false")
_TEXTS: _Rule = (_are_texts, "a list of strings")

# The ranges are wide enough for any real use, and narrow enough that no power of them overflows.
_RULES: dict[str, _Rule] = {
    "degree": _or_auto((lambda value: _whole(value, 1), "a whole number from 1")),
    "C": _or_auto(_number(1e-12, 1e15)),
    "penalty": _one_of(Penalty),
    "scaling": _one_of(Scaling),
    "degree_penalty": _number(1e-3, 1e6),
    "interaction_penalty": _number(1e-6, 1e12),
    "column_penalties": (
        lambda value: (
            isinstance(value, Mapping) and all(_between(each, 1e-3, 1e3) for each in value.values())
        ),
        "a map from columns to numbers between 0.001 and 1000",
    ),
    "category_products": _SWITCH,
    "shrink_rare_levels": _SWITCH,
    "solver": _one_of(Solver),
    "learning_rate": _number(1e-30, 1e6),
    "max_iter": (lambda value: _whole(value, 0), "a whole number from 0"),
    "tol": _number(0, 1),
    "fit_intercept": _SWITCH,
    "class_weight": (_are_weights, "balanced, or a map from classes to weights between 1e-12 and 1e12"),
    "threshold": _number(0, 1),
    "test_size": (lambda value: _between(value, 0, 1) and 0 < value < 1, "between 0 and 1"),
    "seed": (lambda value: _whole(value, 0) and value < 2**63, "a whole number from 0 to 2^63 - 1"),
    "features": (lambda value: _are_texts(value) and len(value) > 0, "a list of at least one string"),
    "exclude": _TEXTS,
    "categorical": _TEXTS,
    "na_values": _TEXTS,
}
