"""The checker rejects what is not proved, and says why."""

import copy
import zipfile

import forgery
import numpy as np
import pytest
from claims import check, run
from forgery import DEFER, FIT, LEAF, POINT, SPLIT, TAKE, Step
from oracle import Problem
from problems import LOSSES, SEEDS, generator, random_problem
from steering import methods_for

from certglm import verify
from certglm.formats.archive import MOST_HEADER_BYTES


class Proof:
    """A true certificate, to be altered."""

    def __init__(self, problem, path):
        self.problem, self.path, self.result = problem, path, run(problem, certificate=path)
        self.header, self.steps = forgery.read(path)
        assert self.reason() is None

    def reason(self, steps=None):
        forgery.write(self.path, self.header, self.steps if steps is None else steps)
        verdict = check(self.problem, self.path)
        assert verdict.valid == (verdict.reason is None) == (verdict.lower_bound > 0)
        return verdict.reason


@pytest.fixture(params=["PERSPECTIVE", "LEAST_SQUARES", "ANY_LOSS", "TRANSFER"])
def proof(request, steer, tmp_path):
    steer.only(request.param)
    return Proof(random_problem("squared", "ridge", 0), tmp_path / "fit.cert")


def test_a_removed_leaf(proof):
    for at in [at for at, step in enumerate(proof.steps) if step.kind == LEAF]:
        reason = proof.reason(proof.steps[:at] + proof.steps[at + 1 :])
        assert "cover every support" in reason or "is not proved" in reason
    assert "cover every support" in reason


def test_a_leaf_too_many(proof):
    assert "follow the last leaf" in proof.reason([*proof.steps, Step(LEAF)])


def test_altered_dual_points(steer, tmp_path):
    steer.only("PERSPECTIVE")
    proof = Proof(random_problem("logistic", "ridge", 0), tmp_path / "fit.cert")
    for step in proof.steps:
        step.numbers *= 3 if step.kind == POINT else 1
    assert "is not proved to cost" in proof.reason()


def test_a_raised_bound(proof):
    raised = proof.result.objective * (1 + 1e-9)
    proof.header["claims"][0].update(lower_bound=raised, others_bound=raised)
    assert "above the model's own objective" in proof.reason()


def test_a_stopped_run_that_is_called_optimal(steer, tmp_path):
    steer.short_slices()
    steer.stop_after(2)
    proof = Proof(random_problem("logistic", "plain", 0), tmp_path / "fit.cert")
    claim = proof.header["claims"][0]
    claim["optimal"] = True
    assert "is called optimal" in proof.reason()
    claim["lower_bound"] = claim["others_bound"] = proof.result.objective * (1 - 1e-7)
    assert "is not proved" in proof.reason()


def test_a_worse_model(proof):
    model = proof.steps[0]
    model.numbers[1] *= 1.5
    assert "worse than the" in proof.reason()
    model.numbers[-1] *= 100
    assert "is called optimal" in proof.reason()


def test_a_model_that_is_not_allowed(proof):
    proof.header["claims"][0]["k"] -= 1
    assert "has over 3 features" in proof.reason()
    proof.header["claims"][0]["k"] += 1
    proof.header["problem"]["bounds"] = [-1e-3, 1e-3]
    assert "breaks the bounds" in proof.reason()


def test_other_data(proof):
    X, y = proof.problem.X, proof.problem.y
    nudged, flipped = X.copy(), X.copy()
    nudged[3, 4] = np.nextafter(X[3, 4], 9)
    flipped[np.flatnonzero(X[:, 0])[:2], 0] *= -1
    for other in nudged, flipped, X[::-1], X[:, ::-1]:
        assert "another X" in verify(proof.path, other, y).reason
    assert "X has shape (40, 11)" in verify(proof.path, X[:, 1:], y).reason
    assert "another y" in verify(proof.path, X, y + 1).reason
    assert "another offset" in verify(proof.path, X, y, offset=y).reason
    run(proof.problem, sample_weight=abs(y), certificate=proof.path)
    assert "made with sample_weight; pass" in verify(proof.path, X, y).reason


def test_a_hash_that_matches_proves_nothing(proof):
    """A column outside the model becomes the best of all, and the hash is made to fit."""
    X = proof.problem.X.copy()
    X[:, np.setdiff1d(range(12), proof.result.support)[0]] = 3 * proof.problem.y
    proof.problem = proof.problem.but(X=X)
    proof.header["problem"] = Proof(proof.problem, proof.path).header["problem"]
    assert "is not proved" in proof.reason()


def test_a_truncated_or_damaged_file(proof):
    whole, rng = proof.path.read_bytes(), generator("damage")
    for length in range(0, len(whole), 37):
        proof.path.write_bytes(whole[:length])
        assert "truncated" in check(proof.problem, proof.path).reason
    for at in rng.integers(len(whole), size=60):
        proof.path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        verdict = check(proof.problem, proof.path)  # some of ZIP's own bytes do not matter
        assert verdict.reason or verdict.objective == pytest.approx(proof.result.objective)


