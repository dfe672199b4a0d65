import numpy as np
import pytest
from numpy.testing import assert_allclose

from lib.geometry import (
    PullbackMetric,
    energy,
    exp_map,
    frechet_mean,
    geodesic,
    length,
    line,
    log_map,
)
from lib.stochastic import MeanStdMetric
from tests.geometry.known_metrics import onto_sphere, random_network

pytestmark = pytest.mark.filterwarnings("error")


def image_length(f, curve):
    image = f(curve(np.linspace(0, 1, 4097))).astype(float)
    return np.linalg.norm(np.diff(image, axis=0), axis=1).sum()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_folded_sheet_has_the_distances_of_the_flat_one(dtype):
    def folded(z):
        return np.column_stack([z, 3 * np.maximum(z[:, 0], 0)]).astype(dtype)

    curve = geodesic(PullbackMetric(folded), [-1, -1], [1, 2])
    assert curve.converged
    # One side in 256 runs straight over the crease, where it should bend: at most 10% too long.
    assert 0 < curve.length / np.hypot(1 + np.sqrt(10), 3) - 1 < 0.1 / 256
    steps = np.linalg.norm(np.diff(folded(curve(np.linspace(0, 1, 11))), axis=0), axis=1)
    assert_allclose(np.median(steps), curve.length / 10, rtol=1e-3)


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize("unit", ["relu", "tanh"])
def test_a_network_in_single_precision(unit, d):
    f = random_network(unit, d)
    metric, (a, b) = PullbackMetric(f), np.random.default_rng(d).normal(0, 1.5, (2, d))
    curve = geodesic(metric, a, b)
    assert curve.converged
    assert curve.length <= length(metric, line(a, b))
    assert_allclose(curve.length, image_length(f, curve), rtol=5e-4)
    assert_allclose([length(metric, curve), np.sqrt(2 * energy(metric, curve))], curve.length, 1e-4)


def test_single_precision_agrees_with_the_smooth_solver_in_double():
    a, b = [-2, 1], [1.5, -1]
    single, double = (PullbackMetric(random_network("tanh", 2, dtype)) for dtype in ("f4", "f8"))
    assert_allclose(geodesic(single, a, b).length, geodesic(double, a, b).length, rtol=3e-5)
    assert_allclose(log_map(single, a, b), log_map(double, a, b), rtol=2e-3)
    assert_allclose(exp_map(single, a, log_map(single, a, b)), b, atol=5e-3)


@pytest.mark.parametrize("returned", ["f4", "f8"])
def test_rounding_adds_no_length_to_a_short_curve(returned):
    metric = PullbackMetric(lambda z: onto_sphere(z.astype("f4")).astype(returned))
    assert_allclose(length(metric, line([0.6, 0.8], [0.6, 0.802])), 0.002, rtol=2e-3)


def test_rounding_does_not_part_a_point_from_itself():
    metric = PullbackMetric(random_network("relu", 4))
    points = np.random.default_rng(0).normal(size=(3, 4))
    for z in points:
        assert geodesic(metric, z, z).length == length(metric, line(z, z)) == 0
        assert not log_map(metric, z, z).any()
    # The search starts at one of the points. Here that is the mean, since they are all the same.
    assert frechet_mean(metric, points[[0, 0]]).variance == 0


def test_a_decoder_with_a_spread_may_be_rough_too():
    mean = random_network("relu", 2)

    def std(z):
        return np.maximum(z[:, 0], 0).astype("f4")

    curve = geodesic(MeanStdMetric(mean, std), [-1, 1], [1, -1])
    both = image_length(lambda z: np.column_stack([mean(z), np.sqrt(50) * std(z)]), curve)
    assert curve.converged
    assert_allclose(curve.length, both, rtol=5e-4)


def test_the_exponential_map_warns_of_kinks():
    with pytest.warns(RuntimeWarning, match="kinks"):
        exp_map(PullbackMetric(random_network("relu", 2)), [-1, 1], [2, -1])
