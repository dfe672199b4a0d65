import math

import numpy as np
from scipy import sparse

from tests.audits.mistakes import replaces


@replaces("heat_weights")
def heat_kernel_with_2t(right, A, B, t):
    return right(A, B, t / 2)


@replaces("point_cloud_laplacian")
def laplacian_normalised_in_the_ambient_dimension(right, f, X, t, *, dim, **options):
    extra = np.shape(X)[1] - dim
    return right(f, X, t, dim=dim, **options) / (4 * math.pi * t) ** (extra / 2)


@replaces("graph_laplacian")
def diagonal_with_its_own_weight(right, X, t):
    return right(X, t) + sparse.eye_array(len(X))
