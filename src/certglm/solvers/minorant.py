"""A loss under F that is curved enough to hand a diagonal of its Hessian over to the ridge."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats
from certglm.backend.compile import kernel
from certglm.solvers.model import Model, Point, evaluate, sum_error

#: The share of the Hessian that is never handed over. It absorbs the rounding of a predictor.
KEPT_SHARE = 1e-6


class Minorant(NamedTuple):
    """Each row's loss between `low` and `high`, and beyond them a parabola of curvature `floor`.

    It is at most F wherever a best model can be, and its Hessian is at least diag(`diagonal`).
    Least squares is its own minorant and has no rows here. With no diagonal either, it is F itself.
    """

    diagonal: Floats  # by column, with the intercept last; equal within a feature
    tilt: Floats  # scratch, likewise; 0 between uses
    floor: Floats  # times the row's weight
    low: Floats
    high: Floats
    steepest: float  # the largest floor, without its weight


def no_minorant() -> Minorant:
    nothing = np.empty(0)
    return Minorant(nothing, nothing, nothing, nothing, nothing, 0.0)


@kernel
def evaluate_minorant(model: Model, minorant: Minorant, predictor: Floats) -> Point:
    """The parabolas may cancel the rest, so the value is lowered by what rounding can add to it."""
    floor, low, high = minorant.floor, minorant.low, minorant.high
    if floor.size == 0:
        return evaluate(model, predictor)
    inside = np.empty(floor.size)
    for i in range(floor.size):
        inside[i] = min(max(predictor[i], low[i]), high[i])
    _, value, slope, curvature = evaluate(model, inside)
    size = value
    for i in range(floor.size):
        beyond = predictor[i] - inside[i]
        line, parabola = slope[i] * beyond, floor[i] * beyond * beyond / 2
        value, size = value + (line + parabola), size + (abs(line) + parabola)
        slope[i] += floor[i] * beyond
        curvature[i] = curvature[i] if beyond == 0 else floor[i]
    value -= 4 * sum_error(model) * size
    return Point(predictor, value if value < np.inf else np.inf, slope, curvature)
