import numpy as np

from tests.audits.mistakes import replaces


@replaces("column_steps")
def rounded_points_left_on_their_grid(right, X, **options):
    return np.zeros(X.shape[1])


@replaces("DensityEstimator._left_out")
def level_with_each_points_own_kernel(right, self, rows):
    return self._log_density(self._observations().points[rows])
