from dataclasses import replace

import numpy as np

from tests.audits.mistakes import replaces


@replaces("Roads.distances")
def only_one_end_is_noisy(right, *arguments):
    distances, variances = right(*arguments)
    return distances, variances / 2


@replaces("Surface.project_members")
def rows_stay_where_they_are(right, surface, Y):
    return replace(right(surface, Y), points=Y)


@replaces("chord_angles")
def every_chord_lies_in_the_surface(right, *arguments):
    return np.zeros_like(right(*arguments))
