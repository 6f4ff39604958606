"""Newton's steps between short runs of FISTA, which crawls on correlated columns.

While each coefficient keeps its sign, and each feature stays whole or fractional, the relaxation
of a quadratic is itself a quadratic. FISTA finds that pattern; a step goes to its minimum.
"""

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.backend.compile import inline, kernel
from certglm.backend.simd import LANES, load, splat, store
from certglm.penalties.pooling import LEAST_PRICE, Relaxed
from certglm.solvers.fista import Goal, Iterate, fista, image_of
from certglm.solvers.model import as_rows
from certglm.solvers.smooth import Quadratic

# This share of the diagonal is added to it, since more columns may be in use than are independent.
_DAMPING = 1e-5
# Where bounds hold the usages, a budget is a constraint: a spring this much stiffer than the loss.
_STIFFNESS = 1e3
_ROUNDING = 1e-9
_MOST_STEPS = 8
# A larger table leaves the fastest cache. A step costs as much as variables² / 200 iterations, and
# FISTA first gets half of that to finish by itself.
_MOST_MOVING, _SQUARES_PER_ITERATION = 64, 400


@inline
def _aligned_table(n_rows: int, size: int) -> Floats:
    """Zeros, in rows that start on a cache line and hold at least `size` numbers."""
    width = -(-size // LANES) * LANES
    memory = np.zeros(n_rows * width + LANES)
    skip = -(np.int64(memory.ctypes.data) // 8) % LANES
    return as_rows(memory[skip : skip + n_rows * width], n_rows, width)


@kernel
def _sweep(table: Floats, v: int) -> None:
    """The sweep operator, on a lower triangle with entries near 1. The last row is scratch."""
    spare, inverse = len(table) - 1, 1 / table[v, v]
    table[v, v] -= 1
    for start in range(0, v + 1, LANES):
        store(table, spare, start, load(table, v, start))
    for row in range(v + 1, spare):
        table[np.uint64(spare), np.uint64(row)] = table[np.uint64(row), np.uint64(v)]
    for start in range(0, table.shape[1], LANES):
        shares = splat(inverse) * load(table, spare, start)
        for row in range(start, spare):
            share = splat(table[np.uint64(spare), np.uint64(row)])
            store(table, row, start, load(table, row, start) - share * shares)
    table[v, v] = -inverse


@kernel
def _add_regularizer(
    penalty: Relaxed, coef: Floats, moving: Ints, unit: Floats, table: Floats
) -> None:
    """Fractional features share a budget: their set's if it is just met, or else the common one."""
    size, skip, usage, set_ends = moving.size, penalty.first[0], penalty.usage, penalty.set_ends
    budget_of, start = np.zeros(usage.size, np.int64), 0
    for index, end in enumerate(set_ends):
        used = 0.0
        for f in range(start, end):
            used += usage[f]
        for f in range(start, end if used < 1 + _ROUNDING else start):
            budget_of[f] = 1 + index
        start = end
    # By budget: how fast each variable uses it, and how far the usages give way to its price.
    rate, softness = np.zeros((1 + set_ends.size, table.shape[1])), np.zeros(1 + set_ends.size)
    softness[0] = 0.0 if penalty.price[0] > max(penalty.reserve, LEAST_PRICE) else np.inf
    for a in range(skip, size):
        v = moving[a]
        z, budget, alpha = usage[v - skip], budget_of[v - skip], penalty.alpha[v]
        whole, price = coef[v] / z, penalty.price[budget]
        if z == 1:
            table[a, a] += alpha * unit[a] ** 2
            table[size, a] -= alpha * whole * unit[a]
        else:
            rate[budget, a] = unit[a] / whole
            table[size, a] -= alpha * whole / 2 * unit[a] + price * rate[budget, a]
            bound = penalty.upper[v] if whole > 0 else -penalty.lower[v]
            is_held = abs(whole) >= (1 - _ROUNDING) * bound
            softness[budget] += z * (rate[budget, a] ** 2 / _STIFFNESS if is_held else 0.5 / price)
    for a in range(skip, size):
        budget = budget_of[moving[a] - skip]
        share = rate[budget, a] / softness[budget] if rate[budget, a] else 0.0
        for start in range(0, a + 1, LANES):
            store(table, a, start, load(table, a, start) + splat(share) * load(rate, budget, start))


@kernel
def _newton_step(quadratic: Quadratic, penalty: Relaxed, start: Floats, moving: Ints) -> Floats:
    """Walk to the pattern's minimum. A variable that reaches 0 or its bound stays there."""
    size, hessian, image = moving.size, quadratic.hessian, image_of(quadratic, start)
    table = _aligned_table(size + 2, size + 1)  # the Hessian, bordered by minus the gradient
    rows = np.empty((4, size))
    unit, place, low, high = rows[0], rows[1], rows[2], rows[3]
    for a, v in enumerate(moving):
        unit[a] = 1 / np.sqrt(quadratic.scale * penalty.metric[v] + penalty.alpha[v])
        place[a], is_signed = start[v], v >= penalty.first[0]
        low[a] = 0.0 if is_signed and start[v] > 0 else penalty.lower[v]
        high[a] = 0.0 if is_signed and start[v] < 0 else penalty.upper[v]
        table[size, a] = -(quadratic.gradient[v] + image[v]) * unit[a]
    for a in range(np.uint64(size)):
        row, scale = np.uint64(moving[a]), quadratic.scale * unit[a]
        for b in range(a + np.uint64(1)):
            table[a, b] = scale * unit[b] * hessian[row, np.uint64(moving[b])]
        table[a, a] += _DAMPING
    _add_regularizer(penalty, start, moving, unit, table)
    for a in range(size):
        _sweep(table, a)

    remaining = 1.0
    for _ in range(size):
        length, blocked, stop = remaining, -1, 0.0
        for a in range(np.uint64(size)):
            change = table[size, a] * unit[a]
            reached = place[a] + length * change
            if (reached < low[a]) | (reached > high[a]):
                stop = low[a] if change < 0 else high[a]
                length, blocked = (stop - place[a]) / change, int(np.int64(a))
        for a in range(np.uint64(size)):
            place[a] += length * table[size, a] * unit[a]
        if blocked < 0:
            break
        place[blocked], unit[blocked], remaining = stop, 0.0, remaining - length
        _sweep(table, blocked)
    coef = start.copy()
    for a, v in enumerate(moving):
        coef[v] = place[a]
    return coef


@kernel
def _moving(penalty: Relaxed, coef: Floats) -> Ints:
    """The variables that are neither at 0 nor at a bound, and those free of the regularizer."""
    moving, size = np.empty(coef.size + 1, np.int64), 0
    for v in range(np.uint64(coef.size)):
        moving[np.uint64(size)] = v
        is_inside = (penalty.lower[v] < coef[v]) & (coef[v] < penalty.upper[v]) & (coef[v] != 0)
        size += is_inside | (v < penalty.first[0])
    return moving[:size]


@kernel
def solve_quadratic(
    quadratic: Quadratic, penalty: Relaxed, start: Floats, step: float, goal: Goal
) -> Iterate:
    """Minimise quadratic + penalty, as `fista` does."""
    best = Iterate(start, np.inf, start, start[:0], np.inf, -np.inf, step, 0)
    is_simple = penalty.first[-1] - penalty.first[0] == penalty.usage.size
    n_moving = _moving(penalty, start).size
    steps_left = _MOST_STEPS if is_simple and n_moving <= _MOST_MOVING else 0
    length = 2 + n_moving**2 // _SQUARES_PER_ITERATION
    while True:
        length = length if steps_left else max(goal.max_iterations - best.iterations, 1)
        found = fista(quadratic, penalty, start, best.step, Goal(*goal[:3], length, goal.restart))
        has_improved, dual = found.objective < best.objective, best
        if found.bound > best.bound:
            dual = found
        best = Iterate(*found[:2], *dual[2:6], found.step, best.iterations + found.iterations)
        distance = min(abs(best.objective - goal.cutoff), abs(best.objective))
        if not steps_left or best.objective - best.bound <= max(goal.gap, goal.share * distance):
            return best
        start, moving = found.coef, _moving(penalty, found.coef)
        if has_improved and moving.size <= _MOST_MOVING:
            start, steps_left = _newton_step(quadratic, penalty, start, moving), steps_left - 1
            length = 1 + moving.size**2 // (2 * _SQUARES_PER_ITERATION)
        else:
            steps_left = 0
