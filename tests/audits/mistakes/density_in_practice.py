import numpy as np

from lib.learning.density.observations import Observations
from tests.audits.mistakes import replaces


@replaces("_undo_rounding")
def rounded_points_left_on_their_grid(right, manifold, given, first, index):
    return Observations(given.points[first], np.bincount(index, given.weights), index, np.zeros(1))


@replaces("DensityEstimator._left_out")
def level_with_each_points_own_kernel(right, self, rows):
    return self._log_density(self._observations().points[rows])
