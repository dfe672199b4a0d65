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
