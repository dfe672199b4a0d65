import numpy as np
import pytest
from scipy.stats import ortho_group

from lib.learning.resolution import distinct_rows, find_resolution
from tests.learning import hardships


@pytest.mark.parametrize("width", [1, 2, 5, 30])
@pytest.mark.parametrize("count", [3, 12, 600])
def test_independent_points_have_no_repeats_and_no_grid(width, count):
    X = np.random.default_rng(width).standard_t(3, (count, width))
    for points in X, X.astype(np.float32):
        found = find_resolution(points)
        assert len(found.distinct) >= 0.99 * count  # on a line, a few pairs are negligibly close
        assert found.cell == 0


@pytest.mark.parametrize("width", [2, 3, 30])
@pytest.mark.parametrize("spacings", [0, 1e-12, 1e-6, 1e-3, 1e-2])
def test_repeats_join_their_originals(width, spacings):
    rng = np.random.default_rng(0)
    X = rng.random((600, width))
    found = find_resolution(hardships.near_repeats(X, rng, spacings=spacings))
    assert len(found.distinct) == pytest.approx(600, abs=3)
    assert np.isin(found.group[600:], found.group[:600]).mean() > 0.98
    assert found.repeat_radius <= 10 * spacings * hardships.spacing(X) + 1e-4


def test_many_repeats_in_single_precision_are_one_point():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(20, 3)), 50, axis=0)
    assert len(find_resolution(rng.normal(X, 1e-8)).distinct) == 20


def test_tight_clusters_are_not_repeats():
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(5, 3)), 100, axis=0)
    X = np.vstack([rng.normal(centres, 0.01), rng.normal(size=(500, 3))])
    assert len(find_resolution(X).distinct) == len(X)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_each_column_has_its_own_step_in_any_units(kind):
    X = np.random.default_rng(0).normal(0, 10, (2000, 4))
    X = np.column_stack([X[:, 0].round(), X[:, 1].round(1), X[:, 2], X[:, 3] > 0])
    X[:3] *= 1000.123  # stray rows, off the grid
    steps = find_resolution((2.54 * X + 7).astype(kind)).steps
    assert steps == pytest.approx([2.54, 0.254, 0, 0], rel=1e-3)


def test_a_turned_grid_shows_in_its_ties():
    X = np.random.default_rng(0).normal(0, 3, (2000, 3)).round()
    found = find_resolution(X @ ortho_group.rvs(3, random_state=0))
    assert not found.steps.any()
    assert found.cell == pytest.approx(1)


def test_distinct_rows_are_numpys():
    X = np.random.default_rng(0).integers(3, size=(100, 3)).astype(float)
    distinct, group = distinct_rows(X)
    np.testing.assert_array_equal(X[distinct], np.unique(X, axis=0))
    np.testing.assert_array_equal(X[distinct][group], X)
