"""A slice of depth-first search with perspective bounds."""

from typing import Any, NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints, largest, take
from certglm.backend.compile import entry, kernel, share
from certglm.backend.threads import Crew
from certglm.design.products import count_entries, typical_entries
from certglm.design.shadow import Shadow
from certglm.formats.steps import LEAF
from certglm.penalties.pooling import reserve_earned
from certglm.solvers.fista import RESTART_ON_EITHER, Goal
from certglm.solvers.minorant import Minorant
from certglm.solvers.model import stopped
from certglm.solvers.rough import SharedShadow
from certglm.subset.heuristics.local_search import polish
from certglm.subset.perspective.bound import dual_bound, screen
from certglm.subset.perspective.branching import Weights, branch
from certglm.subset.perspective.corrections import Anchor, no_anchor
from certglm.subset.perspective.gram_cache import GramCache, new_gram_cache, reference_curvature
from certglm.subset.perspective.similarity import Similarity, new_similarity
from certglm.subset.perspective.warm_start import warm_start
from certglm.subset.perspective.working_set import Relaxation, relax_node
from certglm.subset.pool import prune_level
from certglm.subset.task import Node, Task, close, close_if_plain, is_fresh, is_over, note_step

# A round solves the working set and then reads all of the node's columns. After the last one the
# node branches whatever its fate.
_MOST_ROUNDS, _ITERATIONS_PER_ROUND = 12, 40
# The first round ends at a gap of this share of the distance to the level; later ones halve it.
_GAP_SHARE = 0.7
# The node that holds the search's least bound is solved this far, so that the reported gap shrinks.
_LEADING_GAP_SHARE = 0.5
# Later rounds need more accuracy than the shadow has.
_ROUGH_ROUNDS = 5
_HEURISTIC_SHARE = 0.02
# A node may branch without reading its columns when they outnumber its working set this much.
_COLUMNS_WORTH_SKIPPING = 4
_FEW_SLOTS = 3
_READS_PER_LONG_SLICE = 16
# A set grows while requiring it is expected to cost this many times what would prune the child.
_SAFETY = 1.2


class Workspace(NamedTuple):
    """What one thread keeps between slices. The shadow and the minorant bear on correctness."""

    shadow: Shadow
    minorant: Minorant
    gram: GramCache
    similarity: Similarity
    heuristic_work: Ints
    stiffness: Floats  # by number of required sets: the latest cost of one more, over its strain


class Previous(NamedTuple):
    """What a node leaves to the next. If that requires a new set, it can measure the stiffness."""

    anchor: Anchor
    objective: float
    strain: float  # of the new set; 0 for any other node


def new_workspace(
    task: Task, shared: dict[str, Any], minorant: Minorant
) -> tuple[Workspace, SharedShadow]:
    key = f"shadow of {task.model.y.size} rows"  # compressing the rows makes a new matrix
    if key not in shared:
        shared.setdefault(key, SharedShadow(task.model, shared.get("crew") or Crew(1)))
    if "similarity" not in shared:
        shared["similarity"] = new_similarity(task.features.first.size - 1)
    gram = new_gram_cache(task.model, reference_curvature(task))
    shadow = shared[key].for_one_thread()
    similarity = shared["similarity"]._replace(shadow=shadow)
    counters = np.zeros(1, np.int64), np.zeros(task.k + 1)
    return Workspace(shadow, minorant, gram, similarity, *counters), shared[key]


@kernel
def _weights(relaxation: Relaxation, n_features: int, kept: Ints) -> Weights:
    penalty, coef = relaxation.penalty, relaxation.iterate.coef
    usage, size = np.zeros(n_features), np.zeros(n_features)
    for index, at in enumerate(relaxation.positions):
        squares = 0.0
        for v in range(penalty.first[index], penalty.first[index + 1]):
            squares += penalty.metric[v] * coef[v] ** 2
        usage[at], size[at] = penalty.usage[index], np.sqrt(squares)
    return Weights(usage[kept], size[kept])


@kernel
def _round_and_polish(task: Task, space: Workspace, relaxation: Relaxation) -> None:
    """Look for a better model near the relaxed one, within a fixed share of all the work."""
    work, usage = task.model.work, relaxation.penalty.usage.copy()
    expected = 2 * task.k * count_entries(task.model.design, relaxation.columns)
    if space.heuristic_work[0] + expected > _HEURISTIC_SHARE * work[0] or usage.size <= task.k:
        return
    before = work[0]
    usage[: task.features.n_forced] = np.inf
    polish(task, take(relaxation.features, largest(usage, task.k)), relaxation.features)
    space.heuristic_work[0] += work[0] - before


