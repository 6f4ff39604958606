"""The course of a search: which node is next, and what joins in when it runs long."""

import threading
from collections.abc import Callable

import numpy as np

from certglm.backend.arrays import Ints
from certglm.backend.compile import precompile
from certglm.backend.threads import Crew
from certglm.design.spread import for_this_thread, precompile_spread
from certglm.losses import Loss
from certglm.solvers.compress import compress, compression_work, is_compressed_first
from certglm.solvers.model import Model
from certglm.subset.heuristics.beams import QUICK_BEAM, Beam, beam_work, thorough_beam
from certglm.subset.heuristics.local_search import find_models
from certglm.subset.heuristics.padding import inherit
from certglm.subset.journal import Journal
from certglm.subset.methods import (
    PERSPECTIVE,
    WORK_PER_SECOND,
    drop_method,
    drop_work,
    has_drop_bound,
    has_perspective_bound,
)
from certglm.subset.pool import Pool, copy_of, merge
from certglm.subset.slices import Outcome
from certglm.subset.task import Features, Node, Task, new_tally
from certglm.subset.transfer.plan import plan_transfer, transfer_work
from certglm.subset.transfer.rows import Supports
from certglm.subset.tree import Open, Size, Tree

# An unfinished tree is expected to need at least this many times its work so far.
_WORK_AHEAD = 8
# Compressing the rows waits for this many times its own work, since it pays back only slowly.
_WORK_BEFORE = 2
# About 0.3 s. A shorter search could not repay a wide beam, or the loading of another method.
_LONG_SEARCH = 2**30

_NO_SEED = np.empty(0, np.int64)


def root_node(features: Features, pool: Pool) -> Node:
    """All supports, warm-started from the best model so far."""
    best, n_features = pool.objective.argmin(), features.first.size - 1
    set_ends = np.arange(1, features.n_forced + 1)
    warm = pool.support[best].copy(), pool.coef[best].copy()
    return Node(np.arange(n_features), set_ends, 0.0, *warm, 1.0, 0.0, 0.0)


def new_task(model: Model, features: Features, k: int, pool: Pool) -> Task:
    return Task(model, features, k, pool, new_tally(), np.full(model.norm.size, -1), np.empty(0))


