"""Decide what curvature moves to the ridge, and turn that decision into a minorant."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import EPSILON, Flags, Floats
from certglm.backend.blas import one_blas_thread
from certglm.solvers.minorant import KEPT_SHARE, Minorant, no_minorant
from certglm.subset.features import columns_of_support
from certglm.subset.pool import Pool
from certglm.subset.transfer.diagonal import MOST_STEPS, factor_less, large_diagonal
from certglm.subset.transfer.rows import (
    Stopped,
    Supports,
    centred_rows,
    floors,
    has_floors,
    intercept_limits,
)

MOST_COLUMNS = 2048
_LEAST_WORK = 2e7
# Under this, sums of squares may have lost digits to underflow.
_LEAST_SQUARES = 1e-250
# A column may give up this share of its ridge, so that dependent columns leave the others a margin.
# It never gives up more than its own curvature, which keeps the scaled matrix near 1.
_RIDGE_GIVEN_UP = 0.02
# A transfer must add this share to the ridge of the columns that matter.
_USEFUL_SHARE = 0.1
_LEAST_IMPORTANCE = 0.01
# The loss is kept exact within this many times the usual distance between two good predictors.
_RADIUS_PER_DISTANCE = 1.5
# The shifts of the null model that are tried for limits on the intercept, in units of the radius.
_SHIFTS = 2.0 ** np.arange(-1, 5)


class Transfer(NamedTuple):
    """A minorant with no number for any row. Arrays by column end with the intercept."""

    diagonal: Floats
    centre: Floats  # the coefficients around whose predictor the loss is kept exact
    radius: float
    shifts: Floats  # two, which give the intercept's limits

    def flat(self) -> Floats:
        return np.hstack(self)

    @classmethod
    def of(cls, flat: Floats) -> "Transfer":
        diagonal, centre = flat[:-3].reshape(2, -1)
        return cls(diagonal, centre, float(flat[-3]), flat[-2:])


def transfer_work(supports: Supports) -> float:
    """In the search's units; infinite where there is nothing to transfer."""
    model, loss, features, k = supports
    n, size = model.y.size, model.norm.size
    is_open = features.n_forced < k < features.first.size - 1
    if not (is_open and size <= min(n, MOST_COLUMNS) and has_floors(model, loss, features)):
        return np.inf
    per_entry = size / 5 + (20 if model.is_quadratic else 200)
    return _LEAST_WORK + n * size * per_entry + MOST_STEPS * size**3 / 4


def _curved_rows(
    supports: Supports, transfer: Transfer
) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
    """Each block's place and rows, and for each row the centre's predictor and the floor."""
    model, intercepts = supports.model, np.zeros(2)
    if model.has_intercept:
        intercepts = intercept_limits(supports, transfer.shifts)
    for part, rows in centred_rows(model):
        centre, floor = model.offset[part] + rows @ transfer.centre, np.ones(len(rows))
        if not model.is_quadratic:
            floor = floors(supports, part, rows, centre, transfer.radius, intercepts)
        yield part, rows, centre, floor


