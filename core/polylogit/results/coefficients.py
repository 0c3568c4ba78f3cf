"""A model's coefficients in the data's own units, with their Wald statistics where those are valid."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from polylogit.arrays import Floats
from polylogit.model import Model
from polylogit.table.cells import Cell

Units: TypeAlias = Literal["original", "standardised", "bounded"]

_NORMAL_975 = 1.959963984540054
_MAX_PROBABILITY_SHIFT = 1e-6


@dataclass(frozen=True)
class Coefficient:
    term: str
    label: Cell
    coefficient: float
    odds_ratio: float | None
    std_error: float | None = None
    z: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


@dataclass(frozen=True)
class Coefficients:
    units: Units
    terms: tuple[Coefficient, ...]
    theta: list[float] | list[list[float]]
    scaler: dict[str, list[Any]]


def coefficients(model: Model) -> Coefficients:
    units, conversion = unit_conversion(model)
    values = (conversion @ model.weights.T).T
    labels = model.scored_classes
    if len(labels) > 1 and model.options.penalty == "none":
        values, labels = values[1:] - values[0], labels[1:]
    errors = model.report.std_errors if model.report else None
    names, stands_alone = term_names(model), _stands_alone(model)
    terms = [
        _coefficient(names[index], label, value, stands_alone[index], errors[row][index] if errors else None)
        for row, label in enumerate(labels)
        for index, value in enumerate(values[row].tolist())
        if index or model.options.fit_intercept
    ]
    encoder = model.encoder
    scaler = {
        "inputs": [input.name for input in encoder.inputs],
        "input_offset": encoder.offset.tolist(),
        "input_scale": encoder.scale.tolist(),
        "terms": names[1:],
        "term_offset": model.term_offset.tolist(),
        "term_scale": model.term_scale.tolist(),
    }
    theta = model.theta[:, 0 if model.options.fit_intercept else 1 :]
    return Coefficients(units, tuple(terms), (theta[0] if len(theta) == 1 else theta).tolist(), scaler)


def term_names(model: Model) -> list[str]:
    inputs = model.encoder.inputs
    return ["intercept"] + [
        "*".join(
            inputs[index].name + (f"^{power}" if power > 1 else "") for index, power in Counter(term).items()
        )
        for term in model.polynomial.terms
    ]


def unit_conversion(model: Model) -> tuple[Units, "scipy.sparse.csr_array[np.float64]"]:
    """The units to report in, and the matrix that takes `model.weights` there. Indicators are always 0/1."""
    if model.encoder.scaling == "bounded" and model.encoder.numbers:
        return "bounded", _conversion(model, numbers_too=False)
    if not model.encoder.standardises:
        return "original", _conversion(model, numbers_too=False)
    with np.errstate(over="ignore", invalid="ignore"):
        original = _conversion(model, numbers_too=True)
        # Far from the origin, large terms cancel. A probability moves by at most a quarter of the rounding.
        rounding = np.finfo(float).eps * (np.abs(original @ model.weights.T).T @ _largest_terms(model)).max()
    if rounding / 4 <= _MAX_PROBABILITY_SHIFT:
        return "original", original
    return "standardised", _conversion(model, numbers_too=False)


def _conversion(model: Model, numbers_too: bool) -> "scipy.sparse.csr_array[np.float64]":
    """Multiplies out each term's product of (raw - offset) / scale by the binomial theorem."""
    encoder = model.encoder
    is_converted = np.array([numbers_too or input.kind != "number" for input in encoder.inputs])
    slopes = np.where(is_converted, 1 / encoder.scale, 1.0)
    shifts = np.where(is_converted, -encoder.offset / encoder.scale, 0.0)
    place = {term: index for index, term in enumerate([(), *model.polynomial.terms])}
    entries = []
    for term, source in place.items():
        expansions = [
            [
                (
                    (index,) * kept,
                    math.comb(power, kept) * slopes[index] ** kept * shifts[index] ** (power - kept),
                )
                for kept in range(0 if shifts[index] else power, power + 1)
            ]
            for index, power in Counter(term).items()
        ]
        for choice in product(*expansions):
            target = place[sum((factors for factors, _ in choice), ())]
            entries.append((target, source, math.prod(amount for _, amount in choice)))
    targets, sources, amounts = zip(*entries, strict=True)
    return scipy.sparse.csr_array(
        (np.array(amounts, float), (targets, sources)), shape=(len(place), len(place))
    )


def _largest_terms(model: Model) -> Floats:
    """The size that each term in original units can reach within the training range."""
    sizes = np.ones((1 + model.n_terms, 1))
    for index, feature in enumerate(model.encoder.numbers):
        sizes[1 + index] = max(-feature.low, feature.high)
    model.polynomial.expand(sizes[1:])
    return sizes[:, 0]


def _stands_alone(model: Model) -> list[bool]:
    """Whether each term's column is in no power or product, so that it has one odds ratio."""
    inputs, terms = model.encoder.inputs, model.polynomial.terms
    entangled = {inputs[index].feature for term in terms if len(term) > 1 for index in term}
    return [True] + [inputs[term[0]].feature not in entangled for term in terms]


def _coefficient(
    term: str, label: Cell, value: float, stands_alone: bool, error: float | None
) -> Coefficient:
    odds_ratio = math.exp(value) if stands_alone and value < 700 else None
    if not error:
        return Coefficient(term, label, value, odds_ratio)
    z, margin = value / error, _NORMAL_975 * error
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return Coefficient(term, label, value, odds_ratio, error, z, p_value, value - margin, value + margin)