@kernel
def _branches_unread(node: Node, relaxation: Relaxation, level: float) -> bool:
    """Whether the columns outside the working set cost too much to read, for what it could prove.

    While slots go unused, the objective estimates the bound that a read would give. If that falls
    short by the price of a few slots, branching closes the gap sooner than a larger working set,
    provided that there is a feature to branch on whose loss would cost about as much as a slot.
    """
    penalty, coef, costliest = relaxation.penalty, relaxation.iterate.coef, 0.0
    earned, shortfall = reserve_earned(penalty), level - relaxation.iterate.objective
    for v in range(penalty.first[penalty.set_ends[-1] if penalty.set_ends.size else 0], coef.size):
        costliest = max(costliest, penalty.metric[v] * coef[v] ** 2 / 2)
    is_large = node.features.size > _COLUMNS_WORTH_SKIPPING * relaxation.features.size
    return (
        is_large
        and costliest > node.reserve / 2
        and earned > node.reserve / 4
        and shortfall > 0
        and (shortfall > earned or shortfall < _FEW_SLOTS * node.reserve)
    )


@kernel
def _visit(
    task: Task, space: Workspace, node: Node, parent: Previous, is_leading: bool, stack: list[Node]
) -> Previous:
    """Close the node, or push its children."""
    pool = task.pool
    task.tally.nodes[0] += 1
    depth, anchor = node.set_ends.size, parent.anchor
    # The root's first read shows whether a shadow will pay, which is decided between slices.
    pauses = is_fresh(node) and space.shadow.whole.size > 0
    for round_index in range(_MOST_ROUNDS):
        if close_if_plain(task, node):
            return Previous(anchor, 0.0, 0.0)
        level, n_features = prune_level(pool), node.features.size
        least_gap = pool.tol * max(min(level, task.model.null_objective), pool.floor) / 16
        gap_share = _GAP_SHARE / 2**round_index
        goal = Goal(least_gap, level, gap_share, _ITERATIONS_PER_ROUND, RESTART_ON_EITHER)
        space.shadow.is_on[0] &= round_index < _ROUGH_ROUNDS
        relaxation = relax_node(task, space.gram, space.shadow, space.minorant, node, anchor, goal)
        iterate, penalty = relaxation.iterate, relaxation.penalty
        anchor = Anchor(relaxation.features, iterate.dual_coef, relaxation.point)
        if parent.strain > 0:
            space.stiffness[depth - 1] = (iterate.objective - parent.objective) / parent.strain
        if not is_leading and _branches_unread(node, relaxation, level):
            warm = relaxation.features, iterate.coef, iterate.step, penalty.price[0], node.reserve
            node, kept = (
                Node(node.features, node.set_ends, node.bound, *warm),
                np.arange(n_features),
            )
            break

        feasible = iterate.objective + reserve_earned(penalty)
        accuracy = min(max(least_gap, abs(level - feasible) / 1024) / feasible, 1e-4)
        within_reach = level if feasible >= level else np.inf
        dual = dual_bound(
            task, space.shadow, space.minorant, node, relaxation, accuracy, within_reach
        )
        bound = max(node.bound, dual.bound)
        if bound >= level:
            close(task, bound)
            note_step(task, LEAF, node.features[:0])
            return Previous(anchor, 0.0, 0.0)
        kept, set_ends = screen(task, node, dual, level)
        warm = warm_start(task, node, relaxation, dual.gains, kept)
        node = Node(take(node.features, kept), set_ends, bound, *warm)
        if pauses or stopped(task.model):
            stack.append(node)
            return Previous(anchor, 0.0, 0.0)
        allowed = _LEADING_GAP_SHARE * (level - feasible) if is_leading else np.inf
        if feasible - dual.bound <= max(allowed if feasible < level else 0.0, 4 * least_gap):
            break
    _round_and_polish(task, space, relaxation)
    if close_if_plain(task, node):
        return Previous(anchor, 0.0, 0.0)
    distance, stiffness = level - iterate.objective, space.stiffness[node.set_ends.size]
    least_strain = _SAFETY * distance / stiffness if distance > 0 and stiffness > 0 else np.inf
    weights = _weights(relaxation, n_features, kept)
    required, dropped, strain = branch(task, space.similarity, node, weights, least_strain)
    stack.append(dropped)
    stack.append(required)
    return Previous(anchor, iterate.objective, strain)


@entry
def _explore(task: Task, space: Workspace, node: Node, work_limit: int) -> list[Node]:
    task, space = share(task), share(space)
    stack, parent, has_shadow = [node], Previous(no_anchor(), 0.0, 0.0), space.shadow.is_on[0]
    # The first node has the least bound. Only a long slice can afford to attend to that.
    read = typical_entries(task.model.design, node.features.size)
    is_leading = work_limit - task.model.work[0] > _READS_PER_LONG_SLICE * read
    while True:
        space.shadow.is_on[0] = has_shadow
        parent, is_leading = _visit(task, space, stack.pop(), parent, is_leading, stack), False
        if len(stack) == 0 or is_over(task, work_limit):
            return stack


def explore(
    task: Task, kept: tuple[Workspace, SharedShadow], node: Node, work_limit: int
) -> list[Node]:
    """Search below `node` until the work counter reaches the limit; return what is still open."""
    space, shadows = kept
    shadows.switch(task.model, space.shadow, (1 + node.features.size) / task.features.first.size)
    return _explore(task, space, node, work_limit)
