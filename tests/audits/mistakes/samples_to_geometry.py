import math

import numpy as np
from scipy.special import ndtr

from tests.audits.mistakes import replaces


@replaces("laplacian_eigenvalues")
def eigenvalues_without_the_logarithm(right, walk_eigenvalues, t):
    return np.maximum(1 - walk_eigenvalues, 0) / t


@replaces("symmetric_walk")
def zero_eigenvalue_left_in(right, weights):
    matrix, root_degrees = right(weights)
    constant = root_degrees / np.linalg.norm(root_degrees)
    return matrix + 2 * np.outer(constant, constant), root_degrees


@replaces("RandomProjection.transform")
def gaussian_map_with_uniform_entries(right, projection, X):
    scale = math.sqrt(len(projection.components_))
    return X @ ndtr(scale * projection.components_.T) / scale
