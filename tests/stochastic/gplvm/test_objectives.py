import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lib.stochastic.gplvm.likelihood import (
    INDUCING_JITTER,
    NOISE_JITTER,
    Parameters,
    loss_and_gradient,
    to_vector,
)
from tests.stochastic.plain_formulas import log_likelihood, sparse_bound

rng = np.random.default_rng(0)
Y, LATENT, INDUCING = rng.normal(size=(15, 4)), rng.normal(size=(15, 2)), rng.normal(size=(5, 2))
EXACT = Parameters(LATENT, INDUCING[:0], np.log(1.7), np.log(0.3), np.log(0.8))
SPARSE = Parameters(LATENT, INDUCING, np.log(1.7), np.log(0.3))


def kernel(a, b):
    return 1.7 * np.exp(-cdist(a, b, "sqeuclidean") / 2)


def value_of(model):
    return -loss_and_gradient(Y, model, to_vector(model))[0]


def test_the_fast_objectives_are_the_plain_formulas():
    K = kernel(LATENT / 0.8, LATENT / 0.8) + (0.3 + NOISE_JITTER) * np.eye(15)
    assert value_of(EXACT) == pytest.approx(log_likelihood(Y, K), rel=1e-12)
    K_uu = kernel(INDUCING, INDUCING) + INDUCING_JITTER * np.eye(5)
    matrices = kernel(LATENT, LATENT), kernel(LATENT, INDUCING), K_uu
    assert value_of(SPARSE) == pytest.approx(sparse_bound(Y, *matrices, 0.3 + INDUCING_JITTER))


def test_the_bound_is_below_the_likelihood_and_meets_it():
    likelihood = value_of(SPARSE._replace(inducing=INDUCING[:0]))
    assert value_of(SPARSE) < likelihood - 1
    assert value_of(SPARSE._replace(inducing=LATENT)) == pytest.approx(likelihood, rel=1e-4)


@pytest.mark.parametrize("model", [EXACT, SPARSE])
def test_the_gradient_matches_differences(model):
    vector = to_vector(model)
    differences = [
        loss_and_gradient(Y, model, vector + step)[0]
        - loss_and_gradient(Y, model, vector - step)[0]
        for step in 1e-6 * np.eye(len(vector))
    ]
    gradient = loss_and_gradient(Y, model, vector)[1]
    np.testing.assert_allclose(gradient, np.divide(differences, 2e-6), atol=1e-5)
