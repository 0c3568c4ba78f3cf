"""The choices a user can make about training, and the rules that they must keep."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

from polylogit.data.cells import DEFAULT_NA_VALUES, Cell
from polylogit.errors import InvalidInput, quote

Scaling: TypeAlias = Literal["standard", "bounded", "terms", "none"]
Penalty: TypeAlias = Literal["l2", "none"]
Solver: TypeAlias = Literal["auto", "newton", "lbfgs", "gradient_descent"]

DEFAULT_LEARNING_RATE = 0.1

# Wide enough for any real use, and narrow enough that no power of them overflows.
_RANGES = {
    "C": (1e-12, 1e15),
    "degree_penalty": (1e-3, 1e6),
    "interaction_penalty": (1e-6, 1e12),
    "learning_rate": (1e-30, 1e6),
    "tol": (0, 1),
    "threshold": (0, 1),
}


@dataclass(frozen=True)
class Options:
    """None leaves a choice to its default or, where `degree` is auto, to the search."""

    degree: int | Literal["auto"] = "auto"
    C: float | Literal["auto"] = "auto"
    penalty: Penalty = "l2"
    scaling: Scaling | None = None
    degree_penalty: float | None = None
    interaction_penalty: float | None = None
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
        self._require("penalty", self.penalty is not None, "'l2' or 'none'")  # scikit-learn's None is "none"
        for name, default in _DEFAULTS.items():
            self._require(
                name, default is None or getattr(self, name) is not None, "left out or given a value"
            )
        for name in ("fit_intercept", "category_products", "shrink_rare_levels"):
            self._require(name, isinstance(getattr(self, name), bool | None), "true or false")
        for name, choices in (("penalty", Penalty), ("scaling", Scaling), ("solver", Solver)):
            allowed = get_args(choices)
            self._require(name, getattr(self, name) in (*allowed, None), f"one of {', '.join(allowed)}")
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            is_open = value is None or (name, value) == ("C", "auto")
            self._require(name, is_open or _between(value, low, high), f"a number from {low:g} to {high:g}")
        self._require(
            "degree", self.degree == "auto" or _whole(self.degree, 1), "auto or a whole number from 1"
        )
        self._require("max_iter", _whole(self.max_iter, 0), "a whole number from 0")
        self._require("seed", _whole(self.seed, 0) and self.seed < 2**63, "a whole number from 0 to 2^63 - 1")
        share = self.test_size
        self._require(
            "test_size", share is None or (_between(share, 0, 1) and 0 < share < 1), "between 0 and 1"
        )
        for name in ("features", "exclude", "categorical", "na_values"):
            self._require(
                name, getattr(self, name) is None or _are_texts(getattr(self, name)), "a list of strings"
            )
        self._require("features", self.features is None or len(self.features) > 0, "at least one column")
        weights = self.class_weight
        self._require(
            "class_weight",
            all(_between(weight, 1e-12, 1e12) for weight in weights.values())
            if isinstance(weights, Mapping)
            else weights in ("balanced", None),
            "balanced, or a map from classes to weights between 1e-12 and 1e12",
        )

    def _check_effects(self) -> None:
        if self.solver != "gradient_descent" and self.learning_rate is not None:
            raise without_effect("learning_rate", "unless solver is gradient_descent")
        if self.penalty == "none":
            for name in ("C", "degree_penalty", "interaction_penalty", "shrink_rare_levels"):
                if getattr(self, name) not in (None, "auto"):
                    raise without_effect(name, "when penalty is none")
        if self.degree == 1:
            for name in ("degree_penalty", "interaction_penalty", "category_products"):
                if getattr(self, name) is not None:
                    raise without_effect(name, "at degree 1")

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise InvalidInput(
                "invalid_option", f"{name} must be {expected}, not {quote(getattr(self, name))}."
            )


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
