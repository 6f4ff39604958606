"""A model's rows as dense blocks, wherever and however X is stored."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sparse

from certglm.backend.arrays import Floats
from certglm.backend.namespace import Array
from certglm.design.matrix import remotes, stored
from certglm.solvers.model import Model

_BLOCK_ENTRIES = 2**17


def block_rows(model: Model) -> int:
    return max(_BLOCK_ENTRIES // model.norm.size, min(4 * model.norm.size, 2048))


def _host_blocks(model: Model, part: slice) -> Iterator[Floats]:
    matrix, step = stored(model.design), block_rows(model)
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
    order = "F" if isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous else "C"
    is_even = model.weight.min() == model.weight.max()
    for start in range(part.start, part.stop, step):
        if model.stop[0]:
            return
        rows = slice(start, min(start + step, part.stop))
        values = matrix[rows].toarray() if sparse.issparse(matrix) else matrix[rows]
        block = np.empty((len(values), model.norm.size), order=order)  # type: ignore[call-overload]
        np.subtract(values, model.design.center, out=block[:, :-1])
        block[:, -1] = model.y[rows]
        if not is_even:
            block *= np.sqrt(model.weight[rows] / model.weight[0])[:, None]
        yield block


def _device_blocks(model: Model, part: slice) -> Iterator[Array]:
    operator = remotes[model.design.remote].operator
    space, step = operator.space, block_rows(model)
    space.activate()
    y, root = (
        space.put(model.y[:, None]),
        space.put(np.sqrt(model.weight / model.weight[0])[:, None]),
    )
    for start in range(part.start, part.stop, step):
        if not model.stop[0]:
            rows = slice(start, min(start + step, part.stop))
            yield space.xp.concat([operator.dense_rows(rows), y[rows]], axis=1) * root[rows]


def row_blocks(model: Model, part: slice) -> Iterator[Array]:
    """Rows of [X y], centred and weighted, on X's device. It ends early if the model is stopped."""
    return (_device_blocks if model.design.remote in remotes else _host_blocks)(model, part)
