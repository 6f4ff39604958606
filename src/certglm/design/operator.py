"""The design matrix for solvers written in array operations: any library, dense or sparse."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sparse

from certglm.backend.arrays import Floats, Ints
from certglm.backend.namespace import Array, Space, is_sparse, space_of
from certglm.backend.threads import Crew

# Entries that repay the wait for one more thread.
_ENTRIES_PER_THREAD = 2**19
# What surrounds a product in Python takes as long as this many entries.
_WORK_PER_CALL = 2**16
_FAR = 1e3
# Entries in a block of rows: what a core's cache holds, and what keeps a GPU busy.
_HOST_BLOCK, _DEVICE_BLOCK = 2**16, 2**25


def _sparse_slab(matrix: Any, part: slice) -> Any:
    """Some columns of a CSC matrix, without a copy."""
    starts = matrix.indptr[part.start : part.stop + 1]
    stored = slice(starts[0], starts[-1])
    slab = sparse.csc_array((matrix.shape[0], len(starts) - 1))
    slab.data, slab.indices, slab.indptr = (
        matrix.data[stored],
        matrix.indices[stored],
        starts - starts[0],
    )
    return slab


def centred_if_far(X: Any, center: Floats, norm: Floats) -> tuple[Any, Floats]:
    """Products subtract the centres last, which cancels if one dwarfs its column's spread."""
    if is_sparse(X) or not (abs(center) > _FAR * norm)[norm > 0].any():
        return X, center
    return X - space_of(X).put(center), np.zeros(center.size)


