"""Weighted means and spreads of the columns, usually in one read of the matrix."""

from functools import partial

import numpy as np

from certglm.backend.arrays import Floats
from certglm.backend.compile import entry
from certglm.backend.threads import Crew
from certglm.design.matrix import BY_COLUMN, ON_DEVICE, SPARSE, Design, remotes, stored

# Entries from which a second thread repays its start.
_WORTH_SPLITTING = 2**21
#: Sums of squares may exceed the variance by this factor; the bounds' margins allow for no more.
MOST_CANCELLATION = 32


@entry
def _by_column(matrix: Floats, weight: Floats, origin: Floats, out: Floats) -> None:
    for column in range(origin.size):
        first = second = 0.0
        for _ in range(2):  # a second look, while the column is in cache, spares one at them all
            origin[column] += first
            first, second, start = 0.0, 0.0, origin[column]
            for row in range(weight.size):
                distance = matrix[column, row] - start
                first += weight[row] * distance
                second += weight[row] * distance * distance
            if first * first <= MOST_CANCELLATION * (second - first * first):
                break
        out[column, 0], out[column, 1] = first, second


@entry
def _by_row(matrix: Floats, weight: Floats, origin: Floats) -> Floats:
    out = np.zeros((2, origin.size))
    for row in range(weight.size):
        share = weight[row]
        for column in range(origin.size):
            distance = matrix[row, column] - origin[column]
            out[0, column] += share * distance
            out[1, column] += share * distance * distance
    return out


@entry
def _sparse(design: Design, weight: Floats, start: int, stop: int, out: Floats) -> None:
    values, rows, starts = design.values, design.rows, design.starts
    for column in range(start, stop):
        begin, end = np.uint64(starts[column]), np.uint64(starts[column + 1])
        is_full = starts[column + 1] - starts[column] == weight.size
        origin = first = second = 0.0
        for _ in range(3):  # as for a dense column, but the first look is from 0
            origin += first
            first = second = covered = 0.0
            for at in range(begin, end):
                share, distance = weight[rows[at]], values[at] - origin
                first += share * distance
                second += share * distance * distance
                covered += share
            zeros = 0.0 if is_full else max(1 - covered, 0)
            first, second = first - zeros * origin, second + zeros * origin * origin
            if first * first <= MOST_CANCELLATION * (second - first * first):
                break
        out[0, column], out[1, column] = origin + first, second - first * first


def _dense(design: Design, weight: Floats, origin: Floats, crew: Crew) -> tuple[Floats, Floats]:
    """Each column's mean distance from `origin`, and its variance."""
    matrix = design.dense
    split = partial(crew.split, is_large=matrix.size >= _WORTH_SPLITTING)
    if design.layout == BY_COLUMN:
        sums = np.empty((len(matrix), 2))
        split(len(matrix), lambda part: _by_column(matrix[part], weight, origin[part], sums[part]))
        shift, squares = sums.T
    else:
        parts = split(len(matrix), lambda part: _by_row(matrix[part], weight[part], origin))
        shift, squares = np.sum(parts, axis=0)
    return shift, np.maximum(squares - shift * shift, 0)


def moments(design: Design, weight: Floats, crew: Crew) -> tuple[Floats, Floats]:
    """Each column's mean and variance, for weights that sum to 1. A constant's variance is 0.

    A column that holds NaN or infinity gets a variance that is not finite.
    """
    if design.layout == ON_DEVICE:
        return remotes[design.remote].moments(weight)
    if design.layout == SPARSE:
        out = np.empty((2, design.center.size))
        split = partial(crew.split, is_large=4 * design.values.size >= _WORTH_SPLITTING)
        split(out.shape[1], lambda part: _sparse(design, weight, part.start, part.stop, out))
        return out[0], np.maximum(out[1], 0)
    # Distances from the heaviest row cancel little, unless that row is an outlier.
    origin = stored(design)[weight.argmax()].copy()
    shift, variance = _dense(design, weight, origin, crew)
    if (shift * shift > MOST_CANCELLATION * variance).any():
        origin += shift
        shift, variance = _dense(design, weight, origin, crew)
    return origin + shift, variance
