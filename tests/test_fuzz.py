"""No false `optimal`, and no bound above a real model, on awkward random problems.

Enumeration and CVXPY only supply models, whose objectives are recomputed here, so a check holds
however inaccurate they are. CERTGLM_SEEDS=100 runs 20,000 problems.
"""

import warnings

import awkward
import cvxpy as cp
import numpy as np
import pytest
from awkward import pick
from claims import assert_feasible, check, run
from oracle import FORMULAS, Problem
from penalized import SOLVERS, Fit, is_supported
from problems import LOSSES, generator, seeds
from steering import methods_for

import certglm

EPSILON = np.finfo(float).eps
RESIDUAL = ("squared", "huber", "quantile")


def draw(rng, loss, most_columns):
    """The arguments that all functions share, and a typical size of each coefficient."""
    n, p = pick(rng, 5, 12, 30, 30, 60), int(rng.integers(1, most_columns + 1))
    X, options = awkward.columns(rng, n, p), awkward.row_options(rng, loss, n)
    y = awkward.response(rng, loss, X)
    X, unit = awkward.rescaled(rng, X, options["fit_intercept"])
    reach = ((y.std() or 1.0) if loss in RESIDUAL else 1.0) / unit
    if loss in RESIDUAL and options["offset"] is not None:
        options["offset"] *= y.std()
    return {"X": X, "y": y, "loss": loss, "bounds": awkward.bounds(rng, reach), **options}, reach


def null_loss(arguments):
    """Roughly, as a unit for penalties."""
    y, loss = arguments["y"], arguments["loss"]
    size = (y.std() or 1.0) if loss in RESIDUAL else y.mean()
    powers = {"squared": 2, "quantile": 1, "poisson": 1, "tweedie": 0.7}
    return size ** powers.get(loss, (size < 1) + (loss == "huber")) if loss != "gamma" else 1.0


def subset_problem(rng):
    loss = pick(rng, "squared", "squared", "squared", *LOSSES)
    arguments, reach = draw(rng, loss, 11 if loss == "squared" else 7)
    p = reach.size
    alpha = 10 ** rng.uniform(-5, 0.5) * null_loss(arguments) / pick(rng, *reach) ** 2
    labels = pick(rng, np.arange(p), np.arange(p), rng.integers(p, size=p))
    include = pick(rng, None, None, None, np.flatnonzero(labels == labels[0]).tolist())
    k = pick(rng, 0, p, *np.ceil(p * np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.7])).astype(int).tolist())
    groups = None if np.array_equal(labels, np.arange(p)) else labels
    return Problem(**arguments, k=k, alpha=pick(rng, 0.0, alpha), groups=groups, include=include)


def steer_at_random(rng, steer, problem):
    for way in steer.poor_start, steer.poor_start, steer.short_slices, steer.shadow_at_once:
        if rng.random() < 0.5:
            way()
    if rng.random() < 0.3:
        steer.treat_as_large()
    if rng.random() < 0.6:
        steer.only(pick(rng, *(name for name in methods_for(problem) if name != "TRANSFER")))
    if rng.random() < 0.5:
        steer.transfer_at_once()
    if rng.random() < 0.2:
        steer.beam_at_once()


def rounding(problem, result):
    """How far an objective near the result's may be off: in the predictor, and in a formula."""
    offset = 0 if problem.offset is None else problem.offset
    u = problem.X @ result.coef + result.intercept + offset
    blur = 64 * EPSILON * (abs(problem.X) @ abs(result.coef) + abs(result.intercept) + abs(offset))
    if problem.loss == "quantile":
        return problem.weight @ (blur + 64 * EPSILON * abs(problem.y))
    formula = FORMULAS[problem.loss]
    rate = np.maximum(*(abs(formula(problem.y, u + side * blur)[1]) for side in (1, -1)))
    terms = 0.0
    if problem.loss not in RESIDUAL:  # the plain formulas cancel
        powers = {"poisson": 1, "negative_binomial": 1, "tweedie": 0.7}
        size = problem.y ** powers.get(problem.loss, 0) + (problem.loss == "negative_binomial") * 3
        terms = 256 * EPSILON * problem.weight @ (size * (1 + abs(u).reshape(len(u), -1).max(1)))
    return np.sum(problem.weight @ (rate * blur)) + terms + 1e-9 * result.objective


