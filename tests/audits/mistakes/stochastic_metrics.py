import copy
from dataclasses import replace

import numpy as np

from lib.geometry import PullbackMetric
from tests.audits.mistakes import replaces


@replaces("GPMetric.sample_derivatives")
def samples_with_the_prior_covariance(right, metric, *arguments, **options):
    metric, posterior = copy.copy(metric), metric._posterior
    metric._posterior = replace(posterior, whitener=0 * posterior.whitener)
    return right(metric, *arguments, **options)


@replaces("FastMetric.__init__")
def variance_not_summed_over_outputs(right, metric, posterior):
    factors = posterior.variance_factors
    right(metric, replace(posterior, variance_factors=factors / len(factors)))


@replaces("MeanStdMetric.__init__")
def decoder_metric_without_its_variance(right, metric, mean, std, **options):
    right(metric, mean, std, **options)
    metric._matrix_function = PullbackMetric(mean)


@replaces("_Stationary.at")
def length_scale_not_squared(right, term, z, x):
    return right(replace(term, precisions=np.sqrt(term.precisions)), z, x)


@replaces("_Stationary.at")
def matern_slope_of_the_wrong_order(right, term, z, x):
    offsets, value, slope, curvature = right(term, z, x)
    is_matern32 = term.profile(np.zeros(()))[1] == -3 / 2
    return offsets, value, slope * (5 / 6) / (3 / 2) if is_matern32 else slope, curvature


@replaces("energy")
def energy_without_the_half(right, *arguments):
    return 2 * right(*arguments)
