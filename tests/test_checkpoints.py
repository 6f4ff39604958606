"""A search that stops, however it stops, goes on from its checkpoint."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import samples
from claims import assert_checked, assert_proved, assert_ranked, check, run
from oracle import Problem
from problems import SEEDS, random_problem
from processes import environment
from steering import methods_for
from test_threads import endless, press_ctrl_c

from certglm import CertglmWarning, certify, certify_path


@pytest.fixture
def files(tmp_path):
    return {"checkpoint": tmp_path / "fit.ckpt", "certificate": tmp_path / "fit.cert"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", ["plain", "ridge", "box groups offset"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
def test_a_few_slices_at_a_time_reach_the_proof(loss, options, seed, steer, files):
    problem = random_problem(loss, options, seed)
    for method in methods_for(problem):
        files["checkpoint"].unlink(missing_ok=True)
        steer.undo()
        steer.only(method)
        steer.poor_start()
        steer.short_slices()
        nodes, results = [], []
        while not nodes or any(result.status != "optimal" for result in results):
            steer.stop_after(2 ** len(nodes))
            results = run(problem, certify_path, n_best=2, n_jobs=2, **files)
            nodes.append(sum(result.n_nodes for result in results))
        assert len(nodes) > 1 and nodes == sorted(nodes)
        assert_ranked(problem, results[-1], 2)
        assert_checked(problem, files["certificate"], results)


def test_a_finished_search_is_not_repeated(steer, files):
    problem = random_problem("poisson", "ridge", 0)
    first = run(problem, **files)
    files["certificate"].unlink()
    steer.after_slices(1, pytest.fail)
    again = run(problem, time_limit=None, n_jobs=2, **files)
    assert (again.n_nodes, again.lower_bound) == (first.n_nodes, first.lower_bound)
    assert_checked(problem, files["certificate"], [again])


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_ctrl_c_and_exceptions_save_the_search(alpha, steer, files):
    problem, seen = endless(0, alpha), []
    arguments = {"checkpoint": files["checkpoint"], "checkpoint_every": 1e9, "time_limit": None}
    run(problem, time_limit=0.05)  # Ctrl-C during compilation raises, as usual
    steer.after_slices(5, press_ctrl_c)
    first = run(problem, **arguments)
    assert first.status == "interrupted"

    def fail_after_progress(progress):
        seen.append(progress.n_nodes)
        assert first.n_nodes <= progress.n_nodes
        if progress.n_nodes > seen[0]:
            raise LookupError

    steer.undo()
    with pytest.raises(LookupError):
        run(problem, progress=fail_after_progress, **arguments)
    last = run(problem, **arguments | {"time_limit": 0})
    assert last.n_nodes >= seen[-1] > first.n_nodes and last.lower_bound >= first.lower_bound


CHILD = """
import os, sys, threading, pytest, claims, problems, steering
from pathlib import Path

def end(search):
    saved = Path("fit.ckpt")
    while not saved.exists():
        threading.Event().wait(0.01)
    print(search.sizes[0].nodes, flush=True)
    os.kill(os.getpid(), int(sys.argv[1]))
    while not search.crew.stopped:
        threading.Event().wait(0.01)

steer = steering.Steering(pytest.MonkeyPatch())
steer.only("ANY_LOSS")
steer.poor_start()
steer.short_slices()
steer.after_slices(4, end)
if sys.argv[2] == "in mid-save":
    os.replace = Path.replace = lambda *_: os.kill(os.getpid(), int(sys.argv[1]))
problem = problems.random_problem("squared", "box", 0, (20, 13, 6))
claims.run(problem, checkpoint="fit.ckpt", certificate="fit.cert", checkpoint_every=1e9)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_proof_survives_sigterm_and_kill_9(steer, files, tmp_path):
    def run_child(number, moment):
        command = [sys.executable, "-c", CHILD, str(int(number)), moment]
        return subprocess.run(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE)

    problem = random_problem("squared", "box", 0, (20, 13, 6))
    steer.only("ANY_LOSS")
    child = run_child(signal.SIGTERM, "in mid-search")
    assert child.returncode == 128 + signal.SIGTERM and not files["certificate"].exists()
    assert run(problem, time_limit=0, **files).n_nodes == int(child.stdout)
    assert run_child(signal.SIGKILL, "in mid-search").returncode == -signal.SIGKILL
    assert run_child(signal.SIGKILL, "in mid-save").returncode == -signal.SIGKILL
    with open(tmp_path / "fit.ckpt.proof", "ab") as journal:
        journal.write(b"half a slice")
    result = run(problem, **files)
    assert_proved(problem, result)
    assert_checked(problem, files["certificate"], [result])
    assert {file.name for file in tmp_path.iterdir()} == {"fit.cert", "fit.ckpt", "fit.ckpt.proof"}


def test_a_checkpoint_of_another_call_is_refused_and_left(files, tmp_path):
    problem = random_problem("squared", "plain", 0)
    run(problem, **files)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for name, value in {
        "X": problem.X + 1,
        "y": problem.y[::-1],
        "sample_weight": abs(problem.y),
        "offset": problem.y / 2,
        "k": 3,
        "loss": "huber",
        "alpha": 0.1,
        "bounds": (0, None),
        "fit_intercept": False,
        "groups": [0, 1] * 6,
        "include": [2],
        "tol": 1e-3,
        "n_best": 2,
        "certificate": None,
    }.items():
        with pytest.raises(ValueError, match=f"another {name}.*left as it is"):
            run(problem, **files | {name: value})
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_files_that_are_damaged_or_not_ours_are_refused_and_left(files, tmp_path):
    problem, checkpoint = random_problem("squared", "plain", 0), files["checkpoint"]
    run(problem, **files)
    whole, journal = checkpoint.read_bytes(), tmp_path / "fit.ckpt.proof"
    flipped = whole[:-400] + bytes([whole[-400] ^ 1]) + whole[-399:]
    for content in b"x,y\n1,2\n", whole[:-9], flipped, files["certificate"].read_bytes():
        checkpoint.write_bytes(content)
        with pytest.raises(ValueError, match="cannot be used: the file is"):
            run(problem, **files)
        assert checkpoint.read_bytes() == content
    journal.write_text("my notes")
    checkpoint.write_bytes(whole)
    with pytest.raises(ValueError, match="proof so far"):
        run(problem, **files)
    checkpoint.unlink()
    with pytest.raises(ValueError, match="that is taken"):
        run(problem, **files)
    assert journal.read_text() == "my notes"


def test_a_save_that_fails_costs_neither_the_result_nor_the_last_checkpoint(files, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    problem, checkpoint = random_problem("squared", "plain", 0), files["checkpoint"]
    run(problem, checkpoint=checkpoint, time_limit=0)
    before = checkpoint.read_bytes()
    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.warns(CertglmWarning, match="not saved: no space"):
        assert_proved(problem, certify(problem.X, problem.y, problem.k, checkpoint=checkpoint))
    assert [file.read_bytes() for file in checkpoint.parent.iterdir()] == [before]


@pytest.mark.parametrize("name", samples.STORED)
def test_a_checkpoint_of_each_version_resumes(name, files, tmp_path):
    for suffix in "ckpt", "ckpt.proof":
        shutil.copyfile(samples.FOLDER / f"{name}.{suffix}", tmp_path / f"fit.{suffix}")
    problem = Problem(samples.X, samples.Y, **samples.STORED[name])
    saved = run(problem, time_limit=0, **files)
    assert saved.n_nodes > 0
    assert_proved(problem, run(problem, **files))
    assert check(problem, files["certificate"]).optimal
