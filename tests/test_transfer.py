"""Curvature moved from the loss to the ridge: it is really there, it helps, and it is checked."""

import forgery
import numpy as np
import pytest
import scipy.sparse as sparse
from claims import assert_checked, assert_proved, assert_ranked, assert_true, run
from forgery import BOWL, LEAF, TRANSFER, Step
from oracle import FORMULAS, Problem
from problems import SEEDS, correlated, draw_response, generator, random_problem
from scipy.linalg import hadamard
from test_checker import Proof

CURVED = ["logistic", "poisson", "gamma", "negative_binomial", "squared_hinge"]
BOXED = ["box", "box origin weights", "box groups include offset", "box faint_ridge weights"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.cert"


@pytest.fixture
def alone(steer):
    steer.only("TRANSFER")
    steer.poor_start()
    return steer


def weak_signals(loss, n, p, k, **arguments):
    """Many columns are about equally useful, which the plain perspective bound finds hard."""
    rng = generator(loss, n, p)
    X = rng.normal(size=(n, p))
    return Problem(X, draw_response(rng, loss, X[:, :2].sum(axis=1) / 3), k, loss, **arguments)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", BOXED)
@pytest.mark.parametrize("loss", CURVED)
def test_the_minorant_is_under_the_loss_and_curved_enough(loss, options, seed, alone):
    """At each row's own most extreme model, and at models in between."""
    problem, rng = random_problem(loss, options, seed), generator("minorant", seed)
    minorants = alone.minorants()
    run(problem)
    minorant, (lower, upper) = minorants[0], problem.box
    weight = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    rows, weight = np.flatnonzero(weight), weight / weight.sum()
    centred = problem.X - problem.fit_intercept * (weight @ problem.X)
    design = np.c_[centred, np.ones(len(centred))][rows, : centred.shape[1] + problem.fit_intercept]
    diagonal = np.diag(minorant.diagonal[: design.shape[1]])
    assert np.linalg.eigvalsh(design.T * minorant.floor @ design - diagonal)[0] > 0
    assert diagonal.max() > 0

    def shifted(coef, intercept):
        offset = 0 if problem.offset is None else problem.offset
        return problem.X @ coef + intercept + offset

    def by_row(u):
        whole = np.zeros(weight.size)
        whole[rows] = u
        return (weight[rows] * part[rows] for part in FORMULAS[loss](problem.y, whole)[:2])

    for row in np.r_[centred, -centred][:: len(rows) // 10]:
        coef = np.where(row > 0, upper, lower) * rng.choice([1, 1, rng.random()])
        for feature in sorted(problem.features, key=lambda f: -row[f] @ coef[f])[problem.k :]:
            coef[feature] = 0
        tried = problem.fit_intercept * np.linspace(-12, 12, 481)
        best = tried[np.argmin([problem.objective(coef, intercept) for intercept in tried])]
        u = shifted(coef, best)[rows]
        if problem.fit_intercept and problem.objective(coef, best) > problem.fit([]):
            continue  # no support's best model is worse than the null model
        inside = np.clip(u, minorant.low, minorant.high)
        (value, slope), (own, _) = by_row(inside), by_row(u)
        assert (
            value + slope * (u - inside) + minorant.floor * (u - inside) ** 2 / 2 <= own + 1e-14
        ).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", BOXED)
@pytest.mark.parametrize("loss", ["squared", *CURVED])
def test_a_ranking_is_proved_and_checked(loss, options, seed, alone, path):
    problem = random_problem(loss, options, seed)
    for X in problem.X, sparse.csc_array(problem.X):
        result = run(problem, X=X, n_best=4, certificate=path)
        assert_ranked(problem, result, 4)
        assert_checked(problem, path, [result])
    assert all(alone.transfers) and BOWL in {step.kind for step in forgery.read(path)[1]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", BOXED)
def test_it_still_holds_once_the_rows_are_compressed(options, seed, alone, path):
    problem, compressed = (
        random_problem("squared", options, seed),
        alone.compress_after_first_slice(),
    )
    alone.short_slices()
    result = run(problem, n_best=4, certificate=path)
    assert_ranked(problem, result, 4)
    assert_checked(problem, path, [result])
    assert alone.transfers[0] and compressed[0]


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_it_shrinks_the_tree(loss, steer):
    problem = weak_signals(loss, 600, 50, 8, alpha=1e-3, bounds=(-0.4, 0.4))
    steer.only("PERSPECTIVE")
    plain = run(problem)
    steer.only("TRANSFER")
    curved = run(problem)
    assert curved.objective == pytest.approx(plain.objective, rel=1e-6)
    assert curved.status == "optimal" and 2 * curved.n_nodes < plain.n_nodes


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_it_joins_a_long_search_that_has_no_ridge(n_jobs, path):
    problem = weak_signals("squared", 1500, 120, 14)
    result = run(problem, certificate=path, n_jobs=n_jobs, time_limit=None)
    assert assert_checked(problem, path, [result]).optimal
    assert forgery.read(path)[0]["claims"][0]["transfer"]


@pytest.mark.parametrize("scale", [1e-95, 1.62e-81, 1e-10, 1e80])
@pytest.mark.parametrize("alpha", [0, 0.01])
def test_columns_on_extreme_scales(scale, alpha, alone, path):
    rng = generator("scales")
    X = correlated(rng, 100, 9)
    y = X @ rng.normal(size=9) + rng.normal(size=100)
    X[:, : 3 if alpha else 9] *= scale
    problem = Problem(X, y, 3, alpha=alpha)
    result = run(problem, certificate=path)
    assert_proved(problem, result)
    assert_checked(problem, path, [result])
    assert all(alone.transfers)


def test_balanced_and_dependent_designs(alone):
    rng = generator("balanced")
    for p in range(20, 32):
        X = hadamard(64)[:, 1 : p + 1] + 0.7
        problem = Problem(X, X.sum(axis=1), 2, alpha=0.01 * (p % 2), fit_intercept=False)
        assert_proved(problem, run(problem))
    X = rng.normal(size=(60, 6))
    for alpha in 0, 0.01:
        problem = Problem(np.c_[X, X[:, 0], X[:, 1] - X[:, 2]], rng.normal(size=60), 3, alpha=alpha)
        assert_proved(problem, run(problem))
    assert alone.transfers[-2] is None and alone.transfers[-1]


@pytest.mark.parametrize("count", range(7))
def test_time_runs_out_while_the_rows_are_read(count, alone):
    problem = random_problem("logistic", "box", 0)
    alone.stop_in_pass_over_rows(count)
    result = run(problem)
    assert_true(problem, result)
    assert (result.status == "time_limit") == (count < 5)


def test_a_wide_beam_mends_a_poor_first_model(steer):
    problem = random_problem("squared", "ridge", 0, (12, 26, 3))
    steer.only("PERSPECTIVE")
    steer.short_slices()
    steer.poor_start(only_once=True)
    steer.beam_at_once()
    steer.stop_after(1)
    assert run(problem).objective == pytest.approx(problem.optimum)


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_no_transfer_proves_a_false_bound(loss, alone, path):
    proof, rng = Proof(random_problem(loss, "box faint_ridge", 0), path), generator("forge", loss)
    transfer, size = proof.steps[1], proof.problem.X.shape[1] + 1
    assert transfer.kind == TRANSFER
    honest = transfer.numbers.copy()
    transfer.numbers[:size] *= 1.5
    assert "more curvature" in proof.reason()
    transfer.numbers[:size] = -1
    assert "out of range" in proof.reason()
    forgery.claim_falsely(proof.header, proof.steps, proof.result.objective * (1 + 1e-9))
    for _ in range(40):
        transfer.numbers = honest.copy()
        part = rng.choice([slice(size), slice(size, -3), -3, -2, -1, rng.integers(size)])
        factor = rng.choice([0, -1, 1e-9, 0.5, 1.05, 50, 1e200, np.nan, np.inf])
        with np.errstate(invalid="ignore"):
            transfer.numbers[part] *= factor
        assert proof.reason()


def test_a_huge_negative_entry_hides_no_excess(alone, path):
    rng = generator("negative")
    X = rng.normal(size=(400, 4)) * [1, 1, 1, 1e-10]
    proof = Proof(Problem(X, X[:, 1] + rng.normal(size=400), 2, alpha=0.01), path)
    for _ in range(40):
        proof.steps[1].numbers[:4] = *rng.uniform([0, 1.5, 0], [1, 3, 1]), -0.0075
        assert "more curvature" in proof.reason()


def test_bowls_need_a_transfer_and_a_loss_with_one_peak(alone, path):
    proof = Proof(random_problem("poisson", "box", 0), path)
    model, transfer, bowl = *proof.steps[:2], Step(BOWL, numbers=[0])
    model.numbers[-1] = 1e300
    claim = proof.header["claims"][0]
    claim.update(optimal=False, lower_bound=1e-3, others_bound=1e-3, transfer=False)
    assert "needs a transfer" in proof.reason([model, bowl, Step(LEAF)])
    claim["transfer"] = True
    proof.header["problem"] |= {"loss": "tweedie", "loss_parameters": {"power": 1.5}}
    assert "no curvature to move" in proof.reason([model, transfer, bowl, Step(LEAF)])
