import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lib.geometry import InputError, Sphere, Torus
from lib.learning import intrinsic_dimension


@pytest.mark.parametrize("dim", range(1, 6))
def test_spheres_and_tori_come_within_a_tenth(dim):
    angles = Torus(dim).sample(4000, dim)
    for X in Sphere(dim).sample(4000, dim), np.hstack([np.cos(angles), np.sin(angles)]), angles:
        assert intrinsic_dimension(X).estimate == pytest.approx(dim, rel=0.1)


def test_two_neighbours_give_the_pareto_maximum_likelihood_estimate():
    X = Sphere(3).sample(200, 0)
    distances = np.sort(cdist(X, X))
    expected = len(X) / np.log(distances[:, 2] / distances[:, 1]).sum()
    assert intrinsic_dimension(X, n_neighbors=2).levina_bickel == pytest.approx(expected, rel=1e-12)


def test_the_sampling_interval_covers_at_its_level():
    # Level 1/2 shows an interval that is too wide as well as one too narrow; 4 standard errors.
    results = [intrinsic_dimension(Sphere(2).sample(60, s), confidence=0.5) for s in range(200)]
    low, high = np.array([result.sampling_interval for result in results]).T
    assert np.mean((low < 2) & (high > 2)) == pytest.approx(0.5, abs=4 * 0.5 / 200**0.5)


def test_repeats_order_units_and_rounding_change_nothing():
    rng = np.random.default_rng(0)
    X = Sphere(2).sample(500, rng) @ rng.normal(size=(3, 30))
    expected = intrinsic_dimension(X)
    repeated = rng.permutation(np.vstack([X, X[:200], np.repeat(X[:1], 2000, axis=0)]))
    assert intrinsic_dimension(repeated).interval == expected.interval
    for other in np.vstack([X, X * (1 + 2e-16)]), 1e-200 * X, X + 1e7:
        assert intrinsic_dimension(other).estimate == pytest.approx(expected.estimate, rel=1e-5)
    assert intrinsic_dimension(1000 * X).radii == pytest.approx(1000 * expected.radii)


def test_a_thin_tube_is_a_surface_close_up_and_a_curve_from_afar():
    around, along = Torus(2).sample(8000, 0).T
    X = np.column_stack([np.cos(along), np.sin(along), np.cos(around) / 50, np.sin(around) / 50])
    result = intrinsic_dimension(X)
    assert result.estimates[result.ranks == 4] == pytest.approx(2, rel=0.1)
    assert result.estimates[result.ranks == 1024] == pytest.approx(1, rel=0.1)
    assert result.radii[result.ranks == 1024] == pytest.approx(
        2 * np.sin(np.pi / 2 * 0.128), rel=0.05
    )


def test_a_regular_grid_is_read_correctly_at_larger_scales():
    angles = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    result = intrinsic_dimension(X)
    assert result.estimates[result.ranks == 64] == pytest.approx(1, rel=0.03)
    assert result.estimate == pytest.approx(1, rel=0.1)
    assert intrinsic_dimension(X, n_neighbors=2).levina_bickel == np.inf


@pytest.mark.parametrize("dim", [10, 20, 40])
def test_the_bias_of_a_high_sphere_is_removed(dim):
    X = Sphere(dim).sample(1500, dim) @ np.linalg.qr(Sphere(dim).sample(80, 0)).Q.T
    result = intrinsic_dimension(X)
    assert result.levina_bickel < 0.95 * dim
    assert result.estimate == pytest.approx(dim, rel=0.08)


@pytest.mark.parametrize(("dim", "widest"), [(2, 1.15), (4, 1.3), (12, 1.7), (24, 1.8)])
def test_the_interval_allows_for_a_cubes_walls(dim, widest):
    rng = np.random.default_rng(dim)
    X = rng.random((2000, dim)) @ np.linalg.qr(rng.normal(size=(40, dim))).Q.T
    low, high = intrinsic_dimension(X).interval
    assert low < dim < high < widest * low


def test_whole_numbers_are_read_above_their_step():
    rng = np.random.default_rng(0)
    height, weight = rng.multivariate_normal([170, 70], [[100, 80], [80, 160]], 3000).round().T
    result = intrinsic_dimension(np.column_stack([height, weight, weight / height**2 * 1e4]))
    assert result.levina_bickel > 2.5
    assert result.estimate == pytest.approx(2, rel=0.1)
    with pytest.warns(UserWarning, match="rounded"):
        result = intrinsic_dimension(rng.integers(1, 6, (3000, 4)))
    assert 3.3 < result.estimate <= result.interval[1] == 4
    assert result.estimates.max() <= 4


def test_groups_that_cannot_be_merged_are_named():
    rng = np.random.default_rng(0)
    X = rng.normal(np.repeat(Sphere(8).sample(40, rng), 50, axis=0), 1e-4)
    with pytest.warns(UserWarning, match="near repeats"):
        intrinsic_dimension(X)


@pytest.mark.parametrize("columns", [3, 10, 30])
def test_noise_does_not_pass_for_dimensions(columns):
    rng = np.random.default_rng(0)
    result = intrinsic_dimension(rng.normal(Sphere(2).sample(4000, rng) @ np.eye(3, columns), 0.03))
    assert result.levina_bickel > 2.5
    assert round(result.estimate) == 2
    assert result.interval[0] < 2 < result.interval[1]


def test_a_high_sphere_has_a_narrow_interval_and_a_flat_plot():
    result = intrinsic_dimension(Sphere(16).sample(2000, 0) @ np.eye(17, 40))
    assert 13.5 < result.interval[0] < 16 < result.interval[1] < 18.5
    np.testing.assert_allclose(result.estimates, 16, rtol=0.15)
    assert result.plain_estimates.max() < result.estimate < result.estimates.max()


def test_a_large_sample_is_measured_from_some_of_its_points():
    result = intrinsic_dimension(Sphere(3).sample(12_000, 0))
    assert result.estimate == pytest.approx(3, rel=0.04)
    assert result.interval[0] < 3 < result.interval[1]


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.ones((50, 3)), {}, "at least 12 distinct points"),
        (np.full((50, 3), np.nan), {}, "NaN"),
        (np.arange(50.0), {}, "2D"),
        (np.eye(50), {"n_neighbors": 1}, "n_neighbors"),
        (np.eye(50), {"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_is_named(X, options, cause):
    with pytest.raises(InputError, match=cause):
        intrinsic_dimension(X, **options)
