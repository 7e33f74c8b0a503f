"""A process that dies in mid-fit costs time, not the answer."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification

from maxent_fast import MaxEntClassifier
from maxent_fast.base import checkpoints

psutil = pytest.importorskip("psutil")

X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
# More blocks than one merge takes, so the sums go through a tree.
LENGTHS = (50, 30, 60, 20, 40)

DYING_CLIENT = """
import sys
import dask.array as da, numpy as np, psutil
from distributed import Client
from maxent_fast import MaxEntClassifier
from maxent_fast.base import checkpoints

def write_then_die(path, kind, state, write=checkpoints.write_state):
    write(path, kind, state)
    if state["iteration"] == 2:
        psutil.Process().kill()

checkpoints.write_state = write_then_die
with Client(sys.argv[1]):
    X = da.from_array(np.load("X.npy"), ((50, 30, 60, 20, 40), -1))
    MaxEntClassifier(checkpoint="checkpoint", checkpoint_seconds=0).fit(X, np.load("y.npy"))
"""


def cluster_processes(client):
    """The workers of this test's own cluster, by address."""
    return {nanny.worker_address: psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()}


def test_a_killed_worker_changes_no_bit(client, cut, tmp_path, monkeypatch):
    undisturbed, killed = MaxEntClassifier().fit(cut(X, LENGTHS), y), []

    def kill_a_worker(path, kind, state):
        if state["iteration"] == 2 and not killed:
            held = client.has_what()
            address = max(held, key=lambda worker: sum("shard" in str(key) for key in held[worker]))
            assert any("shard" in str(key) for key in held[address])
            killed.append(address)
            cluster_processes(client)[address].kill()

    monkeypatch.setattr(checkpoints, "write_state", kill_a_worker)
    disturbed = MaxEntClassifier(checkpoint=tmp_path / "unused", checkpoint_seconds=0).fit(cut(X, LENGTHS), y)
    client.wait_for_workers(2, timeout=120)
    assert killed[0] not in client.nthreads()
    assert disturbed.n_iter_ == undisturbed.n_iter_ > 2
    assert np.array_equal(disturbed.coef_, undisturbed.coef_)


def test_a_killed_client_resumes_from_its_checkpoint(client, cut, tmp_path, monkeypatch):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    assert subprocess.run([sys.executable, "-c", DYING_CLIENT, client.scheduler.address], cwd=tmp_path).returncode
    resumed = MaxEntClassifier(checkpoint=tmp_path / "checkpoint").fit(cut(X, LENGTHS), y)
    straight = MaxEntClassifier().fit(X, y)
    assert resumed.result_.history[0].iteration == 2
    assert resumed.result_.history[0].objective < straight.result_.history[1].objective
    np.testing.assert_allclose(resumed.coef_, straight.coef_, atol=1e-8)


def test_a_local_cluster_listens_only_on_the_loopback_address(client):
    processes = [psutil.Process(), *cluster_processes(client).values()]
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
