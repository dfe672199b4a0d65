import gc
import math
import weakref

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from lib.geometry import Metric, geodesic
from lib.geometry.geodesics.first_guesses import graphs_of
from tests.geometry.known_metrics import FLAT, circle, conformal


class Unhashable(Metric):
    __hash__ = None


def test_the_graph_is_built_once_for_a_metric_and_its_points():
    metric = Unhashable(FLAT, points=np.eye(2))
    attributes = set(vars(metric))
    first = graphs_of(metric)
    assert graphs_of(metric) is first
    assert set(vars(metric)) == attributes
    metric.points = 2 * metric.points
    assert graphs_of(metric) is not first


def test_the_graph_is_freed_with_its_metric():
    metric = Metric(FLAT, points=np.eye(2))
    graph = weakref.ref(graphs_of(metric)[0])
    assert graph() is not None
    del metric
    gc.collect()
    assert graph() is None


def walled(z):
    """A wall along x = 0 that costs 30 to cross, with one door, at y = 1.2."""
    door = np.exp(-(((z[:, 1] - 1.2) / 0.3) ** 4))
    return 1 + 170 * np.exp(-((z[:, 0] / 0.1) ** 2)) * (1 - door)


@pytest.mark.parametrize("points", [None, [[-1, 0], [1, 0], [-1, -1], [1, -1]]])
def test_a_door_is_found_where_no_data_lead(points):
    curve = geodesic(conformal(walled, points=points), [-1, 0], [1, 0])
    assert curve.converged
    through_door = 2 * np.hypot(0.7, 1.2) + 0.6  # level for the width of the wall
    assert 2 * np.hypot(1, 0.9) < curve.length < through_door


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("d", [2, 3])
def test_free_space_outside_the_data_is_used(d):
    """Travel costs 1 in a long slab, and nothing outside it: the way out and back is short."""
    points = np.random.default_rng(0).uniform(-1, 1, (60, d)) * ([6] + [0.8] * (d - 1))
    slab = conformal(lambda z: np.exp(-(z[:, 1] ** 8)), points=points)
    curve = geodesic(slab, -5 * np.eye(d)[0], 5 * np.eye(d)[0])
    assert curve.converged
    np.testing.assert_allclose(curve.length, 2 * math.gamma(9 / 8), rtol=1e-3)


def test_a_metric_that_refuses_points_outside_its_table_still_works():
    side = np.linspace(-1, 1, 5)
    table = RegularGridInterpolator((side, side), np.ones((5, 5)))
    metric = conformal(table, points=[[-0.9, -0.9], [0.9, 0.9], [0.9, -0.9]])
    np.testing.assert_allclose(geodesic(metric, [-0.3, -0.4], [0.3, 0.4]).length, 1)


def test_a_valley_narrower_than_the_lattice_s_cells_is_followed():
    """Travel along the unit circle costs a tenth of what it does elsewhere."""

    def valley(z):
        return 1 - 0.9 * np.exp(-(((np.linalg.norm(z, axis=1) - 1) / 0.003) ** 2))

    points = circle(np.linspace(0, 3, 200))
    curve = geodesic(conformal(valley, points=points), points[0], points[-1])
    np.testing.assert_allclose(curve.length, 0.3, rtol=1e-3)
