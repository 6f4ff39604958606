"""Branching on a set of correlated features: one child drops it all, the other must use it."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Flags, Floats, Ints, assign, joined, largest, position_of, take
from certglm.backend.compile import inline, kernel
from certglm.formats.steps import SPLIT
from certglm.subset.perspective.similarity import Similarity, background, correlations, prefetch
from certglm.subset.task import Node, Task, carried_over, columns_of, note_step

# A set takes no feature under a correlation that stands out from the data's typical one.
_THRESHOLD_PER_BACKGROUND, _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 3.0, 0.25, 0.7
# The threshold lies this far from the nearest used feature left out, towards the last one taken.
_THRESHOLD_MARGIN = 0.2
_ALONE = 2.0  # a threshold that no other feature reaches
_HEIRS = 4
# The largest features are tried as seeds. Past the first few one must win clearly, as a cluster of
# near copies does: the score flatters a small seed among many loose relatives.
_SEED_PREFERENCE = (1.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.5, 0.5)
_LEAST_UNUSED = 0.05
# A set that fills its slot now will lose some of it to close relatives further down the tree.
_UNUSED_PER_LIKENESS = 0.2
# Splitting a required set uses up no slot, so it scores less.
_SET_PREFERENCE = 0.7


class Weights(NamedTuple):
    """The relaxed solution, for each of a node's features."""

    usage: Floats
    size: Floats  # the norm of the feature's part of the predictor


@kernel
def _block(node: Node, index: int) -> tuple[int, int]:
    """The range of the required set `index`; one past the last, of the unassigned features."""
    ends = node.set_ends
    return ends[index - 1] if index else 0, ends[index] if index < ends.size else node.features.size


@kernel
def _split(node: Node, index: int, inside: Flags) -> tuple[Node, Node]:
    """The children that require and that drop some features of a block.

    Requiring part of a set satisfies the set, so its other members become unassigned.
    """
    features, ends = node.features, node.set_ends
    start, stop = _block(node, index)
    part, rest = np.empty(inside.size + 1, np.int64), np.empty(inside.size + 1, np.int64)
    n_part = 0
    for at in range(inside.size):
        part[np.uint64(n_part)] = rest[np.uint64(at - n_part)] = features[np.uint64(start + at)]
        n_part += inside[at]
    part, rest = part[:n_part], rest[: inside.size - n_part]
    required, dropped = (
        np.empty(features.size, np.int64),
        np.empty(features.size - n_part, np.int64),
    )
    for child, middle in ((required, part), (dropped, rest)):
        assign(child, features[:start])
        assign(child[start:], middle)
        assign(child[start + middle.size :], features[stop:])
    assign(required[features.size - rest.size :], rest)
    required_ends, dropped_ends = ends.copy(), ends.copy()
    for later in range(index, ends.size):
        required_ends[later] -= rest.size
        dropped_ends[later] -= part.size
    if index == ends.size:
        required_ends = joined(ends, np.full(1, start + part.size))
    return Node(required, required_ends, *node[2:]), Node(dropped, dropped_ends, *node[2:])


@kernel
def _best_radius(
    near: Floats, usage: Floats, size: Floats, is_set: bool, least: float
) -> tuple[float, float]:
    """The score and correlation threshold of the best set around a seed, among features in use.

    Dropping the set costs its size, less what the nearest feature left can replace. Requiring it
    costs the part of a slot that it does not use yet. The score is the product.
    """
    n_close = 0
    for correlation in near:
        n_close += correlation > least
    order, best_score, best_threshold = largest(near, n_close + 1), -1.0, _ALONE
    mass, used = 0.0, 0.0
    for rank, at in enumerate(order[: near.size - is_set]):
        mass, used = mass + size[at] * near[at] ** 2, used + usage[at]
        nearest_left = max(near[order[rank + 1]] if rank + 1 < order.size else 0.0, least)
        unused = max(1 - used, _LEAST_UNUSED, _UNUSED_PER_LIKENESS * nearest_left**2)
        score = mass * max(1 - nearest_left**2, 1e-3) * unused
        if score > best_score:
            best_score = score
            best_threshold = nearest_left + max(near[at] - nearest_left, 0.0) * _THRESHOLD_MARGIN
        if nearest_left == least:
            break
    return best_score, best_threshold


