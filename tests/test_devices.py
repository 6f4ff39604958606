"""The solvers and the certifier on Torch and CuPy, against NumPy's answers and the oracles."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sparse
from claims import assert_ranked, run
from oracle import Problem
from penalized import LOSSES, SOLVERS, is_supported, random_fit
from problems import LOSSES as CERTIFIABLE
from problems import generator, random_problem

import certglm
from certglm.backend.namespace import space_of
from certglm.backend.threads import Crew
from certglm.design.operator import Operator
from certglm.design.remote import Remote

LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])


def moved(device, problem, layout=np.asarray):
    """All of its arrays by row."""
    vectors = {name: getattr(problem, name) for name in ("y", "sample_weight", "offset")}
    return {"X": device(layout(problem.X))} | {
        name: device(v) for name, v in vectors.items() if v is not None
    }


def assert_same_fit(device, fit, solver, layout=np.asarray):
    result = device.back(fit.solve(solver=solver, **moved(device, fit, layout)))
    fit.assert_solved(result)
    if result.status == "optimal":
        assert result.objective == pytest.approx(fit.solve(solver=solver).objective, rel=2e-6)


@LAYOUTS
@pytest.mark.parametrize(
    ("solver", "loss", "penalty"),
    [
        (solver, loss, penalty)
        for solver in SOLVERS
        for loss, penalty in [
            ("squared", "l2"),
            ("poisson", "none"),
            ("logistic", "group_scad"),
            ("multinomial", "adaptive_l1"),
            ("quantile", "mcp" if solver in ("proximal_irls_cd", "interior_point") else "l2"),
        ]
        if is_supported(solver, loss, penalty)
    ],
)
def test_every_solver(solver, loss, penalty, layout, device):
    assert_same_fit(
        device, random_fit(loss, penalty, "sparse factors weights offset"), solver, layout
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("penalty", "solver"), [("elasticnet", "auto"), ("l2", "lbfgs_b")])
def test_every_loss_with_bounds(penalty, solver, loss, device):
    solver = solver if is_supported(solver, loss, penalty) else "auto"
    assert_same_fit(device, random_fit(loss, penalty, "scaled bounds"), solver)


@LAYOUTS
@pytest.mark.parametrize(
    ("loss", "penalty"),
    [("squared", "l1"), ("squared", "l2"), ("logistic", "group_lasso"), ("quantile", "l1")],
)
def test_a_wide_path(loss, penalty, layout, device):
    fit = random_fit(loss, penalty, "sparse factors", 0, (40, 200))
    for result in fit.path(n_alphas=5, alpha_min_ratio=0.2, **moved(device, fit, layout)):
        fit.but(alpha=result.alpha).assert_solved(device.back(result))


@LAYOUTS
@pytest.mark.parametrize("loss", ["squared", "logistic", "quantile"])
def test_tall_data_with_far_and_constant_columns(loss, layout, device):
    rng = generator(0)
    X = rng.normal(size=(30_000, 5)) * [1, 1, 1, 0, 1] + [0, 1e4, 0, 0.1, 0]
    y = X[:, 0] - X[:, 1] + rng.logistic(size=len(X)) + 1e4
    y = y > 0 if loss == "logistic" else y
    result = certglm.solve(device(layout(X)), y, loss, alpha=0.001)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(
        certglm.solve(X, y, loss, alpha=0.001).objective, rel=2e-6
    )


@LAYOUTS
@pytest.mark.parametrize(
    "options", ["plain", "ridge groups include", "faint_ridge weights offset include"]
)
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
def test_the_certifier_agrees_with_enumeration(loss, options, layout, device, steer):
    problem = random_problem(loss, options)
    steer.poor_start()
    assert_ranked(problem, device.back(run(problem, n_best=2, **moved(device, problem, layout))), 2)


@LAYOUTS
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_transfer_is_planned_from_the_device(loss, layout, device, steer):
    problem = random_problem(loss, "box weights")
    steer.only("TRANSFER")
    steer.poor_start()
    assert_ranked(problem, device.back(run(problem, n_best=2, **moved(device, problem, layout))), 2)
    assert steer.transfers[0]


@pytest.mark.parametrize("loss", CERTIFIABLE)
def test_every_loss_is_certified_and_relaxed(loss, device):
    problem = random_problem(loss, "box groups offset")
    arrays = moved(device, problem)
    assert_ranked(
        problem, device.back(run(problem, certglm.certify_path, n_jobs=3, **arrays)[-1]), 1
    )
    relaxed = device.back(run(problem, certglm.relax, **arrays))
    assert relaxed.objective == pytest.approx(run(problem, certglm.relax).objective, rel=2e-6)


@LAYOUTS
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_wide_search_on_threads(loss, layout, device):
    rng = generator(loss)
    X = rng.normal(size=(80, 600)) * (rng.random((80, 600)) < 0.5)
    y = X[:, :3].sum(axis=1) + rng.normal(size=80)
    problem = Problem(X, y if loss == "squared" else y > 0, 3, loss, alpha=0.1)
    result, expected = device.back(run(problem, X=device(layout(X)), n_jobs=4)), run(problem)
    assert result.status == "optimal" and result.support.tolist() == expected.support.tolist()
    assert result.objective == pytest.approx(expected.objective, rel=1e-10)


def test_float32_is_solved_in_float64(device):
    problem = random_problem("logistic", "ridge")
    problem = problem.but(X=problem.X.astype(np.float32).astype(float))
    X = device(problem.X.astype(np.float32))
    assert_ranked(problem, device.back(run(problem, X=X)), 1)
    expected = certglm.solve(problem.X, problem.y, "logistic", alpha=0.01, tol=1e-11).objective
    assert certglm.solve(
        X, problem.y, "logistic", alpha=0.01, tol=1e-11
    ).objective == pytest.approx(expected, rel=1e-10)


def test_waiting_threads_share_one_product(device, monkeypatch):
    rng, widths, has_begun, may_end = generator(0), [], threading.Event(), threading.Event()
    X, vectors, transposed = (
        rng.normal(size=(20, 9)),
        rng.normal(size=(4, 1, 20)),
        Operator.transposed,
    )
    remote = Remote(device(X), space_of(device(X)), Crew(1))

    def held(operator, stacked):
        widths.append(len(stacked))
        has_begun.set()
        may_end.wait()
        return transposed(operator, stacked)

    monkeypatch.setattr(Operator, "transposed", held)
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(remote.correlate, vectors[0])]
        has_begun.wait()
        futures += [pool.submit(remote.correlate, vector) for vector in vectors[1:]]
        while len(remote._waiting) < 3:
            may_end.wait(0.001)
        may_end.set()
    assert widths == [1, 3]
    assert np.hstack([future.result() for future in futures]) == pytest.approx(
        X.T @ vectors[:, 0].T
    )


@LAYOUTS
@pytest.mark.parametrize("function", [certglm.solve, lambda X, y: certglm.certify(X, y, 1)])
def test_bad_input_is_named(function, layout, device):
    X = generator(0).normal(size=(20, 5))
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="column 2 holds NaN in row 7"):
        function(device(layout(X)), np.arange(20.0))


def test_separation_is_named(device):
    X = generator(0).normal(size=(40, 5))
    with pytest.warns(certglm.NotProvedWarning, match="separation"):
        assert certglm.solve(device(X), X[:, 1] > 0, "logistic", alpha=0).status == "unproved"


@pytest.mark.parametrize(
    "function", [certglm.solve, lambda X, y: certglm.certify(X, y, 3, alpha=0.1)]
)
def test_running_out_of_memory_says_what_is_needed(function, device, monkeypatch):
    class OutOfMemoryError(RuntimeError):
        pass

    def fail(*_):
        raise OutOfMemoryError("tried to allocate 3 GiB")

    monkeypatch.setattr(Operator, "transposed", fail)
    X = generator(0).normal(size=(50, 500))
    with pytest.raises(MemoryError, match=r"X alone needs 0\.0002 GB.*3 GiB"):
        function(device(X), X[:, 0])


@LAYOUTS
def test_numpy_input_moves_to_the_named_device_and_comes_back(layout, device, monkeypatch):
    spaces, transposed, place = set(), Operator.transposed, space_of(device(np.zeros(1))).device
    monkeypatch.setattr(
        Operator,
        "transposed",
        lambda self, v: (spaces.add(self.space.is_host), transposed(self, v))[1],
    )
    fit = random_fit("logistic", "l1")
    name = place if device.kind.__name__ == "Tensor" else "cuda"
    fit.assert_solved(fit.solve(X=layout(fit.X), device=name))
    assert spaces == {False}


@pytest.mark.parametrize(
    "function", [certglm.solve, lambda X, y, **o: certglm.certify(X, y, 1, **o)]
)
def test_a_missing_device_is_an_error(function):
    with pytest.raises(ValueError, match="device 'cuda:99' is not available"):
        function(np.eye(3), [1, 2, 3], device="cuda:99")
