import GPy
import numpy as np
import pytest

from lib.stochastic.gplvm.likelihood import principal_scores
from tests.stochastic.plain_formulas import log_likelihood


@pytest.mark.parametrize("n_outputs", [3, 50])
def test_gpy_on_the_scores_has_the_plain_likelihood_of_the_data(n_outputs):
    rng = np.random.default_rng(0)
    Y, latent = rng.normal(size=(12, n_outputs)), rng.normal(size=(12, 2))
    scores = principal_scores(Y)
    assert scores.shape == (12, min(12, n_outputs))
    model = GPy.models.GPLVM(scores, 2, X=latent, kernel=GPy.kern.RBF(2))
    K = model.kern.K(latent) + model.likelihood.variance.item() * np.eye(12)
    plain = log_likelihood(Y, K) / n_outputs
    assert model.log_likelihood() / scores.shape[1] == pytest.approx(plain, rel=1e-7)
