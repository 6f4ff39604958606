"""When a problem cannot be proved as posed, find a ridge at which it can."""

import numpy as np

from certglm.backend.threads import Crew
from certglm.losses import Loss
from certglm.solvers.model import Model
from certglm.subset.methods import WORK_PER_SECOND
from certglm.subset.pool import new_pool
from certglm.subset.search import Search
from certglm.subset.task import Features
from certglm.subset.threads import Threads
from certglm.subset.tree import Size

_WORK_PER_TRIAL = 0.2 * WORK_PER_SECOND
# Multiples of the columns' typical variance, from an easy problem to a hard one.
_TRIALS = (10.0, 1.0, 0.1, 0.01, 0.001)


def provable_ridge(
    model: Model, loss: Loss, features: Features, size: Size, crew: Crew
) -> float | None:
    """The least of a few values of alpha that a short search proved, if any."""
    variance = np.quantile(model.norm[features.members] ** 2, 0.9)
    scale, proved, old = 10.0 ** np.round(np.log10(variance)), None, size.pool
    for multiple in _TRIALS:
        alpha = float(scale * multiple)
        trial = Size(size.k, new_pool(1, size.k, old.coef.shape[1], np.inf, old.tol, old.floor))
        if not crew.stopped:
            search = Search(model._replace(alpha=alpha), loss, features, [trial], crew)
            search.run(Threads(search).serve, 0, _WORK_PER_TRIAL)
        if not trial.is_exhausted:
            break
        proved = alpha
    return proved
