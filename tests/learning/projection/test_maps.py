import numpy as np
import pytest

from lib.learning.projection.maps import gram_schmidt, gram_schmidt_by_cholesky


@pytest.mark.parametrize("shape", [(1, 18), (5, 26), (60, 136), (20, 900)])
def test_the_cholesky_route_is_gram_schmidt(shape):
    rows = np.random.default_rng(0).standard_normal(shape)
    basis = gram_schmidt(rows)
    np.testing.assert_allclose(basis[0], rows[0] / np.linalg.norm(rows[0]), atol=1e-14)
    np.testing.assert_allclose(gram_schmidt_by_cholesky(rows), basis, atol=1e-13)
