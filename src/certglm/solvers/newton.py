"""Newton's method on a few columns, with a proved lower bound at every stage."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import EPSILON, Floats, Ints, add_scaled, dot, moved
from certglm.backend.compile import entry, kernel, share
from certglm.penalties.gains import gain
from certglm.solvers.model import (
    Model,
    Point,
    bend,
    evaluate,
    hessian,
    mismatch,
    predict,
    predictor_size,
    pull_back,
    slope_norm,
    stopped,
    sum_error,
)
from certglm.solvers.newton_step import Step, Variables, newton_step, variables_of

# Relative accuracies: one that settles any comparison, and one that also pins the coefficients.
FINE, EXACT = 1e-13, 1e-26

# Rows that are being fitted perfectly lose a factor of e in slope for each iteration.
_ITERATIONS_WHEN_SEPARATED = 30
_ITERATIONS = 150
_HALVINGS = 60
# A loss that is linear but for a narrow bend, such as Huber's on a large y, needs each step to end
# in some row's bend. Halving seldom does, so from this iteration on the line search is exact.
_EXACT_FROM = 12
# A loss is never negative, so a step that promises to save this many times the objective is too
# long. Where the curvature has all but vanished, halving alone would not get back from it.
_MOST_PROMISE = 64.0
# The share of the slope's norm that may go unmatched, and the distance at which it is charged,
# as a multiple of the predictor's size.
_UNMATCHED_SHARE, _UNMATCHED_REACH = 1e-12, 100.0


class Fit(NamedTuple):
    coef: Floats
    objective: float
    bound: float  # no coefficients on these columns do better; −∞ if nothing was proved
    slope: Floats  # the dual point behind `bound`
    point: Point
    factor: Floats


@kernel
def _penalized(variables: Variables, coef: Floats, point: Point) -> float:
    total = point.value
    for v in range(coef.size):
        total += variables.ridge[v] * coef[v] * coef[v] / 2
    return total


@kernel
def _dual_bound(
    model: Model, variables: Variables, coef: Floats, point: Point, step: Step, size: float
) -> tuple[float, Floats]:
    """Weak duality at the slope that Newton's model predicts after its step.

    That slope meets the optimality conditions up to rounding, however far off the fit still is.
    """
    columns, direction, slope = variables.columns, step.direction, point.slope
    scale = slope_norm(model, slope)
    bound = point.value * (1 - sum_error(model)) - (coef.size + 8) * EPSILON * size * scale
    if dot(direction, direction) != 0:
        change = predict(model, np.zeros(slope.size), columns, direction)
        slope = bend(model, point.curvature, change)
        add_scaled(slope, 1.0, point.slope)
        cost, unmatched = mismatch(model, point.predictor, slope)
        if not unmatched <= _UNMATCHED_SHARE * scale:
            return -np.inf, slope
        bound -= cost + unmatched * _UNMATCHED_REACH * size
    pulls = pull_back(model, columns, slope)
    for v, column in enumerate(variables.column):
        ridge, pivot, pull = variables.ridge[v], step.factor[v, v], pulls[v]
        error = sum_error(model) * model.magnitude[column] * scale
        stationary = -ridge * (coef[v] + direction[v])
        residual = abs(pull - stationary)
        if residual <= 4 * (error + step.blur[v] * model.norm[column] * scale):
            # What is left is rounding; it acts only over the distance to the optimum.
            residual += error
            bound -= 2 * residual * (abs(direction[v]) + (residual / pivot**2 if pivot else 0.0))
            pull, error = stationary, 0.0
        most = gain(pull, error, ridge, variables.lower[v], variables.upper[v])
        bound -= pull * coef[v] + error * abs(coef[v]) + most * (1 + 8 * EPSILON)
    return bound if bound < np.inf else -np.inf, slope


@kernel
def _within_bounds(variables: Variables, coef: Floats, length: float, direction: Floats) -> Floats:
    trial = np.empty(coef.size)
    for v in range(coef.size):
        trial[v] = min(max(coef[v] + length * direction[v], variables.lower[v]), variables.upper[v])
    return trial


@kernel
def _first_contact(variables: Variables, coef: Floats, direction: Floats) -> float:
    """The step length just past which the first variable meets its bound."""
    length = np.inf
    for v in range(coef.size):
        if direction[v] != 0:
            bound = variables.upper[v] if direction[v] > 0 else variables.lower[v]
            length = min(length, (bound - coef[v]) / direction[v])
    return length * (1 + 8 * EPSILON)


@kernel
def _best_length(
    model: Model, variables: Variables, coef: Floats, point: Point, direction: Floats, most: float
) -> float:
    """Where the objective stops falling along a direction, by bisection on its slope."""
    change = predict(model, np.zeros(point.slope.size), variables.columns, direction)
    low, high, length = 0.0, most, most
    for _ in range(_HALVINGS):
        rate = dot(evaluate(model, moved(point.predictor, length, change)).slope, change)
        for v, ridge in enumerate(variables.ridge):
            rate += ridge * (coef[v] + length * direction[v]) * direction[v]
        low, high = (length, high) if rate < 0 else (low, length)
        if low == high or stopped(model):
            break
        length = (low + high) / 2
    return high


@kernel
def fit(
    model: Model, offset: Floats, columns: Ints, start: Floats, cutoff: float, accuracy: float
) -> Fit:
    """Minimise over the columns' coefficients.

    Stops once the bound reaches `cutoff`, or the objective is under it and within `accuracy`.
    """
    variables = variables_of(model, columns)
    coef = _within_bounds(variables, start, 0.0, start)
    point = evaluate(model, predict(model, offset, columns, coef))
    if not _penalized(variables, coef, point) <= model.null_objective:
        coef = np.zeros(coef.size)
        point = evaluate(model, offset)
    return fit_from(model, offset, variables, coef, point, cutoff, accuracy)


@kernel
def fit_from(
    model: Model,
    offset: Floats,
    variables: Variables,
    coef: Floats,
    point: Point,
    cutoff: float,
    accuracy: float,
) -> Fit:
    """`fit`, from feasible coefficients whose point is known."""
    columns, objective = variables.columns, _penalized(variables, coef, point)
    matrix, previous, patience = np.empty((0, 0)), np.inf, _ITERATIONS_WHEN_SEPARATED
    most_iterations = iterations_left = _ITERATIONS + 4 * coef.size
    while True:
        gradient = pull_back(model, columns, point.slope)
        is_stale = matrix.size == 0 or not model.is_quadratic
        if is_stale:
            matrix = hessian(model, columns, point.curvature)
            if stopped(model) and not matrix.any():
                return Fit(coef, objective, -np.inf, point.slope, point, matrix)
        for v, ridge in enumerate(variables.ridge):
            gradient[v] += ridge * coef[v]
            matrix[v, v] += ridge if is_stale else 0.0
        step = newton_step(model, variables, coef, gradient, matrix, point.curvature)
        decrement = -dot(gradient, step.direction)
        size = predictor_size(model, offset, columns, coef)
        rounding = 8 * EPSILON * (objective + size * slope_norm(model, point.slope))

        goal = (accuracy if objective < cutoff else min(accuracy, FINE)) * objective
        has_stalled = previous / 4 < decrement <= FINE * objective + rounding
        is_perfect = objective <= model.resolution and (decrement > previous / 4 or not objective)
        has_converged = decrement <= goal or has_stalled
        iterations_left -= 1
        must_end = is_perfect or iterations_left == 0 or not decrement < np.inf or stopped(model)
        if has_converged or must_end or objective - decrement >= cutoff:
            bound, slope = _dual_bound(model, variables, coef, point, step, size)
            patience -= has_converged
            margin = max(goal, FINE * objective, sum_error(model) * objective)
            is_tight = objective - bound <= 8 * margin + 1e4 * rounding
            if must_end or bound >= cutoff or patience == 0 or (has_converged and is_tight):
                return Fit(coef, objective, bound, slope, point, step.factor)

        length = min(1.0, _MOST_PROMISE * objective / decrement) if decrement > rounding else 1.0
        contact = _first_contact(variables, coef, step.direction)
        if most_iterations - iterations_left >= _EXACT_FROM and not has_converged:
            best = _best_length(model, variables, coef, point, step.direction, length)
            length = best if best < contact else length
        for _ in range(_HALVINGS):
            trial = _within_bounds(variables, coef, length, step.direction)
            trial_point = evaluate(model, predict(model, offset, columns, trial))
            trial_objective = _penalized(variables, trial, trial_point)
            if trial_objective <= objective - 1e-4 * min(length, contact) * decrement + rounding:
                coef, point, objective = trial, trial_point, trial_objective
                break
            length = contact if length / 8 < contact < length else length / 2
        else:
            iterations_left = 1
        previous = decrement


@entry
def refit(model: Model, columns: Ints, start: Floats) -> Fit:
    """`fit`, to the last digit."""
    shared = share(model)
    return fit(shared, shared.offset, columns, start, np.inf, EXACT)
