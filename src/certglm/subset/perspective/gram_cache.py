"""Hessian entries at one fixed curvature, computed when first needed and then kept.

They only steer, and true gradients correct them, so they are kept as float32.
"""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints, assign, largest, moved, rescale, take
from certglm.backend.compile import entry, kernel, share
from certglm.design.products import count_entries
from certglm.design.shadow import Shadow, next_four
from certglm.solvers.model import Model, charge, evaluate, evaluation_work, stopped
from certglm.solvers.rough import SPEEDUP, is_rough, rough_cross
from certglm.solvers.smooth import ROW_PADDING, Singles
from certglm.subset.heuristics.local_search import point_of_best
from certglm.subset.task import Task

# The table doubles its side from the first to the last of these, since fresh memory is slow.
_FIRST_SIDE, _LAST_SIDE = 128, 3072
_LARGEST_HESSIAN = 1536
# An iteration on the columns costs about as much as this many new rows.
_ROWS_PER_ITERATION = 3
# Entries that cost more than they save at once may still take this share of all the work.
_INVESTED_SHARE = 1 / 8
_PANEL = 8


class GramCache(NamedTuple):
    """The last five fields hold one number each."""

    curvature: Floats
    memory: Singles  # starts with a square table of `side` rows; NaN where not known
    slot: Ints  # each column's first row of the table, or -1
    side: Ints
    used: Ints
    invested: Ints
    usual_iterations: Floats  # a running mean over recent solves
    usual_corrections: Floats  # likewise, of the quadratic model


@entry
def reference_curvature(task: Task) -> Floats:
    """A curvature that suits all nodes, kept off 0 so that it can serve as a metric.

    Nodes lack some of the best model's features, so its pattern is mixed with the null model's.
    """
    task = share(task)
    model, n = task.model, task.model.y.size
    best, null = point_of_best(task).curvature, evaluate(model, model.offset).curvature
    best_total, null_total = best[:n].sum(), null[:n].sum()
    if not (best_total > 0 and null_total > 0):
        return np.full(best.size, 1 / n)
    mixed = moved(best, best_total / null_total, null)
    rescale(mixed, 0.5)
    return mixed


def new_gram_cache(model: Model, curvature: Floats) -> GramCache:
    memory = np.empty(min(_LAST_SIDE, model.norm.size * model.n_outputs) ** 2, np.float32)
    side, used, invested = np.zeros((3, 1), np.int64)
    slot = np.full(model.norm.size, -1)
    return GramCache(curvature, memory, slot, side, used, invested, np.full(1, 8.0), np.ones(1))


@kernel
def _table(cache: GramCache) -> Singles:
    side = cache.side[0]
    return cache.memory[: side * side].reshape(side, side)


@kernel
def _make_room(cache: GramCache, needed: int) -> None:
    """Widen the table for `needed` more rows or, at its limit, empty it."""
    memory, side, used = cache.memory, cache.side[0], cache.used[0]
    limit = int(np.sqrt(memory.size) + 0.5)
    if used + needed > limit:
        cache.slot[:] = -1
        used = cache.used[0] = 0
        cache.side[0] = limit
    elif used + needed > side:
        wider = cache.side[0] = min(max(2 * side, used + needed, _FIRST_SIDE), limit)
        for row in range(used - 1, -1, -1):
            known = memory[row * side : row * side + used].copy()
            memory[row * wider : (row + 1) * wider] = np.nan
            assign(memory[row * wider :], known)


@kernel
def _table_rows(cache: GramCache, columns: Ints, outputs: int) -> Ints:
    """Each variable's row of the table."""
    slot, side, rows = cache.slot, cache.side[0], np.empty(columns.size * outputs, np.int64)
    for at, column in enumerate(columns):
        if slot[column] < 0:
            slot[column] = cache.used[0]
            cache.used[0] += outputs
            cache.memory[slot[column] * side : cache.used[0] * side] = np.nan
        for output in range(outputs):
            rows[at * outputs + output] = slot[column] + output
    return rows


