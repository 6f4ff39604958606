"""The only test code that knows the library's internals. It steers a search onto rare paths."""

import ctypes
import itertools

import numpy as np
from numba import njit

from certglm.checker import tree as replay
from certglm.design import matrix, moments, shadow
from certglm.formats import fingerprint
from certglm.losses.compiled import compile_loss
from certglm.solvers import blocks, compress, rough
from certglm.subset import methods, search, slices, threads, tree
from certglm.subset.cluster import pacing
from certglm.subset.transfer import plan, rows


def methods_for(problem):
    """The searches that can prove a problem. TRANSFER is PERSPECTIVE with curvature moved."""
    is_restrained = bool(problem.alpha > 0 or np.isfinite(problem.box).all())
    is_quadratic = problem.loss == "squared"
    is_curved = is_quadratic or (
        problem.loss not in ("tweedie", "multinomial", "huber")
        and bool(np.isfinite(problem.box).all())
    )
    return (
        ["ANY_LOSS"]
        + ["PERSPECTIVE"] * is_restrained
        + ["LEAST_SQUARES"] * is_quadratic
        + ["TRANSFER"] * (is_curved and problem.X.shape[0] > 2 * problem.X.shape[1])
    )


class Steering:
    def __init__(self, monkeypatch):
        self.patch = monkeypatch.setattr
        self.undo = monkeypatch.undo
        self._settle, self._plant = search.Search.settle, search.Search._plant
        self.transfers = []

    def poor_start(self, only_once=False):
        """Start from the first k features, since a good incumbent hides over-eager pruning."""
        find_models = search.find_models

        def fit_first_features(task, *others):
            if only_once:
                self.patch(search, "find_models", find_models)
            first = task.features.first[: task.k + 1]
            features = task.features._replace(
                first=first, members=task.features.members[: first[-1]]
            )
            find_models(task._replace(features=features), *others)

        self.patch(search, "find_models", fit_first_features)

    def only(self, name):
        """Use one search method and no other."""
        is_perspective = name in ("PERSPECTIVE", "TRANSFER")
        if name == "TRANSFER":
            self.transfer_at_once()
        else:
            self.patch(search, "transfer_work", lambda *_: np.inf)
        self.patch(search, "has_perspective_bound", lambda *_: is_perspective)
        self.patch(search, "has_drop_bound", lambda *_: True)
        self.patch(search, "drop_work", lambda *_: np.inf)
        if not is_perspective:
            self.patch(search, "drop_method", lambda *_: getattr(methods, name))

    def transfer_at_once(self):
        """Move curvature to the ridge before the first node, however little there is."""

        def plant(running, size, time_limit):
            is_planted = self._plant(running, size, time_limit)
            if size.transfer_due_at < np.inf:
                size.transfer_due_at = 0
                running._transfer_if_due(size)
                self.transfers.append(size.transfer)
            return is_planted

        self.patch(search, "transfer_work", plan.transfer_work)
        self.patch(search.Search, "_plant", plant)
        self.patch(plan, "_USEFUL_SHARE", -1)

    def minorants(self):
        """A list that collects the minorant of each workspace."""
        collected = []

        def minorant_of(supports, transfer):
            collected.append(plan.minorant_of(supports, transfer))
            return collected[-1]

        self.patch(slices, "minorant_of", minorant_of)
        return collected

    def stop_in_pass_over_rows(self, count):
        """Time runs out at the start of that pass of a transfer, counting from 0."""
        counter, plant, running = itertools.count(), search.Search._plant, []

        def row_blocks(*arguments):
            if next(counter) == count:
                running[0].crew.call_time()
            return blocks.row_blocks(*arguments)

        self.patch(
            search.Search, "_plant", lambda *given: running.append(given[0]) or plant(*given)
        )
        self.patch(rows, "row_blocks", row_blocks)

    def compress_after_first_slice(self):
        """Returns a list that collects the smaller models."""
        collected = []

        def collecting(*arguments):
            collected.append(compress.compress(*arguments))
            return collected[-1]

        self.patch(compress, "_FEW_COLUMNS", 0)
        self.patch(search, "_WORK_BEFORE", 1e-30)
        self.patch(search, "compress", collecting)
        return collected

    def beam_at_once(self):
        self.patch(search, "beam_work", lambda *_: 0)
        self.patch(search, "_LONG_SEARCH", 0)

    def short_slices(self):
        self.patch(threads, "_SHORTEST_SLICE", 1)
        self.patch(threads, "_LONGEST_SLICE", 1)
        for name in "_LONGEST", "_LEAST_PER_JOB_OUT":
            self.patch(pacing, name, 1)

    def short_tape(self):
        self.patch(slices, "_FIRST_TAPE", 4)

    def forbid_local_slices(self):
        self.patch(threads.Threads, "_run_slice", None)

    def after_slices(self, count, action):
        """Call `action(search)` once, when that many slices have run."""
        counter = itertools.count(1)

        def settle(running, *arguments):
            self._settle(running, *arguments)
            if next(counter) == count:
                action(running)

        self.patch(search.Search, "settle", settle)

    def stop_after(self, count):
        self.after_slices(count, lambda running: setattr(running, "_work_limit", 0))

    def little_memory(self):
        self.patch(tree, "MEMORY_CAP", 2000)
        self.patch(replay, "_MOST_BYTES", 200_000)

    def treat_as_large(self):
        """Keep a row-major X in place, cache few of its columns, and split all products."""
        self.patch(matrix, "_COPY_LIMIT", 0)
        self.patch(matrix, "_LEAST_CACHED_WIDTH", 0)
        self.patch(matrix, "_WORTH_SPLITTING", 0)
        self.patch(moments, "_WORTH_SPLITTING", 0)
        self.patch(fingerprint, "_WORTH_SPLITTING", 0)

    def shadow_at_once(self):
        """Read a dense X from its 16-bit shadow from the first node on, however small it is."""
        self.patch(shadow, "_LEAST_ROWS", 0)
        self.patch(shadow, "_LEAST_ENTRIES", 1)
        self.patch(rough, "_SHARE_WORTH_FILLING", 0)
        self.patch(rough, "_ENTRIES_PER_PART", 0)
        self.patch(rough, "TILE", 7)

    def stop_while_the_shadow_fills(self):
        """Time runs out after its first part. The rest is zeros, which would prune anything."""
        fill = rough.SharedShadow._fill

        def fill_one_part(shared, model):
            def fill_and_stop(*arguments):
                shared._shadow.whole[:] = 0
                shadow.fill_shadow(*arguments)
                shared._crew.call_time()

            self.patch(rough, "fill_shadow", fill_and_stop)
            fill(shared, model)

        self.patch(rough.SharedShadow, "_fill", fill_one_part)


@njit
def _use_shadow(copy, columns, vectors, products, scales, sums):
    shadow.correlate_roughly(copy, columns, vectors, products)
    shadow.combine_roughly(copy, columns, scales, sums)


def rough_products(X, by_row, center, weight, columns, vectors, scales):
    """The shadow's products of the centred columns with vectors, and its scaled sums of them."""
    design = matrix.as_design(np.array(X, order="C" if by_row else "F"), in_place=True)
    copy = shadow.new_shadow(design, weight)
    shadow.fill_shadow(design._replace(center=center), copy, 0, X.shape[1])
    products, sums = np.empty(scales.shape), np.zeros(vectors.shape)
    _use_shadow(copy, columns, vectors, products, scales, sums)
    return products, sums


def compiled_loss(loss, y, weight, u):
    """The weighted sum of the loss, its slope and its curvature, by the solvers' own kernel."""
    compiled, outputs = compile_loss(loss), u.size // y.size
    slope, curvature = np.empty(u.shape), np.empty(u.shape[:-1] + u.shape)
    arrays = [compiled.parameters, y, weight, u, slope, curvature]
    kind = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 6)
    value = kind(compiled.evaluate)(y.size, outputs, *(array.ctypes.data for array in arrays))
    return value, slope, curvature
