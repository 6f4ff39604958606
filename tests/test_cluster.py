"""Searches on a real Dask scheduler and worker processes, on this machine only."""

import os
import signal
import sys

import forgery
import pytest
import scipy.sparse as sparse
from claims import assert_checked, assert_proved, assert_ranked, check, run
from own_loss import Quartic
from problems import random_problem
from test_threads import endless

from certglm import CertglmWarning, certify, certify_path

distributed = pytest.importorskip("distributed")


def local_cluster(n_workers):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def shared_client():
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(shared_client, steer):
    shared_client.wait_for_workers(2)
    steer.short_slices()
    return shared_client


@pytest.mark.parametrize(
    ("loss", "options"),
    [("squared", "plain"), ("squared", "ridge groups include"), ("logistic", "box groups offset")],
)
def test_workers_prove_a_path_with_its_certificate(loss, options, client, steer, tmp_path):
    problem, path = random_problem(loss, options, 0), tmp_path / "fit.cert"
    steer.poor_start()
    steer.forbid_local_slices()
    results = run(problem, certify_path, client=client, n_best=3, certificate=path, time_limit=None)
    assert_ranked(problem, results[-1], 3)
    assert_checked(problem, path, results)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_workers_use_a_transfer(loss, client, steer, tmp_path):
    problem, path = random_problem(loss, "box groups offset", 0), tmp_path / "fit.cert"
    steer.only("TRANSFER")
    steer.poor_start()
    steer.forbid_local_slices()
    result = run(problem, client=client, n_best=3, certificate=path, time_limit=None)
    assert_ranked(problem, result, 3)
    assert_checked(problem, path, [result])
    assert forgery.BOWL in {step.kind for step in forgery.read(path)[1]}


def test_every_layout_and_a_loss_of_ones_own_reach_the_workers(client, steer):
    problem = random_problem("huber", "ridge", 0).but(loss=Quartic(0.5))
    expected = run(problem).objective
    steer.treat_as_large()
    for X in problem.X, sparse.csr_array(problem.X):
        result = run(problem, X=X, client=client.scheduler.address, time_limit=None)
        assert result.status == "optimal" and result.objective == pytest.approx(expected)


def test_the_data_go_to_each_worker_once(client, monkeypatch):
    scatter, sent = client.scatter, []

    def counted(data, workers, **options):
        sent.extend(workers)
        return scatter(data, workers, **options)

    monkeypatch.setattr(client, "scatter", counted)
    problem = random_problem("logistic", "plain", 0)
    assert_proved(problem, run(problem, client=client, time_limit=None))
    assert sorted(sent) == sorted(client.nthreads())


def test_a_search_moves_between_a_cluster_and_threads(client, steer, tmp_path):
    problem = random_problem("squared", "box", 0, (20, 13, 6))
    files = {"checkpoint": tmp_path / "fit.ckpt", "certificate": tmp_path / "fit.cert"}
    steer.only("ANY_LOSS")
    for where in client, None, client:
        steer.stop_after(3)
        assert run(problem, client=where, time_limit=None, **files).status == "time_limit"
        assert check(problem, files["certificate"]).valid
    steer.undo()
    assert_checked(problem, files["certificate"], [run(problem, **files)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_killed_workers_lose_no_subtree(client, steer, tmp_path):
    """Both die, so some job is surely lost. Their nannies start others, which join the search."""
    problem, path = random_problem("squared", "box", 0, (20, 13, 6)), tmp_path / "fit.cert"
    victims = client.run(os.getpid)
    steer.only("ANY_LOSS")
    steer.after_slices(4, lambda _: [os.kill(pid, signal.SIGKILL) for pid in victims.values()])
    result = run(problem, client=client, certificate=path, time_limit=None)
    assert not victims.keys() & client.nthreads().keys()
    assert_proved(problem, result)
    assert_checked(problem, path, [result])


def test_a_cluster_with_no_workers_is_reported_at_the_time_limit():
    problem = endless(0, 0.01)
    with local_cluster(0) as cluster, pytest.warns(CertglmWarning) as caught:
        address = cluster.scheduler_address
        result = certify(problem.X, problem.y, 5, alpha=0.01, client=address, time_limit=0.3)
    assert result.status == "time_limit" and len(result.support) == 5
    assert any("no worker" in str(warning.message) for warning in caught)


def test_an_x_on_a_device_is_refused(client):
    torch = pytest.importorskip("torch")
    problem = random_problem("squared", "ridge", 0)
    with pytest.raises(ValueError, match="on a device"):
        run(problem, X=torch.asarray(problem.X), client=client)


def test_a_wrong_client_or_a_missing_extra_is_named(monkeypatch):
    problem = random_problem("squared", "plain", 0)
    with pytest.raises(ValueError, match="client must be"):
        run(problem, client=4)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        run(problem, client=4)
