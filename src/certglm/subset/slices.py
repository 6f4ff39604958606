"""The unit of search as plain values: a node and the best models in, open nodes and models out."""

from typing import Any, NamedTuple

import numpy as np

from certglm.losses import Loss
from certglm.solvers.model import Model
from certglm.subset.methods import Method
from certglm.subset.pool import Pool
from certglm.subset.task import Features, Node, Tally, Task, new_tally
from certglm.subset.transcript import Steps, transcribe
from certglm.subset.transfer.plan import Transfer, minorant_of
from certglm.subset.transfer.rows import Supports

# Memory that is never written costs nothing, so the first tape is long enough for most slices.
_FIRST_TAPE = 2**23


class Outcome(NamedTuple):
    still_open: list[Node]
    pool: Pool | None  # None if no model was gained
    tally: Tally
    work: int
    steps: Steps | None  # for a certificate


class Runner:
    """What one thread keeps between slices. None of it bears on correctness."""

    def __init__(
        self, model: Model, loss: Loss, features: Features, shared: dict[str, Any], is_taped: bool
    ) -> None:
        self._model, self._features = model._replace(work=np.zeros(1, np.int64)), features
        self._place, self._tape = np.full(model.norm.size, -1), np.empty(_FIRST_TAPE * is_taped)
        self._loss, self._shared = loss, shared
        self._kept: tuple[Any, Any] = None, None  # what a workspace is for, and the workspace

    def _workspace(self, method: Method, task: Task, transfer: Transfer | None) -> Any:
        if method.new_workspace is None:
            return None
        if self._kept[0] != (purpose := (method.name, task.k, transfer is None)):
            minorant = minorant_of(
                Supports(task.model, self._loss, task.features, task.k), transfer
            )
            self._kept = purpose, method.new_workspace(task, self._shared, minorant)
        return self._kept[1]

    def run(
        self, method: Method, k: int, transfer: Transfer | None, pool: Pool, node: Node, length: int
    ) -> Outcome:
        """Search below the node for about `length` operations. Better models go into `pool`."""
        known, work = pool.objective.tobytes(), self._model.work
        while True:
            task = Task(self._model, self._features, k, pool, new_tally(), self._place, self._tape)
            space, start, tape = self._workspace(method, task, transfer), int(work[0]), self._tape
            tape[:1] = 1
            still_open = method.explore(task, space, node, start + length)
            if not tape.size or tape[0] <= tape.size:
                break
            self._tape = np.empty(2 * int(tape[0]))
        gained = pool if pool.objective.tobytes() != known else None
        steps = transcribe(task) if tape.size else None
        return Outcome(still_open, gained, task.tally, int(work[0]) - start, steps)
