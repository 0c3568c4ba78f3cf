"""A model's coefficients in the data's own units, with their Wald statistics where those are valid."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from polylogit.arrays import Floats
from polylogit.basis.basis import Basis
from polylogit.errors import Notice
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.results.likelihood import Likelihood, likelihood
from polylogit.results.odds_ratios import odds_ratio_notes, why_no_odds_ratio
from polylogit.table.cells import Cell
from polylogit.transforms.affine import Affine
from polylogit.transforms.indicator import Indicator

Units: TypeAlias = Literal["original", "standardised", "bounded"]

_UNRECORDED = "the fit was penalised, searched, weighted, collinear or not converged"  # by format 1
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
    odds_ratio_low: float | None = None
    odds_ratio_high: float | None = None


@dataclass(frozen=True)
class Coefficients(Likelihood):
    units: Units
    terms: tuple[Coefficient, ...]
    theta: list[float] | list[list[float]]
    scaler: dict[str, list[Any]]
    notes: tuple[Notice, ...]  # why figures are None


def coefficients(model: FittedModel) -> Coefficients:
    basis = model.basis
    units, conversion = unit_conversion(model)
    values = (conversion @ model.weights.T).T
    labels = model.scored_classes
    if len(labels) > 1 and not model.penalised:
        values, labels = values[1:] - values[0], labels[1:]
    errors = model.report.std_errors if model.report else None
    names, reasons = ["intercept", *basis.term_names], why_no_odds_ratio(model, units)
    terms = [
        _coefficient(names[index], label, value, not reasons[index], errors[row][index] if errors else None)
        for row, label in enumerate(labels)
        for index, value in enumerate(values[row].tolist())
        if index or basis.intercept
    ]
    scaler = {
        "inputs": basis.input_names,
        "input_offset": [each.offset for each in basis.inputs],
        "input_scale": [each.scale for each in basis.inputs],
        "terms": names[1:],
        "term_offset": model.term_offset.tolist(),
        "term_scale": model.term_scale.tolist(),
    }
    theta = model.theta[:, 0 if basis.intercept else 1 :]
    notes = odds_ratio_notes(names[1:], reasons[1:])
    if not errors:
        reason = model.report.why_no_std_errors if model.report else "the model was fitted without a report"
        notes.append(Notice("no_std_errors", f"There are no standard errors, since {reason or _UNRECORDED}."))
    return Coefficients(
        units,
        tuple(terms),
        (theta[0] if len(theta) == 1 else theta).tolist(),
        scaler,
        tuple(notes),
        **vars(likelihood(model)),
    )


def unit_conversion(model: FittedModel) -> tuple[Units, "scipy.sparse.csr_array[np.float64]"]:
    """The units to report in, and the matrix that takes `model.weights` there. Indicators are always 0/1."""
    basis = model.basis
    if units := next(filter(None, (each.units for each in basis.inputs)), None):
        return units, _conversion(basis, numbers_too=False)
    if not basis.is_standardised:
        return "original", _conversion(basis, numbers_too=False)
    with np.errstate(over="ignore", invalid="ignore"):
        original = _conversion(basis, numbers_too=True)
        # Far from the origin, large terms cancel. A probability moves by at most a quarter of the rounding.
        rounding = np.finfo(float).eps * (np.abs(original @ model.weights.T).T @ _largest_terms(basis)).max()
    if rounding / 4 <= _MAX_PROBABILITY_SHIFT:
        return "original", original
    return "standardised", _conversion(basis, numbers_too=False)


def _conversion(basis: Basis, numbers_too: bool) -> "scipy.sparse.csr_array[np.float64]":
    """Multiplies out each term's product of (raw - offset) / scale by the binomial theorem."""
    is_converted = [numbers_too or isinstance(each, Indicator) for each in basis.inputs]
    offsets, scales = np.array([(each.offset, each.scale) for each in basis.inputs]).T
    slopes = np.where(is_converted, 1 / scales, 1.0)
    shifts = np.where(is_converted, -offsets / scales, 0.0)
    place = {term: index for index, term in enumerate([(), *basis.terms.factors])}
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


def _largest_terms(basis: Basis) -> Floats:
    """The size that the intercept and each term in original units can reach within the training range."""
    sizes = np.ones(len(basis.inputs))
    for index, each in enumerate(basis.inputs):
        if isinstance(each, Affine) and isinstance(number := basis.features[each.feature], NumericFeature):
            sizes[index] = max(-number.low, number.high)
    return np.append(1.0, basis.terms.multiply(sizes))


def _coefficient(term: str, label: Cell, value: float, has_ratio: bool, error: float | None) -> Coefficient:
    def ratio(logarithm: float) -> float | None:
        return math.exp(logarithm) if has_ratio and logarithm < 700 else None

    if not error:
        return Coefficient(term, label, value, ratio(value))
    z, low, high = value / error, value - _NORMAL_975 * error, value + _NORMAL_975 * error
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return Coefficient(
        term, label, value, ratio(value), error, z, p_value, low, high, ratio(low), ratio(high)
    )
