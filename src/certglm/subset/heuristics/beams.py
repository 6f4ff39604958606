"""How wide a beam search is, and what that costs."""

from typing import NamedTuple

from certglm.design.matrix import count_stored
from certglm.solvers.model import Model
from certglm.subset.pool import Pool

_WIDEST, _MOST_VARIABLES = 64, 4096
# In the tables of all of a beam's subsets.
_MOST_ENTRIES = 2**23
_WORK_PER_ENTRY = 16
# For each subset of a beam, over all of its fits.
_NEWTON_STEPS, _WORK_PER_ROW = 8, 64


class Beam(NamedTuple):
    width: int
    n_variables: int  # the candidates' coefficients


#: Before every search.
QUICK_BEAM = Beam(3, 192)


def thorough_beam(model: Model, pool: Pool) -> Beam:
    """In the course of a long search, or in place of a hopeless one."""
    n_variables = min(model.norm.size * model.n_outputs, _MOST_VARIABLES)
    width = _MOST_ENTRIES // (n_variables * (pool.coef.shape[1] + 1))
    return Beam(min(max(width, 1), _WIDEST), n_variables)


def beam_work(model: Model, pool: Pool) -> float:
    """Each step of a thorough beam may need a row of the Hessian, and each subset is fitted."""
    (width, n_variables), n_steps = thorough_beam(model, pool), pool.coef.shape[1]
    column = count_stored(model.design) / model.norm.size
    n_rows = min(width * n_steps, n_variables)
    fits = width * _NEWTON_STEPS * model.offset.size * (_WORK_PER_ROW + n_steps**2 / 2)
    return float(n_variables * (n_rows * column + width * n_steps**2 * _WORK_PER_ENTRY) + fits)
