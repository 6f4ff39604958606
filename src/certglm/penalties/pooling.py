"""The exact prox of the perspective regularizer, with groups, bounds and required sets.

The regularizer is min Σ (alpha_f/2) ‖β_f‖²/z_f over usages z in [0, 1] with Σ z ≤ k,
z·lower ≤ β ≤ z·upper, and Σ z ≥ 1 within each required set. Pooling adjacent violators forms a
single block, the features with 0 < z < 1. It is found here without a sort, by solving Σ z = k
for the multiplier μ of the budget: each z is an explicit, falling function of μ.
"""

from typing import Any, NamedTuple

import numpy as np

from certglm.backend.arrays import EPSILON, Floats, Ints
from certglm.backend.compile import inline, kernel
from certglm.backend.portable import portable
from certglm.backend.simd import LANES, if_greater, load_first, splat, store_first, total
from certglm.penalties.gains import choose_in_place, gain

LEAST_PRICE = 1e-280
# Enough for bisection alone to pin a float64; Newton's steps usually need two or three.
_MOST_EVALUATIONS = 200

# The rows of `Relaxed.table`: each feature's usage z; the norm of the part of the target that has
# an allowed sign; its step; 1/bound on that side; and √(alpha/2). The last two are scratch.
_USAGE, _SIZE, _STEP, _INVERSE_BOUND, _ROOT, _GAIN, _LEADER = range(7)


class Relaxed(NamedTuple):
    """The regularizer on some features. Variables before `first[0]` are free of it."""

    alpha: Floats  # by variable, equal within a feature
    k: int
    reserve: float  # what an unused slot earns, standing in for features that are not listed
    set_ends: Ints
    first: Ints  # feature f owns the variables first[f] .. first[f + 1]
    lower: Floats
    upper: Floats
    metric: Floats  # by variable, equal within a feature: the prox takes steps of step / metric
    boxed: Ints  # the features of several variables with a finite bound
    table: Floats
    usage: Floats  # z of the latest prox
    price: Floats  # μ of the latest prox, then each set's own; the next search starts there

    def prox(self, target: Floats, step: float) -> tuple[Floats, float]:
        return prox(self, target, step)

    def support_gap(self, coef: Floats, gradient: Floats) -> float:
        return support_gap(self, coef, gradient)


class _Demand(NamedTuple):
    """Σ z, and −μ·dΣz/dμ from the features whose z is linear in 1/√μ and from the others."""

    usage: float
    curved: float
    linear: float


@kernel
def relaxed(
    alpha: Floats,
    k: int,
    set_ends: Ints,
    first: Ints,
    box: tuple[Floats, Floats],
    metric: Floats,
    price: float,
    reserve: float,
) -> Relaxed:
    (lower, upper), count = box, first.size - 1
    table, boxed, n_boxed = np.zeros((7, count)), np.empty(count, np.int64), 0
    for f in range(count):
        is_boxed = False
        for v in range(first[f], first[f + 1] if first[f + 1] - first[f] > 1 else 0):
            is_boxed |= 0 < upper[v] < np.inf or -np.inf < lower[v] < 0
        boxed[n_boxed], table[_ROOT, f] = f, np.sqrt(alpha[first[f]] / 2)
        n_boxed += is_boxed
    prices = np.full(1 + set_ends.size, price)
    parts = lower, upper, metric, boxed[:n_boxed], table, table[_USAGE], prices
    return Relaxed(alpha, k, reserve, set_ends, first, *parts)


@kernel
def _boxed_usage(penalty: Relaxed, target: Floats, feature: int, price: float) -> float:
    """The feature's gain is convex and falling in z, so Newton's steps from 0 rise to gain = μ.

    Returns −μ·dz/dμ.
    """
    alpha, step = penalty.alpha[penalty.first[feature]], penalty.table[_STEP, feature]
    usage, decline = 0.0, 0.0
    for _ in range(_MOST_EVALUATIONS):
        excess, decline, shrink = -price, 0.0, usage + step * alpha
        for v in range(penalty.first[feature], penalty.first[feature + 1]):
            size, bound = abs(target[v]), penalty.upper[v] if target[v] > 0 else -penalty.lower[v]
            if size > bound * shrink:
                excess += bound * ((size - usage * bound) / step - alpha * bound / 2)
                decline += bound * bound / step
            elif size > 0 and shrink > 0:
                excess += alpha * (size / shrink) ** 2 / 2
                decline += alpha * (size / shrink) ** 2 / shrink
        if excess <= 4 * EPSILON * (price + decline * usage) or usage >= 1:
            break
        usage = min(usage + excess / decline, 1.0)
    penalty.usage[feature] = usage
    return price / decline if 0 < usage < 1 and decline > 0 else 0.0


