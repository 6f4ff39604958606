"""A slice of least-squares search with drop bounds, by rank-one updates of a tableau.

Each step takes the feature whose removal costs most: one child has it, the other goes without.
Wherever a pivot is too small to trust, the child goes back on the stack to be factored afresh.
"""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Flags, Floats, Ints, assign, position_of
from certglm.backend.compile import entry, kernel, share
from certglm.formats.steps import DEFER, LEAF, SPLIT
from certglm.solvers.model import charge, stopped
from certglm.subset.drop.nodes import node_of, split_on_first
from certglm.subset.drop.pivots import copy_triangle, drop, eliminate, exchange, exchange_beyond
from certglm.subset.drop.scans import group_savings, scan_columns, scan_groups, scan_pairs
from certglm.subset.drop.tableau import Tableau, build
from certglm.subset.pool import prune_level
from certglm.subset.tape import TAPE_KINDS
from certglm.subset.task import (
    Node,
    Task,
    close,
    close_if_plain,
    columns_of,
    count_features,
    is_over,
    is_simple,
    note_step,
    width_of,
)

#: Limits of a tableau: its variables, and the entries of the vectors that it is built from.
MOST_VARIABLES, MOST_ENTRIES = 6000, 2**26
# A descent does at least this many times the work of building its tableau.
_LEAST_USE = 8
# The root's ends by this much work, or its tableau's if that is more, to let other searches join.
_LONGEST_ROOT = 2**30


class Descent(NamedTuple):
    """The state of each level, beside the tableau's matrices."""

    tableau: Tableau
    root: Node
    taken: Ints  # the root's fixed features, then one for each level below the first
    size: Ints  # rows in use; 0 once the level is finished
    n_free: Ints  # features among them
    bound: Floats
    is_sound: Flags  # whether the inverse can still be trusted
    scratch: Floats
    costs: Floats


@kernel
def _hand_back(task: Task, descent: Descent, level: int, n_taken: int, stack: list[Node]) -> None:
    """Push the level's free features, below the first `n_taken` taken ones, as a node."""
    owner = descent.tableau.owner[level, 1 : descent.size[level]]
    free, seen, count = np.empty(owner.size, np.int64), np.zeros(owner.max() + 1, np.bool_), 0
    for feature in owner:
        if not seen[feature]:
            free[count], seen[feature] = feature, True
            count += 1
    bound, root = descent.bound[level], descent.root
    stack.append(
        node_of(descent.taken[:n_taken], free[:count], bound, root.warm_features, root.warm_coef)
    )
    # It will be searched after the nodes that wait above it, one for each taken feature.
    note_step(task, DEFER + TAPE_KINDS * (n_taken - root.set_ends.size), free[:0])


@kernel
def _costliest(task: Task, descent: Descent, level: int) -> int:
    """A variable of the feature that the full fit needs most or, without one, that adds most."""
    tableau, size, costs = descent.tableau, descent.size[level], descent.costs
    matrix = tableau.inverse[level] if len(tableau.inverse) else tableau.gram[level]
    if is_simple(task):
        for v in range(np.uint64(1), np.uint64(size)):
            costs[v] = matrix[v, 0] ** 2 / matrix[v, v]
    else:
        group_savings(matrix, tableau.owner[level, :size], task.place, descent.scratch, costs)
    best, best_cost = 1, -1.0
    for v in range(1, size):
        if best_cost < costs[np.uint64(v)] < np.inf:
            best, best_cost = v, costs[np.uint64(v)]
    return best


@kernel
def _move_to_end(tableau: Tableau, level: int, size: int, v: int, is_alone: bool) -> int:
    """Make the variables of v's feature the last ones. Returns the number of rows before them."""
    gram, owner, null = tableau.gram[level], tableau.owner[level], tableau.null[level]
    feature, rest = owner[v], size
    while v > 0:
        rest -= 1
        if v != rest:
            owner[v], owner[rest] = owner[rest], owner[v]
            exchange(gram, v, rest)
            exchange_beyond(gram, v, rest, size)
            if len(tableau.inverse):
                exchange(tableau.inverse[level], v, rest)
                exchange_beyond(tableau.inverse[level], v, rest, size)
            for row in range(len(null)):
                null[row, v], null[row, rest] = null[row, rest], null[row, v]
        v = 0 if is_alone else 1 + position_of(owner[1:rest], feature)
    return rest


@kernel
def _take(task: Task, descent: Descent, level: int, size: int, slots: int) -> tuple[bool, bool]:
    """The child that has the variables from `descent.size[level]` to `size`, and `slots` to fill.

    Returns whether that went well, and whether it opened the next level.
    """
    tableau, rest = descent.tableau, descent.size[level]
    gram, owner = tableau.gram[level], tableau.owner[level, :rest]
    taken, root = descent.taken[: task.k - slots], descent.root
    if slots == 2 and is_simple(task):
        is_sound = gram[rest, rest] > 0
        return is_sound and scan_pairs(task, root, taken, gram, owner, True, descent.scratch), False
    if level + 1 == len(tableau.gram):
        return False, False
    child = tableau.gram[level + 1]
    for last in range(size - 1, rest - 1, -1):
        source = gram if last == size - 1 else child
        if not source[last, last] > 0:
            return False, False
        eliminate(source, last, child)
    if slots == 1:
        return scan_groups(task, root, taken, child, owner, descent.scratch), False
    assign(tableau.owner[level + 1], owner)
    if len(tableau.inverse):
        copy_triangle(tableau.inverse[level], rest, tableau.inverse[level + 1])
        for row in range(tableau.null.shape[1]):
            assign(tableau.null[level + 1, row], tableau.null[level, row, :rest])
    descent.size[level + 1], descent.n_free[level + 1] = rest, descent.n_free[level]
    descent.bound[level + 1], descent.is_sound[level + 1] = descent.bound[level], True
    return True, True