def assert_no_false_claim(problem, result, achieved, best, tol, null):
    """`best` is the objective of some other model, and `null` that of a model with no features."""
    slack = rounding(problem, result) + 1e-22 * null
    assert abs(result.objective - achieved) <= slack
    assert 0 <= result.lower_bound <= min(result.objective, best + slack)
    if result.status == "optimal":
        assert result.gap <= tol
        assert achieved <= best + tol * max(result.objective, 1e-10 * null) + 2 * slack


def run_options(rng, X):
    return {
        "X": pick(rng, *awkward.LAYOUTS)(X),
        "tol": pick(rng, 1e-6, 1e-6, 1e-2, 1e-9),
        "n_jobs": pick(rng, 1, 1, 2, 5),
        "time_limit": pick(rng, *[None] * 4, 0, 10 ** rng.uniform(-3.5, -2)),
    }


@pytest.mark.parametrize("seed", sorted({*seeds(140), 526, 5624, 13441}))  # these once failed
@np.errstate(all="ignore")
def test_best_subset(seed, steer, tmp_path, record_property):
    rng = generator("subset", seed)
    problem = subset_problem(rng)
    options, n_best = run_options(rng, problem.X), pick(rng, 1, 1, 3)
    path, null = pick(rng, None, tmp_path / "fit.cert"), problem.fit([])
    steer_at_random(rng, steer, problem)
    result = run(problem, n_best=n_best, certificate=path, **options)
    record_property("status", "separated" if result.separating else str(result.status))
    record_property("is_matched", bool(problem.optimum <= result.objective * (1 + 1e-6)))

    assert_feasible(problem, result.coef, result.intercept)
    achieved = problem.objective(result.coef, result.intercept)
    assert_no_false_claim(problem, result, achieved, problem.optimum, options["tol"], null)
    if path:
        verdict = check(problem, path)
        # Where rounding kept the search from a proof, it may keep the checker from the bound too.
        assert verdict.reason is None or result.status == "unproved"
        assert verdict.lower_bound <= problem.optimum + rounding(problem, result) + 1e-22 * null
    if problem.alpha:
        bound = run(problem, certglm.relax, **options | {"time_limit": 0.3}).lower_bound
        assert bound <= min(problem.optimum, achieved) + rounding(problem, result) + 1e-22 * null


def penalized_fit(rng):
    penalty = pick(rng, "none", "l2", "l1", "l1", "elasticnet", "adaptive_l1", "group_lasso")
    arguments, reach = draw(rng, pick(rng, "squared", "quantile", "quantile", *LOSSES), 12)
    p, degree = reach.size, 2 if penalty == "l2" else 1
    alpha = 10 ** rng.uniform(-4, 0) * null_loss(arguments) / pick(rng, *reach) ** degree
    labels = np.arange(p)
    if penalty == "group_lasso":
        labels = rng.integers(p, size=p)
        arguments |= {"groups": labels, "bounds": None}
    factors = pick(rng, None, rng.choice([0, 0.5, 1, 3], p)[labels])
    return Fit(
        **arguments, penalty=penalty, alpha=alpha * (penalty != "none"), penalty_factor=factors
    )


@pytest.mark.parametrize("seed", sorted({*seeds(60), 2518}))  # this once failed
@np.errstate(all="ignore")
def test_penalized(seed, record_property):
    rng = generator("penalized", seed)
    fit = penalized_fit(rng)
    able = [s for s in SOLVERS if is_supported(s, fit.loss, fit.penalty, fit.bounds is not None)]
    options = run_options(rng, fit.X) | {"solver": pick(rng, "auto", pick(rng, *able))}
    with warnings.catch_warnings(action="ignore", category=certglm.CertglmWarning):
        result = certglm.solve(**fit.arguments() | options, max_iter=500)
        rival = certglm.solve(**fit.arguments(), tol=1e-12, max_iter=100)
    level, ridge = fit.strengths(result)
    achieved, best = (fit.objective(r.coef, r.intercept, level, ridge) for r in (result, rival))
    best += rounding(fit, rival)
    try:
        found = fit.objective(*fit.by_clarabel(tuple(level), tuple(ridge)), level, ridge)
    except (cp.SolverError, TypeError):  # it gave no model
        found = np.inf
    record_property("status", "separated" if result.separating else str(result.status))
    record_property("is_matched", bool(found <= result.objective * (1 + 1e-6)))

    assert (fit.box[0] <= result.coef.ravel()).all() and (result.coef.ravel() <= fit.box[1]).all()
    null = fit.mean_loss(0 * result.coef, 0.0)[0] * (1e5 if fit.loss == "quantile" else 1)
    assert_no_false_claim(fit, result, achieved, np.fmin(best, found), options["tol"], null)