@portable
def unclipped_usage(size: Any, inverse: Any, step: Any, price: Any, half_alpha: Any) -> Any:
    """z, before it is clipped to [0, 1]. `inverse` is 1 / min(√(2·price/alpha), bound)."""
    return size * inverse - step * (price * inverse * inverse) - step * half_alpha


@inline
def _plain_demand(table: Floats, start: int, stop: int, price: float) -> _Demand:
    zero, one, inverse_root = splat(0.0), splat(1.0), splat(1 / np.sqrt(price))
    usage = curved = linear = zero
    for f in range(start, stop, LANES):
        size, step = load_first(table, _SIZE, f, stop - f), load_first(table, _STEP, f, stop - f)
        bound_inverse = load_first(table, _INVERSE_BOUND, f, stop - f)
        root = load_first(table, _ROOT, f, stop - f)
        free_inverse = root * inverse_root
        inverse = if_greater(bound_inverse, free_inverse, bound_inverse, free_inverse)
        toll = step * (splat(price) * inverse * inverse)
        z = unclipped_usage(size, inverse, step, splat(price), root * root)
        is_between = if_greater(z, zero, if_greater(one, z, one, zero), zero)
        linear += is_between * if_greater(bound_inverse, free_inverse, toll, zero)
        curved += is_between * if_greater(bound_inverse, free_inverse, zero, size * inverse)
        z = if_greater(z, one, one, if_greater(z, zero, z, zero))
        store_first(table, _USAGE, f, stop - f, z)
        usage += z
    return _Demand(total(usage), total(curved) / 2, total(linear))


@kernel
def _clear(
    penalty: Relaxed,
    target: Floats,
    start: int,
    stop: int,
    n_sets: int,
    supply: int,
    price: float,
    least: float,
) -> float:
    """Find the μ at which features start..stop demand `supply`, and leave their usages set.

    The first `n_sets` required sets lie in the range, and each demands at least 1.
    """
    table, set_ends, low, high, stride = penalty.table, penalty.set_ends, 0.0, np.inf, 2.0
    price = max(price if price > LEAST_PRICE else 1.0, least)
    for evaluation in range(_MOST_EVALUATIONS + 1):
        excess, curved, linear, begin = -float(supply), 0.0, 0.0, start
        for index in range(n_sets + 1):
            is_set, end = index < n_sets, set_ends[index] if index < n_sets else stop
            usage, part_curved, part_linear = 0.0, 0.0, 0.0
            if end - begin > is_set:
                usage, part_curved, part_linear = _plain_demand(table, begin, end, price)
                for feature in penalty.boxed:
                    if begin <= feature < end:
                        part_linear += _boxed_usage(penalty, target, feature, price)
                        usage += table[_USAGE, feature]
            if is_set and usage <= 1:
                excess += 1
            else:
                excess, curved, linear = excess + usage, curved + part_curved, linear + part_linear
            begin = end
        if abs(excess) <= 8 * EPSILON * (supply + curved + linear) or price == high:
            break
        low, high = (price, high) if excess > 0 else (low, price)
        if high <= max(low * (1 + 4 * EPSILON), least) or evaluation + 1 >= _MOST_EVALUATIONS:
            if price == high:
                break
            price = high  # once more, on the feasible side
            continue
        change = excess / (curved + linear)
        guess = price * (1 + change) if linear > curved else price / max(1 - change / 2, 0.0) ** 2
        if not low < guess < high:
            if low > 0 and high < np.inf:
                guess = np.sqrt(low) * np.sqrt(high)
            else:
                guess, stride = price * stride if excess > 0 else price / stride, stride * stride
        price = min(max(guess, least), 1 / LEAST_PRICE)
    return price


