"""Hand a search's open nodes to Dask workers, and take back what they leave.

The trees and the best models stay in this process. A node leaves its tree only when its outcome
has arrived, so a worker that dies costs no more than the jobs that it held.
"""

import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from certglm.extras import import_extra
from certglm.notices import Note
from certglm.result import CertglmWarning
from certglm.subset.cluster.pacing import JOBS_PER_THREAD, job_length, job_width
from certglm.subset.cluster.station import Job, Station, run_job, sealed
from certglm.subset.search import Search
from certglm.subset.tree import Open, Size, Tree

_SECONDS_BETWEEN_ROLL_CALLS, _POLL = 0.5, 0.05
# Threads that wait on the network: they send the data, and fetch outcomes.
_COURIERS = 8
# If each worker is lost this many times over and no job returns, the jobs are what kills them.
_MOST_LOSSES = 4


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """The Dask client itself, or one for a scheduler's address that lasts as long as the block."""
    Client = import_extra("distributed", "dask").Client
    if isinstance(client, str):
        with Client(client, set_as_default=False) as own:
            yield own
    elif not isinstance(client, Client) or client.asynchronous or client.status != "running":
        raise ValueError(
            "client must be a scheduler's address, or a dask.distributed.Client that is open and "
            f"not asynchronous, not {client!r}"
        )
    else:
        yield client


class _Loan(NamedTuple):
    size: Size
    tree: Tree
    entries: list[Open]


@dataclass(eq=False)
class _Worker:
    address: str
    n_threads: int
    station: Any = None  # a Dask future, once the data has arrived
    loans: dict[Any, _Loan] = field(default_factory=dict)  # by the Dask future of their job


class Dispatcher:
    """All of its state belongs to the thread in `serve`; couriers post what that is to do next."""

    def __init__(self, client: Any, search: Search) -> None:
        from distributed import KilledWorker

        self._client, self._search = client, search
        self._signs_of_loss = CancelledError, KilledWorker, OSError
        self._workers: dict[str, _Worker] = {}
        self._couriers = ThreadPoolExecutor(_COURIERS, "certglm")
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lately_finished, self._losses, self._most_workers = 0, 0, 1
        self._has_waited_in_vain = False

    def serve(self) -> None:
        search, roll_call_due = self._search, 0.0
        self._station = Station(search.model, search.features, search.loss, bool(search.journal))
        self._has_waited_in_vain = not all(size.is_finished for size in search.sizes)
        try:
            while not search.is_over():
                if time.perf_counter() >= roll_call_due:
                    self._call_roll()
                    roll_call_due = time.perf_counter() + _SECONDS_BETWEEN_ROLL_CALLS
                self._lend_nodes()
                with suppress(Empty):
                    self._inbox.get(timeout=_POLL)()
        except Exception as error:
            if self._client.status != "running":
                raise ConnectionError("the Dask client lost its scheduler in mid-search") from error
            raise
        finally:
            for worker in list(self._workers.values()):
                self._dismiss(worker)
            self._couriers.shutdown(wait=False, cancel_futures=True)

    def notes(self) -> list[Note]:
        if not self._has_waited_in_vain:
            return []
        advice = "time spent waiting for workers, and while they compile, counts toward time_limit"
        return [(CertglmWarning, f"no worker of the cluster finished a job: {advice}.")]

    def _errand(
        self, worker: _Worker, fetch: Callable[[], Any], then: Callable[[Any], None]
    ) -> None:
        def deliver(done: Any) -> None:
            if self._workers.get(worker.address) is not worker:
                return
            try:
                value = done.result()
            except self._signs_of_loss as error:
                self._lose(worker, error)
            else:
                then(value)

        with suppress(RuntimeError):  # the search is over, and the couriers have gone
            errand = self._couriers.submit(fetch)
            errand.add_done_callback(lambda done: self._inbox.put(partial(deliver, done)))

    def _call_roll(self) -> None:
        present = self._client.nthreads()
        self._most_workers = max(self._most_workers, len(present))
        for address in self._workers.keys() - present.keys():
            self._lose(self._workers[address], None)
        for address in present.keys() - self._workers.keys():
            worker = self._workers[address] = _Worker(address, present[address])
            send = partial(self._client.scatter, self._station, [address], hash=False)
            self._errand(worker, send, partial(setattr, worker, "station"))

    def _dismiss(self, worker: _Worker) -> None:
        del self._workers[worker.address]
        for loan in worker.loans.values():
            self._search.give_back(loan.tree, loan.entries)
        if worker.station is not None and self._client.status == "running":
            self._client.cancel([*worker.loans, worker.station])

    def _lose(self, worker: _Worker, cause: BaseException | None) -> None:
        self._dismiss(worker)
        self._losses += 1
        if self._losses > _MOST_LOSSES * self._most_workers:
            raise RuntimeError(
                "the cluster's workers keep dying before they finish a job. See their logs; each "
                "needs memory for a copy of X"
            ) from cause

    def _lend_nodes(self) -> None:
        """Idle threads come first, and then each gets a job to hold in reserve."""
        ready = [worker for worker in self._workers.values() if worker.station is not None]
        n_threads = sum(worker.n_threads for worker in self._workers.values())
        while ready:
            n_out = sum(len(worker.loans) for worker in ready)
            worker = min(ready, key=lambda worker: len(worker.loans) / worker.n_threads)
            with self._search.changed:
                chosen = self._search.next_tree()
                if not chosen or len(worker.loans) >= JOBS_PER_THREAD * worker.n_threads:
                    return
                size, tree = chosen
                length = job_length(tree.work, tree.n_open, n_threads, n_out)
                width = job_width(self._lately_finished, tree.n_open, n_threads)
                entries = [tree.claim() for _ in range(width)]
                nodes = [entry.node for entry in entries]
                job = Job(tree.method.name, size.k, size.transfer, size.pool, nodes, length)
            future = self._client.submit(
                run_job,
                *(worker.station, worker.n_threads, sealed(job)),
                key=f"certglm-{uuid.uuid4().hex}",
                workers=[worker.address],
            )
            worker.loans[future] = _Loan(size, tree, entries)
            future.add_done_callback(partial(self._fetch, worker))

    def _fetch(self, worker: _Worker, future: Any) -> None:
        self._errand(worker, future.result, partial(self._settle, worker, future))

    def _settle(self, worker: _Worker, future: Any, sealed_outcomes: bytes) -> None:
        (size, tree, entries), outcomes = worker.loans.pop(future), pickle.loads(sealed_outcomes)
        self._lately_finished, self._losses = len(outcomes) - 1, 0
        self._has_waited_in_vain = False
        for entry, outcome in zip(entries, outcomes):
            self._search.settle(size, tree, entry, outcome)
        self._search.give_back(tree, entries[len(outcomes) :])