@kernel
def _choose(
    task: Task, similarity: Similarity, node: Node, weights: Weights
) -> tuple[int, int, float]:
    """The block to split, the position of a seed in the node, and a correlation threshold."""
    typical = background(task, similarity, node.warm_features)
    least = min(max(_THRESHOLD_PER_BACKGROUND * typical, _LOWEST_THRESHOLD), _HIGHEST_THRESHOLD)
    n_sets, best, best_score = node.set_ends.size, (-1, -1, _ALONE), -1.0
    for index in range(n_sets + (n_sets < task.k)):
        (start, stop), is_set = _block(node, index), index < n_sets
        if stop - start <= is_set:
            continue
        best = (index, start, _ALONE) if best[0] < 0 else best
        used = start + np.flatnonzero(weights.usage[start:stop])
        features, usage, size = take(node.features, used), weights.usage[used], weights.size[used]
        for rank, seed in enumerate(largest(size, 1 if is_set else len(_SEED_PREFERENCE))):
            score, threshold = size[seed] * _LEAST_UNUSED**2, _ALONE
            if used.size > is_set:
                near = correlations(task, similarity, features[seed], features)
                near[seed] = 1.0
                score, threshold = _best_radius(near, usage, size, is_set, least)
            score *= _SET_PREFERENCE if is_set else _SEED_PREFERENCE[rank]
            if score > best_score:
                best, best_score = (index, used[seed], threshold), score
    return best


@kernel
def _with_heirs(task: Task, node: Node, heirs: Ints) -> Node:
    """Add to the working set the features that are likely to replace the dropped ones."""
    features = node.warm_features
    for at, heir in enumerate(heirs):
        if position_of(features, heir) < 0:
            features = joined(features, heirs[at : at + 1])
    coef = carried_over(task, node.warm_features, node.warm_coef, columns_of(task, features))
    return Node(*node[:3], features, coef, *node[5:])


@inline
def _strain(used: float, n_seeds: int) -> float:
    """What requiring a set costs, over the stiffness. More seeds give the relaxation more room."""
    return max(1 - used, 0.0) ** 2 / np.sqrt(n_seeds)


@kernel
def _nearness(
    task: Task,
    similarity: Similarity,
    features: Ints,
    weights: Weights,
    seed: int,
    threshold: float,
    least_strain: float,
) -> tuple[Floats, float]:
    """Each feature's correlation with the nearest seed, and the strain of the set that they make.

    The largest features outside the set become further seeds while its strain stays high enough.
    """
    (usage, size), nearest, strain, n_seeds = weights, np.zeros(0), 0.0, 0
    while True:
        near = correlations(task, similarity, features[seed], features)
        near[seed], used, seed, n_seeds = 1.0, 0.0, -1, n_seeds + 1
        for at in range(nearest.size):
            near[at] = max(near[at], nearest[at])
        for at in range(near.size):
            used += usage[at] if near[at] > threshold else 0.0
        if n_seeds > 1 and not _strain(used, n_seeds) > least_strain:
            return nearest, strain
        nearest, strain, largest_size = near, _strain(used, n_seeds), 0.0
        for at in range(near.size if _strain(used, n_seeds + 1) > least_strain else 0):
            if size[at] > largest_size and not near[at] > threshold:
                seed, largest_size = at, size[at]
        if seed < 0 or not _strain(used + usage[seed], n_seeds + 1) > least_strain:
            return nearest, strain


@kernel
def branch(
    task: Task, similarity: Similarity, node: Node, weights: Weights, least_strain: float
) -> tuple[Node, Node, float]:
    """Two children that share out the node's supports, and the strain of a new required set.

    The requiring child comes first. Where it would be pruned with much to spare, which it is from
    `least_strain` on, a larger set lets the other child drop more.
    """
    index, seed, threshold = _choose(task, similarity, node, weights)
    (start, stop), is_new, strain = _block(node, index), index == node.set_ends.size, 0.0
    others, heirs = node.features[start:stop], node.features[:0]
    inside = np.zeros(others.size, np.bool_)
    if threshold < 1:
        own = Weights(weights.usage[start:stop], weights.size[start:stop])
        prefetch(
            task, similarity, node.features[seed], own.size, task.k - node.set_ends.size, others
        )
        limits = threshold, least_strain if is_new else np.inf
        (near, strain), count = _nearness(task, similarity, others, own, seed - start, *limits), 0
        for at in range(inside.size):
            inside[at] = near[at] > threshold
            near[at] = -1.0 if inside[at] else near[at]
            count += inside[at]
        if count == inside.size:
            inside[:] = False
        heirs = take(others, largest(near, _HEIRS))
    inside[seed - start] = True
    required, dropped = _split(node, index, inside)
    note_step(task, SPLIT, required.features[start : required.set_ends[index]])
    return required, _with_heirs(task, dropped, heirs), strain if is_new else 0.0