class Search:
    """The search of one problem, for one or more sizes in ascending order."""

    def __init__(
        self, model: Model, loss: Loss, features: Features, sizes: list[Size], crew: Crew
    ) -> None:
        self.loss, self._n_rows = loss, model.y.size
        self.model, self.features, self.sizes, self.crew = model, features, sizes, crew
        #: Told of each size that has gained a model or a slice.
        self.on_change: Callable[[Size], None] = lambda size: None
        #: The relative error that compressing the rows may have put into every objective.
        self.error = 0.0
        #: Where slices leave their steps, if a certificate is wanted.
        self.journal: Journal | None = None
        #: Once it is true, the sizes change only under the lock `changed`.
        self.is_planted = False
        self.changed = threading.Condition()
        self._unfinished = list(sizes)
        self._compression_work, self._work_done = compression_work(model), 0

    def run(
        self,
        serve: Callable[[], None],
        time_limit: float,
        work_limit: float = np.inf,
        is_remote: bool = False,
    ) -> None:
        """`serve` runs the slices. Remote workers get the model once, in its final form."""
        self._work_limit = work_limit
        if is_compressed_first(self.model):
            self._compress(self.crew.abort)
        unsolved = [size for size in self.sizes if not size.is_exhausted]
        self._find_models(unsolved, QUICK_BEAM, self.crew.abort)
        hopeless = [size for size in self.sizes if not self._plant(size, time_limit)]
        needs_drop = not has_perspective_bound(self.model, self.features)
        if (needs_drop or is_remote) and len(hopeless) < len(unsolved):
            self._compress(self.crew.stop)
        precompile(merge, self.sizes[0].pool, self.sizes[0].pool)
        self.is_planted = True
        try:
            serve()
        finally:
            self.crew.stop[0] = self.crew.stopped
        self._find_models(hopeless, thorough_beam(self.model, self.sizes[-1].pool), self.crew.stop)

    def bound_of(self, size: Size) -> float:
        return float(min(size.bound, size.pool.objective.min()) * (1 - self.error))

    def _compress(self, stop: Ints) -> None:
        with self.changed:
            work, self._compression_work = self._compression_work, 0
        pool = self.sizes[-1].pool
        model = self.model._replace(stop=stop)
        if work and (smaller := compress(model, pool.coef.shape[1], pool.tol, self.crew)):
            self.error, self.model = max(self.error, smaller[1]), smaller[0]

    def _find_models(self, sizes: list[Size], beam: Beam, stop: Ints) -> None:
        seed, smaller = _NO_SEED, None
        with for_this_thread(self.model.design, self.crew) as design:
            model = self.model._replace(design=design, stop=stop)
            for size in sizes:
                task = new_task(model, self.features, size.k, copy_of(size.pool))
                if not (stop[0] and smaller):
                    find_models(task, seed, *beam)
                if stop[0] and smaller:  # a fit that was cut short may be far worse
                    inherit(task, smaller)
                size.pool = task.pool  # at once, as a checkpoint may be reading it
                seed, smaller = size.pool.support[size.pool.objective.argmin()], size.pool
                self.on_change(size)

    def _plant(self, size: Size, time_limit: float) -> bool:
        """Give the size its first tree, unless no search could end in time."""
        model, features, root = self.model, self.features, root_node(self.features, size.pool)
        is_plain = size.k in (features.n_forced, root.features.size)
        is_plain |= size.pool.cutoff[0] <= size.pool.tol * size.pool.floor / 2
        work = 0.0 if is_plain else drop_work(model, features, size.k) + self._compression_work
        budget = WORK_PER_SECOND * self.crew.size * max(time_limit, 1)
        if has_perspective_bound(model, features) and not is_plain:
            # Compiling in mid-search would stall it, and Ctrl-C would then lose its model.
            task = new_task(model, features, size.k, size.pool)
            precompile(drop_method(model, features).explore, task, None, root, 0)
            precompile_spread(model.design)
            if not size.trees:
                size.plant(PERSPECTIVE, root)
                size.drop_joins_at = _WORK_AHEAD * work if has_drop_bound(model, features) else work
        elif not size.trees and (has_drop_bound(model, features) or work <= budget):
            size.plant(drop_method(model, features), root)
        if size.transfer is None:
            size.transfer_due_at = transfer_work(Supports(model, self.loss, features, size.k))
        size.beam_due_at = max(_WORK_AHEAD * beam_work(model, size.pool), _LONG_SEARCH)
        return bool(size.trees)

    def next_tree(self) -> tuple[Size, Tree] | None:
        """Every root comes first, so that each size has a bound; then the smallest size."""
        ready = [(size, tree) for size in self._unfinished for tree in size.trees if tree.n_open]
        if not ready:
            return None
        for size, tree in ready:
            if tree.is_untouched:
                return size, tree
        return ready[0][0], ready[0][0].next_tree()

    def is_over(self) -> bool:
        self._unfinished = [size for size in self._unfinished if not size.is_finished]
        if not self._unfinished:
            self.crew.stop[0] = 1  # other threads may be deep in a tree that no longer matters
        return not self._unfinished or self.crew.stopped or self._work_done >= self._work_limit

    def give_back(self, tree: Tree, entries: list[Open]) -> None:
        with self.changed:
            for entry in reversed(entries):
                tree.give_back(entry)

    def settle(self, size: Size, tree: Tree, entry: Open, outcome: Outcome) -> None:
        """Take in the slice of a claimed node."""
        still_open, pool, tally, work, steps = outcome
        with self.changed:
            if self.journal and steps:
                tickets = entry.ticket, tree.next_ticket, len(still_open)
                self.journal.append(size.k, tree.method.name, *tickets, steps)
            if pool:
                merge(size.pool, pool)
            tree.report(entry, still_open, tally, work)
            self.on_change(size)
            self._work_done += work
        if not size.is_finished and 0 < _WORK_BEFORE * self._compression_work <= self._work_done:
            self._compress(self.crew.stop)
        with self.changed:
            if size.drop_joins_at <= tree.work and not size.is_finished and not self.crew.stopped:
                size.drop_joins_at, root = np.inf, root_node(self.features, size.pool)
                size.plant(drop_method(self.model, self.features), root)
        self._transfer_if_due(size)
        self._beam_if_due(size)

    def _beam_if_due(self, size: Size) -> None:
        """A better model prunes more, and is what a search that runs out of time returns."""
        with self.changed:
            if size.work < size.beam_due_at or size.is_finished or self.crew.stopped:
                return
            size.beam_due_at, pool = np.inf, copy_of(size.pool)
            model = self.model._replace(stop=self.crew.stop, work=np.zeros(1, np.int64))
        with for_this_thread(model.design, self.crew) as design:
            task = new_task(model._replace(design=design), self.features, size.k, pool)
            find_models(task, _NO_SEED, *thorough_beam(model, pool))
        with self.changed:
            merge(size.pool, pool)
            self.on_change(size)

    def _transfer_if_due(self, size: Size) -> None:
        """It strengthens the perspective bound in mid-search, or makes one possible."""
        with self.changed:
            if size.work < size.transfer_due_at or size.is_finished:
                return
            is_loaded = has_perspective_bound(self.model, self.features)
            if not is_loaded and self._work_done < _LONG_SEARCH:
                return
            size.transfer_due_at, pool = np.inf, copy_of(size.pool)
        model = self.model._replace(stop=self.crew.stop)
        supports = Supports(model, self.loss, self.features, size.k)
        transfer = plan_transfer(supports, pool, self._n_rows)
        with self.changed:
            size.transfer, methods = transfer, [tree.method for tree in size.trees]
            if transfer and PERSPECTIVE not in methods and not size.is_finished:
                size.plant(PERSPECTIVE, root_node(self.features, size.pool))
