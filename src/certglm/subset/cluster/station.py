"""What runs on a Dask worker: a copy of the problem, and jobs of a few slices each."""

import pickle
import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certglm.backend.threads import Crew
from certglm.design.matrix import with_own_cache
from certglm.losses import Loss
from certglm.losses.compiled import compile_loss
from certglm.solvers.model import Model
from certglm.subset.methods import METHODS
from certglm.subset.pool import Pool
from certglm.subset.slices import Outcome, Runner
from certglm.subset.task import Features, Node
from certglm.subset.transfer.plan import Transfer


class Job(NamedTuple):
    """Search below the nodes in turn, until `length` operations are spent."""

    method: str
    k: int
    transfer: Transfer | None
    pool: Pool
    nodes: list[Node]
    length: int


def sealed(value: Job | list[Outcome]) -> bytes:
    """As bytes, Dask does not walk through it, and its arrays arrive aligned and writable."""
    return pickle.dumps(value, 4)


class Station:
    """The problem on one worker, which its threads share. It is sent there once."""

    def __init__(self, model: Model, features: Features, loss: Loss, is_taped: bool) -> None:
        # Compiled code is typed by which arrays are read-only, and this pickle records that.
        buffers: list[pickle.PickleBuffer] = []
        self._problem = pickle.dumps((model, features), 5, buffer_callback=buffers.append)
        self._arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        self._loss, self._is_taped = loss, is_taped
        self._runners: dict[int, Runner] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Dask may move it, or spill it to disk. What it has built stays behind."""
        sent = ("_problem", "_arrays", "_loss", "_is_taped")
        return {name: getattr(self, name) for name in sent} | {"_runners": {}}

    @cached_property
    def _unpacked(self) -> tuple[Model, Features, dict[str, Any]]:
        self._arrays = [
            a if a.flags.writeable and a.ctypes.data % 8 == 0 else a.copy() for a in self._arrays
        ]
        model, features = pickle.loads(self._problem, buffers=self._arrays)
        model = model._replace(loss=compile_loss(self._loss), stop=np.zeros(1, np.int64))
        return model, features, {"crew": Crew(1)}

    def runner(self, n_threads: int) -> Runner:
        thread = threading.get_ident()
        if thread not in self._runners:
            model, features, shared = self._unpacked
            own = model._replace(design=with_own_cache(model.design, n_threads))
            self._runners[thread] = Runner(own, self._loss, features, shared, self._is_taped)
        return self._runners[thread]


def run_job(station: Station, n_threads: int, sealed_job: bytes) -> bytes:
    """An outcome for each of the job's first nodes. The others were not touched."""
    method, k, transfer, pool, nodes, length = pickle.loads(sealed_job)
    runner, outcomes = station.runner(n_threads), []
    for node in nodes:
        outcomes.append(runner.run(METHODS[method], k, transfer, pool, node, length))
        length -= outcomes[-1].work
        if length <= 0:
            break
    return sealed(outcomes)
