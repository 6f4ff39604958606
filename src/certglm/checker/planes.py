"""Weak duality. Let a line with slope tᵢ lie under each row's loss, and c = Xᵀ(weight · t). Then

    objective(coef) ≥ height + Σⱼ (cⱼ coefⱼ + ridgeⱼ coefⱼ² / 2) ≥ height − Σ gainⱼ,

where the last sum is over the columns in use. That holds for any lines, so a certificate's
coefficients, and Newton's method here, only choose among true bounds.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from certglm.checker.formulas import EPSILON, require
from certglm.checker.problem import MOST_ENTRIES, Problem

_MOST_NEWTON_STEPS, _MOST_HALVINGS = 100, 60


class Plane(NamedTuple):
    objective: float  # of the coefficients that led to it
    height: float
    slope: np.ndarray  # weight · t
    error: float  # the most that rounding can move cⱼ, for a column of norm 1
    gain: float  # the total for the columns that were being fitted


def gains(problem: Problem, columns: np.ndarray, pulls: Any, error: Any) -> np.ndarray:
    """The largest −c·coef − ridge·coef²/2 within the bounds, for any c within `error` of a pull."""
    ridge, sides = problem.ridge[columns, None], []
    for pull, limit in (error - pulls, problem.upper), (error + pulls, -problem.lower):
        move = np.where(pull <= 0, 0, np.minimum(pull / ridge, limit[columns, None]))
        # The ridge takes at most half. Saying so keeps the gain positive when `move` overflows.
        sides.append(move * np.fmax(pull - ridge * move / 2, pull / 2))
    return np.nan_to_num(np.maximum(*sides) * (1 + 4 * EPSILON), nan=np.inf, posinf=np.inf)


def objective(problem: Problem, columns: np.ndarray, block: Any, coef: np.ndarray) -> float:
    value = problem.loss.derivatives(problem.y, problem.offset + block @ coef)[0]
    return float((problem.weight * value).sum() + problem.ridge[columns] @ (coef**2).sum(1) / 2)


def height_of(problem: Problem, start: Any, u: np.ndarray, heights: Any, t: np.ndarray) -> float:
    """At the predictor `start`, of the plane made of lines with these heights at u."""
    weight = problem.weight
    height = (weight * heights).sum() - (weight * t * (u - start)).sum()
    size = (weight * abs(t) * (abs(u) + abs(start) + problem.grain)).sum()
    height -= 2 * problem.rounding * size + (1e-12 + problem.rounding) * abs(weight * heights).sum()
    return float(height) if np.isfinite(height) else -np.inf


def _inverse_root(problem: Problem, columns: Any, block: Any, root: Any, moving: Any) -> Any:
    """Z such that Z·Zᵀ inverts the Hessian in the moving coefficients, dependent columns aside."""
    at, output = np.nonzero(moving)
    require(problem.y.size * at.size <= MOST_ENTRIES, "a step has too many coefficients to check")
    rows = root[:, :, output] * (block[:, at] * np.sqrt(problem.weight))[:, None]
    rows = np.vstack([rows.reshape(-1, at.size), np.diag(np.sqrt(problem.ridge[columns[at]]))])
    noise = np.linalg.norm(rows, axis=0) * problem.noise[columns[at]]
    if not np.isfinite(noise).all():
        return np.full((at.size, 1), np.nan)
    noise[noise < 1e-300] = np.inf  # a column with no curvature stays where it is
    if moving.shape[1] > 1:  # adding to all of a column's classes changes no loss, so never do it
        levels = at == np.flatnonzero(moving.all(1))[:, None]
        rows = np.vstack([rows, levels * (levels @ np.linalg.norm(rows, axis=0))[:, None]])
    _, sizes, directions = np.linalg.svd(np.linalg.qr(rows / noise, mode="r"))
    return directions[sizes > 1].T / sizes[sizes > 1] / noise[:, None]


def planes(problem: Problem, columns: np.ndarray, coef: Any, is_fitted: Any) -> Iterator[Plane]:
    """A plane for each step of Newton's method on the coefficients of `columns[is_fitted]`."""
    y, weight, offset, block = problem.y, problem.weight, problem.offset, problem.block(columns)
    by_column = problem.lower, problem.upper, problem.ridge, problem.norm, problem.noise
    lower, upper, ridge, norm, noise = (values[columns, None] for values in by_column)
    for _ in range(_MOST_NEWTON_STEPS):
        u = offset + block @ coef
        heights, t, root = problem.loss.derivatives(y, u)
        value = float((weight * heights).sum() + (ridge * coef**2).sum() / 2)
        scale, gain, step = np.sqrt((weight * t**2).sum()), 0.0, np.zeros(coef.shape)
        error = problem.rounding * scale
        if is_fitted.any():
            gradient, doubt = block.T @ (weight * t) + ridge * coef, 2 * error * norm
            is_held = (coef <= lower) & (gradient > doubt) | (coef >= upper) & (gradient < -doubt)
            moving, inverse = is_fitted[:, None] & ~is_held, np.zeros((0, 0))
            if moving.any():
                inverse = _inverse_root(problem, columns, block, root, moving)
                step[moving] = -inverse @ (inverse.T @ gradient[moving])
            bend = np.einsum("nab,na->nb", root, np.einsum("nab,nb->na", root, block @ step))
            heights, t = problem.loss.lines(y, u, t + bend)  # the slope that Newton predicts
            error = problem.rounding * max(scale, np.sqrt((weight * t**2).sum()))
            pulls, errors, ideal = block.T @ (weight * t), error * norm, -ridge * (coef + step)
            # With no ridge or bound, a gain is finite only if its pull is exactly 0. A pull that
            # Newton's step has brought within rounding of its ideal value is taken to have it.
            # What is left over acts on the best coefficients, which it can itself move a little.
            is_met = is_fitted[:, None] & (abs(pulls - ideal) <= 4 * noise * norm * scale)
            left = np.where(is_met, abs(pulls - ideal) + errors, 0)
            each = gains(problem, columns, np.where(is_met, ideal, pulls), errors * ~is_met)
            gain = each[is_fitted].sum() + 2 * (left * abs(coef + step)).sum()
            gain += (left[moving] @ np.linalg.norm(inverse, axis=1)) ** 2
        yield Plane(value, height_of(problem, offset, u, heights, t), weight * t, error, gain)

        for length in 0.5 ** np.arange(_MOST_HALVINGS if step.any() else 0):
            trial = np.where(is_fitted[:, None], np.clip(coef + length * step, lower, upper), coef)
            if objective(problem, columns, block, trial) <= value * (1 + 1e-12):
                coef = trial
                break
        else:
            return


def fit_reaches(problem: Problem, columns: np.ndarray, start: np.ndarray, level: float) -> bool:
    """Whether every model on these columns costs at least `level`."""
    if level <= 0:
        return True
    for plane in planes(problem, columns, start, np.ones(columns.size, bool)):
        if plane.height - plane.gain >= level:
            return True
        if not plane.objective >= level:
            break
    return False
