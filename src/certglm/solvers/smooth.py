"""The two smooth parts that FISTA works on: the loss itself, and a quadratic model of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from certglm.backend.arrays import Floats, Ints, moved
from certglm.backend.compile import kernel
from certglm.backend.simd import LANES, load, splat, store
from certglm.design.shadow import Shadow
from certglm.solvers.minorant import Minorant, evaluate_minorant
from certglm.solvers.model import Model, Point, stopped
from certglm.solvers.rough import is_rough, rough_predict, rough_pull_back

Singles = NDArray[np.float32]

# Rows of a quadratic's Hessian are padded to a multiple of this.
ROW_PADDING = 4 * LANES
# What sums in float32 may add to the loss, as a share.
_ROUGH_NOISE = 1e-6


class OnColumns(NamedTuple):
    """F's minorant less Σ moved·coef²/2, on some columns. An iteration reads those twice."""

    model: Model
    minorant: Minorant
    shadow: Shadow
    columns: Ints
    moved: Floats  # by variable: the curvature that has gone to the ridge

    def image(self, coef: Floats) -> Floats:
        return rough_predict(self.model, self.shadow, self.columns, coef)

    def value(self, coef: Floats, image: Floats) -> float:
        return height_at(self, coef, evaluate_minorant(self.model, self.minorant, image))

    def linearize(self, coef: Floats, image: Floats) -> tuple[float, Floats]:
        point = evaluate_minorant(self.model, self.minorant, image)
        # Without an allowance for it, the noise of a rough predictor would cut the step to 0.
        noise = _ROUGH_NOISE * is_rough(self.shadow, self.columns)
        noise *= np.sqrt(abs(point.value) * self.model.null_objective)
        return height_at(self, coef, point) + noise, gradient_at(self, coef, point)

    def should_stop(self) -> bool:
        return stopped(self.model)


@kernel
def height_at(loss: OnColumns, coef: Floats, point: Point) -> float:
    squares = 0.0
    for v in range(coef.size):
        squares += loss.moved[v] * coef[v] * coef[v]
    return point.value - squares / 2


@kernel
def gradient_at(loss: OnColumns, coef: Floats, point: Point) -> Floats:
    gradient = rough_pull_back(loss.model, loss.shadow, loss.columns, point.slope)
    for v in range(coef.size):
        gradient[v] -= loss.moved[v] * coef[v]
    return gradient


@kernel
def _times_change(
    hessian: Singles, scale: float, coef: Floats, anchor: Floats, rows: Ints
) -> Floats:
    count = 0
    for v in range(coef.size):
        rows[np.uint64(count)] = v
        count += coef[v] != anchor[v]
    product = np.empty((1, hessian.shape[1]))
    for start in range(0, hessian.shape[1], ROW_PADDING):
        a = b = c = d = splat(0.0)
        for at in range(count):
            row = rows[np.uint64(at)]
            change = splat(coef[np.uint64(row)] - anchor[np.uint64(row)])
            a += change * load(hessian, row, start)
            b += change * load(hessian, row, start + LANES)
            c += change * load(hessian, row, start + 2 * LANES)
            d += change * load(hessian, row, start + 3 * LANES)
        for index, part in enumerate((a, b, c, d)):
            store(product, 0, start + index * LANES, splat(scale) * part)
    return product[0, : coef.size]


@kernel
def _rise(anchor: Floats, gradient: Floats, coef: Floats, image: Floats) -> float:
    total = 0.0
    for v in range(coef.size):
        total += (coef[v] - anchor[v]) * (gradient[v] + image[v] / 2)
    return total


class Quadratic(NamedTuple):
    """A second-order model around `anchor`. An iteration's cost does not depend on the rows."""

    anchor: Floats
    height: float
    gradient: Floats
    hessian: Singles
    scale: float  # multiplies `hessian`
    scratch: Ints  # as long as `anchor`

    def image(self, coef: Floats) -> Floats:
        return _times_change(self.hessian, self.scale, coef, self.anchor, self.scratch)

    def value(self, coef: Floats, image: Floats) -> float:
        return self.height + _rise(self.anchor, self.gradient, coef, image)

    def linearize(self, coef: Floats, image: Floats) -> tuple[float, Floats]:
        rise = _rise(self.anchor, self.gradient, coef, image)
        return self.height + rise, moved(self.gradient, 1.0, image)

    def should_stop(self) -> bool:
        return False
