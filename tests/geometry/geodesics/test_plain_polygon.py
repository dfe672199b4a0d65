import numpy as np
import pytest
from numpy.testing import assert_allclose

from lib.geometry import PullbackMetric, geodesic, length, line
from tests.geometry.geodesics.plain_polygon import polygon_geodesic
from tests.geometry.known_metrics import HALF_PLANE, SPHERE

SADDLE = PullbackMetric(lambda z: np.column_stack([z, z[:, 0] * z[:, 1]]))


@pytest.mark.parametrize("metric", [SPHERE, HALF_PLANE, SADDLE], ids=["sphere", "plane", "saddle"])
def test_the_plain_method_converges_to_the_fast_solver(metric):
    start, end = [-0.3, 0.9], [1.0, 0.6]
    fast = geodesic(metric, start, end)
    _, coarse = polygon_geodesic(metric, start, end, 8)
    corners, fine = polygon_geodesic(metric, start, end, 16)
    # The polygon's error falls as 1/n², so extrapolation leaves one of order 1/n⁴.
    assert_allclose((4 * fine - coarse) / 3, fast.length, rtol=1 / 8**4)
    assert_allclose(corners, fast(np.linspace(0, 1, 17)), atol=1 / 16**2)
    assert length(metric, line(start, end)) > fast.length * (1 + 4 / 8**4)
