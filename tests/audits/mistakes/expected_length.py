import numpy as np

from tests.audits.mistakes import replaces


@replaces("grouped_gap")
def gap_a_fifth_too_large(right, *groups):
    return 1.2 * right(*groups)


@replaces("GPMetric.expected_speed")
def expected_speed_without_the_gap(right, metric, z, v):
    means, variances = metric.velocity_moments(z, v)
    return np.sqrt(np.sum(means**2 + variances, axis=-1))
