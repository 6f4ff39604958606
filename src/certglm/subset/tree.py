"""The state of a search between slices, as plain values."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Ints
from certglm.solvers.newton import Fit
from certglm.subset.methods import Method
from certglm.subset.pool import Pool
from certglm.subset.task import Node, Tally
from certglm.subset.transfer.plan import Transfer

#: Bytes of open nodes in one tree. Past it the search dives, which finishes nodes as it makes them.
MEMORY_CAP = 2**28

_NODE_OVERHEAD = 1000
# A tree's share of the work falls with this power of its gap, down to a share of the leader's.
_SHARE_POWER, _LEAST_SHARE = 3, 1 / 32


def _bytes_of(node: Node) -> int:
    return _NODE_OVERHEAD + node.features.nbytes + 2 * node.warm_coef.nbytes


class Open(NamedTuple):
    """A node in a tree. The root's ticket is 0, and later ones are lower, so they win ties."""

    bound: float
    ticket: int
    node: Node


class Tree:
    """One method's complete search of one size. Each slice starts from the least bound."""

    def __init__(self, method: Method, entries: list[Open]) -> None:
        self.method, self.next_ticket = method, -1
        self.closed, self.doubts, self.nodes, self.iterations, self.work = np.inf, 0, 0, 0, 0
        self._heap: list[Open] = []
        self._dive: list[Open] = []
        self._running: dict[int, Open] = {}
        self._bytes = 0
        for entry in entries:
            self._push(entry)

    @property
    def n_open(self) -> int:
        return len(self._heap) + len(self._dive)

    @property
    def is_finished(self) -> bool:
        return not (self._heap or self._dive or self._running)

    @property
    def is_exhaustive(self) -> bool:
        """Whether every support is accounted for, within the tolerance."""
        return self.is_finished and not self.doubts

    @property
    def is_untouched(self) -> bool:
        return self.work == 0 and not self._running

    @property
    def bound(self) -> float:
        waiting = (*self._heap[:1], *self._dive, *self._running.values())
        return min([self.closed, *(entry.bound for entry in waiting)])

    def unfinished(self) -> list[Open]:
        return [*self._heap, *self._dive, *self._running.values()]

    def _push(self, entry: Open) -> None:
        if self._bytes > MEMORY_CAP:
            self._dive.append(entry)
        else:
            self._bytes += _bytes_of(entry.node)
            heapq.heappush(self._heap, entry)

    def claim(self) -> Open:
        if self._dive:
            entry = self._dive.pop()
        else:
            entry = heapq.heappop(self._heap)
            self._bytes -= _bytes_of(entry.node)
        self._running[entry.ticket] = entry
        return entry

    def give_back(self, entry: Open) -> None:
        """Reopen a claimed node that was not searched."""
        self._push(self._running.pop(entry.ticket))

    def report(self, entry: Open, still_open: list[Node], tally: Tally, work: int) -> None:
        """Replace a claimed node by what its slice left."""
        for child in still_open:
            self._push(Open(child.bound, self.next_ticket, child))
            self.next_ticket -= 1
        self.closed = min(self.closed, float(tally.closed[0]))
        self.doubts += int(tally.doubts[0])
        self.nodes += int(tally.nodes[0])
        self.iterations += int(tally.iterations[0])
        self.work += work + 1
        del self._running[entry.ticket]


@dataclass
class Size:
    """Everything known about the best supports of one size. Any one of its trees proves it."""

    k: int
    pool: Pool
    trees: list[Tree] = field(default_factory=list)
    #: The work after which the drop search joins the perspective search.
    drop_joins_at: float = np.inf
    #: The work of all trees after which a wide beam is tried, and a transfer is planned.
    beam_due_at: float = np.inf
    transfer_due_at: float = np.inf
    transfer: Transfer | None = None
    #: The columns and the last fit of the best model, once it has been reported.
    best_fit: tuple[Ints, Fit] | None = None

    def plant(self, method: Method, root: Node) -> None:
        self.trees.append(Tree(method, [Open(root.bound, 0, root)]))

    def next_tree(self) -> Tree:
        """Of the trees with an open node, the one that is furthest behind its share of the work."""
        if len(self.trees) == 1:
            return self.trees[0]
        best = float(self.pool.objective.min())
        gaps = [max(best - tree.bound, 0.0) / tree.method.handicap for tree in self.trees]
        shares = [(min(gaps) / gap) ** _SHARE_POWER if gap > min(gaps) else 1.0 for gap in gaps]
        ready = [(tree, share) for tree, share in zip(self.trees, shares) if tree.n_open]
        return min(ready, key=lambda pair: pair[0].work / max(pair[1], _LEAST_SHARE))[0]

    @property
    def work(self) -> int:
        return sum(tree.work for tree in self.trees)

    @property
    def is_finished(self) -> bool:
        return self.is_exhausted or all(tree.is_finished for tree in self.trees)

    @property
    def is_exhausted(self) -> bool:
        return any(tree.is_exhaustive for tree in self.trees)

    @property
    def nodes(self) -> int:
        return sum(tree.nodes for tree in self.trees)

    @property
    def bound(self) -> float:
        return max((tree.bound for tree in self.trees), default=0.0)
