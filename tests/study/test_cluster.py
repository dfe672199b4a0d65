import os
import socket
import sys

import numpy as np
import pytest
from distributed import LocalCluster

from lib.geometry import Metric, distance_matrix
from lib.study import replicate, workers
from lib.study.cluster import CLUSTER_VARIABLE, connect
from manifold_book.cli import main


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        yield cluster
        connect(cluster.scheduler_address).close()


def test_replicates_equal_the_serial_run_though_a_worker_is_killed(cluster, monkeypatch, tmp_path):
    here, killed = os.getpid(), tmp_path / "killed"

    def experiment(rng):
        draw = rng.random()
        if os.getpid() != here and draw > 0.9 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        return draw, os.getpid()

    serial = replicate(experiment, 100, 0)
    monkeypatch.setenv(CLUSTER_VARIABLE, cluster.scheduler_address)
    remote = replicate(experiment, 100, 0, n_jobs=1)
    np.testing.assert_array_equal(remote[:, 0], serial[:, 0])
    assert killed.exists()
    assert here not in remote[:, 1]


def test_distances_equal_the_serial_run_though_a_worker_is_killed(cluster, monkeypatch, tmp_path):
    here, killed = os.getpid(), tmp_path / "killed"

    def half_plane(z):
        (tmp_path / str(os.getpid())).touch()
        if os.getpid() != here and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        return np.eye(2) / z[:, 1, None, None] ** 2

    points = np.random.default_rng(0).uniform(1, 2, (6, 2))
    serial = distance_matrix(Metric(half_plane), points)
    monkeypatch.setenv(CLUSTER_VARIABLE, cluster.scheduler_address)
    with workers():
        remote = distance_matrix(Metric(half_plane), points)
    np.testing.assert_array_equal(remote.distances, serial.distances)
    assert killed.exists()
    assert len(list(tmp_path.glob("[0-9]*"))) > 2  # this process, the one killed, and another


def test_the_option_reaches_the_kernel(cluster, monkeypatch, tmp_path, tiny_book):
    path = tiny_book / "book/chapters/tiny.ipynb"
    where = "from lib.study import replicate; "
    where += "answer = 1 + (replicate(lambda _: os.getpid(), 1, 0)[0] != os.getpid())"
    path.write_text(path.read_text().replace("print(note)", where))
    monkeypatch.setenv(CLUSTER_VARIABLE, "")
    command = ["run", "tiny", "--source", str(tiny_book), "-o", str(tmp_path / "out")]
    assert main(command) == 1
    assert main([*command, "--cluster", cluster.scheduler_address]) == 0


def test_an_unreachable_scheduler_is_bad_input(capsys, tmp_path):
    with socket.socket() as ours:  # bound but not listening, so connections are refused
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert main(["run", "distances", "--cluster", address, "-o", str(tmp_path)]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match='"cluster" extra'):
        connect("tcp://127.0.0.1:0")
