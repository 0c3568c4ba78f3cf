"""Growing all folds in step, for as long as their held-out loss falls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats
from polylogit.piecewise.blend import EVEN_SHARES, blend
from polylogit.piecewise.growth import Growth
from polylogit.piecewise.plan import CrossValidation

_ROUNDS = 15
_FIRST_VARIANCE, _VARIANCE_GROWTH = 2.5e-4, 1.35
_FEEDBACK, _FEEDBACK_RANGE = 3, (0.7, 1.5)
_PATIENCE = 2
_LEAST_NATS, _LEAST_SHARE = 1.0, 0.001  # what a round must gain
# Patience is doubled while the grown model alone has gained the first share of its loss in two rounds, or
# once the blend has gained the second on the additive model.
_CATCHING_UP, _LARGE_GAIN = 0.008, 0.04


@dataclass(frozen=True, eq=False)
class Round:
    """`held_out` and `loss` are of the additive model and the grown one, blended by `shares`."""

    thetas: list[Floats]
    variance: float
    shares: Floats
    held_out: Floats
    loss: float
    unblended_loss: float
    fitted: Floats  # the grown models' mean scores


def best_round(
    growths: Sequence[Growth],
    additive: Floats,
    validation: CrossValidation,
    room: int,
    progress: Callable[[float], None],
) -> Round:
    """Each growth adds at most `room` products. `additive` holds that model's held-out scores."""
    count = -(-room // _ROUNDS)
    best, misses, shares, unblended = None, 0, EVEN_SHARES, []
    variance = _FIRST_VARIANCE
    for index in range(room // count):
        for growth in growths:
            growth.add(count, variance)
            growth.refit(variance)
        latest = _scored(growths, variance, additive, validation, shares)
        shares, misses = latest.shares, misses + 1
        # Shares that add up to more than 1 tell of scores that are too timid, and less of too bold ones.
        variance *= _VARIANCE_GROWTH * np.clip(shares.sum() ** _FEEDBACK, *_FEEDBACK_RANGE)
        unblended.append(latest.unblended_loss)
        progress((index + 1) / _ROUNDS)
        if best is None or latest.loss < best.loss - max(_LEAST_NATS, _LEAST_SHARE * best.loss):
            best, misses = latest, 0
        is_catching_up = index > 1 and unblended[-1] < (1 - _CATCHING_UP) * unblended[-3]
        has_gained_much = best.loss < (1 - _LARGE_GAIN) * validation.summed_loss(additive)
        if misses >= _PATIENCE * (1 + (is_catching_up or has_gained_much)):
            break
    assert best is not None
    return best


def _scored(
    growths: Sequence[Growth], variance: float, additive: Floats, validation: CrossValidation, shares: Floats
) -> Round:
    scores = [growth.scores for growth in growths]
    both = np.array([additive, validation.held_out(scores)])
    shares = blend(validation.family, both, validation.batch.labels, validation.scored_weights, shares)
    mixed = np.tensordot(shares, both, 1)
    losses = validation.summed_loss(mixed), validation.summed_loss(both[1])
    return Round(
        [growth.theta for growth in growths], variance, shares, mixed, *losses, np.mean(scores, axis=0)
    )
