import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist

from lib.geometry import Sphere
from lib.learning import LaplacianEigenmap, graph_laplacian


def dense_laplacian(X, t):
    weights = np.exp(cdist(X, X, "sqeuclidean") / (-4 * t))
    return np.diag(weights.sum(axis=1)) - weights


def diffusion_map(X, count, t, alpha):
    """Coifman and Lafon's definition: the solutions of Wf = μDf, and λ = −ln(μ)/t."""
    weights = np.exp(cdist(X, X, "sqeuclidean") / (-4 * t))
    density = weights.sum(axis=1)
    weights /= np.outer(density, density) ** alpha
    values, vectors = linalg.eigh(weights, np.diag(weights.sum(axis=1)))
    after_the_constant = slice(-2, -2 - count, -1)
    return -np.log(values[after_the_constant]) / t, vectors[:, after_the_constant]


def test_an_unevenly_sampled_circle_has_its_spectrum_only_with_alpha_one():
    even = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    angles = even + 0.5 * np.sin(even)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    expected = pytest.approx([1, 1, 4, 4], rel=0.01)
    assert diffusion_map(circle, 4, t=0.002, alpha=1)[0] == expected
    assert diffusion_map(circle, 4, t=0.002, alpha=0)[0] != expected


def test_the_sparse_laplacian_is_the_dense_one():
    X = np.random.default_rng(0).normal(size=(700, 3))
    np.testing.assert_allclose(
        graph_laplacian(X, 0.02).toarray(), dense_laplacian(X, 0.02), atol=1e-13
    )


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_the_estimator_is_the_diffusion_map_on_a_small_clean_sample(alpha):
    X = Sphere(2).sample(500, 0) * [1, 1.2, 1.5]
    eigenvalues, vectors = diffusion_map(X, 6, t=0.05, alpha=alpha)
    model = LaplacianEigenmap(6, t=0.05, alpha=alpha).fit(X)
    np.testing.assert_allclose(model.eigenvalues_, eigenvalues, rtol=1e-10)
    peaks = vectors[abs(vectors).argmax(axis=0), range(6)]
    vectors *= np.sign(peaks) / np.sqrt(np.mean(vectors**2, axis=0))
    # The estimator's last step drops weights below 1e-7.
    np.testing.assert_allclose(model.embedding_, vectors, atol=1e-4)
