"""Run a search's slices on this process's threads."""

from concurrent.futures import Future
from typing import Any

from certglm.design.spread import for_this_thread
from certglm.solvers.model import Model
from certglm.subset.pool import Pool, copy_of
from certglm.subset.search import Search
from certglm.subset.slices import Runner
from certglm.subset.tree import Open, Size, Tree

# A slice is this share of its tree's work so far, within these limits (about 0.3 and 50 ms).
_SLICE_SHARE, _SHORTEST_SLICE, _LONGEST_SLICE = 1 / 8, 2**21, 2**28


class Threads:
    """The calling thread serves first. Others start when there is a node for them."""

    def __init__(self, search: Search) -> None:
        self._search, self._crew, self._n_waiting = search, search.crew, 0
        self._helpers: list[Future[None]] = []
        self._shared: dict[str, Any] = {"crew": search.crew}

    def serve(self) -> None:
        try:
            self._serve()
        finally:
            for helper in self._helpers:
                helper.result()

    def _claim(self) -> tuple[Size, Tree, Open] | None:
        """Wait for a node to search; None when the search is over. The lock is held."""
        search = self._search
        while not search.is_over():
            if chosen := search.next_tree():
                entry = chosen[1].claim()
                if search.next_tree():
                    self._call_for_help()
                return *chosen, entry
            self._n_waiting += 1
            with self._crew.occupied(-1):
                search.changed.wait()
            self._n_waiting -= 1
        return None

    def _call_for_help(self) -> None:
        if self._n_waiting:
            self._search.changed.notify()
        elif len(self._helpers) + 1 < self._crew.size:
            self._helpers.append(self._crew.start(self._help))

    def _help(self) -> None:
        with self._crew.occupied(1):
            self._serve()

    def _serve(self) -> None:
        try:
            while self._serve_model(self._search.model):
                pass
        except BaseException:
            self._crew.call_time()
            raise
        finally:
            with self._search.changed:
                self._search.changed.notify_all()

    def _serve_model(self, model: Model) -> bool:
        """Run slices until the search ends (False) or its rows have been compressed (True)."""
        search = self._search
        with for_this_thread(model.design, self._crew) as design:
            own = model._replace(design=design, stop=self._crew.stop)
            runner = Runner(own, search.loss, search.features, self._shared, bool(search.journal))
            while model is search.model:
                with search.changed:
                    if not (claim := self._claim()):
                        return False
                    pool = copy_of(claim[0].pool)
                self._run_slice(runner, pool, *claim)
        return True

    def _run_slice(self, runner: Runner, pool: Pool, size: Size, tree: Tree, entry: Open) -> None:
        length = min(max(int(tree.work * _SLICE_SHARE), _SHORTEST_SLICE), _LONGEST_SLICE)
        outcome = runner.run(tree.method, size.k, size.transfer, pool, entry.node, length)
        self._search.settle(size, tree, entry, outcome)
