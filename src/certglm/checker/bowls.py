"""A bound that curves. If the loss's Hessian is at least diag(d), then around any coefficients b

    objective(coef) ≥ (the tangent plane at b) + Σⱼ (dⱼ (coefⱼ − bⱼ)² + ridgeⱼ coefⱼ²) / 2.

A loss that flattens out is replaced by one under it that does not. Columns are centred throughout.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sparse

from certglm.checker.formulas import EPSILON, require
from certglm.checker.planes import gains, height_of
from certglm.checker.problem import Problem
from certglm.checker.stream import Stream

_MOST_COLUMNS, _ROWS = 4096, 1024
# The share of the Hessian that absorbs the rounding of a predictor.
_KEPT = 1e-6
_ROW_MARGIN, _SUM_MARGIN = 1e-12, 1e-6


class Bowls:
    """Reads a transfer, and confirms that its diagonal is under the Hessian."""

    def __init__(self, problem: Problem, stream: Stream, k: int) -> None:
        size, self.problem = problem.norm.size, problem
        require(problem.is_squared or problem.has_one_peak, "this loss has no curvature to move")
        require(size <= _MOST_COLUMNS, "a transfer has too many columns to check")
        self.k, numbers = min(k, int(problem.features.sum())), stream.numbers(2 * size + 3)
        (diagonal, centre), (radius, *shifts) = numbers[:-3].reshape(2, size), numbers[-3:]
        self.diagonal, self.ridged = diagonal * problem.is_live, copy(problem)
        self.ridged.ridge = problem.ridge + self.diagonal
        is_usable = np.isfinite(numbers).all() and radius >= 0 and self.ridged.ridge.min() >= 0
        require(is_usable, "a transfer has a number out of range")
        self.ones = problem.block(np.array([size - 1]))  # unless the rows were reduced
        self.base = problem.offset + self.ones * stream.origin()[1] * problem.has_intercept
        self.magnitude = problem.norm + abs(problem.mean)

        self.floor, self.low, self.high = np.ones(self.base.shape), -np.inf, np.inf
        if not problem.is_squared:
            middle = self.base + np.vstack([rows @ centre[:, None] for _, rows in self._rows()])
            self.low, self.high = middle - radius, middle + radius
            sides = zip((-1, 1), (self.low, self.high), shifts)
            self.floor = np.minimum(*(self._floor(*side, radius) for side in sides))
        self._require_curvature()

    def _rows(self) -> Iterator[tuple[slice, np.ndarray]]:
        X = sparse.csr_array(X) if sparse.issparse(X := self.problem.X) else X
        for top in range(0, len(self.base), _ROWS):
            part = slice(top, top + _ROWS)
            rows = X[part].toarray() if sparse.issparse(X) else X[part]
            yield part, rows - self.ones[part] * self.problem.mean

    def _reach(self, rows: np.ndarray, error: Any = 0.0) -> np.ndarray:
        """The most that each row times a model's coefficients can be, without the intercept."""
        problem, size = self.problem, rows.shape[1]
        live = np.flatnonzero(problem.is_live[:-1])
        each = np.maximum((rows + error) * problem.upper, (rows - error) * problem.lower)[:, live]
        by_feature = np.zeros((size, len(rows)))
        np.add.at(by_feature, problem.feature[live], each.T)
        chosen = np.sort(by_feature[:-1], axis=0)[size - 1 - self.k :]
        return np.asarray((by_feature[-1] + chosen.sum(0))[:, None] * (1 + _SUM_MARGIN))

    def _intercept_limit(self, side: int, shift: float) -> float:
        """Past it, the plane at the shifted null model shows any model to be the worse."""
        problem, weight = self.problem, self.problem.weight
        null = (weight * problem.loss.terms(problem.y, self.base)[0]).sum()
        value, t, _ = problem.loss.terms(problem.y, self.base + shift)
        pulls: Any = sum((weight * t)[part].T @ rows for part, rows in self._rows())
        error = 2 * problem.rounding * np.sqrt((weight * t**2).sum()) * self.magnitude
        height, net = (weight * value).sum(), side * (weight * t).sum()
        room = null * (1 + _SUM_MARGIN) + self._reach(-pulls, error) - height * (1 - _SUM_MARGIN)
        is_sound = height < np.inf and net > 1e-3 * (weight * abs(t)).sum()
        require(is_sound, "a transfer does not limit the intercept")
        return float(shift + side * np.maximum(room, 0).item() / net * (1 + _SUM_MARGIN))

    def _floor(self, side: int, edge: np.ndarray, shift: float, radius: float) -> np.ndarray:
        """A curvature that the loss has at `edge`, and whose parabola from there stays under it.

        The loss's curvature has one peak, so the parabola need only be under it at the far end.
        """
        problem = self.problem
        intercept = self._intercept_limit(side, shift) if problem.has_intercept else 0.0
        reach = np.vstack([self._reach(side * rows) for _, rows in self._rows()])
        span = side * np.maximum(side * (self.base + intercept - edge) + reach, radius)
        near, slope, curvature = problem.loss.terms(problem.y, edge)
        far, line = problem.loss.terms(problem.y, edge + span)[0], slope * span
        rise = far - near - line - _ROW_MARGIN * (far + near + abs(line))
        least = np.minimum(curvature, 2 * rise / span**2)
        return np.where(least > 0, least, 0.0)

    def _require_curvature(self) -> None:
        live, root = np.flatnonzero(self.problem.is_live), np.sqrt(self.problem.weight * self.floor)
        blocks = (rows[:, live] * root[part] for part, rows in self._rows())
        gram = sum((block.T @ block for block in blocks), np.zeros((live.size, live.size)))
        scale = np.sqrt(gram.diagonal())
        rounding = 8 * live.size * (root.size + live.size + 64) * EPSILON
        rest = gram / np.outer(scale, scale) * (1 - _KEPT)
        # Raising an entry only asks for more, and a huge one would drown the others in rounding.
        rest -= np.diag(np.maximum(self.diagonal[live] / scale**2, -1) + rounding)
        is_in_range = (scale > 1e-130).all() and (abs(rest) < 3).all()
        is_curved = is_in_range and np.linalg.eigvalsh(rest).min(initial=1) >= 0
        require(is_curved, "a transfer moves more curvature than the loss has")

    def at(
        self, used: np.ndarray, coef: np.ndarray, columns: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The bowl's height, and the gains of `columns`, around these coefficients of `used`."""
        problem, point = self.problem, np.zeros((self.diagonal.size, 1))
        point[used] = coef * problem.is_live[used, None]
        used = np.flatnonzero(point)
        u = self.base + (problem.block(used) - self.ones * problem.mean[used]) @ point[used]
        inside = np.clip(u, self.low, self.high)
        value, t, _ = problem.loss.terms(problem.y, inside)
        line, parabola = t * (u - inside), self.floor * (u - inside) ** 2 / 2
        heights = value + line + parabola - 4 * problem.rounding * (value + abs(line) + parabola)
        t = t + self.floor * (u - inside)

        tilt, rounding = self.diagonal[:, None] * point, (used.size + 16) * EPSILON
        size = np.sqrt((problem.weight * self.base**2).sum()) + self.magnitude @ abs(point[:, 0])
        height = height_of(problem, self.base, u, heights, t) + (tilt * point).sum() / 2
        height -= (
            rounding * abs(tilt * point).sum() + self.floor.max() * (rounding * size) ** 2 / _KEPT
        )
        slope = problem.weight * t
        pulls = problem.products(columns, slope) - problem.mean[columns, None] * (
            self.ones.T @ slope
        )
        error = problem.rounding * np.sqrt((slope * t).sum()) * self.magnitude[columns, None]
        error += 2 * EPSILON * abs(tilt[columns])
        each = gains(self.ridged, columns, pulls - tilt[columns], error)[:, 0]
        return float(height) if np.isfinite(height) else -np.inf, each
