"""The safe lower bound of a node, and the features that it rules in or out."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import EPSILON, Floats, Ints, dot, moved, take
from certglm.backend.compile import inline, kernel
from certglm.design.matrix import INTERCEPT
from certglm.design.shadow import NORM_RANGE, ROUGH_ERROR, Shadow
from certglm.formats.steps import BOWL, POINT
from certglm.penalties.gains import Choice, best_choice, gain
from certglm.solvers.minorant import KEPT_SHARE, Minorant
from certglm.solvers.model import (
    Model,
    charge,
    predictor_size,
    pull_back,
    ridge_of,
    slope_norm,
    sum_error,
)
from certglm.solvers.newton import fit_from
from certglm.solvers.newton_step import variables_of
from certglm.solvers.rough import is_rough, rough_pull_back
from certglm.subset.perspective.working_set import Relaxation
from certglm.subset.tape import SHIFT, note
from certglm.subset.task import Node, Task, close, columns_of, count_features, is_simple

_WORK_PER_FEATURE = 24
# With fewer features than this for each slot, most of a rough read would be repeated exactly.
_FEATURES_WORTH_ROUGH = 8


class Dual(NamedTuple):
    bound: float
    gains: Floats  # for each of the node's features
    choice: Choice


@inline
def _gain_of(
    model: Model, minorant: Minorant, column: int, pull: float, unit_error: float
) -> float:
    ridge, error = ridge_of(model, column), unit_error * model.magnitude[column]
    if minorant.diagonal.size:
        ridge, tilt = ridge + minorant.diagonal[column], minorant.tilt[column]
        pull, error = pull - tilt, error + 2 * EPSILON * abs(tilt)
    return gain(pull, error, ridge, model.lower[column], model.upper[column])


@kernel
def _gains(
    task: Task, minorant: Minorant, features: Ints, columns: Ints, pulls: Floats, unit_error: float
) -> Floats:
    model, gains = task.model, np.zeros(features.size)
    lower, upper, magnitude, alpha = model.lower, model.upper, model.magnitude, model.alpha
    charge(model, _WORK_PER_FEATURE * pulls.size)
    if is_simple(task) and minorant.diagonal.size == 0:
        for at in range(features.size):
            j = np.uint64(columns[at])
            gains[at] = gain(pulls[at], unit_error * magnitude[j], alpha, lower[j], upper[j])
        return gains
    first, outputs, start = task.features.first, model.n_outputs, 0
    for at, feature in enumerate(features):
        stop = start + first[feature + 1] - first[feature]
        for index in range(start, stop):
            for output in range(outputs):
                pull = pulls[np.uint64(index * outputs + output)]
                gains[at] += _gain_of(model, minorant, columns[np.uint64(index)], pull, unit_error)
        start = stop
    return gains


@kernel
def _contenders(gains: Floats, set_ends: Ints, likely: Choice) -> Ints:
    """The positions of the features whose gains would displace a member of the likely choice."""
    positions, count, start = np.empty(gains.size + 1, np.int64), 0, 0
    for index in range(set_ends.size + 1):
        is_set = index < set_ends.size
        end = set_ends[index] if is_set else gains.size
        price = min(likely.price, likely.leaders[index]) if is_set else likely.price
        for at in range(np.uint64(start), np.uint64(end)):
            positions[np.uint64(count)] = at
            count += gains[at] >= price
        start = end
    return positions[:count]


@kernel
def _read_gains(
    task: Task,
    shadow: Shadow,
    minorant: Minorant,
    node: Node,
    slope: Floats,
    scale: float,
    wanted: float,
) -> tuple[Floats, Choice]:
    """Upper bounds on the node's gains, for a slope of norm `scale`, and the best choice of them.

    A rough read adds its error to each. The features that matter are then read exactly, if that
    is likely to bring the choice's total down to `wanted`.
    """
    model, features, skip = task.model, node.features, int(task.model.has_intercept)
    columns, error, rough_error = columns_of(task, features)[skip:], sum_error(model) * scale, 0.0
    is_worthwhile = is_rough(shadow, columns) and features.size > _FEATURES_WORTH_ROUGH * task.k
    if is_worthwhile and 1 / NORM_RANGE < scale < NORM_RANGE:
        pulls, rough_error = rough_pull_back(model, shadow, columns, slope), ROUGH_ERROR * scale
    else:
        pulls = pull_back(model, columns, slope)
    gains = _gains(task, minorant, features, columns, pulls, error + rough_error)
    choice = best_choice(gains, node.set_ends, task.k, 0.0)
    if not (rough_error and 0 < wanted < choice.total):
        return gains, choice
    likely = best_choice(
        _gains(task, minorant, features, columns, pulls, 0.0), node.set_ends, task.k, 0.0
    )
    if likely.total > wanted:
        return gains, choice
    again = _contenders(gains, node.set_ends, likely)
    features = take(features, again)
    columns = columns_of(task, features)[skip:]
    exact = _gains(task, minorant, features, columns, pull_back(model, columns, slope), error)
    for index, at in enumerate(again):
        gains[at] = exact[index]
    return gains, best_choice(gains, node.set_ends, task.k, 0.0)


@kernel
def _tilt(model: Model, minorant: Minorant, relaxation: Relaxation, scale: float) -> float:
    """Turn the tangent plane into a bowl, by adding Σ diagonal · (β − the dual point)² / 2.

    The linear terms are left in `tilt`. Returns the constant one, less the intercept's gain.
    """
    columns, coef, rise, size = relaxation.columns, relaxation.iterate.dual_coef, 0.0, 0.0
    for at, column in enumerate(columns):
        tilt = minorant.tilt[column] = minorant.diagonal[column] * coef[at]
        rise, size = rise + tilt * coef[at] / 2, size + abs(tilt * coef[at])
    if model.has_intercept:
        pull = relaxation.point.slope.sum()
        lost = _gain_of(model, minorant, INTERCEPT, pull, sum_error(model) * scale)
        rise, size = rise - lost, size + lost
    rounding = (columns.size + 16) * EPSILON
    drift = rounding * predictor_size(model, model.offset, columns, coef)
    return rise - rounding * size - minorant.steepest * drift * drift / KEPT_SHARE


@kernel
def dual_bound(
    task: Task,
    shadow: Shadow,
    minorant: Minorant,
    node: Node,
    relaxation: Relaxation,
    accuracy: float,
    level: float,
) -> Dual:
    """Weak duality at the relaxation's dual point, which may be any predictor u at all.

    F lies above its tangent plane, so with slope s and c = Xᵀs, every model in the node costs at
    least F(u) − s·(u − offset) − (the largest total gain that the node allows). The intercept is
    refitted to `accuracy` so that s sums to 0, and rounding errors are charged against the bound.
    With a diagonal to hand over, F lies above a bowl too, in which each column's ridge is larger.
    The bound is sharpest where that decides whether it reaches `level`.
    """
    model, point, is_bowl = task.model, relaxation.point, minorant.diagonal.size > 0
    height, slope = point.value * (1 - sum_error(model)), point.slope
    note(task.tape, BOWL if is_bowl else POINT, relaxation.features, relaxation.iterate.dual_coef)
    if model.has_intercept and not is_bowl:
        intercepts, start = variables_of(model, relaxation.columns[:1]), np.zeros(model.n_outputs)
        centred = fit_from(model, point.predictor, intercepts, start, point, np.inf, accuracy)
        height, slope = centred.bound, centred.slope
        note(task.tape, SHIFT, relaxation.features[:0], centred.coef)
    scale = slope_norm(model, slope)
    fitted, nothing = moved(point.predictor, -1.0, model.offset), node.features[:0]
    fitted_size = predictor_size(model, fitted, nothing, fitted[:0])
    whole_size = predictor_size(model, point.predictor, nothing, fitted[:0])
    height -= dot(slope, fitted) + scale * (
        3 * sum_error(model) * fitted_size + 8 * EPSILON * whole_size
    )
    if is_bowl:
        height += _tilt(model, minorant, relaxation, scale)
    gains, choice = _read_gains(task, shadow, minorant, node, slope, scale, height - level)
    for column in relaxation.columns if is_bowl else nothing:
        minorant.tilt[column] = 0.0
    width = task.features.members.size * model.n_outputs // count_features(task)
    bound = height - choice.total * (1 + (width + task.k + 16) * 4 * EPSILON)
    return Dual(bound if bound < np.inf else -np.inf, gains, choice)


@kernel
def screen(task: Task, node: Node, dual: Dual, level: float) -> tuple[Ints, Ints]:
    """Drop the features that would lift the bound to `level`, and fix those whose loss would.

    Returns the positions that remain, in their new order, and the new set ends.
    """
    gains, choice, room = dual.gains, dual.choice, level - dual.bound
    kept, set_ends = np.empty(gains.size, np.int64), np.empty(task.k, np.int64)
    count, start, n_sets, least_lift = 0, 0, node.set_ends.size, np.inf
    for index in range(n_sets + 1):
        is_set = index < node.set_ends.size
        end = node.set_ends[index] if is_set else gains.size
        price = min(choice.price, choice.leaders[index]) if is_set else choice.price
        first_kept = count
        for at in range(np.uint64(start), np.uint64(end)):
            lift = price - gains[at]
            kept[np.uint64(count)] = at
            count += not lift >= room
            least_lift = min(least_lift, lift if lift >= room else np.inf)
        if is_set:
            set_ends[index], start = count, end
    for at in range(first_kept, count):
        lift = gains[kept[at]] - choice.runner_up
        if lift >= room and n_sets < task.k:
            kept[at], kept[first_kept] = kept[first_kept], kept[at]
            first_kept, least_lift = first_kept + 1, min(least_lift, lift)
            set_ends[n_sets] = first_kept
            n_sets += 1
    if least_lift < np.inf:
        close(task, dual.bound + least_lift)
    return kept[:count], set_ends[:n_sets]