def test_files_that_would_take_too_much_memory(tmp_path, steer):
    proof = Proof(random_problem("squared", "plain", 0), tmp_path / "fit.cert")
    steer.little_memory()
    assert "too deep" in proof.reason(proof.steps[:1] + [Step(TAKE, 1)] * 1000)
    assert "more columns than X" in proof.reason([proof.steps[0], Step(POINT, 8000)])
    forgery.write(proof.path, proof.header, proof.steps, zipfile.ZIP_DEFLATED)
    assert "compressed" in check(proof.problem, proof.path).reason
    proof.header["notes"] = " " * MOST_HEADER_BYTES
    assert "over the limit" in proof.reason()


def test_a_later_version_or_a_missing_file(tmp_path):
    proof = Proof(random_problem("squared", "plain", 0), tmp_path / "fit.cert")
    proof.header["version"] = 3
    assert "upgrade" in proof.reason()
    with pytest.raises(FileNotFoundError):
        check(proof.problem, tmp_path / "none.cert")


def scrambled(steps, rng, p):
    steps = copy.deepcopy(steps)
    for at in rng.integers(1, len(steps), size=rng.integers(1, 5)):
        step, action = steps[at], rng.integers(5)
        if step.kind >= POINT and action < 3:
            step.numbers = (step.numbers + 1e-9) * rng.choice(
                [0, -1, 1e-3, 1.01, 30, 1e8, 1e200, np.nan, np.inf]
            )
            step.kind = rng.choice([POINT, FIT])
        elif action < 3:
            steps[at] = Step(rng.choice([TAKE, DEFER]), rng.integers(p))
        elif action == 3:
            steps[at:at] = [Step(SPLIT, 2, rng.integers(p, size=2)), Step(LEAF)]
        else:
            steps.insert(at, steps[rng.integers(1, len(steps))])
    return steps


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options", ["plain", "ridge groups include", "box groups offset", "columnwise include"]
)
@pytest.mark.parametrize("loss", LOSSES)
def test_no_tree_proves_a_false_bound(loss, options, seed, steer, tmp_path):
    problem, rng = random_problem(loss, options, seed), generator(loss, options, seed)
    for method in methods_for(problem):
        steer.undo()
        steer.only(method)
        proof = Proof(problem, tmp_path / "fit.cert")
        forgery.claim_falsely(proof.header, proof.steps, proof.result.objective * (1 + 1e-10))
        assert "is not proved" in proof.reason()
        for _ in range(3):
            assert proof.reason(scrambled(proof.steps, rng, problem.X.shape[1]))


@pytest.mark.parametrize("loss", ["squared", "logistic", "huber"])
@pytest.mark.parametrize("closeness", [1e-6, 1e-9, 1e-11])
def test_a_signal_between_nearly_equal_columns_is_not_overlooked(closeness, loss, tmp_path):
    """Each column alone is useless and their difference is not, so the root's bound is low."""
    rng = generator(closeness)
    base, signal, other = rng.normal(size=(3, 100))
    y = signal + rng.normal(size=100)
    y = y > 0 if loss == "logistic" else y
    reachable = Problem(np.c_[base, signal], 1.0 * y, 2, loss).optimum
    X = np.c_[base, base + closeness * signal, other]
    proof = Proof(Problem(X, y, 1, loss), tmp_path / "fit.cert")
    forgery.claim_falsely(proof.header, proof.steps, reachable * 1.001)
    proof.header["claims"][0]["k"] = 2
    for size in 0, 1, 1 / closeness, -1 / closeness, 1e15:
        for kind in POINT, FIT:
            hint = Step(kind, 3, [0, 1, 2], [0, size, -size, 0])
            assert "is not proved" in proof.reason([proof.steps[0], hint, Step(LEAF)])


@pytest.mark.parametrize(
    "change",
    [{"alpha": value} for value in (-0.0, 5e-324, -1, np.nan, np.inf, "0")]
    + [{"bounds": [1, 2]}, {"bounds": [np.nan, None]}, {"include": [True]}, {"groups": [0.5] * 12}]
    + [{"loss": "inverse_gaussian"}, {"loss": "huber", "loss_parameters": {"delta": -1}}],
    ids=str,
)
def test_odd_settings_prove_nothing_false(change, tmp_path):
    proof = Proof(random_problem("squared", "plain", 0), tmp_path / "fit.cert")
    forgery.claim_falsely(proof.header, proof.steps, proof.result.objective * 1.01)
    proof.header["problem"] |= change
    assert proof.reason([proof.steps[0], Step(POINT, numbers=[0]), Step(LEAF)])
