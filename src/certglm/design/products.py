"""Products of chosen columns with vectors, for every layout."""

import numpy as np

from certglm.backend.arrays import Floats, Ints, take
from certglm.backend.compile import entry, kernel, share
from certglm.backend.pointers import call_address
from certglm.design.matrix import BY_COLUMN, INTERCEPT, ON_DEVICE, SPARSE, Design
from certglm.design.tiles import add_rows, dot_rows

CORRELATE, COMBINE, FETCH = range(3)

# Multiply-adds from which a product repays the wait for other threads.
_WORTH_SPREADING = 2**21
# Rows of a row-major matrix handled together: one cache line of each output.
_ROW_BLOCK = 8


@kernel
def count_entries(design: Design, columns: Ints) -> int:
    """The multiply-adds in one product with these columns."""
    if design.layout != SPARSE:
        return columns.size * design.n_rows
    starts, entries = design.starts, design.n_rows
    for column in columns:
        if column != INTERCEPT:
            entries += starts[column + 1] - starts[column] + 1
    return entries


@kernel
def typical_entries(design: Design, n_columns: int) -> int:
    """`count_entries` for so many columns of average length."""
    if design.layout != SPARSE:
        return n_columns * design.n_rows
    return n_columns * (1 + design.values.size // design.center.size)


@kernel
def _correlate_sparse(design: Design, columns: Ints, vectors: Floats, out: Floats) -> None:
    values, rows, starts, center = design.values, design.rows, design.starts, design.center
    for vector in range(vectors.shape[0]):
        vector_sum = vectors[vector].sum()
        for at, column in enumerate(columns):
            product = 0.0
            for stored in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                product += values[stored] * vectors[vector, rows[stored]]
            out[at, vector] = product - center[column] * vector_sum


@kernel
def _combine_sparse(design: Design, columns: Ints, scales: Floats, out: Floats) -> None:
    values, rows, starts, center = design.values, design.rows, design.starts, design.center
    for vector in range(out.shape[0]):
        shift = 0.0
        for at, column in enumerate(columns):
            scale = scales[at, vector]
            if scale != 0:
                shift += scale * center[column]
                for stored in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                    out[vector, rows[stored]] += scale * values[stored]
        for i in range(out.shape[1]):
            out[vector, i] -= shift


@kernel
def _correlate_by_row(design: Design, columns: Ints, vectors: Floats, out: Floats) -> None:
    """Sweep the whole span of the columns, since memory delivers the skipped ones anyway."""
    first, stop = columns.min(), columns.max() + 1
    matrix, center, last = design.dense, design.center[first:stop], design.n_rows - 1
    sums = np.zeros((vectors.shape[0], stop - first))
    for row in range(0, last + 1, 4):
        a, b = matrix[row, first:stop], matrix[min(row + 1, last), first:stop]
        c, d = matrix[min(row + 2, last), first:stop], matrix[min(row + 3, last), first:stop]
        for vector in range(vectors.shape[0]):
            v_a = vectors[vector, row]
            v_b = vectors[vector, row + 1] if row + 1 <= last else 0.0
            v_c = vectors[vector, row + 2] if row + 2 <= last else 0.0
            v_d = vectors[vector, row + 3] if row + 3 <= last else 0.0
            for j in range(center.size):
                mean = center[j]
                sums[vector, j] += (
                    (a[j] - mean) * v_a
                    + (b[j] - mean) * v_b
                    + (c[j] - mean) * v_c
                    + (d[j] - mean) * v_d
                )
    for at, column in enumerate(columns):
        for vector in range(vectors.shape[0]):
            out[at, vector] = sums[vector, column - first]


@kernel
def _combine_by_row(design: Design, columns: Ints, scales: Floats, out: Floats) -> None:
    matrix, center = design.dense, design.center
    for row in range(design.n_rows):
        for vector in range(out.shape[0]):
            product = 0.0
            for at, column in enumerate(columns):
                product += scales[at, vector] * (matrix[row, column] - center[column])
            out[vector, row] += product


@kernel
def _load_cache(design: Design, columns: Ints) -> None:
    """Bring the columns into the cache, emptying it first if it is full."""
    matrix, center, cache, slot = design.dense, design.center, design.cache, design.cache_slot
    used, n_missing = design.cache_used[0], 0
    for column in columns:
        n_missing += slot[column] < 0
    if used + n_missing > cache.shape[0]:
        slot[:] = -1
        used = 0
    missing, n_missing = np.empty(columns.size, np.int64), 0
    for column in columns:
        if slot[column] < 0:
            slot[column], missing[n_missing] = used + n_missing, column
            n_missing += 1
    design.cache_used[0] = used + n_missing
    if design.layout == ON_DEVICE:
        if n_missing:
            target = cache[used:]
            call_address(design.spread, (FETCH, 0, n_missing, n_missing, missing, target, target))
        return
    for start in range(0, design.n_rows if n_missing else 0, _ROW_BLOCK):
        for at in range(n_missing):
            column = missing[at]
            for row in range(start, min(start + _ROW_BLOCK, design.n_rows)):
                cache[used + at, row] = matrix[row, column] - center[column]


@kernel
def _product(
    design: Design, kind: int, cached: bool, columns: Ints, by_column: Floats, by_row: Floats
) -> None:
    """On this thread. CORRELATE writes `by_column`; COMBINE adds to `by_row`."""
    if design.layout == SPARSE:
        if kind == CORRELATE:
            _correlate_sparse(design, columns, by_row, by_column)
        else:
            _combine_sparse(design, columns, by_column, by_row)
    elif design.layout == BY_COLUMN or cached:
        matrix, center = design.dense, design.center
        if cached:
            matrix, center = design.cache, np.zeros(design.cache_used[0])
            columns = take(design.cache_slot, columns)
        if kind == CORRELATE:
            dot_rows(matrix, center, columns, by_row, by_column)
        else:
            for vector in range(by_row.shape[0]):
                add_rows(matrix, center, columns, by_column, vector, by_row)
    elif kind == CORRELATE:
        _correlate_by_row(design, columns, by_row, by_column)
    else:
        _combine_by_row(design, columns, by_column, by_row)


@entry
def product_part(
    design: Design, kind: int, cached: bool, columns: Ints, by_column: Floats, by_row: Floats
) -> None:
    _product(share(design), kind, cached, columns, by_column, by_row)


@kernel
def _dispatch(design: Design, kind: int, columns: Ints, by_column: Floats, by_row: Floats) -> None:
    if columns.size == 0:
        return
    cached = 0 < columns.size <= design.cache.shape[0]
    if cached:
        _load_cache(design, columns)
    n_vectors = by_row.shape[0]
    is_large = typical_entries(design, columns.size) * n_vectors >= _WORTH_SPREADING
    if (design.spread and is_large) or (design.layout == ON_DEVICE and not cached):
        arguments = kind, np.int64(cached), columns.size, n_vectors, columns, by_column, by_row
        if call_address(design.spread, arguments) == 1:
            return
    _product(design, kind, cached, columns, by_column, by_row)


@kernel
def correlate(design: Design, columns: Ints, vectors: Floats, out: Floats) -> None:
    """out[a, v] = (column `columns[a]`) · vectors[v]."""
    skip = 1 if columns.size and columns[0] == INTERCEPT else 0
    for vector in range(vectors.shape[0] if skip else 0):
        product = 0.0
        for i in range(design.n_rows):
            product += vectors[vector, i]
        out[0, vector] = product
    _dispatch(design, CORRELATE, columns[skip:], out[skip:], vectors)


@kernel
def combine(design: Design, columns: Ints, scales: Floats, out: Floats) -> None:
    """out[v] += Σ scales[a, v] · (column `columns[a]`)."""
    skip = 1 if columns.size and columns[0] == INTERCEPT else 0
    for vector in range(out.shape[0] if skip else 0):
        scale = scales[0, vector]
        for i in range(design.n_rows):
            out[vector, i] += scale
    _dispatch(design, COMBINE, columns[skip:], scales[skip:], out)


@kernel
def gather(design: Design, columns: Ints) -> Floats:
    """The centred columns, as the rows of a new array."""
    out, one = np.zeros((columns.size, design.n_rows)), np.ones((1, 1))
    if 0 < columns.size <= design.cache.shape[0]:
        _load_cache(design, columns[1:] if columns.size and columns[0] == INTERCEPT else columns)
    for at in range(columns.size):
        combine(design, columns[at : at + 1], one, out[at : at + 1])
    return out
