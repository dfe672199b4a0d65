import numpy as np
import pandas as pd
import pytest

from lib.geometry import Sphere
from manifold_book import eigenmap


def test_a_circle(tmp_path):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 1500)
    table = pd.DataFrame({"x": 2 * np.cos(angles), "y": 2 * np.sin(angles), "kind": "a"})
    result = eigenmap(table, labels="kind", n_components=4)
    result.save(tmp_path)
    eigenvalues = pd.read_csv(tmp_path / "eigenvalues.csv")["eigenvalue"]
    np.testing.assert_allclose(eigenvalues, np.array([1, 1, 4, 4]) / 4, rtol=0.05)
    embedding = pd.read_csv(tmp_path / "embedding.csv")
    assert set(embedding["label"]) == {"a"}
    found = np.arctan2(embedding["eigenfunction_2"], embedding["eigenfunction_1"])
    assert max(abs(np.exp(1j * (found + sign * angles)).mean()) for sign in (1, -1)) > 0.99
    assert "cluster" not in result.points and len(result.figure().axes) == 1


def test_two_spheres_keep_their_eigenvalues_and_each_gets_a_picture():
    X, is_second = Sphere(2).sample(1500, np.random.default_rng(0)), np.arange(1500) % 3 == 0
    result = eigenmap(X + 5 * is_second[:, None], n_components=7)
    # Each unit sphere has the eigenvalue 2 three times.
    fit = result.estimator
    assert fit.eigenvalues_[0] == pytest.approx(0, abs=1e-9)
    assert (abs(fit.eigenvalues_ - 2) < np.minimum(fit.eigenvalue_errors_, 1))[1:].all()
    np.testing.assert_array_equal(result.points["cluster"], is_second)
    assert "2 separate pieces" in result.findings[2]
    for ax, sphere in zip(result.figure().axes[1:], [X[~is_second], X[is_second]], strict=True):
        xy = np.asarray(ax.collections[0].get_offsets())  # two of its linear functions
        assert np.linalg.lstsq(np.c_[sphere, np.ones(len(xy))], xy)[1].max() < 0.05 * len(xy)


def test_groups_that_a_few_rows_join_are_shown_apart():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat([0, 1, 2], [150, 100, 60]))
    bridges = rng.dirichlet([0.3] * 3, 12)
    X = 8 * np.vstack([np.eye(3)[group], bridges]) @ np.eye(3, 30) + rng.normal(size=(322, 30))
    result = eigenmap(X)
    assert result.estimator.pieces_.max() == 0
    assert np.mean(result.clusters[:310] == group) > 0.98
    assert len(result.figure().axes) == 4
