import warnings

import numpy as np
import pytest
from scipy import stats

from lib.geometry import SO3, InputError, Sphere, Torus
from lib.learning import AdaptiveKDE, ManifoldKDE

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
both = pytest.mark.parametrize("estimator", [ManifoldKDE, AdaptiveKDE])
LAW = stats.vonmises(4)


def rounded_angles(shape, degrees, seed=0):
    step = np.radians(degrees)
    return step * np.round(LAW.rvs(shape, random_state=seed) / step)


@pytest.mark.slow
@both
def test_rounded_angles_keep_their_peak_and_show_no_teeth(estimator):
    kde = estimator(Torus(1)).fit(rounded_angles((20_000, 1), 10))
    grid = np.radians(np.arange(-90, 91)[:, None])
    density = np.exp(kde.score_samples(grid))
    assert density.max() == pytest.approx(LAW.pdf(0), rel=0.05)
    np.testing.assert_allclose(density, LAW.pdf(grid[:, 0]), atol=0.07 * LAW.pdf(0))
    assert kde.rounding_ == pytest.approx(np.radians(10))


def test_the_seam_may_cut_through_the_peak():
    angles = rounded_angles((3000, 1), 10)
    whole, cut = (ManifoldKDE(Torus(1)).fit(rows) for rows in (angles, angles % (2 * np.pi)))
    assert cut.bandwidth_ == pytest.approx(whole.bandwidth_, rel=0.15)
    assert cut.score_samples([[0]]) == pytest.approx(whole.score_samples([[0]]), abs=0.02)


def test_whole_weights_on_a_grid_are_counts():
    angles = rounded_angles((3000, 1), 10)
    values, counts = np.unique(angles, axis=0, return_counts=True)
    repeated = ManifoldKDE(Torus(1)).fit(angles)
    for weights in counts, counts / len(angles):
        binned = ManifoldKDE(Torus(1)).fit(values, sample_weight=weights)
        np.testing.assert_allclose(binned.score_samples(values), repeated.score_samples(values))


@pytest.mark.parametrize("degrees", [0.01, 1])
def test_repeats_of_rounded_rows_are_not_taken_for_evidence(degrees):
    angles = rounded_angles((400, 1), degrees)
    twice = AdaptiveKDE(Torus(1)).fit(np.tile(angles, (2, 1)))
    assert len(set(twice.groups_)) == pytest.approx(400, rel=0.3)
    fresh = LAW.rvs((2000, 1), random_state=1)
    assert LAW.logpdf(fresh).mean() - twice.score(fresh) < 0.05


def test_one_rounded_angle_of_two_does_not_collapse_the_bandwidth():
    X = LAW.rvs((1000, 2), random_state=0)
    partly = np.column_stack([rounded_angles(1000, 20, seed=1), X[:, 1]])
    clean, rounded = (ManifoldKDE(Torus(2)).fit(rows).bandwidth_ for rows in (X, partly))
    assert rounded == pytest.approx(clean, rel=0.25)


@both
def test_rounding_too_coarse_to_undo_is_named(estimator):
    with pytest.warns(UserWarning, match="rounded to 45°"):
        estimator(Torus(1)).fit(rounded_angles((500, 1), 45))
    heavy = np.repeat(Sphere(2).sample(50, 0), 20, axis=0)
    with pytest.warns(UserWarning, match="repeat so often"):
        estimator(Sphere(2)).fit(heavy)


@both
def test_rounded_unit_vectors_and_quaternions_keep_their_peak(estimator):
    warnings.filterwarnings("ignore", "the angles are rounded")  # the rotations, to 11°
    law = stats.vonmises_fisher([0.6, 0, 0.8], 20)
    q = SO3().exp([0, 0, 0, 1], np.random.default_rng(0).normal(0, 0.4, (1500, 3)))
    for manifold, X in (Sphere(2), law.rvs(1500, random_state=0)), (SO3(), q):
        rounded = X.round(1) / np.linalg.norm(X.round(1), axis=1, keepdims=True)
        clean, kde = (estimator(manifold).fit(rows) for rows in (X, rounded))
        assert kde.rounding_ > 0
        ratios = np.exp(kde.score_samples(X[:200]) - clean.score_samples(X[:200]))
        assert np.median(abs(ratios - 1)) < 0.12


def test_opposite_quaternions_are_one_observation_even_in_single_precision():
    q = SO3().sample(200, 0)
    kde = AdaptiveKDE(SO3()).fit(np.vstack([q, -q.astype(np.float32)]))
    np.testing.assert_array_equal(kde.groups_[:200], kde.groups_[200:])
    assert len(set(kde.groups_)) == 200


def test_a_torus_warns_of_degrees_but_not_of_a_turn_or_two():
    angles = LAW.rvs((50, 2), random_state=0)
    with pytest.warns(UserWarning, match="degrees"):
        Torus(2).distance(np.degrees(angles), [0, 0])
    np.testing.assert_allclose(Torus(2).distance(angles + 2 * np.pi, angles), 0, atol=1e-12)


def test_locations_along_one_meridian_are_not_rounded_to_the_last_bit():
    latitude, longitude = np.radians(np.linspace(40, 41, 200)), np.radians(-3)
    ring = np.cos(latitude)
    X = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    assert np.isfinite(AdaptiveKDE(Sphere(2)).fit(X).score(X))


def compass(points, count=5000, towards=1.0):
    step = 360 / points
    degrees = np.degrees(LAW.rvs((count, 1), random_state=0) + towards)
    return np.radians(np.floor(step * np.round(degrees / step) % 360 + 0.5))


@both
@pytest.mark.parametrize("points", [16, 32])
def test_compass_points_in_whole_degrees_keep_their_peak(estimator, points):
    kde = estimator(Torus(1)).fit(compass(points))
    assert np.degrees(kde.rounding_) == pytest.approx(360 / points, rel=0.01)
    assert np.exp(kde.score_samples([[1]])) == (pytest.approx(LAW.pdf(0), rel=0.1))


@both
@pytest.mark.parametrize("points", [16, 360])
@pytest.mark.parametrize("towards", [0, 2])
def test_calms_coded_as_zero_are_refused_and_a_north_wind_is_not(estimator, points, towards):
    wind = compass(points, 1000, towards)
    estimator(Torus(1)).fit(wind)
    with pytest.raises(InputError, match="calm.*missing=0"):
        estimator(Torus(1)).fit(np.vstack([wind, np.zeros((300 if towards == 0 else 60, 1))]))
