"""The intrinsic dimension of a point cloud, from ratios of distances to near neighbours.

In d dimensions a small ball holds a number of points that grows as rᵈ. Given the distance rₖ to a
point's k-th neighbour, the nearer ones are uniform in that ball, so

    mean over j < k of log(rₖ/rⱼ) = 1/d.

`mean_log_ratios` is that formula. But neighbours are only near if N is far above 2ᵈ, and otherwise
it reads low. On a sphere its mean is known exactly for every d and N, and `matching_sphere` inverts
that.
"""

from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtr, roots_hermitenorm

# The mean of log r is a smooth integral over a normal score, which these nodes settle to 5 digits.
_SCORES, _WEIGHTS = roots_hermitenorm(12)
# Below this dimension a sphere has no bias to speak of, and its radii underflow.
_LEAST_DIMENSION = 0.5
_RELATIVE_TOLERANCE = 1e-7  # far below the sampling error


def mean_log_ratios(distances: np.ndarray) -> np.ndarray:
    """For each row of increasing distances r₁ … rₖ, the mean of log(rₖ/rⱼ) over j < k."""
    logs = np.log(distances)
    return np.mean(logs[:, -1:] - logs[:, :-1], axis=1)


def matching_sphere(log_ratio: float, ranks: np.ndarray, count: int, highest: int) -> float:
    """The dimension, up to `highest`, of the sphere on which `count` points give this `log_ratio`.

    `ranks` says which neighbours' distances went into `mean_log_ratios`.
    """
    # The share of the sphere that is nearer than neighbour j has the law Beta(j, N − j).
    shares = betaincinv(ranks, count - ranks, ndtr(_SCORES)[:, None])

    @cache
    def excess(inverse: float) -> float:
        """The sphere's mean log-ratio less the sample's, which is nearly linear in 1/d."""
        # For a uniform point at the distance r, r²/4 has the law Beta(d/2, d/2).
        half = 1 / (2 * inverse)
        radii = 2 * np.sqrt(betaincinv(half, half, shares))
        return float(mean_log_ratios(radii) @ _WEIGHTS / _WEIGHTS.sum()) - log_ratio

    least, greatest = 1 / highest, 1 / _LEAST_DIMENSION
    if excess(least) >= 0:
        return float(highest)
    if excess(greatest) <= 0:  # from there on, the mean log-ratio is proportional to 1/d
        return _LEAST_DIMENSION * (1 + excess(greatest) / log_ratio)
    return 1 / brentq(excess, least, greatest, rtol=_RELATIVE_TOLERANCE)
