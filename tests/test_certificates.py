"""Every search writes proofs that the checker accepts."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import samples
import scipy.sparse as sparse
from claims import TOL, assert_checked, check, run
from oracle import Problem
from own_loss import Quartic
from problems import LOSSES, OPTIONS, SEEDS, correlated, generator, random_problem, seeds
from processes import environment
from steering import methods_for
from test_rough_data import rough_problem
from test_threads import endless

from certglm import CertglmWarning, certify, certify_path, verify
from certglm.checker import read_notes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.cert"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_search_proves_each_problem(loss, options, seed, steer, path):
    problem = random_problem(loss, options, seed)
    for method in methods_for(problem):
        steer.undo()
        steer.only(method)
        steer.poor_start()
        result = run(problem, certificate=path)
        assert assert_checked(problem, path, [result]).optimal


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("slices", [1, 2, 7, 10**6])
@pytest.mark.parametrize("options", ["plain", "ridge", "box groups offset"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_stopped_run_proves_as_much_as_it_got_to(loss, options, slices, seed, steer, path):
    problem = random_problem(loss, options, seed, (60, 24, 6) if loss == "squared" else None)
    for method in methods_for(problem)[loss == "squared" :]:
        steer.undo()
        steer.only(method)
        steer.poor_start()
        steer.short_slices()
        steer.little_memory()
        steer.stop_after(slices)
        result = run(problem, certificate=path, n_jobs=2)
        verdict = check(problem, path)
        assert verdict.valid and verdict.optimal == (result.status == "optimal")
        assert verdict.lower_bound == pytest.approx(result.lower_bound, abs=TOL * result.objective)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ranking", [{}, {"n_best": 5}, {"within": 0.05}, {"n_best": 10_000}])
@pytest.mark.parametrize("options", ["plain", "faint_ridge weights offset include", "box"])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_paths_and_rankings_are_proved(loss, options, ranking, seed, path):
    problem = random_problem(loss, options, seed, (50, 9, 3))
    results = run(problem, certify_path, certificate=path, **ranking)
    last = assert_checked(problem, path, results).claims[-1]
    listed = {tuple(model.support) for model in last.models}
    others = [cost for support, cost in problem.table.items() if support not in listed]
    assert last.others_bound <= min(others, default=np.inf)
    assert last.others_bound >= last.models[-1].objective * (1 - TOL)


def rough(kind, loss):
    """Inputs that people bring, where rounding matters."""
    problem = random_problem(loss, "plain", 0, (90, 9, 4))
    X, y, k, rng = problem.X.copy(), problem.y, problem.k, generator(kind)
    if kind == "constant and duplicated columns":
        X[:, 0], X[:, 1], X[:, 2] = 0, 0.1, X[:, 8]
    elif kind == "dummy trap":
        X[:, 5:] = np.eye(4)[np.argsort(np.argsort(X[:, 8])) % 4]
    elif kind == "near duplicates":
        X[:, :3] = X[:, 6:] + 1e-6 * rng.normal(size=(90, 3))
    elif kind == "scales":
        X = (X + 10.0 ** rng.integers(0, 8, 9)) * 10.0 ** rng.integers(-10, 10, 9)
        y = y * 1e-8 + 1 if loss == "squared" else y
    elif kind == "wide":
        X, k = np.hstack([X, correlated(rng, 90, 120)]), 2 if loss == "squared" else 1
    elif kind == "perfect":
        y = X[:, 3] - 2 * X[:, 5] if loss == "squared" else np.exp(X[:, 3] - X[:, 5] / 2)
    elif kind == "constant response":
        y = np.full(90, 0.7)
    else:
        k = {"k = 0": 0, "k > p": 12}[kind]
    return Problem(X, y, k, loss)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 0.01])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize(
    "kind",
    [
        *("constant and duplicated columns", "dummy trap", "near duplicates", "scales", "wide"),
        *("perfect", "constant response", "k = 0", "k > p"),
    ],
)
def test_rough_data_are_proved(kind, loss, alpha, layout, steer, path):
    problem = rough(kind, loss)
    problem = problem.but(X=layout(problem.X), alpha=alpha)
    steer.poor_start()
    result = run(problem, certificate=path)
    verdict = check(problem, path)
    assert verdict.reason is None and verdict.optimal and result.status == "optimal"


def test_the_data_may_come_in_any_layout_and_the_labels_in_any_spelling(steer, path):
    problem = random_problem("logistic", "ridge", 0)
    X = problem.X.astype(np.float32)
    steer.treat_as_large()
    certify(X, np.where(problem.y, "yes", "no"), 2, "logistic", 0.1, n_jobs=3, certificate=path)
    steer.undo()
    negative_zeros = np.where(X == 0, -0.0, X)
    for same in np.asfortranarray(X, float), sparse.coo_array(X), negative_zeros, X.tolist():
        assert verify(path, same, problem.y == 1, loss="logistic").optimal
    assert "another loss" in verify(path, X, problem.y, loss="poisson").reason


@pytest.mark.parametrize("is_sparse", [False, True])
def test_tensors_are_the_same_data_as_arrays(is_sparse, path):
    torch = pytest.importorskip("torch")
    problem = random_problem("logistic", "faint_ridge weights offset include", 0)
    names = "X", "y", "sample_weight", "offset"
    tensors = {name: torch.asarray(getattr(problem, name)) for name in names}
    tensors["X"] = tensors["X"].to_sparse() if is_sparse else tensors["X"]
    assert torch.is_tensor(run(problem, certificate=path, **tensors).coef)
    assert check(problem, path).optimal and verify(path, **tensors).optimal


def test_the_verdict_names_the_problem_and_the_notes_come_back(path):
    problem = random_problem("huber", "box groups offset", 0)
    run(problem, certificate=path, certificate_notes={"source": "café.csv"}, alpha=0.5, tol=1e-3)
    stated = check(problem, path).problem
    assert (stated["loss"], stated["alpha"], stated["tol"]) == ("huber", 0.5, 1e-3)
    assert stated["bounds"] == list(problem.bounds) and list(stated["loss_parameters"]) == ["delta"]
    assert np.array_equal(*(np.equal.outer(g, g) for g in (stated["groups"], problem.groups)))
    assert read_notes(path) == {"source": "café.csv"}


def test_a_loss_of_ones_own_must_be_given_to_the_checker(path):
    problem, loss = random_problem("huber", "plain", 0), Quartic(0.5)
    run(problem, loss=loss, certificate=path)
    assert verify(path, problem.X, problem.y, loss=loss).optimal
    assert "pass it as `loss`" in verify(path, problem.X, problem.y).reason
    assert "another loss" in verify(path, problem.X, problem.y, loss=Quartic(2)).reason


def test_a_slice_that_outgrows_its_tape_is_run_again(steer, path):
    problem = random_problem("squared", "plain", 0)
    steer.short_tape()
    assert_checked(problem, path, [run(problem, certificate=path)])


def test_nearly_equal_columns_get_a_weaker_claim_and_a_warning(path):
    base, signal, noise = generator("twins").normal(size=(3, 200))
    X, y = np.c_[base, base + 1e-7 * signal, noise**2], signal + noise > 0
    with pytest.warns(CertglmWarning, match="certificate proves only a gap of"):
        result = certify(X, y, 2, "logistic", certificate=path)
    verdict = verify(path, X, y)
    assert result.status == "optimal" and verdict.valid and not verdict.optimal
    assert TOL < verdict.gap < 100 * TOL


@pytest.mark.parametrize("seed", seeds(40))
def test_awkward_mixtures_are_proved(seed, steer, path):
    problem = rough_problem(seed)
    for method in methods_for(problem):
        steer.undo()
        steer.only(method)
        run(problem, certificate=path, n_best=1 + seed % 3, tol=10.0 ** -(2 + seed % 11))
        assert check(problem, path).reason is None


def test_separated_classes_get_a_true_bound_and_no_optimum(path):
    problem = random_problem("logistic", "plain", 0)
    dummy = (problem.y == 1) & (np.arange(80) < 30)
    problem = problem.but(X=np.c_[problem.X, dummy])
    result, verdict = run(problem, certificate=path), check(problem, path)
    assert result.separating and verdict.valid and not verdict.optimal
    assert verdict.lower_bound == pytest.approx(result.lower_bound, rel=TOL)


def test_a_failed_run_leaves_the_file_that_was_there(path):
    problem = random_problem("squared", "plain", 0)
    path.write_text("precious")
    with pytest.raises(ValueError, match="NaN"):
        run(problem, y=problem.y * np.nan, certificate=path)
    with pytest.raises(ZeroDivisionError):
        run(endless(0, 0.01), time_limit=None, progress=lambda _: 1 / 0, certificate=path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]


def test_bad_arguments_are_refused_before_the_search(path):
    for message, arguments in {
        "no folder": {"certificate": path / "deeper"},
        "is not one": {"checkpoint": path.parent},
        "must be the path": {"certificate": True},
        "path of its own": {"certificate": path, "checkpoint": path},
        "plain JSON": {"certificate": path, "certificate_notes": {1j}},
        "needs a certificate": {"certificate_notes": "why"},
        "checkpoint_every": {"checkpoint": path, "checkpoint_every": -1},
    }.items():
        with pytest.raises(ValueError, match=message):
            run(endless(0, 0.01), time_limit=None, **arguments)


@pytest.mark.parametrize("name", samples.STORED)
def test_a_certificate_of_each_version_is_checked_without_the_search_or_numba(name):
    script = (
        "import sys, certglm, samples;"
        f"verdict = certglm.verify(samples.FOLDER / '{name}.cert', samples.X, samples.Y);"
        "loaded = [m for m in sys.modules if m.startswith(('numba', 'certglm.s', 'certglm.lo'))];"
        "print(verdict.optimal, verdict.objective, *loaded)"
    )
    is_optimal, objective = subprocess.check_output(
        [sys.executable, "-c", script], env=environment(), text=True
    ).split()
    problem = Problem(samples.X, samples.Y, **samples.STORED[name])
    assert is_optimal == "True" and float(objective) == pytest.approx(problem.optimum, rel=TOL)


@pytest.mark.parametrize("page", ["certificates", "long-searches"])
def test_the_manuals_example_holds(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert "assert " in example
    exec(example, {})
