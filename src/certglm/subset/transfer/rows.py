"""How far each row's predictor can go, and the curvature that its loss keeps on the way."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certglm import losses
from certglm.backend.arrays import Floats
from certglm.backend.namespace import to_host
from certglm.losses import Loss
from certglm.solvers.blocks import row_blocks
from certglm.solvers.model import Model
from certglm.subset.task import Features

# Their curvature never falls and then rises again. A subclass may have other formulas.
_WITH_ONE_PEAK = (
    losses.Logistic,
    losses.Poisson,
    losses.Gamma,
    losses.NegativeBinomial,
    losses.SquaredHinge,
)
# Far more than rounding can amount to, in one row's formulas and in a sum over the rows.
_ROW_MARGIN, _SUM_MARGIN = 1e-12, 1e-6
# A sum of slopes must not cancel to under this share of its terms.
_LEAST_NET_SLOPE = 1e-2


class Stopped(Exception):
    """Time ran out before the last row."""


class Supports(NamedTuple):
    """The models of k features, on a loss."""

    model: Model
    loss: Loss
    features: Features
    k: int


def has_floors(model: Model, loss: Loss, features: Features) -> bool:
    """Other losses than least squares flatten out, so the predictor must be bounded."""
    is_bounded = np.isfinite(model.upper - model.lower)[features.members].all()
    return model.is_quadratic or (type(loss) in _WITH_ONE_PEAK and bool(is_bounded))


def centred_rows(model: Model) -> Iterator[tuple[slice, Floats]]:
    """Blocks of [X 1], each with its place."""
    ones, top = np.ones(model.y.size), 0
    for block in row_blocks(model._replace(y=ones, weight=ones), slice(0, ones.size)):
        yield slice(top, top + len(block)), to_host(block)
        top += len(block)
    if top < ones.size:
        raise Stopped


def _reach(supports: Supports, rows: Floats, error: Floats | float = 0.0) -> Floats:
    """For each row, the most that row·β can be. Each entry may be off by its column's `error`."""
    model, _, (first, members, n_forced), k = supports
    values, slack = rows[:, members], np.broadcast_to(error, model.norm.size)[members]
    each = np.maximum(
        (values + slack) * model.upper[members], (values - slack) * model.lower[members]
    )
    if members.size > first.size - 1:
        each = np.add.reduceat(each, first[:-1], axis=1)
    each[:, n_forced:].partition(n_forced - k, axis=1)
    total = each[:, :n_forced].sum(axis=1) + each[:, each.shape[1] + n_forced - k :].sum(axis=1)
    return np.asarray(total * (1 + _SUM_MARGIN))


def intercept_limits(supports: Supports, shifts: Floats) -> Floats:
    """For each shift of the null model, how far the intercept can go that way; may be infinite.

    Past the limit, the tangent plane at the shifted model is above the null model's objective,
    whatever the coefficients. No support's best model is there.
    """
    model, loss = supports.model, supports.loss
    predictors = model.offset + shifts[:, None]
    slopes = model.weight * loss.slope(model.y, predictors)
    pulls = np.sum([slopes[:, part] @ rows for part, rows in centred_rows(model)], axis=0)
    sizes = np.sqrt(slopes**2 @ (1 / model.weight))
    error = (model.y.size + 64) * np.finfo(float).eps * sizes[:, None] * model.magnitude
    gains = np.array([_reach(supports, -pull[None], off)[0] for pull, off in zip(pulls, error)])
    heights = loss.value(model.y, predictors) @ model.weight * (1 - _SUM_MARGIN)
    room = np.maximum(model.null_objective * (1 + _SUM_MARGIN) + gains - heights, 0)
    net = slopes.sum(axis=1) * np.sign(shifts)
    limits = abs(shifts) + room / net * (1 + _SUM_MARGIN)
    is_sound = (net > _LEAST_NET_SLOPE * abs(slopes).sum(axis=1)) & np.isfinite(heights + limits)
    return np.sign(shifts) * np.where(is_sound, limits, np.inf)


def floors(
    supports: Supports, part: slice, rows: Floats, centre: Floats, radius: float, intercepts: Floats
) -> Floats:
    """Each row's least curvature within `radius` of `centre`, and of a parabola under the rest.

    The curvature has one peak, so both need checking only at their ends.
    """
    model, loss = supports.model, supports.loss
    y, least = model.y[part], np.full(len(rows), np.inf)
    for side, intercept in zip((-1.0, 1.0), intercepts):
        edge = centre + side * radius
        farthest = model.offset[part] + intercept + side * _reach(supports, side * rows)
        span = side * np.maximum(side * (farthest - edge), radius)
        near, far, line = (
            loss.value(y, edge),
            loss.value(y, edge + span),
            loss.slope(y, edge) * span,
        )
        rise = far - near - line - _ROW_MARGIN * (far + near + abs(line))
        least = np.minimum(least, np.minimum(loss.curvature(y, edge), 2 * rise / span**2))
    return np.where(least > 0, least, 0.0)
