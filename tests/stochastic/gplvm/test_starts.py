import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

from lib.geometry import geodesic
from lib.stochastic import GPMetric, fit_gplvm
from lib.stochastic.gplvm.fit import fits_from_different_starts
from lib.stochastic.gplvm.starts import automatic_starts, pruned_isomap, starting_points


def s_curve(u, rng):
    t, height = 3 * np.pi * (u[:, 0] - 0.5), 2 * u[:, 1]
    return embedded(np.c_[np.sin(t), height, np.sign(t) * (np.cos(t) - 1)], rng), np.c_[t, height]


def swiss_roll(u, rng):
    t, height = 1.5 * np.pi * (1 + 2 * u[:, 0]), 21 * u[:, 1]
    arc = (t * np.hypot(1, t) + np.arcsinh(t)) / 2
    return embedded(np.c_[t * np.cos(t), height, t * np.sin(t)], rng), np.c_[arc, height]


def embedded(X, rng):
    """Turned into 30 columns, each with noise of 1% of the root mean square radius."""
    turn = np.linalg.qr(rng.normal(size=(30, 3)))[0].T
    return X @ turn + rng.normal(0, 0.01 * np.sqrt(X.var(axis=0).sum()), (len(X), 30))


@pytest.mark.parametrize(("surface", "n_inducing"), [(s_curve, 40), (swiss_roll, 70)])
def test_the_default_fit_has_the_distances_of_a_curved_sheet(surface, n_inducing):
    rng = np.random.default_rng(0)
    Y, flat = surface(rng.random((800, 2)), rng)
    metric = GPMetric(fit_gplvm(Y, 2, n_inducing=n_inducing))
    truth = np.linalg.norm(flat[:20] - flat[20:40], axis=1)
    found = [geodesic(metric, *metric.points[[i, i + 20]]).length for i in range(20)]
    errors = abs(found / truth - 1)[truth > np.quantile(pdist(flat), 0.1)]
    assert np.median(errors) < 0.05 and errors.max() < 0.15


def test_a_bridge_between_layers_folds_isomap_and_not_the_pruned_graph():
    rng = np.random.default_rng(0)
    Y, flat = swiss_roll(np.vstack([[[0.2, 0.5], [0.2 + 2 / 3, 0.5]], rng.random((800, 2))]), rng)
    bridged = np.vstack([Y, Y[:2].mean(axis=0)])
    assert procrustes(flat, starting_points("isomap", bridged, 2)[:-1])[2] > 0.2
    assert procrustes(flat, pruned_isomap(bridged, 2)[:-1])[2] < 0.03


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [2, 3, 5, 60])
def test_few_rows_and_separate_clusters_get_finite_starts(n_rows):
    Y = np.random.default_rng(0).normal(size=(n_rows, 4)) + 50 * (np.arange(n_rows) % 3)[:, None]
    latent_dim = min(n_rows - 1, 3)
    for start in automatic_starts(Y - Y.mean(axis=0), latent_dim):
        assert start.shape == (n_rows, latent_dim) and np.isfinite(start).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_further_fits_start_elsewhere_and_an_explicit_start_comes_first():
    rng = np.random.default_rng(0)
    Y, _ = s_curve(rng.random((60, 2)), rng)
    fits = fits_from_different_starts(Y, 2, 3, max_iters=40)
    likelihoods = [fit.log_likelihood() for fit in fits]
    assert likelihoods == sorted(set(likelihoods), reverse=True)
    first, second = fits_from_different_starts(Y, 2, 2, init="pca", max_iters=40)
    np.testing.assert_array_equal(first.X, fit_gplvm(Y, 2, init="pca", max_iters=40).X)
    assert procrustes(first.X, second.X)[2] > 0.01
