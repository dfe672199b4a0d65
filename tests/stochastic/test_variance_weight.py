import GPy
import numpy as np
import pytest

from lib.geometry import geodesic, length
from lib.stochastic import GPMetric, straying
from tests.geometry.known_metrics import circle

ANGLES = np.arange(60) * np.pi / 30
RING = circle(ANGLES)


def ring_model(latent_unit=1.0, data_unit=1.0):
    Y = data_unit * np.hstack([circle(k * ANGLES) for k in (1, 2, 3, 4)])
    kernel = GPy.kern.RBF(2, variance=0.5 * data_unit**2, lengthscale=0.35 * latent_unit)
    return GPy.models.GPRegression(latent_unit * RING, Y, kernel, noise_var=1e-3 * data_unit**2)


def test_auto_keeps_a_geodesic_on_a_ring_that_the_true_weight_cuts_across():
    true, auto = (GPMetric(ring_model(), variance_weight=weight) for weight in (1, "auto"))
    assert straying(true, geodesic(true, RING[0], RING[29])) > 0.9
    curve = geodesic(auto, RING[0], RING[29])
    assert straying(auto, curve) < 0.1
    speed = np.sqrt(1 + 4 + 9 + 16)
    on_mean = length(GPMetric(ring_model(), variance_weight=0), curve)
    assert on_mean == pytest.approx(speed * ANGLES[29], rel=0.03)
    far_speed = np.sqrt(auto([9, 9])[0, 0])
    assert far_speed == pytest.approx(10 * speed, rel=0.02)


def test_auto_ignores_units_and_is_one_on_a_line():
    weights = [
        GPMetric(ring_model(*units), variance_weight="auto").variance_weight
        for units in [(1, 1), (1e-5, 1e3)]
    ]
    assert weights[0] == pytest.approx(weights[1], rel=1e-3)
    on_line = GPy.models.GPRegression(ANGLES[:, None], RING)
    assert GPMetric(on_line, variance_weight="auto").variance_weight == 1
    with pytest.raises(ValueError, match="variance_weight"):
        GPMetric(on_line, variance_weight="large")
