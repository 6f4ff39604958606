"""The losses, written out afresh, and lines that lie under them.

y and the predictor u have a row for each observation, and a column for each class (or just one).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import exp, expm1, log, log1p, where
from scipy.special import entr, expit, softmax

from certglm.formats.archive import BadFile

EPSILON = float(np.finfo(float).eps)

#: A loss's value, slope and curvature in u.
Terms = tuple[Any, Any, Any]


def require(holds: Any, reason: str) -> None:
    if not holds:
        raise BadFile(reason)


def squared(y: Any, u: Any) -> Terms:
    return (u - y) ** 2 / 2, u - y, np.ones_like(u)


def huber(y: Any, u: Any, delta: float) -> Terms:
    slope = np.clip(u - y, -delta, delta)
    return slope * (u - y - slope / 2), slope, 1.0 * (abs(u - y) <= delta)


def logistic(y: Any, u: Any) -> Terms:
    wrong = expit(-y * u)
    return np.logaddexp(0, -y * u), -y * wrong, wrong * expit(y * u)


def squared_hinge(y: Any, u: Any) -> Terms:
    short = np.maximum(1 - y * u, 0)
    return short**2 / 2, -y * short, 1.0 * (y * u <= 1)


def poisson(y: Any, u: Any) -> Terms:
    excess, mean = u - log(y), exp(u)
    return where(y > 0, y * (expm1(excess) - excess), mean), mean - y, mean


def gamma(y: Any, u: Any) -> Terms:
    short = log(y) - u
    return expm1(short) - short, -expm1(short), exp(short)


def tweedie(y: Any, u: Any, power: float) -> Terms:
    a, b, excess = 2 - power, power - 1, u - log(y)
    rising, falling = exp(a * u), where(y > 0, y * exp(-b * u), 0)
    value = where(y > 0, y**a * (expm1(a * excess) / a + expm1(-b * excess) / b), rising / a)
    return value, rising - falling, a * rising + b * falling


def negative_binomial(y: Any, u: Any, dispersion: float) -> Terms:
    """The value is the same with (y, d) and (r, −d) exchanged; the smaller of y, r cancels less."""
    r, d = 1 / dispersion, u - log(y)
    less, d, z = np.minimum(y, r), where(y > r, -d, d), u - log(r)
    capped = np.minimum(d, 700)  # from there on, the logarithm grows as d does
    value = (y + r) * (log1p(less / (y + r) * expm1(capped)) + (d - capped)) - less * d
    slope, curvature = r * expit(z) - y * expit(-z), (y + r) * expit(z) * expit(-z)
    return where(y > 0, value, r * np.logaddexp(0, z)), slope, curvature


@dataclass(frozen=True)
class Pointwise:
    terms: Callable[[Any, Any], Terms]

    def derivatives(self, y: Any, u: Any) -> Terms:
        """The value, the slope, and each row's B with BᵀB near the curvature. B only steers."""
        value, slope, curvature = self.terms(y, u)
        curvature = where((curvature == 0) & (value > 0), 1e-6 * slope**2 / value, curvature)
        return value, slope, np.sqrt(curvature)[:, :, None]

    def lines(self, y: Any, u: Any, wanted: Any) -> tuple[Any, Any]:
        """A line under each row's loss: its height at u, and its slope, which is near `wanted`.

        It mixes the tangent at u with a tangent farther on or, failing that, with the line 0.
        """
        value, slope, curvature = self.terms(y, u)
        change = wanted - slope
        reach = np.maximum(where(curvature > 0, 2 * abs(change) / curvature, 0), 1e-9 * abs(u))
        reach = np.copysign(reach, change)
        far_value, far_slope, _ = self.terms(y, u + reach)
        far = far_value - far_slope * reach
        far -= 1e-12 * (far_value + abs(far_slope * reach))
        falls_short = ~np.isfinite(far) | (abs(far_slope - slope) < abs(change))
        is_flat = ~np.isfinite(far) | falls_short & (change * slope < 0)
        far, far_slope = where(is_flat, 0, far), where(is_flat, 0, far_slope)
        share = np.clip(where(far_slope != slope, change / (far_slope - slope), 0), 0, 1)
        return (1 - share) * value + share * far, (1 - share) * slope + share * far_slope


class Multinomial:
    """log Σ exp(u) − y·u, where a row of y is 1 at its class and 0 elsewhere."""

    def derivatives(self, y: Any, u: Any) -> Terms:
        chance, same = softmax(u, axis=1), np.eye(u.shape[1])
        against = chance @ (1 - same)
        value = np.logaddexp.reduce(u - (y * u).sum(1, keepdims=True), axis=1, keepdims=True)
        root = np.sqrt(chance)[:, :, None] * where(same, against[:, None], -chance[:, None])
        return value, where(y, -against, chance), root

    def lines(self, y: Any, u: Any, wanted: Any) -> tuple[Any, Any]:
        """For any probabilities q, the loss is at least (q − y)·u + entropy(q)."""
        others = np.maximum(wanted, 0) * (1 - y)
        others /= np.maximum(others.sum(1, keepdims=True), 1)
        total = np.minimum(others.sum(1, keepdims=True), 1)
        slope, own = others - y * total, where(total < 1, (total - 1) * log1p(-total), 0)
        return (slope * u + entr(others)).sum(1, keepdims=True) + own, slope


_FORMULAS = squared, huber, logistic, squared_hinge, poisson, gamma, tweedie, negative_binomial
#: Losses whose curvature never falls and then rises again as u grows.
WITH_ONE_PEAK = ("logistic", "squared_hinge", "poisson", "gamma", "negative_binomial")


def built_in(name: str, parameters: dict[str, float], y: Any) -> tuple[Any, Any]:
    """A loss, and y as its formulas take it. Both must be such that it is convex and ≥ 0."""
    for key, value in parameters.items():
        low, high = (1, 2) if key == "power" else (1e-100, 1e100)
        require(low < value < high, f"the loss's {key} is out of range")
    if name in ("logistic", "squared_hinge", "multinomial"):
        labels, codes = np.unique(y, return_inverse=True)
        if name == "multinomial":
            require(labels.size**2 * y.size <= 2**28, "y has too many classes to check")
            return Multinomial(), np.eye(labels.size)[codes]
        require(labels.size == 2, f"the {name} loss needs two classes in y")
        y = 2 * codes - 1
    elif name not in ("squared", "huber"):
        least = y.astype(float).min()
        require(least > 0 if name == "gamma" else least >= 0, f"y is too low for the {name} loss")
    formula: Any = {formula.__name__: formula for formula in _FORMULAS}[name]
    return Pointwise(lambda y, u: formula(y, u, **parameters)), y.astype(float)[:, None]


def users_own(loss: Any, y: Any) -> tuple[Any, Any]:
    """The caller vouches that this one is convex and ≥ 0, and that its slope is right."""
    require(loss.convex, f"the {loss.name} loss is not convex")
    methods = loss.value, loss.slope, loss.curvature

    def terms(y: Any, u: Any) -> Any:
        return tuple(method(y, u) + np.zeros_like(u) for method in methods)

    return Pointwise(terms), loss.response(y)[:, None]
