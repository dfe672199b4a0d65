import math

import numpy as np

from tests.audits.mistakes import replaces


@replaces("log_volume_density")
def theta_dropped(right, manifold, r):
    return np.zeros(np.shape(r))


@replaces("SphereShortcuts.log_volume_density")
def theta_to_the_power_d(right, self, r):
    return right(self, r) + np.log(abs(np.sinc(r / np.pi)))


@replaces("log_flat_peak")
def kernel_constant_of_the_line(right, dim, power):
    return right(dim, power) - math.lgamma(power + 1 + dim / 2) + math.lgamma(power + 1.5)


@replaces("column_steps")
def rounded_points_left_on_their_grid(right, X, **options):
    return np.zeros(X.shape[1])


@replaces("DensityEstimator._left_out")
def level_with_each_points_own_kernel(right, self, rows):
    return self._log_density(self._observations().points[rows])
