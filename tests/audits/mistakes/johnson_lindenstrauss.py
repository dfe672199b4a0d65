import math

import numpy as np
from scipy import sparse

from tests.audits.mistakes import replaces


@replaces("RandomProjection._draw")
def orthogonal_map_not_rescaled(right, self, dim):
    right(self, dim)
    if self.kind == "orthogonal":
        self._map /= math.sqrt(dim / self.n_components)


@replaces("RandomProjection._draw")
def gaussian_entries_scaled_by_the_ambient_dimension(right, self, dim):
    right(self, dim)
    if self.kind == "gaussian":
        self._map *= math.sqrt(self.n_components / dim)


@replaces("FourierMap._assemble")
def fast_map_without_its_first_signs(right, self, length, first_signs, *others):
    right(self, length, np.ones_like(first_signs), *others)


@replaces("min_dimension")
def union_bound_over_points_not_pairs(right, n_points, eps, **options):
    failure = options.pop("failure", right.__kwdefaults__["failure"])
    return right(2, eps, failure=failure / n_points, **options)  # two points are one pair


@replaces("SparseMap.__call__")
def sparse_map_without_its_signs(right, self, block):
    return (sparse.csr_array(block) @ abs(self.matrix()).T).toarray()
