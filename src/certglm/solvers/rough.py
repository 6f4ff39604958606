"""A model's products from the 16-bit shadow of X, once a run is long enough to repay it."""

import threading

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.backend.compile import inline, kernel, precompile
from certglm.backend.threads import Crew
from certglm.design.products import gather
from certglm.design.shadow import (
    TILE,
    Shadow,
    combine_roughly,
    correlate_roughly,
    fill_shadow,
    new_shadow,
)
from certglm.solvers.model import Model, as_rows, charge, cross, predict, pull_back

#: An exact product takes as long as this many rough ones.
SPEEDUP = 4
# If a read leaves this share of the columns in play, many more reads will follow.
_SHARE_WORTH_FILLING = 0.5
# Filling the shadow costs about three reads of X, and this many where fresh memory is slow.
_READS_AT_WORST = 24
# With fewer columns, rounding the vector costs more than it saves.
_LEAST_COLUMNS = 16
# The filling comes in parts, which threads share and between which they can be stopped.
_ENTRIES_PER_PART, _SECONDS_FOR_LAST_PART = 2**22, 0.1


class SharedShadow:
    """One shadow for all threads. Once it is due, each helps to fill it before it goes on."""

    def __init__(self, model: Model, crew: Crew) -> None:
        self._shadow, self._crew = new_shadow(model.design, model.weight), crew
        n_columns = len(self._shadow.whole)
        width = max(_ENTRIES_PER_PART // model.y.size, TILE)
        self._unclaimed = [(at, min(at + width, n_columns)) for at in range(0, n_columns, width)]
        self._n_unfilled, self._is_due = len(self._unclaimed), False
        self._changed = threading.Condition()
        if n_columns:
            precompile(fill_shadow, model.design, self._shadow, 0, 0)

    def for_one_thread(self) -> Shadow:
        return self._shadow._replace(is_on=np.zeros(1, np.int64))

    def _fill(self, model: Model) -> None:
        while not model.stop[0]:
            with self._changed:
                if not self._unclaimed:
                    self._changed.wait_for(lambda: not self._n_unfilled, _SECONDS_FOR_LAST_PART)
                    return
                part = self._unclaimed.pop()
            fill_shadow(model.design, self._shadow, *part)
            with self._changed:
                self._n_unfilled -= 1
                self._changed.notify_all()

    def switch(self, model: Model, own: Shadow, share_in_play: float) -> None:
        """Turn a thread's shadow on or off, between compiled calls.

        Its work so far, on the share of the columns that are still in play, says what lies ahead.
        """
        if not own.whole.size:
            return
        entries = model.design.dense.size
        if model.work[0] >= min(_SHARE_WORTH_FILLING / share_in_play, _READS_AT_WORST) * entries:
            self._is_due = True
        if self._is_due and self._n_unfilled:
            self._crew.split(len(self._unclaimed), lambda _: self._fill(model))
        # Enough idle cores read a large X faster than one core reads its shadow.
        is_outrun = entries > _ENTRIES_PER_PART and self._crew.available > SPEEDUP
        own.is_on[0] = not (self._n_unfilled or is_outrun)


@inline
def is_rough(shadow: Shadow, columns: Ints) -> bool:
    return shadow.is_on[0] != 0 and columns.size >= _LEAST_COLUMNS


@kernel
def rough_products(model: Model, shadow: Shadow, columns: Ints, vectors: Floats) -> Floats:
    """Of each column with each vector. The shadow must be on."""
    out = np.empty((columns.size, len(vectors)))
    correlate_roughly(shadow, columns, vectors, out)
    charge(model, out.size * model.y.size // (SPEEDUP * min(len(vectors), 2)) + 2 * vectors.size)
    return out


@kernel
def rough_pull_back(model: Model, shadow: Shadow, columns: Ints, slope: Floats) -> Floats:
    if not is_rough(shadow, columns):
        return pull_back(model, columns, slope)
    rows = as_rows(slope, model.n_outputs, model.y.size)
    return rough_products(model, shadow, columns, rows).ravel()


@kernel
def rough_predict(model: Model, shadow: Shadow, columns: Ints, coef: Floats) -> Floats:
    if not is_rough(shadow, columns):
        return predict(model, model.offset, columns, coef)
    predictor, outputs = model.offset.copy(), model.n_outputs
    rows = as_rows(predictor, outputs, model.y.size)
    combine_roughly(shadow, columns, as_rows(coef, columns.size, outputs), rows)
    charge(model, columns.size * predictor.size // SPEEDUP)
    return predictor


@kernel
def rough_cross(model: Model, shadow: Shadow, left: Ints, right: Ints, curvature: Floats) -> Floats:
    if model.n_outputs > 1 or not is_rough(shadow, left):
        return cross(model, left, right, curvature)
    weighted = gather(model.design, right)
    for at in range(right.size):
        for i in range(curvature.size):
            weighted[at, i] *= curvature[i]
    return rough_products(model, shadow, left, weighted)
