"""A node's relaxation, solved on its working set only as far as the node's fate requires."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.backend.compile import kernel
from certglm.design.products import typical_entries
from certglm.design.shadow import Shadow
from certglm.penalties.pooling import Relaxed, relaxed
from certglm.solvers.fista import Goal, Iterate, fista
from certglm.solvers.minorant import Minorant, evaluate_minorant
from certglm.solvers.model import Point, predict
from certglm.solvers.newton_step import variables_of
from certglm.solvers.rough import is_rough
from certglm.solvers.smooth import OnColumns, Singles
from certglm.subset.perspective.corrections import Anchor, count_iterations, solve_with_corrections
from certglm.subset.perspective.gram_cache import GramCache, cached_hessian
from certglm.subset.task import Node, Task, carried_over, columns_of, variable_starts

# The prox loses digits when the ridge dwarfs a variable's metric.
_LEAST_METRIC_PER_RIDGE = 1e-3
# The relative gap under which rough gradients are mostly noise, and FISTA would only backtrack.
_ROUGH_GAP = 1e-4


class Relaxation(NamedTuple):
    """An approximate solution on the working set."""

    positions: Ints  # of the working features in the node's list
    features: Ints
    columns: Ints
    penalty: Relaxed
    iterate: Iterate
    point: Point  # of the minorant at `iterate.dual_coef`, from exact products


@kernel
def _working_positions(task: Task, node: Node) -> tuple[Ints, Ints]:
    """The warm features that the node allows, with at least one from each set; and the set ends."""
    features, is_warm = node.features, task.place
    for feature in node.warm_features:
        is_warm[feature] = 0
    positions = np.empty(node.warm_features.size + node.set_ends.size + 1, np.int64)
    set_ends, count, start = np.empty(node.set_ends.size, np.int64), 0, 0
    for index in range(set_ends.size + 1):
        end, before = node.set_ends[index] if index < set_ends.size else features.size, count
        for at in range(np.uint64(start), np.uint64(end)):
            if is_warm[np.uint64(features[at])] == 0:
                positions[count] = at
                count += 1
        if count == before and end > start:
            positions[count] = start
            count += 1
        if index < set_ends.size:
            set_ends[index], start = count, end
    for feature in node.warm_features:
        is_warm[feature] = -1
    return positions[:count], set_ends


@kernel
def _metric(task: Task, cache: GramCache, owner: Ints, starts: Ints, hessian: Singles) -> Floats:
    """Each variable's curvature, raised to the largest in its feature."""
    model, metric = task.model, np.empty(owner.size)
    typical = cache.curvature[: model.y.size].sum()
    for v, column in enumerate(owner):
        usual = typical * model.norm[column] ** 2
        metric[v] = max(hessian[v, v], 1e-3 * usual) if hessian.size else usual
    for feature in range(starts.size - 1):
        largest = _LEAST_METRIC_PER_RIDGE * model.alpha
        for v in range(starts[feature], starts[feature + 1]):
            largest = max(largest, metric[v])
        for v in range(starts[feature], starts[feature + 1]):
            metric[v] = largest
    return metric


@kernel
def relax_node(
    task: Task,
    cache: GramCache,
    shadow: Shadow,
    minorant: Minorant,
    node: Node,
    anchor: Anchor,
    goal: Goal,
) -> Relaxation:
    model = task.model
    positions, set_ends = _working_positions(task, node)
    features = node.features[positions]
    columns, starts = columns_of(task, features), variable_starts(task, features)
    variables = variables_of(model, columns)
    hessian = cached_hessian(
        model, cache, shadow, columns, min(cache.usual_iterations[0], goal.max_iterations)
    )
    box, metric = (
        (variables.lower, variables.upper),
        _metric(task, cache, variables.column, starts, hessian),
    )
    moved, ridge = np.zeros(metric.size), np.full(metric.size, model.alpha)
    for v in range(starts[0], metric.size if minorant.diagonal.size else 0):
        moved[v] = minorant.diagonal[columns[v]]
        ridge[v] += moved[v]
    penalty = relaxed(ridge, task.k, set_ends, starts, box, metric, node.price, node.reserve)
    start = carried_over(task, node.warm_features, node.warm_coef, columns)
    found = Iterate(start, np.inf, start, start[:0], np.inf, -np.inf, node.step, 0)
    loss, is_done, is_exact = (
        OnColumns(model, minorant, shadow, columns, moved),
        False,
        not is_rough(shadow, columns),
    )
    if hessian.size:
        # Iterations may go on until they have cost as much as the next read of the node's columns.
        more = min(
            typical_entries(model.design, node.features.size) // hessian.size,
            10 * goal.max_iterations,
        )
        longer = Goal(*goal[:3], goal.max_iterations + more, goal.restart)
        found, point, has_exact_point, is_done = solve_with_corrections(
            task, cache, loss, features, penalty, hessian, anchor, found, longer
        )
        if is_done and has_exact_point:
            return Relaxation(positions, features, columns, penalty, found, point)
    if not is_done:
        if not is_exact:
            size = np.sqrt(min(goal.cutoff, model.null_objective) * model.null_objective)
            goal = Goal(max(goal.gap, _ROUGH_GAP * size), *goal[1:])
        found = fista(loss, penalty, found.coef, found.step, goal)
        if not found.objective < np.inf:  # the loss overflows at the warm start
            found = fista(loss, penalty, np.zeros(start.size), node.step, goal)
        count_iterations(task, cache, found.iterations)
    predictor = found.dual_image
    if is_done or not is_exact or minorant.diagonal.size:
        predictor = predict(model, model.offset, columns, found.dual_coef)
    point = evaluate_minorant(model, minorant, predictor)
    return Relaxation(positions, features, columns, penalty, found, point)
