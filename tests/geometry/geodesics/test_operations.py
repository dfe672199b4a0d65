"""The exponential map, the logarithm and the mean, against the sphere and the hyperbolic plane."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from lib.geometry import (
    SO3,
    Hyperbolic,
    Metric,
    PullbackMetric,
    Sphere,
    Torus,
    exp_map,
    frechet_mean,
    log_map,
)
from tests.geometry.known_metrics import DISC, HALF_PLANE, SPHERE, onto_sphere

pytestmark = pytest.mark.filterwarnings("error")


def onto_hyperboloid(z):
    squares = np.sum(z**2, axis=-1, keepdims=True)
    return np.concatenate([1 + squares, 2 * z], axis=-1) / (1 - squares)


charts = pytest.mark.parametrize(
    ("metric", "space", "chart"),
    [(SPHERE, Sphere(2), onto_sphere), (DISC, Hyperbolic(2), onto_hyperboloid)],
)


@charts
def test_exp_and_log_match_the_closed_forms(metric, space, chart):
    starts, ends = np.random.default_rng(0).uniform(-0.6, 0.6, (2, 3, 2))
    velocities = log_map(metric, starts, ends)
    pushed = chart(starts + 1e-20j * velocities).imag * 1e20  # the chart's derivative
    assert_allclose(pushed, space.log(chart(starts), chart(ends)), atol=1e-6)
    reached = exp_map(metric, starts, -velocities)
    assert_allclose(space.distance(chart(reached), space.exp(chart(starts), -pushed)), 0, atol=1e-6)


@charts
def test_the_mean_is_where_the_closed_form_distances_are_least(metric, space, chart):
    points, weights = np.random.default_rng(1).uniform(-0.6, 0.6, (4, 2)), np.array([1, 2, 3, 0])

    def variance(z):
        return np.average(space.distance(chart(z), chart(points)) ** 2, weights=weights)

    best = minimize(variance, [0, 0], jac="3-point", bounds=[(-0.6, 0.6)] * 2, tol=1e-14)
    found = frechet_mean(metric, points, weights=weights)
    assert found.converged
    assert_allclose([*found.point, found.variance], [*best.x, best.fun], atol=1e-6)
    on_manifold = frechet_mean(space, chart(points), weights=weights)
    assert_allclose(on_manifold.point, chart(best.x), atol=1e-6)


def test_means_on_manifolds_cross_seams_and_survive_strong_curvature():
    assert_allclose(np.cos(frechet_mean(Torus(1), [[3.0], [-3.0]]).point), -1)
    turn = np.array([0, 0, np.sin(0.4), np.cos(0.4)])
    halfway = frechet_mean(SO3(), [[0, 0, 0, 1], -turn]).point
    assert_allclose(abs(halfway), [0, 0, np.sin(0.2), np.cos(0.2)], atol=1e-9)
    angles = np.arange(3) * 2 * np.pi / 3
    far = Hyperbolic(2).exp([1, 0, 0], 6 * np.c_[0 * angles, np.cos(angles), np.sin(angles)])
    assert_allclose(frechet_mean(Hyperbolic(2), far).point, [1, 0, 0], atol=1e-6)


def test_trivial_cases_broadcasting_and_one_dimension():
    assert_allclose(log_map(SPHERE, [0.1, 0.2], [[0.1, 0.2]]), [[0, 0]])
    assert_allclose(exp_map(SPHERE, [0.1, 0.2], [0, 0]), [0.1, 0.2])
    assert frechet_mean(SPHERE, [[0.1, 0.2]]).variance == 0
    assert_allclose(exp_map(Sphere(1), [1, 0], [0, np.pi / 2]), [0, 1], atol=1e-12)
    growing = PullbackMetric(np.exp)
    assert_allclose(log_map(growing, 0, 1), [np.e - 1])
    assert_allclose(exp_map(growing, 0, np.e - 1), [1])
    assert_allclose(frechet_mean(growing, [[0], [1]]).point, np.log((1 + np.e) / 2))


def test_the_units_of_the_axes_do_not_matter():
    unit = np.array([1e-7, 1e4])
    metric = Metric(lambda z: HALF_PLANE(z / unit) / np.outer(unit, unit))
    velocity = log_map(metric, [-1, 1] * unit, [1, 1] * unit)
    assert_allclose(velocity / unit, np.arccosh(3) / np.sqrt(2), rtol=1e-6)
    assert_allclose(exp_map(metric, [-1, 1] * unit, velocity) / unit, 1, rtol=1e-6)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="singular at the point"):
        exp_map(PullbackMetric(lambda z: z[:, :1]), [0, 0], [1, 1])
    with pytest.raises(ValueError, match="velocity must have shape"):
        exp_map(SPHERE, [0, 0], [1, 1, 1])
    with pytest.raises(ValueError, match="do not broadcast"):
        log_map(SPHERE, np.zeros((2, 2)), np.zeros((3, 2)))
    for weights in [1], [1, -1], [0, 0]:
        with pytest.raises(ValueError, match="weights"):
            frechet_mean(SPHERE, np.eye(2), weights=weights)


def test_the_mean_on_a_circle_is_the_least_of_its_many_local_minima():
    grid = np.linspace(-np.pi, np.pi, 2001)[:, None, None]
    for angles in np.random.default_rng(0).uniform(-np.pi, np.pi, (60, 12, 1)):
        least = np.mean(Torus(1).distance(grid, angles) ** 2, axis=1).min()
        assert frechet_mean(Torus(1), angles).variance <= least
        on_sphere = frechet_mean(Sphere(1), np.hstack([np.cos(angles), np.sin(angles)]))
        assert on_sphere.variance <= least


@pytest.mark.parametrize("space", [Sphere(2), SO3(), Torus(2)], ids=repr)
def test_no_point_of_a_closed_manifold_beats_the_mean_of_widely_spread_data(space):
    rng = np.random.default_rng(0)
    everywhere = space.sample(5000, rng)[:, None]
    for _ in range(10):
        points = space.sample(10, rng)
        least = np.mean(space.distance(everywhere, points) ** 2, axis=1).min()
        assert frechet_mean(space, points).variance <= least
