"""The problem as one thread's compiled search sees it, and the steps that all searches share."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints, largest
from certglm.backend.compile import inline, kernel
from certglm.design.matrix import INTERCEPT
from certglm.formats.steps import LEAF
from certglm.solvers.model import Model, stopped
from certglm.solvers.newton import FINE, Fit, fit
from certglm.subset.pool import Pool, level_for, offer, prune_level
from certglm.subset.tape import SUPPORT, note


class Features(NamedTuple):
    """The things that k counts. Feature f is the columns `members[first[f] : first[f + 1]]`.

    The first `n_forced` are in every model.
    """

    first: Ints
    members: Ints
    n_forced: int


class Tally(NamedTuple):
    """What a slice of search has done. Each field holds one number."""

    closed: Floats  # the least bound of all that it has ruled out
    doubts: Ints  # supports whose fit could not be proved within the tolerance
    nodes: Ints
    iterations: Ints


class Task(NamedTuple):
    model: Model
    features: Features
    k: int  # every support has exactly this many features, the forced ones included
    pool: Pool
    tally: Tally
    place: Ints  # scratch by column; -1 between uses
    tape: Floats  # notes for a certificate; empty if none is wanted


class Node(NamedTuple):
    """The supports within `features` that use at least one member of each required set.

    The sets stand first and stop at `set_ends`. A feature that is fixed in is a set of one.
    """

    features: Ints
    set_ends: Ints
    bound: float
    warm_features: Ints
    warm_coef: Floats
    step: float  # the last step length and price of the relaxation, to start from
    price: float
    reserve: float  # an estimate of the gains outside `warm_features`


def new_tally() -> Tally:
    return Tally(np.full(1, np.inf), *np.zeros((3, 1), np.int64))


@inline
def count_features(task: Task) -> int:
    return task.features.first.size - 1


@inline
def width_of(task: Task, feature: int) -> int:
    """The number of coefficients that a feature owns."""
    first = task.features.first
    return (first[feature + 1] - first[feature]) * task.model.n_outputs


@inline
def is_simple(task: Task) -> bool:
    """Whether every feature is one coefficient."""
    return task.features.members.size * task.model.n_outputs == count_features(task)


@inline
def is_fresh(node: Node) -> bool:
    """Whether no relaxation has been solved for it, or above it: each leaves a positive price."""
    return node.price == 0


@inline
def is_over(task: Task, work_limit: int) -> bool:
    return task.model.work[0] >= work_limit or stopped(task.model)


@kernel
def columns_of(task: Task, features: Ints) -> Ints:
    """The intercept, if the model has one, and then the features' columns."""
    first, members, size = task.features.first, task.features.members, features.size
    at, is_grouped = int(task.model.has_intercept), members.size > count_features(task)
    for feature in features if is_grouped else features[:0]:
        size += first[feature + 1] - first[feature] - 1
    columns = np.empty(at + size, np.int64)
    columns[:at] = INTERCEPT
    if not is_grouped:
        for index in range(size):
            columns[np.uint64(at + index)] = members[np.uint64(features[index])]
        return columns
    for feature in features:
        for member in range(first[feature], first[feature + 1]):
            columns[at] = members[member]
            at += 1
    return columns


@kernel
def variable_starts(task: Task, features: Ints) -> Ints:
    """Where each feature's coefficients start among those of `columns_of`, and where they end."""
    starts = np.empty(features.size + 1, np.int64)
    starts[0] = task.model.n_outputs if task.model.has_intercept else 0
    for at, feature in enumerate(features):
        starts[at + 1] = starts[at] + width_of(task, feature)
    return starts


@kernel
def carried_over(task: Task, source_features: Ints, source_coef: Floats, columns: Ints) -> Floats:
    """Coefficients for `columns`, taken from another model and 0 where it has none."""
    outputs, place = task.model.n_outputs, task.place
    coef = np.zeros(columns.size * outputs)
    if source_coef.size == 0:
        return coef
    source = columns_of(task, source_features)
    for at, column in enumerate(source):
        place[column] = at
    for at, column in enumerate(columns):
        for output in range(outputs if place[column] >= 0 else 0):
            coef[at * outputs + output] = source_coef[place[column] * outputs + output]
    for column in source:
        place[column] = -1
    return coef


@kernel
def try_support(task: Task, features: Ints, warm_features: Ints, warm_coef: Floats) -> Fit:
    """Fit k features, as far as it takes to see whether they belong in the pool."""
    support = features[largest(-features.astype(np.float64), features.size)]
    model, columns = task.model, columns_of(task, support)
    start = carried_over(task, warm_features, warm_coef, columns)
    fitted = fit(model, model.offset, columns, start, task.pool.cutoff[0], FINE)
    offer(task.pool, support, fitted.coef, fitted.objective)
    return fitted


@inline
def close(task: Task, bound: float) -> None:
    """Record that some supports, none better than `bound`, have left the search."""
    task.tally.closed[0] = min(task.tally.closed[0], bound)


@inline
def note_step(task: Task, step: int, features: Ints) -> None:
    """Note a step that has no coefficients."""
    note(task.tape, step, features, task.tape[:0])


@kernel
def close_leaf(task: Task, node: Node, features: Ints) -> None:
    """Settle one of the node's supports."""
    fitted = try_support(task, features, node.warm_features, node.warm_coef)
    bound = max(fitted.bound, node.bound)
    close(task, bound)
    note(task.tape, SUPPORT, features, fitted.coef)
    if bound < min(level_for(task.pool, fitted.objective), prune_level(task.pool)):
        task.tally.doubts[0] += 1


@kernel
def close_if_plain(task: Task, node: Node) -> bool:
    """Settle a node that is already bounded out, or that holds at most one support."""
    k, n_sets = task.k, node.set_ends.size
    if node.bound >= prune_level(task.pool):
        close(task, node.bound)
    elif node.features.size == k or (n_sets == k and (k == 0 or node.set_ends[-1] == k)):
        close_leaf(task, node, node.features[:k])
    elif node.features.size > k:
        return False
    note_step(task, LEAF, node.features[:0])
    return True