def _around_best(supports: Supports, pool: Pool) -> Transfer:
    """With no diagonal yet. A rival of the best model typically trades its weaker half."""
    (model, _, features, _), best = supports, pool.objective.argmin()
    columns = columns_of_support(model, features, pool.support[best])
    centre = np.zeros(model.norm.size)
    centre[columns] = pool.coef[best, : columns.size]
    parts = np.sort((centre * model.norm)[columns[int(model.has_intercept) :]] ** 2)
    radius = _RADIUS_PER_DISTANCE * float(np.sqrt(2 * parts[: (parts.size + 1) // 2].sum()))
    shifts = np.zeros(2)
    if model.has_intercept:
        tried = radius * np.outer([-1, 1], _SHIFTS)
        limits = abs(intercept_limits(supports, tried.ravel())).reshape(tried.shape)
        shifts = tried[[0, 1], limits.argmin(axis=1)]
    return Transfer(np.zeros(0), centre, radius, shifts)


def _importance(supports: Supports, gram: Floats, pulls: Floats, is_used: Flags) -> Floats:
    """Large for the columns that could join the best model, or stand in for one of its own."""
    gains = np.where(is_used, 0.0, pulls**2)
    price = np.sort(gains)[-min(supports.k, int((~is_used).sum()))]
    likeness = (gram[:, is_used] ** 2).max(axis=1, initial=0.0)
    return np.asarray(np.fmax(np.minimum(gains / price, 2) ** 2, likeness / 2) + _LEAST_IMPORTANCE)


def _with_diagonal(supports: Supports, draft: Transfer, n_rows: int) -> Transfer | None:
    model, loss, (first, members, _), _ = supports
    size = model.norm.size
    gram, pulls = np.zeros((size, size)), np.zeros(size)
    for part, rows, centre, floor in _curved_rows(supports, draft):
        pulls += (model.weight[part] * loss.slope(model.y[part], centre)) @ rows
        rows *= np.sqrt(model.weight[part] * floor)[:, None]
        gram += rows.T @ rows
    columns = np.append(members, np.full(int(model.has_intercept), size - 1))
    scale, ridge = gram.diagonal()[columns], model.alpha * (columns < size - 1)
    if not (scale > _LEAST_SQUARES).all():
        return None
    root = np.sqrt(scale)
    gram = gram[np.ix_(columns, columns)] / np.outer(root, root)
    importance = _importance(supports, gram, pulls[columns] / root, draft.centre[columns] != 0)
    importance[members.size :] = importance[: supports.features.n_forced] = _LEAST_IMPORTANCE

    # Twice what the checker keeps back, for the rounding of the matrix and of its factor.
    gram *= 1 - 2 * KEPT_SHARE
    gram[np.diag_indices(columns.size)] -= 16 * columns.size * (n_rows + size + 64) * EPSILON
    given_up, useful = np.minimum(_RIDGE_GIVEN_UP * ridge / scale, 1), _USEFUL_SHARE * ridge / scale
    useful[members.size :] = np.inf
    entries = large_diagonal(gram + np.diag(given_up), importance, useful, model.stop)
    if entries is None:
        return None
    moved = (entries - given_up) * scale
    by_feature = np.minimum.reduceat(moved[: members.size], first[:-1])
    moved[: members.size] = by_feature.repeat(np.diff(first))
    typical = np.average(moved, weights=importance * (columns < size - 1))
    is_useful = typical > _USEFUL_SHARE * model.alpha
    if not is_useful or factor_less(gram, np.maximum(moved / scale, -1)) is None:
        return None
    diagonal = np.zeros(size)
    diagonal[-1] = model.is_quadratic / 2  # centring has made its intercept independent
    diagonal[columns] = moved
    return draft._replace(diagonal=diagonal)


def plan_transfer(supports: Supports, pool: Pool, n_rows: int) -> Transfer | None:
    """None if it would not help, or time ran out. `n_rows` counts those before any compression."""
    with suppress(Stopped, np.linalg.LinAlgError), one_blas_thread(), np.errstate(all="ignore"):
        return _with_diagonal(supports, _around_best(supports, pool), n_rows)
    return None


def minorant_of(supports: Supports, transfer: Transfer | None) -> Minorant:
    """For one thread. If time runs out meanwhile, it is the loss itself."""
    if transfer is None:
        return no_minorant()
    model, diagonal = supports.model, transfer.diagonal.copy()
    moved = no_minorant()._replace(diagonal=diagonal, tilt=np.zeros(diagonal.size), steepest=1.0)
    if model.is_quadratic:
        return moved
    with suppress(Stopped), one_blas_thread(), np.errstate(all="ignore"):
        centre, floor = np.hstack([block[2:] for block in _curved_rows(supports, transfer)])
        low, high = centre - transfer.radius, centre + transfer.radius
        return moved._replace(
            floor=floor * model.weight, low=low, high=high, steepest=float(floor.max())
        )
    return no_minorant()
