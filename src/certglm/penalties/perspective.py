"""The perspective regularizer as a public penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from certglm import checks
from certglm.backend.arrays import Floats
from certglm.backend.compile import entry, kernel
from certglm.backend.namespace import Array, Space, space_of, to_host
from certglm.penalties.pooling import (
    LEAST_PRICE,
    Relaxed,
    prox,
    relaxed,
    support_gap,
    unclipped_usage,
)

# The share of the budget that counts as rounding.
_BUDGET_ROUNDING = 1e-12
# On a device, each round tries so many prices at once. Together they pin a float64.
_TRIALS, _ROUNDS = 16, 16


@kernel
def _on_columns(k: int, box: tuple[Floats, Floats]) -> Relaxed:
    size = box[0].size
    return relaxed(
        np.ones(size), k, np.empty(0, np.int64), np.arange(size + 1), box, np.ones(size), 1.0, 0.0
    )


@entry
def _prox(k: int, box: tuple[Floats, Floats], target: Floats, step: float) -> Floats:
    return prox(_on_columns(k, box), target, step)[0]


def _prox_on_device(space: Space, k: int, box: list[Array], target: Array, step: float) -> Array:
    """Narrow down the least price whose usages fit the budget, without waiting for the device."""
    xp, bound = space.xp, space.xp.where(target > 0, box[1], -box[0])
    size = xp.where(bound > 0, abs(target), 0.0)
    bound_inverse = xp.where(bound > 0, 1 / bound, 0.0)

    def usage(prices: Array) -> Array:
        inverse = xp.maximum(bound_inverse, (0.5 / prices) ** 0.5)
        return xp.clip(unclipped_usage(size, inverse, step, prices, 0.5), 0.0, 1.0)

    price, reach = space.full(1, 1 / LEAST_PRICE), -np.log(LEAST_PRICE)
    shares = space.put(np.arange(_TRIALS) / _TRIALS)[:, None]
    for _ in range(_ROUNDS):
        root = xp.exp(-reach * shares)  # its square could underflow
        trials = price * root * root
        fits = usage(trials).sum(axis=1, keepdims=True) <= k
        price, reach = xp.where(fits, trials, price).min(), reach / _TRIALS
    z = usage(price)
    return z * xp.minimum(xp.maximum(target / (z + step), box[0]), box[1])


@entry
def _conjugate(k: int, box: tuple[Floats, Floats], slope: Floats) -> float:
    return support_gap(_on_columns(k, box), np.zeros(slope.size), -slope)


@dataclass(frozen=True)
class Perspective:
    """The convex envelope of ‖β‖²/2 on the vectors with at most k nonzeros within `bounds`.

    g(β) = min Σ βⱼ²/(2 zⱼ) over z in [0, 1]ᵖ with Σ z ≤ k and lo·zⱼ ≤ βⱼ ≤ hi·zⱼ.
    """

    k: int
    bounds: tuple[Any, Any] | None = None

    def __post_init__(self) -> None:
        checks.whole_number("k", self.k, 0)

    def _limits(self, size: int) -> tuple[int, tuple[Floats, Floats]]:
        return min(int(self.k), size), checks.box(self.bounds, size)

    def value(self, coef: ArrayLike) -> float:
        """g(coef), which is infinite outside the convex hull of the allowed vectors."""
        coef = checks.vector("coef", to_host(coef))
        lower, upper = checks.box(self.bounds, coef.size)
        size, bound = abs(coef[coef != 0]), np.where(coef > 0, upper, -lower)[coef != 0]
        if (size > bound).any() or (size / bound).sum() > self.k * (1 + _BUDGET_ROUNDING):
            return np.inf
        if size.size <= self.k:
            return float(size @ size / 2)
        # The best z is clip(t·size, size/bound, 1), whose sum is piecewise linear and rising in t.
        knots = np.concatenate([1 / bound, 1 / size])
        order = knots.argsort(kind="stable")
        low, high = 0, knots.size - 1

        def usage(t: float) -> Floats:
            return np.clip(t * size, size / bound, 1)

        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (middle, high) if usage(knots[order[middle]]).sum() < self.k else (low, middle)
            )
        ends = knots[order[[low, high]]]
        best = usage(float(np.interp(self.k, [usage(t).sum() for t in ends], ends)))
        return float((size**2 / best).sum() / 2) if self.k and best.all() else np.inf

    def conjugate(self, slope: ArrayLike) -> float:
        """max of slope·β − g(β): the sum of the k largest Huber functions of the slopes."""
        slope = checks.vector("slope", to_host(slope))
        return _conjugate(*self._limits(slope.size), slope)

    def prox(self, point: ArrayLike, step: float = 1.0) -> Array:
        """The β that minimises ‖β − point‖²/2 + step · g(β), computed on the device of `point`."""
        space, step = space_of(point), checks.number("step", step, 1e-100)
        xp = space.xp
        target = checks.vector("point", point) if space.is_host else space.adopt(point, xp.float64)
        if target.ndim != 1 or not xp.isfinite(target).all():
            checks.vector("point", to_host(target))
        k, (lower, upper) = self._limits(len(target))
        if not k:
            return space.zeros(len(target))
        box = [space.put(lower), space.put(upper)]
        if space.is_host:
            coef = _prox(k, (lower, upper), target, step)
        else:
            coef = _prox_on_device(space, k, box, target, step)
        # Rounding, which grows with |point| / bound, must not leave the result outside the hull.
        bound = xp.where(coef > 0, box[1], xp.where(coef < 0, box[0], 1.0))
        needed, budget = (coef / bound).sum(), self.k * (1 - _BUDGET_ROUNDING)
        is_over = ((coef != 0).sum() > self.k) & (needed > budget)
        return coef * (budget / xp.where(is_over, needed, budget))
