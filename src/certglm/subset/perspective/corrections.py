"""Solve a relaxation on cached Hessian entries, and correct that model by true gradients."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints, dot, moved
from certglm.backend.compile import kernel
from certglm.penalties.pooling import Relaxed, support_gap
from certglm.solvers.fista import Goal, Iterate
from certglm.solvers.minorant import evaluate_minorant
from certglm.solvers.model import Point, bend, charge, predict
from certglm.solvers.rough import is_rough, rough_predict
from certglm.solvers.smooth import OnColumns, Quadratic, Singles, gradient_at, height_at
from certglm.subset.perspective.active_set import solve_quadratic
from certglm.subset.perspective.gram_cache import GramCache
from certglm.subset.task import Task, carried_over, columns_of

# After so many, FISTA moves to the loss itself.
_MOST_CORRECTIONS = 6
# While fewer are usually needed, the quadratic model is close to the loss.
_FEW_CORRECTIONS = 3.0
_WORK_PER_VARIABLE = 100


class Anchor(NamedTuple):
    """The latest point at which the loss was evaluated; it has no rows if there is none."""

    features: Ints
    coef: Floats
    point: Point


@kernel
def no_anchor() -> Anchor:
    nothing = np.empty(0)
    return Anchor(np.empty(0, np.int64), nothing, Point(nothing, np.inf, nothing, nothing))


@kernel
def count_iterations(task: Task, cache: GramCache, iterations: int) -> None:
    task.tally.iterations[0] += iterations
    cache.usual_iterations[0] += (iterations - cache.usual_iterations[0]) / 8


@kernel
def _near(task: Task, loss: OnColumns, features: Ints, anchor: Anchor) -> tuple[Floats, Point]:
    """The anchor without what the working set lacks, and the loss there to second order."""
    model, point, columns = loss.model, anchor.point, columns_of(task, anchor.features)
    coef = carried_over(task, anchor.features, anchor.coef, loss.columns)
    lost = moved(carried_over(task, features, coef, columns), -1.0, anchor.coef)
    if dot(lost, lost) == 0:
        return coef, point
    change = predict(model, np.zeros(point.slope.size), columns, lost)
    bent = bend(model, point.curvature, change)
    value = point.value + dot(point.slope, change) + dot(bent, change) / 2
    return coef, Point(point.predictor, value, moved(bent, 1.0, point.slope), point.curvature)


@kernel
def solve_with_corrections(
    task: Task,
    cache: GramCache,
    loss: OnColumns,
    features: Ints,
    penalty: Relaxed,
    hessian: Singles,
    anchor: Anchor,
    last: Iterate,
    goal: Goal,
) -> tuple[Iterate, Point, bool, bool]:
    """Also gives the point at the dual coefficients, if that is exact, and if the goal was met."""
    (model, minorant, shadow, columns, to_ridge), usual = loss, cache.usual_corrections[0]
    is_close = usual < _FEW_CORRECTIONS
    if anchor.point.value < np.inf and is_close and not model.is_quadratic:
        coef, point = _near(task, loss, features, anchor)
    else:
        coef = last.dual_coef
        point = evaluate_minorant(model, minorant, rough_predict(model, shadow, columns, coef))
    height, gradient = height_at(loss, coef, point), gradient_at(loss, coef, point)
    typical = cache.curvature[: model.y.size].sum()
    scratch, diagonal = np.empty(coef.size, np.int64), np.empty(coef.size)
    for v in range(coef.size):
        diagonal[v] = hessian[v, v]
    count, is_exact, is_done = 0, False, False
    while count < _MOST_CORRECTIONS and point.value < np.inf and not is_done:
        count, scale = count + 1, point.curvature[: model.y.size].sum() / typical
        for v in range(coef.size if minorant.diagonal.size else 0):
            hessian[v, v] = diagonal[v] - to_ridge[v] / scale
        quadratic = Quadratic(coef, height, gradient, hessian, scale, scratch)
        found = solve_quadratic(quadratic, penalty, last.coef, last.step, goal)
        count_iterations(task, cache, found.iterations)
        charge(model, found.iterations * gradient.size * (gradient.size + _WORK_PER_VARIABLE))
        if model.is_quadratic:
            return found, point, False, True
        # The last predictor must be exact, so one that is likely to be the last is made so at once.
        coef, is_exact = found.dual_coef, is_close or not is_rough(shadow, columns)
        if is_exact:
            predictor = predict(model, model.offset, columns, coef)
        else:
            predictor = rough_predict(model, shadow, columns, coef)
        point = evaluate_minorant(model, minorant, predictor)
        height = height_at(loss, coef, point)
        objective = found.objective + height - found.dual_value
        if not objective < min(last.objective, 2 * model.null_objective):
            count = _MOST_CORRECTIONS
            break
        gradient = gradient_at(loss, coef, point)
        bound = height - support_gap(penalty, coef, gradient)
        last = Iterate(found.coef, objective, coef, predictor, height, bound, found.step, 0)
        is_done = objective - bound <= max(goal.gap, 2 * goal.share * abs(objective - goal.cutoff))
    cache.usual_corrections[0] += (count - usual) / 8
    return last, point, is_exact, is_done
