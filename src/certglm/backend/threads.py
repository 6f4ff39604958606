"""Threads that share the cores of one call, lending idle ones to large products."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from numba import config

Value = TypeVar("Value")


def count_cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS, which joblib's workers set."""
    return int(config.NUMBA_NUM_THREADS)


class Crew:
    """At most `size` busy threads, and two flags that ask compiled code to return soon.

    `stop` ends the search. `abort` follows a moment later, and ends even the work on a first model.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.stop, self.abort = np.zeros((2, 1), np.int64)
        #: Whether time has run out, or Ctrl-C has come.
        self.stopped = False
        self.was_interrupted = False
        #: Whether nobody waits for the result any more.
        self.was_abandoned = False
        self._busy = 1
        self._lock = threading.Lock()
        self._executor = ThreadPoolExecutor(2 * size, "certglm")

    def call_time(self) -> None:
        self.stopped, self.stop[0] = True, 1

    def abandon(self) -> None:
        self.call_time()
        self.was_abandoned, self.abort[0] = True, 1

    def start(self, job: Callable[[], Value]) -> Future[Value]:
        return self._executor.submit(job)

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    @contextmanager
    def occupied(self, count: int) -> Iterator[None]:
        """Count `count` more threads as busy; a negative count frees cores."""
        with self._lock:
            self._busy += count
        try:
            yield
        finally:
            with self._lock:
                self._busy -= count

    @property
    def available(self) -> int:
        """The calling thread plus the idle cores."""
        return max(self.size - self._busy, 0) + 1

    def split(
        self, length: int, job: Callable[[slice], Value], is_large: bool = True
    ) -> list[Value]:
        """Run `job` on consecutive parts of range(length), one for each available core.

        A job that is not large runs whole on the calling thread.
        """
        if not is_large:
            return [job(slice(0, length))]
        count = max(min(self.available, length), 1)
        parts = [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
        with self.occupied(count - 1):
            futures = [self._executor.submit(job, part) for part in parts[1:]]
            try:
                first = job(parts[0])
            finally:
                rest = [future.result() for future in futures]
        return [first, *rest]
