"""Record a search's tree, and replay it on imagined workers with the library's own pacing."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest.mock import patch

from certglm.subset import search, threads
from certglm.subset.cluster.pacing import JOBS_PER_THREAD, job_length, job_width

# Slices this short (about 1 ms) let an imagined job end nearly where a real one would.
_RECORDED_SLICE = 2**22


class Slice(NamedTuple):
    bound: float
    work: float
    children: range  # tickets, in the order in which they were left open


def record(run: Callable[[], Any]) -> dict[int, Slice]:
    """The slices, by ticket, of the tree that a one-thread search finishes."""
    trees: dict[Any, dict[int, Slice]] = {}
    settle = search.Search.settle

    def recording(self: Any, size: Any, tree: Any, entry: Any, outcome: Any) -> None:
        children = range(tree.next_ticket, tree.next_ticket - len(outcome.still_open), -1)
        trees.setdefault(tree, {})[entry.ticket] = Slice(entry.bound, outcome.work, children)
        settle(self, size, tree, entry, outcome)

    with (
        patch.object(search.Search, "settle", recording),
        patch.object(threads, "_LONGEST_SLICE", _RECORDED_SLICE),
    ):
        run()
    return next(slices for tree, slices in trees.items() if tree.is_finished)


@dataclass(frozen=True)
class Costs:
    """All in seconds."""

    per_work: float
    per_job: float  # of the client and the scheduler, which are taken to share one core
    round_trip: float


def _job(slices: dict[int, Slice], tickets: list[int], length: float) -> tuple[float, int, list]:
    """The work done, the nodes finished, and the tickets left open."""
    work = 0.0
    for finished, ticket in enumerate(tickets):
        stack = [ticket]
        while stack and work < length:
            piece = slices[stack.pop()]
            work += piece.work
            stack += piece.children
        if work >= length:
            return work, finished, stack + tickets[finished + 1 :]
    return work, len(tickets) - 1, []


def replay(slices: dict[int, Slice], n_workers: int, costs: Costs) -> float:
    """The seconds that one-thread workers would take."""
    waiting, returning, order = [(0.0, 0)], [], itertools.count()
    held, free_at, now, done, lately = [0] * n_workers, [0.0] * n_workers, 0.0, 0.0, 0
    while waiting or returning:
        worker = held.index(min(held))
        if waiting and held[worker] < JOBS_PER_THREAD:
            length = job_length(done, len(waiting), n_workers, len(returning))
            width = job_width(lately, len(waiting), n_workers)
            outcome = _job(slices, [heapq.heappop(waiting)[1] for _ in range(width)], length)
            now, held[worker] = now + costs.per_job / 2, held[worker] + 1
            start = max(free_at[worker], now + costs.round_trip / 2)
            free_at[worker] = start + outcome[0] * costs.per_work
            back = free_at[worker] + costs.round_trip / 2
            heapq.heappush(returning, (back, next(order), worker, *outcome))
        else:
            back, _, worker, work, lately, tickets = heapq.heappop(returning)
            now, done = max(now, back) + costs.per_job / 2, done + work
            held[worker] -= 1
            for ticket in tickets:
                heapq.heappush(waiting, (slices[ticket].bound, ticket))
    return now
