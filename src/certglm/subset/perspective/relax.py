"""The root relaxation, solved to a tolerance on a growing working set."""

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.backend.compile import entry, share
from certglm.design.shadow import Shadow
from certglm.solvers.fista import RESTART_ON_EITHER, Goal
from certglm.solvers.minorant import Minorant
from certglm.solvers.model import evaluate, predict, stopped
from certglm.subset.perspective.bound import dual_bound
from certglm.subset.perspective.corrections import no_anchor
from certglm.subset.perspective.gram_cache import GramCache
from certglm.subset.perspective.warm_start import warm_start
from certglm.subset.perspective.working_set import relax_node
from certglm.subset.task import Node, Task

# Each round narrows the working set's own gap to this share of the whole gap.
_GAP_SHARE = 0.1
_ITERATIONS_PER_ROUND = 2000
# Rounds without a new best gap, after which the run ends.
_PATIENCE = 30


@entry
def relax_root(
    task: Task, cache: GramCache, shadow: Shadow, minorant: Minorant, node: Node
) -> tuple[Ints, Floats, float, float]:
    """The working columns, their coefficients, the relaxed objective there, and a lower bound."""
    task, cache, shadow, minorant = share(task), share(cache), share(shadow), share(minorant)
    model, pool, everyone = task.model, task.pool, np.arange(node.features.size)
    bound, gap, patience, objective = 0.0, np.inf, _PATIENCE, model.null_objective
    while True:
        wanted = pool.tol * max(objective, pool.floor)
        inner_gap = _GAP_SHARE * gap if _GAP_SHARE * gap > 2 * wanted else wanted / 2
        goal = Goal(inner_gap, 0.0, 0.0, _ITERATIONS_PER_ROUND, RESTART_ON_EITHER)
        relaxation = relax_node(task, cache, shadow, minorant, node, no_anchor(), goal)
        columns, penalty, iterate = relaxation.columns, relaxation.penalty, relaxation.iterate
        objective = evaluate(model, predict(model, model.offset, columns, iterate.coef)).value
        for feature, usage in enumerate(penalty.usage):
            for v in range(penalty.first[feature], penalty.first[feature + 1] if usage else 0):
                objective += model.alpha * iterate.coef[v] ** 2 / (2 * usage)
        dual = dual_bound(task, shadow, minorant, node, relaxation, pool.tol / 100, np.inf)
        bound = max(bound, dual.bound)
        patience = _PATIENCE if objective - bound < 0.99 * gap else patience - 1
        gap = min(gap, objective - bound)
        is_solved = objective - bound <= pool.tol * max(objective, pool.floor)
        if is_solved or patience == 0 or stopped(model):
            return columns, iterate.coef, objective, min(bound, objective)
        # With a reserve, the price could fall and the working set grow only a little each round.
        warm = warm_start(task, node, relaxation, dual.gains, everyone)[:-1]
        node = Node(node.features, node.set_ends, bound, *warm, 0.0)