@dataclass(frozen=True, eq=False)
class Operator:
    """A column of ones if `has_ones`, and then the `chosen` columns of `stored`, less `center`.

    Coefficients have a row for each column. Vectors over the data's rows lie along the last axis.
    """

    space: Space
    crew: Crew
    stored: Any
    center: Array  # by stored column
    has_ones: bool
    chosen: Array | None = None
    #: One counter of multiply-adds, shared with every selection.
    work: list[float] = field(default_factory=lambda: [0.0])

    @property
    def n_rows(self) -> int:
        return self.stored.shape[0]

    @property
    def n_columns(self) -> int:
        return self.has_ones + len(self.center if self.chosen is None else self.chosen)

    @cached_property
    def is_sparse(self) -> bool:
        return is_sparse(self.stored)

    @cached_property
    def n_entries(self) -> int:
        return self.stored.nnz if self.is_sparse else self.n_rows * len(self.center)

    @cached_property
    def _is_by_row(self) -> bool:
        return isinstance(self.stored, np.ndarray) and self.stored.flags.c_contiguous

    @cached_property
    def _slabs(self) -> list[tuple[slice, Any, Any]]:
        """Contiguous parts for threads, each with its transpose."""
        length = self.stored.shape[0 if self._is_by_row else 1]
        count = min(
            self.crew.size, self.n_entries * (1 + self.is_sparse) // _ENTRIES_PER_THREAD, length
        )
        if count < 2 or not self.space.is_host:
            return [(slice(None), self.stored, self.stored.T)]
        parts = [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
        slabs = [
            _sparse_slab(self.stored, part)
            if self.is_sparse
            else self.stored[part if self._is_by_row else np.s_[:, part]]
            for part in parts
        ]
        return [(part, slab, slab.T) for part, slab in zip(parts, slabs)]

    def _each(self, items: list[Any], job: Callable[[list[Any]], Any], is_large: bool) -> list[Any]:
        is_shared = is_large and self.space.is_host
        return self.crew.split(len(items), lambda part: job(items[part]), is_shared)

    def _product(self, right: Array, transposed: bool) -> Array:
        self.work[0] += self.n_entries * right.shape[1] + _WORK_PER_CALL
        if len(self._slabs) == 1:
            return self._slabs[0][1 + transposed] @ right
        is_sum = self._is_by_row == transposed

        def run(slabs: list[Any]) -> list[Array]:
            return [slab[1 + transposed] @ (right[slab[0]] if is_sum else right) for slab in slabs]

        first, *rest = (part for parts in self._each(self._slabs, run, True) for part in parts)
        return sum(rest, first) if is_sum else np.concatenate([first, *rest])

    def _by_stored_column(self, values: Array) -> Array:
        values = values[int(self.has_ones) :]
        if self.chosen is None:
            return values
        spread = self.space.zeros((len(self.center), *values.shape[1:]))
        spread[self.chosen] = values
        return spread

    def times(self, coef: Array) -> Array:
        """(columns, v) → (v, rows)."""
        spread = self._by_stored_column(coef)
        level = (coef[0] if self.has_ones else 0.0) - self.center @ spread
        return self._product(spread, transposed=False).T + level[:, None]

    def transposed(self, vectors: Array) -> Array:
        """(v, rows) → (columns, v)."""
        sums = vectors.sum(axis=1)[None]
        products = self._product(vectors.T, transposed=True) - self.center[:, None] * sums
        products = products if self.chosen is None else products[self.chosen]
        return self.space.xp.concat([sums, products]) if self.has_ones else products

    @cached_property
    def compact(self) -> Self:
        """The same matrix with only its own columns stored, on the host each in one piece."""
        if self.chosen is None:
            return self
        if self._is_by_row:
            chosen, copied = self.chosen, np.empty((self.n_rows, len(self.chosen)), order="F")

            def copy(blocks: list[slice]) -> None:
                for rows in blocks:
                    copied[rows] = np.take(self.stored[rows], chosen, axis=1)

            blocks = self._blocks(self.n_rows, len(self.chosen), least=16)
            self._each(blocks, copy, copied.size > _HOST_BLOCK)
        else:
            copied = self.stored[:, self.chosen]
        return replace(self, stored=copied, center=self.center[self.chosen], chosen=None)

    def select(self, columns: Ints) -> Self:
        """These columns, of which the ones can only be the first. Under half are copied."""
        has_ones = bool(self.has_ones and columns.size and columns[0] == 0)
        kept = self.space.put(columns[int(has_ones) :] - self.has_ones)
        view = replace(
            self, has_ones=has_ones, chosen=kept if self.chosen is None else self.chosen[kept]
        )
        return view if 2 * len(kept) > len(self.center) else view.compact

    def dense_rows(self, rows: Any = slice(None)) -> Array:
        """A copy of some rows, as they act."""
        block = self.stored[rows]
        block = (block.toarray() if self.is_sparse else block) - self.center
        block = block if self.chosen is None else block[:, self.chosen]
        ones = self.space.full((len(block), 1), 1.0)
        return self.space.xp.concat([ones, block], axis=1) if self.has_ones else block

    def _blocks(self, length: int, width: int, stride: int = 1, least: int = 0) -> list[slice]:
        """Parts of range(length). By default each is long enough for an efficient product."""
        entries = _HOST_BLOCK if self.space.is_host else _DEVICE_BLOCK
        size = max(entries // max(width, 1), least or min(4 * width, 4096))
        if self.space.is_host:
            size = min(size, -(-length // (stride * self.crew.size)))
        return [slice(at, at + size * stride, stride) for at in range(0, length, size * stride)]

    def gram_work(self, of_rows: bool = False) -> float:
        """The cost of `gram`, or of `kernel`, in the time that a product takes for one entry."""
        side, depth = (self.n_rows, self.n_columns) if of_rows else (self.n_columns, self.n_rows)
        if self.is_sparse:
            return self.n_entries * (self.n_entries / depth + 24) + 4 * side**2
        return depth * side * (side / 24 + 3)

    def _dense_moments(self, weights: Array, stride: int) -> tuple[Array, Array]:
        is_positive, center = bool((weights >= 0).all()), self.center
        center = center if self.chosen is None else center[self.chosen]

        def run(blocks: list[slice]) -> tuple[Array, Array]:
            gram, sums = self.space.zeros((len(center),) * 2), self.space.zeros(len(center))
            for rows in blocks:
                if self.crew.abort[0]:
                    break
                block, share = self.stored[rows], weights[rows]
                block = (block if self.chosen is None else block[:, self.chosen]) - center
                sums += share @ block
                if is_positive:  # a product with its own transpose takes half the time
                    block *= share[:, None] ** 0.5
                gram += (block if is_positive else block * share[:, None]).T @ block
            return gram, sums

        is_large = self.gram_work() > 2 * _ENTRIES_PER_THREAD * stride
        blocks = self._blocks(self.n_rows, len(center), stride)
        grams, sums = zip(*self._each(blocks, run, is_large))
        return sum(grams[1:], grams[0]), sum(sums[1:], sums[0])

    def _sparse_moments(self, weights: Array) -> tuple[Array, Array]:
        gram = (self.stored.T @ self.stored.multiply(weights[:, None])).toarray()
        raw = self._product(weights[:, None], transposed=True)[:, 0]
        sums = raw - weights.sum() * self.center
        return gram - raw[:, None] * self.center - self.center[:, None] * sums, sums

    def gram(self, weights: Array, stride: int = 1) -> Array:
        """Xᵀ diag(weights) X. For dense X, a `stride` estimates it from that share of the rows."""
        self.work[0] += self.gram_work() / stride
        if self.is_sparse:
            gram, sums = self.compact._sparse_moments(weights)
        else:
            gram, sums = self._dense_moments(weights, stride)
            gram, sums = (gram * stride, sums * stride) if stride > 1 else (gram, sums)
        if not self.has_ones:
            return gram
        whole = self.space.zeros((self.n_columns,) * 2)
        whole[0, 0] = weights[::stride].sum() * stride
        whole[0, 1:], whole[1:, 0], whole[1:, 1:] = sums, sums, gram
        return whole

    def kernel(self, weights: Array) -> Array:
        """X diag(weights) Xᵀ, for weights that are not negative, and 0 for the ones."""
        root = self._by_stored_column(weights) ** 0.5
        if self.is_sparse:
            scaled, center = self.stored.multiply(root[None]), self.center * root
            shift = (scaled @ center[:, None]) - center @ center / 2
            return (scaled @ scaled.T).toarray() - shift - shift.T

        def run(blocks: list[slice]) -> Array:
            total = self.space.zeros((self.n_rows,) * 2)
            for part in blocks:
                block = self.stored[:, part] - self.center[part]
                block *= root[part]
                total += block @ block.T
            return total

        blocks = self._blocks(len(root), self.n_rows)
        first, *rest = self._each(blocks, run, self.n_entries > _ENTRIES_PER_THREAD // 8)
        return sum(rest, first)
