import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPRegressor

from lib.geometry import (
    InputError,
    Metric,
    PullbackMetric,
    distance_matrix,
    exp_map,
    geodesic,
    geodesics_between,
    length,
    line,
    log_map,
)
from lib.stochastic import EnsembleMetric, MeanStdMetric, expected_geodesic
from tests.geometry.known_metrics import circle

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
Z, V = rng.normal(size=(2, 5, 2))
WEIGHTS = rng.normal(size=(3, 2, 4))
MEMBERS = [lambda z, W=W: np.hstack([z, np.sin(z @ W) / 2]) for W in WEIGHTS]
TIMES = np.linspace(0, 1, 201)


def jacobians(z):
    """Of shape (members, N, D, d), by calculus."""
    waves = np.cos(z @ WEIGHTS)[..., None] * WEIGHTS.mT[:, None] / 2
    return np.concatenate([np.broadcast_to(np.eye(2), (3, len(z), 2, 2)), waves], axis=2)


@pytest.mark.parametrize("weight", [0, 1, 7])
def test_it_is_the_mean_decoders_metric_plus_the_weighted_covariance(weight):
    def plain(z):
        mean = jacobians(z).mean(axis=0)
        departures = jacobians(z) - mean
        return mean.mT @ mean + weight * np.mean(departures.mT @ departures, axis=0)

    metric = EnsembleMetric(MEMBERS, variance_weight=weight)
    assert_allclose(metric(Z), plain(Z), atol=1e-9)
    assert_allclose(PullbackMetric(metric.isometric_map)(Z), plain(Z), atol=1e-9)
    gradient = Metric(plain).squared_speed_gradient(Z, V)
    assert_allclose(metric.squared_speed_gradient(Z, V), gradient, atol=1e-5)
    assert_allclose(metric.decode(Z), np.mean([f(Z) for f in MEMBERS], axis=0))


def test_the_expected_length_is_the_members_mean_and_has_its_own_geodesic():
    metric, chord = EnsembleMetric(MEMBERS), line([-1, 1], [2, 0])
    lengths = [length(PullbackMetric(f), chord) for f in MEMBERS]
    assert_allclose(metric.expected_length(chord), np.mean(lengths), rtol=1e-9)
    assert metric.expected_length(chord) < length(metric, chord)
    best = expected_geodesic(metric, [-1, 1], [2, 0], rtol=1e-6)
    assert best.converged
    assert_allclose(metric.expected_length(best), best.length, rtol=1e-6)
    assert best.length < metric.expected_length(geodesic(metric, [-1, 1], [2, 0]))


def ring_decoders(activation, count=3):
    """Networks that decode a ring of codes to a closed curve, of length √5 a radian."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 400)
    codes = circle(angles) * rng.normal(1, 0.03, (400, 1))
    Y = np.hstack([2 * circle(angles), circle(2 * angles) / 2])
    options = {
        "activation": activation,
        "solver": "lbfgs",
        "max_iter": 150,
        "hidden_layer_sizes": [40],
    }
    with warnings.catch_warnings(action="ignore"):
        fits = [MLPRegressor(random_state=k, **options).fit(codes, Y) for k in range(count)]
    return codes, [fit.predict for fit in fits]


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_automatic_weight_keeps_to_a_ring_with_its_true_length(activation):
    codes, decoders = ring_decoders(activation)
    automatic = EnsembleMetric(decoders, points=codes, variance_weight="auto")
    single = PullbackMetric(decoders[0], points=codes, near_points=True)
    for metric in automatic, single:
        for angle in 1, 3.1:
            curve = geodesic(metric, [1, 0], circle(angle))
            assert curve.converged
            assert np.linalg.norm(curve(TIMES), axis=1).min() > 0.85
            assert curve.length == pytest.approx(np.sqrt(5) * angle, rel=0.05)
            assert curve.length == pytest.approx(length(metric, curve), rel=1e-4)
    across = geodesic(PullbackMetric(decoders[0]), [1, 0], circle(3.1), rtol=1e-4)
    assert across.length < 0.9 * np.sqrt(5) * 3.1


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_paths_near_uneven_points_go_round_in_any_units(unit):
    angles = np.random.default_rng(0).vonmises(0, 1, 800)
    metric = MeanStdMetric(
        lambda z: z / unit,
        lambda z: np.ones(len(z)),
        points=unit * circle(angles),
        near_points=True,
    )
    ends = np.array([0.5, 2, 3.5, 5])
    turns = abs(np.angle(np.exp(1j * (ends[:, None] - ends))))
    found = distance_matrix(metric, unit * circle(ends))
    assert found.converged.all()
    assert_allclose(found.distances, turns, rtol=0.05)


def test_the_distance_factor_has_the_gradient_of_its_matrices_and_inverse_maps():
    metric = PullbackMetric(MEMBERS[0], points=rng.normal(size=(40, 2)) / 3, near_points=True)
    gradient = Metric(metric).squared_speed_gradient(Z, V)
    assert_allclose(metric.squared_speed_gradient(Z, V), gradient, rtol=1e-4, atol=1e-5)
    assert_allclose(exp_map(metric, [0, 0], log_map(metric, [0, 0], [0.3, 0.2])), [0.3, 0.2], 0.02)


def test_a_batch_gives_what_each_pair_gives_alone():
    metric = PullbackMetric(MEMBERS[0], points=Z, near_points=True)
    ends = np.vstack([Z[:1], V[:3]])
    together = [curve.length for curve in geodesics_between(metric, Z[0], ends)]
    assert_allclose(together, [geodesic(metric, Z[0], end).length for end in ends], rtol=1e-6)
    assert together[0] == 0


@pytest.mark.parametrize(
    ("decoders", "options", "message"),
    [
        ([np.sin, lambda z: z[:, :1]], {}, "images of one shape"),
        ([np.sin, lambda z: z + rng.normal(0, 0.1, z.shape)], {}, r"decoders\[1\] gave two"),
        ([lambda z: z - z.mean(axis=0)], {}, "depends on the rest of the batch"),
        ([np.sin, lambda z: np.sqrt(z - 5)], {}, "not finite at the point"),
        ([], {}, "list of one or more"),
        (np.sin, {}, "list of one or more"),
        ([np.sin, 3], {}, "must be a function"),
        ([np.sin], {"variance_weight": -1}, "variance_weight must be"),
        ([np.sin], {"variance_weight": "auto"}, "points must hold"),
        ([np.sin], {"dropout_draws": 2}, "needs PyTorch modules"),
    ],
)
def test_bad_input_is_named(decoders, options, message):
    with pytest.raises(InputError, match=message):
        geodesic(EnsembleMetric(decoders, **options), [0, 0], [1, 1])
    with pytest.raises(InputError, match=message):
        length(EnsembleMetric(decoders, **options), line([0, 0], [1, 1]))