@kernel
def _measure(penalty: Relaxed, target: Floats, step: float) -> None:
    first, lower, upper, metric = penalty.first, penalty.lower, penalty.upper, penalty.metric
    table, count, skip = penalty.table, penalty.usage.size, np.uint64(first[0])
    if first[count] - first[0] == count:
        for f in range(np.uint64(count)):
            value, top, bottom = target[skip + f], upper[skip + f], lower[skip + f]
            bound = top if value > 0 else -bottom
            table[_SIZE, f] = abs(value) if bound > 0 else 0.0
            table[_INVERSE_BOUND, f] = 1 / bound if bound > 0 else 0.0
            table[_STEP, f] = step / metric[skip + f]
        return
    for f in range(count):
        squares, tightest = 0.0, np.inf
        for v in range(first[f], first[f + 1]):
            bound = upper[v] if target[v] > 0 else -lower[v]
            if bound > 0:
                squares, tightest = squares + target[v] ** 2, min(tightest, bound)
        table[_SIZE, f], table[_INVERSE_BOUND, f] = np.sqrt(squares), 1 / tightest
        table[_STEP, f] = step / metric[first[f]]
    for feature in penalty.boxed:
        table[_SIZE, feature] = 0.0


@inline
def _when_whole(target: float, usage: float, damping: float, lower: float, upper: float) -> float:
    """β/z: the coefficient that the feature would have if it were used whole."""
    return min(max(target / (usage + damping), lower), upper) if usage > 0 else 0.0


@inline
def reserve_earned(penalty: Relaxed) -> float:
    """By the slots that the latest prox left unused."""
    return (
        penalty.reserve * (penalty.k - penalty.usage.sum())
        if penalty.price[0] == penalty.reserve
        else 0.0
    )


@kernel
def prox(penalty: Relaxed, target: Floats, step: float) -> tuple[Floats, float]:
    """The minimiser of Σ metric·(β − target)²/(2 step) + regularizer, and the regularizer there."""
    _measure(penalty, target, step)
    usage, set_ends, price, start = penalty.usage, penalty.set_ends, penalty.price, 0
    price[0] = _clear(
        penalty,
        target,
        0,
        usage.size,
        set_ends.size,
        penalty.k,
        price[0],
        max(penalty.reserve, LEAST_PRICE),
    )
    for index, end in enumerate(set_ends):
        used = 0.0
        for f in range(np.uint64(start), np.uint64(end)):
            used += usage[f]
        if end - start == 1:
            usage[start] = 1.0
        elif used < 1:
            price[1 + index] = _clear(
                penalty, target, start, end, 0, 1, price[1 + index], LEAST_PRICE
            )
        start = end

    coef, cost, alpha, table = target.copy(), 0.0, penalty.alpha, penalty.table
    first, lower, upper = penalty.first, penalty.lower, penalty.upper
    if first[usage.size] - first[0] == usage.size:
        skip = np.uint64(first[0])
        for f in range(np.uint64(usage.size)):
            j, z = skip + f, usage[f]
            whole = _when_whole(target[j], z, table[_STEP, f] * alpha[j], lower[j], upper[j])
            coef[j], cost = z * whole, cost + alpha[j] * z * whole * whole
    else:
        for f, z in enumerate(usage):
            for v in range(first[f], first[f + 1]):
                whole = _when_whole(target[v], z, table[_STEP, f] * alpha[v], lower[v], upper[v])
                coef[v], cost = z * whole, cost + alpha[v] * z * whole * whole
    return coef, cost / 2 - reserve_earned(penalty)


@kernel
def support_gap(penalty: Relaxed, coef: Floats, gradient: Floats) -> float:
    """gradient·coef + conjugate(−gradient): how far the dual bound lies below the smooth part."""
    first, lower, upper, alpha = penalty.first, penalty.lower, penalty.upper, penalty.alpha
    table, inner = penalty.table, 0.0
    gains = table[_GAIN]
    if first[gains.size] - first[0] == gains.size:
        for f in range(gains.size):
            j = np.uint64(first[0] + f)
            gains[f] = gain(gradient[j], 0.0, alpha[j], lower[j], upper[j])
    else:
        for f in range(gains.size):
            gains[f] = 0.0
            for v in range(first[f], first[f + 1]):
                gains[f] += gain(gradient[v], 0.0, alpha[v], lower[v], upper[v])
    for v in range(np.uint64(first[0]), np.uint64(coef.size)):
        inner += gradient[v] * coef[v]
    limits = penalty.set_ends, penalty.k, penalty.reserve
    return inner + choose_in_place(table, _GAIN, *limits, table[_LEADER]).total
