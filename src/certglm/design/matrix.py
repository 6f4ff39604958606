"""The design matrix as compiled code sees it: one type for every layout."""

from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sparse
from numpy.typing import NDArray

from certglm.backend.arrays import Floats, Ints
from certglm.backend.threads import Crew

BY_COLUMN, BY_ROW, SPARSE, ON_DEVICE = range(4)

# The column of ones. It may only stand first in a list of columns.
INTERCEPT = -1

# A row-major matrix with more entries than this (128 MB) is not copied whole, unless it is so
# narrow that an eighth of its columns would not hold a working set.
_COPY_LIMIT, _LEAST_CACHED_WIDTH = 2**24, 256
# Of a matrix on a device, a product with more columns than this runs there.
_MOST_HOST_COLUMNS = 2048
_CACHED_ENTRIES, _WORTH_SPLITTING = 2**15, 2**20

#: Each live `Remote` by its id, since compiled code can hold only a number.
remotes: WeakValueDictionary[int, Any] = WeakValueDictionary()


class Design(NamedTuple):
    """X with `center` subtracted from each column.

    A large row-major X, or one on a device, keeps the columns in use in `cache`, so each thread
    needs its own Design.
    """

    layout: int
    n_rows: int
    dense: Floats  # (p, n) by column, (n, p) by row
    values: Floats  # these three are the CSC form
    rows: NDArray[np.uint32]
    starts: Ints
    center: Floats
    cache: Floats  # (capacity, n), centred
    cache_slot: Ints  # each column's row of `cache`, or -1
    cache_used: Ints  # one counter
    spread: int  # the address of a function that takes over large products, or 0
    remote: int  # for a matrix on a device, its key in `remotes`


def frozen(array: NDArray[Any]) -> Any:
    """A read-only view: the caller's data stays safe, and Numba sees one type."""
    view = array.view()
    view.flags.writeable = False
    return view


def _by_column(X: Any, crew: Crew) -> Floats:
    if X.flags.f_contiguous:
        return np.require(X.T, np.float64, ["C", "A"])
    copy, step = np.empty(X.shape[::-1]), max(_CACHED_ENTRIES // X.shape[1], 32)

    def transpose(rows: slice) -> None:
        source, target = X[rows], copy[:, rows]
        for top in range(0, len(source), step):  # NumPy would read all rows again for each column
            target[:, top : top + step] = source[top : top + step].T

    crew.split(len(X), transpose, X.size > _WORTH_SPLITTING)
    return copy


def as_design(
    X: Any, reads_rows: bool = True, in_place: bool = False, crew: Crew | None = None
) -> Design:
    """Wrap a 2-D array, a SciPy sparse matrix or a `Remote`, uncentred.

    `reads_rows` says that a narrow matrix will be read row by row, and once. `in_place` says that
    its columns will seldom be wanted one by one, so that no row-major matrix is worth a copy.
    """
    n_rows, n_columns = X.shape
    dense, values = np.empty((0, 0)), np.empty(0)
    rows, starts = np.empty(0, np.uint32), np.empty(0, np.int64)
    if id(X) in remotes:
        layout = ON_DEVICE
    elif sparse.issparse(X):
        layout, X = SPARSE, sparse.csc_array(X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        values, starts = np.require(X.data, requirements=["C", "A"]), X.indptr.astype(np.int64)
        rows = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
    elif (in_place and not X.flags.f_contiguous) or (
        X.size > _COPY_LIMIT
        and X.dtype == np.float64
        and X.flags.c_contiguous
        and (reads_rows or n_columns >= _LEAST_CACHED_WIDTH)
    ):
        layout, dense = BY_ROW, np.require(X, np.float64, ["C", "A"])
    else:
        layout, dense = BY_COLUMN, _by_column(X, crew or Crew(1))
    return Design(
        layout,
        n_rows,
        frozen(dense),
        frozen(values),
        frozen(rows),
        starts,
        center=np.zeros(n_columns),
        cache=np.empty((0, n_rows)),
        cache_slot=np.empty(0, np.int64),
        cache_used=np.zeros(1, np.int64),
        spread=0,
        remote=id(X) if layout == ON_DEVICE else 0,
    )


def with_own_cache(design: Design, n_threads: int) -> Design:
    """The same matrix for one of `n_threads` threads, whose caches share an eighth of its size."""
    if design.layout not in (BY_ROW, ON_DEVICE):
        return design
    n_columns = design.center.size
    entries = max(design.n_rows * n_columns // 8, _COPY_LIMIT) // n_threads
    capacity = min(entries // design.n_rows, n_columns)
    if design.layout == ON_DEVICE:
        capacity = max(min(capacity, n_columns // 2, _MOST_HOST_COLUMNS), 1)
    return design._replace(
        cache=np.empty((capacity, design.n_rows)),
        cache_slot=np.full(n_columns, -1),
        cache_used=np.zeros(1, np.int64),
    )


def stored(design: Design) -> Any:
    """The uncentred X as a matrix that shares its memory: NumPy's, SciPy's or its device's."""
    if design.layout == ON_DEVICE:
        return remotes[design.remote].operator.stored
    if design.layout == SPARSE:
        parts = design.values, design.rows.view(np.int32), design.starts
        return sparse.csc_array(parts, shape=(design.n_rows, design.center.size))
    return design.dense if design.layout == BY_ROW else design.dense.T


def dense_columns(design: Design, columns: Ints | list[int]) -> Floats:
    """A copy of some uncentred columns, for work in NumPy."""
    if design.layout == ON_DEVICE:
        return remotes[design.remote].columns(np.asarray(columns))
    block = stored(design)[:, columns]
    return block.toarray() if sparse.issparse(block) else block


def count_stored(design: Design) -> int:
    """The entries that a product with all columns reads."""
    if design.layout == ON_DEVICE:
        return remotes[design.remote].operator.n_entries
    return design.values.size or design.dense.size
