"""Whether a model from outside is sound: its parts fit, its size is bounded and its scores are finite.

Each group of rules may rely on those before it, so nothing is built or indexed before it is known to be safe.
"""

from collections.abc import Iterable

import numpy as np

from polylogit.errors import InvalidInput, LimitExceeded, Place
from polylogit.fitted import FittedModel
from polylogit.formats.checks.findings import finding_rules
from polylogit.formats.checks.magnitudes import number_rules, sizes
from polylogit.formats.checks.rules import Rules
from polylogit.formats.checks.structure import structure_rules
from polylogit.limits import Limits


def check(model: FittedModel, limits: Limits | None) -> None:
    _require(structure_rules(model))
    for size, limit, what in sizes(model, limits) if limits else ():
        if size > limit:
            raise LimitExceeded(
                "model_too_large", f"The model has {size:,} {what}, past the limit of {limit:,}."
            )
    with np.errstate(all="ignore"):
        _require(number_rules(model))
    _require(finding_rules(model))


def invalid_model(reason: str, places: Iterable[Place] = ()) -> InvalidInput:
    return InvalidInput("invalid_model", f"The document is not a model: {reason}; export it again.", places)


def _require(rules: Rules) -> None:
    for holds, rule in rules:
        if not holds:
            raise invalid_model(f"it breaks the rule that {rule}")
