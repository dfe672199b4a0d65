import math
from dataclasses import replace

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


@replaces("laplacian_eigenvalues")
def eigenvalues_divided_by_2t(right, walk_eigenvalues, t):
    return right(walk_eigenvalues, 2 * t)


@replaces("Walk._weights")
def density_only_half_removed(right, self, *arguments):
    return right(replace(self, alpha=self.alpha / 2), *arguments)


@replaces("local_spectrum")
def local_volumes_ignored(right, graph, count, alpha, **options):
    return right(graph, count, alpha / 2, **options)
