"""The relaxation of a best-subset problem, as a result of its own."""

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.design.shadow import no_shadow
from certglm.design.spread import for_this_thread, precompile_spread
from certglm.notices import Note
from certglm.result import NotProvedWarning, Result, Status
from certglm.solvers.compress import compress, is_compressed_first
from certglm.solvers.minorant import no_minorant
from certglm.solvers.model import Model
from certglm.solvers.newton import refit
from certglm.solvers.separation import separating_columns
from certglm.subset.best import MOST_COEFFICIENTS
from certglm.subset.features import Setting, columns_of_support
from certglm.subset.methods import has_perspective_bound
from certglm.subset.notes import advice
from certglm.subset.perspective.gram_cache import new_gram_cache, reference_curvature
from certglm.subset.perspective.relax import relax_root
from certglm.subset.pool import new_pool
from certglm.subset.report import unfinished
from certglm.subset.search import new_task, root_node


def _plain_fit(setting: Setting, model: Model, k: int) -> tuple[Ints, Floats, float, float, Ints]:
    """With no ridge and no finite bound, any usage above 0 allows any coefficient."""
    features = setting.features
    support = np.arange(k if k == features.n_forced else features.first.size - 1)
    columns = columns_of_support(model, features, support)
    limits = np.concatenate([model.lower[columns], model.upper[columns]])
    if support.size > k and (np.isfinite(limits) & (limits != 0)).any():
        raise ValueError(
            "relax cannot mix finite and infinite bounds without a ridge: "
            "set alpha > 0, or make every bound finite"
        )
    if columns.size * model.n_outputs > MOST_COEFFICIENTS:
        raise ValueError(
            "without a ridge or finite bounds the relaxation is the fit on all columns, which is "
            f"limited to {MOST_COEFFICIENTS:,} coefficients: set alpha > 0, or give finite bounds"
        )
    fitted = refit(model, columns, np.zeros(columns.size * model.n_outputs))
    separating = separating_columns(setting.prepared, columns, fitted)
    return columns, fitted.coef, fitted.objective, max(fitted.bound, 0.0), separating


def solve_relaxation(k: int, setting: Setting) -> tuple[list[Result], list[Note]]:
    prepared, features, crew, k = setting.prepared, setting.features, setting.crew, setting.total(k)
    model, error = prepared.model._replace(stop=crew.stop), 0.0
    if is_compressed_first(model):
        model, error = compress(model, model.norm.size, setting.tol, crew) or (model, error)
    pool = new_pool(1, 0, 0, np.inf, setting.tol - 2 * error, prepared.floor)
    with for_this_thread(model.design, crew) as design:
        model = model._replace(design=design)
        task = new_task(model, features, k, pool)
        if has_perspective_bound(model, features) and k > features.n_forced:
            precompile_spread(design)
            cache = new_gram_cache(model, reference_curvature(task))
            root = root_node(features, pool)
            columns, coef, objective, bound = relax_root(
                task, cache, no_shadow(), no_minorant(), root
            )
            separating = columns[:0]
        else:
            columns, coef, objective, bound, separating = _plain_fit(setting, model, k)
    bound *= 1 - error
    gap = prepared.gap(objective, bound)
    if separating.size:
        status = Status.UNPROVED
    elif gap <= setting.tol:
        status = Status.OPTIMAL
    else:
        status = unfinished(crew) if crew.stopped else Status.ITERATION_LIMIT
    columns, coef, intercept = prepared.in_user_terms(columns, coef)
    coef = prepared.spread_out(columns, coef)
    result = Result(
        coef=coef,
        intercept=intercept,
        support=setting.columns_in_use(coef),
        objective=objective,
        lower_bound=bound,
        gap=gap,
        status=status,
        n_nodes=1,
        n_iter=int(task.tally.iterations[0]),
        seconds=0.0,
        separating=tuple(separating.tolist()),
    )
    if status == Status.OPTIMAL:
        return [result], []
    return [result], [(NotProvedWarning, f"{advice(result, prepared, setting.tol)}.")]
