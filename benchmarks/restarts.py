"""How momentum and restarts change the convergence of the library's own FISTA."""

import numba
import numpy as np

from benchmarks.instances import Instance, describe, synthetic
from benchmarks.measure import require
from benchmarks.report import Line, Panel, Report
from certglm.backend.compile import OPTIONS
from certglm.backend.linking import EntryCompiler
from certglm.backend.threads import Crew
from certglm.design.shadow import no_shadow
from certglm.penalties.pooling import relaxed
from certglm.solvers import fista as solver
from certglm.solvers.fista import Goal, fista
from certglm.solvers.minorant import no_minorant
from certglm.solvers.model import Model
from certglm.solvers.prepare import Problem, prepare
from certglm.solvers.smooth import OnColumns

VARIANTS = {
    "proximal gradient": solver.NO_MOMENTUM,
    "FISTA": solver.NO_RESTART,
    "FISTA, restarted on the objective": solver.RESTART_ON_OBJECTIVE,
    "FISTA, restarted on the gap": solver.RESTART_ON_GAP,
}
CORRELATION = 0.5
GAPS = (1e-3, 1e-6, 1e-9)
POINTS_PER_CURVE = 25


# `@entry` without its cache, which covers only the package's modules; so every run compiles this.
# Numba's usual pipeline could bind the kernels to another entry point's altered copies, and crash.
@numba.njit(**OPTIONS, pipeline_class=EntryCompiler)
def _solve(loss: OnColumns, k: int, restart: int, gap: float, max_iterations: int):
    """FISTA from zero on all columns: (objective, bound, iterations)."""
    model, p = loss.model, loss.columns.size
    box, no_sets = (model.lower[:p].copy(), model.upper[:p].copy()), np.empty(0, np.int64)
    penalty = relaxed(
        np.full(p, model.alpha), k, no_sets, np.arange(p + 1), box, np.ones(p), 1.0, 0.0
    )
    goal = Goal(
        gap=gap,
        cutoff=0.0,
        share=0.0,
        max_iterations=max_iterations,
        restart=restart,
    )
    last = fista(loss, penalty, np.zeros(p), 1.0, goal)
    return last.objective, last.bound, last.iterations


def _model(instance: Instance) -> Model:
    bounds, crew = (-instance.bound, instance.bound), Crew(1)
    problem = Problem(
        instance.X, instance.y, instance.loss, instance.alpha, bounds, False, None, None
    )
    try:
        return prepare(problem, crew).model
    finally:
        crew.close()


def run(quick: bool) -> Report:
    size, most = (100, 2000) if quick else (500, 5000)
    instance = synthetic(size, size, "squared", CORRELATION)
    loss = OnColumns(_model(instance), no_minorant(), no_shadow(), np.arange(size), np.zeros(size))
    reference = instance.relax(GAPS[-1])[1]
    optimum, rounding = reference.objective, 1e-11 * reference.objective
    rows, lines = [], []
    for name, restart in VARIANTS.items():
        cells = []
        for gap in GAPS:
            objective, bound, count = _solve(loss, instance.k, restart, gap * optimum, most)
            require(
                bound <= optimum + rounding and objective >= reference.lower_bound - rounding,
                f"{name} puts the optimum in [{bound}, {objective}], but it is {optimum}",
            )
            cells.append(f"{count:,}" if objective - bound <= gap * optimum else f"> {most:,}")
        rows.append([name, *cells])
        # The solver keeps no history but is deterministic, so shorter runs trace its path.
        stops = np.unique(np.geomspace(1, count, POINTS_PER_CURVE).round().astype(int)).tolist()
        runs = [_solve(loss, instance.k, restart, 0.0, stop) for stop in stops]
        gaps = [max(objective - bound, rounding) / optimum for objective, bound, _ in runs]
        lines.append(Line(name, stops, gaps))
    return Report(
        ["method", *(f"iterations to {gap:.0e}" for gap in GAPS)],
        rows,
        "Iterations to a relative duality gap, on all columns of a least-squares relaxation with "
        f"n = p = {size}. {describe(CORRELATION)}, λ₂ = 1. All four start from zero and use the "
        "same backtracking step. Each run's bounds enclose the optimum from `certglm.relax`.",
        [Panel("Convergence of the relaxation", "iterations", "duality gap / optimum", lines)],
    )