@kernel
def _step(task: Task, descent: Descent, level: int, stack: list[Node]) -> bool:
    """Branch once at a level. Returns whether that opened the next one."""
    tableau, size, n_taken = (
        descent.tableau,
        descent.size[level],
        descent.root.set_ends.size + level,
    )
    slots = task.k - n_taken
    rest = _move_to_end(tableau, level, size, _costliest(task, descent, level), is_simple(task))
    descent.taken[n_taken], descent.size[level] = tableau.owner[level, rest], rest
    descent.n_free[level] -= 1
    task.tally.nodes[0] += 2
    task.model.work[0] += (size - rest) * size * (size + 64)

    note_step(task, SPLIT, descent.taken[n_taken : n_taken + 1])
    is_done, has_opened = _take(task, descent, level, size, slots - 1)
    if not is_done:
        _hand_back(task, descent, level, n_taken + 1, stack)
    elif not has_opened:
        note_step(task, LEAF, descent.taken[:0])
    if descent.n_free[level] < slots:
        descent.size[level] = 0
    elif len(tableau.inverse):
        inverse, is_sound = tableau.inverse[level], True
        for last in range(size - 1, rest - 1, -1):
            is_sound = is_sound and drop(inverse, tableau.null[level], last, tableau.inflation)
        descent.bound[level] = max(descent.bound[level], -inverse[0, 0] / 2)
        descent.is_sound[level] = is_sound
    return has_opened


@kernel
def _descend(task: Task, descent: Descent, allowance: int, most: int, stack: list[Node]) -> None:
    level, start = 0, task.model.work[0]
    while level >= 0:
        # Each level handed back needs a new tableau, so deep ones get longer to finish.
        is_late = is_over(task, start + min(allowance + allowance * level // 2, most))
        if descent.size[level] == 0 or descent.bound[level] >= prune_level(task.pool):
            close(task, descent.bound[level] if descent.size[level] else np.inf)
            note_step(task, LEAF, descent.taken[:0])
            level -= 1
        elif is_late or not descent.is_sound[level]:
            _hand_back(task, descent, level, descent.root.set_ends.size + level, stack)
            level -= 1
        else:
            level += _step(task, descent, level, stack)


@kernel
def _search_tableau(task: Task, node: Node, work_limit: int, stack: list[Node]) -> None:
    model, n_fixed, before = task.model, node.set_ends.size, task.model.work[0]
    slots, scanned, widest = task.k - n_fixed, 2 if is_simple(task) else 1, 2
    tableau = build(task, node, max(slots - 2 * (scanned - 1), 1), slots > scanned)
    levels, size, padded = tableau.gram.shape
    for feature in node.features[n_fixed:]:
        widest = max(widest, width_of(task, feature))
    scratch, fixed = np.zeros((widest + 1, max(padded, widest))), node.features[:n_fixed]
    gram, owner = tableau.gram[0], tableau.owner[0]
    if stopped(model):
        stack.append(node)
    elif slots <= scanned:
        charge(model, size * size)
        if (
            scan_pairs(task, node, fixed, gram, owner, False, scratch)
            if slots == 2
            else scan_groups(task, node, fixed, gram, owner, scratch)
        ):
            note_step(task, LEAF, fixed[:0])
        else:
            stack.append(node)
    else:
        bound = max(node.bound, -tableau.inverse[0, 0, 0] / 2 if len(tableau.inverse) else 0.0)
        sizes, n_free = np.full(levels, size), np.full(levels, node.features.size - n_fixed)
        taken, bounds = node.features[: task.k].copy(), np.full(levels, bound)
        state = taken, sizes, n_free, bounds, np.ones(levels, np.bool_)
        descent = Descent(tableau, node, *state, scratch, np.empty(size))
        building = model.work[0] - before
        allowance = max(work_limit - model.work[0], _LEAST_USE * building)
        is_root = n_fixed == task.features.n_forced and node.features.size == count_features(task)
        most = max(building, _LONGEST_ROOT) if is_root else allowance * task.k
        _descend(task, share(descent), allowance, most, stack)


@kernel
def _visit(task: Task, node: Node, work_limit: int, stack: list[Node]) -> None:
    if close_if_plain(task, node):
        return
    task.tally.nodes[0] += 1
    size = columns_of(task, node.features).size
    if is_simple(task) and node.set_ends.size == task.k - 1:
        if scan_columns(task, node):
            note_step(task, LEAF, node.features[:0])
        else:
            stack.append(node)
    elif size <= MOST_VARIABLES and size * task.model.y.size <= MOST_ENTRIES:
        _search_tableau(task, node, work_limit, stack)
    else:
        split_on_first(task, node, stack)


@entry
def explore(task: Task, _: None, node: Node, work_limit: int) -> list[Node]:
    """Search below `node` until the work counter reaches the limit; return what is still open."""
    task = share(task)
    stack = [node]
    while True:
        _visit(task, stack.pop(), work_limit, stack)
        if len(stack) == 0 or is_over(task, work_limit):
            return stack
