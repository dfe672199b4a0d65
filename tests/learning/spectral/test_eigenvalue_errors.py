import numpy as np
import pytest

from lib.learning import LaplacianEigenmap
from tests.learning.spectral.known_spectra import KNOWN, box_spectrum

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWN)
def test_the_errors_cover_the_truth_and_say_something(name):
    sample, truth = KNOWN[name]
    model = LaplacianEigenmap(4).fit(sample(600, np.random.default_rng(0)))
    assert np.all(abs(model.eigenvalues_ - truth) <= model.eigenvalue_errors_)
    assert np.all(model.eigenvalue_errors_ < 0.5 * truth)


@pytest.mark.parametrize("name", ["sphere", "rectangle", "cube"])
@pytest.mark.parametrize("options", [{"t": 0.003}, {"t": 0.01}, {"n_neighbors": 20}], ids=str)
def test_they_cover_it_for_the_caller_s_own_kernel(name, options):
    sample, truth = KNOWN[name]
    model = LaplacianEigenmap(4, **options).fit(sample(1000, np.random.default_rng(0)))
    assert np.all(abs(model.eigenvalues_ - truth) <= model.eigenvalue_errors_)
    assert np.isfinite(model.eigenvalue_errors_).all()


@pytest.mark.parametrize("name", ["sphere", "interval"])
def test_they_are_small_for_a_large_sample(name):
    sample, truth = KNOWN[name]
    model = LaplacianEigenmap(4, random_state=0).fit(sample(20_000, np.random.default_rng(0)))
    assert np.all(abs(model.eigenvalues_ - truth) <= model.eigenvalue_errors_)
    assert np.all(model.eigenvalue_errors_ < 0.1 * truth)


def test_the_boundary_of_a_cube_costs_under_a_tenth():
    model = LaplacianEigenmap(3, random_state=0).fit(np.random.default_rng(0).random((1200, 3)))
    np.testing.assert_allclose(model.eigenvalues_, np.pi**2, rtol=0.1)


@pytest.mark.parametrize("shape", [(25, 25), (9, 9, 9)])
def test_a_regular_grid_has_its_box_s_spectrum(shape):
    X = np.indices(shape).reshape(len(shape), -1).T
    model, truth = LaplacianEigenmap(4).fit(X), box_spectrum(*shape)
    np.testing.assert_allclose(model.eigenvalues_, truth, rtol=0.1)
    assert np.all(abs(model.eigenvalues_ - truth) <= model.eigenvalue_errors_)
