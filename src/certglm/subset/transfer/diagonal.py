"""A large diagonal under a positive definite matrix, by Newton's method on a barrier."""

import numpy as np
from scipy.linalg import lapack

from certglm.backend.arrays import Floats, Ints

# The weights average this many times the barrier's. More gets nearer to the edge, in more steps.
_WEIGHT = 20.0
_FIRST_SHARE = 0.8
MOST_STEPS = 16
# Newton's method stops once it expects the logarithm of a typical entry to gain less than this.
_LEAST_GAIN = 1e-3
_MOST_HALVINGS = 12


def factor_less(matrix: Floats, diagonal: Floats) -> Floats | None:
    """The Cholesky factor of matrix − diag(diagonal), if it has one."""
    rest = np.array(matrix, order="F")
    rest[np.diag_indices(len(rest))] -= diagonal
    factor, failure = lapack.dpotrf(rest, lower=True, overwrite_a=True)
    return None if failure or not np.isfinite(factor.diagonal()).all() else factor


def _inverse(factor: Floats) -> Floats:
    """Its lower triangle."""
    return np.asarray(lapack.dpotri(factor, lower=True)[0])


def large_diagonal(matrix: Floats, importance: Floats, useful: Floats, stop: Ints) -> Floats | None:
    """Roughly maximise Σ importance · log(entry), for a matrix with a diagonal near 1.

    None if the matrix is singular, or if no entry could reach its `useful` size even alone.
    """
    if (factor := factor_less(matrix, np.zeros(len(matrix)))) is None:
        return None
    inverse, weight = _inverse(factor), _WEIGHT * importance / importance.mean()
    alone = 1 / inverse.diagonal()
    if not (alone > useful).any():
        return None
    root = np.sqrt(alone * np.sqrt(weight))
    entries = root**2 * _FIRST_SHARE / np.linalg.eigvalsh(inverse * np.outer(root, root))[-1]
    if (factor := factor_less(matrix, entries)) is None:
        return None

    def merit(entries: Floats, factor: Floats) -> float:
        return float(weight @ np.log(entries) + 2 * np.log(factor.diagonal()).sum())

    for _ in range(MOST_STEPS):
        inverse = _inverse(factor) * np.sqrt(np.outer(entries, entries))
        gradient = weight - inverse.diagonal()
        hessian = factor_less(inverse**2, -inverse.diagonal())
        if hessian is None or stop[0]:
            break
        step = lapack.dpotrs(hessian, gradient, lower=True)[0]
        if gradient @ step < 2 * _LEAST_GAIN * weight.sum():
            break
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = entries * np.maximum(1 + length * step, 1 / 4)
            found = factor_less(matrix, trial)
            if found is not None and merit(trial, found) > merit(entries, factor):
                entries, factor = trial, found
                break
        else:
            break
    return np.asarray(entries)
