from dataclasses import replace

import numpy as np

from tests.audits.mistakes import replaces


@replaces("Posterior.slope_variance")
def data_do_not_reduce_the_variance(right, posterior, kernel_slopes, v):
    return right(posterior, np.zeros_like(kernel_slopes), v)


@replaces("grouped_gap")
def expected_speed_without_its_gap(right, *groups):
    return 0 * right(*groups)


@replaces("FastMetric.__init__")
def variance_averaged_over_the_outputs(right, metric, posterior):
    factors = posterior.variance_factors
    right(metric, replace(posterior, variance_factors=factors / len(factors)))
