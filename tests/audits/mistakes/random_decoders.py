import numpy as np

from tests.audits.mistakes import replaces


@replaces("EnsembleMetric.__init__")
def ensemble_without_its_covariance(right, metric, *arguments, **options):
    right(metric, *arguments, **options)
    metric.variance_weight = 0.0


@replaces("DistanceFactor.__call__")
def empty_space_costs_nothing_extra(right, factor, z):
    return np.ones(z.shape[:-1]), np.zeros(z.shape)


@replaces("FisherMetric.lower")
def standard_deviation_counted_once(right, metric, images, steps):
    lowered = right(metric, images, steps)
    if metric.family == "gaussian":
        lowered[..., lowered.shape[-1] // 2 :] /= 2
    return lowered


@replaces("dispersion_information")
def dispersion_carries_no_information(right, mean, r):
    return np.zeros(mean.shape)