@kernel
def _read(table: Singles, rows: Ints, out: Singles) -> Floats:
    """Copy the entries to `out`. Returns the number of unknown ones in each row."""
    for first in range(0, rows.size, 4):
        a, b, c, d = next_four(first, rows.size)
        row_a, row_b, row_c, row_d = rows[a], rows[b], rows[c], rows[d]
        for v in range(np.uint64(rows.size)):
            if rows[v] < 0:  # never, but plain loads beat the vectoriser's gathers
                break
            other = np.uint64(rows[v])
            out[a, v], out[b, v] = table[row_a, other], table[row_b, other]
            out[c, v], out[d, v] = table[row_c, other], table[row_d, other]
    unknown = np.empty(rows.size)
    for a in range(np.uint64(rows.size)):
        count = np.int32(0)
        for v in range(out.shape[1]):
            count = np.int32(count + (out[a, v] != out[a, v]))
        unknown[a] = count
    return unknown


@kernel
def _fill(
    model: Model,
    cache: GramCache,
    shadow: Shadow,
    columns: Ints,
    panel: Ints,
    rows: Ints,
    out: Singles,
    unknown: Floats,
) -> None:
    """Compute the unknown entries of the columns at the positions `panel`, and count them off."""
    outputs = model.n_outputs
    partners, count = np.empty(columns.size + 1, np.int64), 0
    for other in range(columns.size):
        missing = 0
        for at in panel:
            missing += np.isnan(out[np.uint64(at * outputs), np.uint64(other * outputs)])
        partners[count] = other
        unknown[other] -= missing * outputs
        count += missing > 0
    for at in panel:
        unknown[at] = 0
    block = rough_cross(
        model, shadow, take(columns, partners[:count]), take(columns, panel), cache.curvature
    )
    table = _table(cache)
    variables = np.empty(panel.size * outputs, np.uint64)
    for v in range(variables.size):
        variables[v] = panel[v // outputs] * outputs + v % outputs
    for line in range(count):
        for output in range(outputs):
            b = np.uint64(partners[line] * outputs + output)
            row_b, values = np.uint64(rows[b]), block[line * outputs + output]
            for v, a in enumerate(variables):
                row_a = np.uint64(rows[a])
                out[a, b] = out[b, a] = table[row_a, row_b] = table[row_b, row_a] = values[v]


@kernel
def cached_hessian(
    model: Model, cache: GramCache, shadow: Shadow, columns: Ints, iterations: float
) -> Singles:
    """The Hessian on the columns, with padded rows; empty if it would not repay its cost."""
    outputs, size, nothing = (
        model.n_outputs,
        columns.size * model.n_outputs,
        np.empty((0, 0), np.float32),
    )
    product_work = count_entries(model.design, columns) * outputs
    if size > _LARGEST_HESSIAN or size * size > 4 * product_work + 4096:
        return nothing
    product_work //= SPEEDUP if outputs == 1 and is_rough(shadow, columns) else 1
    overhead = evaluation_work(model) / product_work
    free_rows = _ROWS_PER_ITERATION * iterations * (1 + 4 * overhead)
    savings = _INVESTED_SHARE * model.work[0] - cache.invested[0]
    most_rows, unseen = free_rows + 2 * savings / product_work, 0
    for column in columns:
        unseen += outputs * (cache.slot[column] < 0)
    if unseen * (1 - unseen / (2 * size)) > most_rows:
        return nothing
    _make_room(cache, unseen)
    rows = _table_rows(cache, columns, outputs)
    out = np.empty((size, -(-size // ROW_PADDING) * ROW_PADDING), np.float32)
    out[:, size:] = 0.0
    unknown = _read(_table(cache), rows, out)
    charge(model, 4 * size * size)
    new_rows = unknown.sum() / (2 * size)
    if new_rows > most_rows:
        return nothing
    cache.invested[0] += int(max(new_rows - free_rows, 0) * product_work / 2)

    # The emptiest rows go first; by symmetry they complete most of the others.
    unknown = unknown[::outputs].copy()
    while not stopped(model):
        panel, count = largest(unknown, _PANEL), 0
        for at in panel:
            count += unknown[at] > 0
        if count == 0:
            return out
        _fill(model, cache, shadow, columns, panel[:count], rows, out, unknown)
    return nothing
