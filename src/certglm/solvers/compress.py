"""Replace the rows of a tall least-squares problem by a triangle with the same sums of squares."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from certglm.backend.arrays import EPSILON, Floats
from certglm.backend.blas import one_blas_thread
from certglm.backend.namespace import HOST, Array, space_of, to_host
from certglm.backend.threads import Crew
from certglm.design.matrix import as_design, remotes
from certglm.solvers.blocks import block_rows, row_blocks
from certglm.solvers.model import Model

#: The relative error in any support's objective that forming the Gram matrix may cause, at most.
MOST_ERROR = 5e-8

# With so few columns, compressing the rows costs no more than a short search.
_FEW_COLUMNS = 320
_MOST_COLUMNS = 4096
_WORTH_SPLITTING = 2**26


def _is_compressible(model: Model) -> bool:
    size = model.norm.size
    return model.is_quadratic and size <= _MOST_COLUMNS and model.y.size >= 1.5 * size


def is_compressed_first(model: Model) -> bool:
    return _is_compressible(model) and model.norm.size <= _FEW_COLUMNS


def compression_work(model: Model) -> int:
    """Of the Gram matrix and its factors, in the search's units: a multiply-add counts a fifth."""
    size = model.norm.size
    return (model.y.size + 2 * size) * size**2 // 10 if _is_compressible(model) else 0


def _stacked(top: Array, bottom: Array) -> Array:
    space = space_of(bottom)
    both = space.xp.concat([top, bottom])
    return np.linalg.qr(both, mode="r") if space.is_host else space.xp.linalg.qr(both)[1]


def _by_gram(gram: Floats, least_eigenvalue: float) -> Floats | None:
    """The Cholesky factor, if the scaled matrix has no eigenvalue under the given one."""
    scale = np.sqrt(gram.diagonal())
    used = np.flatnonzero(scale)
    scaled = gram[np.ix_(used, used)] / np.outer(scale[used], scale[used])
    try:
        np.linalg.cholesky(scaled - least_eigenvalue * np.eye(used.size))
    except np.linalg.LinAlgError:
        return None
    triangle = np.zeros_like(gram)
    triangle[: used.size, used] = np.linalg.cholesky(scaled).T * scale[used]
    return triangle


def compress(model: Model, n_variables: int, tol: float, crew: Crew) -> tuple[Model, float] | None:
    """The smaller model and its relative error; None if stopped. Supports have `n_variables`.

    One Gram product does it when that is accurate enough, and a QR factorization otherwise.
    """
    n, size, error = model.y.size, model.norm.size, min(MOST_ERROR, tol / 16)
    remote = remotes.get(model.design.remote)
    empty = (remote.space if remote else HOST).zeros((size, size))

    def over_rows(job: Callable[[slice], Array]) -> list[Floats]:
        is_large = n * size**2 > _WORTH_SPLITTING and not remote
        return [to_host(part) for part in crew.split(n, job, is_large)]

    with one_blas_thread():
        grams = over_rows(lambda part: sum((b.T @ b for b in row_blocks(model, part)), empty))
        if model.stop[0]:
            return None
        rounding = (min(block_rows(model), n) + n / block_rows(model) + size) * EPSILON / 2
        triangle = _by_gram(sum(grams[1:], grams[0]), (n_variables + 1) * rounding / error)
        if triangle is None:
            parts = over_rows(lambda part: reduce(_stacked, row_blocks(model, part), empty))
            triangle, error = reduce(_stacked, parts), 0.0
    if model.stop[0]:
        return None
    triangle = triangle * np.sqrt(size * model.weight[0])
    triangle[:, :-1] *= model.norm[:-1] > 0
    # Margins shrink with the number of rows, so they no longer cover the rounding of the old norms.
    norm = np.append(np.sqrt(np.einsum("ij,ij->j", triangle, triangle)[:-1] / size), 1.0)
    smaller = model._replace(
        design=as_design(np.asfortranarray(triangle[:, :-1])),
        y=triangle[:, -1].copy(),
        weight=np.full(size, 1 / size),
        offset=np.zeros(size),
        norm=norm,
        magnitude=norm,
    )
    return smaller, error
