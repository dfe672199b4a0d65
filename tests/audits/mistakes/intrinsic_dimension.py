import math
from dataclasses import replace

import numpy as np
from scipy.special import digamma

from lib.learning.resolution import distinct_rows
from tests.audits.mistakes import replaces


@replaces("mean_log_ratios")
def dimension_averaged_over_one_ratio_too_many(right, distances):
    return right(distances) * (1 - 1 / distances.shape[1])


@replaces("_error_from_parts")
def interval_of_one_part(right, *arguments):
    return right(*arguments) * math.sqrt(20)  # the number of parts in all but tiny samples


@replaces("Scales.dimensions")
def logarithm_for_digamma(right, self):
    return right(self) * np.diff(np.log(self.ranks)) / np.diff(digamma(self.ranks))


@replaces("find_resolution")
def near_repeats_left_unmerged(right, X):
    distinct, group = distinct_rows(X)
    return replace(right(X), distinct=distinct, group=group)
